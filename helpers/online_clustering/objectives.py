"""The two losses: the k-means cost, and a Gaussian mixture's negative log density.

Each says which models are legal, how to search among them, and what its opening is: the model that
every learner plays in the first k rounds.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .checks import MAX_MAGNITUDE, Floats, InputError, adds_to_one, one_of, positive, whole
from .floors import column_floor, rounded, usable_floors
from .game import DEFAULT_HORIZON, Loss, Source
from .models import Box, Centres, Clustering, Lottery, Mixture, Model
from .numerics import spectra
from .search.em import Rules
from .search.family import Family
from .search.kmeans import KMeansFamily
from .search.mixtures import MixtureFamily

MAX_K = 1_000
COVARIANCES = ["spherical", "diagonal", "full"]
MAX_FULL_COLUMNS = 128  # With full covariances, a round takes d^3 steps.
SCALE_ROWS = 100_000  # The default floor and the priors are measured on at most so many rows.
BOX_SHARE = 1e-3  # Without rows, the default floor is this share of the box's squared side.

C = TypeVar("C", bound=Clustering)


def _admitted(model: object, kind: type[C], k: int, d: int, room: float) -> tuple[Model, C]:
    """The model and its members, which are itself or a lottery's stack, if their shape is legal.

    A subclass may override `loss` or any other method, so only its arrays are taken over.
    """
    members = model.stack if isinstance(model, Lottery) else model
    if not isinstance(members, kind):
        raise InputError(f"this loss needs an oc.{kind.__name__}, not {type(members).__name__}")
    if type(members) is not kind:
        members = kind(*(getattr(members, each.name) for each in fields(kind)))
    if not isinstance(model, Lottery):
        model = members
    elif type(model) is not Lottery or model.stack is not members:
        model = Lottery(members, model.probabilities)
    shape = members.locations.shape if members is model else members.locations.shape[1:]
    if shape[1:] != (d,):
        raise InputError(f"its centres have the shape {shape}, but should have ({k}, {d})")
    if shape[0] > max(k, room):
        limit = f"its room is {room}" if room else f"k is {k}. To allow more, use oc.WithRoom"
        raise InputError(f"it has {shape[0]} centres, but {limit}")
    if not abs(members.locations).max() <= 10 * MAX_MAGNITUDE:
        raise InputError("its centres hold NaN or infinity, or numbers too large to square")
    return model, members


def _first_rows(stream: Source) -> Floats:
    return stream.supply(min(stream.max_horizon or DEFAULT_HORIZON, SCALE_ROWS), 0).points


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

    def admit(self, model: Any, d: int, room: float = 0) -> Model:
        if not isinstance(model, Model):
            is_flat = d == 1 and np.ndim(model) == 1
            model = Centres(np.reshape(model, (-1, 1)) if is_flat else model)
        return _admitted(model, Centres, self.k, d, room)[0]

    def family(self, box: Box, prior_mass: float = 0.0) -> Family:
        return KMeansFamily(self.k, box.lower - box.origin)


@dataclass(frozen=True, eq=False)
class MixtureLoss(Loss):
    """The negative log density, in nats, of a mixture of at most `k` Gaussians.

    Parameters
    ----------
    k
        The greatest number of components.
    covariance
        The covariances' kind: "spherical", "diagonal", or "full" for up to 128 columns.
    variance_floor
        No variance, in any direction, may be below it, for the learner or the comparator. It is a
        number, or an array with one for each column. Left at None, it is the named stream's own,
        or else measured on each column, from the step between its values and its clusters' width.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.best_fit([[0, 0], [2, 0]], oc.MixtureLoss(1, variance_floor=0.25)).variances
    array([[1.  , 0.25]])
    """

    k: int
    covariance: str = "diagonal"
    variance_floor: Any = None
    # On a data set, `on` fills in each column's range without its lowest and highest hundredth.
    # The learners' priors take their scale from it, and elsewhere from the box.
    _robust_sides: Floats | None = field(default=None, init=False, repr=False)

    name, title, unit, has_priors = "mixture", "mixtures", "nats", True

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, most=MAX_K))
        object.__setattr__(self, "covariance", one_of("covariance", self.covariance, COVARIANCES))
        if self.variance_floor is not None:
            is_many = np.ndim(self.variance_floor) == 1 and self.covariance != "spherical"
            given = self.variance_floor if is_many else [self.variance_floor]
            floors = np.array([positive("variance_floor", floor) for floor in given])
            floors.setflags(write=False)
            object.__setattr__(self, "variance_floor", floors if is_many else floors.item())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixtureLoss) and self.settings() == other.settings()

    def __hash__(self) -> int:
        return hash(repr(self.settings()))

    @property
    def floor(self) -> float | Floats:
        assert self.variance_floor is not None, "a Game sets the floor"
        return self.variance_floor

    def on(self, box: Box, source: Source | None = None) -> Self:
        if self.covariance == "full" and (d := len(box.sides)) > MAX_FULL_COLUMNS:
            raise InputError(
                f"full covariances are for up to {MAX_FULL_COLUMNS} columns, not {d:,}: "
                "use diagonal ones, or the first principal components"
            )
        floor, sides = self.variance_floor, self._robust_sides if source is None else None
        if floor is None:
            floor = (source and source.variance_floor) or self._default_floor(box, source)
        if source and source.max_horizon and not (source.is_adaptive or source.variance_floor):
            # The extremes of a data set make its box, so one outlier would swell every prior.
            ranked = np.sort(_first_rows(source), axis=0)
            trimmed = math.ceil((len(ranked) - 1) / 100)
            sides = abs(ranked[-1 - trimmed] - ranked[trimmed])
        loss = replace(self, variance_floor=floor)
        object.__setattr__(loss, "_robust_sides", sides)
        is_in_scale = (1e-100 * box.sides**2 <= (floors := loss.floors(box))) & (floors >= 1e-300)
        if not (is_in_scale.all() and floors.max() <= MAX_MAGNITUDE**2 * 1e10):
            raise InputError(
                f"variance_floor = {floors[is_in_scale.argmin()]:g} is out of all scale with data "
                f"that spans {box.sides.max():g}"
            )
        return loss

    def _default_floor(self, box: Box, source: Source | None) -> float | Floats:
        """The floor that a stream's points give. Where none are known, the box's sides give it."""
        measured = BOX_SHARE * box.sides**2 * (rounded(box.lower) < rounded(box.upper))
        stream = None if source is None or source.is_adaptive else source
        if stream:
            found = np.array([column_floor(column) for column in _first_rows(stream).T])
            measured = np.where(found > 0, found, measured)
        floors = usable_floors(measured, box.lower, box.sides, self.covariance == "spherical")
        is_one = self.covariance == "spherical" or len(floors) == 1
        return floors.item(0) if is_one or not (stream or np.ptp(floors)) else floors

    def floors(self, box: Box) -> Floats:
        """The variance floor of each column."""
        d = len(box.sides)
        if np.shape(self.floor) not in ((), (d,)):
            raise InputError(f"variance_floor has {np.size(self.floor)} numbers, for {d} columns")
        return np.full(d, self.floor)

    def resolves(self, box: Box) -> bool:
        # No points of the box have a greater variance than this, in units of the floor.
        widest = float((box.sides**2 / self.floor).sum()) / 4
        return self.covariance != "full" or spectra.resolves(1, widest)

    def describe(self) -> str:
        low, high = np.min(self.floor), np.max(self.floor)
        floor = f"{low:g}" if low == high else f"{low:.3g} to {high:.3g}, by column"
        return f"{self.covariance} mixture, variance floor {floor}"

    def opening(self, box: Box) -> Box:
        # No side is thinner than a Gaussian at the floor, so a constant column's loss is finite.
        sides = np.maximum(box.sides, np.sqrt(2 * np.pi * self.floor))
        # At a large offset a side could round to nothing, so it spans at least one float.
        return Box(box.lower, box.lower + np.maximum(sides, np.spacing(abs(box.lower))))

    def admit(self, model: Any, d: int, room: float = 0) -> Model:
        if isinstance(model, tuple) and len(model) == 3:
            model = Mixture(*model)
        model, mixture = _admitted(model, Mixture, self.k, d, room)
        if not adds_to_one(mixture.weights):
            raise InputError("its weights must be non-negative numbers that add up to 1")
        if not np.isfinite(mixture.variances).all():
            raise InputError("its variances hold NaN or infinity")
        if mixture.is_full and self.covariance != "full":
            raise InputError(f"it has full covariances, but the loss is {self.covariance}")
        variances, floors = mixture.variances, np.full(d, self.floor)
        shares = variances / floors
        if mixture.is_full:
            mixture.log_densities(np.zeros(d))  # This refuses a matrix that is no covariance.
            shares = np.linalg.eigvalsh(spectra.relative(variances, floors))
        if shares.min() < 1 - 1e-6:
            raise InputError(f"a variance is below variance_floor, at {shares.min():g} times it")
        if self.covariance == "spherical" and d > 1 and (variances != variances[..., :1]).any():
            raise InputError("under a spherical loss each component has a single variance")
        return model

    def nearest(self, weights: Floats, means: Floats, moments: Floats) -> Mixture:
        """The likeliest legal mixture for components with these central second moments."""
        if self.covariance == "full":
            return Mixture(
                weights, means, spectra.clipped(moments, np.full(means.shape[-1], self.floor))
            )
        if self.covariance == "spherical":
            moments = moments.reshape(len(weights), -1).mean(axis=1)
        return Mixture(weights, means, np.maximum(moments, self.floor))

    def prior_variances(self, box: Box) -> Floats:
        """The variances of a component that fills one k-th of the box evenly."""
        sides = box.sides if self._robust_sides is None else self._robust_sides
        return sides**2 / 12 / self.k ** (2 / len(sides))

    def family(self, box: Box, prior_mass: float = 0.0) -> Family:
        is_spherical = self.covariance == "spherical"
        rules = Rules(self.floors(box), is_spherical, float(prior_mass), self.prior_variances(box))
        return MixtureFamily(self.k, rules, self.covariance == "full", not np.ndim(self.floor))


LOSS_NAMES = ["kmeans", *COVARIANCES]


def loss_named(name: str, k: int, variance_floor: ArrayLike | None = None) -> Loss:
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
