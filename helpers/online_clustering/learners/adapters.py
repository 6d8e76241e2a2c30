"""Other people's learners, made to fit the game."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..afresh import afresh, is_maker, unshared
from ..checks import Floats, InputError, whole
from ..game import Game, Learner, Player
from ..models import Mixture, Model
from ..objectives import KMeansLoss

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True)
class ForeignLearner(Learner):
    """A user's learner: an instance, a class or a function."""

    thing: Any

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        made = self._make(game, rng)
        if isinstance(made, Player):
            return made
        made = unshared(made, lambda: self._make(game, rng))
        if hasattr(made, "predict") and hasattr(made, "update"):
            return _Plain(made)
        if hasattr(made, "fit") or hasattr(made, "partial_fit"):
            return FromSklearn(made).start(game, rng)
        if hasattr(made, "learn_one"):
            return FromRiver(made).start(game, rng)
        raise InputError(f"{type(made).__name__} is no learner: it needs predict() and update(x)")

    def _make(self, game: Game, rng: np.random.Generator) -> Any:
        game = copy.deepcopy(game)  # a learner may start from a corner of the box, and move it
        rng = copy.deepcopy(rng)  # what a constructor draws must not move a wrapped model's seed
        made = afresh(self.thing)
        made = _call(made, game, rng) if is_maker(made) else made
        start = getattr(made, "start", None)
        if callable(start) and len(inspect.signature(start).parameters) == 2:
            return start(game, rng)
        return made


class _Plain(Player):
    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def predict(self) -> Model | ArrayLike | None:
        return self.wrapped.predict()

    def update(self, x: Floats) -> None:
        self.wrapped.update(x)


def _call(make: Callable[..., object], game: Game, rng: np.random.Generator) -> object:
    """Call `make` with whatever it asks for by name, unless a partial has bound that already."""
    offers = {"k": game.k, "d": game.d, "rng": rng, "game": game}
    signature, bound = inspect.signature(make), getattr(make, "keywords", {})
    arguments = {n: offers[n] for n in signature.parameters if n in offers and n not in bound}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"{error}. Only k, d, rng and game are filled in: pass an instance instead"
        ) from None
    return make(**arguments)


def _at_most(k: int, centres: ArrayLike, adapter: "FromSklearn | FromRiver") -> Floats | None:
    """Refuse or merge more than k centres, which a density-based model may well find."""
    centres = np.asarray(centres)
    if len(centres) <= k:
        return centres if len(centres) else None
    if not adapter.merge:
        raise InputError(
            f"it has {len(centres)} centres, but may have {k}. Let it find fewer, "
            "give it more room with oc.WithRoom, "
            f"or pass oc.{type(adapter).__name__}(model, merge=True) to merge the nearest"
        )
    from sklearn.cluster import AgglomerativeClustering

    groups = AgglomerativeClustering(k).fit_predict(centres)  # SciPy's may give fewer than k
    return np.array([centres[groups == group].mean(axis=0) for group in np.unique(groups)])


@dataclass(frozen=True)
class FromSklearn(Learner):
    """A scikit-learn clusterer or mixture with `partial_fit`, as a learner.

    Parameters
    ----------
    estimator
        Each run gets an unfitted clone. An unset `random_state` follows the run's seed.
    batch_size
        The points in each call.
    merge
        Whether to merge its centres by Ward's method when it has more than k.
    init_size
        The least points in the first call, which decides the estimator's start. That call gets at
        least a full batch and a point for each cluster. Until then, temporary clones play.

    Examples
    --------
    >>> import online_clustering as oc
    >>> from sklearn.cluster import Birch
    >>> oc.play(oc.FromSklearn(Birch(n_clusters=2)), [0, 10, 2, 1], oc.KMeansLoss(2))
    array([  0., 100.,   4.,   0.])
    """

    estimator: "BaseEstimator"
    batch_size: int = 1
    merge: bool = False
    init_size: int = 1

    def __post_init__(self) -> None:
        for name in "batch_size", "init_size":
            object.__setattr__(self, name, whole(name, getattr(self, name)))
        if not hasattr(self.estimator, "partial_fit"):
            raise InputError(f"{type(self.estimator).__name__} has no partial_fit: see oc.RefitFTL")

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        from sklearn.base import BaseEstimator, clone
        from sklearn.cluster import Birch

        estimator = clone(self.estimator, safe=False)
        parts = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else []
        for part in estimator, *parts:
            if getattr(part, "random_state", 0) is None:
                part.random_state = int(rng.integers(2**32))
        if not hasattr(estimator, "covariance_type"):
            game.require(KMeansLoss, type(estimator).__name__)
        return (_Tree if isinstance(estimator, Birch) else _Batches)(self, estimator, game.k)


class _Batches(Player):
    def __init__(self, adapter: FromSklearn, estimator: "BaseEstimator", k: int) -> None:
        self.adapter = adapter
        self.estimator = self.wrapped = estimator
        self.k = k
        self.fitted: BaseEstimator | None = None  # a clone stands in until the first batch is full
        self.waiting: list[Floats] = []
        wanted = getattr(estimator, "n_clusters", None)
        wanted = getattr(wanted, "n_clusters", wanted)  # Birch may hold a clusterer there
        self.clusters = int(wanted) if isinstance(wanted, int | np.integer) else 1
        self.due = max(k, self.clusters)  # the waiting points at which the next model is fitted
        self.size = max(self.due, adapter.batch_size, adapter.init_size)  # the next batch's size

    def predict(self) -> Mixture | Floats | None:
        if (fit := self.fitted) is None:
            return None
        if hasattr(fit, "covariances_"):
            return Mixture(fit.weights_, fit.means_, fit.covariances_)
        return _at_most(self.k, self.centres(fit), self.adapter)

    def update(self, x: Floats) -> None:
        self.waiting.append(x)
        if len(X := self.waiting) == self.size:
            self.fitted, self.waiting = self.estimator, []
            self.size = self.due = self.adapter.batch_size
        elif len(X) == self.due:
            self.fitted = copy.deepcopy(self.estimator)
            self.due *= 2
        else:
            return
        self.feed(self.fitted, np.array(X))

    def feed(self, fit: "BaseEstimator", X: Floats) -> None:
        fit.partial_fit(X)

    def centres(self, fit: "BaseEstimator") -> ArrayLike:
        if not hasattr(fit, "cluster_centers_"):
            raise InputError(f"{type(fit).__name__} has no cluster_centers_ after partial_fit")
        return fit.cluster_centers_


class _Tree(_Batches):
    """Birch keeps many subclusters, and groups them into its clusters."""

    def __init__(self, adapter: FromSklearn, estimator: "BaseEstimator", k: int) -> None:
        super().__init__(adapter, estimator, k)
        if adapter.batch_size == adapter.init_size == 1:  # Birch can start from a single point
            self.size = self.due = 1

    def feed(self, fit: "BaseEstimator", X: Floats) -> None:
        grouping = fit.n_clusters
        fit.n_clusters = None  # grouping would fail while there are too few subclusters
        fit.partial_fit(X).n_clusters = grouping
        if len(fit.subcluster_centers_) > self.clusters:
            fit.labels_ = fit.partial_fit().predict(X)

    def centres(self, fit: "BaseEstimator") -> ArrayLike:
        leaf = fit.dummy_leaf_
        sizes: list[int] = []
        while leaf := leaf.next_leaf_:
            sizes += [subcluster.n_samples_ for subcluster in leaf.subclusters_]
        labels = fit.subcluster_labels_
        mass = (labels == np.unique(labels[labels >= 0])[:, None]) * sizes  # -1 marks noise
        return mass @ fit.subcluster_centers_ / mass.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class FromRiver(Learner):
    """A river clusterer with `centers`, as a learner. Its features are numbered from 0.

    It needs the extra `online-clustering[river]`, or `pip install river`.

    Parameters
    ----------
    model
        Each run gets an unfitted clone. An unset `seed` follows the run's.
    merge
        Whether to merge its centres by Ward's method when it has more than k.

    Examples
    --------
    >>> import online_clustering as oc
    >>> from river.cluster import DBSTREAM
    >>> oc.play(oc.FromRiver(DBSTREAM(), merge=True), [0, 10, 20, 30], oc.KMeansLoss(1))
    array([  0., 100., 225., 400.])
    """

    model: Any
    merge: bool = False

    def __post_init__(self) -> None:
        if not {"learn_one", "centers"} <= set(dir(self.model)):  # hasattr would run a getter
            raise InputError(f"{type(self.model).__name__} is no river clusterer with `centers`")

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        game.require(KMeansLoss, "river")
        # A model with `kwargs` hands them to the k-means inside it, a seed among them.
        inner = self.model.kwargs.get("seed") if hasattr(self.model, "kwargs") else 0
        is_unseeded = getattr(self.model, "seed", inner) is None
        seeded = {"seed": int(rng.integers(2**32))} if is_unseeded else {}
        return _Dicts(self, self.model.clone(seeded), game)


class _Dicts(Player):
    def __init__(self, adapter: FromRiver, model: Any, game: Game) -> None:
        self.adapter = adapter
        self.model = self.wrapped = model
        self.k = game.k
        self.features = range(game.d)
        self.last: dict[int, float] = {}

    def predict(self) -> Floats | None:
        model = self.model
        if "centers" not in vars(model):  # some models compute their centres only in a prediction
            (model := copy.deepcopy(model)).predict_one(self.last)
        # river fills a centre in lazily, and reading a missing feature would draw it at random.
        ready = [c for c in model.centers.values() if len(c) == len(self.features)]
        return _at_most(self.k, [[c[f] for f in self.features] for c in ready], self.adapter)

    def update(self, x: Floats) -> None:
        self.last = dict(enumerate(x.tolist()))
        self.model.learn_one(self.last)
