"""Ctrl-C and a closed terminal leave nothing behind."""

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


@pytest.mark.slow
@pytest.mark.parametrize("notebooks", [["a"], ["a", "b"]], ids=["alone", "two at a time"])
def test_a_killed_reproduce_leaves_no_worker_and_no_kernel(tmp_path, notebooks):
    work = "Parallel(2)(delayed(wait)(f'{os.getpid()}-{i}.started') for i in range(2))"
    wait = "def wait(path):\n    open(path, 'w').close()\n    time.sleep(600)"
    code = f"import os, time\nfrom joblib import Parallel, delayed\n{wait}\n{work}"
    cells = [new_code_cell("out = ''", metadata={"tags": ["parameters"]}), new_code_cell(code)]
    kernel = {"name": "python3", "language": "python", "display_name": "Python"}
    for name in notebooks:
        notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    program = "import pathlib; from online_clustering import cli; "
    program += "cli.reproduce.shipped = lambda _: pathlib.Path(); cli.main(['reproduce', 'all'])"
    command = psutil.Popen([sys.executable, "-c", program], cwd=tmp_path)
    wait_for(lambda: len(list(tmp_path.glob("*.started"))) == 2 * len(notebooks) or command.poll())
    family = command.children(recursive=True)
    command.kill()
    command.wait()
    psutil.wait_procs(family, timeout=30)
    left = commands(family)
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    assert len(family) >= 3 * len(notebooks)
    assert left == []
