"""The sampler behind bayes-average, held to the exact average, and its fallback."""

import math

import numpy as np
import pytest

import online_clustering as oc
from online_clustering.learners import gibbs
from online_clustering.learners.particles import Particles, prior_on
from online_clustering.plain_average import Prior, log_evidence

THREE_POINTS = np.array([[0.0], [0.5], [1.0]])
FEW = np.random.default_rng(0).random((7, 2)) * [1, 3]


def sample(size, k, sides, floor, is_spherical=False):
    box = oc.Box(0 * sides, sides)
    prior = prior_on(box, np.full(len(sides), floor), is_spherical)
    return Particles(size, k, prior, box.lower, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("X", "prior"),
    [
        (THREE_POINTS[[0, 1, 2, 2, 0, 1, 0, 0, 2, 1]], Prior(2, np.ones(1), 1e-3)),
        (FEW, Prior(3, np.array([1.0, 3.0]), 1e-2)),
        (FEW, Prior(2, np.array([1.0, 3.0]), 1e-2, is_spherical=True)),
        (FEW[[0] * 6 + [1]], Prior(1, np.array([1.0, 3.0]), 0.5)),
    ],
)
def test_a_large_sample_pays_what_the_exact_average_does(X, prior):
    particles = sample(2**14, *prior)
    paid = sum(particles.observe(x[None]).item() for x in X)
    assert paid == pytest.approx(-log_evidence(prior, X), abs=0.2)


def test_labels_fall_as_the_responsibilities_say():
    rng = np.random.default_rng(0)
    X, counts = rng.random((300, 2)), rng.choice([1, 1, 2, 50], 300)
    mixture = oc.Mixture([0.2, 0.3, 0.5], rng.random((3, 2)), 0.01 + rng.random((3, 2)) / 10)
    draws = gibbs.Draws(*(np.array([array] * 2000) for array in mixture.arrays()))
    tallies, parts = gibbs.Tallies(*map(np.zeros_like, draws)), np.zeros((2000, gibbs.PARTS))
    gibbs.label(draws, X, counts, tallies, parts, rng)
    shares, gaps = mixture.responsibilities(X) * counts[:, None], X[:, None] - mixture.means
    assert (tallies.mass.sum(axis=1) == counts.sum()).all()
    assert tallies.mass.mean(axis=0) == pytest.approx(shares.sum(axis=0), rel=0.01)
    for tally, power in (tallies.sums, 1), (tallies.squares, 2):
        expected = np.einsum("ij,ijc->jc", shares, gaps**power)
        assert tally.mean(axis=0) == pytest.approx(expected, rel=0.02, abs=1)
    assert -parts.sum(axis=1) == pytest.approx(counts @ (mixture.loss(X) - math.log(2 * math.pi)))


def test_the_sampler_alone_keeps_the_modes_that_an_adversary_needs():
    particles, sent, paid = sample(128, 2, np.ones(1), 1e-4), [], 0.0
    for _ in range(2000):
        densities = np.exp(particles.log_weights - particles.stack.loss(THREE_POINTS)).sum(axis=1)
        sent.append(THREE_POINTS[densities.argmin()])
        paid += particles.observe(sent[-1][None]).item()
    best = oc.best_fit(np.array(sent), oc.MixtureLoss(2, variance_floor=1e-4))
    assert 0 < paid - best.loss(np.array(sent)).sum() < 35


@pytest.mark.parametrize("data", ["spiral", "WellSepGMM3"])
def test_a_sampler_that_never_moves_costs_at_most_ln_2(data, monkeypatch):
    monkeypatch.setattr(gibbs, "redraw", lambda *_: None)
    ours, theirs = (
        oc.play(learner, data, oc.MixtureLoss(3), horizon=400).cumsum()
        for learner in (oc.BayesAverage(size=8), "hedged-leaders")
    )
    assert (ours <= theirs + math.log(2) + 1e-9).all()


def test_under_attack_it_is_the_sampler_that_plays():
    game = oc.Game(oc.MixtureLoss(2), oc.Box(0, 1), 200)
    player = oc.BayesAverage(size=64).start(game, np.random.default_rng(0))
    for t in range(200):
        player.update(THREE_POINTS[player.predict().loss(THREE_POINTS).argmax() if t > 1 else t])
    assert player.predict().weights[: 2 * 64].sum() > 0.99


@pytest.mark.parametrize(
    ("change", "floor"),
    [
        (lambda X: X * [1, 0], None),
        (lambda X: X * 0, None),
        (lambda X: X + 1e12, None),
        (lambda X: X * [1e-60, 1e60], None),
        (lambda X: X.round(), 1e-90),
        (lambda X: X, 1e6),
    ],
)
@pytest.mark.filterwarnings("ignore:Read data")
def test_awkward_numbers_keep_it_within_ln_2_of_its_fallback(change, floor):
    X, loss = change(np.random.default_rng(0).random((40, 2))), oc.MixtureLoss(2, "diagonal", floor)
    ours = oc.record(oc.BayesAverage(size=16), X, loss, rounds=range(40))
    assert ours.losses == pytest.approx([m.loss(x)[0] for m, x in zip(ours.models, X, strict=True)])
    theirs = oc.play("hedged-leaders", X, loss).sum()
    assert ours.losses.sum() <= theirs + math.log(2) + 1e-9 * abs(theirs)


@pytest.mark.parametrize(
    ("data", "loss", "reason"),
    [
        ("tied-line", oc.KMeansLoss(2), "mixtures only"),
        ("tied-square", oc.MixtureLoss(2, "full"), "spherical and diagonal covariances only"),
        ("mnist", oc.MixtureLoss(10), r"too long.*size=127"),
    ],
)
def test_it_says_what_it_cannot_play(data, loss, reason):
    with pytest.raises(oc.InputError, match=reason):
        oc.compare("bayes-average", data, loss)
