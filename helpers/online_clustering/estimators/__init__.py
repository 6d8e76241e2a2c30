"""Follow the Leader, which refits on all rows so far, as estimators for scikit-learn and river."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, check_random_state

from ..checks import Floats, Ints, whole
from ..models import Mixture
from ..numerics import spectra
from ..numerics.distances import squared_distances
from ..search import hartigan
from ..search.mixtures import MixtureFamily
from . import released
from .base import Online, Row, Seed, checked_row, checked_weights
from .run import Settings

released.stand_in(Online)


class OnlineKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Online):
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
    labels_
        The clusters of the last rows given to `fit` or `partial_fit`.
    cluster_centers_
        The centres, as (k, d). `centers` holds them as dicts, for river.
    counts_
        The weight of each cluster's rows.
    inertia_
        The weighted sum of the rows' squared distances to their centres.

    Notes
    -----
    It keeps a quick search, so that no row stalls a live stream. `best_fit` searches harder.

    Chunks of any size give the same model, and a refused call changes nothing. After Ctrl-C or any
    other exception, going on from row `n_samples_seen_` gives the model of an unbroken pass. A
    changed parameter needs a new `fit`.

    A pickle resumes exactly. One from an earlier release keeps its points, model and labels, and
    starts its search anew. One from a later release is refused.

    Clusters keep their labels from update to update as far as the partition allows. The estimator
    can be the last step of a river pipeline. Threads may share it: a call waits until another
    thread's call has ended, so learn in small chunks while you serve predictions.

    Without a `memory` it keeps every row, in about 8 d + 30 bytes, and in 520 more from 192
    columns on. Its arrays reserve up to half as much again, to grow into.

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
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.memory = memory
        self.half_life = half_life
        self.random_state = random_state

    def _settings(self) -> Settings:
        return Settings(self.n_clusters, self.memory, self.half_life)

    def _after_chunk(self, X: Floats) -> None:
        self.labels_ = self._model.labels(X)

    @property
    def cluster_centers_(self) -> Floats:
        """The centres, as (k, d)."""
        return self._model.locations.copy()

    @property
    def counts_(self) -> Floats:
        """The weight of the rows that are nearest to each centre, faded by `half_life`, as (k,)."""
        with self._lock:
            model, run = self._model, self._run
            labels = model.labels(run.tracker.points.X)
            return np.bincount(labels, run.weights, len(model.locations)).astype(float)

    @property
    def inertia_(self) -> float:
        """The weighted loss on all rows so far. Merged rows share a centre, which can add to it."""
        with self._lock:
            model, run = self._model, self._run
            points = run.tracker.points.arrays._replace(weights=run.weights)
            return float(points.weights @ model.loss(points.X) + hartigan.scatter(points))

    @property
    def _n_features_out(self) -> int:
        return len(self._model.locations)

    def transform(self, X: ArrayLike) -> Floats:
        """The distances from each row of `X` to the centres."""
        with self._lock:
            centres = self.cluster_centers_
            return np.sqrt(squared_distances(self._points(X), centres))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the k-means loss, summed over `X` with `sample_weight`. `y` is ignored."""
        with self._lock:
            losses = self._model.loss(self._points(X))
            return -float((checked_weights(sample_weight, len(losses)) * losses).sum())


class OnlineGaussianMixture(DensityMixin, Online):
    """A Gaussian mixture that is refitted, in effect, after every row.

    Parameters
    ----------
    n_components
        The number of Gaussians, k.
    covariance_type
        "diag", "spherical" or "full".
    variance_floor
        No variance falls below it, which keeps the likelihood finite. Give a number, or one for
        each column. With None, each column's floor is measured as the rows come, from the step
        between its values and the width of its clusters, so that units do not matter.
    memory
        Keep at most this many weighted points, by merging near ones. None keeps every row.
    half_life
        The rows in which a row's weight halves. None forgets nothing.
    random_state
        The seed of the search and of `sample`, as elsewhere in scikit-learn.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_
        As in scikit-learn's `GaussianMixture`. `centers` holds the means as dicts, for river.
    variance_floor_
        The floor in use.

    Notes
    -----
    It keeps a quick search, and so skips the thorough searches that `FTL` makes for mixtures on
    eight columns or more. On such data it can stay in a worse optimum than `FTL` or `best_fit`.

    The notes on `OnlineKMeans` hold here too. To measure its floor, it keeps up to 768 raw rows.
    With a memory it keeps d more numbers a point, or d^2 for full covariances. It fails two of
    scikit-learn's checks on sparse input, which take it for a classifier.

    Examples
    --------
    >>> import online_clustering as oc
    >>> model = oc.OnlineGaussianMixture(2).fit([[0], [1], [2], [10], [12], [14]])
    >>> sorted(model.means_.ravel().round(2).tolist())
    [1.0, 12.0]
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "diag",
        variance_floor: float | Sequence[float] | Floats | None = None,
        memory: int | None = None,
        half_life: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.variance_floor = variance_floor
        self.memory = memory
        self.half_life = half_life
        self.random_state = random_state

    def _settings(self) -> Settings:
        floor: Any = self.variance_floor
        if floor is not None and np.iterable(floor):
            floor = tuple(floor)
        return Settings(
            self.n_components, self.memory, self.half_life, str(self.covariance_type), floor
        )

    def _after_chunk(self, X: Floats) -> None:
        if self._mixture.is_full:
            floors = np.full(self.n_features_in_, self.variance_floor_)
            shares = np.linalg.eigvalsh(spectra.relative(self.covariances_, floors))
            if not all(spectra.resolves(share[0], share[-1]) for share in shares):
                warnings.warn(spectra.UNRESOLVED, stacklevel=3)

    @property
    def variance_floor_(self) -> float | Floats:
        """The floor in use: a number if one was given or the mixture is spherical, else (d,)."""
        with self._lock:
            check_is_fitted(self)
            family = cast(MixtureFamily, self._run.tracker.family)
        floors = family.rules.floors
        return floors.item(0) if family.has_one_floor or family.rules.spherical else floors.copy()

    @property
    def _mixture(self) -> Mixture:
        return cast(Mixture, self._model)

    @property
    def weights_(self) -> Floats:
        """The components' chances, as (k,)."""
        return self._mixture.weights.copy()

    @property
    def means_(self) -> Floats:
        """The components' means, as (k, d)."""
        return self._mixture.means.copy()

    @property
    def covariances_(self) -> Floats:
        """The covariances, as (k,) if spherical, (k, d) if diagonal, and (k, d, d) if full."""
        variances = self._mixture.variances
        is_spherical = str(self._run.settings.covariance_type).lower() == "spherical"
        return (variances[:, 0] if is_spherical else variances).copy()

    @property
    def precisions_(self) -> Floats:
        """The inverses of the covariances, in the same shape."""
        covariances = self.covariances_
        return cast(Floats, np.linalg.inv(covariances)) if covariances.ndim > 2 else 1 / covariances

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Ints:
        """`fit` with `X`, `y` and `sample_weight`, and then `predict`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The chance that each row of `X` comes from each component."""
        with self._lock:
            return self._mixture.responsibilities(self._points(X))

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        """The chance that the row `x` comes from each component. Before learning, it is empty."""
        with self._lock:
            if not hasattr(self, "_run"):
                return {}
            chances = self._mixture.responsibilities(checked_row(x, self._keys))[0]
        return dict(enumerate(chances.tolist()))

    def score_one(self, x: Row) -> float:
        """Minus the log density of the row `x`, so anomalies score high. Before learning, 0."""
        with self._lock:
            if not hasattr(self, "_run"):
                return 0.0
            return self._model.loss(checked_row(x, self._keys)).item()

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row of `X`."""
        with self._lock:
            return -self._mixture.loss(self._points(X))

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
        """The number of free parameters."""
        k, d = self.means_.shape
        variances = [1, d, d * (d + 1) // 2][self.covariances_.ndim - 1]
        return k * (1 + d + variances) - 1

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """`n_samples` independent draws from the mixture, and their components."""
        mixture = self._mixture
        rng = check_random_state(self.random_state)
        labels = rng.choice(len(mixture.weights), whole("n_samples", n_samples), p=mixture.weights)
        noise = rng.standard_normal(mixture.means[labels].shape)
        for j, variances in enumerate(mixture.variances):
            if mixture.is_full:
                noise[labels == j] @= np.linalg.cholesky(variances).T
            else:
                noise[labels == j] *= np.sqrt(variances)
        return mixture.means[labels] + noise, labels
