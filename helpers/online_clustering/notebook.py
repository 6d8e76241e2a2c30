"""What the study's notebooks share: checked parameters and claims, shipped data, and saving."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import catalogue
from .app.panels import floor_panels, floor_table, gain_panels, growth_table
from .app.parameters import coerce, injected
from .checks import one_of
from .files import folder_name, shipped, write_whole
from .results.plots import render, use_theme
from .results.result import Result
from .results.statistics import fit_growth, interval
from .results.storage import as_csv
from .results.tables import number

__all__ = [
    "begin",
    "check_drawn",
    "checking",
    "exponent",
    "floor_panels",
    "floor_table",
    "gain_panels",
    "growth_table",
    "mean_and_interval",
    "names",
    "published",
    "save",
    "saved",
    "saved_table",
]

CHECKING = "Checking the verdict against this run."
NOT_CHECKING = "The verdict is for the default parameters, so this run does not check it."


def begin(namespace: dict[str, Any]) -> None:
    """Set the theme, and check and coerce what papermill injected: it lets a misspelt name pass.

    Call it just after the parameters cell, with `globals()` as the `namespace`.
    """
    use_theme()
    pd.set_option("display.float_format", partial(number, precision=5, zeros=False))
    for name, default in injected(namespace.get("In", [])).items():
        namespace[name] = coerce(name, namespace[name], default)


def names(kind: str) -> list[str]:
    """The names of the built-ins of a `kind`: "learners", "streams" or "adversaries"."""
    kinds: dict[str, Any] = {
        "learners": catalogue.LEARNERS,
        "streams": catalogue.STREAMS,
        "adversaries": catalogue.ADVERSARIES,
    }
    return list(kinds[one_of("kind", kind, kinds)])


def exponent(curve: pd.Series) -> float:
    """p in the fit a + b t^p to a `curve` that is indexed by t, as `Result.growth` finds it."""
    return float(fit_growth(curve.index.to_numpy(), curve.to_numpy()).exponent)


def mean_and_interval(samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of `samples`, whose rows are seeds: the mean and its 95% interval."""
    mean, low, high, _ = interval(samples.to_numpy(float))
    return pd.DataFrame({"mean": mean, "low": low, "high": high}, samples.columns)


def checking(applies: bool) -> bool:
    """Print and return whether a notebook's verdict `applies`, so that nbval sees that change."""
    print(CHECKING if applies else NOT_CHECKING)
    return applies


def check_drawn(ax: Axes, *expected: Result | pd.Series) -> None:
    """Assert that the lines of `ax` are the `expected` series, or those results' medians.

    nbval compares no pictures. The medians are worked out anew here, from the tidy frame.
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
    return table.replace(r"^'(?=\s*[=+@-])", "", regex=True)  # what kept a cell from being run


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
        Becomes NAME.png, .pdf and .svg.
    table
        Becomes NAME.csv.
    results
        By label. Each gets a folder under NAME/.
    """
    if not out:
        return
    for place, (label, result) in enumerate((results or {}).items(), start=1):
        result.save(Path(out, name, folder_name(f"{place:02} {label}")))
    write_whole(Path(out, f"{name}.csv"), as_csv(table))
    for suffix in "svg", "pdf", "png":
        write_whole(Path(out, f"{name}.{suffix}"), render(figure, suffix))
