"""The panels and tables that several notebooks share."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..models import Model
from ..results.pictures import plot_model
from ..results.plots import PALETTE, line_style, plot_regret
from ..results.result import GROWTH_START, Result
from ..results.statistics import LEAST_SEEDS

EARLY = 316  # This round is half-way from 10 to 10,000 on a logarithmic axis.


def growth_table(results: Mapping[str, Result]) -> pd.DataFrame:
    """A row for each of `results`, which have one learner: its final regret and its growth.

    MNIST's k-means regret and slope are divided by 784, as in the figures.
    """
    rows = {}
    for label, result in results.items():
        seeds = len(result.settings["seeds"])
        growth = result.growth(intervals=seeds >= LEAST_SEEDS).iloc[0]
        sizes = result.summary().iloc[0][["regret", "low", "high"]], growth.filter(like="slope")
        scaled = pd.concat(sizes) / result.settings["divisor"]
        rows[label] = {"seeds": seeds, **scaled, **growth.filter(like="exponent")}
    return pd.DataFrame.from_dict(rows, orient="index")


def plain_over_fast(plain: pd.Series, fast: Result, xscale: str = "log") -> Figure:
    """Draw the `plain` regret by round over the `fast` one, both from round k on, on `xscale`."""
    figure, ax = plt.subplots(figsize=(6.5, 3.4))
    plot_regret(fast.after_opening(), ax, xscale=xscale, legend=False)
    since = (plain.loc[fast.loss.k :] - plain[fast.loss.k]) / fast.settings["divisor"]
    ax.plot(since, "ko", markersize=4, fillstyle="none", label="plain FTL")
    ax.set_title(f"{fast.settings['stream']}, counted from round {fast.loss.k}", parse_math=False)
    ax.legend(loc="lower right")
    return figure


def gain_panels(
    results: Mapping[str, Result], title: str, slope: float | Mapping[str, float]
) -> Figure:
    """One learner's regret on each stream, and its gain from round 100 on beside `slope` ln t.

    `results` are by label, and `title` heads the first panel.
    `slope` may also give predicted slopes for some of the labels, which get a line each.
    """
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8))
    plot_regret(results, left).set_title(f"{title}: median and 5-95%")
    for result, line in zip(results.values(), left.lines, strict=True):
        regret = result.to_frame().pivot(index="t", columns="seed", values="regret")
        late = regret.loc[min(GROWTH_START, regret.index[-1]) :]
        gain = late - late.iloc[0]
        style = line_style(PALETTE.index(line.get_color()))
        right.plot(gain.mean(axis=1), **style)
        band = gain.quantile([0.05, 0.95], axis=1).to_numpy()
        right.fill_between(gain.index, *band, color=style["color"], alpha=0.15, lw=0)
    named = slope.items() if isinstance(slope, Mapping) else [("", slope)]
    for look, (label, value) in enumerate(named):
        name = f"${value:.3g} \\ln t$"
        name += f", predicted for {label}".replace("$", r"\$") * bool(label)
        theory = value * np.log(gain.index / gain.index[0])
        right.plot(
            gain.index, theory, "k", lw=0.8, dashes=line_style(2 * look)["dashes"], label=name
        )
    right.set(xscale="log", xlabel="round $t$", ylabel="regret gained (nats)")
    right.set_title(f"since round {gain.index[0]}: mean and 5-95%")
    if named:
        right.legend(handles=right.lines[len(results) :], loc="upper left")
    return figure


def floor_panels(
    results: Mapping[str, Result], leaders: Mapping[str, Model], title: str, images: bool = False
) -> Figure:
    """A row for each variance floor: regret on both axes, and a leader's means.

    `results` and `leaders` have the same labels. `title` heads each row, and `images` is as in
    `plot_model`.
    """
    figure, rows = plt.subplots(len(results), 3, figsize=(11, 3 * len(results)), squeeze=False)
    for (label, result), (log, linear, means) in zip(results.items(), rows, strict=True):
        plot_regret(result, log, legend=False).set_title(f"{title}, {label}")
        plot_regret(result, linear, xscale="linear", legend=False).set_title("on a linear axis")
        plot_model(leaders[label], ax=means, images=images).set_title("the leader's means")
    return figure


def floor_table(results: Mapping[str, Result]) -> pd.DataFrame:
    """The `growth_table` of `results`, with the share of regret that is paid early, and the lag:
    the share by which the learner's last model fits all the points worse than the comparator."""
    table = growth_table(results)
    for label, result in results.items():
        mean = result.to_frame(own_loss=True).drop(columns="learner").groupby("t").mean()
        last = mean.iloc[-1]
        table.loc[label, "leader's lag"] = (last.own_loss - last.best_loss) / last.regret
        early = mean.regret.loc[:EARLY].iloc[-1]
        table.loc[label, f"share paid by round {EARLY}"] = early / last.regret
    return table
