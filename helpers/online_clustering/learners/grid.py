"""Soft-Bayes on a grid of fixed Gaussians: the grid half of Theorem 21 in paper/proofs.md."""

import numpy as np

from ..checks import Floats, Ints
from ..game import Game, Player
from ..models import Mixture
from ..objectives import MixtureLoss

MAX_BLOCK = 256  # rounds at once: a block holds every Gaussian's density in every round


def _floors_and_variances(game: Game, cuts: Ints) -> tuple[Floats, Floats]:
    """A Gaussian's standard deviation is half its cell's width, unless the floor is greater."""
    loss = game.require(MixtureLoss, "bayes-average")
    floors, squares = loss.floors(game.box), (game.box.sides / cuts / 2) ** 2
    return floors, np.maximum(squares.mean() if loss.covariance == "spherical" else squares, floors)


def grid_bound(game: Game, cuts: Ints) -> float:
    """The regret bound, without the opening, if column i is cut into cuts[i] intervals."""
    n, (floors, variances) = int(cuts.prod()), _floors_and_variances(game, cuts)
    rounding = np.log(variances / floors) / 2 + (game.box.sides / cuts) ** 2 / (8 * variances)
    learning = np.log(n) + 2 * np.sqrt(game.horizon * n * np.log(n))
    return game.horizon * rounding.sum() + learning


def best_cuts(game: Game, size: int) -> Ints:
    """Refine the coarsest column again and again, and keep the grid with the least bound."""
    grids, cuts = [], np.ones(game.d, dtype=np.int64)
    lengths = game.box.sides / np.sqrt(_floors_and_variances(game, cuts)[0])
    while cuts.prod() <= min(size, game.horizon):
        grids.append(cuts.copy())
        cuts[(lengths / cuts).argmax()] += 1
    return min(grids, key=lambda grid: grid_bound(game, grid))


class SoftBayes(Player):
    """It cuts the box into cells, puts a Gaussian on the middle of each, and learns the weights."""

    room = np.inf

    def __init__(self, game: Game, size: int) -> None:
        cuts = best_cuts(game, size)
        n = int(cuts.prod())
        cells = np.arange(n)[:, None] // (cuts.cumprod() // cuts) % cuts
        means = game.box.lower + (cells + 0.5) * game.box.sides / cuts
        variances = np.tile(_floors_and_variances(game, cuts)[1], (n, 1))
        self.gaussians = Mixture(np.ones(n), means, variances)
        self.weights = np.full(n, 1 / n)
        beta = np.sqrt(np.log(n) / (n * game.horizon))
        self.rate = beta / (1 + beta)

    def predict(self) -> Mixture:
        return Mixture(self.weights, self.gaussians.means, self.gaussians.variances)

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    @np.errstate(under="ignore")
    def play_block(self, X: Floats) -> Floats:
        logs = self.gaussians.log_densities(X[:MAX_BLOCK])
        peaks, densities = logs.max(axis=1), np.empty(len(logs))
        for t, relative in enumerate(np.exp(logs - peaks[:, None])):
            joint = self.weights * relative
            densities[t] = joint.sum()
            self.weights = (1 - self.rate) * self.weights + self.rate * (joint / densities[t])
        return -peaks - np.log(densities)
