"""No run affects another, and an unfair game is pointed out."""

import pickle
import random
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from river import cluster
from scipy.stats import norm

import online_clustering as oc

CLEAN = oc.streams.well_sep_gmm3().sample(150)


X, LOSS = CLEAN.copy(), oc.KMeansLoss(3)


class Nudge:
    def __init__(self, centres):
        self.centres = centres

    def predict(self):
        return self.centres

    def update(self, x):
        nearest = ((self.centres - x) ** 2).sum(1).argmin()
        self.centres[nearest] += 0.1 * (x - self.centres[nearest])


class FromAGlobal(Nudge):
    def __init__(self, k):
        self.centres = X[:k]


class FromTheClass(Nudge):
    centres = CLEAN[:3].copy()

    def __init__(self):
        pass


class FromADefault(Nudge):
    def __init__(self, centres=CLEAN[:3].copy()):  # noqa: B008
        self.centres = centres


class Nested:
    def __init__(self):
        self.parts = {"inner": [(Nudge(X[:3]),)]}
        self.predict, self.update = self.inner.predict, self.inner.update

    @property
    def inner(self):
        return self.parts["inner"][0][0]


class Starting:
    def start(self, game, rng):
        return Nudge(X[: game.k])


class WithItsOwnView(Nudge):
    def __init__(self):
        self.buffer = np.vstack([CLEAN[:3], CLEAN[:3]])
        self.centres, self.predict = self.buffer[:3], lambda: self.buffer[:3]


@dataclass(slots=True)
class Slotted:
    centres: np.ndarray
    predict, update = Nudge.predict, Nudge.update


class Aliased(Nudge):
    def __init__(self, centres):
        self.centres, self.rows = centres, list(centres)

    def predict(self):
        return self.rows


ONE = Nudge(CLEAN[:3].copy())


WAYS = {
    "closure": lambda k: Nudge(X[:k]),
    "partial": partial(Nudge, CLEAN[:3].copy()),
    "instance": Nudge(X[:3]),
    "one instance": lambda: ONE,
    "starter": Starting(),
    **{way.__name__: way for way in (FromAGlobal, FromTheClass, FromADefault, Nested)},
    "own view": WithItsOwnView,
    "slots": partial(Slotted, X[:3]),
    "views of a global": lambda: Aliased(X[:3]),
    "an instance's views": Aliased(CLEAN[:3].copy()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", WAYS)
def test_every_run_starts_afresh_and_leaves_the_data_alone(way):
    found, right = (
        oc.compare({"mine": learner, "other": "macqueen"}, data, LOSS, horizon=30, seeds=3)
        for learner, data in [(WAYS[way], X), (lambda: Nudge(CLEAN[:3].copy()), CLEAN)]
    )
    assert found == right
    assert np.array_equal(X, CLEAN)


def test_a_learner_that_writes_into_the_data_cannot_reach_the_stream_or_the_cache(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("ONLINE_CLUSTERING_CACHE", str(tmp_path))
    data = CLEAN.copy()

    class Vandal(FromTheClass):
        def update(self, x):
            data[:] = 0

    oc.compare([Vandal, "macqueen"], data, LOSS)
    assert oc.compare("macqueen", CLEAN, LOSS) == oc.compare("macqueen", CLEAN, LOSS, cache=False)


def test_state_that_cannot_be_reached_is_pointed_out(tmp_path):
    class Leaking(FromTheClass):
        def __init__(self):
            self.centres = CLEAN[:3] + len(list(tmp_path.iterdir()))

        def update(self, x):
            (tmp_path / str(self.centres.sum())).touch()

    with pytest.raises(oc.InputError, match=r"'Leaking' played differently.*Keep its state"):
        oc.compare(Leaking, X, LOSS, horizon=30, seeds=2)


class Guessing:
    def __init__(self, draw):
        self.draw = draw
        self.first = draw()

    def predict(self):
        return [[self.first, self.draw()]]

    def update(self, x):
        pass


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("jobs", [1, 2])
def test_the_global_generators_follow_the_seed_and_are_put_back(jobs):
    draws = [lambda: np.random.rand(), np.random.rand, random.random, norm.rvs]  # noqa: NPY002
    learners = {str(n): partial(Guessing, draw) for n, draw in enumerate(draws)}
    before = pickle.dumps([np.random.rand, random.random])
    frame = oc.compare(learners, X[:9], LOSS, seeds=2, jobs=jobs).to_frame().query("t == 9")
    assert pickle.dumps([np.random.rand, random.random]) == before
    for name, paid in frame.groupby("learner").cumulative_loss:
        random.random(), np.random.rand()  # noqa: NPY002
        alone = [oc.play(learners[name], X[:9], LOSS, seed=seed).sum() for seed in (0, 1)]
        assert paid.tolist() == pytest.approx(alone)
        assert alone[0] != alone[1]


def test_a_learner_is_charged_its_own_processor_time_and_no_other(monkeypatch):
    """On a made-up clock, where a reading takes 1, the game's work 1,000 and compiling 500."""

    def tick(units=1):
        time.made_up += units
        return time.made_up

    class Working(FromTheClass):
        def update(self, x):
            tick(7)
            with global_compiler_lock, global_compiler_lock:
                tick(500)

    loss = oc.Centres.loss
    monkeypatch.setattr(time, "made_up", 0, raising=False)
    monkeypatch.setattr(time, "process_time", tick)
    monkeypatch.setattr(oc.Centres, "loss", lambda *args: (tick(1000), loss(*args))[1])
    times = oc.compare([Working, FromTheClass], X[:20], LOSS).summary(timing=True).microseconds
    assert (times / 1e6).tolist() == pytest.approx([7 + 1, 0])  # one reading ends the compiling


def test_an_adversary_or_a_stream_with_state_starts_afresh():
    class Counting:
        box, sent = (0, 99), []

        def send(self, model):
            self.sent.append(0)
            return len(self.sent)

    class Walking(oc.Stream):
        box, place = (0, 99), 0

        def draw(self, horizon, rng):
            self.place += 1
            return self.place + np.arange(horizon)

    for source in Counting(), Walking():
        for _ in range(2):
            assert oc.record("ftl", source, LOSS, horizon=3).points.ravel().tolist() == [1, 2, 3]


def test_a_learner_that_hardly_plays_is_pointed_out():
    with pytest.warns(UserWarning, match="DenStream had no model in 147 of its 147") as caught:
        result = oc.compare(cluster.DenStream(), X, LOSS)
    assert "had no model" in repr(result)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="had no model"):
        oc.play(cluster.DenStream(), X, LOSS)


def test_no_underflow_is_an_error():
    with np.errstate(under="raise"):
        for loss in LOSS, oc.MixtureLoss(3), oc.MixtureLoss(3, "full", 1e-6):
            oc.compare(["ftl", "hedged-leaders", "stepwise-em"], X[:40], loss, skip_unfit=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda: oc.compare("ftl", X, LOSS, seeds=1e30),
        lambda: oc.compare("ftl", X, LOSS, seeds=range(10**9)),
        lambda: oc.compare("ftl", X, LOSS, rounds=range(1, 10**12)),
        lambda: oc.compare("ftl", X, LOSS, effort=1e30),
        lambda: oc.record("ftl", X, LOSS, rounds=range(10**12)),
        lambda: oc.FTPL(size=1e10),
        lambda: oc.KMeansLoss(10**400),
    ],
)
def test_an_absurd_size_is_refused_at_once(call):
    with pytest.raises(oc.InputError, match=r"beyond|10,000 seeds"):
        call()
