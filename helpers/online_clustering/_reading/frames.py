"""Arrays and data frames as sheets of columns."""

from collections.abc import Sized
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._plumbing.checks import InputError, as_points
from .cells import Column, Options, Sheet, check_shape


def from_memory(source: object, options: Options) -> Sheet:
    if isinstance(source, pd.DataFrame | pd.Series):
        return _from_pandas(source, options)
    frame = nw.from_native(source, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        frame = frame.alias(frame.name or "column 1").to_frame()
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        if not hasattr(source, "__arrow_c_stream__"):
            return _from_array(source, options)
        frame = nw.from_arrow(source, backend="pyarrow")
    frame = frame.lazy().collect()
    check_shape(*frame.shape)
    columns = {}
    for name, kind in frame.schema.items():
        values = frame[name].to_numpy() if kind.is_numeric() else frame[name].to_list()
        is_coded = kind in (nw.Categorical, nw.Enum)
        columns[name] = pd.Series(values, dtype="category" if is_coded else None)
    return _from_pandas(pd.DataFrame(columns), options)


def _from_array(source: Any, options: Options) -> Sheet:
    source = as_points(source) if issparse(source) else source
    if isinstance(source, list | tuple | range):
        check_shape(len(source), len(source[0]) if source and isinstance(source[0], Sized) else 1)
    try:
        array = np.asanyarray(source) if np.ma.isMaskedArray(source) else np.asarray(source)
    except ValueError:
        raise InputError("the rows of the data differ in length") from None
    fields = [(name, array[name]) for name in array.dtype.names or ()]
    if not (fields and all(values.ndim == 1 and values.size for _, values in fields)):
        if array.dtype.kind not in "biufOU" or array.ndim not in (1, 2) or not array.size:
            as_points(source)  # says what is wrong
        check_shape(len(array), array.size // len(array))
        fields = [("", values) for values in array.reshape(len(array), -1).T]
    columns = [_column(name, values, options) for name, values in fields]
    return Sheet(columns, lambda row: f"row {row} (counting from 0)", named=bool(array.dtype.names))


def _from_pandas(source: pd.DataFrame | pd.Series, options: Options) -> Sheet:
    frame = source.to_frame(source.name or "column 1") if source.ndim == 1 else source
    check_shape(*frame.shape)
    columns = []
    for label, series in frame.items():
        real = series.dtype.kind in "biuf"
        values = series.to_numpy(float, na_value=np.nan) if real else series.to_numpy()
        column = _column(str(label), values, options)
        if series.dtype.kind == "b" or series.dtype.name.startswith(("category", "dictionary")):
            column.kind = "true or false" if real else "categories"
        columns.append(column)
    return Sheet(columns, lambda row: f"the row with index {frame.index[row]}")


def _column(name: str, values: np.ndarray, options: Options) -> Column:
    if values.dtype.kind in "biuf":
        return Column(name, [np.ma.filled(values.astype(np.float64, copy=False), np.nan)])
    if values.dtype.kind in "mM":
        return Column(name, [np.full(len(values), np.nan)], kind="dates or times")
    column = Column(name)
    for row, value in enumerate(cells := values.tolist()):
        if isinstance(value, list | tuple | np.ndarray):
            column.keep_vector(row, value)
            cells[row] = "[...]"
    column.extend([options.write(value) for value in cells], options)
    return column
