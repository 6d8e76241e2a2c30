"""The losses. Each names a family of models, its opening move, and what counts as a member."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from ._compiled import spectra
from ._compiled.em import Rules
from ._engine.families import Family, KMeansFamily, MixtureFamily
from ._plumbing.checks import (
    MAX_MAGNITUDE,
    Floats,
    InputError,
    adds_to_one,
    one_of,
    positive,
    whole,
)
from .game import Loss, Source
from .models import Box, Centres, Clustering, Lottery, Mixture, Model, as_box

MAX_K = 1_000
DEFAULT_FLOOR = 1e-3  # times the square of the box's longest side
COVARIANCES = ["spherical", "diagonal", "full"]
MAX_FULL_COLUMNS = 128  # a round takes d^3 steps
BLURRED = 0.25  # warn if the default floor is above the variance of this share of the columns
CURE = "set variance_floor (--variance-floor), or scale the columns (--scale standard)"

C = TypeVar("C", bound=Clustering)


def _members(model: object, kind: type[C], k: int, d: int) -> C:
    """The model, or the lottery's stack of them, if of a legal kind and shape."""
    members = model.stack if isinstance(model, Lottery) else model
    if not isinstance(members, kind):
        raise InputError(f"this loss needs an oc.{kind.__name__}, not {type(members).__name__}")
    shape = members.locations.shape if members is model else members.locations.shape[1:]
    if shape[1:] != (d,):
        raise InputError(f"its centres have the shape {shape}, but should have ({k}, {d})")
    if shape[0] > k:
        raise InputError(f"it has {shape[0]} centres, but k is {k}")
    if not abs(members.locations).max() <= 10 * MAX_MAGNITUDE:
        raise InputError("its centres hold NaN or infinity, or numbers too large to square")
    return members


def blurring(sample: Floats, floor: float) -> str:
    """What a default floor does to these points, if it blurs them."""
    variances = sample.var(axis=0)[np.ptp(sample, axis=0) > 0]
    count = (variances < floor).sum()
    if not count or count < BLURRED * len(variances):
        return ""
    cause = f"The default variance floor, {floor:,.5g}, is above the variance of {count}"
    return f"{cause} of {sample.shape[1]} columns, which then count for little"


@dataclass(frozen=True)
class KMeansLoss(Loss):
    """The squared distance to the nearest of at most `k` centres.

    >>> import online_clustering as oc
    >>> oc.best_fit([0, 1, 10, 11], oc.KMeansLoss(k=1)).centres
    array([[5.5]])
    """

    k: int

    name, title, unit = "kmeans", "k-means", "squared distance"

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, most=MAX_K))

    def opening(self, box: Box) -> Centres:
        return Centres(np.tile(box.lower, (self.k, 1)))

    def admit(self, model: Any, d: int) -> Model:
        if not isinstance(model, Model):
            is_flat = d == 1 and np.ndim(model) == 1
            model = Centres(np.reshape(model, (-1, 1)) if is_flat else model)
        _members(model, Centres, self.k, d)
        return model

    def family(self, box: Box, prior_mass: float = 0.0) -> Family:
        return KMeansFamily(self.k, box.lower - box.origin)


@dataclass(frozen=True)
class MixtureLoss(Loss):
    """The negative log density, in nats, of a mixture of at most `k` Gaussians.

    Parameters
    ----------
    k
        The most components.
    covariance
        "spherical", "diagonal", or "full" on up to 128 columns.
    variance_floor
        No variance, in any direction, may be below it, for the learner or the comparator. Left at
        None, it is the named stream's own, or else 1e-3 x (the box's longest side)^2.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.best_fit([[0, 0], [2, 0]], oc.MixtureLoss(1, variance_floor=0.25)).variances
    array([[1.  , 0.25]])
    """

    k: int
    covariance: str = "diagonal"
    variance_floor: float | None = None

    name, title, unit, has_priors = "mixture", "mixtures", "nats", True

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, most=MAX_K))
        object.__setattr__(self, "covariance", one_of("covariance", self.covariance, COVARIANCES))
        if self.variance_floor is not None:
            floor = positive("variance_floor", self.variance_floor)
            object.__setattr__(self, "variance_floor", floor)

    @property
    def floor(self) -> float:
        assert self.variance_floor is not None, "a Game sets the floor"
        return self.variance_floor

    def check_columns(self, d: int) -> None:
        if self.covariance == "full" and d > MAX_FULL_COLUMNS:
            raise InputError(
                f"full covariances are for up to {MAX_FULL_COLUMNS} columns, not {d:,}: "
                "use diagonal ones, or the first principal components"
            )

    def on(self, box: Box, default_floor: float | None = None) -> Self:
        self.check_columns(len(box.sides))
        longest = float(box.sides.max()) or 1.0
        floor = self.variance_floor or default_floor or max(DEFAULT_FLOOR * longest**2, 1e-300)
        if not max(1e-100 * longest**2, 1e-300) <= floor <= MAX_MAGNITUDE**2 * 1e10:
            raise InputError(
                f"variance_floor = {floor:g} is out of all scale with data that spans {longest:g}"
            )
        return replace(self, variance_floor=floor)

    def resolves(self, box: Box) -> bool:
        widest = float(box.sides @ box.sides) / 4  # the greatest variance of any points in it
        return self.covariance != "full" or spectra.resolves(self.floor, widest)

    def doubts(self, source: Source, horizon: int) -> list[str]:
        if not self.on(box := as_box(source.box), source.variance_floor).resolves(box):
            return [spectra.UNRESOLVED]
        if self.variance_floor or source.variance_floor or source.is_adaptive:
            return []
        rounds = max(horizon, min(source.max_horizon or 0, 100_000))  # a few would mislead
        points = source.supply(rounds, 0).points
        sample, floor = points[:: 1 + len(points) // 1000], self.on(box).floor
        low, high = np.quantile(sample, [0.1, 0.9], axis=0, method="nearest")
        if 0 < 10 * (high - low).max() < box.sides.max():
            cause = "Far outliers or a wide box have swollen the default variance floor"
            return [f"{cause} to {floor:.3g}, which will blur the clusters: {CURE}."]
        return [f"{cause}: {CURE}."] if (cause := blurring(sample, floor)) else []

    def describe(self) -> str:
        return f"{self.covariance} mixture, variance floor {self.floor:g}"

    def opening(self, box: Box) -> Box:
        # No thinner than the floor allows a Gaussian to be, so that constant columns stay finite.
        sides = np.maximum(box.sides, math.sqrt(2 * math.pi * self.floor))
        # The second term survives where an offset would swallow the first.
        return Box(box.lower, box.lower + np.maximum(sides, np.spacing(abs(box.lower))))

    def admit(self, model: Any, d: int) -> Model:
        if isinstance(model, tuple) and len(model) == 3:
            model = Mixture(*model)
        mixture = _members(model, Mixture, self.k, d)
        if not adds_to_one(mixture.weights):
            raise InputError("its weights must be non-negative numbers that add up to 1")
        if not np.isfinite(mixture.variances).all():
            raise InputError("its variances hold NaN or infinity")
        if mixture.is_full and self.covariance != "full":
            raise InputError(f"it has full covariances, but the loss is {self.covariance}")
        variances, _ = mixture.spectrum
        if variances.min() < self.floor * (1 - 1e-6):
            raise InputError(
                f"a variance of {variances.min():g} is below variance_floor = {self.floor:g}"
            )
        if self.covariance == "spherical" and d > 1 and (variances != variances[..., :1]).any():
            raise InputError("under a spherical loss each component has a single variance")
        return model

    def nearest(self, weights: Floats, means: Floats, moments: Floats) -> Mixture:
        """The likeliest legal mixture for components with these central second moments."""
        if self.covariance == "full":
            variances, axes = np.linalg.eigh(moments)
            variances = spectra.clipped(variances, self.floor)
            return Mixture(weights, means, spectra.matrices(variances, axes))
        if self.covariance == "spherical":
            moments = moments.reshape(len(weights), -1).mean(axis=1)
        return Mixture(weights, means, np.maximum(moments, self.floor))

    def prior_variances(self, box: Box) -> Floats:
        """Those of a component that fills one k-th of the box evenly."""
        return box.sides**2 / 12 / self.k ** (2 / len(box.sides))

    def family(self, box: Box, prior_mass: float = 0.0) -> Family:
        is_spherical = self.covariance == "spherical"
        rules = Rules(self.floor, is_spherical, float(prior_mass), self.prior_variances(box))
        return MixtureFamily(self.k, rules, self.covariance == "full")


LOSS_NAMES = ["kmeans", *COVARIANCES]


def loss_named(name: str, k: int, variance_floor: float | None = None) -> Loss:
    """The loss that the command line and the menus call `name`."""
    if (name := one_of("loss", name.replace("-", ""), LOSS_NAMES)) != "kmeans":
        return MixtureLoss(k, name, variance_floor)
    if variance_floor is not None:
        raise InputError("k-means has no variance floor: choose a mixture loss")
    return KMeansLoss(k)


def loss_saved(settings: Mapping[str, Any]) -> Loss:
    """The loss that a result's settings describe."""
    name = settings.get("covariance", settings["name"])
    return loss_named(name, settings["k"], settings.get("variance_floor"))
