"""What the study's notebooks share: their parameters, checks, shipped data and saving."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import catalogue
from .app.panels import floor_panels, floor_table, gain_panels, growth_table, plain_over_fast
from .app.parameters import coerce, injected
from .checks import InputError, one_of, positive, whole
from .files import folder_name, shipped, write_whole
from .game import Learner, Loss
from .learners.ftl import FTL
from .learners.refit import RefitFTL
from .reading import read
from .regret.inputs import is_file
from .results.plots import render, use_theme
from .results.result import Result
from .results.statistics import fit_growth, interval
from .results.storage import as_csv
from .results.tables import number
from .streams import Rows, Stream

__all__ = [
    "begin",
    "check_drawn",
    "checking",
    "exponent",
    "floor_panels",
    "floor_table",
    "gain_panels",
    "game",
    "growth_table",
    "learner",
    "mean_and_interval",
    "names",
    "plain_over_fast",
    "published",
    "save",
    "saved",
    "saved_table",
]

CHECKING = "Checking the verdict against this run."
NOT_CHECKING = "The written verdict is for the default parameters. It is not about this run."


def begin(namespace: dict[str, object]) -> None:
    """Set the theme, and check the parameters from papermill, which lets a misspelt name pass.

    Call it just after the parameters cell, with `globals()` as the `namespace`.
    """
    use_theme()
    pd.set_option("display.float_format", partial(number, precision=5, zeros=False))
    for name, default in injected(cast(list[str], namespace.get("In", []))).items():
        namespace[name] = coerce(name, namespace[name], default)


def learner(leader: str, effort: float = 1) -> tuple[str, Learner]:
    """A label for figures, and the learner named `leader` with `effort` times its restarts."""
    name = one_of("leader", leader, catalogue.ALL_LEARNERS)
    label, made = "FTL" if name == "ftl" else name, catalogue.ALL_LEARNERS[name]()
    if positive("effort", effort) == 1:
        return label, made
    label += f" at effort {effort:g}"
    if isinstance(made, FTL):
        return label, replace(made, effort=effort)
    if isinstance(made, RefitFTL):
        return label, replace(made, n_init=max(1, round(effort * made.n_init)))
    raise InputError(f"{name} has no effort to set: only ftl, bounded-ftl and refit-ftl do")


def game(data: str, loss: Loss, horizon: int) -> dict[str, object]:
    """The arguments of `compare` for `data`, which is a stream's name or a file.

    A file's rows are shuffled for each seed. The `horizon` is cut to the points that there are,
    and a mixture `loss` that has no variance floor gets the data's own.
    """
    if is_file(data):
        print(table := read(data), "Each seed shuffles the rows.", sep="\n")
        stream = Rows(table.name, np.ascontiguousarray(table.points), "shuffle")
    elif not isinstance(stream := catalogue.named(data), Stream):
        raise InputError(f"{data} is an adversary, and this notebook needs a stream or a file")
    if stream.max_horizon and stream.max_horizon < whole("horizon", horizon):
        horizon = stream.max_horizon
        print(f"{stream.name} has only {horizon:,} points, so its game ends there.")
    return {"data": stream, "loss": loss.on(stream.box, stream), "horizon": horizon}


def names(kind: str) -> list[str]:
    """The names of the built-ins of a `kind`: "learners", "streams" or "adversaries"."""
    kinds = {
        "learners": list(catalogue.LEARNERS),
        "streams": list(catalogue.STREAMS),
        "adversaries": list(catalogue.ADVERSARIES),
    }
    return kinds[one_of("kind", kind, kinds)]


def exponent(curve: pd.Series) -> float:
    """The p of the fit a + b t^p to a `curve` that is indexed by t, as in `Result.growth`."""
    return float(fit_growth(curve.index.to_numpy(), curve.to_numpy()).exponent)


def mean_and_interval(samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of `samples`, whose rows are seeds: the mean and its 95% interval."""
    mean, low, high, _ = interval(samples.to_numpy(float))
    return pd.DataFrame({"mean": mean, "low": low, "high": high}, samples.columns)


def checking(applies: bool) -> bool:
    """Print and return whether a notebook's verdict `applies` to the present run."""
    print(CHECKING if applies else NOT_CHECKING)
    return applies


def check_drawn(ax: Axes, *expected: Result | pd.Series) -> None:
    """Assert that the lines of `ax` are the `expected` series, or those results' medians.

    nbval compares no pictures, so the medians are worked out anew here, from `Result.to_frame`.
    """
    curves = []
    for each in expected:
        if isinstance(each, Result):
            runs = each.to_frame().pivot(index="t", columns=["learner", "seed"], values="regret")
            runs /= each.settings["divisor"]
            curves += [runs[name].median(axis=1) for name in each.learners]
        else:
            curves.append(each)
    assert len(ax.lines) == len(curves), f"{len(ax.lines)} lines are drawn, not {len(curves)}"
    for line, curve in zip(ax.lines, curves, strict=True):
        drawn = np.asarray(line.get_xydata(), float)
        np.testing.assert_allclose(drawn, np.c_[curve.index, curve], atol=1e-9)


def published() -> pd.DataFrame:
    """The paper's FTL regret by round, as quoted in data/published.csv."""
    return pd.read_csv(shipped("data") / "published.csv", index_col="t")


def saved(name: str) -> dict[str, Result]:
    """The results of the long experiment `name`, which ship with the package, by label."""
    folder = shipped("data") / "results"
    folder /= one_of("saved experiment", name, [path.name for path in folder.glob("*/")])
    places = sorted(folder.glob("*/manifest.json"))
    return {path.parent.name.partition(" ")[2]: Result.load(path.parent) for path in places}


def saved_table(name: str) -> pd.DataFrame:
    """The table that the long experiment `name` wrote."""
    table = pd.read_csv(shipped("data") / "results" / f"{name}.csv", index_col=0)
    # Saving puts a quote before text that a spreadsheet would run as a formula. This removes it.
    return table.replace(r"^'(?=\s*[=+@-])", "", regex=True)


def save(
    out: str,
    name: str,
    figure: Figure,
    table: pd.DataFrame,
    results: dict[str, Result] | None = None,
) -> None:
    """Write what a notebook made.

    Parameters
    ----------
    out
        The folder. If it is empty text, nothing is written.
    name
        The stem of the files.
    figure
        It is written as NAME.png, NAME.pdf and NAME.svg.
    table
        It is written as NAME.csv.
    results
        The results by label. Each gets a folder under NAME/.
    """
    if not out:
        return
    for place, (label, result) in enumerate((results or {}).items(), start=1):
        result.save(Path(out, name, folder_name(f"{place:02} {label}")))
    write_whole(Path(out, f"{name}.csv"), as_csv(table))
    for suffix in "svg", "pdf", "png":
        write_whole(Path(out, f"{name}.{suffix}"), render(figure, suffix))
