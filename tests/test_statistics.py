"""Intervals and growth, on curves whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import T, made_up

import online_clustering as oc
from online_clustering.results.statistics import growth_intervals, interval


def test_against_is_the_paired_t_test():
    base, mine = np.array([10.0, 50, 20, 90]), np.array([9.0, 48, 20.5, 87])
    row = made_up({"base": base, "mine": mine}).against("base").loc["mine"]
    test = stats.ttest_rel(mine, base)
    assert row.to_dict() == pytest.approx(
        {"difference": -1.375, "wins": 3, "ties": 0, "p": test.pvalue}
        | dict(zip(["low", "high"], test.confidence_interval(), strict=True))
    )


def test_against_counts_ties_even_those_that_rounding_breaks():
    result = made_up({"base": [1, 2, 0.1 + 0.2, 4, 5], "mine": [1, 1, 0.3, 4, 9]})
    assert result.against("base").loc["mine", ["wins", "ties"]].tolist() == [1, 3]


def test_the_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    luck = 100 * rng.normal(size=6)  # shared by all learners, as the opening is
    table = pd.concat(
        made_up({"base": luck} | {f"{i}": luck + rng.normal(2, 1, 6) for i in range(50)}).against(
            "base"
        )
        for _ in range(20)
    )
    assert 0.93 < ((table.low < 2) & (table.high > 2)).mean() < 0.97


@pytest.mark.parametrize(
    ("draw", "mean", "percent"),
    [
        (lambda rng, size: rng.normal(size=size), 0, [95, 95, 95, 95]),
        (lambda rng, size: rng.exponential(size=size), 1, [89, 88, 90, 93]),
        (lambda rng, size: rng.lognormal(size=size), np.exp(0.5), [84, 82, 84, 88]),
        (
            lambda rng, size: rng.normal(size=size) + 20 * (rng.random(size) < 0.1),
            2,
            [66, 46, 65, 90],
        ),
    ],
    ids=["normal", "exponential", "lognormal", "rare failure"],
)
def test_the_coverage_that_the_method_states(draw, mean, percent):
    rng = np.random.default_rng(0)
    found = [interval(draw(rng, (seeds, 20_000))) for seeds in (3, 5, 10, 30)]
    assert [round(100 * np.mean((i.low < mean) & (mean < i.high))) for i in found] == percent


def test_the_interval_of_a_slope_falls_short_if_the_slopes_are_skewed():
    slopes = np.random.default_rng(0).exponential(size=(400, 5, 1))
    found = [growth_intervals(T, each * np.log(T)) for each in slopes]
    assert 0.85 < np.mean([i.low[0] < 1 < i.high[0] for i in found]) < 0.92


def test_growth_intervals_cover_the_truth_about_95_times_in_100():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(150, 8, len(T))).cumsum(axis=-1) / 5
    table = made_up({f"{i}": 3 * np.log(T) + each for i, each in enumerate(noise)}).growth(
        intervals=True
    )
    assert 0.9 < ((table.slope_low < 3) & (table.slope_high > 3)).mean() < 0.99
    assert 0.9 < ((table.exponent_low < 0) & (table.exponent_high > 0)).mean() < 0.99


@pytest.mark.parametrize(("mine", "why"), [([1], "3 seeds"), ([1, 2], "has 2"), ([1] * 4, "agree")])
def test_without_enough_different_seeds_there_is_no_interval(mine, why):
    result = made_up({"base": [T] * len(mine), "mine": np.outer(mine, 2 * T)})
    with pytest.warns(UserWarning, match=why):
        assert result.against("base")[["low", "high", "p"]].isna().all(axis=None)
    with pytest.warns(UserWarning, match=why):
        assert result.growth(intervals=True).filter(like="_").isna().all(axis=None)
    assert not oc.plot_regret(result, against="base").collections
    assert not oc.Study(a=result).best().any(axis=None)


@pytest.mark.parametrize("p", [0, 0.5, 1])
def test_the_growth_fit_ignores_the_offset(p):
    slope, exponent = made_up({"a": [50 + 3 * (T**p if p else np.log(T))]}).growth().loc["a"]
    assert exponent == p
    assert p or slope == pytest.approx(3)


@pytest.mark.parametrize("curve", [-(T**1.26), T**3.0, -(T**-3.0)], ids=["falls", "steep", "flat"])
def test_an_exponent_that_would_mislead_is_withheld(curve):
    result = made_up({"a": [curve]})
    assert np.isnan(result.summary().exponent["a"])
    assert "rises like t^p" in repr(result)
    assert "rises like t^p" not in repr(made_up({"a": [T]}))


@pytest.mark.parametrize("horizon", [50, 999, 1_000])
def test_a_game_too_short_for_an_exponent_says_so(horizon):
    result = oc.compare("ftl", "tied-line", oc.KMeansLoss(1), horizon=horizon)
    is_short = horizon < 1_000
    assert np.isnan(result.summary().exponent["ftl"]) == is_short
    assert ("An exponent needs 1,000 rounds" in repr(result)) == is_short


def test_infinite_regret_never_wins(tmp_path):
    late = np.where(T > 50, np.inf, 1)
    result = made_up({"all": [late] * 3, "one": [late, T, T], "none": [T, 2 * T, 3 * T]})
    assert result.summary().regret.tolist() == [np.inf, 10_000, 20_000]
    assert result.summary().high.tolist() == [np.inf, np.inf, 29_000]
    assert r"\infty" in result.to_latex()
    assert not oc.Study(a=result).best().a["all"]
    assert oc.Result.load(result.save(tmp_path)) == result
