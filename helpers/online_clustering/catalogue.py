"""Every learner, stream and adversary that has a name. The command line, the explorer, the
tournament and the contract tests all take theirs from here."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from . import adversaries, streams
from .checks import one_of
from .game import Learner, Source
from .learners import average, baselines, experts, hedged, line_hedge, refit, stepwise
from .learners import ftl as leaders
from .learners.adapters import ForeignLearner

LEARNERS: dict[str, Callable[..., Learner]] = {
    "ftl": leaders.FTL,
    "bounded-ftl": partial(leaders.FTL, memory=1_000),
    "ftrl": leaders.FTRL,
    "ftpl": leaders.FTPL,
    "hedged-leaders": hedged.HedgedLeaders,
    "bayes-average": average.BayesAverage,
    "line-hedge": line_hedge.LineHedge,
    "mwua-ftl": experts.MWUAFTL,
    "grid-mwua": experts.GridMWUA,
    "macqueen": baselines.MacQueen,
    "stepwise-em": stepwise.StepwiseEM,
    "minibatch": baselines.MiniBatch,
    "river": baselines.River,
}
STREAMS: dict[str, Callable[[], Source]] = {
    "WellSepGMM3": streams.well_sep_gmm3,
    "IllSepGMM3": streams.ill_sep_gmm3,
    "WellSepGMM4": streams.well_sep_gmm4,
    "mnist": streams.mnist,
    "digits": streams.digits,
    "drift": streams.drift,
    "mnist-drift": streams.mnist_drift,
    "tied-line": streams.tied_line,
    "tied-square": streams.tied_square,
    "spiral": streams.spiral,
}
ADVERSARIES: dict[str, Callable[[], Source]] = {
    "counterexample": adversaries.counterexample,
    "three-point": adversaries.three_point,
    "grid-41": adversaries.grid,
    "grid-5x5": lambda: adversaries.grid(5, d=2),
    "ballast": adversaries.ballast,
    "grid-501": lambda: adversaries.grid(501, k=2),
    "circle": adversaries.circle,
    "grid-21x21": lambda: adversaries.grid(21, d=2, k=6),
}
# Menus and tournaments leave out mnist-70k, which needs a download, and refit-ftl, which is slow.
SOURCES = STREAMS | {"mnist-70k": streams.mnist_70k} | ADVERSARIES
ALL_LEARNERS = LEARNERS | {"refit-ftl": refit.RefitFTL}
BUILT_IN = {type(make()) for make in ALL_LEARNERS.values()}


class Predicts(Protocol):
    """A user's learner, which also has `update(x)`, or a model of scikit-learn."""

    def predict(self, *args: Any, **kwargs: Any) -> object: ...


class LearnsOne(Protocol):
    """A model of river."""

    def learn_one(self, x: dict[int, float], /) -> object: ...


# A name, one of our learners, a user's object, or a class or function that makes one.
LearnerLike = str | Learner | Predicts | LearnsOne | Callable[..., object]


def as_learner(thing: LearnerLike) -> Learner:
    """One of our learners as it is, and anything else wrapped so that each run plays a copy."""
    if isinstance(thing, str):
        return ALL_LEARNERS[one_of("learner", thing, ALL_LEARNERS)]()
    if isinstance(thing, Learner) and type(thing) in BUILT_IN:
        return thing
    return thing() if isinstance(thing, type) and thing in BUILT_IN else ForeignLearner(thing)


def named(name: str) -> Any:
    """The stream or adversary of this `name`, in any letter case.

    >>> import online_clustering as oc
    >>> oc.named("MNIST").k
    10
    """
    return SOURCES[one_of("stream or file", name, SOURCES)]()
