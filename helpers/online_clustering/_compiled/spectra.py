"""Full covariances by their spectra: variances (..., d) along axes, the columns of (..., d, d)."""

import numpy as np

from .._plumbing.checks import Floats

# A matrix holds its least eigenvalue only to this share of its greatest. Clipping that much above
# the floor keeps rounding from taking it below.
ROUNDING = 1e-13
UNRESOLVED = (
    f"A full covariance cannot hold variances below {ROUNDING:g} of its greatest, so on this data "
    "they may be clipped above variance_floor: raise that, or scale the columns."
)


def resolves(least: float, greatest: float) -> bool:
    """Whether that margin moves the least variance by under a thousandth."""
    return bool(ROUNDING * greatest < 1e-3 * least)


def clipped(variances: Floats, floor: float) -> Floats:
    """Of all covariances with no eigenvalue below the floor, this one makes a sample likeliest."""
    return np.maximum(variances, floor + ROUNDING * variances[..., -1:])


def matrices(variances: Floats, axes: Floats) -> Floats:
    product = (axes * variances[..., None, :]) @ axes.mT
    return (product + product.mT) / 2


def distances(X: Floats, means: Floats, variances: Floats, axes: Floats) -> Floats:
    """(n, k): squared Mahalanobis distances, a component at a time to spare memory."""
    out, whitening = np.empty((len(means), len(X))), axes / np.sqrt(variances)[:, None]
    for j, mean in enumerate(means):
        z = (X - mean) @ whitening[j]
        np.einsum("ic,ic->i", z, z, out=out[j])
    return out.T
