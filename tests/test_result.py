"""Tables, merging, and the opening."""

import io
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import MiniBatchKMeans
from support import T, Uniform, made_up

import online_clustering as oc


def test_names_stay_text_everywhere(result, tmp_path):
    table = pd.read_csv(result.save(tmp_path) / "regret.csv", keep_default_na=False)
    assert list(table) == ["learner", "seed", "t", "cumulative_loss", "best_loss", "regret"]
    assert table.learner.unique().tolist() == ["'=1+1", *result.learners[1:]]
    assert "<b>" not in result._repr_html_()
    assert r"\_a\$b\textasciicircum \{\$ &" in result.to_latex()
    assert r"\& 5\%" in result.to_latex()
    ax = oc.plot_regret(result)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == result.learners
    for suffix in "png", "pdf", "svg":
        ax.figure.savefig(io.BytesIO(), format=suffix)  # unbalanced mathtext would raise here
    plt.close()


X, LOSS = oc.streams.well_sep_gmm3().sample(120), oc.KMeansLoss(3)


def test_tables_say_which_average_they_show():
    result = made_up({"a": np.outer([1, 1, 100], np.log(T))})
    assert result.summary().slope["a"] == pytest.approx(34)
    for text in repr(result), result._repr_html_(), result.to_latex():
        assert all(words in text for words in ("median regret", "mean regret", "slope of mean"))


@pytest.mark.parametrize("loss", [oc.KMeansLoss(7), oc.MixtureLoss(2)], ids=str)
def test_after_opening_counts_from_round_k(loss, tmp_path):
    result = oc.compare("ftl", X, loss, horizon=40)
    whole = result.to_frame().set_index("t").regret
    after = result.after_opening()
    assert after.to_frame().set_index("t").regret.to_dict() == pytest.approx(
        (whole.loc[loss.k :] - whole[loss.k]).to_dict()
    )
    for each in result, after:
        assert each.summary().after_opening["ftl"] == pytest.approx(whole[40] - whole[loss.k])
    assert oc.compare("ftl", X, loss, horizon=2).summary().after_opening["ftl"] == 0
    assert f"from round {loss.k} on" in repr(after)
    assert ["median after" in each.to_latex() for each in (result, after)] == [True, False]
    assert oc.Result.load(after.save(tmp_path)) == after == after.after_opening()
    assert oc.compare("macqueen", X, oc.KMeansLoss(7)).after_opening().to_frame().t[0] == 7


@pytest.mark.parametrize(
    "game",
    [
        {"data": X},
        {"data": X, "order": "shuffle", "window": 35, "rounds": [77]},
        {"data": "three-point"},
        {"data": Uniform(), "loss": oc.MixtureLoss(3), "skip_unfit": True},
    ],
    ids=["rows", "window", "adversary", "mixture"],
)
def test_a_merge_equals_one_compare(game, tmp_path):
    def run(learners, seeds):
        return oc.compare(learners, **{"loss": oc.KMeansLoss(2)} | game, horizon=80, seeds=seeds)

    whole = run(["ftl", "macqueen", "ftrl"], 2)
    first = oc.Result.load(run(["ftl", "macqueen"], 2).save(tmp_path))
    assert first.merge(run("ftrl", 2)) == whole == first.merge(run(["ftl", "ftrl"], 2))
    assert run(["ftl", "ftrl"], 1).merge(run(["ftl", "ftrl"], [1])) == run(["ftl", "ftrl"], 2)


@pytest.mark.parametrize("order", ["given", "shuffle"])
def test_shuffling_is_advised_only_where_it_is_not_set(order):
    result = oc.compare(["ftl", "macqueen"], [1, 1, 1], oc.KMeansLoss(1), seeds=3, order=order)
    with pytest.warns(UserWarning, match="the seeds all agree") as caught:
        result.against("ftl")
    assert (
        ("shuffle" in str(caught[0].message)) == ("shuffle" in repr(result)) == (order == "given")
    )


def test_a_merged_learner_raises_the_others_regret_if_it_finds_a_better_fit():
    weak, strong = made_up({"weak": [T]}), made_up({"strong": [T]})
    weak.runs[0].best_loss[:] = 5
    weak._settings["learners"], strong._settings["learners"] = {"weak": ""}, {"strong": ""}
    assert weak.merge(strong).summary().regret.tolist() == [10_000, 10_000]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": X + 1}, "the points"),
        ({"loss": oc.KMeansLoss(2)}, "the loss"),
        ({"horizon": 19}, "the horizon: 20 and 19"),
        ({"order": "shuffle"}, "the order"),
        ({"window": 5}, "the window"),
        ({"learners": {"a": oc.MacQueen(0.5)}}, "the learner called 'a'"),
        ({"learners": "ftl", "seeds": [4]}, "no run under seed"),
    ],
)
def test_a_merge_of_another_game_names_the_difference(change, cause):
    game = {"learners": {"a": "macqueen"}, "data": X, "loss": LOSS, "horizon": 20}
    with pytest.raises(oc.InputError, match=cause):
        oc.compare(**game).merge(oc.compare(**game | change))


def test_a_merge_knows_users_streams_by_their_points():
    other = type("Uniform", (Uniform,), {"draw": lambda _, n, rng: rng.random((n, 2)) ** 2})
    with pytest.raises(oc.InputError, match="the points of seed 0"):
        oc.compare("ftl", Uniform, LOSS, horizon=9).merge(
            oc.compare("ftrl", other, LOSS, horizon=9)
        )


class Narrow(Uniform):
    def __init__(self, scale):
        self.scale = scale

    def draw(self, horizon, rng):
        return self.scale * rng.random((horizon, 2))


class Sending:
    box, __init__ = Narrow.box, Narrow.__init__

    def send(self, model):
        return [self.scale, 0]


@pytest.mark.parametrize("source", [Narrow, Sending])
def test_a_merge_of_other_seeds_knows_a_users_source_by_a_short_trial(source):
    def run(seed, scale):
        return oc.compare("macqueen", source(scale), LOSS, horizon=9, seeds=[seed])

    assert run(0, 1).merge(run(1, 1)).settings["seeds"] == [0, 1]
    with pytest.raises(oc.InputError, match="short trial"):
        run(0, 1).merge(run(1, 0.5))


def test_a_merge_reads_the_trial_that_an_earlier_release_saved():
    saved = oc.Result.load(Path(__file__).parent / "saved" / "result-81557a6")
    learners = {"ftl": "ftl", "mine": Stepping(0.5, [0]), "wide": oc.WithRoom("macqueen", 3)}
    other = oc.compare(learners, [0, 1, 10, 11, 4, 5], oc.KMeansLoss(2), seeds=[2])
    with pytest.raises(oc.InputError, match=r"short trial of learner 'mine': '147\.318'"):
        saved.merge(other)


class Stepping:
    def __init__(self, step=None, start=(0, 0)):
        self.step = step
        self.centre = np.array(start, float)
        self.t = 0

    def predict(self):
        return [self.centre]

    def update(self, x):
        self.t += 1
        self.centre += (self.step or 1 / self.t) * (x - self.centre)


def batches(**settings):
    return MiniBatchKMeans(**{"n_clusters": 3} | settings)


def recipe(thing):
    return lambda **settings: lambda: thing(**settings)


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda **settings: partial(Stepping, **settings), {"step": 0.9}),
        (recipe(partial(Stepping, 0.1)), {"start": (1, 1)}),
        (batches, {"n_clusters": 2}),
        (recipe(oc.MacQueen), {"step": 0.9}),
    ],
)
def test_a_merge_does_not_pool_different_learners_of_one_name(make, change, tmp_path):
    def run(seed, **settings):
        return oc.compare({"a": make(**settings)}, X[:9], LOSS, seeds=[seed], order="shuffle")

    first = oc.Result.load(run(0).save(tmp_path))
    assert first.merge(run(1)).settings["seeds"] == [0, 1]
    with pytest.raises(oc.InputError, match="short trial of learner 'a'"):
        first.merge(run(1, **change))
