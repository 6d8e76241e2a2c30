"""What a comparison found: its curves, and the tables that are made from them."""

import copy
import os
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..checks import Floats, InputError, Ints, warn, whole
from ..game import Loss
from ..objectives import loss_saved
from . import statistics, storage, tables
from .records import Run, Settings, merged, with_room
from .rounds import checkpoints, log_rounds

GROWTH_START = 100  # earlier rounds are mostly the opening and its aftermath
HEADINGS = {
    "regret": "median regret",
    "low": "5%",
    "high": "95%",
    "after_opening": "median after opening",
    "mean": "mean regret",
    "slope": "slope of mean",
    "exponent": "exponent of mean",
    "opening_rounds": "opening rounds",
}


class Result:
    """Regret curves in raw units, one for each learner and seed.

    `compare` and `load` make one from the game's `settings` and its `runs`.

    >>> import online_clustering as oc
    >>> result = oc.compare("ftl", [0, 2, 4], oc.KMeansLoss(k=1))
    >>> result.summary().regret.tolist(), result.after_opening().to_frame().t.tolist()
    ([5.0], [1, 2, 3])
    """

    def __init__(self, settings: Settings, runs: list[Run]) -> None:
        self._settings = settings
        self.runs = runs

    @property
    def settings(self) -> Settings:
        """The stream, loss, horizon, seeds, data hash, notes and versions, as in the manifest."""
        return copy.deepcopy(self._settings)

    @property
    def learners(self) -> list[str]:
        """The names of the learners that played."""
        return list(dict.fromkeys(run.learner for run in self.runs))

    @property
    def loss(self) -> Loss:
        """The loss of the game, with its variance floor filled in."""
        return loss_saved(self._settings["loss"])

    @property
    def unit(self) -> str:
        """The unit of its tables in words, with that of its figures if they use another."""
        divisor = self._settings["divisor"]
        return self.loss.unit + f", which figures divide by the {divisor} pixels" * (divisor > 1)

    @property
    def exact(self) -> bool:
        """Whether the comparator is the true optimum. If not, regret is a lower bound."""
        return self._settings["exact"]

    @property
    def skipped(self) -> dict[str, str]:
        """The learners that could not play, with their reasons."""
        return dict(self._settings["skipped"])

    @property
    def room(self) -> dict[str, int | None]:
        """The learners with *room* for more than k clusters, with their limit or else None."""
        return dict(self._settings.get("room", {}))

    def marked(self, learner: str) -> str:
        """The name of `learner` as tables and legends show it: with its room, if it has any."""
        room = self.room
        return with_room(learner, room[learner]) if learner in room else learner

    def curves(self, learner: str, against: str | None = None) -> tuple[Ints, Floats]:
        """The rounds, and the regret of `learner` as (seeds, rounds), less that of `against`."""
        for name in learner, learner if against is None else against:
            if name not in self.learners:
                raise InputError(
                    f"the result has no learner {name!r}, only {', '.join(self.learners)}"
                )
        runs = [run for run in self.runs if run.learner in (learner, against)]
        t = min((run.t for run in runs), key=len)  # some runs may record every round
        mine, theirs = (
            np.array([run.at(t).regret for run in runs if run.learner == name])
            for name in (learner, against)
        )
        with np.errstate(invalid="ignore"):  # both may be infinite
            return t, mine if against is None else mine - theirs

    def to_frame(self, own_loss: bool = False) -> pd.DataFrame:
        """A row for each learner, seed and round. `own_loss` adds the learner's own fit's cost."""
        frame = storage.tidy(self.runs)
        return frame if own_loss else frame.drop(columns="own_loss")

    def bands(self) -> pd.DataFrame:
        """Median regret and the 5-95% band over seeds, for each learner and round."""
        parts = []
        for name in self.learners:
            t, regret = self.curves(name)
            low, median, high = statistics.quantiles(regret, [0.05, 0.5, 0.95])
            parts.append({"learner": name, "t": t, "low": low, "median": median, "high": high})
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    def growth(self, start: int = GROWTH_START, *, intervals: bool = False) -> pd.DataFrame:
        """How the mean regret grows, with a row for each learner.

        `slope` is b in the fit a + b ln t. `exponent` is p in the fit a + b t^p, where 0 stands for
        the logarithm, 0.5 for a square root and 1 for linear growth. It needs a decade of rounds,
        and is NaN if regret falls or if p is not between -1 and 2.

        Parameters
        ----------
        start
            The first round of the fits.
        intervals
            Add the 95% intervals `slope_low`, `slope_high`, `exponent_low` and `exponent_high`.
        """
        rows = {}
        for name in self.learners:
            t, regret = self.curves(name)
            # Only log-spaced rounds count, so that every decade weighs the same.
            used = np.isin(t, log_rounds(t[-1])) & (t >= whole("start", start))
            t, regret = t[used], regret[:, used]
            slope, exponent = statistics.fit_growth(t, regret.mean(axis=0))
            rows[name] = {"slope": slope, "exponent": np.round(exponent, 2) + 0.0}
            if intervals:
                _, low, high, _ = statistics.growth_intervals(t, regret)
                rows[name] |= {"slope_low": low[0], "slope_high": high[0]}
                rows[name] |= {"exponent_low": low[1], "exponent_high": high[1]}
        table = pd.DataFrame(rows).T.rename_axis("learner")
        if intervals:
            self._explain(table.index[table.slope_low.isna() & table.slope.notna()])
        return self._with_room(table)

    def summary(self, timing: bool = False) -> pd.DataFrame:
        """A row for each learner: the median final regret with its band, the growth of the mean
        regret, the most rounds that any seed spent on the opening, and the median `after_opening`.
        The *opening* is the fixed model that stands in for the first k rounds, and for any None.

        `timing` adds the median `microseconds` of processor time that the learner itself took for
        a point, without compiling, and how many seeds were `cached`, and so were timed earlier.
        If any learner may name more than k clusters, `room` says how many each may.
        """
        last = self.bands().groupby("learner", sort=False).tail(1).set_index("learner")
        table = last[["median", "low", "high"]].rename(columns={"median": "regret"})
        table = table.join(self.growth()[["slope", "exponent"]])
        late = [run.since(min(self.loss.k, run.t[-1])).regret[-1] for run in self.runs]
        runs = pd.DataFrame(self.runs).assign(late=late).groupby("learner", sort=False)
        table["opening_rounds"] = runs.opening_rounds.max()
        table["after_opening"] = runs.late.median()
        if timing:
            table["microseconds"] = 1e6 * runs.seconds.median() / self._settings["horizon"]
            table["cached"] = runs.cached.sum()
        return self._with_room(table)

    def against(self, baseline: str) -> pd.DataFrame:
        """Is a learner better than `baseline`? A row for each other learner, paired by seed.

        `difference` is the mean of its final regret less the baseline's, so below 0 is better.
        `low`, `high` and `p` are from Student's t at 95%. `wins` and `ties` count seeds.

        >>> import online_clustering as oc
        >>> learners = {"ftl": "ftl", "restless": oc.MacQueen(step=0.5)}
        >>> result = oc.compare(learners, "WellSepGMM3", oc.KMeansLoss(3), horizon=500, seeds=5)
        >>> (result.against("ftl").low > 0).tolist()
        [True]
        """
        theirs = self.curves(baseline)[1][:, -1:]
        others = pd.Index([name for name in self.learners if name != baseline], name="learner")
        if others.empty:
            raise InputError(f"there is no other learner to set against {baseline!r}")
        mine = np.column_stack([self.curves(name)[1][:, -1] for name in others])
        gaps = statistics.differences(mine, theirs)
        mean, low, high, p = statistics.interval(gaps)
        self._explain(others[np.isnan(low)])
        columns = {"difference": mean, "low": low, "high": high, "wins": (gaps < 0).sum(axis=0)}
        columns |= {"p": p, "ties": (gaps == 0).sum(axis=0)}
        return self._with_room(pd.DataFrame(columns, others))

    def after_opening(self) -> Self:
        """The result with regret counted from round k on, as R(t) - R(k).

        All learners play the same first k rounds, which on short data are most of the regret.
        """
        settings = self.settings
        if self.loss.k >= settings["horizon"]:
            raise InputError("the opening is the whole game: the horizon must be above k")
        # A result that did not record round k counts from the next one that it has.
        first = max(int(run.t[run.t >= self.loss.k][0]) for run in self.runs)
        settings["after_opening"] = first
        return type(self)(settings, [run.since(first) for run in self.runs])

    def merge(self, other: "Result") -> Self:
        """This result and `other`, which has more learners or more seeds of the same game.

        It equals one `compare` of them all. Two learners or streams of one name are refused if they
        differ. Your own code is recognised by the loss in the first k + 20 rounds under seed 0, and
        a stream also by its points. So give another name to one that differs only later on.
        """
        if not isinstance(other, Result):
            raise InputError(f"only a Result can be merged, not {type(other).__name__}")
        return type(self)(*merged(self.settings, other.settings, self.runs + other.runs))

    def thinned(self) -> Self:
        """The result without the every-round record that adversaries get, which is bulky."""
        s = self._settings
        kept = checkpoints(s["horizon"], self.loss.k, s.get("window"), s.get("rounds", ()))
        return type(self)(s, [run.at(kept) for run in self.runs])

    def to_latex(self, precision: int = 4, *, maths: bool = False) -> str:
        """The summary as a booktabs tabular, to `precision` significant digits.

        Names are escaped. With `maths`, what stands between dollar signs is typeset. If figures use
        another unit, as on MNIST, a comment line says so.
        """
        table = self._labelled().drop(columns=HEADINGS["opening_rounds"])
        cells = table.map(tables.latex_number, precision=whole("precision", precision))
        notes = [f"The unit is {self.unit}."] if self._settings["divisor"] > 1 else []
        return tables.latex(cells.rename_axis(None), notes, maths=maths)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the result into `folder`. A result that is there already moves to `earlier/`."""
        return storage.save(Path(folder).expanduser(), self._settings, self.runs)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The result that `save` or the command line wrote into `folder`."""
        return cls(*storage.load(Path(folder).expanduser()))

    def _explain(self, without_interval: pd.Index) -> None:
        count = len(self._settings["seeds"])
        least = statistics.LEAST_SEEDS
        why = f"it needs at least {least} seeds, and this result has {count}"
        if count >= least:
            why = "the seeds all agree, or regret is infinite"
            why += '. To vary them, use order "shuffle"' * (self._settings["order"] == "given")
        if len(without_interval):
            warn(f"No interval for {', '.join(without_interval)}: {why}.")

    def _labelled(self) -> pd.DataFrame:
        means = [self.curves(name)[1][:, -1].mean() for name in self.learners]
        table = self.summary().assign(mean=means)[list(HEADINGS)]
        if "after_opening" in self._settings:  # the median regret leaves out the opening already
            table = table.drop(columns="after_opening")
        return table.rename(index=self.marked, columns=HEADINGS)

    def _with_room(self, table: pd.DataFrame) -> pd.DataFrame:
        sizes = [self.room.get(name, self.loss.k) or np.inf for name in table.index]
        return table.assign(room=sizes) if self.room else table

    def _caption(self) -> list[str]:
        s = self._settings
        loss = self.loss
        seeds = f"{len(s['seeds'])} seed" + "s" * (len(s["seeds"]) > 1)
        aim = ", aimed at each learner" if s["adversary"] else ""
        lines = [
            f"{s['stream']}{aim}: {loss.describe()}, k = {loss.k}, T = {s['horizon']:,}, {seeds}",
            "The comparator is exact."
            if self.exact
            else "The comparator is the best fit found, so regret is a lower bound.",
        ]
        if s["divisor"] > 1:
            lines.append(f"The unit is {self.unit}.")
        if "window" in s:
            lines.append(f"It chooses anew for each block of {s['window']:,} rounds.")
        if "after_opening" in s:
            lines.append(f"Regret is counted from round {s['after_opening']} on.")
        if self.room:
            lines.append(f"It keeps k = {loss.k}, but a learner with room may name more.")
        lines += [f"{name} did not play: {reason}" for name, reason in self.skipped.items()]
        if s["horizon"] < 10 * GROWTH_START:
            lines.append(f"An exponent needs {10 * GROWTH_START:,} rounds.")
        elif self.growth().exponent.isna().any():
            lines.append("An exponent needs a mean regret that rises like t^p, with -1 < p < 2.")
        lines += s["notes"]
        if len(s["seeds"]) > 1 and s["order"] == "given":
            lines.append('Every seed plays the same order. For bands, use order "shuffle".')
        return list(dict.fromkeys(lines))  # a saved result may have that line among its notes

    def __eq__(self, other: object) -> bool:
        """Equal settings and curves. Timings may differ, and so may the way a learner was given."""
        if not isinstance(other, Result):
            return NotImplemented
        mine, theirs = ({**r.settings, "trials": None, "knobs": None} for r in (self, other))
        return mine == theirs and self.to_frame(True).equals(other.to_frame(True))

    def __repr__(self) -> str:
        number = partial(tables.number, precision=6, zeros=False)
        table = self._labelled().to_string(float_format=number, na_rep="-")
        return "\n".join([*self._caption(), table])

    def _repr_html_(self) -> str:
        table = self._labelled().to_html(float_format=tables.number, na_rep="-")
        return tables.captioned(self._caption(), table)
