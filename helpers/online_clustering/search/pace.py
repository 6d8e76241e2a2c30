"""How fast the leader moves, and so how soon it must be visited again, by a search or a chase.

On shuffled data it hardly moves, and an old leader predicts as well as a new one. In ordered data
the latest points all pull one way, and every round of delay costs regret. Gains are in units of the
ledger's `slope`, so one set of numbers serves every loss and scale.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..numerics.ties import WORTH_MOVING
from .stream import Desk, has_moved

SURGE = 0.5  # the most that one visit adds to the slope, or an outlier would blunt it for good
NOTICEABLE = 0.5  # standard errors of order: above it the visits come closer, below it apart
DOUBT = 2  # more of them while visits are rare, or chance alone would start a chase
BURST = 30  # visits that can be saved up for a sudden change
SPARE = 1.5  # planned visits are this many times rarer than affordable, so that some are saved
RECENT = 128  # rounds that are remembered, to show where the latest points fall


def latest(desk: Desk, t: int) -> Ints:
    """The atoms of the latest rounds since the last visit."""
    return desk.recent[np.arange(max(int(desk.ledger[0]["visited"]), t - RECENT), t) % RECENT]


def order(ledger: np.void, labels: NDArray[np.int16], counts: Floats, rows: Ints, k: int) -> float:
    """How unlike shuffled data the latest rounds are, in standard errors. Either the leader keeps
    beating the anchor, or some clusters get more than their share of the atoms `rows`."""
    pull = ledger["lead"] / ledger["unit"] / (math.sqrt(ledger["squares"]) + WORTH_MOVING)
    shares = np.bincount(labels, counts, k) / counts.sum()
    gaps = np.bincount(labels[rows], minlength=k) / len(rows) - shares
    chi_squared = (gaps[shares > 0] ** 2 / shares[shares > 0]).sum() * len(rows)
    return max(pull, (chi_squared - k) / math.sqrt(2 * k))


def plan(ledger: np.void, t: int, price: float, clock: int, order: float, cost: float) -> None:
    """Plan the next visit. The least cost was `cost` before this one, and searches come every
    `clock` rounds anyway. Visits are on average `price` rounds apart at least."""
    mass = ledger["old_mass"] + ledger["new_mass"]
    regret = max(ledger["anchor_cost"] - ledger["lead"] - cost, 0.0)
    regret = min(regret, SURGE * ledger["slope"] or math.inf)
    ledger["slope"] = ledger["slope"] * ledger["old_mass"] / mass + regret
    # A search that cuts a gap short says nothing of the pace.
    gap = t - ledger["visited"] if has_moved(ledger, cost) else min(ledger["gap"], clock)
    gap *= 2 ** min(max(NOTICEABLE + DOUBT * gap / clock - order, -2), 1)
    ledger["gap"] = gap = max(gap, SPARE * price, 1)
    ledger["chase_due"] = t + round(gap) if 2 * gap < clock else math.inf
    ledger["earliest"] = max(min(ledger["earliest"], t), t - BURST * price) + price


def restart(ledger: np.void, t: int, cost: float, mass: float) -> None:
    """A new anchor has this cost, on points of this weight."""
    ledger["visited"] = t
    ledger["anchor_cost"], ledger["unit"] = cost, cost or 1.0
    ledger["old_mass"] = mass
    ledger["new_mass"] = ledger["lead"] = ledger["squares"] = 0.0
