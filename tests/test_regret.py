"""`compare`, `play` and `record`."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from support import Uniform

import online_clustering as oc
from online_clustering.regret import prefix

X, LOSS = oc.streams.well_sep_gmm3().sample(120), oc.KMeansLoss(3)


def exact_cost(x, k):
    x = np.sort(x)
    return min(
        sum((b - a) * x[a:b].var() for a, b in pairwise([0, *cuts, len(x)]))
        for cuts in combinations(range(1, len(x)), min(k, len(x)) - 1)
    )


@pytest.mark.parametrize("window", [1, 90, 500])
def test_with_a_window_the_comparator_is_the_sum_of_exact_fits_of_the_blocks(window):
    x = np.random.default_rng(0).normal(size=200).cumsum()
    result = oc.compare(["ftl", "macqueen"], x, oc.KMeansLoss(2), window=window, rounds=[77, 177])
    frame = result.to_frame().query("learner == 'ftl'")
    assert result.exact
    assert {77, 177, min(window, 200)} <= set(result.thinned().to_frame().t)
    for t, best in zip(frame.t, frame.best_loss, strict=True):
        blocks = np.split(x[:t], range(window, t, window))
        assert best == pytest.approx(sum(exact_cost(block, 2) for block in blocks), abs=1e-9)


@pytest.mark.parametrize("loss", [oc.KMeansLoss(4), oc.MixtureLoss(4, "diagonal", 0.05)], ids=str)
def test_measuring_fewer_rounds_of_a_long_stream_changes_none_of_the_rest(loss, monkeypatch):
    ratings = np.random.default_rng(3).integers(1, 8, size=(300, 2))
    every = oc.compare("ftl", ratings, loss).to_frame(own_loss=True).set_index("t")
    monkeypatch.setattr(prefix, "FIRST_ROUNDS", 90)
    fewer = oc.compare("ftl", ratings, loss).to_frame(own_loss=True).set_index("t")
    assert fewer.index.tolist() == [*range(1, 91), 100, 126, 158, 200, 251, 300]
    for column in "regret", "own_loss":
        assert fewer[column].to_numpy() == pytest.approx(every[column][fewer.index])
    assert len(oc.compare("ftl", "three-point", loss, horizon=120).to_frame()) == 120


@pytest.mark.parametrize("data", [X, Uniform(), "drift", "mnist-drift"], ids=lambda d: str(d)[:11])
def test_play_and_record_repeat_the_run_that_compare_made(data):
    game = {"data": data, "loss": LOSS, "horizon": 70}
    paid = oc.compare("macqueen", **game, order="shuffle", seeds=[3]).to_frame().cumulative_loss
    assert oc.play("macqueen", **game, order="shuffle", seed=3).cumsum()[-1] == paid.iloc[-1]
    assert oc.record("macqueen", **game, order="given", seed=3).losses.sum() != paid.iloc[-1]
