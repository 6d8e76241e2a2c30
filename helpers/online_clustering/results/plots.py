"""Regret curves on matplotlib axes, and the theme that all figures share."""

import io
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from ..checks import Floats, InputError, Ints
from . import statistics
from .records import with_room
from .result import Result

# These are seaborn's colorblind colours. Importing seaborn here would slow every command down.
_COLOURS = "#0173b2 #de8f05 #029e73 #d55e00 #cc78bc #56b4e9 #ca9161 #949494 #fbafe4 #ece133"
PALETTE: list[Any] = [to_rgb(colour) for colour in _COLOURS.split()]
# Seven dashes and ten colours make seventy looks, and the first seven survive a grey printer.
DASHES = [(), (5, 2), (1, 1.3), (6, 1.5, 1, 1.5), (2.5, 1.2), (10, 2), (5, 1.2, 1, 1.2, 1, 1.2)]
STREAM_LOOKS = {"WellSepGMM3": 0, "IllSepGMM3": 1, "WellSepGMM4": 2, "mnist": 3, "mnist-70k": 3}
STREAM_LOOKS |= {"counterexample": 4}
LEGEND_CHARACTERS = 14  # how many of a legend's characters fit into an inch

# A *look* numbers a colour and a dash. Each figure gives a name one look in all its panels.
_looks: WeakKeyDictionary[Figure, dict[str, int]] = WeakKeyDictionary()


def use_theme() -> None:
    import seaborn as sns

    extras = {"figure.dpi": 100, "figure.constrained_layout.use": True, "legend.frameon": False}
    extras |= {"axes.spines.top": False, "axes.spines.right": False}
    sns.set_theme("paper", "ticks", PALETTE, font="DejaVu Sans", font_scale=1.1, rc=extras)


def panels(count: int) -> tuple[Figure, Any]:
    """A figure that pyplot does not know of, so that it needs no screen and never shows itself."""
    figure = Figure((1.5 + 4.2 * count, 3.9), layout="constrained")
    return figure, figure.subplots(1, count)


def render(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
        figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()


def axes_or_new(ax: Axes | None) -> Axes:
    return ax or pyplot.subplots(figsize=(6, 4), layout="constrained")[1]


def plot_regret(
    results: Result | Mapping[str, Result],
    ax: Axes | None = None,
    *,
    learners: Sequence[str] | None = None,
    against: str | None = None,
    per_round: bool = False,
    xscale: str = "log",
    yscale: str = "linear",
    legend: bool = True,
    maths: bool = False,
) -> Axes:
    """Median regret with its 5-95% band over seeds. A learner keeps its colour in a figure.

    Parameters
    ----------
    results
        A result, or a mapping of labels to results.
    ax
        Where to draw. By default, in a new figure.
    learners
        The names of those to draw. By default, all are drawn.
    against
        A learner. Draws each other's mean difference from it, with the paired 95% interval.
    per_round
        Divide regret by the rounds played, so that linear growth is level.
    xscale
        Logarithmic growth is straight on "log", and linear growth on "linear".
    yscale
        One of matplotlib's scales. "symlog" also shows regret below 0.
    legend
        Whether to name the curves, below the axes.
    maths
        Typeset what stands between dollar signs in names.

    Returns
    -------
    matplotlib.axes.Axes
        `ax.figure.savefig` writes PDF, SVG or PNG. For a publisher who refuses Type 3 fonts, set
        `rcParams["pdf.fonttype"] = 42`.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.plot_regret(oc.compare("ftl", [0, 2, 4], oc.KMeansLoss(k=1))).get_ylabel()
    'regret (squared distance)'
    """
    labelled = {"": results} if isinstance(results, Result) else results
    if not isinstance(labelled, Mapping):
        raise InputError('give a result, or several as {"label": result}')
    learners = [learners] if isinstance(learners, str) else learners
    curves = [
        (str(label), result, name)
        for label, result in labelled.items()
        for name in (result.learners if learners is None else learners)
        if name != against
    ]
    if not curves:
        raise InputError("there is nothing to plot")
    streams = [result.settings["stream"] for _, result, _ in curves]
    by_stream = labelled is results and len(set(streams) & set(STREAM_LOOKS)) == len(curves)
    divisors = {result.settings["divisor"] for result in labelled.values()}
    ax = axes_or_new(ax)
    looks = _looks.setdefault(ax.figure.figure, {})
    lines = []
    for (label, result, name), stream in zip(curves, streams, strict=True):
        name_shown = name
        if labelled is results:
            name_shown = label if len(curves) == len(labelled) else f"{label}: {name}"
        look = STREAM_LOOKS[stream] if by_stream else looks.setdefault(name_shown, len(looks))
        if name in result.room:
            name_shown = with_room(name_shown, result.room[name])
        if (divisor := result.settings["divisor"]) > 1 and len(divisors) > 1:
            name_shown += f" / {divisor}"
        t, band = _band(result, name, against, per_round)
        lines.append((_draw(ax, t, band / divisor, look, name_shown, maths), name_shown))

    what = "regret" if against is None else f"regret less {result.marked(against)}'s"
    what += " per round" * per_round
    unit = ", ".join(sorted({result.loss.unit for result in labelled.values()}))
    if len(divisors) == 1 and max(divisors) > 1:
        what, unit = f"{what} / {max(divisors)}", f"{unit} per pixel"
    ax.set(xscale=xscale, yscale=yscale, xlabel="round $t$")
    gap = " " if what == "regret" else "\n"  # a long label would outgrow its axis
    ax.set_ylabel(f"{what}{gap}({unit})", parse_math=maths or against is None)
    if against is not None:
        ax.axhline(0, color="0.3", linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        _legend_below(ax, lines, maths)
    return ax


def plot_panels(
    results: Mapping[Hashable, Result], columns: int, marked: Callable[[str], str], **options: Any
) -> Figure:
    """`plot_regret` for each result, with one legend for them all."""
    if not results:
        raise InputError("there is nothing to plot")
    rows = math.ceil(len(results) / columns)
    columns = math.ceil(len(results) / rows)
    maths = options.get("maths", False)
    figure = pyplot.figure(figsize=(0.8 + 3.7 * columns, 0.6 + 3.1 * rows), layout="constrained")
    if "inline" in mpl.get_backend():
        # Jupyter shows a cell's value, and then every open figure. Being shown closes this one.
        vars(figure)["_repr_mimebundle_"] = lambda **_: pyplot.close(figure)
    wants_legend = options.pop("legend", True)
    wanted = options.pop("learners", None)
    lines: dict[str, Line2D] = {}
    for number, (label, result) in enumerate(results.items(), start=1):
        ax = figure.add_subplot(rows, columns, number)
        ax.set_title(str(label), parse_math=maths)
        shown = [n for n in result.learners if wanted is None or n in np.atleast_1d(wanted)]
        if (against := options.get("against")) in result.skipped:
            ax.text(0.5, 0.5, f"{against} did not play", ha="center", parse_math=maths)
            ax.set_axis_off()
        elif shown := [name for name in shown if name != against]:
            plot_regret(result, ax, learners=shown, legend=False, **options)
            lines |= dict(zip(shown, ax.lines, strict=False))
    if not lines:
        raise InputError("there is nothing to plot")
    if wants_legend:
        pairs = [(line, marked(name)) for name, line in lines.items()]
        _legend(figure, pairs, figure.get_figwidth(), maths, loc="outside lower center")
    return figure


def _band(result: Result, name: str, against: str | None, per_round: bool) -> tuple[Ints, Floats]:
    """The rounds, and the band's lower edge, the line and the upper edge."""
    t, regret = result.curves(name, against)
    if per_round:
        played = t - result.settings.get("after_opening", 0)
        t, regret = t[played > 0], regret[:, played > 0] / played[played > 0]
    if against is None:
        return t, statistics.quantiles(regret, [0.05, 0.5, 0.95])
    mean, low, high, _ = statistics.interval(regret)
    return t, np.array([low, mean, high])


def line_style(look: int) -> dict[str, Any]:
    return {"color": PALETTE[look % len(PALETTE)], "dashes": DASHES[look % len(DASHES)]}


def _draw(ax: Axes, t: Ints, band: Floats, look: int, name: str, maths: bool) -> Line2D:
    low, middle, high = band
    style = line_style(look)
    label = name if maths else name.replace("$", r"\$")  # for a legend of the user's own
    (line,) = ax.plot(t, middle, label=label, marker="o" if len(t) == 1 else "", **style)
    if (low < high).any():
        ax.fill_between(t, low, high, color=style["color"], alpha=0.2, linewidth=0)
    return line


def _legend_below(ax: Axes, lines: list[tuple[Line2D, str]], maths: bool) -> None:
    figure = ax.figure.figure
    inches = mpl.rcParams["font.size"] / 72
    below = ax.transAxes + ScaledTranslation(0, -3.2 * inches, figure.dpi_scale_trans)
    width = ax.get_position().width * figure.get_figwidth()
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    legend = _legend(ax, lines, width, maths, **place)
    # Without a layout engine, nothing else would keep the legend inside the figure.
    if figure.get_layout_engine() is None and (spec := ax.get_subplotspec()):
        cell = spec.get_position(figure)
        room = legend.get_window_extent().height / figure.bbox.height + 0.02
        ax.set_position((cell.x0, cell.y0 + room, cell.width, cell.height - room))


def _legend(
    owner: Axes | Figure, lines: list[tuple[Line2D, str]], inches: float, maths: bool, **place: Any
) -> Legend:
    handles, names = zip(*lines, strict=True)
    columns = max(int(LEGEND_CHARACTERS * inches / (max(map(len, names)) + 6)), 1)
    place |= {"frameon": False, "ncols": columns, "handlelength": 2.6}
    legend = owner.legend(handles, ["name"] * len(names), **place)
    # The names are set afterwards, because matplotlib would hide one that starts with _.
    for entry, name in zip(legend.get_texts(), names, strict=True):
        entry.set(text=name, parse_math=maths)
    return legend
