"""An estimator's pass over a stream. Whenever an exception cuts it short, it can go on unharmed.

Rounds are taken in by one compiled call, which Ctrl-C cannot split. All other work is done on a
copy of the tracker, which then takes its place in one assignment.
"""

import copy
from typing import NamedTuple, cast

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..checks import Floats, Ints, one_of
from ..floors import FloorSample
from ..models import Box, Clustering
from ..numerics.distances import Labels
from ..numerics.jit import kernel, typed_once
from ..objectives import COVARIANCES, KMeansLoss, MixtureLoss
from ..search import em, hartigan
from ..search.family import Family
from ..search.kmeans import KMeansFamily
from ..search.mixtures import MixtureFamily
from ..search.summary import SummaryTracker, checked_limits

TIEBREAK = 1e-7  # The centres' distances count for this share of all the points' weight.

_LABEL_OF = {False: typed_once(hartigan.label_of), True: typed_once(em.label_of)}


class Settings(NamedTuple):
    """An estimator's parameters, as the user gave them."""

    k: int
    memory: int | None
    half_life: float | None
    covariance_type: str | None = None  # It is None for k-means.
    variance_floor: float | tuple[float, ...] | None = None

    def tracker(self, first: Floats, rng: np.random.Generator) -> SummaryTracker:
        """A new one. Centres wait at the point `first` while there are no points for them."""
        origin = np.zeros(len(first))
        limits = checked_limits(self.memory, self.half_life)
        family: Family
        if self.covariance_type is None:
            family = KMeansFamily(KMeansLoss(self.k).k, first.copy())
        else:
            kind = one_of("covariance_type", self.covariance_type, ["diag", *COVARIANCES])
            loss = MixtureLoss(self.k, "diagonal" if kind == "diag" else kind, self.variance_floor)
            box = Box(origin, origin)
            family = loss.on(box).family(box)
        if sample := self.floor_sample(first):
            family = cast(MixtureFamily, family).with_floors(sample.floors)
        quick = family.effort._replace(thorough_restarts=0)  # Those would stall a live stream.
        return SummaryTracker(family, origin, rng, quick, *limits)

    def floor_sample(self, first: Floats) -> FloorSample | None:
        """What finds the variance floor as the rows come, for a mixture that was given none."""
        if self.covariance_type is None or self.variance_floor is not None:
            return None
        half_life = checked_limits(self.memory, self.half_life)[1]
        return FloorSample.begun(first, half_life, self.covariance_type.lower() == "spherical")


class State(NamedTuple):
    """A tracker, and the labels that the clusters of its leader go by."""

    tracker: SummaryTracker
    leader: int
    clusters: Ints  # (k,) the leader's cluster for each label
    sample: FloorSample | None

    def followed_by(self, tracker: SummaryTracker) -> "State":
        """The state of a tracker on the same points. As many as possible keep their labels."""
        old, new, leader = self.tracker.pool, tracker.pool, tracker.leader
        before = old.labels[self.leader], old.centres[self.leader]
        after = new.labels[leader], new.centres[leader]
        costs = _renaming_costs(*before, *after, tracker.points.weights, tracker.family.units)
        clusters = linear_sum_assignment(costs)[1][self.clusters]
        tracker.schedule.stop_unless_leader = leader
        return State(tracker, leader, clusters, self.sample)

    def caught_up(self) -> "State":
        tracker = copy.copy(self.tracker)
        is_refitted = tracker.refit_if_due()
        state = self.followed_by(tracker)
        tracker.prepare(is_refitted)  # Merging or forgetting points can change the leader again.
        return state if tracker.leader == state.leader else state.followed_by(tracker)

    def with_sample(self, sample: FloorSample) -> "State":
        """The state under a revised sample. If its floors are new, the pool is fitted to them."""
        state = self._replace(sample=sample)
        if self.sample and sample.floors is self.sample.floors:
            return state
        tracker = copy.copy(self.tracker)
        tracker.family = cast(MixtureFamily, tracker.family).with_floors(sample.floors)
        tracker.move_to(tracker.points, np.arange(tracker.points.n))
        tracker.prepare(is_refitted=True)
        return state.followed_by(tracker)


class Run:
    """The rows so far, and their leader. Work that is due is done when its result is needed."""

    def __init__(self, settings: Settings, first: Floats, tracker: SummaryTracker) -> None:
        self.settings = settings
        self.first = first
        self.state = State(tracker, 0, np.arange(tracker.family.k), settings.floor_sample(first))
        self.latest: tuple[int, Clustering] | None = None  # This is the model after so many rounds.
        # In this round the model is one that an earlier release saved, and the pool only nears it.
        self.migrated_at = -1

    @property
    def rows(self) -> int:
        """The number of rows taken in, with those of weight 0."""
        return self.state.tracker.points.count.rows

    @property
    def tracker(self) -> SummaryTracker:
        """The tracker, with no work due."""
        if self.state.tracker.schedule.is_due:
            self._catch_up()
        return self.state.tracker

    @property
    def weights(self) -> Floats:
        """The weights of the tracker's points, where a new row has the weight 1."""
        tracker = self.tracker
        return tracker.points.weights * 2**-tracker.forgetting.half_lives

    @property
    def model(self) -> Clustering:
        """The leader, with its clusters in the order of their labels."""
        tracker = self.tracker
        if not (self.latest and self.latest[0] == tracker.points.rounds):
            model = tracker.family.model(tracker.pool, self.state.leader, 0.0)
            self.latest = tracker.points.rounds, model.take(self.state.clusters)
        return self.latest[1]

    def label(self, row: Floats) -> int:
        """What `model.labels` gives for a row of float64 with the shape (1, d), in one call."""
        if self.state.tracker.schedule.is_due:
            self._catch_up()
        tracker, leader, clusters, _ = self.state
        if tracker.points.count.rounds == self.migrated_at:
            return self.model.labels(row).item()
        family = tracker.family
        return _LABEL_OF[family.is_mixture](family.is_full, tracker.pool, leader, row[0], clusters)

    def feed(self, X: Floats, weights: Floats) -> None:
        X, weights = (np.require(a, float, ["C", "A", "W"]) for a in (X, weights))
        while len(X):
            done = self.step(X[: self.tracker.free_rounds], weights)
            X, weights = X[done:], weights[done:]

    def step(self, X: Floats, weights: Floats) -> int:
        """Take in one row or more, and return how many. The arrays must be float64 in C order."""
        if self.state.tracker.schedule.is_due:
            self._catch_up()
        tracker, _, _, sample = self.state
        if sample:
            rounds = tracker.points.count.rounds
            if not (count := sample.covers(X, weights, rounds)):
                with np.errstate(under="ignore"):
                    self.state = self.state.with_sample(sample.revised(X[0], rounds))
                return self.step(X, weights)
            X = X if count == len(X) else X[:count]
        return tracker.step(X, weights)

    def _catch_up(self) -> None:
        with np.errstate(under="ignore"):
            self.state = self.state.caught_up()


@kernel
def _renaming_costs(
    old: Labels,
    old_centres: Floats,
    new: Labels,
    new_centres: Floats,
    weights: Floats,
    units: Floats,
) -> Floats:
    """(k, k): minus the share of the weight that keeps its label if new cluster j takes the label
    of old cluster i. An outlier can move a centre far, so the centres only settle ties."""
    k = len(old_centres)
    costs, gaps, weight, summed_gaps = np.zeros((k, k)), np.zeros((k, k)), 0.0, 1e-300
    for i in range(len(weights)):
        costs[old[i], new[i]] -= weights[i]
        weight += weights[i]
    for i in range(k):
        for j in range(k):
            for c in range(len(units)):
                gaps[i, j] += ((old_centres[i, c] - new_centres[j, c]) / units[c]) ** 2
            summed_gaps += gaps[i, j]
    for i in range(k):
        for j in range(k):
            costs[i, j] = costs[i, j] / weight + TIEBREAK * (gaps[i, j] / summed_gaps)
    return costs
