"""Ctrl-C, a closed terminal and a kill leave no process behind, and no half of an output."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from online_clustering.numerics.notice import PROGRESS_VARIABLE
from online_clustering.regret import cache

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def commands(processes):
    """The command lines of those that still run. Any of them may end while we ask."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.cmdline())
    return found


def survivors(command):
    """Kill `command`. Return those of its descendants that outlive it, after ending them too."""
    family = command.children(recursive=True)
    assert len(family) >= 3
    command.kill()
    command.wait()
    deadline = time.monotonic() + 30
    while (left := commands(family)) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    return left


def wait_for(condition):
    deadline = time.monotonic() + 300  # guards against a hang; promptness is the benchmark's job
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "run WellSepGMM3 --seeds 500 --jobs 2",
        "reproduce fig3 -p seeds 500 -p horizon 1000 -p jobs 2",
        "reproduce fig3 fig4 -p seeds 500 -p horizon 1000 -p jobs 1",
    ],
)
def test_ctrl_c_leaves_no_workers_and_no_outputs_but_keeps_finished_runs(tmp_path, arguments):
    command = [sys.executable, "-m", "online_clustering", *arguments.split(), "--out", "out"]
    environment = os.environ | {cache.CACHE_VARIABLE: str(tmp_path / "cache")}
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    )
    try:
        wait_for(lambda: len(list(tmp_path.glob("cache/*.run"))) >= 3 or process.poll() is not None)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"interrupted\n"
        assert process.returncode == 130
    finally:
        process.kill()
    assert len(workers) >= 2
    wait_for(lambda: not commands(workers))
    assert not list(tmp_path.glob("out/*"))
    assert all(cache.load(entry) for entry in tmp_path.glob("cache/*.run"))


@pytest.mark.slow
def test_closing_the_terminal_stops_papermill_and_its_kernel(tmp_path):
    command = psutil.Popen(
        [sys.executable, "-m", "online_clustering", "reproduce", "fig1", "-p", "seeds", "9999"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    )
    while not any("ipykernel_launcher" in c for c in commands(command.children(recursive=True))):
        assert command.poll() is None
        time.sleep(0.2)
    family = command.children(recursive=True)
    for _ in range(2):  # once from the shell, and once from the system
        command.send_signal(signal.SIGHUP)
        time.sleep(0.02)
    command.wait(60)
    wait_for(lambda: not commands(family))
    assert os.listdir(tmp_path / "figures") == []


def reproducing(folder, notebooks, code, **options):
    """Start `reproduce` on made-up notebooks, each of which runs `code`."""
    cells = [new_code_cell("out = ''", metadata={"tags": ["parameters"]}), new_code_cell(code)]
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    for name in notebooks:
        notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, folder / f"{name}.ipynb")
    program = "import pathlib; from online_clustering import cli; "
    program += "cli.reproduce.shipped = lambda _: pathlib.Path(); cli.main(['reproduce', 'all'])"
    return psutil.Popen([sys.executable, "-c", program], cwd=folder, **options)


@pytest.mark.slow
@pytest.mark.parametrize("notebooks", [["a"], ["a", "b"]], ids=["alone", "two at a time"])
def test_a_killed_reproduce_leaves_no_worker_and_no_kernel(tmp_path, notebooks):
    work = "Parallel(2)(delayed(wait)(f'{os.getpid()}-{i}.started') for i in range(2))"
    wait = "def wait(path):\n    open(path, 'w').close()\n    time.sleep(600)"
    code = f"import os, time\nfrom joblib import Parallel, delayed\n{wait}\n{work}"
    command = reproducing(tmp_path, notebooks, code)
    wait_for(lambda: len(list(tmp_path.glob("*.started"))) == 2 * len(notebooks) or command.poll())
    assert survivors(command) == []


@pytest.mark.slow
def test_a_killed_run_leaves_no_worker(tmp_path):
    arguments = ["-m", "online_clustering", "run", "WellSepGMM3", "--seeds", "500", "--jobs", "2"]
    environment = os.environ | {cache.CACHE_VARIABLE: str(tmp_path)}
    command = psutil.Popen([sys.executable, *arguments], cwd=tmp_path, env=environment)
    wait_for(lambda: list(tmp_path.glob("*.run")) or command.poll() is not None)
    assert survivors(command) == []


@pytest.mark.slow
def test_on_a_terminal_a_lone_notebook_shows_the_time_left_and_no_kernels_chatter(tmp_path):
    wait = "with progress(30) as tick:\n    for _ in range(30):\n        time.sleep(0.1); tick(1)"
    code = f"import time\nfrom online_clustering.regret.progress import progress\n{wait}"
    screen, terminal = os.openpty()
    pytest.importorskip("termios").tcsetwinsize(terminal, (24, 80))
    environment = os.environ | {PROGRESS_VARIABLE: "on"}
    del environment["PYTEST_CURRENT_TEST"]  # ipykernel would see it, and hide its terminal
    command = reproducing(tmp_path, ["a"], code, env=environment, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while part := file.read(1000):  # on Linux, reading fails once the terminal is closed
            shown += part
    assert command.wait() == 0
    assert b"cell/s" in shown
    assert b"rounds/s" in shown
    assert b"kernel" not in shown.lower()
