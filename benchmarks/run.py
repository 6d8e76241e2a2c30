"""Measures us and the peers side by side: `python benchmarks/run.py [SECTION ...]`.

Each section replaces its table in benchmarks/results, from which `make docs` writes
docs/performance.md. `peers` also draws docs/performance.png.
"""

import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import averages
import effort as efforts
import matplotlib.pyplot as plt
import measure
import numpy as np
import pandas as pd
import streaming
import ways_in as ways

import online_clustering as oc
from online_clustering.game import Loss

ROOT = Path(__file__).parents[1]
PLANAR = ["WellSepGMM3", "IllSepGMM3", "WellSepGMM4"]


def alone(work: Callable[..., Any], *args: Any) -> Any:
    """In a new process, so that peak memory is this measurement's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *args).result()


def ratios() -> dict[str, Any]:
    mixture, images = oc.MixtureLoss(10, "diagonal", 1e-2), ["mnist", "mnist-train"]
    cases = [
        *((name, oc.KMeansLoss(10), "float32") for name in images),
        *((name, mixture, "float64") for name in images),
        *((name, oc.KMeansLoss(3), "float64") for name in PLANAR),
    ]
    return {
        label: row for case in cases for label, row in alone(measure.against_one_fit, *case).items()
    }


def ways_in() -> dict[str, Any]:
    return alone(ways.table)


def effort() -> dict[str, Any]:
    return efforts.table()


def corners() -> dict[str, Any]:
    return alone(measure.corners)


def ordered() -> dict[str, Any]:
    return alone(streaming.against_plain, "k-means")


def ordered_mixtures() -> dict[str, Any]:
    return alone(streaming.against_plain, "diagonal")


def keeping_up() -> dict[str, Any]:
    return alone(streaming.ordered_times)


def bounded() -> dict[str, Any]:
    return alone(streaming.bounded_regret)


def forgetting() -> dict[str, Any]:
    return alone(streaming.forgetting)


def endless() -> dict[str, Any]:
    return alone(streaming.endless)


def averaging() -> dict[str, Any]:
    return alone(averages.regrets)


def averaging_times() -> dict[str, Any]:
    return alone(averages.times)


def moving() -> dict[str, Any]:
    return alone(averages.moving)


def comparator() -> dict[str, Any]:
    cases = [
        ("letter", "diagonal", 26, 0.225),
        ("mnist", "diagonal", 10, 1e-2),
        ("mnist", "spherical", 10, 1e-2),
        ("mnist", "k-means", 10, None),
        ("digits", "diagonal", 10, 1e-2),
        ("IllSepGMM3", "diagonal", 3, 1e-3),
        ("WellSepGMM4", "diagonal", 3, 1e-3),
        ("IllSepGMM3", "k-means", 3, None),
    ]
    if not measure.LETTER.exists():
        print("Skipping letter: set ONLINE_CLUSTERING_LETTER to the path of letter.csv.gz")
        del cases[0]
    games: dict[str, tuple[np.ndarray, Loss]] = {
        f"{name}, {kind}, k = {k}": (
            measure.points(name),
            oc.MixtureLoss(k, kind, floor) if floor else oc.KMeansLoss(k),
        )
        for name, kind, k, floor in cases
    }
    for name, (X, k) in streaming.ordered_games().items():
        if name in ("sorted digits", "occupancy", "random walk"):
            games[f"{name}, k-means, k = {k}"] = X, oc.KMeansLoss(k)
    for name, X in streaming.occupancy().items():
        games[f"all of {name}, k-means, k = 10"] = X, oc.KMeansLoss(10)
    return {label: alone(measure.comparator_gap, *game) for label, game in games.items()}


def quality() -> dict[str, Any]:
    cases = [*((name, 100) for name in PLANAR), ("mnist", 5)]
    return {
        label: row for case in cases for label, row in alone(measure.leader_quality, *case).items()
    }


def growth() -> dict[str, Any]:
    cases: list[tuple[str, int, list[int]]] = [
        (name, 3, [10**4, 10**5, 10**6]) for name in PLANAR[:2]
    ]
    cases += [("mnist-70k", 10, [7_000, 70_000]), ("three-point", 2, [10**4, 10**5])]
    rows = {}
    for name, k, horizons in cases:
        for kind, loss in {"k-means": oc.KMeansLoss(k), "mixture": oc.MixtureLoss(k)}.items():
            before = float("nan")
            for horizon in horizons:
                row = alone(measure.passes, "ftl", name, loss, horizon)
                del row["paid"]
                rows[f"{name} {kind}, T = {horizon:,}"] = row | {
                    "times the last": row["seconds"] / before
                }
                before = row["seconds"]
    return rows


def peers() -> dict[str, Any]:
    learners: dict[str, Any] = {
        n: n for n in ["ftl", "hedged-leaders", "macqueen", "minibatch", "river"]
    }
    refits = {
        "cold refit (estimate)": oc.RefitFTL(refit_growth=0.2),
        "warm refit (estimate)": oc.RefitFTL(n_init=1, warm_start=True, refit_growth=0.02),
    }
    rows = {}
    figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    planar = {"river, step 0.02": oc.River(0.02)}
    games = [("WellSepGMM3", 3, 9, planar), ("mnist", 10, 3, {})]
    for ax, (name, k, seeds, more) in zip(axes, games, strict=True):
        best = alone(measure.best_losses, name, k, seeds)
        for label, learner in (learners | refits | more).items():
            row = alone(measure.passes, learner, name, oc.KMeansLoss(k), 10_000, seeds)
            regrets = row.pop("paid") - best
            row |= {"regret": np.median(regrets), "least": regrets.min(), "most": regrets.max()}
            if label in refits:
                row["seconds"] = alone(measure.refit_every_round, name, k, refits[label].warm_start)
            rows[f"{name}, {label}"] = row
            ax.loglog(row["seconds"], row["regret"], "s" if label in refits else "o", label=label)
        ax.set(
            title=name,
            xlabel="CPU seconds for 10,000 rounds",
            ylabel="median regret (squared distance)",
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(ROOT / "docs" / "performance.png", dpi=130)
    return rows


def compiling() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        spent = alone(measure.compilation)
        del os.environ["NUMBA_CACHE_DIR"]
    return {"the kernels of FTL, hedged-leaders and the comparator": {"seconds": spent}}


def workers() -> dict[str, Any]:
    """By the clock, so this one needs two idle cores."""
    command = [sys.executable, "-m", "online_clustering", "run", "mnist", "--seeds=9", "--jobs=2"]
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder)
        time.sleep(10)
        process.send_signal(signal.SIGINT)
        stopping = measure.elapsed(process.wait)
    return {
        "60 seeds of IllSepGMM3": measure.two_jobs(),
        "from Ctrl-C to exit": {"two jobs, s": stopping},
    }


def figures() -> dict[str, Any]:
    """What `make figures` does the first time, less installing. It needs two idle cores too."""
    command = [sys.executable, "-m", "online_clustering", "reproduce", "--out", "figures"]
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": folder, "ONLINE_CLUSTERING_CACHE": folder}
        spent = measure.elapsed(subprocess.run, command, cwd=folder, env=cold, check=True)
    return {"the nine figures, with nothing cached or compiled": {"seconds": spent}}


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, platform.processor() gives only the architecture
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores"


def main() -> None:
    os.environ.update(
        dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    )
    os.environ.update(ONLINE_CLUSTERING_CACHE="off", ONLINE_CLUSTERING_PROGRESS="off")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a child could inherit "ignore"
    every = [
        ways_in,
        ratios,
        corners,
        quality,
        comparator,
        peers,
        growth,
        compiling,
        workers,
        figures,
    ]
    every += [effort, ordered, ordered_mixtures, keeping_up, bounded, forgetting, endless]
    every += [averaging, averaging_times, moving]
    sections = {section.__name__: section for section in every}
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"unknown section {min(unknown)!r}: choose from {', '.join(sections)}")
    for name in sys.argv[1:] or sections:
        table = pd.DataFrame(sections[name]()).T.rename_axis(processor())
        table.to_csv(ROOT / "benchmarks" / "results" / f"{name}.csv", float_format="%.6g")
        print(f"{name}\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
