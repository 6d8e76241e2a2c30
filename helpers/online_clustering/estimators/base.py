"""What both estimators share: they check rows as scikit-learn and river hand them over.

Even a prediction may carry out a refit that is due, so every use of the run holds a lock. A
model that has been taken from the run never changes, and needs none.
"""

import copy
import math
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ..checks import MAX_MAGNITUDE, Floats, InputError, Ints, as_points, check_size, unmasked
from ..models import Clustering
from ..search.tracker import ONE
from . import released, stored
from .run import Run, Settings

MAX_WEIGHT = 1e15  # A sum of such weights times squared distances is still finite.

Row = Mapping[Any, float] | ArrayLike
Seed = int | np.random.RandomState | None


class Online(BaseEstimator, ABC):
    if not TYPE_CHECKING:  # mypy would take this for a ban on all other attributes.
        __slots__ = ("_lock",)  # A slot keeps the lock out of `vars`, pickles and copies.
    _lock: threading.RLock
    random_state: Seed
    n_features_in_: int
    _run: Run
    _keys: tuple[Hashable, ...]  # These are the columns' names in a dict or a frame.
    _supervised = False  # river's pipelines read this, and then pass no target.

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        self = super().__new__(cls)
        self._lock = threading.RLock()
        return self

    @abstractmethod
    def _settings(self) -> Settings: ...

    def _after_chunk(self, X: Floats) -> None:
        """A hook that `fit` and `partial_fit` call once they have learnt the rows X."""

    @property  # type: ignore[misc]
    def __class__(self) -> type[Self]:
        # river admits only its own kinds of estimator. `isinstance` reads this attribute first, so
        # registering here works whenever the user imports river, and we never have to import it.
        if clusterer := getattr(sys.modules.get("river.base"), "Clusterer", None):
            clusterer.register(Online)
        return type(self)

    def clone(
        self, new_params: Mapping[str, object] | None = None, include_attributes: bool = False
    ) -> Self:
        """A copy with `new_params`, as river makes them: unfitted, unless `include_attributes`."""
        twin = copy.deepcopy(self) if include_attributes else clone(self)
        return twin.set_params(**new_params or {})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run")

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            if not hasattr(self, "_run"):
                return vars(self).copy()
            # Another thread may go on learning while pickle writes the arrays, so it gets copies.
            return vars(self) | {"_run": copy.deepcopy(stored.stored(self._run))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = released.migrated(state)
        self._lock = threading.RLock()  # Pickle's oldest protocols skip `__new__`.
        self.__dict__ = state | (
            {"_run": stored.restored(state["_run"])} if "_run" in state else {}
        )

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows taken in so far. After an exception, go on from that row."""
        with self._lock:
            check_is_fitted(self)
            return self._run.rows

    @property
    def centers(self) -> dict[int, dict[Hashable, float]]:
        """Each label's centre or mean by column, as river's metrics read it. It starts empty."""
        with self._lock:
            places = self._model.locations.tolist() if hasattr(self, "_run") else []
            return {j: dict(zip(self._keys, place, strict=True)) for j, place in enumerate(places)}

    @property
    def _model(self) -> Clustering:
        with self._lock:
            if not hasattr(self, "_run"):
                check_is_fitted(self)
            return self._run.model

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, and take in the rows of X in order.

        Parameters
        ----------
        X
            A row for each point. A sparse matrix is made dense.
        y
            Ignored.
        sample_weight
            A row of weight 2 counts as that row twice, also towards `half_life`. Weights run from 0
            to 1e15, and a row of weight 0 only counts as seen.
        """
        with self._lock:
            self._after_chunk(self._begin(X, sample_weight))
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take in one row or more. Any way of cutting a stream into chunks gives the same model.

        `X`, `y` and `sample_weight` are as in `fit`.
        """
        with self._lock:
            if hasattr(self, "_run"):
                points = self._points(X)
                self._ready(len(points)).feed(points, checked_weights(sample_weight, len(points)))
            else:
                points = self._begin(X, sample_weight)
            self._after_chunk(points)
        return self

    def learn_one(self, x: Row) -> None:
        """Take in the row `x`, a dict or an array. The first dict gives the columns their order."""
        with self._lock:
            if hasattr(self, "_run"):
                self._ready(1).step(checked_row(x, self._keys), ONE)
            elif keys := tuple(x.keys() if hasattr(x, "keys") else range(np.size(x))):
                self._begin(checked_row(x, keys), None, keys)
            else:
                raise InputError("the row is empty")

    def predict_one(self, x: Row) -> int:
        """The cluster of the row `x`, a dict or an array. Before any learning, it is 0."""
        with self._lock:
            return self._run.label(checked_row(x, self._keys)) if hasattr(self, "_run") else 0

    def predict(self, X: ArrayLike) -> Ints:
        """The nearest centre, or the likeliest component, for each row of `X`."""
        with self._lock:
            return self._model.labels(self._points(X))

    def _begin(
        self, X: ArrayLike, sample_weight: ArrayLike | None, keys: tuple[Hashable, ...] = ()
    ) -> Floats:
        """Start a new run on X, and return its rows. A refusal leaves the old run in place."""
        new: Self = object.__new__(type(self))  # Its attributes replace ours once they are whole.
        new.__dict__ = vars(self).copy()
        points = new._points(X, reset=True)
        weights = checked_weights(sample_weight, len(points))
        if not weights.any():
            raise InputError("every sample_weight is zero, so there is nothing to fit")
        columns = getattr(X, "columns", range(points.shape[1]))
        new._keys = keys or tuple(getattr(new, "feature_names_in_", columns))
        if keys and all(isinstance(key, str) for key in keys):
            new.feature_names_in_ = np.array(keys, object)
        first = int(weights.nonzero()[0][0])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        settings = self._settings()
        new._run = Run(settings, points[first].copy(), settings.tracker(points[first], rng))
        new._run.tracker.points.count.rows = first
        new._run.feed(points[first : first + 1], weights[first : first + 1])
        self.__dict__ = new.__dict__
        self._run.feed(points[first + 1 :], weights[first + 1 :])
        return points

    def _ready(self, rows: int) -> Run:
        """The run, if the parameters are unchanged and it can take so many more rows."""
        run = self._run
        if (settings := self._settings()) != run.settings:
            old, new = next((a, b) for a, b in zip(run.settings, settings, strict=True) if a != b)
            raise InputError(
                f"a parameter has changed from {old!r} to {new!r}: call fit to start anew"
            )
        if settings.memory is None:
            check_size(run.tracker.points.n + rows, self.n_features_in_)
        return run

    def _points(self, X: Any, reset: bool = False) -> Floats:
        """X as an array. Unless `reset`, its columns must be those that were learnt."""
        is_plain = type(X) is np.ndarray and X.dtype == float and not reset
        is_named = hasattr(self, "feature_names_in_")
        if is_plain and not is_named and X.shape[1:] == (self.n_features_in_,):
            return as_points(X)  # scikit-learn's checks would take as long as learning 200 rows.
        array = validate_data(self, unmasked(X), reset=reset, dtype=np.float64, accept_sparse="csr")
        if isinstance(X, pd.DataFrame) and not reset:
            _check_columns(tuple(X.columns), self._keys)
        return as_points(array)


def _check_columns(names: tuple[Hashable, ...], keys: tuple[Hashable, ...]) -> None:
    """Refuse a frame whose columns are not the learnt ones. scikit-learn checks only text names.

    The names 0, 1, 2, ... may stand for no names, so they clash only with their own reordering.
    """
    may_be_unnamed = tuple(range(len(keys))) in (names, keys)
    if names != keys and (set(names) == set(keys) or not may_be_unnamed):
        raise InputError(
            f"the frame has the columns {list(names)!r:.80}, but the model has learnt "
            f"{list(keys)!r:.80}: pass those, in that order"
        )


def checked_row(x: Any, keys: tuple[Hashable, ...]) -> Floats:
    """The row as (1, d). scikit-learn's checks would take twenty times as long as learning it."""
    values: Any
    if type(x) is dict and tuple(x) == keys:
        values = x.values()
    elif type(x) is np.ndarray and x.shape == (len(keys),):
        values = x.tolist()
    elif not hasattr(x, "keys"):
        if np.shape(x) != (len(keys),):
            raise InputError(f"a row must have the shape ({len(keys)},), not {np.shape(x)}")
        values = x.tolist() if isinstance(x, np.ndarray) else x
    elif len(x) == len(keys) and all(key in x for key in keys):
        values = [x[key] for key in keys]
    elif missing := [key for key in keys if key not in x]:
        raise InputError(f"the row lacks the key {missing[0]!r}")
    else:
        raise InputError(
            f"the row has the unknown key {next(k for k in dict(x) if k not in keys)!r}"
        )
    if not _are_sound(values):
        for key, value in zip(keys, values, strict=True):
            if not _are_sound([value]):
                raise InputError(
                    f"the row has {value!r:.60} for {key!r}, not a number within {MAX_MAGNITUDE:g}"
                )
    return np.fromiter(values, float, len(keys))[None]


def _are_sound(values: Iterable[float]) -> bool:
    """Whether all are numbers, and small enough to square. `hypot` checks both in one call."""
    try:
        return math.hypot(*values) <= MAX_MAGNITUDE
    except (TypeError, OverflowError):
        return False


def checked_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    try:
        weights = np.array(1 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"sample_weight must hold numbers, not {sample_weight!r:.60}") from None
    if weights.shape not in ((), (count,)):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {count} rows")
    weights = np.full(count, weights)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        raise InputError(
            f"sample_weight must be from 0 to {MAX_WEIGHT:g}, but is {weights[bad[0]]:g} in row "
            f"{bad[0]} (counting from 0)"
        )
    return weights
