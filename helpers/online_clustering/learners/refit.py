"""Follow the Leader by its definition: fit all earlier points with scikit-learn, every round."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Floats, one_of, positive, whole
from ..game import Game, Learner, Loss, Player
from ..models import Centres, Clustering
from ..objectives import MixtureLoss


@dataclass(frozen=True)
class RefitFTL(Learner):
    """FTL that finds its leader with scikit-learn, as the poster does. It plays both losses.

    Parameters
    ----------
    n_init
        How many random starts each fit makes. The best of them is kept.
    init
        How scikit-learn chooses a start, such as "k-means++" or "random".
    max_iter
        The most steps from one start.
    tol
        scikit-learn's tolerance. None is its default.
    warm_start
        Whether to continue from the last fit, with no restarts.
    refit_growth
        With 0.05, refit only once t has grown by 5%, and play the last fit until then.
    reg_covar
        What is added to a mixture's variances, which are then raised to the loss's
        `variance_floor` where they are below it. None adds that floor.

    Examples
    --------
    >>> import online_clustering as oc
    >>> oc.play(oc.RefitFTL(n_init=1), [0, 2, 4], oc.KMeansLoss(k=1))
    array([0., 4., 9.])
    """

    n_init: int = 10
    init: str = "k-means++"
    max_iter: int = 300
    tol: float | None = None
    warm_start: bool = False
    refit_growth: float = 0.0
    reg_covar: float | None = None

    def __post_init__(self) -> None:
        for name in "n_init", "max_iter":
            object.__setattr__(self, name, whole(name, getattr(self, name)))
        object.__setattr__(self, "init", one_of("init", self.init, ["k-means++", "random"]))
        positive("refit_growth", self.refit_growth, or_zero=True)
        positive("tol", self.tol or 0, or_zero=True)
        if self.reg_covar is not None:
            positive("reg_covar", self.reg_covar)

    def start(self, game: Game, rng: np.random.Generator) -> Player:
        return _Refitter(self, game, rng)


class _Refitter(Player):
    def __init__(self, oracle: RefitFTL, game: Game, rng: np.random.Generator) -> None:
        self.oracle = oracle
        self.loss = game.loss
        self.origin = game.box.lower
        # scikit-learn takes one `reg_covar`, so columns are rescaled until their floors are equal.
        floor = self.loss.floor if isinstance(self.loss, MixtureLoss) else 1.0
        self.units = np.sqrt(floor) if np.ndim(floor) and not oracle.reg_covar else np.ones(1)
        self.history = np.zeros((game.horizon + 1, game.d))
        self.t = 0
        self.due = 0.0
        self.model: Clustering | None = None
        self.estimator = _estimator(oracle, game.loss)
        self.estimator.set_params(
            n_init=oracle.n_init,
            max_iter=oracle.max_iter,
            tol=self.estimator.tol if oracle.tol is None else oracle.tol,
            random_state=np.random.RandomState(rng.integers(2**32)),
        )

    def update(self, x: Floats) -> None:
        # Points are moved to the origin, because scikit-learn loses digits far from it.
        self.history[self.t] = (x - self.origin) / self.units
        self.t += 1

    def predict(self) -> Clustering | None:
        from sklearn.exceptions import ConvergenceWarning

        if self.t >= max(self.due, self.loss.k):  # Under `WithRoom`, t can still be below k.
            self.due = self.t * (1 + self.oracle.refit_growth)
            X = self.history[: self.t] if self.t > 1 else self.history[[0, 0]]  # It needs two rows.
            # Repeated points and early stops are part of the experiment.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.model = self.read(self.estimator.fit(X))
        return self.model

    def read(self, fit: Any) -> Clustering:
        if isinstance(self.loss, MixtureLoss):
            units = self.units
            squares = np.outer(units, units) if self.loss.covariance == "full" else units**2
            means = fit.means_ * units + self.origin
            return self.loss.nearest(fit.weights_, means, fit.covariances_ * squares)
        if self.oracle.warm_start:
            fit.set_params(init=fit.cluster_centers_, n_init=1)
        return Centres(fit.cluster_centers_ + self.origin)


def _estimator(oracle: RefitFTL, loss: Loss) -> Any:
    from sklearn.cluster import KMeans
    from sklearn.mixture import GaussianMixture

    if not isinstance(loss, MixtureLoss):
        return KMeans(loss.k, init=oracle.init)
    return GaussianMixture(
        loss.k,
        covariance_type=loss.covariance.replace("diagonal", "diag"),
        reg_covar=oracle.reg_covar or (1.0 if np.ndim(loss.floor) else loss.floor),
        init_params="kmeans" if oracle.init == "k-means++" else "random_from_data",
        warm_start=oracle.warm_start,
    )
