"""Files as people save them give the clean file's points, or a message that says what to do."""

import ast
import bz2
import gzip
import io
import lzma
import pickle
import re
import sys
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn import datasets

import online_clustering as oc
from online_clustering import checks, cli
from online_clustering.checks import InputError
from online_clustering.objectives import loss_named
from online_clustering.reading import as_table, read

pytestmark = pytest.mark.filterwarnings("error")

INPUTS = Path(__file__).parent / "inputs"
CLEAN = [[1.5, 2.25], [2.5, 2.25], [10.5, 8.25], [11.5, 8.25]]
BODY = "1.5,2.25\n2.5,2.25\n10.5,8.25\n11.5,8.25\n"
TEXT = "x,y\n" + BODY
FRAME = pd.DataFrame(CLEAN, columns=["x", "y"]).assign(id=[7, 3, 9, 4], kind=list("abab"))
ARFF = "% A toy\n@RELATION toy\n@ATTRIBUTE\tx\tREAL\n@attribute 'y' numeric\n@data\n" + BODY


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, **options)

    return save_and_read


def refusal(reader, source, **options):
    with pytest.raises(InputError) as caught:
        reader(source, **options)
    assert str(caught.value).count("\n") <= 1
    return str(caught.value)


def advice(message):
    """The options that a message spells out in full, each alone, as Python would take them."""
    spelt = re.findall(r"\((\w+)=(True|False|'[^']+')\)", message)
    return [{name: ast.literal_eval(value)} for name, value in spelt]


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def test_examples(example):
    table = read(INPUTS / example)
    assert table.points.tolist() == CLEAN
    assert table.columns == (("column 1", "column 2") if example == "no_header.csv" else ("x", "y"))
    assert table.name == example


def test_the_account_of_what_was_read(capsys):
    assert str(read(INPUTS / "index_and_label.csv")) == (
        "Read index_and_label.csv: 4 rows, 2 columns (x, y)\n"
        "Left out: column 1 (an index), species (text, such as 'a')"
    )
    assert capsys.readouterr() == ("", "")


def test_single_columns():
    offsets = read(INPUTS / "large_offset.csv").points - 1_700_000_000
    assert offsets.tolist() == [[0], [1], [10], [11]]
    assert read(INPUTS / "few_distinct.csv").points.tolist() == [[2], [2], [2], [5], [5]]


SPELLINGS = {
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", " | "),
    "aligned": TEXT.replace(",", " \t  ").replace("\n", " \n  "),
    "padded": TEXT.replace(",", ", "),
    "padded under a title": "Sensor export\n" + TEXT.replace(",", ", "),
    "decimal commas and tabs": TEXT.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": TEXT.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"x","y"\n"1,5","2,25"\n"2,5","2,25"\n"10,5","8,25"\n"11,5","8,25"',
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "trailing separators": TEXT.replace("\n", ",,\n"),
    "trailing separators on data only": "x,y\n" + BODY.replace("\n", ",\n"),
    "trailing separator on header only": "x,y,\n" + BODY,
    "blank rows": "\n\n" + TEXT.replace("\n", "\n  \n,\n"),
    "padded title": "Report,\n,\n" + TEXT,
    "title as wide as the table": "Oslo, Norway\n\n" + TEXT,
    "title with a number": "Report 2024\n" + TEXT.replace(",", " "),
    "title with quotes": '"Iris" data\n' + TEXT,
    "metadata": "Samples,4\n" + TEXT,
    "comments": '# a, "b\n' + TEXT.replace("10.5", "# 1,2\n10.5") + "# end\n",
    "savetxt": "# made today\n# x,y\n" + BODY,
    "savetxt with other separator": "# x y\n" + BODY,
    "hash before names": "#" + TEXT,
    "code fence": f"```csv\n{TEXT}```\n",
    "R": '"x" "y"\n"1" 1.5 2.25\n"2" 2.5 2.25\n"3" 10.5 8.25\n"4" 11.5 8.25\n',
    "separators inside text": "tag,x,y\n" + "".join(f"a;1;2 3,{row}\n" for row in BODY.split()),
    "hashes in data": "colour,x,y\n" + "".join(f"#ff0000,{row}\n" for row in BODY.split()),
    "index last": "x,y,\n" + "".join(f"{row},{i}\n" for i, row in enumerate(BODY.split())),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_the_clean_file(read_text, spelling):
    table = read_text(SPELLINGS[spelling])
    assert (table.points.tolist(), table.columns) == (CLEAN, ("x", "y"))


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings(read_text, encoding):
    table = read_text(("größe,€\n" + BODY).encode(encoding))
    assert (table.points.tolist(), table.columns) == (CLEAN, ("größe", "€"))
    assert read_text(BODY.encode(encoding)).points.tolist() == CLEAN


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("длина,вес", "cp1251"), ("身長,体重", "shift_jis"), ("Łódź,ś", "cp1250")],
)
def test_other_code_pages_give_the_numbers_and_once_named_the_names(read_text, names, encoding):
    data = f"{names}\n{BODY}".encode(encoding)
    assert read_text(data).points.tolist() == CLEAN
    assert "--encoding" in refusal(read_text, data, columns=names)
    assert read_text(data, columns=names, encoding=encoding).points.tolist() == CLEAN


@pytest.mark.parametrize("shift", range(3))
def test_the_sample_may_end_inside_a_character(read_text, shift):
    table = read_text(" " * shift + "größe,note\n" + f"\u22121,{'語' * 300}\n" * 50)
    assert (table.columns, table.points.tolist()) == (("größe",), [[-1]] * 50)


def test_text_may_leave_ascii_after_the_sample(read_text):
    assert read_text(TEXT + BODY * 1000 + "\u22121,2\n").points[-1].tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("text", "words", "options", "points"),
    [
        ("x\n1,5\n2,5\n", "line 2 '1,5' --decimal", {"decimal": ","}, [[1.5], [2.5]]),
        ("x\n1\n2\n3,5\n", "line 4 '3,5' --decimal", {"decimal": ","}, [[1], [2], [3.5]]),
        ("1,5\n2,5\n", "line 1 '1,5' --separator", {"separator": ","}, [[1, 5], [2, 5]]),
        ("x\n1,234.5\n7\n", "line 2 --decimal", {"decimal": "."}, [[1234.5], [7]]),
        ("x\n1 234\n5 678\n", "line 2 --decimal", {"decimal": "."}, [[1234], [5678]]),
        ("x;y\n1,234;5\n", "line 2 'x' '1,234' --decimal", {"decimal": ","}, [[1.234, 5]]),
        ("x;y\n1,234;5\n", "line 2 'x' '1,234' --decimal", {"decimal": "."}, [[1234, 5]]),
        ("x;y\n1.234;0,5\n", "line 2 'x' '1.234'", {"decimal": ","}, [[1234, 0.5]]),
        ("x;y\n1.234;5\n", "line 2 'x' '1.234' --decimal", {"decimal": ","}, [[1234, 5]]),
        ("x;y\n1.234;5\n", "line 2 'x' '1.234' --decimal", {"decimal": "."}, [[1.234, 5]]),
        ("0,1,2\n5,6,7\n", "line 1 --header", {"header": True}, [[5, 6, 7]]),
        ("0,1,2\n5,6,7\n", "line 1 --no-header", {"header": False}, [[0, 1, 2], [5, 6, 7]]),
        ("land,2019,2020\na,1,2\n", "line 1 --header", {"header": True}, [[1, 2]]),
        ("x,5\n1.5,2.5\n3.5,4\n", "line 1 'x' --header", {"header": True}, [[1.5, 2.5], [3.5, 4]]),
        ("a,,b\nu,1.5,v\nw,2.5,z\n", "line 1 empty --header", {"header": True}, [[1.5], [2.5]]),
        ("x,y\n1,5,2\n", "line 1 --no-header", {"header": False}, [[1, 5, 2]]),
        (TEXT + "The end\n", "line 6 --drop-incomplete", {"drop_incomplete": True}, CLEAN),
        ("x,y\n<1,<2\n" + BODY, "line 2 'x' '<1'", {"drop_incomplete": True}, CLEAN),
        ("NA,NA\n" + BODY, "line 1 'NA'", {"drop_incomplete": True}, CLEAN),
        ("oops,1\n" + BODY, "line 1 'oops'", {"drop_incomplete": True}, CLEAN),
        ("x\noops\n1\noops\n5\n", "line 2 'oops'", {"drop_incomplete": True}, [[1], [5]]),
        ("1\t2\n3\t\t4\n5\t6\n", "line 2 space", {"separator": "space"}, [[1, 2], [3, 4], [5, 6]]),
        ("x,y\n1,$5\n2,$6\n", "line 2 'y' '$5' --columns", {"columns": "x"}, [[1], [2]]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read_text, text, words, options, points):
    message = refusal(read_text, text)
    assert all(word in message for word in words.split()[2:])
    assert message.startswith(" ".join(words.split()[:2]))
    assert read_text(text, **options).points.tolist() == points
    assert all(f"--{name.replace('_', '-')}" in message.replace("no-", "") for name in options)


@pytest.mark.parametrize("cell", ["", "NA", "nan", "-inf", "1e999", "#N/A", "#DIV/0!", "1_0", "?!"])
def test_one_bad_cell_costs_a_row_not_a_column(read_text, cell):
    text = TEXT.replace("10.5", f"{cell},7\n10.5")
    message = refusal(read_text, text)
    assert message.startswith("line 4, column 'x'")
    assert "--drop-incomplete (drop_incomplete=True)" in message
    table = read_text(text, drop_incomplete=True)
    assert table.points.tolist() == CLEAN
    assert table.warnings == ("dropped 1 incomplete row of 5: line 4",)


def test_what_dropping_does_not_excuse(read_text):
    assert "line 3, column 'y'" in refusal(read, INPUTS / "missing_cell.csv")
    assert "line 3 has 3 cells" in refusal(read, INPUTS / "ragged.csv", drop_incomplete=True)
    assert "--decimal" in refusal(read_text, TEXT + '"1,234",5\n', drop_incomplete=True)
    assert "line 6" in refusal(read_text, TEXT + '"1,2\n3,4\n', drop_incomplete=True)
    assert "Every row" in refusal(read_text, "x,y\n1,\n,2\n", drop_incomplete=True)


@pytest.mark.parametrize(
    ("text", "rows", "warning"),
    [
        ("Sensor export\n" + BODY, 4, "line 1 (a title or comment, 'Sensor export')"),
        (TEXT + "# 1,2\n", 4, "line 6 (a title or comment, '# 1,2')"),
        ("0,1\n" + BODY, 4, "--no-header"),
        ("0\n1\n10\n11\n", 4, "or a summary: line 1"),
        ("4\n1\n7\n2\n5\n", 5, "or a summary: line 1"),
        ("x\n1\n\n5\n", 2, "missing points"),
        ('x,note\n1,"\n2,"\n7,a\n', 2, "line 2 runs over"),
        ("x,y\n0,5\n1,3\n2,4\n", 3, "perhaps an index, a time, a label, a heading or a summary: x"),
        ("x,year\n5,0\n3,0\n", 2, "or a summary: year"),
        ("name,x\nAda,5\nBo,3\nMax,9\n", 3, "or a summary: line 4 ('Max')"),
    ],
)
def test_guesses_are_reported(read_text, text, rows, warning):
    table = read_text(text)
    assert len(table.points) == rows
    assert warning in str(table)


def test_integer_pairs_that_cannot_be_decimals(read_text):
    assert read_text("3,10\n5,7\n").points.tolist() == [[3, 10], [5, 7]]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_pandas_defaults_round_trip(read_text, index, width):
    points = np.random.default_rng(0).normal(size=(20, width))
    assert np.array_equal(read_text(pd.DataFrame(points).to_csv(index=index)).points, points)


def test_blocks_join_up_and_keep_line_numbers(read_text, monkeypatch):
    monkeypatch.setattr("online_clustering.reading.text.SAMPLE", 100)
    text = "x,y\n\n" + BODY * 100
    assert read_text(text).points.tolist() == CLEAN * 100
    assert refusal(read_text, text + "1,oops\n").startswith("line 403, column 'y': 'oops'")


def test_frames_and_files_follow_the_same_column_rules(read_text):
    frame = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1, 2],
            "customerId": [7, 3, 9],
            "date": [20240101, 20240102, 20240105],
            "seen": pd.date_range("2024-01-01", periods=3),
            "room": ["12", "b", "c"],
            "paid": [True, False, True],
            "blank": np.nan,
            "heat_index": [30, 31, 35],
            "humid": pd.array([0, 1, 2], dtype="Int64"),
            "ID": [2.5, 3.5, 4.5],
            "typed": ["1.5", "2", "3"],
        }
    )
    for table in read(frame), read_text(frame.to_csv(index=False)):
        assert table.points.tolist() == [[30, 0, 2.5, 1.5], [31, 1, 3.5, 2], [35, 2, 4.5, 3]]
        assert list(table.left_out) == list(frame.columns[:7])
    assert read(frame, columns=["customerId", "paid"]).points.tolist() == [[7, 1], [3, 0], [9, 1]]


def test_incomplete_frames_and_arrays():
    series = pd.Series([1, None, 3], index=list("abc"), name="x", dtype="Float64")
    assert "index b, column 'x'" in refusal(read, series)
    masked = np.ma.array([1, 2, 3], mask=[0, 1, 0])
    for source in (
        series,
        masked,
        list(masked[:, None]),
        [1, None, 3],
        np.array([1, np.inf, 3], np.float32),
    ):
        assert "drop_incomplete=True" in refusal(read, source)
        assert read(source, drop_incomplete=True).points.tolist() == [[1], [3]]


def test_odd_cells_in_memory():
    assert "'--' is not" in refusal(read, np.ma.masked_equal([1, 2, 5], 2))
    assert "row 0" in refusal(read, [10**400, 1])
    assert read(FRAME.assign(wave=1j)).points.tolist() == CLEAN


def test_what_a_mask_hides_is_never_a_point():
    hidden = np.ma.masked_equal([[0, 0], [0, 1], [-9999, 1]], -9999)
    for check in checks.unmasked, checks.as_points, as_table:
        for data in hidden, list(hidden), hidden[2]:
            assert "masked values" in refusal(check, data)
    assert checks.as_points(hidden[:2]).tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("columns", ["y,x", " Y , X", "3,2", "3-3,2", [3, "x"], np.array([3, 2])])
def test_choosing_columns(columns):
    table = read(INPUTS / "index_and_label.csv", columns=columns)
    assert table.points[:, ::-1].tolist() == CLEAN
    assert table.left_out == {"column 1": "not chosen", "species": "not chosen"}


def test_repeated_names_stay_apart(read_text):
    assert read_text("x,x\n" + BODY).columns == ("x", "x (column 2)")


@pytest.mark.parametrize("unit", [1, 1e-200, 1e130])
def test_scaling(unit):
    points = np.array([[0, 0.1, 10], [2, 0.1, 5000]]) * unit
    assert read(points, scale="range").points.tolist() == [[0, 0, 0], [1, 0, 1]]
    table = read(points, scale="standard")
    assert (table.points.tolist(), table.warnings) == ([[-1, 0, -1], [1, 0, 1]], ())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "specie"}, "did you mean 'species'"),
        ({"columns": "species"}, "'a' is not a finite number"),
        ({"columns": [0]}, "positions from 1 to 4"),
        ({"columns": "2-9"}, "positions from 1 to 4"),
        ({"columns": "x,2"}, "only once"),
        ({"columns": []}, "at least one"),
        ({"scale": "standardd"}, "did you mean 'standard'"),
        ({"separator": "::"}, "one character"),
        ({"separator": "tab"}, "--separator"),
        ({"decimal": ";"}, "--decimal"),
        ({"header": 0}, "True, False or None"),
        ({"encoding": "hex"}, "unknown --encoding"),
    ],
)
def test_bad_options(options, words):
    assert words in refusal(read, INPUTS / "index_and_label.csv", **options)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"x,y\n", "no rows of numbers"),
        (b"id,name\n1,a\n", "no column is left"),
        (b"x\n1\n2,a\n", "line 3 has 2 cells"),
        (b"PK\x03\x04", "damaged"),
        (b"PAR1\x15", "damaged"),
        (gzip.compress(TEXT.encode())[:-9], "damaged"),
        (b"\xd0\xcf\x11\xe0", "save the table as CSV or xlsx"),
        (zipped(a=TEXT, b=TEXT), "unpack one"),
        (saved(lambda file: np.savez(file, a=CLEAN, b=CLEAN)), "a, b: save one with np.save"),
        (saved(lambda file: np.savez(file, a=[{}])), "Object arrays"),
        (saved(lambda file: savemat(file, {"x": np.arange(99.0)})), "save it as CSV"),
        (pickle.dumps(FRAME), "save it as CSV"),
        (bytes(range(256)), "save it as CSV"),
        (workbook(empty=[]), "empty"),
        (ARFF + "1,2,3\n", "line 10 ('1,2,3') is not valid ARFF"),
        (ARFF + "1,5%\n", "line 10"),
        (ARFF + "% gap\n1,?\n", "line 11, column 'y'"),
        (ARFF.removesuffix(BODY), "empty"),
        (b"\x93NUMPY\x01\x00", "damaged"),
        (b"x\n1e200\n", "rescale"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "bytes",
)
def test_unusable_files(read_text, content, words):
    assert words in refusal(read_text, content)


def test_unusable_sources(tmp_path):
    assert "No such file" in refusal(read, tmp_path / "absent.csv")
    assert "folder" in refusal(read, tmp_path)
    assert "differ in length" in refusal(read, [[1, 2], [3]])
    assert "shape" in refusal(read, np.zeros((2, 2, 2)))
    assert "real numbers" in refusal(read, [1j])
    assert "empty" in refusal(read, pd.DataFrame())


def test_npy(tmp_path):
    path = tmp_path / "points.npy"
    np.save(path, np.array(CLEAN, np.float32))
    points = read(path).points
    assert (type(points), points.dtype, points.tolist()) == (np.ndarray, np.float64, CLEAN)
    np.save(path, np.array([(7, 1.5)], dtype=[("id", int), ("x", float)]))
    assert read(path).columns == ("x",)
    np.save(path, np.array([{}]))
    assert "Object arrays" in refusal(read, path)


def test_the_size_limit(read_text, tmp_path, monkeypatch):
    for source in np.broadcast_to(np.int8(0), (10**6, 10**6)), range(10**12):
        assert "beyond the limit" in refusal(read, source)
    monkeypatch.setattr(checks, "MAX_VALUES", 20_000)
    assert "beyond the limit" in refusal(read_text, TEXT + BODY * 5000)
    np.save(tmp_path / "big.npy", np.zeros((200, 200)))
    assert "beyond the limit" in refusal(read, tmp_path / "big.npy")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("kind", ["csv", "zip", "arff", "parquet", "xlsx", "npz"])
def test_every_format_follows_the_same_rules_and_limits(read_text, monkeypatch, kind, pack):
    text = FRAME.to_csv(index=False)
    declared = "@relation r\n@attribute x real\n@attribute y real\n@attribute id integer\n"
    content = {
        "csv": text.encode,
        "zip": lambda: zipped(**{"a.csv": text, "__MACOSX/._a.csv": ""}),
        "arff": (declared + "@attribute kind {a,b}\n@data\n" + text.partition("\n")[2]).encode,
        "parquet": FRAME.set_axis([5, 1, 8, 2]).to_parquet,
        "xlsx": lambda: saved(lambda file: FRAME.to_excel(file, index=False, engine="openpyxl")),
        "npz": lambda: saved(lambda f: np.savez(f, **{n: c.tolist() for n, c in FRAME.items()})),
    }[kind]()
    table = read_text(pack(content))
    assert (table.points.tolist(), table.columns, table.warnings) == (CLEAN, ("x", "y"), ())
    assert list(table.left_out) == ["id", "kind"]
    monkeypatch.setattr(checks, "MAX_VALUES", 10)
    assert "beyond the limit" in refusal(read_text, pack(content))


def test_arff(read_text):
    table = read(INPUTS / "four_classes.arff")
    assert table.points.tolist() == [[0.1, 0.2], [0.3, 0.1], [0.9, 0.8], [0.7, 0.9]]
    assert table.left_out == {"class": "declared nominal"}
    assert read(INPUTS / "four_classes.arff", columns="class").points.sum() == 10
    for text in ARFF, ARFF.replace("numeric", "integer"), ARFF.replace("\n", "\r\n"):
        for encoding in "utf-8", "utf-8-sig", "utf-16":
            assert read_text(text.encode(encoding)).points.tolist() == CLEAN
    assert read_text(ARFF + "{1 7}\n").points[-1].tolist() == [0, 7]
    dated = "@relation r\n@attribute 'the date of' date yyyy-MM-dd\n@attribute x real\n@data\n"
    assert read_text(dated + "2024-01-31,5\n").points.tolist() == [[5]]


def test_workbooks(read_text):
    rows = [["Export"], [], [None, "x", "y"], *([None, *point] for point in CLEAN)]
    table = read_text(workbook(notes=[["Read me"]], data=rows, more=[[1]]))
    assert (table.points.tolist(), table.columns) == (CLEAN, ("x", "y"))
    assert "only the sheet 'data'" in str(table)
    assert refusal(read_text, workbook(a=[*rows, [None, 1]])).startswith("line 8, column 'y'")
    typed = workbook(a=[["x"], [1.234], ["2,5"]])
    assert "--decimal" in refusal(read_text, typed)
    assert read_text(typed, decimal=",").points.tolist() == [[1.234], [2.5]]


def test_an_archive_of_points_and_labels(read_text):
    table = read_text(saved(lambda file: np.savez_compressed(file, y=[0, 0, 1, 1], X=CLEAN)))
    assert (table.points.tolist(), table.warnings) == (CLEAN, ("read the array 'X', of y, X",))


def test_a_missing_extra_is_named(read_text, monkeypatch):
    content = workbook(a=CLEAN)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "openpyxl: pip install 'online-clustering[formats]'" in refusal(read_text, content)


def test_open_files():
    for mode in "r", "rb":
        with open(INPUTS / "clean.csv", mode) as file:
            table = read(file)
            assert (table.points.tolist(), table.name, file.closed) == (CLEAN, "clean.csv", False)
    assert as_table(io.StringIO(TEXT.replace("\n", "\r"))).points.tolist() == CLEAN
    assert read(io.BytesIO(FRAME.to_parquet())).points.tolist() == CLEAN


def test_polars_and_arrow_keep_their_names_and_types():
    frame = FRAME.assign(size=pd.Categorical(list("1212")), paid=[True, False] * 2)
    arrow = pa.Table.from_pandas(frame)
    polars = pl.from_arrow(arrow)
    for source in arrow, arrow.to_batches()[0], polars, polars.lazy():
        table = as_table(source)
        assert (table.points.tolist(), table.columns) == (CLEAN, ("x", "y"))
        assert table.left_out == read(frame).left_out
    gaps = pl.Series("x", [1, None, 3])
    assert "column 'x'" in refusal(read, gaps)
    assert read(gaps, drop_incomplete=True).points.tolist() == [[1], [3]]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_matrices(kind):
    assert read(kind(CLEAN)).points.tolist() == as_table(kind(CLEAN)).points.tolist() == CLEAN
    assert "beyond the limit" in refusal(read, kind((10**6, 10**6)))


@pytest.mark.parametrize(
    ("name", "words", "shape"),
    [
        ("unnamed_label.txt", "or a summary: column 3", (30, 2)),
        ("numeric_header.csv", "line 1 may be column names", (3, 3)),
        ("years_falling.csv", "line 1 may be column names", (4, 3)),
        ("double_tab.txt", "--separator space", (3, 3)),
        ("missing_cell.csv", "line 3, column 'y'", (3, 2)),
    ],
)
def test_advice_works_as_it_is_written(name, words, shape):
    try:
        (message,) = read(INPUTS / name).warnings
    except InputError as error:
        message = str(error)
    assert words in message
    options = advice(message)[0]
    table = read(INPUTS / name, **options)
    assert table.points.shape == shape
    assert not advice(str(table))


def test_row_names_without_a_heading(read_text):
    table = read(INPUTS / "r_printed_rownames.txt")
    assert table.columns == ("width", "height")
    assert table.points.tolist() == [[2.5, 40], [3.5, 55], [1.5, 47]]
    assert read_text(FRAME.to_string()).points.tolist() == CLEAN


def test_a_header_is_compared_with_the_whole_table(read_text):
    text = "x,y\n3,4,5\n6,7,8\n"
    assert refusal(read_text, text).startswith("line 1 has 2 cells but the table has 3")


@pytest.mark.parametrize("columns", [None, "x,y"])
@pytest.mark.parametrize(
    ("name", "lines"), [("total_mean", [5, 6]), ("mean_sd_row", [5, 6]), ("total_blank", [5])]
)
def test_summary_rows_are_left_out_and_listed(name, lines, columns):
    table = read(INPUTS / f"{name}.csv", columns=columns)
    assert table.points.tolist() == [[101, 202], [103, 204], [108, 209]]
    assert (list(table.left_out), table.warnings) == ([*(f"line {n}" for n in lines), "name"], ())


MEASURED = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (40, 3)).round(3), None, list("xyz"))
SUMMARISED = {
    "rounded sums": pd.concat([MEASURED, MEASURED.agg(["sum"]).round()]),
    "sums on top": pd.concat([MEASURED.agg(["sum"]), MEASURED]),
    "some sums": pd.concat([MEASURED, MEASURED[["x", "z"]].agg(["sum"])]),
}
SAVED_AS = {
    "frame": lambda frame: frame.reset_index(drop=True),
    "array": lambda frame: frame.to_numpy(),
    "polars": lambda frame: pl.from_pandas(frame),
    "csv": lambda frame: io.StringIO(frame.to_csv(index=False)),
    "parquet": lambda frame: io.BytesIO(frame.reset_index(drop=True).to_parquet()),
    "xlsx": lambda frame: io.BytesIO(saved(lambda file: frame.to_excel(file, index=False))),
}


@pytest.mark.parametrize("kind", SAVED_AS)
@pytest.mark.parametrize("summary", SUMMARISED)
def test_sums_and_counters_are_known_by_their_values_in_every_format(summary, kind):
    frame = SUMMARISED[summary]
    table = read(SAVED_AS[kind](frame.assign(n=range(1, len(frame) + 1))))
    assert (table.points.tolist(), table.warnings) == (MEASURED.to_numpy().tolist(), ())
    assert len(table.left_out) == len(frame) - len(MEASURED) + 1
    assert list(table.left_out.values())[-1] == "counts the rows"


def test_labelled_summaries_need_not_add_up(read_text):
    described = pd.concat([MEASURED, MEASURED.describe()])
    for table in read(described), read_text(described.to_csv()):
        assert np.array_equal(table.points, MEASURED)
    text = "k,x\na,1\nb,5\nSubtotal,6\nc,2\nSubtotal,2\nAverage,2.7\nSource: a survey\n"
    table = read_text(text, drop_incomplete=True)
    assert table.points.ravel().tolist() == [1, 5, 6, 2, 2]
    assert "line 4 ('Subtotal'), line 6 ('Subtotal')" in table.warnings[1]


@pytest.mark.parametrize(
    "footer",
    [
        MEASURED.agg(["mean", "std"]).round(3),
        MEASURED.agg(["sum", "mean"]),
        MEASURED.agg(["mean"]).assign(x=MEASURED.x.sum()),
    ],
)
def test_an_unlabelled_row_that_may_be_a_summary_stays_and_is_named(footer):
    table = read(pd.concat([MEASURED, footer], ignore_index=True))
    assert len(table.points) == 40 + len(footer)
    assert "the row with index 40 (sums or means)" in table.warnings[0]


def test_max_may_be_a_person_above_a_total(read_text):
    table = read_text("name,x\nAda,5\nBo,3\nMax,9\nTotal,17\n")
    assert table.points.ravel().tolist() == [5, 3, 9]
    assert "line 4 ('Max')" in table.warnings[0]


@pytest.mark.parametrize(
    ("name", "points", "left_out"),
    [
        ("category_total.csv", [[0, 0], [0, 1], [10, 0], [10, 1]], ["repair"]),
        ("units_row.csv", [[0, 0], [0, 1], [10, 0], [10, 1]], ["line 2"]),
        ("date_attribute.arff", [[0, 0], [0, 1], [10, 0], [10, 1]], ["seen"]),
        ("thousands.csv", [[1000.5, 0], [1000.5, 1], [11000.5, 0], [11000.5, 1]], []),
        ("phrase_names.csv", pd.read_csv(INPUTS / "phrase_names.csv").to_numpy(), []),
        ("imputed_last_row.csv", pd.read_csv(INPUTS / "imputed_last_row.csv").to_numpy(), []),
    ],
)
def test_nothing_is_left_out_on_a_guess(name, points, left_out):
    table = read(INPUTS / name)
    np.testing.assert_allclose(table.points, points, rtol=1e-15)
    assert list(table.left_out) == left_out


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("x;y\n2;1.234,5\n1.000;3\n", [[2, 1234.5], [1000, 3]]),
        ('x,y\n"1,234,567",1\n"45,678",2.125\n', [[1234567, 1], [45678, 2.125]]),
        ("x;y\n1 234,5;1'000\n", [[1234.5, 1000]]),
        (TEXT + BODY * 1000 + '"1,000.5",2\n', CLEAN * 1001 + [[1000.5, 2]]),
    ],
    ids=["points", "commas", "spaces", "beyond the sample"],
)
def test_thousands_that_can_mean_one_thing_are_read(read_text, text, points):
    assert read_text(text).points.tolist() == points


def test_numbers_written_in_two_ways_are_refused(read_text):
    assert "--decimal" in refusal(read_text, "x;y\n1,000.5;1\n1.000,5;2\n")


@pytest.mark.parametrize(
    "names",
    [
        range(1, 13),
        [1, 2, 3],
        [2021, 2020, 2019],
        [2020, 2018, 2021],
        [2021],
        [0, 15, 30, 45],
        [202010, 202011, 202012, 202101, 202102, 202103],
    ],
    ids=str,
)
def test_numbers_that_may_name_the_columns_never_become_a_point(read_text, names):
    sales = np.random.default_rng(0).integers(0, 5000, (20, len(names)))
    text = pd.DataFrame(sales, [f"s{i}" for i in range(20)], names).to_csv(index_label="store")
    for options in {}, {"columns": [2]}:
        assert refusal(read_text, text, **options).startswith("line 1 may be column names")
    assert np.array_equal(read_text(text, header=True).points, sales)


def test_a_pattern_that_all_rows_share_is_no_heading(read_text):
    assert len(read_text("1,2,3\n4,5,6\n7,8,9\n").points) == 3
    assert len(read_text("Ford,1999\nFiat,2004\nKia,2011\n").points) == 3


def test_every_column_that_is_left_out_is_named(read_text):
    frame = MEASURED.assign(**{f"note{i}": "text" for i in range(12)})
    account = str(read_text("# about\n" * 30 + pd.concat([frame, frame.describe()]).to_csv()))
    assert all(f"note{i} (text" in account for i in range(12))
    assert account.count("a title or comment") == 8


def test_rows_and_classes_follow_the_points(read_text):
    text = "x;y;kind;code\nkg;m;;\n1,5;2;a;7\n;3;b;8\n4,5;9;c;9\n6;14;Total;\n"
    table = read_text(text, drop_incomplete=True, classes="kind")
    assert (table.rows.tolist(), table.classes) == ([1, 3], ["a", "c"])
    assert pd.read_csv(io.StringIO(text), sep=";").kind[table.rows].tolist() == table.classes
    table = read_text(text, drop_incomplete=True, classes=4)
    assert (table.columns, table.classes) == (("x", "y"), ["7", "9"])
    assert (as_table(CLEAN).rows.tolist(), read(CLEAN).classes) == ([0, 1, 2, 3], None)


def test_ordinary_rows_are_not_taken_for_summaries():
    rng = np.random.default_rng(0)
    for _ in range(100):
        alike = rng.normal(size=(30, 1)) * [1, 2, 3, 4]  # so that all columns match or none does
        for points in alike, rng.integers(0, 3, (9, 2)) / 2, rng.integers(-3, 4, (12, 1)):
            assert np.array_equal(read(points).points, points)


@pytest.mark.parametrize("kind", ["frame", "polars", "csv", "parquet", "xlsx"])
def test_a_named_label_is_left_out_unless_it_is_chosen(kind):
    frame = datasets.load_iris(as_frame=True).frame
    table = read(SAVED_AS[kind](frame))
    assert np.array_equal(table.points, datasets.load_iris().data)
    assert (table.left_out, table.warnings) == ({"target": "a label"}, ())
    assert np.array_equal(read(SAVED_AS[kind](frame), columns="1-5").points, frame)


def test_a_name_that_may_mean_a_measurement_keeps_its_column():
    whole = MEASURED.x.round()
    frame = MEASURED.assign(age_group=whole, order_date=whole, distance_to_target=MEASURED.x)
    table = read(frame)
    assert (table.columns, table.left_out) == (tuple(frame), {})
    assert "a summary: age_group, order_date; to do without" in table.warnings[0]


def test_a_counter_goes_if_it_starts_at_0_or_1_and_is_not_all_that_there_is():
    frame = MEASURED.assign(n=range(1, 41), age=range(20, 60))
    assert read(frame).left_out == {"n": "counts the rows"}
    assert "a summary: age;" in read(frame).warnings[0]
    for table in read(frame, columns="n"), read(frame.n):
        assert table.points.ravel().tolist() == list(range(1, 41))


def test_small_whole_numbers_are_used_with_a_doubt():
    iris, species = datasets.load_iris(return_X_y=True)
    for codes in species, species + 1, np.sign(species - 0.5):
        for measured in iris, np.round(iris * 1000):
            table = read(np.column_stack([measured[:, :1], codes, measured[:, 1:]]))
            assert advice(table.warnings[0]) == [{"columns": "1-1,3-5"}]
    numbered = pd.DataFrame(np.column_stack([iris[:, 0], species]))
    (options,) = advice(read(numbered).warnings[0])
    assert read(numbered, **options).columns == ("0",)


def test_ordinary_data_raises_no_doubts(read_text):
    rng = np.random.default_rng(0)
    loaders = datasets.load_iris, datasets.load_digits, datasets.load_breast_cancer
    frames = [load(as_frame=True).data[:300] for load in loaders]
    for shape in [(n, d) for n in (5, 30, 100) for d in (1, 2, 6)]:
        frames += [pd.DataFrame(rng.normal(size=shape)), pd.DataFrame(rng.integers(5, 15, shape))]
    frames.append(pd.DataFrame(np.insert(rng.normal(size=(5000, 3)), 9, -999, axis=0)))
    for frame in frames:
        assert (read(frame).warnings, read(frame).left_out) == ((), {})
        assert read_text(frame.to_csv(index=False, header=False, sep=";")).warnings == ()
    assert read(pd.DataFrame({"size": ["max", "min"] * 3, "x": rng.random(6)})).warnings == ()
    assert read([0, 1, 10, 11]).warnings == ()


@pytest.mark.parametrize(
    ("name", "columns"), [("tiny_cp1252.csv", ("prix €", "µm")), ("tiny_utf8.csv", ("Δx", "y"))]
)
def test_tiny_files_keep_their_names(name, columns):
    table = read(INPUTS / name)
    assert (table.points.tolist(), table.columns) == ([[1.5, 2], [2.5, 3]], columns)


@pytest.mark.parametrize("name", ["comment_on_attribute", "trailing_comma", "tabs"])
def test_arff_as_weka_reads_it(name):
    table = read(INPUTS / f"{name}.arff")
    assert table.points.tolist() == [[0, 0], [0, 1], [10, 0], [10, 1]]
    assert (table.columns, table.warnings) == (("x", "y"), ())  # though 0 + 0 + 10 = 10


def test_arff_strings_are_left_alone(read_text):
    head = "@relation r % toy\n@attribute '5 % x' real\n@attribute s string % any\n@data % rows\n"
    table = read_text(head + "1,'a % b'\n2 'c d' % spaces\n3,\n4,e,\n{0 5} % sparse\n")
    assert (table.points.ravel().tolist(), table.columns) == ([1, 2, 3, 4, 5], ("5 % x",))


def test_libsvm_labels_never_become_points(read_text):
    assert "LIBSVM" in refusal(read, INPUTS / "libsvm.txt")
    for points in CLEAN, [[25, 30], [41, 12]], [[0, 0], [0, 0], [0, 1]]:
        for options in {}, {"comment": "toy"}, {"query_id": [1] * len(points)}:
            labels = range(len(points))
            datasets.dump_svmlight_file(points, labels, file := io.BytesIO(), **options)
            assert "load_svmlight_file" in refusal(read_text, file.getvalue())
    matrix = datasets.load_svmlight_file(INPUTS / "libsvm.txt")[0]
    assert read(matrix).points[-1].tolist() == [10.5, 1.25]
    for text in "5 1:30\n7 12:45\n", "n odds\n5 1:3\n7 1:4\n":
        assert read_text(text).points.tolist() == [[5], [7]]


def test_a_line_that_counts_the_others_is_left_out(read_text):
    assert read(INPUTS / "count_line.txt").points.tolist() == [[0, 0], [0, 1], [10, 0], [10, 1]]
    assert len(read(INPUTS / "count_line.txt", header=False).points) == 5
    words = "".join(f"word {x} {y}\n" for x, y in CLEAN)
    for text in "2,4\n" + BODY, "4\n" + BODY, "4 2\n" + words:
        table = read_text(text)
        assert (table.points.tolist(), table.left_out["line 1"]) == (
            CLEAN,
            "counts the other lines",
        )
    assert read_text("3\n1.5\n7\n2\n").points.tolist() == [[3], [1.5], [7], [2]]
    assert refusal(read_text, "5\n" + BODY).startswith("line 1, column 'column 2'")
    assert read_text("4\n1.5,2.5\n3.5,4.5\n", header=True).points.shape == (2, 2)


def test_declared_types_hold_in_parquet_and_arrow(read_text):
    frame = FRAME.assign(size=pd.Categorical([1, 2, 1, 2]), paid=[True, False] * 2)
    arrow = pa.Table.from_pandas(frame).replace_schema_metadata()
    for table in (
        read_text(frame.to_parquet()),
        read_text(saved(lambda file: pq.write_table(arrow, file))),
        read(arrow.to_pandas(types_mapper=pd.ArrowDtype)),
    ):
        assert (table.points.tolist(), table.left_out) == (CLEAN, read(frame).left_out)
    typed = pd.DataFrame({"x": ["1.5", "2"], "y": [3, 4]}).to_parquet()
    assert read_text(typed).points.tolist() == [[1.5, 3], [2, 4]]


@pytest.mark.parametrize("width", [2, 5, 700])
def test_a_column_of_vectors(read_text, width):
    points = np.random.default_rng(0).normal(size=(6, width)).round(5)
    lists = pd.DataFrame({"text": list("abcdef"), "v": points.tolist()})
    printed = lists.assign(v=list(points))
    tight = lists.to_csv(sep="\t", index=False).replace(" ", "")
    for table in (
        *map(read, [lists, printed, pl.DataFrame({"v": points})]),
        *map(read_text, [lists.to_parquet(), lists.to_csv(), printed.to_csv(index=False), tight]),
    ):
        assert table.points.tolist() == points.tolist()
        assert table.columns[:2] == ("v[0]", "v[1]")


def test_vectors_beside_numbers_wait_to_be_chosen(read_text):
    assert read(INPUTS / "bracket_vectors.csv").points.tolist()[1:3] == [[0.5, 1.25], [10.5, 0.25]]
    text = 'x,box\n1.5,"[1, 2]"\n2.5,"[3, 4]"\n'
    assert read_text(text).points.tolist() == [[1.5], [2.5]]
    assert "--columns" in read_text(text).left_out["box"]
    assert read_text(text, columns="box,x").points.tolist() == [[1, 2, 1.5], [3, 4, 2.5]]
    for flawed in "", "[5]", '"[5, nan]"':
        assert refusal(read_text, f"{text}3,{flawed}\n", columns="box").startswith("line 4")
    assert "row with index 1" in refusal(read, pd.Series([[1, 2], [3], [4, 5]]))
    assert "no column is left" in refusal(read_text, 'v\n"[1 2 ... 9]"\n"[1 3 ... 8]"\n')


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_npz(read_text, kind):
    assert read_text(saved(lambda f: sparse.save_npz(f, kind(CLEAN)))).points.tolist() == CLEAN


def with_cell(place, value, rows=CLEAN):
    book = openpyxl.Workbook()
    for row in [["x", "y"], *rows]:
        book.active.append(row)
    book.active[place] = value
    book.active[place].number_format = "0.00"
    return saved(book.save)


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped(**{name: change(archive.read(name)) for name in archive.namelist()})


def test_a_strict_workbook_gets_advice(read_text):
    def strict(xml):
        old = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
        return re.sub(old, rb"purl.oclc.org/ooxml/\1", xml)

    message = refusal(read_text, repacked(workbook(a=CLEAN), strict))
    assert "Strict Open XML, save it as an Excel Workbook" in message


def test_formatting_far_from_the_table_does_no_harm(read_text):
    assert read_text(with_cell("XFD9000", None)).points.tolist() == CLEAN
    assert read_text(with_cell("XFD2", "note", CLEAN * 400)).points.tolist() == CLEAN * 400


def long_line(pack, head=b""):
    return pack(head + b"1," * 500) + pack(b"1," * 500_000) * 200


SWELLING = {
    "gzip": (lambda: long_line(gzip.compress), "a line is beyond"),
    "xz": (lambda: long_line(lzma.compress, (TEXT + BODY * 1000).encode()), "a line is beyond"),
    "arff": (lambda: long_line(gzip.compress, ARFF.encode()), "a line is beyond"),
    "comments": (lambda: gzip.compress(b"# " * 500_000 + b"\n") * 200, "only comments"),
    "columns": (lambda: gzip.compress(b"1," * 2_000_000), "columns are beyond"),
    "wide npz": (
        lambda: saved(lambda file: np.savez_compressed(file, np.zeros((1, 2_000_000), bool))),
        "columns are beyond",
    ),
    "sparse npz": (
        lambda: saved(lambda file: sparse.save_npz(file, sparse.coo_array((10**6, 10**6)))),
        "beyond the limit",
    ),
    "far down": (lambda: with_cell("ALL30000", "note"), "line 30000"),
}


@pytest.mark.parametrize("kind", SWELLING)
def test_a_small_file_cannot_fill_the_memory(read_text, kind):
    make, words = SWELLING[kind]
    content = make()
    tracemalloc.start()
    try:
        assert words in refusal(read_text, content)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_a_text_that_repeats_in_parquet_may_pack_to_nothing(read_text):
    frame = pd.DataFrame({"x": np.arange(30_000) / 7, "licence": "free to use " * 80})
    content = frame.to_parquet(compression="zstd", use_dictionary=False)
    assert np.array_equal(read_text(content).points.ravel(), frame.x)


def test_the_unpacked_size_is_limited(read_text, monkeypatch):
    monkeypatch.setattr("online_clustering.reading.formats.MOST_BYTES", 50_000)
    long_cell = repacked(with_cell("C1", "@"), lambda xml: xml.replace(b"@", b"a" * 50_000))
    for content in long_cell, pd.DataFrame({"a": ["a" * 50_000]}).to_parquet():
        assert "unpacked, the file is beyond the limit" in refusal(read_text, content)


def test_the_size_limit_counts_the_values_in_parquet_lists(read_text, monkeypatch):
    content = pd.DataFrame({"x": [1.5, 2.5], "v": [[0] * 50] * 2}).to_parquet()
    monkeypatch.setattr(checks, "MAX_VALUES", 99)
    assert "beyond the limit" in refusal(read_text, content)


@pytest.mark.parametrize("way_in", ["frame", "array", "table", "path", "command"])
def test_one_wide_column_is_a_warning_under_k_means_alone(tmp_path, capsys, way_in):
    wide = pd.DataFrame({"grams": [0.5, 900, 4000], "share": [0.1, 0.3, 0.2]})
    wide.to_csv(path := tmp_path / "wide.csv", index=False)

    def warnings_under(loss):
        if way_in == "command":
            out = str(tmp_path / loss)
            assert cli.main(["run", str(path), "--k", "1", "--loss", loss, "--out", out]) == 0
            return capsys.readouterr().out.count("decides what k-means finds")
        data = {"frame": wide, "array": wide.to_numpy(), "table": read(wide), "path": path}[way_in]
        with warnings.catch_warnings(record=True, action="always") as heard:
            notes = oc.compare("ftl", data, loss_named(loss, 1)).settings["notes"]
        assert str(notes).count("oc.read(data, scale=") == len(heard)
        return len(heard)

    assert (warnings_under("kmeans"), warnings_under("diagonal")) == (1, 0)


def test_compare_says_where_the_options_for_reading_go():
    wide = pd.DataFrame({"grams": [0.5, 900, 4000], "share": [0.1, 0.3, 0.2]})
    with pytest.raises(oc.InputError, match=r"(?s)drop_incomplete=True.*oc\.read"):
        oc.compare("ftl", wide.where(wide != 900), oc.KMeansLoss(1))


def test_a_table_is_taken_for_its_points():
    table = oc.read(pd.DataFrame({"name": list("abc"), "x": [0.0, 2, 7]}))
    assert oc.OnlineKMeans(1).fit(table).cluster_centers_.tolist() == [[3]]
    np.array(table)[:] = 0
    assert table.points.sum() == 9
