import bz2
import datetime
import decimal
import gzip
import json
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from ccjax import InputError, data
from ccjax.base import limits
from tests.data.unscale import assert_read, kinds, read

RECORDS = [
    {"id": 2**60 + at, "size": {"kg": kg}, "colour": colour}
    for at, (kg, colour) in enumerate([(1.125, "red"), (None, "blue"), (4, "red")])
]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.mark.parametrize("sign", ["£", "€", "¥"])
@pytest.mark.parametrize("name", ["Größe", "price", "año °C"])
def test_western_text_is_read_as_typed(load, sign, name):
    table = load(f"{name},x\n{sign}3.50,1\n{sign}4.25,7\n", "cp1252")
    assert_read(table, name, [3.5, 4.25])
    assert "cp1252" in table.notes[0]


@pytest.mark.parametrize(("name", "codec"), [("город", "cp1251"), ("名前", "cp932")])
def test_another_encoding_can_be_named(load, name, codec):
    assert load(f"{name},x\n3,1\n4,7\n", codec, text_encoding=codec).header == [name, "x"]
    assert load(f"{name},x\n3,1\n4,7\n", "utf-8", text_encoding=codec).header == [name, "x"]
    for wrong in ("utf-8", "no such"):
        with pytest.raises(InputError, match="--encoding"):
            load(f"{name},x\n3,1\n4,7\n", codec, text_encoding=wrong)


@pytest.mark.parametrize("separator", ["\t", ",", ";", "|"])
@pytest.mark.parametrize(
    "notes", [['"open', "a", 'pipe 3"', "b"], ['"Best" one', '"a', "b", '5" x 3"']]
)
def test_a_stray_quotation_mark_is_text(load, separator, notes):
    rows = [["x", "note", "y"], *([f"{at}.5", note, str(at * at)] for at, note in enumerate(notes))]
    assert load("\n".join(map(separator.join, rows))).cells[:, 1].tolist() == notes


@pytest.mark.parametrize("separator", ["\t", ","])
def test_quoted_cells_may_hold_separators_and_line_breaks(load, separator):
    notes = [f"a{separator}b", "two\nlines", 'say "x"', "long " * 40_000]
    frame = pd.DataFrame({"x": [1.5, 2, 7, 3], "y": [4, 1, 1, 9], "note": notes})
    assert load(frame.to_csv(sep=separator, index=False)).cells[:, 2].tolist() == notes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.JSON", json.dumps(RECORDS, indent=2).encode("utf-16")),
        ("a.json", json.dumps({"count": 3, "tags": [], "data": RECORDS}).encode()),
        ("a.json", LINES.encode()),
        ("a.ndjson.gz", gzip.compress(LINES.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_records(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    table = data.load(tmp_path / name)
    assert table.ids == [str(record["id"]) for record in RECORDS]
    assert_read(table, "size.kg", [1.125, 2.5625, 4])
    assert read(table, "colour") == ["red", "blue", "red"]


@pytest.mark.parametrize("orient", ["records", "table"])
def test_json_as_pandas_writes_it(load, orient):
    frame = pd.DataFrame({"x": [1.125, 7, 3], "y": ["a", "b", "a"]})
    table = load(frame.to_json(orient=orient), name="a.json")
    np.testing.assert_array_equal(table.features, data.load(frame).features)


@pytest.mark.parametrize(
    "text", ['{"x": 1}\n{"x": ', "[1, 2]", '{"x": {"0": 1, "1": 2}}', "[" * 100_000], ids=len
)
def test_other_json_is_refused(load, text):
    with pytest.raises(InputError, match="cannot be read as JSON records"):
        load(text, name="a.json")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(tmp_path, monkeypatch, suffix, module):
    path, content = tmp_path / f"a.csv.{suffix}", module.compress(b"x,y\n" + b"1,5\n2,3\n" * 500)
    path.write_bytes(content)
    assert_read(data.load(path), "y", [5, 3] * 500)
    path.write_bytes(content[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        data.load(path)
    path.write_bytes(content)
    monkeypatch.setattr(limits, "TABLE_BYTES", 1000)
    with pytest.raises(InputError, match="Too many unpacked bytes"):
        data.load(path)


@pytest.mark.parametrize("cell", ["x" * 10_000, ["x" * 10_000], {"a": "x" * 10_000}], ids=type)
@pytest.mark.parametrize("dictionary", [True, False])
def test_parquet_is_limited_by_its_unpacked_size(tmp_path, monkeypatch, cell, dictionary):
    table = pyarrow.table({"x": range(300), "text": [cell] * 300})
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(table, path, compression="zstd", use_dictionary=dictionary)
    monkeypatch.setattr(limits, "TABLE_BYTES", 1_000_000)
    assert path.stat().st_size < 20_000
    with pytest.raises(InputError, match="Too many unpacked bytes"):
        data.load(path)


INDEXES = {
    "shuffled": pd.Index([7, 3, 3, 0]),
    "text": pd.Index(list("abcd")),
    "repeated text": pd.Index(list("aabb")),
    "dates": pd.date_range("2020", periods=4, tz="UTC"),
    "named like a column": pd.Index(list("abcd"), name="wait"),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["site", None]),
    "categories": pd.CategoricalIndex(list("abab")),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("via_parquet", [False, True])
def test_typed_columns_keep_their_types(tmp_path, index, via_parquet):
    source = pd.DataFrame(
        {
            "wait": pd.to_timedelta([30, 90, 6000, 0], unit="min"),
            "code": pd.Categorical([10, 20, 10, 30]),
            "exact": [1.125, 2.25, 3.375, 9.001],
            "typed": ["1,5", "2,5", "3", "4,25"],
            "money": [decimal.Decimal(text) for text in ("1.125", "2.000", "3.500", "9.001")],
            "count": pd.array([1, None, 3, 2], "Int64"),
            "day": [datetime.date(1970, 1, day) for day in (2, 3, 4, 6)],
            "month": pd.PeriodIndex(["1970-01", "1970-02", "1970-03", "1970-01"], freq="M"),
            "clock": [datetime.time(hour, 30) for hour in (0, 9, 12, 23)],
            "tick": [1, np.nan, 1, np.nan],
        }
    ).set_axis(INDEXES[index])
    if via_parquet:
        source.to_parquet(tmp_path / "a.parquet")
        source = tmp_path / "a.parquet"
    table = data.load(source)
    wait = next(name for name, kind in kinds(table).items() if kind == "duration")
    assert_read(table, wait, [0.5, 1.5, 100, 0])
    assert read(table, "code") == ["10", "20", "10", "30"]
    assert read(table, "tick") == ["1", "", "1", ""]
    assert_read(table, "exact", [1.125, 2.25, 3.375, 9.001])
    assert_read(table, "typed", [1.5, 2.5, 3, 4.25])
    assert_read(table, "money", [1.125, 2, 3.5, 9.001])
    assert_read(table, "count", [1, 2, 3, 2])
    assert_read(table, "day", [1, 2, 3, 5])
    assert_read(table, "month", [0, 31, 59, 0])
    assert_read(table, "clock", [0.5, 9.5, 12.5, 23.5])
    assert (table.ids == list("abcd")) == (index in ("text", "named like a column"))


@pytest.mark.parametrize("suffix", [None, ".xlsx", ".jsonl"])
def test_a_number_beside_text_is_not_guessed_again(tmp_path, suffix):
    source = frame = pd.DataFrame({"x": [1.125, "1,5", 2, "0,25"], "y": [1, 5, 2, 2]})
    if suffix == ".xlsx":
        frame.to_excel(source := tmp_path / "a.xlsx", index=False)
    elif suffix:
        frame.to_json(source := tmp_path / "a.jsonl", orient="records", lines=True)
    assert_read(data.load(source), "x", [1.125, 1.5, 2, 0.25])


def test_odd_cells_do_not_stop_a_typed_table(load):
    weeks = pd.period_range("1970-01-05", periods=2, freq="W")
    assert_read(data.load(pd.DataFrame({"week": weeks, "blob": [b"\xff", b"a"]})), "week", [4, 11])
    assert len(load('{"x": 1.5, "t": "cut \\ud83d"}\n{"x": 4}', name="a.jsonl")) == 2


def test_a_workbook_keeps_its_types_and_names_the_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["wait", "done"])
    for hours, done in ((0.5, True), (30, False), (2, True)):
        book.active.append([datetime.timedelta(hours=hours), done])
    other = book.create_sheet("Other")
    for row in (["y"], [3], [8]):
        other.append(row)
    book.save(path := tmp_path / "a.xlsx")
    table = data.load(path)
    assert_read(table, "wait", [0.5, 30, 2])
    assert read(table, "done") == ["true", "false", "true"]
    assert table.notes == ["Only the sheet Sheet was read; --sheet chooses another."]
    assert_read(data.load(path, sheet="Other"), "y", [3, 8])
    with pytest.raises(InputError, match=r"no sheet 'Third'.*Other"):
        data.load(path, sheet="Third")
