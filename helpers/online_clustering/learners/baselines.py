"""Well-known online k-means rules that keep no points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Floats, InputError, share, whole
from ..game import Game, Learner, Player
from ..objectives import KMeansLoss
from .adapters import FromSklearn


@dataclass(frozen=True)
class MacQueen(Learner):
    """Start at the first k distinct points, and move the nearest centre towards each new one.

    By default a centre is the mean of the points that it has won. With a `step` between 0 and 1 it
    moves that share of the way, and so forgets.

    >>> import online_clustering as oc
    >>> oc.play(oc.MacQueen(step=0.25), [0, 4, 4], oc.KMeansLoss(k=1))
    array([ 0., 16.,  9.])
    """

    step: float | None = None

    def __post_init__(self) -> None:
        if self.step is not None:
            object.__setattr__(self, "step", share("step", self.step))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "macqueen")
        return _RunningMeans(game.k, game.d, self.step)


class _RunningMeans(Player):
    def __init__(self, k: int, d: int, step: float | None) -> None:
        self.step = step
        self.centres = np.zeros((k, d))
        self.counts = np.zeros(k)
        self.used = 0

    def predict(self) -> Floats:
        return self.centres[: self.used]

    def update(self, x: Floats) -> None:
        distances = ((self.predict() - x) ** 2).sum(axis=1)
        if self.used < len(self.counts) and distances.all():
            j = self.used
            self.used += 1
        else:
            j = int(distances.argmin())
        self.counts[j] += 1
        memory = 1 / self.step if self.step and self.counts[j] > 1 else self.counts[j]
        self.centres[j] += (x - self.centres[j]) / memory


@dataclass(frozen=True)
class MiniBatch(Learner):
    """scikit-learn's `MiniBatchKMeans`, fed `batch_size` points at a time.

    It starts from a first batch of at least `init_per_cluster` points for each cluster.

    >>> import online_clustering as oc
    >>> oc.play(oc.MiniBatch(batch_size=2, init_per_cluster=2), [0, 2, 4, 4], oc.KMeansLoss(k=1))
    array([0., 4., 9., 9.])
    """

    batch_size: int = 16
    init_per_cluster: int = 10

    def __post_init__(self) -> None:
        for name in "batch_size", "init_per_cluster":
            object.__setattr__(self, name, whole(name, getattr(self, name)))

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        from sklearn.cluster import MiniBatchKMeans

        game.require(KMeansLoss, "minibatch")
        first = max(self.batch_size, self.init_per_cluster * game.k)
        sizes = {"batch_size": self.batch_size, "init_size": first}
        estimator = MiniBatchKMeans(game.k, compute_labels=False, **sizes)
        learner = FromSklearn(estimator, self.batch_size, init_size=first)
        return _Shifted(learner.start(game, rng), game.box.lower)


class _Shifted(Player):
    """Moves the origin to the box's corner, as scikit-learn loses digits far from the origin."""

    def __init__(self, player: Player, origin: Floats) -> None:
        self.player = player
        self.origin = origin

    def predict(self) -> Floats | None:
        centres = self.player.predict()
        return None if centres is None else np.asarray(centres) + self.origin

    def update(self, x: Floats) -> None:
        self.player.update(x - self.origin)


@dataclass(frozen=True)
class River(MacQueen):
    """river's `KMeans`. It needs the extra `online-clustering[river]`, or `pip install river`.

    It starts at the first k distinct points, because river draws its own start without the data.
    The nearest centre moves the share `step` of the way to each point; river calls it `halflife`.
    The default is 2 √(k / T), up to a half. A smaller step keeps a bad start for longer, and a
    larger one makes the centres jitter.

    >>> import online_clustering as oc
    >>> oc.play(oc.River(step=0.25), [0, 4, 4], oc.KMeansLoss(k=1))
    array([ 0., 16.,  9.])
    """

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "river")
        try:
            from river.cluster import KMeans
        except ImportError:
            raise InputError("the learner river needs the package: pip install river") from None
        return _Started(KMeans(game.k, self.step or min(2 * (game.k / game.horizon) ** 0.5, 0.5)))


class _Started(Player):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.centres = model.centers
        self.centres.clear()

    def predict(self) -> list[list[float]]:
        return [list(centre.values()) for centre in self.centres.values()]

    def update(self, x: Floats) -> None:
        point = dict(enumerate(x.tolist()))
        if len(self.centres) < self.model.n_clusters and point not in self.centres.values():
            self.centres[len(self.centres)] = point
        else:
            self.model.learn_one(point)
