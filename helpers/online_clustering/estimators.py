"""Follow the Leader as scikit-learn estimators."""

import copy
import math
import sys
import warnings
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ._compiled import spectra
from ._compiled.hartigan import squared_distances
from ._engine.families import Family, KMeansFamily, MixtureFamily
from ._engine.summary import SummaryTracker, checked_limits
from ._engine.tracker import Tracker
from ._plumbing.checks import (
    Floats,
    InputError,
    Ints,
    as_points,
    check_size,
    one_of,
    positive,
    whole,
)
from .models import Box, Centres, Clustering, Mixture
from .objectives import COVARIANCES, DEFAULT_FLOOR, KMeansLoss, MixtureLoss, blurring

SAMPLE = 1024  # rows that each search labels, to recognise the clusters by
FADING = 4  # labels given in round s weigh (s / t)^4 in round t, which outlasts a passing leader
FORGOTTEN = 1e-3  # the share of the greatest weight below which they are dropped
TIEBREAK = 1e-7  # less than any row's share of the votes
BY_PLACE = 40  # so few rows settle no labels yet: clusters are numbered along the first column
FLOOR_ROWS = 30  # fewer say little of a column's variance
MAX_WEIGHT = 1e15  # times a squared distance, and summed, it must stay finite


class _Votes(NamedTuple):
    """The labels that some rows had at recent searches, the last of which was in round `t`."""

    rows: Ints = np.zeros(0, np.int64)
    labels: Ints = np.zeros(0, np.int64)
    weights: Floats = np.zeros(0)
    t: int = 0


class _Online(BaseEstimator, ABC):
    random_state: Any
    memory: int | None = None  # for released pickles, which have neither
    half_life: float | None = None
    _tracker: Tracker
    _places: Floats  # of the clusters, at the last search
    _votes = _Votes()

    @abstractmethod
    def _family(self, first: Floats) -> Family: ...

    @abstractmethod
    def _publish(self, leader: Any, X: Floats) -> None:
        """Set the fitted attributes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, and take in the rows of X in order.

        Parameters
        ----------
        X
            A row for each point. A sparse matrix is made dense.
        y
            Ignored.
        sample_weight
            A row of weight 2 counts as that row twice, also towards `half_life`.
        """
        return self._learn(X, sample_weight, reset=True)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take in one row or more. Any way of cutting a stream into chunks gives the same model.

        `X`, `y` and `sample_weight` are as in `fit`.
        """
        return self._learn(X, sample_weight, reset=not hasattr(self, "_tracker"))

    def _learn(self, X: ArrayLike, sample_weight: ArrayLike | None, reset: bool) -> Self:
        before = dict(vars(self))
        try:
            points = self._points(X, reset)
            weights = _checked_weights(sample_weight, len(points))
            counted = points if weights.all() else points[weights > 0]
            if reset:
                self._begin(counted)
            elif (limits := checked_limits(self.memory, self.half_life)) != self._tracker.limits:
                raise InputError(
                    f"memory and half_life changed to {limits}: call fit to start anew"
                )
            if self.memory is None:
                check_size(self._tracker.atoms.n + len(points), points.shape[1])
        except Exception:  # scikit-learn notes the width and the names before anything is refused
            self.__dict__ = before
            raise
        if isinstance(self._tracker.atoms.counts.base, np.memmap):  # from joblib.load
            self._tracker = copy.deepcopy(self._tracker, {id(self): self})
        with np.errstate(under="ignore"):
            self._tracker.feed(counted, weights[weights > 0])
        self._publish(self._leader(), points)
        self.n_samples_seen_ = self._tracker.atoms.rounds
        return self

    def _begin(self, points: Floats) -> None:
        if not len(points):
            raise InputError("every sample_weight is zero, so there is nothing to fit")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        family = self._family(points[0])
        origin = np.zeros(points.shape[1])
        if any(limits := checked_limits(self.memory, self.half_life)):
            self._tracker = SummaryTracker(family, origin, rng, *limits, self._follow)
        else:
            self._tracker = Tracker(family, origin, rng)
        self._tracker.on_regroup = self._remember
        self._places = np.tile(points[0], (family.k, 1))
        self._votes = _Votes()

    def _leader(self) -> Clustering:
        return self._tracker.model(self._tracker.leader).take(self._numbering())

    def _numbering(self) -> Ints:
        """The leader's clusters, in the order that lets most rows keep their labels."""
        tracker = self._tracker
        m, k = tracker.leader, tracker.family.k
        if tracker.atoms.rounds <= BY_PLACE:
            return tracker.pool.centres[m, :, 0].argsort(kind="stable")
        rows, labels, weights, _ = self._votes
        pairs = labels * k + tracker.pool.labels[m, rows]
        kept = np.bincount(pairs, weights * tracker.atoms.counts[rows], k * k).reshape(k, k)
        # Places only break ties, since outliers move them far.
        gaps = squared_distances(np.array(self._places), np.array(tracker.pool.centres[m]))
        return linear_sum_assignment(TIEBREAK * _shares(gaps) - _shares(kept))[1]

    def _remember(self) -> None:
        # At the tracker's searches and not at the end of a chunk, so that chunking changes nothing.
        tracker, old = self._tracker, self._votes
        atoms, m = tracker.atoms, tracker.leader
        order = self._numbering()
        stride = 1 + atoms.n // SAMPLE
        rows = np.arange(0, atoms.n, stride)
        faded = max(1 - (atoms.rounds - old.t) / tracker.age, 0) ** FADING
        self._places = tracker.pool.centres[m, order]
        self._tally(
            np.append(old.rows, rows),
            np.append(old.labels, order.argsort()[tracker.pool.labels[m, rows]]),
            np.append(old.weights * faded, np.full(len(rows), stride * (1 - faded))),
            atoms.rounds,
        )

    def _follow(self, groups: Ints) -> None:
        """Hand the votes of atoms that are about to merge on to their clumps."""
        rows, labels, weights, t = self._votes
        counts = self._tracker.atoms.counts
        shares = counts / np.bincount(groups + 1, counts)[groups + 1]
        lasts = groups[rows] >= 0
        self._tally(groups[rows][lasts], labels[lasts], (weights * shares[rows])[lasts], t)

    def _tally(self, rows: Ints, labels: Ints, weights: Floats, t: int) -> None:
        """Keep one vote for each row and label, unless it has faded away."""
        k = self._tracker.family.k
        keys, places = np.unique(rows * k + labels, return_inverse=True)
        sums = np.bincount(places, weights)
        lasts = sums > FORGOTTEN * sums.max(initial=0)
        self._votes = _Votes(keys[lasts] // k, keys[lasts] % k, sums[lasts], t)

    def _points(self, X: ArrayLike, reset: bool = False) -> Floats:
        return as_points(validate_data(self, X, reset=reset, dtype=np.float64, accept_sparse="csr"))

    def _fitted(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "n_samples_seen_")
        return self._points(X)


def _shares(values: np.ndarray) -> np.ndarray:
    return values / (values.sum() or 1.0)


def _checked_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    try:
        weights = np.array(1 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"sample_weight must hold numbers, not {sample_weight!r:.60}") from None
    if weights.shape not in ((), (count,)):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {count} rows")
    weights = np.broadcast_to(weights, count)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        raise InputError(
            f"sample_weight must be from 0 to {MAX_WEIGHT:g}, but is {weights[bad[0]]:g} in row "
            f"{bad[0]} (counting from 0)"
        )
    return weights


class OnlineKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _Online):
    """k-means that is refitted, in effect, after every row.

    Parameters
    ----------
    n_clusters
        The number of centres, k.
    memory
        Keep at most this many weighted points, by merging near ones. None keeps every row.
    half_life
        The rows in which a row's weight halves. None forgets nothing.
    random_state
        The seed of the search, as elsewhere in scikit-learn.

    Attributes
    ----------
    cluster_centers_
        The centres, as (k, d).
    labels_
        The clusters of the last rows given.

    Examples
    --------
    >>> import online_clustering as oc
    >>> model = oc.OnlineKMeans(2).partial_fit([[0.0]]).partial_fit([[1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        memory: int | None = None,
        half_life: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.memory = memory
        self.half_life = half_life
        self.random_state = random_state

    def _family(self, first: Floats) -> Family:
        return KMeansFamily(KMeansLoss(self.n_clusters).k, spare=first.copy())

    def _publish(self, leader: Centres, X: Floats) -> None:
        self.cluster_centers_ = leader.centres.copy()
        self.labels_ = self._distances(X).argmin(axis=1)
        self._n_features_out = len(leader.centres)

    def _distances(self, X: Floats) -> Floats:
        centres = Centres(self.cluster_centers_)
        centres.loss(X[:1])  # refuses another width, where the kernel would read past the end
        return squared_distances(X, centres.centres.copy())

    @property
    def inertia_(self) -> float:
        """The weighted loss on all rows so far. Merged rows share a centre, which can add to it."""
        atoms = self._tracker.atoms
        return self._tracker.total(Centres(self.cluster_centers_).loss(atoms.points))

    def predict(self, X: ArrayLike) -> Ints:
        """The nearest centre to each row of `X`."""
        return self._distances(self._fitted(X)).argmin(axis=1)

    def transform(self, X: ArrayLike) -> Floats:
        """The distances from each row of `X` to the centres."""
        return np.sqrt(self._distances(self._fitted(X)))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the k-means loss, summed over `X` with `sample_weight`. `y` is ignored."""
        losses = self._distances(self._fitted(X)).min(axis=1)
        return -float((_checked_weights(sample_weight, len(losses)) * losses).sum())


class OnlineGaussianMixture(DensityMixin, _Online):
    """A Gaussian mixture that is refitted, in effect, after every row.

    Parameters
    ----------
    n_components
        The number of Gaussians, k.
    covariance_type
        "diag", "spherical" or "full".
    variance_floor
        No variance falls below it. You are warned if the default, for standardised data, blurs.
    memory
        Keep at most this many weighted points, by merging near ones. None keeps every row.
    half_life
        The rows in which a row's weight halves. None forgets nothing.
    random_state
        The seed of the search and of `sample`, as elsewhere in scikit-learn.

    Attributes
    ----------
    weights_
        The components' chances, as (k,).
    means_
        Their means, as (k, d).
    covariances_
        As (k,) if spherical, (k, d) if diagonal, and (k, d, d) if full.
    precisions_
        Their inverses.

    Examples
    --------
    >>> import online_clustering as oc
    >>> model = oc.OnlineGaussianMixture(covariance_type="full").fit([[0, 0], [2, 2]])
    >>> model.covariances_.round(2)
    array([[[1., 1.],
            [1., 1.]]])
    """

    _is_floor_checked = False

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "diag",
        variance_floor: float = DEFAULT_FLOOR,
        memory: int | None = None,
        half_life: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.variance_floor = variance_floor
        self.memory = memory
        self.half_life = half_life
        self.random_state = random_state

    def _family(self, first: Floats) -> Family:
        covariance = one_of("covariance_type", self.covariance_type, ["diag", *COVARIANCES])
        covariance = "diagonal" if covariance == "diag" else covariance
        floor = positive("variance_floor", self.variance_floor)
        box = Box(first, first)
        self._is_floor_checked = False
        if covariance == "full":
            MixtureLoss(self.n_components, covariance).on(box)  # refuses too many columns
        return MixtureLoss(self.n_components, covariance, floor).family(box)

    def _leader(self) -> Clustering:
        """A few rows have many optima, and their order should not choose among them."""
        atoms = self._tracker.atoms
        if atoms.rounds > BY_PLACE or atoms.is_summary:
            return super()._leader()
        order = np.lexsort(atoms.points.T)
        tracker = Tracker(self._tracker.family, self._tracker.origin, np.random.default_rng(0))
        with np.errstate(under="ignore"):
            tracker.feed(atoms.points[order], atoms.counts[order])
        leader = tracker.model(tracker.leader)
        return leader.take(leader.locations[:, 0].argsort(kind="stable"))

    def _publish(self, leader: Mixture, X: Floats) -> None:
        is_spherical = cast(MixtureFamily, self._tracker.family).rules.spherical
        self.weights_ = leader.weights.copy()
        self.means_ = leader.means.copy()
        self.covariances_ = (leader.variances[:, 0] if is_spherical else leader.variances).copy()
        variances, _ = leader.spectrum
        if leader.is_full and not all(spectra.resolves(v[0], v[-1]) for v in variances):
            warnings.warn(spectra.UNRESOLVED, stacklevel=4)
        invert = np.linalg.inv if leader.is_full else np.reciprocal
        self.precisions_ = invert(self.covariances_)
        if self.variance_floor == DEFAULT_FLOOR and not self._is_floor_checked:
            self._check_floor()

    def _check_floor(self) -> None:
        """Warn once, as soon as there are rows enough to tell."""
        atoms = self._tracker.atoms
        if atoms.rounds >= FLOOR_ROWS:
            self._is_floor_checked = True
            if cause := blurring(atoms.points, DEFAULT_FLOOR):
                warnings.warn(f"{cause}: set variance_floor, or scale the columns.", stacklevel=5)

    def _mixture(self) -> Mixture:
        check_is_fitted(self, "n_samples_seen_")
        return Mixture(self.weights_, self.means_, self.covariances_)

    def predict(self, X: ArrayLike) -> Ints:
        """The likeliest component for each row of `X`."""
        return self._mixture().log_densities(self._fitted(X)).argmax(axis=1)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Ints:
        """`fit` with `X`, `y` and `sample_weight`, and then `predict`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's chance of coming from each component. `X` must be dense."""
        if issparse(X):  # scikit-learn's checks take whatever accepts it for a classifier
            raise InputError("predict_proba takes no sparse input: pass X.toarray()")
        return self._mixture().responsibilities(self._fitted(X))

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row of `X`."""
        return -self._mixture().loss(self._fitted(X))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density of `X`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion on `X`. Lower is better."""
        return -2 * float(self.score_samples(X).sum()) + 2 * self._parameters()

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion on `X`. Lower is better."""
        scores = self.score_samples(X)
        return -2 * float(scores.sum()) + math.log(len(scores)) * self._parameters()

    def _parameters(self) -> int:
        k, d = self.means_.shape
        variances = [1, d, d * (d + 1) // 2][self.covariances_.ndim - 1]
        return k * (1 + d + variances) - 1

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """`n_samples` independent draws from the mixture, and their components."""
        mixture = self._mixture()
        rng = check_random_state(self.random_state)
        labels = rng.choice(len(self.weights_), whole("n_samples", n_samples), p=self.weights_)
        variances, axes = mixture.spectrum
        noise = rng.standard_normal(self.means_[labels].shape) * np.sqrt(variances[labels])
        for j, turn in enumerate([] if axes is None else axes):
            noise[labels == j] @= turn.T
        return self.means_[labels] + noise, labels


# Released pickles look for their classes under these names.
for _name in [name for name in sys.modules if name.startswith(f"{__package__}._")]:
    for _new, _old in ("_engine", "_search"), ("_compiled", "_kernels"), ("_compiled", "_search"):
        sys.modules.setdefault(_name.replace(_new, _old), sys.modules[_name])
