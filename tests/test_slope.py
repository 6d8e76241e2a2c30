"""`predicted_slope` against cases worked out by hand, finite differences, and saved runs."""

import math

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import ndtri, softmax

import online_clustering as oc
from online_clustering import notebook

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def shuffled(points):
    return np.random.default_rng(0).permutation(points)


def evenly(count):
    """The uniform distribution on [0, 1], without the noise of a sample."""
    return shuffled((np.arange(count) + 0.5) / count)


def assert_refused(data, loss, cause):
    with pytest.raises(oc.InputError, match=cause):
        oc.predicted_slope(data, loss)


def test_one_centre_gives_the_total_variance():
    X = normal(500, 3) * [1, 2, 3]
    assert oc.predicted_slope(X, oc.KMeansLoss(1)) == pytest.approx(X.var(axis=0).sum())


def test_clusters_that_do_not_touch_add_their_variances_whatever_their_sizes():
    small = normal(100, 2) + 50
    large = 2 * normal(900, 2)
    slope = oc.predicted_slope(shuffled(np.r_[small, large]), oc.KMeansLoss(2))
    assert slope == pytest.approx(small.var(axis=0).sum() + large.var(axis=0).sum())


@pytest.mark.parametrize("k", [2, 3, 5])
def test_the_uniform_line(k):
    """H / diag(2 P) has the eigenvalues sin^2(m pi / 2k), whose inverses add to (2k^2 + 1) / 3."""
    slope = oc.predicted_slope(evenly(30_000), oc.KMeansLoss(k))
    assert slope == pytest.approx((2 * k**2 + 1) / (36 * k**2), rel=0.01)


def test_a_uniform_stream_gives_a_sixteenth():
    class Uniform(oc.Stream):
        box = oc.Box(0, 1)

        def draw(self, horizon, rng):
            return rng.random(horizon)

    assert oc.predicted_slope(Uniform(), oc.KMeansLoss(2)) == pytest.approx(1 / 16, rel=0.03)


def test_a_gaussian_cut_in_two():
    """The centres are +-c, with c^2 = 2 / pi. So H has the eigenvalues 1 and 1 - c^2."""
    slope = oc.predicted_slope(ndtri(evenly(20_000)), oc.KMeansLoss(2))
    assert slope == pytest.approx(2 - 2 / math.pi, rel=0.01)


def test_a_rectangle_whose_boundary_can_tilt():
    """On 2 x 1, cut in two squares: the line's 4/16, then 1/12 and (1/12) / (1 - 1/6) across."""
    X = np.random.default_rng(0).random((100_000, 2)) * [2, 1]
    expected = 1 / 4 + 1 / 12 + 1 / 10
    assert oc.predicted_slope(X, oc.KMeansLoss(2)) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("covariance", ["spherical", "diagonal", "full"])
def test_one_gaussian_above_the_floor_and_on_it(covariance):
    X = evenly(2_000)  # of variance 1/12 and kurtosis 9/5
    free = oc.predicted_slope(X, oc.MixtureLoss(1, covariance, 0.01))
    pressed = oc.predicted_slope(X, oc.MixtureLoss(1, covariance, 0.5))
    assert [free, pressed] == pytest.approx([(9 / 5 + 1) / 4, 1 / 12], rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("covariance", "m"), [("spherical", 11), ("diagonal", 14), ("full", 17)])
def test_a_true_mixture_gives_half_its_parameters(covariance, m):
    X = oc.streams.well_sep_gmm3().sample(30_000)
    assert oc.predicted_slope(X, oc.MixtureLoss(3, covariance)) == pytest.approx(m / 2, rel=0.03)


def by_finite_differences(losses, start, h=1e-3):
    """tr(H^-1 S) / 2 by its definition, for a function from parameters to each point's loss."""
    best = minimize(lambda theta: losses(theta).mean(), start, tol=1e-7).x
    steps = h * np.eye(len(best))

    def gradients(theta):
        return np.array([losses(theta + e) - losses(theta - e) for e in steps]) / (2 * h)

    H = [(gradients(best + e) - gradients(best - e)).mean(axis=1) / (2 * h) for e in steps]
    return np.trace(np.linalg.solve(H, np.cov(gradients(best), bias=True))) / 2


@pytest.mark.parametrize("covariance", ["spherical", "diagonal", "full", "full, on the floor"])
def test_a_wrong_mixture_that_overlaps_agrees_with_finite_differences(covariance, monkeypatch):
    monkeypatch.setattr("online_clustering.slope.RIVALS", 0)  # so few points leave one in the race
    rng = np.random.default_rng(0)
    left = rng.laplace(size=(500, 2)) @ [[0.7, 0.3], [0, 0.4]]
    right = rng.laplace(size=(1_000, 2)) @ [[0.8, -0.4], [0, 0.3]] + [4, 0]
    X = shuffled(np.r_[left, right])
    floor = 0.5 if "floor" in covariance else 1e-3  # above the lesser variance of each

    def variances(numbers):
        if covariance == "spherical":
            return np.exp(numbers[0])
        if covariance == "diagonal":
            return np.exp(numbers)
        turn = expm(numbers[0] * np.array([[0, -1], [1, 0]]))
        return turn * [*np.exp(numbers[1:]), floor][:2] @ turn.T

    def losses(theta):
        spreads = [variances(numbers) for numbers in theta[5:].reshape(2, -1)]
        return oc.Mixture(softmax([0, theta[0]]), theta[1:5].reshape(2, 2), spreads).loss(X)

    loss = oc.MixtureLoss(2, covariance.partition(",")[0], floor)
    best = oc.best_fit(X, loss)  # only a start, but in the right valley
    own = {"spherical": [0] * 2, "full": [0, 0, -1] * 2, "full, on the floor": [0, 0.3] * 2}
    spreads = own.get(covariance) or np.log(best.variances).ravel()
    start = np.r_[np.diff(np.log(best.weights)), best.means.ravel(), spreads]
    expected = by_finite_differences(losses, start)
    assert oc.predicted_slope(X, loss) == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["WellSepGMM3", "WellSepGMM4"])
@pytest.mark.parametrize("experiment", ["fig1", "fig3", "fig4"])
def test_it_predicts_the_last_decade_of_the_saved_runs(experiment, stream):
    result = notebook.saved(experiment)[stream]
    regret = result.to_frame().groupby("t").regret.mean()
    measured = (regret[10_000] - regret[1_000]) / math.log(10)
    points = oc.named(stream).sample(50_000)
    assert oc.predicted_slope(points, result.loss) == pytest.approx(measured, rel=0.05)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-120, 0), (1e130, -1e133)])
def test_offsets_scales_and_constant_columns_change_only_the_units(scale, offset):
    X = oc.streams.well_sep_gmm3().sample(200)
    moved = np.c_[X, np.ones(len(X))] * scale + offset
    original = moved.copy()
    slope = oc.predicted_slope(moved, oc.KMeansLoss(3)) / scale**2
    assert slope == pytest.approx(oc.predicted_slope(X, oc.KMeansLoss(3)), rel=1e-4)
    for covariance in "diagonal", "full":
        slope = oc.predicted_slope(moved, oc.MixtureLoss(1, covariance, 1e-3 * scale**2))
        plain = oc.predicted_slope(X, oc.MixtureLoss(1, covariance, 1e-3))
        assert slope == pytest.approx(plain, rel=1e-3)
    assert (moved == original).all()


@pytest.mark.parametrize(
    ("values", "loss", "expected"),
    [
        ([7], oc.KMeansLoss(2), 0),
        ([7], oc.MixtureLoss(2), 0),
        ([0, 1], oc.KMeansLoss(3), 0),
        ([0, 1, 5], oc.KMeansLoss(2), 1 / 4),
        ([0, 1, 1], oc.MixtureLoss(3, variance_floor=1e-3), 1 / 2),  # one weight is free
        ([0, 1], oc.MixtureLoss(2, variance_floor=1), 1 / 8),  # one Gaussian, on the floor
    ],
    ids=str,
)
def test_few_distinct_points_and_spare_clusters(values, loss, expected):
    points = shuffled(np.repeat(values, 100))
    assert oc.predicted_slope(points, loss) == pytest.approx(expected, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize(
    ("stream", "loss"),
    [
        ("tied-line", oc.KMeansLoss(2)),
        ("tied-square", oc.KMeansLoss(3)),
        ("tied-square", oc.MixtureLoss(3, "spherical")),
    ],
    ids=str,
)
def test_ties_are_named(stream, loss):
    assert_refused(oc.named(stream).sample(10_000), loss, "different optima")


def test_a_rival_that_is_clearly_worse_is_no_tie():
    points = shuffled(np.repeat([0, 0.5, 1], [3_000, 3_000, 3_600]))
    assert oc.predicted_slope(points, oc.KMeansLoss(2)) == pytest.approx(1 / 16)


def test_a_flat_hessian_is_named():
    """On the uniform line its least eigenvalue is sin^2(pi / 2k), and there is one optimum."""
    assert_refused(evenly(30_000), oc.KMeansLoss(8), "singular")
    assert_refused(oc.streams.ill_sep_gmm3().sample(50_000), oc.KMeansLoss(3), "singular")


@pytest.mark.parametrize("values", [11, 21])
def test_rounded_points_at_a_boundary_are_named(values):
    """Of an odd number of values the middle one can join either side, which is a tie."""
    assert_refused(shuffled(np.arange(110_000) % values), oc.KMeansLoss(2), "rounded")


@pytest.mark.parametrize(("values", "slope"), [(10, 2 + 2), (1_000, 1_000**2 / 16)])
def test_rounding_that_leaves_the_boundary_empty_or_dense_does_no_harm(values, slope):
    points = shuffled(np.arange(110_000) % values)
    assert oc.predicted_slope(points, oc.KMeansLoss(2)) == pytest.approx(slope, rel=0.02)


def test_a_doubt_about_the_table_is_raised_once():
    with pytest.warns(UserWarning, match="decides what k-means finds") as caught:
        oc.predicted_slope(normal(400, 2) * [1e6, 1e-3], oc.KMeansLoss(1))
    assert len(caught) == 1


def test_order_is_named():
    assert_refused(np.sort(evenly(10_000)), oc.KMeansLoss(2), "independent.*shuffle")
    assert_refused(oc.streams.drift().sample(30_000), oc.KMeansLoss(1), "independent")


@pytest.mark.parametrize(
    ("data", "loss", "cause"),
    [
        ("three-point", oc.KMeansLoss(2), "adversary"),
        (normal(59, 2), oc.KMeansLoss(3), "59 points are too few.*needs 60"),
        (normal(100, 20), oc.MixtureLoss(1, "full"), "too few.*needs 231"),
        ("digits", oc.MixtureLoss(10, "full"), "21,450 parameters"),
        ("WellSepGMM3", oc.KMeansLoss(101), "k = 101"),
        ("WellSepGMM3", "kmeans", "the loss must be"),
        ([0, np.nan], oc.KMeansLoss(1), "NaN|missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, loss, cause):
    assert_refused(data, loss, cause)
