"""Every measured number of the README and the findings, from the saved results.

`make docs` has cog write what these functions print into the pages. They also assert the verdicts
that the prose draws from them, so that new results cannot leave an old verdict standing.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import online_clustering as oc
from online_clustering.notebook import floor_table, growth_table, published
from online_clustering.notebook import mean_and_interval as intervals_of
from online_clustering.notebook import saved as load
from online_clustering.notebook import saved_table as table_of

FITS, BENDS = "fits a logarithm", "bends upwards"
OURS, AVERAGE = "hedged-leaders", "bayes-average"
MANY_POINTS = "grid-501", "circle", "grid-21x21"
WINNING = 2.5  # an adversary wins if the gain grows by more, while the rounds grow fourfold

saved = cache(load)


def number(value: float) -> str:
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    digits = 2 - math.floor(math.log10(abs(rounded) or 1))
    return f"{rounded:,.{max(digits, 0)}f}".replace("-", "\N{MINUS SIGN}")


def band(middle: float, low: float, high: float, *, digits: int | None = None) -> str:
    """By default to three significant digits, or as many as the band's width deserves."""
    if not high - low > 1e-3 * abs(middle):  # the seeds agree
        return number(middle) if digits is None else f"{middle:.{digits}f}"
    if high > 1e6:
        return band(middle / 1e6, low / 1e6, high / 1e6) + " million"
    if digits is None:
        least, most = (-math.floor(math.log10((high - low) / parts)) for parts in (2, 20))
        digits = min(max(2 - math.floor(math.log10(max(-low, high))), least), most)
    shown = (f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}" for value in (middle, low, high))
    return "{} [{}, {}]".format(*shown).replace("-", "\N{MINUS SIGN}")


def mean(samples: np.ndarray) -> pd.Series:
    return intervals_of(pd.DataFrame(samples)).iloc[0]


def at(result: oc.Result, learner: str, t: int | None = None) -> np.ndarray:
    """Each seed's regret in round t, or in the last."""
    rounds, regret = result.curves(learner)
    return regret[:, -1 if t is None else rounds.tolist().index(t)] / result.settings["divisor"]


def gain(result: oc.Result, learner: str, end: int) -> np.ndarray:
    """Each seed's regret in the decade of rounds up to `end`."""
    return at(result, learner, end) - at(result, learner, end // 10)


def ratio_of_gains(result: oc.Result, learner: str, rounds: list[int]) -> pd.Series:
    """The mean gain between the last two of three rounds, over that between the first two."""
    before, last = np.diff([at(result, learner, t) for t in rounds], axis=0)
    ratio, n = last.sum() / before.sum(), len(last)
    without = (last.sum() - last) / (before.sum() - before) if n > 1 else np.zeros(1)
    return mean(ratio + (n - 1) * (without.mean() - without)).fillna(ratio)  # the jackknife


def winner(ratio: pd.Series) -> str:
    if ratio.low > WINNING:
        return "the adversary"
    return "the learner" if ratio.high < WINNING else "undecided"


def exponent(row: pd.Series) -> dict[str, str]:
    """With its reading, by the rule that the findings state."""
    low, high = row.exponent_low, row.exponent_high
    readings = {BENDS: low > 0, "levels off": high < -0.1, "undecided": high >= 0.25, FITS: True}
    reading = next(words for words, applies in readings.items() if applies)
    return {"Exponent": band(row.exponent, low, high, digits=2), "Reading": reading}


def growth(row: pd.Series) -> dict[str, Any]:
    assert row.seeds >= 10
    return {
        "Median regret [5%, 95%]": band(row.regret, row.low, row.high),
        "Slope": band(row.slope, row.slope_low, row.slope_high),
        **exponent(row),
    }


def show(rows: dict[str, dict[str, Any]], heading: str) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].fillna("")
    print(f"\n{table.rename_axis(heading).to_markdown(disable_numparse=True)}\n")
    return table


def prefixed(prefix: str) -> dict[str, oc.Result]:
    games = saved("hedging").items()
    return {label.removeprefix(prefix): r for label, r in games if label.startswith(prefix)}


def headline() -> None:
    mnist, trap = growth_table(saved("fig1")).loc["MNIST"], saved("hedging")["duel, three-point"]
    slope = table_of("three_regimes").loc["WellSepGMM3, k-means"]
    rows = {
        "FTL's regret on MNIST, for each pixel": (
            number(mnist.regret),
            f"{published().mnist.iloc[-1]} in the paper (quoted)",
        ),
        "FTL's slope against ln T, on three Gaussians": (
            number(slope.measured),
            f"{number(slope.predicted)} predicted",
        ),
        "FTL's regret under the adversary `three-point`": (
            number(at(trap, "ftl").mean()),
            f"{number(at(trap, OURS).mean())} for `hedged-leaders`",
        ),
    }
    columns = "Measured", "For comparison"
    show({k: dict(zip(columns, v, strict=True)) for k, v in rows.items()}, "In 10,000 rounds")


def known_curves() -> None:
    table = (table_of("growth").round(2) + 0.0).map("{:.2f}".format).add_prefix("Exponent, 100 ")
    show(table.replace("-", "\N{MINUS SIGN}", regex=True).to_dict("index"), "Curve")


def figure_1() -> None:
    results, rows = saved("fig1"), {}
    for name, row in growth_table(results).iterrows():
        opening = (
            1 - at(results[name].after_opening(), "FTL").mean() / at(results[name], "FTL").mean()
        )
        rows[name] = {"Seeds": f"{row.seeds:.0f}", "Opening": f"{opening:.0%}", **growth(row)}
        assert (opening > 0.5) == (name != "MNIST")
    assert show(rows, "Stream").Reading.tolist() == [FITS, BENDS, FITS, FITS]


def figure_2() -> None:
    ours, rows = growth_table(saved("fig1")), {}
    for (name, row), quoted in zip(ours.iterrows(), published().iloc[-1], strict=True):
        rows[name] = {"The paper's one run (quoted)": f"{quoted:.2f}"}
        rows[name]["Our median [5%, 95%]"] = band(row.regret, row.low, row.high, digits=2)
        assert row.low < quoted < row.high
    show(rows, "Stream")


def figures_3_and_4() -> None:
    rows = {}
    for form, name in ("spherical", "fig3"), ("diagonal", "fig4"), ("full", "full_covariance"):
        expected = table_of(name)["parameters / 2"].iloc[0]
        for stream, row in growth_table(saved(name)).iterrows():
            late = mean(gain(saved(name)[stream], "FTL", 10_000) / math.log(10))
            rows[f"{form}, {stream}"] = {"m / 2": f"{expected:g}", **growth(row)}
            rows[f"{form}, {stream}"]["Last decade's gain / ln 10"] = band(*late)
            if stream == "WellSepGMM3":
                assert abs(row.slope / expected - 1) < 0.05
                assert (row.slope_low < expected < row.slope_high) == (form != "full")
                assert form != "full" or late.low < expected < late.high
    assert set(show(rows, "Covariances, stream").Reading) == {FITS}


def by_floor(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    rows = {}
    for label, row in table.iterrows():
        rows[label] = growth(row)
        rows[label]["Paid by round 316"] = f"{row['share paid by round 316']:.0%}"
        rows[label]["Leader's lag"] = "{:.0%}".format(row["leader's lag"])
        del rows[label]["Slope"]
    return rows


def figures_5_and_6() -> None:
    results = {f"spherical, {floor}": result for floor, result in saved("fig5").items()}
    results |= {f"diagonal, {floor}": result for floor, result in saved("fig6").items()}
    table = floor_table(results)
    readings = show(by_floor(table), "Covariances, floor").Reading
    assert readings.filter(like="0.01").tolist() == [FITS, FITS]
    assert table["share paid by round 316"].filter(like="1e-06").min() > 0.8


def figures_7_and_8() -> None:
    gap, stairs = table_of("fig7").measured.iloc[0], table_of("fig8")
    (regret, quoted), (jumps, quoted_jumps) = stairs.to_numpy()
    assert jumps == quoted_jumps
    print(
        f"\nIn our run the far point comes every {gap:.0f} rounds. After 10,000 rounds the regret "
        f"is {regret:.3f}, in {jumps:.0f} jumps.\nThe paper has {quoted} (quoted), in as many "
        "jumps, from a start that is cheaper by the difference.\n"
    )


def figure_9() -> None:
    table = table_of("fig9").rename(columns={"a round, second half": "rate"})
    rows = {
        f"{experiment}: {row.iloc[0]}": {
            "Rounds": f"{row.rounds:,}",
            "Mean regret": number(row.regret),
            "Added each round, in the second half": band(row.rate, row.low, row.high),
        }
        for experiment, row in table.iterrows()
    }
    assert (table.low.fillna(table.rate) > 0.01).tolist() == [False, True, True, True]
    show(rows, "Experiment")


def changes(shuffled: oc.Result, by_digit: oc.Result) -> pd.DataFrame:
    """Prints the table. Returns each change's excess gain, as a share of its baseline's."""
    runs = {name: (shuffled, name) for name in ["ten starts", "our FTL", "one start", "warm start"]}
    runs["sorted by digit"], rows, shares = (by_digit, "our FTL"), {}, {}
    for label, (result, name) in runs.items():
        baseline = gain(shuffled, "our FTL" if result is by_digit else "ten starts", 10_000)
        last = gain(result, name, 10_000)
        excess = mean(last - baseline)
        shares[label] = excess / baseline.mean()
        rows[label] = {
            "Mean regret": band(*mean(at(result, name))),
            "Last decade's gain": band(*mean(last)),
            "That gain, less the baseline's": band(*excess) if excess["mean"] else "",
            **exponent(result.growth(intervals=True).loc[name]),
        }
    return pd.DataFrame(shares).T.join(show(rows, "Setting").Reading).iloc[2:]


def disagreement() -> None:
    shuffled, by_digit = saved("disagreement").values()
    excess = changes(shuffled, by_digit)
    assert excess.low.iloc[:2].min() > 0.5
    assert excess.Reading[["one start", "sorted by digit"]].tolist() == [BENDS, BENDS]
    assert round(1 / (at(by_digit, "our FTL").mean() / at(shuffled, "our FTL").mean() - 1)) == 6


def own_fits() -> None:
    def rescored(result: oc.Result) -> oc.Result:
        return oc.Result(result.settings, [r._replace(best_loss=r.own_loss) for r in result.runs])

    excess = changes(*map(rescored, saved("disagreement").values()))
    assert excess.Reading.tolist() == [FITS, FITS, BENDS]


def long_run() -> None:
    results, rows = saved("long_run"), {}
    for name, row in growth_table(results).iterrows():
        result, horizon = results[name], results[name].settings["horizon"]
        ends = [10**power for power in range(3, 7) if 10**power <= horizon]
        rows[name] = {f"To {t:,}": band(*mean(gain(result, "FTL", t))) for t in ends}
        if (rest := horizon / ends[-1]) > 1:  # part of a decade, scaled up to a whole one
            part = (at(result, "FTL") - at(result, "FTL", ends[-1])) / math.log10(rest)
            rows[name][f"To {10 * ends[-1]:,}"] = band(*mean(part))
        rows[name] |= exponent(row)
    first, _, third, last = (gain(results["IllSepGMM3"], "FTL", 10**n) for n in range(3, 7))
    assert mean(third - first).low > 0
    assert mean(last - third).low < 0 < mean(last - third).high
    assert show(rows, "Stream").Reading.tolist() == [FITS, BENDS, FITS, BENDS]
    assert growth_table(results).exponent_high["mnist-70k"] < 0.1


def floors() -> None:
    rows = by_floor(floor_table(saved("variance_floor")))
    shares = table_of("variance_floor").filter(like="floor's share").dropna()
    for floor, share in shares.iterrows():
        rows[f"{floor:g}"]["From pixels at the floor, %"] = band(*100 * share, digits=0)
    assert shares.iloc[0, 1] > 0.9
    assert shares.iloc[1, 1] < 0 < shares.iloc[1, 2] < 0.2
    assert show(rows, "Floor").Reading[["0.01", "0.1"]].tolist() == [FITS, BENDS]
    assert floor_table(saved("variance_floor")).exponent_high.max() < 0.1


def drift() -> None:
    rows: dict[str, dict[str, Any]] = {}
    for stream, result in saved("drift").items():
        rows.setdefault("FTL itself", {})[stream] = band(*mean(at(result, "FTL")))
        for name, row in result.against("FTL").iterrows():
            difference = row[["difference", "low", "high"]] / result.settings["divisor"]
            rows.setdefault(f"{name}, less FTL", {})[stream] = band(*difference)
    assert saved("drift")["drift"].against("FTL").high["step 0.02"] < 0
    assert saved("drift")["mnist-drift"].against("FTL").low.min() > 0
    show(rows, "Mean regret")


def lower_bounds() -> None:
    games = saved("tournament")
    kmeans, mixture = (
        at(game := games[f"{loss}, three-point, longer"], "ftl")[0] / game.settings["horizon"]
        for loss in ("k-means", "mixture")
    )
    assert kmeans > 0.0196
    assert mixture > 0.348
    print(
        f"\nUnder `three-point`, over 100,000 rounds, FTL's k-means regret is {number(kmeans)} a "
        f"round. Its mixture regret, at the floor 1e-4, is {number(mixture)} nats a round.\n"
    )


def regularising() -> None:
    games = saved("regularized_leader")
    rows = {
        label: {name: band(*mean(at(result, name))) for name in result.learners}
        for label, result in games.items()
    }
    natural, replayed, *aimed = (
        regret / regret.FTL for _, regret in oc.Study(games).summary().items()
    )
    assert max(natural.FTRL, replayed.FTRL) < 0.25
    assert all(game.FTRL > 0.9 > 0.25 > game[["FTPL", "MWUA-FTL"]].max() for game in aimed)
    show(rows, "Game")


def duels() -> None:
    rows, winners = {}, {}
    for game, result in prefixed("duel, ").items():
        rows[f"`{game}`"] = {f"`{n}`": band(*mean(at(result, n))) for n in result.learners}
        assert (at(result, OURS) < at(result, "ftl")).all()
        if "mwua-ftl" in result.learners:
            excess = mean(at(result, OURS) - at(result, "mwua-ftl"))
            rows[f"`{game}`"]["Ours less the paper's"] = band(*excess)
            winners[game] = excess.fillna(excess["mean"]).low > 0
    assert sum(winners.values()) == 3
    for game in "ballast", "grid-501", "circle", "grid-21x21":
        result = saved("tournament")[f"k-means, {game}"]
        assert (at(result, "mwua-ftl") < at(result, OURS)) == (game in ("grid-501", "circle"))
    show(rows, "Adversary")


def longest() -> None:
    rows = {}
    for game, result in prefixed("long, ").items():
        rounds, label = result.settings["rounds"], "`{}`{}{}".format(*game.partition(","))
        if result.loss.name == "mixture":
            label += f", floor {result.settings['loss']['variance_floor']:g}"
        runs = {OURS: [result] * len(rounds)}
        if lines := prefixed(f"line, {game}, "):  # its grid depends on T, so each T is a run
            runs["line-hedge"] = [lines[str(t)] for t in rounds]
        for name, results in runs.items():
            curve = {t: mean(at(run, name, t)) for t, run in zip(rounds, results, strict=True)}
            row = {f"T = {t:,}": band(*regret) for t, regret in curve.items()}
            fit = results[-1].growth(intervals=bool(np.ptp(at(results[-1], name)))).loc[name]
            power = fit.reindex(["exponent", "exponent_low", "exponent_high"])
            row["Exponent"] = band(*power, digits=2)
            assert result.loss.name == "mixture" or abs(fit.exponent - 0.5) < 0.15
            assert name != OURS or game not in MANY_POINTS or fit.exponent_low > 0.5
            if 100_000 in curve:
                ratio = ratio_of_gains(results[-1], name, [6_310, 25_119, 100_000])
                row["Ratio of gains"] = band(*ratio, digits=1)
                assert winner(ratio) == ("undecided" if game == "grid-21x21" else "the learner")
            rows[f"`{name}` under {label}"] = row
    show(dict(sorted(rows.items(), key=lambda row: "line" in row[0])), "Game")


def invented() -> None:
    rows = {}
    for game, result in prefixed("invented, ").items():
        rows[game], rounds = {"k": str(result.loss.k)}, result.settings["rounds"]
        gains = {n: at(result, n) - at(result, n, rounds[1]) for n in result.learners}
        rows[game] |= {f"`{name}`": band(*mean(last)) for name, last in gains.items()}
        ratio = ratio_of_gains(result, OURS, rounds)
        before = at(result, OURS, rounds[1]) - at(result, OURS, rounds[0])
        shown = "over 4" if ratio.low > 4 else band(*ratio, digits=1)
        rows[game] |= {"Before": band(*mean(before)), "Ratio": shown, "Winner": winner(ratio)}
        assert (mean(gains[OURS] - gains["ftl"]).high < 0) == ("turns" not in game)
    winners = show(rows, "Greedy on").Winner
    assert winners[winners != "the learner"].to_dict() == {"a trap that turns": "the adversary"}


def moving() -> None:
    rows = {}
    for game, result in prefixed("moving, ").items():
        name, _, rounds = game.rpartition(", ")
        ftl, ours = at(result, "ftl"), at(result, OURS)
        (grid,) = at(saved("hedging")[f"grid, {game}"], "grid")
        row = {"`ftl`": band(*mean(ftl)), f"`{OURS}`": band(*mean(ours)), "The grid": number(grid)}
        rows[f"{name}, T = {int(rounds):,}"] = row
        assert (mean(ours - ftl).low > 0) == (name == "spiral")
        assert (mean(ours).low > grid) == (game != "spiral, 2000")
    show(rows, "Game")


def averaging() -> None:
    study, rows = oc.Study(saved("averaging")), {}
    headings = {"ftrl": "Commits: `ftrl`", OURS: f"Draws: `{OURS}`"}
    headings |= {AVERAGE: f"`{AVERAGE}` (room)", "grid alone": "Its grid alone (room)"}
    headings |= {"leaders alone": "Its leaders alone (room)", "ftrl, 2k": "`ftrl` (room for 2k)"}
    for name, result in study.items():
        if name.startswith("k-means"):
            continue
        rows[name] = {text: band(*mean(at(result, n))) for n, text in headings.items()}
        ours, grid, leaders, lottery = (
            at(result, n) for n in (AVERAGE, "grid alone", "leaders alone", OURS)
        )
        if result.settings["adversary"]:
            assert ours.mean() < leaders.mean() < lottery.mean()
            assert abs(ours.mean() / grid.mean() - 1) < 0.01
        else:
            assert (ours <= np.minimum(grid, leaders) + math.log(2) + 1e-6).all()
            assert (leaders <= lottery + 1e-6).all()
        is_leaders_game = name in ("WellSepGMM3", "digits")
        assert not is_leaders_game or grid.mean() > 5 * leaders.mean()
        assert (ours.mean() > 0) == is_leaders_game
    show(rows, "Game")
    print(
        f"The table gives the mean regret in nats over {len(at(study['circle'], OURS))} seeds, for "
        "diagonal mixtures, after 8,000 rounds or all the digits.\n"
    )
    for game, learner in ("circle", "ftrl, 2k"), ("k-means, circle", "2k"):
        assert at(study[game], learner).mean() > 3 * at(study[game], learner, 1_000).mean()
    trap = study["k-means, three-point"]
    assert (at(trap, "k + 1") <= at(trap, "k + 1", 10) + 1e-9).all()


def total_loss(result: oc.Result) -> pd.DataFrame:
    """With a row for each seed, and a column for each learner."""
    last = result.to_frame().query("t == t.max()")
    return last.pivot(index="seed", columns="learner", values="cumulative_loss")[result.learners]


def bounded() -> None:
    rows: dict[str, dict[str, Any]] = {}
    for stream, title, enough in ("WellSepGMM3", "WellSepGMM3", 300), ("mnist", "MNIST", 1000):
        result = saved("bounded_memory")[stream]
        loss, ftl = total_loss(result).mean(), at(result, "FTL")
        for name in result.learners[1:]:
            ratio = 1 + mean(at(result, name) - ftl) / ftl.mean()
            row = rows.setdefault(name, {})
            row[f"{title}: regret / FTL's"] = band(*ratio)
            row[f"{title}: more loss"] = f"{loss[name] / loss.FTL - 1:z.1%}"
            assert name != f"memory {enough}" or ratio.high < 1.15
            if stream == "mnist" and name in ("macqueen", "minibatch"):
                assert ratio["mean"] > 2
                assert loss[name] < 1.06 * loss.FTL
    ordered = saved("tournament")["k-means, mnist (sorted)"].after_opening()
    assert 2 < at(ordered, "bounded-ftl").mean() / at(ordered, "ftl").mean() < 3
    show(rows, "Learner")


def forgetting() -> None:
    rows: dict[str, dict[str, Any]] = {}
    for stream in "drift", "mnist-drift":
        loss = total_loss(saved("bounded_memory")[f"{stream}, forgetting"])
        for name, seeds in loss.items():
            rows.setdefault(name, {})[stream] = band(*mean(seeds.to_numpy()))
        best, rival = (loss.mean().filter(regex=kind).idxmin() for kind in ("half", "step|river"))
        assert mean((loss[best] - loss[rival]).to_numpy()).high < 0
    show(rows, "Learner")


def worse(game: str) -> pd.Series:
    """By how many percent hedged-leaders is worse than FTL, after the opening."""
    result = saved("hedging")[f"natural, {game}"].after_opening()
    return 100 * mean(at(result, OURS) - at(result, "ftl")) / at(result, "ftl").mean()


def slower(result: oc.Result) -> float:
    """The median time of hedged-leaders, as a multiple of FTL's."""
    times = result.summary(timing=True).microseconds
    return times[OURS] / times["ftl"]


def natural() -> None:
    rows: dict[str, dict[str, Any]] = {}
    for game, result in prefixed("natural, ").items():
        (stream, loss), excess = game.split(", "), worse(game)
        rows.setdefault(stream, {})[f"{loss}, %"] = band(*excess, digits=0)
        rows[stream][f"Time, {loss}"] = f"{slower(result):.1f}"
        assert loss == "k-means" or excess.high < 0
    assert min(worse(f"{images}, k-means").low for images in ("digits", "mnist")) > 0
    show(rows, "Stream")


def sorted_times() -> None:
    games = (saved("tournament")[f"{loss}, mnist (sorted)"] for loss in ("k-means", "mixture"))
    kmeans, mixture = map(slower, games)
    print(
        "\nDrifting data makes the pool of `hedged-leaders` grow. On sorted MNIST it "
        f"takes {kmeans:.1f} times FTL's time for k-means, and {mixture:.1f} for mixtures.\n"
    )


def regimes() -> None:
    table = growth_table(saved("three_regimes"))
    rows = {}
    for name, row in table.iterrows():
        rounds = saved("three_regimes")[name].settings["horizon"]
        rows[name] = {"Rounds": f"{rounds:,}", "Seeds": f"{row.seeds:.0f}"}
        rows[name]["Exponent"] = band(row.exponent, row.exponent_low, row.exponent_high, digits=2)
    show(rows, "Points")
    assert abs(table.exponent["WellSepGMM3"]) < 0.05
    assert table.exponent_low["tied-line"] < 1 / 2 < table.exponent_high["tied-line"]
    assert 0.2 < table.exponent_low["tied-square"] < table.exponent["tied-square"] < 1 / 2
    assert table.exponent["three-point"] > 0.95


def slopes() -> None:
    rows = {}
    for name, row in table_of("three_regimes").iterrows():
        excess = row.measured / row.predicted - 1
        is_finite = math.isfinite(row.predicted)
        rows[name] = {
            "Rounds": f"{row.rounds:,}",
            "Seeds": str(row.seeds),
            "Predicted": number(row.predicted) if is_finite else "none",
            "Measured": band(row.measured, row.low, row.high),
            "Above it by": f"{excess:.1%}".replace("-", "\N{MINUS SIGN}") if is_finite else "",
            "Refusal": "" if is_finite else row.refusal,
        }
        assert abs(excess) < 0.05 or row.refusal != "none"
        assert (row.refusal == "nearly singular") == name.startswith(("IllSep", "MNIST"))
    show(rows, "Stream, loss")
