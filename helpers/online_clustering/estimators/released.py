"""Reads the three layouts in which earlier releases pickled their estimators' private classes."""

import sys
from types import ModuleType
from typing import Any, Self

import numpy as np

PACKAGE = __name__.partition(".")[0]
OBJECTS = {
    "_search.atoms": ["Atoms"],
    "_search.families": ["KMeansFamily", "MixtureFamily"],
    "_search.full": ["FullFamily"],
    "_search.pace": ["Pace"],
    "_search.sketch": ["Sketch"],
    "_search.summary": ["SummaryTracker"],
    "_search.tracker": ["Tracker"],
}
TUPLES = {
    "estimators": ["_Votes"],
    "_search.families": ["Effort"],
    "_kernels.full_em": ["FullFits"],
    **{f"{folder}.em": ["Fits", "Rules"] for folder in ("_search", "_kernels")},
    **{f"{folder}.hartigan": ["Partitions"] for folder in ("_search", "_kernels")},
}


class _Object:
    pass


class _Tuple(tuple[Any, ...]):
    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls, fields)


def stand_in(estimator: type) -> None:
    """Give pickle something to find under each name that these layouts hold."""
    for stub, places in (_Object, OBJECTS), (_Tuple, TUPLES):
        for place, names in places.items():
            module = sys.modules.setdefault(f"{PACKAGE}.{place}", ModuleType(place))
            vars(module).update(dict.fromkeys(names, stub))
    for method in "_remember", "_follow":
        setattr(estimator, method, None)


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """An estimator's attributes as format 4 stores them, less the search."""
    if "_tracker" not in old:  # of a later format, or not fitted
        return {"memory": None, "half_life": None, **old}
    tracker = old["_tracker"]
    atoms, limits = tracker.atoms, getattr(tracker, "limits", (None, None))
    points, counts = atoms._points[: atoms.n] + tracker.origin, atoms._counts[: atoms.n]
    settings = {"k": tracker.family.k, "memory": limits[0], "half_life": limits[1]}
    if "means_" in old:
        model = [old["weights_"], old["means_"], old["covariances_"]]
        kind = ["spherical", "diag", "full"][old["covariances_"].ndim - 1]
        kind = old["covariance_type"] if old["covariance_type"].lower().startswith(kind) else kind
        settings |= {"covariance_type": kind, "variance_floor": tracker.family.rules[0]}
        variances = getattr(atoms, "variances", np.zeros((0, 0)))
    else:  # of the deviations within the atoms, only the sum was kept
        model = [old["cluster_centers_"]]
        variances = np.full((atoms.n, 1), getattr(tracker, "scatter", 0.0) / counts.sum())
    variances = np.pad(variances, [(0, atoms.n - len(variances)), (0, 0)])
    run = {
        "version": 4,
        "settings": settings,
        "first": points[0],
        "atoms": {
            "points": points,
            "counts": counts,
            "variances": variances if getattr(atoms, "is_summary", False) else variances[:0],
        },
        "rounds": atoms.rounds,
        "seen": atoms.rounds,
        "half_lives": getattr(tracker, "half_lives", 0.0),
        "faded": getattr(tracker, "_faded_rounds", 0.0),
        "model": model,
        "search": None,
    }
    keys = tuple(old.get("feature_names_in_", range(points.shape[1])))
    gone = "_tracker _places _votes _is_floor_checked _n_features_out n_samples_seen_ "
    gone += "cluster_centers_ weights_ means_ covariances_ precisions_"
    kept = {name: value for name, value in old.items() if name not in gone.split()}
    return {"memory": None, "half_life": None, **kept, "_keys": keys, "_run": run}
