"""Regret on axes."""

import io
from itertools import combinations

import matplotlib.pyplot as plt
import pytest
from support import T, made_up

import online_clustering as oc


def test_the_plot_shows_the_median_and_the_band(result):
    ax = oc.plot_regret(result, learners=["NA"])
    curves = result.to_frame().query("learner == 'NA'").groupby("t").regret
    assert ax.lines[0].get_ydata() == pytest.approx(curves.median())
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == curves.quantile(0.95).max()
    plt.close()


def test_mnist_is_divided_in_figures_only():
    result = oc.compare("macqueen", "mnist", oc.KMeansLoss(10), horizon=12)
    ax = oc.plot_regret(result)
    assert 784 * ax.lines[0].get_ydata() == pytest.approx(result.to_frame().regret)
    assert ax.get_ylabel() == "regret / 784\n(squared distance per pixel)"
    plt.close()


def test_a_studys_table_and_figure_each_say_their_unit(other):
    mnist = oc.compare("macqueen", "mnist", oc.KMeansLoss(10), horizon=12)
    study = oc.Study({"images": mnist, "line": other})
    for text in repr(study), study._repr_html_(), study.to_latex():
        assert "images: the unit is squared distance, which figures divide by the 784" in text
        assert "line: the unit is nats." in text
    assert "divide by the 784" in repr(mnist)
    assert mnist.to_latex().startswith("% The unit is squared distance, which figures divide by")
    broken = oc.Study({"two\nlines": mnist, "line": other}).to_latex().partition("\\begin")[0]
    assert [line[0] for line in broken.splitlines()] == ["%"] * 3
    labels = [ax.get_ylabel() for ax in study.plot().axes]
    assert labels == ["regret / 784\n(squared distance per pixel)", "regret (nats)"]


X, LOSS = oc.streams.well_sep_gmm3().sample(120), oc.KMeansLoss(3)


def test_a_panel_says_if_the_baseline_did_not_play():
    games = {"a": {"loss": LOSS}, "b": {"loss": oc.MixtureLoss(2)}}
    study = oc.sweep(["ftl", "macqueen"], games, data=X[:9], skip_unfit=True)
    assert study.plot(against="macqueen").axes[1].texts[0].get_text() == "macqueen did not play"


def look(line):
    return line.get_color(), line._unscaled_dash_pattern


def test_a_learner_has_one_look_in_all_panels():
    study = oc.Study(a=made_up({"x": [1], "$y^{$": [2]}), b=made_up({"$y^{$": [2], "z": [3]}))
    figure = study.plot()
    (x, y), (same, z) = ([look(line) for line in ax.lines] for ax in figure.axes)
    assert y == same
    assert all(a != b for p, q in combinations([x, y, z], 2) for a, b in zip(p, q, strict=True))
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["x", "$y^{$", "z"]
    figure.savefig(io.BytesIO())  # unbalanced mathtext would raise here


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_the_legend_is_off_the_data_and_on_the_figure(layout):
    figure, ax = plt.subplots(layout=layout)
    oc.plot_regret(made_up({f"learner {i}": [i] for i in range(7)}), ax)
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1


def test_the_plots_of_the_difference_and_of_regret_per_round():
    result = made_up({"base": [T] * 3, "mine": [2 * T, 3 * T, 7 * T]})
    ax = oc.plot_regret(result, against="base")
    assert ax.lines[0].get_ydata() == pytest.approx(3 * T)
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(result.against("base").high["mine"])
    assert oc.plot_regret(result, per_round=True).lines[1].get_ydata() == pytest.approx(3)
