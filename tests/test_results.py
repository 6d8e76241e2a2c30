"""Tables and figures."""

import io

import matplotlib.pyplot as plt
import pandas as pd
import pytest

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
    assert "/ 784" in ax.get_ylabel()
    plt.close()
