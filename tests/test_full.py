"""Full covariances against plain versions of the same steps."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import IRIS, absorbed, clip, densities

import online_clustering as oc
from online_clustering.search import em
from online_clustering.search.points import Points


def test_iris():
    assert oc.best_fit(IRIS, oc.MixtureLoss(3, "full", 1e-3)).loss(IRIS).sum() <= 180.19


@pytest.mark.parametrize("floor", [1e-3, 0.1])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_one_component_is_the_closed_form(floor, offset):
    right = multivariate_normal(IRIS.mean(0), clip(np.cov(IRIS.T, bias=True), floor))
    result = oc.compare("ftl", IRIS + offset, oc.MixtureLoss(1, "full", floor))
    assert result.exact
    assert result.to_frame().best_loss.iloc[-1] == pytest.approx(
        -right.logpdf(IRIS).sum(), rel=1e-6
    )


@pytest.mark.parametrize("prior_mass", [0, 1.5])
def test_em_steps_and_incremental_em(prior_mass):
    loss, box = oc.MixtureLoss(3, "full", 0.05), oc.Box(IRIS.min(0), IRIS.max(0))
    family, points = loss.family(box, prior_mass), Points(4)

    def m_step(X, shares):
        mass, prior = shares.sum(0), prior_mass * np.diag(loss.prior_variances(box))
        means = shares.T @ X / mass[:, None]
        scatter = np.einsum("ij,ija,ijb->jab", shares, X[:, None] - means, X[:, None] - means)
        mass = mass + prior_mass
        return mass / mass.sum(), means, clip((scatter + prior) / mass[:, None, None], 0.05)

    points.extend(IRIS[:140])
    labels = np.arange(140) // 47
    pool, shares = family.start(points, labels), np.eye(3)[labels]
    for _ in range(3):
        em.step(pool, 0, points.arrays, family.rules)
        odds = densities(IRIS[:140], *m_step(IRIS[:140], shares))
        shares = odds / odds.sum(1, keepdims=True)
    log = absorbed(family, points, pool, IRIS[140:])
    for t in range(140, 150):
        odds = densities(IRIS[t], *m_step(IRIS[:t], shares))
        assert log[1, t - 140, 0] + family.least_loss == pytest.approx(-np.log(odds.sum()))
        shares = np.vstack([shares, odds / odds.sum()])
    model = family.model(pool, 0, 0.0)
    for got, want in zip(model.arrays(), m_step(IRIS, shares), strict=True):
        assert got == pytest.approx(want, abs=1e-8)
    assert model.loss(IRIS) == pytest.approx(-np.log(densities(IRIS, *model.arrays()).sum(1)))


def test_on_a_line_full_is_diagonal():
    x = IRIS[::3, 2]
    full, diagonal = (oc.play("ftl", x, oc.MixtureLoss(2, kind)) for kind in ("full", "diagonal"))
    assert full == pytest.approx(diagonal, abs=1e-3)


def test_a_needle_stays_above_the_floor_and_the_price_is_pointed_out():
    needle = np.random.default_rng(0).normal(size=(30, 1)) * [1e6, 2e6, 3e6]
    loss = oc.MixtureLoss(1, "full", 1e-9)
    for learner in "ftl", "stepwise-em":
        with pytest.warns(UserWarning, match="clipped above variance_floor"):
            run = oc.record(learner, needle, loss, rounds=range(1, 30))
        assert min(np.linalg.eigvalsh(model.variances).min() for model in run.models) >= 1e-9
    with pytest.warns(UserWarning, match="clipped above variance_floor"):
        assert not oc.compare("ftl", needle, loss).exact
    with pytest.warns(UserWarning, match="clipped above variance_floor"):
        oc.OnlineGaussianMixture(covariance_type="full", variance_floor=1e-9).fit(needle)


@pytest.mark.parametrize(
    ("covariance", "kind", "cause"),
    [
        ([[1, 0.999], [0.999, 1]], "full", "below variance_floor"),
        ([[1, 2], [2, 1]], "full", "eigenvalue"),
        ([[1, 0.5], [0, 1]], "full", "symmetric"),
        ([[1, 0.5], [0.5, 1]], "diagonal", "the loss is diagonal"),
    ],
)
def test_an_illegal_covariance_is_refused(covariance, kind, cause):
    with pytest.raises(oc.InputError, match=cause):
        oc.MixtureLoss(1, kind, 0.01).admit(oc.Mixture([1], [[0, 0]], [covariance]), 2)


def test_the_limit_on_columns():
    assert len(oc.play("ftl", np.eye(128)[:4], oc.MixtureLoss(2, "full"))) == 4
    with pytest.raises(oc.InputError, match="up to 128 columns"):
        oc.play("ftl", "mnist", oc.MixtureLoss(2, "full"))
    with pytest.raises(oc.InputError, match="up to 128 columns"):
        oc.OnlineGaussianMixture(covariance_type="full").fit(np.eye(129))


def test_an_ellipse_leans_with_its_covariance():
    model = oc.Mixture([1], [[0, 0]], [[[2.5, 1.5], [1.5, 2.5]]])
    (ellipse,) = oc.plot_model(model).patches
    edge = ellipse.get_patch_transform().transform([[1, 0], [0, 1], [0.6, 0.8]])
    assert model.loss(edge) - model.loss([0, 0]) == pytest.approx(2)  # two sigmas out
