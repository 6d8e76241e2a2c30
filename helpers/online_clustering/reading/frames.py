"""Arrays and data frames as sheets of columns."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..checks import InputError, as_array
from .cells import Column, Options, Sheet, check_shape

_KINDS = {"b": "true or false", "m": "dates or times", "M": "dates or times"}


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


def _from_array(source: object, options: Options) -> Sheet:
    array = as_array(source)
    check_shape(*array.shape)
    fields = [(name, array[name].squeeze(1)) for name in array.dtype.names or ()]
    if not fields and array.dtype.kind not in "biufOU":
        raise InputError(f"the data must hold real numbers, not {array.dtype} values")
    columns = [Column(*field, options) for field in fields or [("", part) for part in array.T]]
    return Sheet(columns, lambda row: f"row {row} (counting from 0)", named=bool(fields))


def _from_pandas(source: pd.DataFrame | pd.Series, options: Options) -> Sheet:
    frame = source.to_frame(source.name or "column 1") if source.ndim == 1 else source
    check_shape(*frame.shape)
    columns = []
    for label, series in frame.items():
        real = series.dtype.kind in "biuf"
        values = series.to_numpy(float, na_value=np.nan) if real else series.to_numpy()
        is_coded = series.dtype.name.startswith(("category", "dictionary"))
        kind = "categories" if is_coded else _KINDS.get(series.dtype.kind, "")
        columns.append(Column(str(label), values, options, kind))
    index = [Column("", frame.index.to_numpy(), options)] if frame.index.dtype.kind == "O" else []
    return Sheet(columns, lambda row: f"the row with index {frame.index[row]}", row_names=index)
