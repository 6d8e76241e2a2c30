"""The long games behind the findings on hedging. `make long-hedging` saves them."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import online_clustering as oc
from online_clustering import notebook
from online_clustering.adversaries import grid, worst_of

Games = dict[str, dict[str, Any]]

SEEDS = 10
HORIZONS = [10_000, 30_000, 100_000]
ON_A_LINE = ["three-point", "ballast", "grid-501"]
IN_THE_PLANE = ["circle", "grid-21x21"]
FEW_POINTS = ["counterexample", "three-point", "grid-41", "grid-5x5"]
NATURAL = ["WellSepGMM3", "IllSepGMM3", "WellSepGMM4", "digits", "mnist"]
PAIR = ["ftl", "hedged-leaders"]
THREE_POINTS = np.array([[0, 0], [0.5, 0], [1, 0]])


class Hidden:
    """The costliest of `traps` in one round of every `period`, and otherwise Gaussian noise."""

    def __init__(self, traps: np.ndarray, period: int, noise: float) -> None:
        self.trap, self.period, self.noise, self.t = worst_of(traps), period, noise, 0
        self.place = traps.min(axis=0) - 1
        self.box = oc.Box(self.place - 4 * noise, traps.max(axis=0))

    def send(self, model: Any, rng: np.random.Generator) -> ArrayLike:
        self.t += 1
        if self.t % self.period == 0:
            return self.trap.send(model)
        return self.place + self.noise * rng.normal(size=len(self.place)).clip(-4, 4)


class Turning:
    """Three points on a diameter of the unit circle, which turns once in 6,283 rounds."""

    box, t = oc.Box([-1, -1], [1, 1]), 0

    def send(self, model: Any) -> ArrayLike:
        self.t += 1
        points = np.outer([-1, 0, 1], [np.cos(self.t / 1000), np.sin(self.t / 1000)])
        return points[model.loss(points).argmax()]


def copies(points: np.ndarray, count: int) -> np.ndarray:
    return np.vstack([points + np.array([3 * (i % 4), 3 * (i // 4)]) for i in range(count)])


def sphere(count: int, d: int) -> np.ndarray:
    points = np.random.default_rng(0).normal(size=(count, d))
    return points / np.linalg.norm(points, axis=1, keepdims=True) / 2


INVENTED = {
    "a trap in 1 round of 200, in 10-D noise": (
        Hidden(np.pad(THREE_POINTS, [(0, 0), (0, 8)]), 200, 0.01),
        3,
    ),
    "a circle in 1 round of 10": (Hidden(sphere(200, 2), 10, 0.01), 4),
    "6 traps in 1 round of 3": (Hidden(copies(THREE_POINTS, 6), 3, 0.01), 13),
    "a sphere in 20-D": (worst_of(sphere(400, 20)), 4),
    "4 circles": (worst_of(copies(sphere(90, 2), 4)), 12),
    "20 traps": (worst_of(copies(THREE_POINTS, 20)), 40),
    "a 21 x 21 grid": (grid(21, d=2), 20),
    "a trap that turns": (Turning(), 2),
}


def named(name: str, learners: list[str], **options: Any) -> dict[str, Any]:
    return {"data": name, "learners": learners, "loss": oc.KMeansLoss(oc.named(name).k)} | options


def until(rounds: list[int]) -> dict[str, Any]:
    return {"horizon": rounds[-1], "rounds": rounds, "seeds": SEEDS}


def longest() -> Games:
    """line-hedge is not random, so it needs one seed. Its grid depends on the horizon."""
    ours = ["hedged-leaders"]
    adversaries = ON_A_LINE + IN_THE_PLANE
    games = {f"long, {name}": named(name, ours, **until(HORIZONS)) for name in adversaries}
    for name, floor in ("ballast", 1e-4), ("circle", 1e-3):
        loss = oc.MixtureLoss(3, "diagonal", floor)
        games[f"long, {name}, mixtures"] = named(name, ours, loss=loss, **until(HORIZONS[:2]))
    for name in ON_A_LINE:
        games |= {f"line, {name}, {T}": named(name, ["line-hedge"], horizon=T) for T in HORIZONS}
    return games


def duels() -> Games:
    """mwua-ftl takes quadratic time, so it meets only the adversaries with few points."""
    games = {name: named(name, [*PAIR, "mwua-ftl"]) for name in FEW_POINTS}
    games |= {name: named(name, PAIR) for name in ON_A_LINE[1:] + IN_THE_PLANE}
    return {f"duel, {name}": game | {"seeds": SEEDS} for name, game in games.items()}


def invented() -> Games:
    return {
        f"invented, {name}": {"data": adversary, "loss": oc.KMeansLoss(k)}
        | until([500, 2_000, 8_000])
        for name, (adversary, k) in INVENTED.items()
    }


def moving() -> Games:
    """The grid's size depends on the horizon, so each horizon is a game of its own."""
    angles = np.arange(8_000) * (np.pi + 2 * np.pi / 8_000)
    sources: dict[str, tuple[Any, int]] = {
        f"spiral, {T}": ("spiral", T) for T in (2_000, 8_000, 32_000)
    }
    sources["opposite points, 8000"] = np.c_[np.cos(angles), np.sin(angles)], 8_000
    sources["a trap that turns, 8000"] = Turning(), 8_000
    grid_alone = {"learners": {"grid": oc.GridMWUA(rate="adahedge")}}  # not random, so one seed
    games: Games = {}
    for name, (data, T) in sources.items():
        game = {"data": data, "horizon": T, "loss": oc.KMeansLoss(2)}
        games |= {f"moving, {name}": game | {"seeds": SEEDS}, f"grid, {name}": game | grid_alone}
    return games


def natural() -> Games:
    return {
        f"natural, {name}, {loss.title}": named(name, PAIR, loss=loss, seeds=SEEDS)
        for name in NATURAL
        for loss in (oc.KMeansLoss(oc.named(name).k), oc.MixtureLoss(oc.named(name).k))
    }


if __name__ == "__main__":
    study = oc.sweep(PAIR, longest() | duels() | invented() | natural() | moving(), jobs=-1)
    results = {label: result.thinned() for label, result in study.items()}
    figure = oc.Study(results).plot(columns=6, yscale="symlog")
    notebook.save(sys.argv[1], "hedging", figure, study.summary().T, results)
