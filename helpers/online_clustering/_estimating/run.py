"""An estimator's pass over a stream. Whenever an exception cuts it short, it can go on unharmed.

Rounds are taken in by one compiled call, which Ctrl-C cannot split. All other work is done on a
copy of the tracker, which then takes its place in one assignment.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._compiled.hartigan import squared_distances
from .._engine.families import KMeansFamily
from .._engine.floors import FloorTracker
from .._engine.summary import SummaryTracker, checked_limits
from .._engine.tracker import Tracker
from .._plumbing.checks import Floats, InputError, Ints, one_of
from ..models import Box, Clustering
from ..objectives import COVARIANCES, KMeansLoss, MixtureLoss

SAMPLE = 1024  # atoms that are enough to recognise the clusters by
TIEBREAK = 1e-7  # less than any atom's share of them
PER_COMPONENT = 10  # atoms: with fewer, the spreads that set the floor are mostly chance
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
        if self.variance_floor is not None:
            return SummaryTracker(family, origin, rng, *limits)
        tracker = FloorTracker(family, origin, rng, *limits)
        if (limits[0] or math.inf) < PER_COMPONENT * loss.k:
            raise InputError(
                f"memory = {self.memory} is too small to find a variance floor from: raise it to "
                f"{PER_COMPONENT * loss.k}, or give variance_floor"
            )
        tracker.middle, tracker.spread = first.copy(), np.zeros(len(first))
        return tracker


class Numbered(NamedTuple):
    tracker: SummaryTracker
    member: int  # the leader at the last visit, ...
    order: Ints  # ... and its cluster for each label

    def leader(self) -> Clustering:
        """Its clusters, in the order of their labels."""
        tracker, member, order = self
        if (leader := tracker.leader) != member or tracker.atoms.rounds <= BY_PLACE:
            order = _matched(tracker, tracker.family.model(tracker.anchor, 0, 0.0).take(order))
        return tracker.family.model(tracker.pool, leader, 0.0).take(order)

    def followed_by(self, tracker: SummaryTracker) -> "Numbered":
        before = self.leader() if tracker.atoms.rounds > 1 else tracker.model(tracker.leader)
        return Numbered(tracker, tracker.leader, _matched(tracker, before))


class Run:
    def __init__(self, settings: Settings, first: Floats, tracker: SummaryTracker) -> None:
        self.settings = settings
        self.first = first
        self.state = Numbered(tracker, 0, np.arange(tracker.family.k))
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

    def feed(self, X: Floats, weights: Floats) -> None:
        while len(X):
            done = self.step(X, weights)
            X, weights = X[done:], weights[done:]

    def step(self, X: Floats, weights: Floats) -> int:
        """Take in one row or more, and return how many."""
        tracker = self.tracker
        if isinstance(tracker, FloorTracker):
            if not (count := tracker.in_scale(X[: tracker.free_rounds], weights)):
                with np.errstate(under="ignore"):
                    self.state = self.state.followed_by(tracker := tracker.stretched(X[0]))
            X = X[: count or 1]
        return tracker.step(X, weights).shape[1]


def _matched(tracker: Tracker, before: Clustering) -> Ints:
    """The leader's clusters, in the order that lets most points keep the labels they had before."""
    atoms, k, centres = tracker.atoms, tracker.family.k, tracker.pool.centres[tracker.leader]
    if atoms.rounds <= BY_PLACE:
        return centres[:, 0].argsort(kind="stable")
    rows = slice(0, atoms.n, 1 + atoms.n // SAMPLE)
    pairs = before.labels(atoms.points[rows]) * k + tracker.pool.labels[tracker.leader, rows]
    kept = np.bincount(pairs, atoms.counts[rows], k * k).reshape(k, k)
    # Outliers move the centres far, so places only break ties.
    gaps = squared_distances(*map(tracker.family.even, (before.locations.copy(), centres)))
    return linear_sum_assignment(TIEBREAK * gaps / (gaps.sum() or 1.0) - kept / kept.sum())[1]
