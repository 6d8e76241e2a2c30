"""AdaHedge gives each expert the odds exp(-cost / temperature), and tunes the temperature itself.

The mix loss of a round is the rise in a soft minimum of the experts' costs. The mixability gap is
how much more than that the learner paid. The temperature is the sum of the gaps over ln N, for N
experts. So it stays near 0, which is FTL, until following the leader has proved costly.
"""

import math

import numpy as np

from ..checks import Floats
from ..numerics.jit import kernel
from ..numerics.ties import TIE


@kernel
def warmed(temperature: float, paid: float, mix_loss: float, log_experts: float) -> float:
    """Return the temperature after a round, raised by that round's mixability gap over ln N."""
    return temperature + max(paid - mix_loss, 0.0) / log_experts


@kernel
def chances_of(costs: Floats, temperature: float) -> Floats:
    """Odds exp(-cost / temperature). At temperature 0, even odds among the cheapest."""
    chances = np.empty(len(costs))
    least = costs.min()
    for m in range(len(costs)):
        if temperature > 0:
            chances[m] = math.exp((least - costs[m]) / temperature)
        else:
            chances[m] = costs[m] <= least * (1 + TIE)
    chances /= chances.sum()
    return chances


@kernel
def hedge(
    costs: Floats, losses: Floats, temperature: float, log_experts: float, chances: Floats
) -> float:
    """Fill in the `chances` of each round, and return the temperature after the last."""
    for t in range(len(costs)):
        paid = 0.0
        for m, chance in enumerate(chances_of(costs[t], temperature)):
            chances[t, m] = chance
            paid += chance * losses[t, m]
        # The mix loss is the rise of a soft minimum of the costs, had each member kept its model.
        mix_loss = _soft_min(costs[t] - costs[t].min() + losses[t], temperature)
        mix_loss -= _soft_min(costs[t] - costs[t].min(), temperature)
        temperature = warmed(temperature, paid, mix_loss, log_experts)
    return temperature


@kernel
def _soft_min(values: Floats, temperature: float) -> float:
    least = values.min()
    total = 0.0
    if temperature == 0:
        return least
    for value in values:
        total += math.exp((least - value) / temperature)
    return least - temperature * math.log(total)
