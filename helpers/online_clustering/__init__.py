"""A runnable study of regret in online clustering. docs/reference.md lists the public names."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import adversaries, streams
from .catalogue import named
from .checks import InputError
from .game import Game
from .learners.adapters import FromRiver, FromSklearn
from .learners.average import BayesAverage
from .learners.baselines import MacQueen, MiniBatch, River
from .learners.experts import MWUAFTL, GridMWUA
from .learners.ftl import FTL, FTPL, FTRL
from .learners.hedged import HedgedLeaders
from .learners.line_hedge import LineHedge
from .learners.refit import RefitFTL
from .learners.room import WithRoom
from .learners.stepwise import StepwiseEM
from .models import Box, Centres, Lottery, Mixture
from .objectives import KMeansLoss, MixtureLoss
from .reading import Table, read
from .regret.compare import compare, sweep
from .regret.record import Recording, best_fit, play, record
from .results.result import Result
from .results.study import Study
from .slope import predicted_slope
from .streams import Stream

if TYPE_CHECKING:
    from .app.explorer import explore
    from .estimators import OnlineGaussianMixture, OnlineKMeans
    from .results.pictures import plot_model
    from .results.plots import plot_regret

# matplotlib and scikit-learn take seconds to import, which workers need not pay.
_LAZY = {
    "OnlineGaussianMixture": "estimators",
    "OnlineKMeans": "estimators",
    "explore": "app.explorer",
    "plot_model": "results.pictures",
    "plot_regret": "results.plots",
}

__all__ = [
    "FTL", "FTPL", "FTRL", "MWUAFTL", "BayesAverage", "Box", "Centres", "FromRiver", "FromSklearn",
    "Game", "GridMWUA", "HedgedLeaders", "InputError", "KMeansLoss", "LineHedge", "Lottery",
    "MacQueen", "MiniBatch", "Mixture", "MixtureLoss", "OnlineGaussianMixture", "OnlineKMeans",
    "Recording", "RefitFTL", "Result", "River", "StepwiseEM", "Stream", "Study", "Table",
    "WithRoom", "adversaries", "best_fit", "compare", "explore", "named", "play", "plot_model",
    "plot_regret", "predicted_slope", "read", "record", "streams", "sweep",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
