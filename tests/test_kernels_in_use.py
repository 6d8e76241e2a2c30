"""What users meet of the compiled code: its notice, its cache, its input and its interrupts."""

import os
import pickle
import signal
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import online_clustering as oc
from online_clustering.numerics.notice import NOTICE

SMALL_KERNEL = "import online_clustering as oc; print(oc.Centres([[1.0]]).loss([[4.0]]))"
X = oc.named("WellSepGMM3").sample(200)


def environment(cache):
    return os.environ | {"NUMBA_CACHE_DIR": str(cache), "ONLINE_CLUSTERING_PROGRESS": "on"}


def on_a_terminal(cache):
    """What the small kernel's program prints, and what it says on its terminal."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-c", SMALL_KERNEL + "; import sys; print('end', file=sys.stderr)"]
    printed = subprocess.check_output(command, env=environment(cache), stderr=theirs, text=True)
    said = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    return printed, said.count(NOTICE)


@pytest.mark.slow
def test_compiling_is_announced_once_and_a_damaged_cache_is_compiled_again(tmp_path):
    assert on_a_terminal(tmp_path) == ("[9.]\n", 1)
    for suffix in "nbi", "nbc":
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:40])
        assert on_a_terminal(tmp_path) == ("[9.]\n", 1)
    assert on_a_terminal(tmp_path) == ("[9.]\n", 0)


@pytest.mark.slow
def test_a_notebook_shows_the_notice_and_passes_nbval_with_or_without_it(tmp_path, monkeypatch):
    for name, value in environment(tmp_path / "first").items():
        monkeypatch.setenv(name, value)
    notebook, heard = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SMALL_KERNEL)]), []

    class Listening(NotebookClient):
        def process_message(self, message, *rest):
            heard.append(message["content"].get("data", {}).get("text/plain"))
            return super().process_message(message, *rest)

    Listening(notebook).execute()
    assert heard.count(NOTICE) == 1
    nbformat.write(notebook, path := tmp_path / "mine.ipynb")
    assert NOTICE not in path.read_text()
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", path.name]
    for cache in "first", "empty":
        subprocess.run(command, cwd=tmp_path, env=environment(tmp_path / cache), check=True)


def player(learner):
    game = oc.Game(oc.MixtureLoss(3), oc.Box([0, 0], [1, 1]), len(X))
    return learner.start(game, np.random.default_rng(0))


def after(learner, rows):
    playing = player(learner)
    for row in rows:
        playing.update(row)
    return playing.predict().loss(X)


@pytest.mark.parametrize("learner", [oc.FTL(), oc.FTL(memory=50), oc.HedgedLeaders()], ids=repr)
def test_a_player_takes_points_of_any_type_and_refuses_what_is_no_point(learner):
    single = X.astype(np.float32)
    expected = after(learner, single.astype(float))
    for rows in single, single.astype(object), np.asfortranarray(single), single.tolist():
        assert np.array_equal(after(learner, rows), expected)
    for bad, cause in ([0.5], "shape"), ([0, 0, 0], "shape"), ([np.nan, 0], "NaN"):
        with pytest.raises(oc.InputError, match=cause):
            after(learner, [*X[:9], bad])


def test_a_pickled_player_goes_on_as_the_original_does():
    original = player(oc.FTL(memory=50, half_life=80))
    original.play_block(X[:100])
    twin = pickle.loads(pickle.dumps(original))
    assert np.array_equal(twin.play_block(X[100:]), original.play_block(X[100:]))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers that send signals")
def test_a_signal_gets_through_a_descent_that_would_not_end():
    tracker = player(oc.FTL()).tracker
    tracker.feed(X)
    before = tracker.pool
    tracker.effort = tracker.effort._replace(tolerance=-1.0, steps=10**8)

    def stop(*_):
        raise TimeoutError

    handler = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(TimeoutError):
            tracker.refit([0])
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert tracker.pool is before
