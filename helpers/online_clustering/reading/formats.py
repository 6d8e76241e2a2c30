"""A file as a sheet of columns. Its first bytes say which library reads it, whatever its name."""

import base64
import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO

import arff
import chardet
import numpy as np
import pandas as pd
from scipy.sparse import load_npz

from ..checks import MAX_VALUES, InputError
from .cells import Column, Options, Sheet, check_shape, is_number
from .frames import from_memory
from .layout import Row
from .text import SAMPLE, from_text, gather, lines_of

# A table has too few words to tell more code pages apart, and its numbers are the same in all.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
MOST_BYTES = 8 * MAX_VALUES  # the limit on an archive or a Parquet file, once it is unpacked
_ARFF = re.compile(r"\ufeff?(?>(\s*%.*\n)*)\s*@relation\s", re.IGNORECASE)
# liac-arff would cut an "integer" of 2.5 to 2, and knows no dates. As strings, both reach us whole.
_RETYPED = re.compile(r"""(?i)^(\s*@attribute +((?>'.*?'|".*?"|\S+))) +(integer|date)\b""")
_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?<![^\s}}])%.*")
_VALUE = re.compile(rf"{_QUOTED}|\S+")


def from_file(source: Path | IO[bytes] | IO[str], name: str, options: Options) -> Sheet:
    try:
        if isinstance(source, Path):
            if source.exists() and not source.is_file():
                raise InputError(f"{source} is a folder or a stream: name a file")
            with source.open("rb") as file:
                return _from_bytes(file, options)
        content = source.read()  # an open file is read from its position, and stays open
        if isinstance(content, str):
            options = options._replace(encoding="utf-8")
            content = content.encode(errors="replace")
        return _from_bytes(io.BytesIO(content), options)
    except InputError:
        raise
    except ImportError as error:
        cure = "pip install 'online-clustering[formats]'"
        raise InputError(f"reading {name} needs {error.name}: {cure}") from None
    except Exception as error:  # each library has its own errors for a damaged file
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read {source}: {error.strerror}") from None
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"cannot read {name}, which may be damaged: {cause}") from error


def _from_bytes(file: IO[bytes], options: Options) -> Sheet:
    start = file.read(SAMPLE)
    file.seek(0)
    for mark, unpack in (b"\x1f\x8b", gzip), (b"BZh[1-9]1AY", bz2), (b"\xfd7zXZ", lzma):
        if re.match(mark, start):
            with unpack.open(file) as unpacked:
                return _from_bytes(unpacked, options)
    if start.startswith(b"\x93NUMPY"):
        return from_memory(np.lib.format.read_array(file), options)
    if start.startswith(b"PAR1\x15"):
        return _from_parquet(file, options)
    if start.startswith(b"PK\3\4"):
        return _from_zip(file, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("the file is an old or encrypted workbook: save the table as CSV or xlsx")
    guess = chardet.detect(start, include_encodings=ENCODINGS)["encoding"]
    # Numbers are ASCII, so a stray byte further down can only spoil a word or make a bad cell.
    with io.TextIOWrapper(file, options.encoding or guess or "utf-8", errors="replace") as text:
        is_arff = _ARFF.match(text.read(SAMPLE))
        return _from_arff(text) if is_arff else from_text(text, options)


def _from_zip(file: IO[bytes], options: Options) -> Sheet:
    with zipfile.ZipFile(file) as archive:
        _check_unpacked(sum(part.file_size for part in archive.infolist()))
        # macOS adds hidden files to every archive.
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", n)]
        if len(names) == 1:
            with archive.open(names[0]) as member:
                return _from_bytes(member, options)
    file.seek(0)
    if "xl/workbook.xml" in names:
        return _from_workbook(file, options)
    if {"format.npy", "shape.npy", "data.npy"} <= set(names):
        return from_memory(load_npz(file), options)
    if not all(name.endswith(".npy") for name in names):
        raise InputError(
            f"the file holds {len(names)} files: unpack one, or save it as CSV or xlsx"
        )
    arrays = dict(np.load(file))
    tables = [name for name, array in arrays.items() if array.ndim > 1]
    if len(tables) == 1:
        note = f"read the array {tables[0]!r}, of {', '.join(arrays)}"
        return from_memory(arrays[tables[0]], options)._replace(notes=[note])
    if tables or len({array.shape for array in arrays.values()}) > 1:
        raise InputError(f"the file holds the arrays {', '.join(arrays)}: save one with np.save")
    return from_memory(pd.DataFrame(arrays), options)


def _check_unpacked(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"unpacked, the file is beyond the limit of {MOST_BYTES:,} bytes")


def _from_parquet(file: IO[bytes], options: Options) -> Sheet:
    from pyarrow import ipc, parquet, py_buffer, types

    about = parquet.ParquetFile(file).metadata
    groups = map(about.row_group, range(about.num_row_groups))
    parts = [group.column(i) for group in groups for i in range(group.num_columns)]
    check_shape(about.num_rows, sum(part.num_values for part in parts) // (about.num_rows or 1))
    _check_unpacked(sum(part.total_uncompressed_size for part in parts))
    # As a dictionary, a repeated text is held once.
    once = [part.path_in_schema for part in parts if part.physical_type == "BYTE_ARRAY"]
    frame = parquet.ParquetFile(file, read_dictionary=once).read().to_pandas()
    # pyarrow restores categories only if they are texts, but the writer's schema has them all.
    schema = base64.b64decode((about.metadata or {}).get(b"ARROW:schema", b""))
    fields = ipc.read_schema(py_buffer(schema)) if schema else []
    kinds = dict.fromkeys(once, "object")
    kinds |= {field.name: "category" for field in fields if types.is_dictionary(field.type)}
    return from_memory(frame.astype({n: kinds[str(n)] for n in frame if str(n) in kinds}), options)


def _from_workbook(file: IO[bytes], options: Options) -> Sheet:
    """Read the first sheet that has a number, by the rules for text, as it may have titles."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles, which we ignore
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        if not (visible := [sheet for sheet in sheets if sheet.sheet_state == "visible"]):
            raise InputError("if the file is Strict Open XML, save it as an Excel Workbook or CSV")
        for sheet in visible:
            sheet.reset_dimensions()  # some programs state them wrongly
            # Only filled cells are kept, since a stray one may lie far from the rest.
            filled = ({i: v for i, v in enumerate(row) if v is not None} for row in sheet.values)
            rows = {line: row for line, row in enumerate(filled) if row}
            if any(is_number(str(v).strip()) for row in rows.values() for v in row.values()):
                break
    places = sorted({place for row in rows.values() for place in row})
    check_shape(len(rows), len(places))
    write = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerow
    mark = options.decimal or "."  # numbers must be written as those that were typed as text
    for row in (rows.get(line, {}) for line in range(max(rows, default=0) + 1)):
        cells = (row.get(place, "") for place in places if row)
        texts = (str(c).replace(".", mark) if isinstance(c, float) else str(c) for c in cells)
        write(text.replace("\n", " ") for text in texts)
    read = from_text(text, options._replace(separator="\t"))
    note = f"read only the sheet {sheet.title!r}: to read another, move it to the front"
    return read._replace(notes=[*read.notes, note]) if len(sheets) > 1 else read


def _from_arff(file: TextIO) -> Sheet:
    number = 0
    line = ""
    declared: list[tuple[str, object]] = []
    dates: set[str] = set()

    def tidied() -> Iterator[str]:
        """Remove what Weka takes and liac-arff does not: tabs, a last comma, and comments."""
        nonlocal number, line
        for line in lines_of(file):
            number += 1
            text = _QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line
            text = text.replace("\t", " ").strip()
            if declared and "," not in text and "{" not in text:
                text = ",".join(_VALUE.findall(text))
            text = text.removesuffix(",") if text.count(",") >= len(declared) else text
            if not declared and (retyped := _RETYPED.match(text)):
                dates.update([retyped[2].strip("'\"")] if retyped[3].lower() == "date" else [])
                text = f"{retyped[1]} string"
            yield text

    try:
        content = arff.load(tidied(), return_type=arff.DENSE_GEN)
        declared += content["attributes"]
        rows = (Row(number, ["?" if v is None else str(v) for v in row]) for row in content["data"])
        lines, cells = gather(rows, len(declared), Options())
    except arff.ArffException as error:
        problem = f"is not valid ARFF ({type(error).__name__})"
        raise InputError(f"line {number} ({line.strip()[:40]!r}) {problem}: mend it") from None
    kinds = {name: "declared nominal" for name, kind in declared if isinstance(kind, list)}
    kinds |= dict.fromkeys(dates, "declared a date")
    parts = zip(dict(declared), cells, strict=True)
    columns = [Column(name, part, Options(), kinds.get(name, "")) for name, part in parts]
    return Sheet(columns, lambda row: f"line {lines[row]}")
