"""The slope of FTL's regret against ln t, predicted as tr(H^-1 S) / 2.

H is the Hessian of the expected loss at the best model, and S the covariance of a point's gradient.
Section 9 of paper/proofs.md has their formulas, and Theorem 19 proves the slope. Each cluster's
parameters are scaled so that H would be the identity if no point could change its cluster. Then
H = I - B, where B has a term for each pair of clusters that trade points.
"""

import math
import warnings
from dataclasses import replace
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.spatial.distance import cdist

from .checks import Floats, InputError, Ints
from .game import DEFAULT_HORIZON, Loss
from .models import Centres, Clustering, Mixture
from .objectives import MixtureLoss
from .regret.inputs import DataLike, set_up
from .regret.record import best_fit
from .seeds import same_arithmetic
from .streams import Rows

MAX_K = 100
MAX_PARAMETERS = 8_000  # H and its copies then take 2 GB
MAX_POINTS = 400_000  # enough for about 1% in the plane
MAX_VALUES = 20_000_000  # points x parameters of one cluster
PER_CLUSTER = 20  # the fewest points that a cluster needs
RIVALS = 10  # searches for another optimum that is about as good
STEPS = 100  # of Lloyd's algorithm or EM
FLAT = 0.05  # H is nearly singular if it has an eigenvalue below this
ALIKE = 0.9  # the cosine between memberships above which two fits share a cluster
COARSE = 10  # with fewer distinct values near a boundary, the points have no density there
NEGLIGIBLE = 1e-9  # a membership below this share of one point is ignored

ORDERED = "the points do not look like independent draws, so they have no slope: shuffle the rows"
SINGULAR = (
    "no slope can be predicted: the Hessian is nearly singular, so the best model can move at "
    "almost no cost. Try a smaller k, or measure the slope with compare"
)
TIED = (
    "no slope can be predicted: the search found different optima of about equal loss, and while "
    "they contend, regret can grow like the square root of t. Measure it with compare"
)
ROUNDED = (
    "no slope can be predicted: the points between two clusters take only a few values, as if "
    "rounded, and one that can join either cluster makes a tie. Measure the slope with compare"
)


def predicted_slope(data: DataLike, loss: Loss) -> float:
    """Predict b, where FTL's regret on independent draws grows like a + b ln t.

    It plays no game, but uses the curvature of the loss at the best fit. b is in the loss's units.
    It refuses ordered points, and a best model with a nearly singular Hessian or with a rival of
    about equal loss. A rival that moves only a small part of a cluster goes unseen. It is an
    estimate: from 200 points it can be a quarter off.

    Parameters
    ----------
    data
        A stream, its name, or points, as in `compare`. At most 400,000 points are used.
    loss
        A `KMeansLoss` or a `MixtureLoss`, with k up to 100 and at most 8,000 parameters. It needs
        20 points for each cluster, and one for each parameter.

    Examples
    --------
    >>> import numpy as np
    >>> import online_clustering as oc
    >>> uniform = np.random.default_rng(0).random(100_000)
    >>> round(1 / oc.predicted_slope(uniform, oc.KMeansLoss(k=2)))
    16
    """
    rng = np.random.default_rng(0)
    X, loss = _sample(data, loss, rng)
    X -= np.median(X, axis=0)
    if isinstance(loss, MixtureLoss):
        X /= np.sqrt(loss.floor)
        loss = replace(loss, variance_floor=1.0)
    else:
        X /= (scale := float(abs(X).max()) or 1.0)
    with same_arithmetic():
        few = X[:DEFAULT_HORIZON]
        best = _descend(few, _leader(few, loss), loss)
        # Test H first: in a flat valley descents stall anywhere, and would pass for other optima.
        trace = _trace(_descend(X, best.model, loss))
        if any(_contends(_rival(few, loss, rng), best) for _ in range(RIVALS)):
            raise InputError(TIED)
        if isinstance(best, _Lloyd) and _is_rounded(best):
            raise InputError(ROUNDED)
    # `_EM` treats all k weights as free, though they add up to 1. That adds exactly 1 to the trace.
    return max(trace - 1, 0.0) / 2 if isinstance(loss, MixtureLoss) else trace / 2 * scale**2


def _sample(data: DataLike, loss: Loss, rng: np.random.Generator) -> tuple[Floats, Loss]:
    """The points to work on, shuffled, and the loss with its variance floor filled in."""
    source, game, _ = set_up(data, loss, None, None)
    if source.is_adaptive:
        raise InputError("an adversary's points are not independent draws, so it has no slope")
    d = game.d
    size = d  # of one cluster's parameters
    if isinstance(loss, MixtureLoss):
        size += 1 + {"spherical": 1, "diagonal": d, "full": d * (d + 1) // 2}[loss.covariance]
    if loss.k > MAX_K or loss.k * size > MAX_PARAMETERS:
        raise InputError(
            f"k = {loss.k} with {loss.k * size:,} parameters is too large a model to predict a "
            f"slope for: the limits are k = {MAX_K} and {MAX_PARAMETERS:,} parameters"
        )
    least = loss.k * max(size, PER_CLUSTER)
    wanted = max(least, min(MAX_POINTS, MAX_VALUES // max(size, loss.k)))
    X = source.supply(source.max_horizon or wanted, 0).points
    if len(X) < least:
        raise InputError(
            f"{len(X):,} points are too few to predict a slope: this model needs {least:,}, "
            f"which is {PER_CLUSTER} for each cluster and one for each parameter"
        )
    if _is_ordered(X):
        raise InputError(ORDERED)
    return X[rng.permutation(len(X))[:wanted]], game.loss


def _is_ordered(X: Floats) -> bool:
    """Whether the means of runs of rows vary over four times as much as independence allows."""
    runs = np.array_split(X, math.isqrt(len(X)))
    between = np.var([(run - X[0]).mean(axis=0) for run in runs], axis=0).sum()
    within = np.mean([(run - X[0]).var(axis=0).sum() / len(run) for run in runs])
    return bool(between > 4 * within)


class _Lloyd:
    """The centres of the clusters in `memberships`, (n, k), and the points' new nearest centres.

    `_EM` has the same attributes and methods.
    """

    def __init__(self, X: Floats, memberships: Floats) -> None:
        self.X = X
        self.weights = memberships.mean(axis=0)
        self.model = Centres(memberships.T @ X / memberships.sum(axis=0)[:, None])
        self.distances = cdist(self.model.centres, X, "sqeuclidean")
        self.labels = self.distances.argmin(axis=0)
        self.memberships = np.eye(len(self.weights))[self.labels]

    def gradients(self, j: int, rows: Ints) -> Floats:
        """The scaled gradients, up to their sign, that these points would have in cluster j."""
        return (self.X[rows] - self.model.centres[j]) * math.sqrt(2 / self.weights[j])

    def trade(self, i: int, j: int) -> Floats:
        """Each point's weight in B. A thin slab of points stands for the boundary."""
        pair = (self.labels == i) | (self.labels == j)
        margins = self.distances[i] - self.distances[j]
        width = abs(margins[pair]).std() * pair.sum() ** -0.2  # the usual rule for a density
        # Where a third cluster is nearer, i and j do not meet.
        return pair * (abs(margins) < width) / (2 * width or 1.0)


class _EM:
    """One step of EM from `memberships`."""

    def __init__(self, X: Floats, memberships: Floats, loss: MixtureLoss) -> None:
        self.X = X
        self.loss = loss
        shares = (memberships / memberships.sum(axis=0)).T
        means = shares @ X
        moments = []
        for share, mean in zip(shares, means, strict=True):
            Y = X - mean
            moments.append((share * Y.T) @ Y if loss.covariance == "full" else share @ Y**2)
        self.moments = np.array(moments)
        self.model = loss.nearest(memberships.mean(axis=0), means, self.moments)
        self.memberships = self.model.responsibilities(X)

    def gradients(self, j: int, rows: Ints) -> Floats:
        """The scaled gradients in cluster j's log weight, mean and variances above the floor."""
        Y = self.X[rows] - self.model.means[j]
        spread = self.moments[j]
        d = Y.shape[1]
        if self.loss.covariance == "full":
            spread, axes = np.linalg.eigh(spread)
            Y = Y @ axes
        elif self.loss.covariance == "spherical":
            spread = np.full(d, spread.mean())
        variances = np.maximum(spread, self.loss.floor)
        Z = Y / np.sqrt(variances)
        stretches = (spread > self.loss.floor) * (Z**2 - 1) / math.sqrt(2)
        if self.loss.covariance == "spherical":
            stretches = stretches.sum(axis=1, keepdims=True) / math.sqrt(d)
        columns = [np.ones((len(Z), 1)), Z, stretches]
        if self.loss.covariance == "full":
            # Axes a and b turn freely above the floor. If both are on it, turning changes nothing.
            a, b = np.triu_indices(d, 1)
            freedom = (spread[a] > self.loss.floor).astype(float)
            gap = spread[b] - spread[a]
            np.divide(variances[b] - variances[a], gap, out=freedom, where=gap > 0)
            columns.append(Z[:, a] * Z[:, b] * np.sqrt(freedom))
        return np.hstack(columns) / math.sqrt(self.model.weights[j])

    def trade(self, i: int, j: int) -> Floats:
        return self.memberships[:, i] * self.memberships[:, j]


def _leader(X: Floats, loss: Loss, effort: float = 1) -> Clustering:
    # Any warning about the data has been given already, for the table as the user passed it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return best_fit(Rows("sample", X), loss, effort=effort)


def _descend(X: Floats, start: Clustering, loss: Loss) -> _Lloyd | _EM:
    """The local optimum below `start`. Empty clusters are dropped, and twins are merged."""
    if isinstance(start, Mixture):
        memberships = start.responsibilities(X)
    else:
        memberships = np.eye(len(start.locations))[cdist(X, start.locations).argmin(axis=1)]
    for _ in range(STEPS):
        memberships = memberships[:, memberships.sum(axis=0) > NEGLIGIBLE]
        twins = (_cosines(memberships, memberships) > 1 - 1e-6).argmax(axis=0)
        memberships = memberships @ (twins[:, None] == np.unique(twins))
        fit = _EM(X, memberships, loss) if isinstance(loss, MixtureLoss) else _Lloyd(X, memberships)
        if abs(fit.memberships - memberships).mean() < 1e-6:
            break
        memberships = fit.memberships
    return fit


def _cosines(ours: Floats, theirs: Floats) -> Floats:
    """How far each cluster of one fit holds the same points as each cluster of another."""
    lengths = [np.sqrt(np.einsum("nk,nk->k", each, each)) for each in (ours, theirs)]
    return ours.T @ theirs / np.maximum(np.outer(*lengths), 1e-300)


def _rival(X: Floats, loss: Loss, rng: np.random.Generator) -> _Lloyd | _EM:
    """The local optimum below the leader of a small sample."""
    return _descend(X, _leader(rng.choice(X, PER_CLUSTER * loss.k), loss, effort=0.1), loss)


def _contends(rival: _Lloyd | _EM, best: _Lloyd | _EM) -> bool:
    """Whether it is another clustering, and not worse by three standard errors."""
    if _cosines(best.memberships, rival.memberships).max(axis=1).min() > ALIKE:
        return False
    excess = rival.model.loss(best.X) - best.model.loss(best.X)
    return bool(excess.mean() < 3 * excess.std() / math.sqrt(len(excess)))


def _is_rounded(fit: _Lloyd) -> bool:
    """Whether a slab at some boundary holds many points, but few distinct ones."""
    for i, j in combinations(range(len(fit.weights)), 2):
        margins = abs(fit.distances[i] - fit.distances[j])[np.isin(fit.labels, [i, j])]
        slab = margins[margins < margins.std() / 4]  # a slab that shrank could end up empty
        if len(slab) >= PER_CLUSTER and len(np.unique(slab)) < COARSE:
            return True
    return False


def _trace(fit: _Lloyd | _EM) -> float:
    """tr(H^-1 S), with the gradient's second moment as S."""
    n, k = fit.memberships.shape
    size = fit.gradients(0, np.arange(1)).size
    blocks = np.arange(k * size).reshape(k, size)
    H = np.eye(k * size)
    for i, j in combinations(range(k), 2):
        trade = fit.trade(i, j)
        rows = np.flatnonzero(trade > NEGLIGIBLE)
        jumps = np.hstack([fit.gradients(i, rows), -fit.gradients(j, rows)])
        both = blocks[[i, j]].ravel()
        H[np.ix_(both, both)] -= (trade[rows] * jumps.T) @ jumps / n

    try:  # far quicker than finding the least eigenvalue
        np.linalg.cholesky(H - FLAT * np.eye(len(H)))
    except np.linalg.LinAlgError:
        raise InputError(SINGULAR) from None
    inverse = np.linalg.inv(H)

    trace = 0.0
    for i, j in combinations_with_replacement(range(k), 2):
        shared = fit.memberships[:, i] * fit.memberships[:, j]
        rows = np.flatnonzero(shared > NEGLIGIBLE)
        S = (shared[rows] * fit.gradients(i, rows).T) @ fit.gradients(j, rows) / n
        trace += (1 + (i < j)) * float(np.vdot(inverse[np.ix_(blocks[i], blocks[j])], S))
    return trace
