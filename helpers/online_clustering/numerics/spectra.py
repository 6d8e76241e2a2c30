"""Full covariances by their spectra: variances (..., d) along axes, the columns of (..., d, d)."""

import numpy as np

from ..checks import Floats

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


def relative(matrices: Floats, variances: Floats) -> Floats:
    """In units of these variances of the columns, (..., d)."""
    units = np.sqrt(variances)
    return matrices / units[..., None] / units[..., None, :]


def clipped(moments: Floats, floors: Floats) -> Floats:
    """Of all covariances that are nowhere narrower than the floors, the likeliest for a sample."""
    variances, axes = np.linalg.eigh(relative(moments, floors))
    return matrices(
        np.maximum(variances, 1 + ROUNDING * variances[..., -1:]), np.sqrt(floors)[:, None] * axes
    )


def matrices(variances: Floats, axes: Floats) -> Floats:
    product = (axes * variances[..., None, :]) @ axes.mT
    return (product + product.mT) / 2


def distances(X: Floats, means: Floats, whitening: Floats) -> Floats:
    """(n, k): squared Mahalanobis distances, a component at a time to spare memory."""
    out = np.empty((len(means), len(X)))
    for j, mean in enumerate(means):
        z = (X - mean) @ whitening[j]
        np.einsum("ic,ic->i", z, z, out=out[j])
    return out.T
