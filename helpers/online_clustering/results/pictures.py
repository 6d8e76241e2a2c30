"""Models over their points, on matplotlib axes."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Ellipse
from numpy.typing import ArrayLike
from sklearn.utils.extmath import randomized_svd

from ..checks import Floats, InputError, as_points, whole
from ..models import Centres, Clustering, Mixture, Model
from ..reading import Table, as_table
from .plots import PALETTE, axes_or_new

Members = list[tuple[Clustering, float]]  # the models to draw, each with its opacity
MEMBERS = 12  # the most models of one lottery that are drawn
CROWD = 250  # a mixture with more components is a Bayes average, and too crowded to draw whole
DRAWN = 40  # the components of such a mixture that are drawn, sampled by their weights
SAMPLE = 1_000  # this many rows are enough to find the principal components


def plot_model(
    model: Model | ArrayLike | None,
    points: Table | ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    images: bool = False,
    seen: int | None = None,
) -> Axes:
    """Draw centres, or a mixture's two-sigma ellipses, over the points.

    More than two columns are drawn on the points' first two principal components.
    Of a `Lottery`, the likeliest models are drawn, and the less likely ones are fainter.
    Of a `BayesAverage`'s large mixture, a sample of the components is drawn.

    Parameters
    ----------
    model
        A model, an array of centres, or None for the points alone.
    points
        An array, or a `Table` or data frame, whose column names then label the axes.
    ax
        Where to draw. By default, in a new figure.
    images
        Whether to draw the centres as square images. A stream says so in `holds_images`.
    seen
        Draw only the first so many points, in the view that suits them all.

    Examples
    --------
    >>> import pandas as pd
    >>> import online_clustering as oc
    >>> oc.plot_model([[1, 2]], pd.DataFrame({"width": [0, 2], "height": [1, 3]})).get_xlabel()
    'width'
    """
    table = points if isinstance(points, Table | None) else as_table(points)
    if not (model is None or isinstance(model, Model)):
        model = Centres(as_points(model))
    likeliest = [] if model is None else model.likeliest(MEMBERS)
    members = [(member, chance / likeliest[0][1]) for member, chance in likeliest]
    if isinstance(model, Mixture) and len(model.weights) > CROWD:
        drawn = np.random.default_rng(0).choice(len(model.weights), DRAWN, p=model.weights)
        members = [(model.take(drawn), 0.2)]
    centres = members[0][0].locations if members else None
    X = np.zeros((0, 2 if centres is None else centres.shape[1])) if table is None else table.points
    d = X.shape[1]
    if centres is not None and centres.shape[1] != d:
        raise InputError(f"the model has {centres.shape[1]} columns, but the points have {d}")
    if images and math.isqrt(d) ** 2 != d:
        raise InputError(f"{d} columns make no square image")
    shown = X if seen is None else X[: whole("seen", seen)]
    ax = axes_or_new(ax)
    if images:
        _draw_images(shown[:10] if centres is None else centres, X.max(initial=0), ax)
    elif d == 1:
        ax.update_datalim(X * [1, 0])
        _draw_line(members, shown, np.ptp(X) if len(X) else 0, ax)
    else:
        plane = np.eye(2) if d == 2 else _principal(X if centres is None or len(X) else centres)
        ax.update_datalim(X @ plane.T)
        _draw_plane(members, shown, plane, ax)
    for position, axis in enumerate([ax.xaxis, ax.yaxis][:d], start=1):
        if d > 2:
            axis.set_label_text(f"principal component {position} of {d}")
        elif table and (name := table.columns[position - 1]) != f"column {position}":
            axis.set_label_text(name, parse_math=False)
    return ax


def _principal(X: Floats) -> Floats:
    """The two directions in which the rows vary most, as (2, d)."""
    rows = X[np.linspace(0, len(X) - 1, np.clip(len(X), 2, SAMPLE), dtype=int)]
    return randomized_svd(rows - rows.mean(axis=0), 2, random_state=0)[2]


def _draw_images(rows: Floats, black: float, ax: Axes) -> None:
    width = min(len(rows), 5)
    side = math.isqrt(rows.shape[1])
    tiles = np.zeros((math.ceil(len(rows) / width), width, side, side))
    tiles.reshape(-1, side**2)[: len(rows)] = rows
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1)])  # or neighbours would touch
    ax.imshow(np.hstack(list(np.hstack(list(tiles)))), cmap="gray_r", vmax=black or None)
    ax.set_axis_off()


def _draw_line(members: Members, X: Floats, span: float, ax: Axes) -> None:
    """Points within a hundredth of the `span` share a bar, or their bars would hide each other."""
    if len(X):
        _, bins = np.unique(np.round(100 * (X[:, 0] - X.min()) / (span or 1)), return_inverse=True)
        counts = np.bincount(bins)
        ax.vlines(np.bincount(bins, X[:, 0]) / counts, 0, counts, color="0.65", linewidth=3)
    for member, alpha in members:
        centres = member.locations[:, 0]
        spread = [2 * math.sqrt(outline[0, 0]) for outline in member.outlines()] or None
        style = {"fmt": "X", "color": PALETTE[3], "markersize": 9, "clip_on": False, "zorder": 3}
        ax.errorbar(centres, 0 * centres, xerr=spread, alpha=alpha, capsize=4, **style)
    ax.set(xlabel="$x$", ylabel="points")


def _draw_plane(members: Members, X: Floats, plane: Floats, ax: Axes) -> None:
    if len(X):
        size = np.clip(4000 / len(X), 2, 16)
        x, y = plane @ X.T
        ax.scatter(x, y, s=size, color="0.65", linewidths=0, rasterized=True)
    for member, alpha in members:
        colour = to_rgba(PALETTE[3], alpha)
        centres = member.locations @ plane.T
        ax.scatter(centres[:, 0], centres[:, 1], s=70, marker="X", color=colour)
        for (x, y), outline in zip(centres, member.outlines(plane), strict=False):
            variances, axes = np.linalg.eigh(outline)
            width, height = 4 * np.sqrt(variances)
            angle = math.degrees(math.atan2(axes[1, 0], axes[0, 0]))
            ax.add_patch(Ellipse((x, y), width, height, angle=angle, fc="none", ec=colour, lw=1.5))
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
