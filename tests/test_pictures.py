"""Models over their points."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA

import online_clustering as oc
from online_clustering.app import explorer

DIGITS, IRIS = load_digits().data, load_iris().data


def test_the_digits_are_images_at_any_grey_scale():
    for X in DIGITS, DIGITS / 16:
        (image,) = oc.plot_model(X[:3], X, images=True).images
        assert image.get_array()[1:9, 11:19].ravel().tolist() == X[1].tolist()
        assert image.get_clim() == (0, X.max())


def test_rows_are_images_only_if_somebody_says_so():
    assert not oc.plot_model(None, DIGITS).images
    assert oc.plot_model(None, DIGITS - 8, images=True).images
    with pytest.raises(oc.InputError, match="3 columns make no square image"):
        oc.plot_model(None, IRIS[:, :3], images=True)


def test_wide_data_and_its_ellipses_are_drawn_on_the_principal_components():
    ax = oc.plot_model(oc.best_fit(IRIS, oc.MixtureLoss(1, "full", 1e-6)), IRIS)
    drawn, centre = (np.array(each.get_offsets()) for each in ax.collections)
    expected = PCA(2).fit_transform(IRIS)
    assert abs(drawn - centre) == pytest.approx(abs(expected))
    (ellipse,) = ax.patches
    assert sorted([ellipse.width, ellipse.height]) == pytest.approx(4 * expected.std(axis=0)[::-1])
    assert ax.get_xlabel() == "principal component 1 of 4"


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_the_view_holds_still_while_points_arrive(columns):
    early, late = (oc.plot_model(None, IRIS[:, :columns], seen=t) for t in (3, 150))
    assert early.get_xlim() == pytest.approx(late.get_xlim())


@pytest.mark.parametrize("points", [None, IRIS[:1]])
def test_a_single_wide_centre_can_be_drawn(points):
    assert np.isfinite(oc.plot_model(IRIS[:1], points).collections[-1].get_offsets()).all()


@pytest.mark.parametrize(
    ("data", "images"),
    [("digits", True), (oc.named("mnist-drift").in_order("shuffle"), True), (DIGITS, False)],
    ids=["digits", "shuffled", "array"],
)
def test_the_explorer_asks_the_source_whether_it_holds_images(monkeypatch, data, images):
    drawn = []
    monkeypatch.setattr(explorer, "render", lambda figure, *_, **__: drawn.append(figure))
    explorer._Explorer({"data": data}, {"macqueen": "macqueen"}, 2, 20)._picture()
    assert bool(drawn[0].axes[0].images) == images


def test_an_average_is_drawn_by_its_weights():
    weights = np.append(1.0, np.zeros(999))
    average = oc.Mixture(weights, np.arange(2000).reshape(-1, 2), np.ones(1000))
    assert {tuple(ellipse.center) for ellipse in oc.plot_model(average).patches} == {(0, 1)}


def test_points_that_all_but_coincide_share_a_bar():
    points = np.r_[2 + 1e-6 * np.arange(48), 0, 1]
    bars = oc.plot_model(None, points, seen=49).collections[0].get_segments()
    assert np.array(bars)[:, 1] == pytest.approx(np.array([[0, 1], [2, 48]]), abs=1e-4)
