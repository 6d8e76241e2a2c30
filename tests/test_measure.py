"""Workers, the cache and the progress bar."""

import shutil
import subprocess
import sys
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import calls_of

import online_clustering as oc
from online_clustering import files
from online_clustering.numerics.notice import PROGRESS_VARIABLE
from online_clustering.regret import cache, compare, progress, workers

X = np.random.default_rng(0).random((100, 2))
LOSS = oc.KMeansLoss(3)


@pytest.mark.slow
def test_one_job_two_jobs_and_dask_give_the_same_numbers():
    from distributed import LocalCluster

    class Local:  # cannot be imported by a worker, like a class in a notebook cell
        def __init__(self, rng):
            self.rng = rng

        def predict(self):
            return self.rng.random((2, 2))

        def update(self, x):
            pass

    games = {
        "array": {"data": X, "order": "shuffle", "learners": ["ftl", "minibatch", Local]},
        "mixture": {"data": "WellSepGMM4", "loss": oc.MixtureLoss(3)},
        "wide": {"data": "mnist"},
        "adversary": {"data": "three-point", "loss": oc.KMeansLoss(2)},
    }

    def sweep(**engine):
        return oc.sweep(["ftl", "ftpl"], games, loss=LOSS, horizon=100, seeds=2, **engine)

    alone = sweep()
    assert alone["array"].to_frame().groupby("seed").regret.last().nunique() == 2
    assert sweep(jobs=2) == alone
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet
    ) as cluster:
        assert sweep(scheduler=cluster.scheduler_address) == alone


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Turns the cache on, and lists what is really computed."""
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path))
    computed = []
    for name in "run_learner", "run_comparator":

        def spy(*args, real=getattr(compare, name), **kwargs):  # noqa: B008
            computed.append((args[0] if isinstance(args[0], str) else "comparator", args[-2]))
            return real(*args, **kwargs)

        monkeypatch.setattr(compare, name, spy)
    return computed


def test_only_what_is_new_is_computed(runs):
    first = oc.compare("ftl", X, LOSS)
    runs.clear()
    assert oc.compare("ftl", X.copy(), LOSS) == first
    more = oc.compare(["ftl", "macqueen"], X, LOSS, seeds=2)
    assert runs == [("macqueen", 0), ("comparator", 1), ("ftl", 1), ("macqueen", 1)]
    assert more == oc.compare(["ftl", "macqueen"], X, LOSS, seeds=2, cache=False)


@pytest.mark.parametrize(
    "change",
    [
        {"data": np.vstack([X[:-1], [[2, 2]]])},  # beyond the horizon, but it moves the box
        {"data": X.reshape(50, 4)},
        {"order": "shuffle"},
        {"horizon": 49},
        {"seeds": [1]},
        {"loss": oc.MixtureLoss(3, "diagonal", 0.02)},
        {"loss": oc.MixtureLoss(3, "spherical", 0.01)},
        {"learners": {"same name": oc.FTRL(2)}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_cache_is_never_stale(runs, change):
    settings = {"learners": {"same name": oc.FTRL()}, "data": X, "horizon": 50}
    settings["loss"] = oc.MixtureLoss(3, "diagonal", 0.01)
    oc.compare(**settings)
    runs.clear()
    oc.compare(**settings | change)
    assert "same name" in dict(runs)


def test_the_timing_says_how_many_seeds_were_cached(runs):
    assert oc.compare("macqueen", X, LOSS).summary(timing=True).cached.tolist() == [0]
    more = oc.compare(["macqueen", "ftl"], X, LOSS, seeds=2)
    assert more.summary(timing=True).cached.tolist() == [1, 0]


@pytest.mark.parametrize("kind", ["float32", "slices", "frame"])
def test_the_games_of_a_sweep_share_their_data(kind):
    points = np.random.default_rng(0).random((100_000, 5))
    whole = pd.DataFrame(points) if kind == "frame" else points.astype(np.float32)
    games = {n: {"data": points[n:] if kind == "slices" else whole} for n in range(12)}
    oc.compare("macqueen", whole, LOSS, horizon=5)  # whatever it imports does not count
    tracemalloc.start()
    oc.sweep("macqueen", games, loss=LOSS, horizon=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * points.nbytes


def test_a_changed_stream_is_not_served_from_the_cache(runs):
    stream = oc.streams.well_sep_gmm3()
    first = oc.compare("macqueen", stream, LOSS, horizon=20)
    stream.box = oc.Box([-1, -1], [2, 2])
    assert oc.compare("macqueen", stream, LOSS, horizon=20) != first


def test_a_users_code_is_never_cached(runs):
    @dataclass(frozen=True)
    class FTL(oc.FTL):
        pass

    class Constant:
        box = (0, 1)

        def send(self, model):
            return 1

    for _ in range(2):
        oc.compare({"hers": FTL()}, X, LOSS)
        oc.compare({"ours": oc.FTL()}, Constant(), LOSS, horizon=5)
    assert sorted(name for name, _ in runs) == ["comparator", "hers", "hers", "ours", "ours"]


def test_a_change_of_the_packages_code_changes_every_key(tmp_path):
    copy = shutil.copytree(files.PACKAGE, tmp_path / "online_clustering")
    with open(copy / "search" / "em.py", "a") as source:
        source.write("# edited\n")
    code = "from online_clustering.regret import cache; print(cache._CODE)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()
    assert len(printed) == len(cache._CODE)
    assert printed != cache._CODE


@pytest.mark.parametrize(
    "harm", [lambda b: b[:-9], lambda b: b[:300] + b"?" + b[301:], lambda b: b""]
)
def test_a_damaged_entry_is_recomputed(runs, tmp_path, harm):
    first = oc.compare("ftl", X, LOSS)
    for entry in tmp_path.iterdir():
        entry.write_bytes(harm(entry.read_bytes()))
    assert oc.compare("ftl", X, LOSS) == first
    assert len(runs) == 4


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_bar_counts_every_round_once(jobs, monkeypatch):
    monkeypatch.delenv(PROGRESS_VARIABLE)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    updates = calls_of(monkeypatch, progress.tqdm, "update")
    oc.compare("macqueen", X, LOSS, seeds=2, jobs=jobs)
    steps = [step for _, step in updates if step]
    assert sum(steps) == pytest.approx(updates[0][0].total) == 4 * len(X)  # with the comparators
    assert jobs == 2 or max(steps) < len(X) / 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_bar_moves_within_the_run_of_a_slow_learner(jobs, monkeypatch):
    class Slow:
        def predict(self):
            return [[0, 0]]

        def update(self, x):
            time.sleep(0.01)

    monkeypatch.delenv(PROGRESS_VARIABLE)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(workers, "POLL", 0.01)
    updates = calls_of(monkeypatch, progress.tqdm, "update")
    oc.compare(Slow, X, LOSS, jobs=jobs)
    assert len([step for _, step in updates if step]) > 5  # there are only two runs


@pytest.mark.slow
@pytest.mark.parametrize("is_watched", [True, False], ids=["jupyter", "papermill"])
def test_in_a_notebook_the_bar_leaves_nothing_behind(is_watched, monkeypatch):
    from jupyter_client.manager import run_kernel

    monkeypatch.delenv(PROGRESS_VARIABLE)
    code = """
import time, online_clustering.regret.progress as bar
bar.DELAY = 0
with bar.progress(2) as tick:
    time.sleep(0.2), tick(1)
"""
    messages = []
    with run_kernel() as client:
        client.execute_interactive(code, allow_stdin=is_watched, output_hook=messages.append)
    assert "error" not in {message["msg_type"] for message in messages}
    printed = [message["content"] for message in messages if message["msg_type"] == "stream"]
    assert all(each["name"] == "stdout" for each in printed)  # stderr is shown in pink
    text = "".join(each["text"] for each in printed)
    assert ("50%" in text) == is_watched
    assert not text.rstrip("\r").rpartition("\r")[2].strip()  # blanks overwrite the last bar


@pytest.mark.parametrize(
    ("setting", "is_terminal", "is_shown"), [("", 1, True), ("off", 1, False), ("", 0, False)]
)
def test_the_bar_is_for_a_person_who_wants_it(setting, is_terminal, is_shown, monkeypatch, capsys):
    monkeypatch.setenv(PROGRESS_VARIABLE, setting)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    oc.play("macqueen", X, LOSS)
    assert ("rounds" in capsys.readouterr().err) == is_shown


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_which_kernel_ran_first():
    setup = """
import numpy as np, online_clustering as oc
from online_clustering.search.points import Points
stream, loss, points = oc.named("WellSepGMM4"), oc.MixtureLoss(3, variance_floor=1e-3), Points(2)
points.extend(stream.sample(80))
family = loss.family(stream.box)
pool = family.start(points, np.arange(80) % 3)
"""
    firsts = "oc.play('ftl', stream, loss, horizon=9)", "oc.Mixture([1], [[0]], [1]).loss([0])"
    last = "print(oc.compare('ftpl', stream, loss, horizon=100, seeds=2).to_frame().to_csv())"
    codes = ["\n".join([setup, first, last]) for first in firsts]
    assert len({subprocess.check_output([sys.executable, "-c", code]) for code in codes}) == 1
