"""k-means on a line with proved low regret: AdaHedge over every choice of k points of a grid.

The subsets are never listed.
Nodes 1, ..., M are the grid; node 0 lies at -inf and node M + 1 at +inf. A subset is a rising path
of k + 1 edges from the first node to the last. Each point is charged to the one edge that spans it,
so a subset's cost is the sum of `costs[a, b]` over its edges.

Shapes: nodes (M + 2,), costs (M + 2, M + 2), chances (k + 1, M + 2, M + 2).
"""

import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, InputError, Ints
from ..game import Game, Learner, Player
from ..models import Centres, Lottery
from ..numerics.jit import kernel
from ..objectives import KMeansLoss
from .adahedge import warmed

FINENESS = 4  # grid points per T^(1/4): rounding to the grid then costs at most L^2 sqrt(T) / 64
MAX_PAIRS = 500_000  # k M^2, which bounds the lottery's length and the steps in a round
MAX_WORK = 1e11  # k M^2 T: some minutes on a stream
NEGLIGIBLE = 1e-13  # an edge with no greater chance is left out of the list of paths


@dataclass(frozen=True)
class LineHedge(Learner):
    """Exact AdaHedge over all k-subsets of M = k + ceil(4 T^(1/4)) evenly spaced points.

    For k-means in one dimension. It keeps no points and has nothing to tune. On an interval of
    length L its regret is at most about L^2 sqrt(k T ln M) against any adversary: Theorem 11 of
    paper/proofs.md. A round takes about k M^2 steps; it refuses 5e5 of them, or 1e11 in all.

    >>> import online_clustering as oc
    >>> result = oc.compare(["ftl", oc.LineHedge()], "three-point", oc.KMeansLoss(2), horizon=1000)
    >>> result.summary().regret.round().tolist()
    [24.0, 5.0]
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "line-hedge")
        if game.d > 1:
            raise InputError(
                f"line-hedge is for points on a line, but these have {game.d} columns: "
                "choose one column, or use hedged-leaders"
            )
        size = game.k + math.ceil(FINENESS * game.horizon**0.25)
        pairs = game.k * size**2
        if pairs > MAX_PAIRS or pairs * game.horizon > MAX_WORK:
            raise InputError(
                f"line-hedge would take {pairs:,} steps in each of {game.horizon:,} rounds, but "
                f"allows {MAX_PAIRS:,} a round and {MAX_WORK:.0e} in all: lower k or the horizon"
            )
        return _PathHedger(game, size)


class _PathHedger(Player):
    """It works on the unit interval, so that the box's offset and scale cost no precision."""

    def __init__(self, game: Game, size: int) -> None:
        self.lower = float(game.box.lower[0])
        self.length = float(game.box.sides[0])
        self.nodes = np.r_[-np.inf, np.linspace(0, 1, size), np.inf]
        self.log_experts = math.log(math.comb(size, game.k))
        self.costs = np.zeros((size + 2, size + 2))
        self.chances = np.zeros((game.k + 1, size + 2, size + 2))
        self.temperature = 0.0
        self.soft_min = _weigh(self.costs, 1.0, self.chances)  # even odds, at any temperature

    def predict(self) -> Lottery:
        subsets, probabilities = _decompose(self.chances)
        centres = self.lower + self.length * self.nodes[subsets, None]
        return Lottery(Centres(centres), probabilities / probabilities.sum())

    def update(self, x: Floats) -> None:
        self.play_block(x[None])

    def play_block(self, X: Floats) -> Floats:
        places = (X[:, 0] - self.lower) / (self.length or 1.0)
        return self.length**2 * np.array([self._pay(place) for place in places])

    def _pay(self, x: float) -> float:
        paid = _charge(self.nodes, x, self.chances, self.costs)
        if self.temperature:
            mix_loss = _weigh(self.costs, self.temperature, self.chances) - self.soft_min
        else:  # only in round 1, where it is the loss of a subset with the nearest node
            mix_loss = abs(self.nodes - x).min() ** 2
        self.temperature = warmed(self.temperature, paid, mix_loss, self.log_experts)
        self.soft_min = _weigh(self.costs, self.temperature, self.chances)
        return paid


@kernel
def _backward(costs: Floats, temperature: float, steps: Floats) -> float:
    """The soft minimum of all paths' costs. Sets steps[j, a, b], the chance that a path which has
    come to node a by j edges goes on to node b."""
    k, end = len(steps) - 1, len(costs) - 1
    ahead = costs[:, end].copy()  # the soft minimum over the ways from each node to the end
    steps[k, :end, end] = 1.0
    for j in range(k - 1, -1, -1):
        last = end - (k - j)  # leaves a node for each centre still to come
        for a in range(j, last if j else 1):  # rising, so that `ahead` can be overwritten
            least, total = np.inf, 0.0
            for b in range(a + 1, last + 1):
                least = min(least, costs[a, b] + ahead[b])
            for b in range(a + 1, last + 1):
                steps[j, a, b] = math.exp((least - costs[a, b] - ahead[b]) / temperature)
                total += steps[j, a, b]
            for b in range(a + 1, last + 1):
                steps[j, a, b] /= total
            ahead[a] = least - temperature * math.log(total)
    return float(ahead[0])


@kernel
def _weigh(costs: Floats, temperature: float, chances: Floats) -> float:
    """Set chances[j, a, b], the chance that edge j of the path is (a, b), when each path has the
    odds exp(-cost / temperature). Returns the soft minimum of the paths' costs."""
    soft_min = _backward(costs, temperature, chances)
    here = np.zeros(len(costs))
    here[0] = 1.0
    for j in range(len(chances)):
        there = np.zeros(len(costs))
        for a in range(len(costs)):
            for b in range(a + 1, len(costs)):
                chances[j, a, b] *= here[a]
                there[b] += chances[j, a, b]
        here = there
    return soft_min


@kernel
def _charge(nodes: Floats, x: float, chances: Floats, costs: Floats) -> float:
    """Add the point x to `costs`, and return its expected loss."""
    above = np.searchsorted(nodes, x)
    expected = 0.0
    for a in range(above):
        for b in range(above, len(nodes)):
            if a > 0 or b < len(nodes) - 1:  # no path goes straight from -inf to +inf
                loss = min(x - nodes[a], nodes[b] - x) ** 2
                costs[a, b] += loss
                for j in range(len(chances)):
                    expected += chances[j, a, b] * loss
    return expected


@kernel
def _decompose(chances: Floats) -> tuple[Ints, Floats]:
    """Subsets (m, k) and their probabilities (m,), which give every edge its chance.

    Follow edges that have some chance left, and give that path the least of them. This uses up an
    edge each time, so there are no more paths than edges.
    """
    k, end = len(chances) - 1, chances.shape[1] - 1
    left, most = chances.copy(), np.count_nonzero(chances > NEGLIGIBLE)
    subsets, probabilities = np.empty((most, k), np.int64), np.empty(most)
    exits = np.zeros((k + 1, end + 1), np.int64)  # each node's first edge that is not used up
    path = np.zeros(k + 2, np.int64)
    m = j = 0
    while j >= 0:
        a = path[j]
        while exits[j, a] <= end and left[j, a, exits[j, a]] <= NEGLIGIBLE:
            exits[j, a] += 1
        if exits[j, a] > end:  # a dead end: all that still leads here is negligible
            j -= 1
            if j >= 0:
                left[j, path[j], a] = 0.0
        elif j < k:
            path[j + 1] = exits[j, a]
            j += 1
        else:
            path[k + 1], least = end, np.inf
            for i in range(k + 1):
                least = min(least, left[i, path[i], path[i + 1]])
            for i in range(k + 1):
                left[i, path[i], path[i + 1]] -= least
            for i in range(k):
                subsets[m, i] = path[i + 1]
            probabilities[m] = least
            m, j = m + 1, 0
    return subsets[:m], probabilities[:m]
