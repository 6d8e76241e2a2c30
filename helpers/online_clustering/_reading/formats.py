"""A file as a sheet of columns. Its first bytes say which library reads it, whatever its name."""

import base64
import bz2
import csv
import gzip
import io
import lzma
import math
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

from .._plumbing.checks import InputError
from .cells import Column, Options, Sheet, check_shape, is_number
from .frames import from_memory
from .layout import Row
from .text import SAMPLE, check_length, fill, from_text, lines_of

# A table has too few words to tell more code pages apart, and its numbers are the same in all.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SMALL = 20_000_000  # bytes or cells that any file may swell to
SWELLING = 600  # beyond that, the most times its own size: a sheet of zeros reaches about 500
_ARFF = re.compile(r"\ufeff?(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
# liac-arff would cut an "integer" of 2.5 to 2, and knows no dates. As strings, both reach us whole.
_RETYPED = re.compile(r"""(?i)^(\s*@attribute +(?>'.*?'|".*?"|\S+)) +(integer|date)\b.*""")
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
        content = source.read()  # from where the user left it, and without closing it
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
        _checked_shape(file)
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
        text.seek(0)
        return _from_arff(text) if is_arff else from_text(text, options)


def _from_zip(file: IO[bytes], options: Options) -> Sheet:
    with zipfile.ZipFile(file) as archive:
        # macOS adds hidden files to every archive.
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", n)]
        if "xl/workbook.xml" in names:
            for part in archive.infolist():
                _check_swelling(part.compress_size, part.file_size, "a long text")
            return _from_workbook(file, options)
        if len(names) == 1:
            with archive.open(names[0]) as member:
                return _from_bytes(member, options)
        if not all(name.endswith(".npy") for name in names):
            raise InputError(
                f"the file holds {len(names)} files: unpack one, or save it as CSV or xlsx"
            )
        shapes = {name.removesuffix(".npy"): _checked_shape(archive.open(name)) for name in names}
    file.seek(0)
    if {"format", "shape", "data"} <= set(shapes) and not shapes["format"]:
        return from_memory(load_npz(file), options)
    tables = [name for name, shape in shapes.items() if len(shape) > 1]
    if len(tables) == 1:
        note = f"read the array {tables[0]!r}, of {', '.join(shapes)}"
        return from_memory(np.load(file)[tables[0]], options)._replace(notes=[note])
    if tables or len(set(shapes.values())) > 1:
        raise InputError(f"the file holds the arrays {', '.join(shapes)}: save one with np.save")
    check_shape(math.prod(max(shapes.values())), len(shapes))
    return from_memory(pd.DataFrame(dict(np.load(file))), options)


def _checked_shape(file: IO[bytes]) -> tuple[int, ...]:
    npy = np.lib.format
    is_first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError("the file holds Python objects: save an array of numbers with np.save")
    values = max(len(dtype.names or "1"), dtype.itemsize // 8)
    check_shape(math.prod(shape[:1]), math.prod(shape[1:]) * values)
    file.seek(0)
    return shape


def _check_swelling(stored: int, whole: int, cause: str) -> None:
    if whole > max(SMALL, SWELLING * stored):
        raise InputError(f"{cause} would swell the table beyond the limit: delete it")


def _from_parquet(file: IO[bytes], options: Options) -> Sheet:
    from pyarrow import ipc, parquet, py_buffer, types

    about = parquet.ParquetFile(file).metadata
    groups = map(about.row_group, range(about.num_row_groups))
    parts = [group.column(i) for group in groups for i in range(group.num_columns)]
    check_shape(about.num_rows, sum(part.num_values for part in parts) // (about.num_rows or 1))
    texts = [part for part in parts if part.physical_type == "BYTE_ARRAY"]
    for part in texts:
        stored = max(part.total_compressed_size, 20 * part.num_values)  # repeats pack to nothing
        _check_swelling(stored, part.total_uncompressed_size, "a long text")
    once = [part.path_in_schema for part in texts]  # so that a repeated text is held once
    frame = parquet.ParquetFile(file, read_dictionary=once).read().to_pandas()
    # pyarrow restores categories only if they are texts, but the writer's schema has them all.
    schema = base64.b64decode((about.metadata or {}).get(b"ARROW:schema", b""))
    fields = ipc.read_schema(py_buffer(schema)) if schema else []
    kinds = dict.fromkeys(once, "object")
    kinds |= {field.name: "category" for field in fields if types.is_dictionary(field.type)}
    return from_memory(frame.astype({n: kinds[str(n)] for n in frame if str(n) in kinds}), options)


def _from_workbook(file: IO[bytes], options: Options) -> Sheet:
    """The first sheet with a number. It is read as text, since it has titles and totals too."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which play no part
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        if not (visible := [sheet for sheet in sheets if sheet.sheet_state == "visible"]):
            raise InputError("if the file is Strict Open XML, save it as an Excel Workbook or CSV")
        for sheet in visible:
            sheet.reset_dimensions()  # some programs state them wrongly
            # Only the cells that hold something, since a stray one may lie far from the rest.
            filled = ({i: v for i, v in enumerate(row) if v is not None} for row in sheet.values)
            rows = {line: row for line, row in enumerate(filled) if row}
            if any(is_number(str(v).strip()) for row in rows.values() for v in row.values()):
                break
    width = max(map(max, rows.values()), default=0) + 1
    _check_swelling(sum(map(len, rows.values())), len(rows) * width, f"a cell in column {width:,}")
    write = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerow
    for row in (rows.get(line, {}) for line in range(max(rows, default=0) + 1)):
        write(options.write(row.get(i, "")).replace("\n", " ") for i in range(width if row else 0))
    text.seek(0)
    read = from_text(text, options._replace(separator="\t"))
    note = f"read only the sheet {sheet.title!r}: to read another, move it to the front"
    return read._replace(notes=[*read.notes, note]) if len(sheets) > 1 else read


def _from_arff(file: TextIO) -> Sheet:
    number = 0
    line = ""
    columns: list[Column] = []

    def tidied() -> Iterator[str]:
        """Weka also takes tabs or spaces between values, a last comma, and a comment."""
        nonlocal number, line
        for line in lines_of(file):
            number += 1
            text = _QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line
            text = text.replace("\t", " ").strip()
            if columns and "," not in text and "{" not in text:
                text = ",".join(_VALUE.findall(text))
            text = text.removesuffix(",") if text.count(",") >= len(columns) else text
            yield text if columns else _RETYPED.sub(r"\1 string", text)

    try:
        content = arff.load(tidied(), return_type=arff.DENSE_GEN)
        for name, kind in content["attributes"]:
            columns.append(Column(name, kind="declared nominal" if isinstance(kind, list) else ""))
        check_length(file, 0, len(columns))
        rows = (Row(number, ["?" if v is None else str(v) for v in row]) for row in content["data"])
        lines = fill(columns, rows, Options())
    except arff.ArffException as error:
        problem = f"is not valid ARFF ({type(error).__name__})"
        raise InputError(f"line {number} ({line.strip()[:40]!r}) {problem}: mend it") from None
    return Sheet(columns, lambda row: f"line {lines[row]}")
