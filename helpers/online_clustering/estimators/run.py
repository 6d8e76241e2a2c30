"""An estimator's pass over a stream. Whenever an exception cuts it short, it can go on unharmed.

Rounds are taken in by one compiled call, which Ctrl-C cannot split. All other work is done on a
copy of the tracker, which then takes its place in one assignment.
"""

import copy
from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..checks import Floats, Ints, one_of
from ..floors import FloorSample
from ..models import Box, Clustering
from ..objectives import COVARIANCES, KMeansLoss, MixtureLoss
from ..search.families import Family, KMeansFamily, MixtureFamily
from ..search.hartigan import squared_distances
from ..search.summary import SummaryTracker, checked_limits
from ..search.tracker import Tracker

SAMPLE = 1024  # atoms that are enough to recognise the clusters by
TIEBREAK = 1e-7  # less than any atom's share of them
BY_PLACE = 40  # on so few rows the order must not matter, or scikit-learn's checks would fail


class Settings(NamedTuple):
    """An estimator's parameters, as the user gave them."""

    k: int
    memory: int | None
    half_life: float | None
    covariance_type: str | None = None  # for k-means
    variance_floor: float | tuple[float, ...] | None = None

    def tracker(self, first: Floats, rng: np.random.Generator) -> SummaryTracker:
        """A new one. Centres wait at the point `first` while there are no points for them."""
        origin = np.zeros(len(first))
        limits = checked_limits(self.memory, self.half_life)
        if self.covariance_type is None:
            centres = KMeansFamily(KMeansLoss(self.k).k, first.copy())
            return SummaryTracker(centres, origin, rng, *limits)
        kind = one_of("covariance_type", self.covariance_type, ["diag", *COVARIANCES])
        loss = MixtureLoss(self.k, "diagonal" if kind == "diag" else kind, self.variance_floor)
        box = Box(origin, origin)
        family = loss.on(box).family(box)
        if sample := self.floor_sample(first):
            family = cast(MixtureFamily, family).with_floors(sample.floors)
        return SummaryTracker(family, origin, rng, *limits)

    def floor_sample(self, first: Floats) -> FloorSample | None:
        """What finds the variance floor as the rows come, for a mixture that was given none."""
        if self.covariance_type is None or self.variance_floor is not None:
            return None
        half_life = checked_limits(self.memory, self.half_life)[1]
        return FloorSample.begun(first, half_life, self.covariance_type.lower() == "spherical")


class Numbered(NamedTuple):
    tracker: SummaryTracker
    orders: Ints  # (members, k) each one's cluster for each label, which holds until the next visit
    sample: FloorSample | None

    def leader(self) -> Clustering:
        """Its clusters, in the order of their labels."""
        tracker, leader = self.tracker, self.tracker.leader
        order = self.orders[leader]
        if tracker.atoms.rounds <= BY_PLACE:
            order = tracker.pool.centres[leader, :, 0].argsort(kind="stable")
        return tracker.family.model(tracker.pool, leader, 0.0).take(order)

    def followed_by(self, tracker: SummaryTracker) -> "Numbered":
        """The new leader is numbered after the old one, and the other members after it."""
        order = _matched(tracker, [tracker.leader], self.leader())[0]
        members = range(len(tracker.pool.cost))
        orders = _matched(tracker, members, tracker.model(tracker.leader).take(order))
        return Numbered(tracker, orders, self.sample)

    def with_sample(self, sample: FloorSample) -> "Numbered":
        """The state under a revised sample. If its floors are new, the pool is fitted to them."""
        state = self._replace(sample=sample)
        if self.sample and sample.floors is self.sample.floors:
            return state
        tracker = copy.copy(self.tracker)
        atoms = tracker.atoms
        family: Family = cast(MixtureFamily, tracker.family).with_floors(sample.floors)
        tracker.family = family
        tracker.pool = family.rebuilt(tracker.pool, atoms, np.arange(atoms.n))
        tracker.restart()
        return state.followed_by(tracker)


class Run:
    def __init__(self, settings: Settings, first: Floats, tracker: SummaryTracker) -> None:
        self.settings = settings
        self.first = first
        self.state = Numbered(
            tracker, np.arange(tracker.family.k)[None], settings.floor_sample(first)
        )
        self.latest: tuple[int, Clustering] | None = None  # the model after so many rounds

    @property
    def tracker(self) -> SummaryTracker:
        """With no work due."""
        state = self.state
        if state.tracker.ledger["is_due"]:
            with np.errstate(under="ignore"):
                tracker = copy.copy(state.tracker)
                is_visit = tracker.keep_up()
                state = state.followed_by(tracker) if is_visit else state._replace(tracker=tracker)
            self.state = state
        return state.tracker

    @property
    def model(self) -> Clustering:
        tracker: Tracker = self.tracker
        atoms = tracker.atoms
        if self.latest and self.latest[0] == atoms.rounds:
            return self.latest[1]
        if tracker.family.soft and atoms.rounds <= BY_PLACE and not atoms.is_summary:
            tracker = Tracker(tracker.family, tracker.origin, np.random.default_rng(0))
            order = np.lexsort(atoms.points.T)
            with np.errstate(under="ignore"):
                tracker.feed(atoms.points[order], atoms.counts[order])
            model = tracker.model(tracker.leader)
            model = model.take(model.locations[:, 0].argsort(kind="stable"))
        else:
            model = self.state.leader()
        self.latest = atoms.rounds, model
        return model

    def label(self, row: Floats) -> int:
        """The cluster of one row, which has the shape (1, d)."""
        return int(self.model.labels(row)[0])

    def feed(self, X: Floats, weights: Floats) -> None:
        while len(X):
            done = self.step(X, weights)
            X, weights = X[done:], weights[done:]

    def step(self, X: Floats, weights: Floats) -> int:
        """Take in one row or more, and return how many."""
        tracker = self.tracker
        if sample := self.state.sample:
            rounds = tracker.atoms.rounds
            if not (count := sample.covers(X, weights, rounds)):
                with np.errstate(under="ignore"):
                    self.state = self.state.with_sample(sample.revised(X[0], rounds))
                return self.step(X, weights)
            X = X[:count]
        return tracker.step(X, weights).shape[1]


def _matched(tracker: Tracker, members: Iterable[int], model: Clustering) -> Ints:
    """Each member's clusters, in the order that gives most points the labels that `model` does."""
    atoms, pool, k, even = tracker.atoms, tracker.pool, tracker.family.k, tracker.family.even
    rows = slice(0, atoms.n, 1 + atoms.n // SAMPLE)
    labels, places, orders = model.labels(atoms.points[rows]), even(model.locations.copy()), []
    for m in members:
        kept = np.bincount(labels * k + pool.labels[m, rows], atoms.counts[rows], k * k)
        gaps = squared_distances(places, even(pool.centres[m]))  # outliers move them: only for ties
        costs = TIEBREAK * gaps / (gaps.sum() or 1.0) - kept.reshape(k, k) / kept.sum()
        orders.append(linear_sum_assignment(costs)[1])
    return np.array(orders)
