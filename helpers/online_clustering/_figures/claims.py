"""How a notebook checks its verdict and its figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._report.result import Result

CHECKING = "Checking the verdict against this run."
NOT_CHECKING = "The verdict is for the default parameters, so this run does not check it."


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
