"""Several learners on several games: one table, one figure and one folder."""

import html
import json
import os
from collections.abc import Callable, Hashable
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

import numpy as np
import pandas as pd

from ..checks import Floats, InputError, one_of, whole
from ..files import folder_name, write_whole
from . import statistics, storage, tables
from .records import with_room
from .result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INDEX = "study.json"
FORMAT_VERSION = 1
CAPTION = (
    "Median final regret. The least is marked, and so are those that a paired rank test does not "
    f"tell apart from it. A game with under {statistics.LEAST_SEEDS} different seeds has no marks."
)


class Study(dict[Any, Result]):
    """A `Result` for each game, by label. `sweep` makes one, and so does `Study({label: result})`.

    >>> import online_clustering as oc
    >>> games = {"near": {"data": [0, 1, 2]}, "far": {"data": [0, 2, 4]}}
    >>> oc.sweep(["ftl", "macqueen"], games, loss=oc.KMeansLoss(k=1)).summary().far.tolist()
    [5.0, 5.0]
    """

    def summary(self, statistic: str = "median") -> pd.DataFrame:
        """Final regret in raw units, with a row for each learner and a column for each game.

        `statistic` is "median" or "mean", over seeds. NaN marks a learner that did not play.
        To show who has room, as the printed study does, add `.rename(index=study.marked)`.
        """
        return self._table(getattr(np, one_of("statistic", statistic, ["median", "mean"])))

    def best(self, statistic: str = "median") -> pd.DataFrame:
        """Which cells of `summary` are the least of their game, or are not told apart from it.

        `statistic` is as in `summary`.
        A learner is told apart if a paired rank test finds it worse than the least, or if it loses
        to another in every seed. With too few seeds, or seeds that all agree, no cell is marked.
        """
        table = self.summary(statistic)
        marks = pd.DataFrame(False, table.index, table.columns)
        for column, result in enumerate(self.values()):
            final = np.column_stack([result.curves(name)[1][:, -1] for name in result.learners])
            if np.isfinite(statistics.interval(final).low).any():
                least = result.learners.index(table.iloc[:, column].idxmin())
                rows = table.index.get_indexer(result.learners)
                marks.iloc[rows, column] = statistics.not_told_apart(final, least)
        return marks

    def against(self, baseline: str) -> pd.DataFrame:
        """`Result.against` by game and learner, for the games where `baseline` met another.

        >>> import online_clustering as oc
        >>> games = {k: {"loss": oc.KMeansLoss(k)} for k in (2, 3)}
        >>> study = oc.sweep(["ftl", "macqueen"], games, data="WellSepGMM3", horizon=50, seeds=3)
        >>> study.against("ftl").index.tolist()
        [(2, 'macqueen'), (3, 'macqueen')]
        """
        parts = {
            label: result.against(baseline).reset_index()
            for label, result in self.items()
            if baseline in result.learners and len(result.learners) > 1
        }
        if not parts:
            raise InputError(f"in no game did {baseline!r} play against another learner")
        if any("room" in part for part in parts.values()):
            parts = {g: p.assign(room=p.get("room", self[g].loss.k)) for g, p in parts.items()}
        return _stacked(parts).set_index(["game", "learner"])

    def to_frame(self, own_loss: bool = False) -> pd.DataFrame:
        """`Result.to_frame` with `own_loss`, for all games. The column `game` has their labels."""
        if not self:
            raise InputError("the study has no games")
        return _stacked({label: result.to_frame(own_loss) for label, result in self.items()})

    def after_opening(self) -> Self:
        """Each result with its regret counted from round k on."""
        return type(self)({label: result.after_opening() for label, result in self.items()})

    def merge(self, other: "Study") -> Self:
        """The games of this study and of `other`. Results of one label are merged."""
        if not isinstance(other, Study):
            raise InputError(f"only a Study can be merged, not {type(other).__name__}")
        merged = type(self)(self | other)
        for label in self.keys() & other.keys():
            try:
                merged[label] = self[label].merge(other[label])
            except InputError as error:
                raise InputError(f"game {label!r}: {error}") from None
        return merged

    def to_latex(
        self,
        precision: int = 4,
        *,
        statistic: str = "median",
        spread: bool = False,
        maths: bool = False,
    ) -> str:
        """`summary` as a booktabs tabular, to `precision` significant digits, with `best` in bold.

        `statistic` is as in `summary`, and `spread` adds the 5-95% band over seeds. Names are
        escaped. With `maths`, what stands between dollar signs is typeset. Comments give the units.
        """
        number = partial(tables.latex_number, precision=whole("precision", precision))
        cells = self.summary(statistic).map(number)
        cells = cells.mask(self.best(statistic), r"\textbf{\boldmath" + cells + "}")
        if spread:
            low, high = (self._table(partial(statistics.quantiles, shares=s)) for s in (0.05, 0.95))
            cells += (" [" + low.map(number) + ", " + high.map(number) + "]").mask(low.isna(), "")
        cells = cells.rename(index=self.marked)
        return tables.latex(cells.rename_axis(index=None, columns=None), self._units(), maths=maths)

    def plot(self, *, columns: int = 3, **options: Any) -> "Figure":
        """A panel for each game, `columns` to a row. The `options` are those of `plot_regret`."""
        from .plots import plot_panels

        return plot_panels(self, whole("columns", columns), self.marked, **options)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write each result into a folder of its own under `folder`, and then their index."""
        root = Path(folder).expanduser()
        storage.check_target(root, [])
        with storage.taking_turns(root):
            if (root / INDEX).exists():
                _index(root / INDEX)  # refuses a file of the user's
            games = []
            for number, (label, result) in enumerate(self.items(), start=1):
                place = result.save(root / f"{number:02} {folder_name(label)}")
                game = {"label": _as_json(label), "folder": place.name}
                games.append(game | {"checksum": _checksum(place)})
            index = {"study_version": FORMAT_VERSION, "games": games}
            content = json.dumps(index, indent=1).encode() + b"\n"
            if (root / INDEX).exists() and (earlier := (root / INDEX).read_bytes()) != content:
                places = (root / f"study-{n}.json" for n in count(1))
                write_whole(next(place for place in places if not place.exists()), earlier)
            write_whole(root / INDEX, content)
        return root

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The study that `save` wrote into `folder`. `folder/study-N.json` gives an earlier one."""
        path = Path(folder).expanduser()
        path = path if path.is_file() else path / INDEX
        games = _index(path)
        return cls({label: _result(path.parent / name, seal) for label, name, seal in games})

    def marked(self, learner: str) -> str:
        """The name of `learner` as tables and legends show it: with its room, if it has any."""
        names = {result.marked(learner) for result in self.values() if learner in result.learners}
        return names.pop() if len(names) == 1 else with_room(learner, None)

    def _table(self, of: Callable[[Floats], SupportsFloat]) -> pd.DataFrame:
        finals = [{n: float(of(r.curves(n)[1][:, -1])) for n in r.learners} for r in self.values()]
        games = pd.Index(list(self), name="game", tupleize_cols=False)
        return pd.DataFrame(finals, games).T.rename_axis("learner")

    def _units(self) -> list[str]:
        games: dict[str, list[str]] = {}
        for label, result in self.items():
            games.setdefault(result.unit, []).append(str(label))
        if len(games) == 1:
            return [f"The unit is {next(iter(games))}."]
        return [f"{'; '.join(of)}: the unit is {unit}." for unit, of in games.items()]

    def __repr__(self) -> str:
        if not self:
            return "Study()"
        cells = self.summary().map(tables.number) + np.where(self.best(), "*", " ")
        return "\n".join([CAPTION, *self._units(), cells.rename(index=self.marked).to_string()])

    def _repr_html_(self) -> str:
        cells = self.summary().map(tables.number)
        cells = cells.mask(self.best(), "<b>" + cells + "</b>")
        cells = cells.rename(index=self.marked)
        cells = cells.rename(index=html.escape, columns=lambda label: html.escape(str(label)))
        return tables.captioned([CAPTION, *self._units()], cells.to_html(escape=False))


def _stacked(parts: dict[Hashable, pd.DataFrame]) -> pd.DataFrame:
    stack = pd.concat(parts.values(), ignore_index=True)
    stack.insert(0, "game", [label for label, table in parts.items() for _ in table.index])
    return stack


def _as_json(label: Hashable) -> int | float | str:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if isinstance(label, int | float) else str(label)


def _result(place: Path, checksum: str) -> Result:
    """The result with this checksum. A later save moves it to `earlier`, perhaps as we read."""
    if _checksum(place) == checksum:
        result = Result.load(place)
        if _checksum(place) == checksum:
            return result
    for earlier in (place / storage.EARLIER).glob("*"):
        if _checksum(earlier) == checksum:
            return Result.load(earlier)
    raise InputError(f"{place} no longer holds the result that the study saved there")


def _checksum(place: Path) -> str | None:
    try:
        return json.loads((place / storage.MANIFEST).read_bytes())["checksum"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _index(path: Path) -> list[tuple[Hashable, str, str]]:
    try:
        index = json.loads(path.read_bytes())
        if index["study_version"] <= FORMAT_VERSION:
            return [(g["label"], Path(g["folder"]).name, g["checksum"]) for g in index["games"]]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is missing, damaged, or no saved study's index") from None
    raise InputError(f"{path} was saved by a newer release: upgrade online-clustering")
