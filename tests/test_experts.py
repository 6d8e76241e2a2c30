"""`GridMWUA` at both of its rates, against plain versions."""

import math
import pickle
from itertools import combinations, product

import numpy as np
import pytest

import online_clustering as oc

ADAHEDGE = oc.GridMWUA(rate="adahedge")


def grid_losses(points, k):
    """(rounds, experts), for the grid on the points' own box."""
    side = math.ceil(len(points) ** 0.25) + 1
    nodes = product(*np.linspace(points.min(axis=0), points.max(axis=0), side).T)
    experts = np.array(list(combinations(nodes, k)))
    return np.square(points[:, None, None] - experts).sum(axis=-1).min(axis=-1)


def plain_adahedge(losses):
    costs = np.zeros(losses.shape[1])
    gap = 0.0
    for loss in losses:
        if gap:
            eta = math.log(len(costs)) / gap
            chances = np.exp(-eta * (costs - costs.min()))
            chances /= chances.sum()
            mix_loss = -math.log(chances @ np.exp(-eta * loss)) / eta
        else:
            chances = (costs == costs.min()) / (costs == costs.min()).sum()
            mix_loss = (costs + loss).min() - costs.min()
        yield chances @ loss
        gap += chances @ loss - mix_loss
        costs += loss


@pytest.mark.parametrize(("stream", "k"), [("spiral", 2), ("tied-line", 2), ("WellSepGMM3", 1)])
def test_adahedge_pays_what_the_plain_version_does(stream, k):
    points = oc.named(stream).sample(200)
    expected = list(plain_adahedge(grid_losses(points, k)))
    assert oc.play(ADAHEDGE, points, oc.KMeansLoss(k))[k:] == pytest.approx(expected[k:])


def test_the_default_is_still_the_papers_rule():
    points = oc.streams.spiral().sample(200)
    losses = grid_losses(points, 2)
    eta = min(math.sqrt(8 * math.log(losses.shape[1]) / len(points)), 0.5)
    weights = np.cumprod(1 - eta * losses / np.square(np.ptp(points, axis=0)).sum(), axis=0)
    expected = (weights[1:-1] * losses[2:]).sum(axis=1) / weights[1:-1].sum(axis=1)
    assert oc.play(oc.GridMWUA(), points, oc.KMeansLoss(2))[2:] == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_adahedge_needs_no_scale(scale):
    points = oc.streams.spiral().sample(50)
    scaled = oc.play(ADAHEDGE, scale * points, oc.KMeansLoss(2)) / scale**2
    assert scaled == pytest.approx(oc.play(ADAHEDGE, points, oc.KMeansLoss(2)))


@pytest.mark.parametrize(("points", "k"), [([3] * 9, 2), ([0, 1, 2] * 3, 3)])
def test_adahedge_with_nothing_to_choose(points, k):
    assert not oc.play(ADAHEDGE, points, oc.KMeansLoss(k))[k:].any()


def test_the_rates_have_names_of_their_own():
    assert repr(oc.GridMWUA("AdaHedge")) == "GridMWUA(rate='adahedge')"
    assert pickle.loads(pickle.dumps(ADAHEDGE)) == ADAHEDGE != oc.GridMWUA()
    with pytest.raises(oc.InputError, match="did you mean 'adahedge'"):
        oc.GridMWUA("adahedg")
