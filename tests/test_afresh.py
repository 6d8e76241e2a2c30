"""Every run gets its own copy of the user's code, wherever it was defined and wherever it runs."""

import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import running_means

import online_clustering as oc

POINTS = np.array([6.0, 6, 6, 6, 0, 3, 9, 1])
LOSS = oc.KMeansLoss(1)
PAID = 36 + ((POINTS[1:] - POINTS.cumsum()[:-1] / np.arange(1, 8)) ** 2).sum()  # by a running mean

CODE = Path(running_means.__file__).read_text("utf-8")
GAMES = len(running_means.LEARNERS) + len(running_means.SOURCES)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("place", ["module", "installed", "cell", "function"])
def test_every_way_to_write_a_running_mean_pays_the_same(place, jobs, monkeypatch):
    home = running_means
    if place == "installed":
        monkeypatch.setattr(home, "__file__", "site-packages/running_means.py")
    elif place != "module":  # a notebook's cells run in a `__main__` that has no file
        monkeypatch.setitem(sys.modules, "__main__", home := ModuleType("__main__"))
        inside = f"def define():\n{textwrap.indent(CODE, ' ')}\n return paid\npaid = define()"
        exec(CODE if place == "cell" else inside, vars(home))
    assert home.paid(jobs) == pytest.approx([PAID] * 2 * GAMES)


@pytest.mark.slow
def test_a_script(tmp_path):
    (tmp_path / "script.py").write_text(f"{CODE}\nprint(*paid(1), *paid(2))", "utf-8")
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"]).split()
    assert [float(word) for word in printed] == pytest.approx([PAID] * 4 * GAMES)


def paid_by(learner, **options):
    frame = oc.compare({"hers": learner}, POINTS, LOSS, seeds=2, **options).to_frame()
    return frame.query("t == 8").cumulative_loss.tolist()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_module_is_copied_as_it_now_stands(jobs, monkeypatch):
    hers = running_means

    def make():
        hers.SEEN = []
        return hers.InAGlobal()

    monkeypatch.setattr(hers, "SEEN", [99])
    assert paid_by(make, jobs=jobs) == pytest.approx([PAID] * 2)
    assert paid_by(lambda: hers.OnTheClass(), jobs=jobs) == pytest.approx([PAID] * 2)
    assert paid_by(hers.InAGlobal, jobs=jobs) == paid_by(hers.InAGlobal) != paid_by(make)
    assert hers.SEEN == [99]


def importing():
    from running_means import SUMS, Sums

    return Sums(SUMS)


class Subclass(running_means.OnTheClass):
    pass


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("folder", ["project", "site-packages"])
def test_what_comes_from_another_module_does_not_leak(folder, jobs, monkeypatch):
    monkeypatch.setattr(running_means, "__file__", f"{folder}/running_means.py")
    frame = pd.DataFrame({"start": [0.0, 0.0]})
    before = running_means.state()
    for learner in [
        importing,
        Subclass,
        lambda: running_means.Sums(),
        lambda: running_means.Sums(frame.start.values),  # read-only from pandas 3 on
        lambda: running_means.Sums(np.frombuffer(bytes(16))),
    ]:
        assert paid_by(learner, jobs=jobs) == pytest.approx([PAID] * 2)
    assert running_means.state() == before


@pytest.mark.parametrize("stream", running_means.SOURCES[2:], ids=["plain", "subclass"])
def test_a_shuffled_stream_is_drawn_from_a_copy_too(stream):
    before = running_means.state()
    assert oc.play(Last, stream, LOSS, horizon=8, order="shuffle").shape == (8,)
    assert running_means.state() == before


def test_a_library_is_not_copied_wherever_it_was_installed(tmp_path, monkeypatch):
    (tmp_path / "running_means-1.dist-info").mkdir()
    monkeypatch.setattr(running_means, "__file__", str(tmp_path / "running_means.py"))
    address = id(running_means)

    def make():
        assert id(running_means) == address
        return Last()

    assert paid_by(make) == paid_by(Last)


def test_a_learner_may_start_from_the_box_and_move():
    class Cornered(Last):
        def __init__(self, game):
            self.x = game.box.lower

        def update(self, x):
            self.x[:] = x

    assert paid_by(Cornered) == paid_by(Last)


class Last:
    def predict(self):
        return [self.x]

    def update(self, x):
        self.x = x


def test_a_log_that_the_constructor_opens_is_whole(tmp_path):
    class Logging(Last):
        def __init__(self):
            self.log = open(tmp_path / "log", "w", buffering=1)  # noqa: SIM115
            self.x = np.zeros(1)

        def update(self, x):
            super().update(x)
            print(x, file=self.log)

        def __del__(self):
            self.log.close()

    oc.compare(Logging, np.arange(100), LOSS)
    assert len((tmp_path / "log").read_text().splitlines()) == 100


def test_a_global_file_is_shared_but_cannot_go_to_workers(tmp_path):
    class Logging(Last):
        def update(self, x):
            super().update(x)
            print(x, file=log)

    with open(tmp_path / "log", "w") as log:
        oc.play(Logging(), POINTS, LOSS)
        log.flush()
        assert len((tmp_path / "log").read_text().splitlines()) == 8
        with pytest.raises(oc.InputError, match=r"cannot be sent to workers.*jobs=1"):
            paid_by(Logging, jobs=2)


DATABASE = sqlite3.connect(":memory:", check_same_thread=False)


class Asking(Last):
    def predict(self):
        return DATABASE.execute("select ?", self.x.tolist()).fetchall()


def test_a_worker_opens_a_modules_connection_for_itself():
    assert paid_by(Asking()) == paid_by(Asking(), jobs=2) == paid_by(Last)


def test_an_instance_that_cannot_be_copied_is_refused_with_advice_that_works():
    class Holding(Last):
        def __init__(self):
            self.numbers = (n for n in range(9))

    with pytest.raises(oc.InputError, match=r"Holding cannot be copied.*generator.*pass the class"):
        paid_by(Holding())
    assert paid_by(Holding) == paid_by(Last)


def test_her_own_kind_of_exception_can_be_caught():
    class HersError(Exception):
        pass

    class Failing(Last):
        def update(self, x):
            raise HersError

    with pytest.raises(HersError):
        paid_by(Failing)


def test_what_the_constructor_built_is_what_plays_and_a_read_only_file_is_not_copied(tmp_path):
    np.save(tmp_path / "large.npy", np.zeros(3))
    frozen = np.load(tmp_path / "large.npy", mmap_mode="r")
    address = frozen.ctypes.data

    class Checking(Last):
        def __init__(self):
            self.pairs = [(n, [n]) for n in range(10_000)]
            self.ids = [id(pair) for pair in self.pairs]

        def predict(self):
            assert [id(pair) for pair in self.pairs] == self.ids
            assert frozen.ctypes.data == address
            return super().predict()

    assert paid_by(Checking) == paid_by(Last)


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing"])
def test_jobs_work_inside_any_backend_of_joblib(backend):
    from joblib import parallel_config

    class Fixed:
        def predict(self):
            return [[1.0]]

        def update(self, x):
            pass

    with parallel_config(backend):
        result = oc.compare(Fixed, [0, 2, 4], oc.KMeansLoss(1), seeds=2, jobs=2)
    assert result.summary().regret.tolist() == [2]


def test_all_cores_may_be_one(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert paid_by(running_means.OnTheClass, jobs=-1) == pytest.approx([PAID] * 2)
