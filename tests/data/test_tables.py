import logging

import numpy as np
import pandas as pd
import pytest

from ccjax import InputError, data
from ccjax.base import limits
from ccjax.data import compare

CLEAN = """id,weight,price,colour,when,label
007,1.5,1200.5,café,2024-01-15,cat
008,-2.25,950,blue,2024-02-03,dog
011,3.1,13000.25,café,2023-12-25,cat
012,4,20,green,2024-03-01,dog
020,0.5,310.75,blue,2024-05-06,cat
021,7.75,4100,green,2024-07-30,dog
"""
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def respell_dates(pattern):
    frame = [line.split(",") for line in BODY.splitlines()]
    rows = [[*row[:4], pd.Timestamp(row[4]).strftime(pattern), row[5]] for row in frame]
    return "\n".join([HEADER, *map(",".join, rows)])


def assert_same(found, clean):
    assert found.ids == clean.ids
    assert found.classes.tolist() == clean.classes.tolist()
    np.testing.assert_allclose(found.features, clean.features, atol=1e-6)


def test_columns_are_scaled_and_ids_and_labels_are_not_features(load, caplog):
    caplog.set_level(logging.INFO)
    table = load(CLEAN)
    assert table.ids == ["007", "008", "011", "012", "020", "021"]
    assert table.classes.tolist() == ["cat", "dog"] * 3
    weight = np.array([1.5, -2.25, 3.1, 4, 0.5, 7.75])
    np.testing.assert_allclose(table.features[:, 0], (weight - weight.mean()) / weight.std(), 1e-5)
    assert table.features[:, 2:5].tolist()[:2] == [[0, 1, 0], [1, 0, 0]]
    assert np.argsort(table.features[:, 5]).tolist() == [2, 0, 1, 3, 4, 5]
    assert "label" not in table.header
    for line in ("numbers, scaled: weight, price", "categories: colour", "dates, scaled: when"):
        assert line in caplog.text


VARIANTS = {
    "semicolons and decimal commas": EUROPEAN,
    "grouped digits": EUROPEAN.replace("13000,25", "13.000,25").replace("4100", "4.100"),
    "quoted thousands": CLEAN.replace("13000.25", '"13,000.25"').replace("4100", '"4,100"'),
    "tabs": CLEAN.replace(",", "\t"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", ", "),
    "title": "Animals, by weight\n\n" + CLEAN,
    "title over semicolons": "Animals\nExported;2024-01-01\n\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n012", "\n\n,,,,,\n012") + ",,,,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "units row": f"{HEADER}\n,(kg),(EUR),,,\n{BODY}",
    "total row": CLEAN + "Total,14.6,19581.5,,,\n",
    "repeated header": CLEAN.replace("012,", HEADER + "\n012,"),
    "capitals": CLEAN.replace(HEADER, HEADER.upper()).replace("0.75,blue", "0.75,Blue"),
    "full stop": CLEAN.replace("0.75,blue", "0.75,blue."),
    "accounting": CLEAN.replace("-2.25", "(2.25)"),
    "day first": respell_dates("%d/%m/%Y"),
    "month first": respell_dates("%m/%d/%Y"),
    "month names": respell_dates("%d %b %Y"),
    "pandas index": "\n".join(f"{n - 1 if n else ''},{r}" for n, r in enumerate(CLEAN.split())),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_messy_file_reads_as_the_clean_one(load, name):
    assert_same(load(VARIANTS[name]), load(CLEAN))


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, codec):
    assert load(CLEAN, codec).cells.tolist() == load(CLEAN).cells.tolist()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", None])
def test_other_formats(load, tmp_path, suffix):
    clean = load(CLEAN)
    source = frame = pd.read_csv(tmp_path / "table.csv", dtype={"id": str}, parse_dates=["when"])
    if suffix == ".xlsx":
        frame.to_excel(source := tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    elif suffix == ".parquet":
        frame.to_parquet(source := tmp_path / "table.parquet")
    assert_same(data.load(source), clean)
    assert data.load(source).fingerprints == clean.fingerprints


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1.5,2\n3,4.5\n9,1\n", (3, 2)),
        ("A title\n1.5,2,7\n3,4.5,1\n9,1,3\n", (3, 3)),
        ("1.5,2,red\n3,4.5,red\n9,1,blue\n", (3, 4)),
        ("0,1,2\n1.5,2,7\n3,4.5,1\n", (2, 3)),
        ("1.5 2\n3 4.5\n9 1\n", (3, 2)),
        ("x\n0\n10\n5\n", (3, 1)),
        ("x\n" + "\n".join(map(str, range(20))), (20, 1)),
        ("x,y\n1,2\n", (1, 2)),
        ("size,shape\nbig,round\nsmall,round\nbig,flat\n", (3, 4)),
        ("big,round\nsmall,round\nbig,flat\n", (3, 4)),
    ],
)
def test_the_header_is_told_from_data(load, text, shape):
    table = load(text)
    assert table.features.shape == shape
    assert table.ids == [str(row) for row in range(shape[0])]


def test_counters_keys_and_free_text_are_left_out(load):
    rng = np.random.default_rng(0)
    rows = [f"{rng.random()},{n + 1},{n % 3},note {n}" for n in rng.permutation(30)]
    table = load("\n".join(["x,position,shop_id,note", *rows]))
    assert [column.name for column in table.encoding.columns] == ["x"]


def test_empty_cells_sit_at_the_mean(load):
    assert load("x,y\n1,5\n,6\n3,8\nN/A,1\n").features[:, 0].tolist() == [-1, 0, 1, 0]


def test_huge_offsets_and_scales(load):
    features = load("x,y\n1000000000001,1e200\n1000000000003,3e200\n").features
    np.testing.assert_allclose(features, [[-1, -1], [1, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        (CLEAN.replace("3.1", "inf"), "row 4.*not a finite number"),
        (CLEAN.replace("3.1", "3,1"), "row 4 has more cells"),
        (CLEAN.replace("3.1", '"3,1'), "quotation mark"),
        ("x,day\n1,01/02/2024\n5,03/04/2024\n", "day or the month"),
        ("x;y\n1,234;1\n950;7\n", "thousands or decimals"),
        ("x;y\n1,5;1\n2.5;7\n", "decimal mark"),
        ("x\n0,5\n10,25\n5\n", "one column with decimal commas"),
        ("code\nab12x\ncd34y\n", "no column of numbers"),
    ],
)
def test_what_is_unclear_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(("cell", "typo"), [("3.1", "about 3"), ("2023-12-25", "2023-02-30")])
def test_a_cell_that_cannot_be_read_is_named(load, cell, typo):
    table = load(CLEAN.replace(cell, typo))
    np.testing.assert_array_equal(table.features, load(CLEAN.replace(cell, "")).features)
    assert f"from row 4, these count as missing: {typo} (1)" in table.notes[0]


def test_columns_can_be_chosen(load):
    table = load(CLEAN, label_column="Colour", ignore_columns=["when", "label", "price"])
    assert table.features.shape == (6, 1)
    assert table.classes[1] == "blue"
    with pytest.raises(InputError, match=r"no column 'hue'.*weight, price"):
        load(CLEAN, id_column="hue")


def test_a_saved_encoding_scales_new_rows_like_the_old(load):
    clean = load(CLEAN)
    encoding = data.TableEncoding.from_json(clean.encoding.to_json())
    new = load("When,colour,price,weight\n2024-02-03,BLUE,950,-2.25\n", encoding=encoding)
    np.testing.assert_allclose(new.features[0], clean.features[1])
    with pytest.raises(InputError, match="no column 'price'"):
        load("when,colour,weight\n2024-02-03,blue,1\n", encoding=encoding)


def test_fingerprints_follow_rows(load):
    clean = load(CLEAN)
    reordered = load("\n".join([HEADER, *BODY.replace(",4,", ",4.00,").split()[::-1]]))
    assert reordered.fingerprints[::-1] == clean.fingerprints
    assert load(CLEAN, ignore_columns=["price"]).fingerprints == clean.fingerprints
    assert len(set(clean.fingerprints)) == 6


@pytest.mark.parametrize("limit", ["ITEMS", "COLUMNS", "CELLS", "TABLE_BYTES"])
def test_limits(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(InputError, match="the limit is 4"):
        load(CLEAN)


@pytest.mark.parametrize(
    "name", ["a.csv", "a.xlsx", "a.parquet", "a.json", "a.csv.gz", "a.npz", "a.npy", "a.doc"]
)
def test_noise_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError, match=name):
        data.load(tmp_path / name)


def test_listings_of_a_wide_table_start_with_what_tells_rows_apart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 7)), columns=list("abcdefg"))
    frame["town"], frame["note"] = rng.choice(["x", "y"], 60), [f"note {n}" for n in range(60)]
    frame["f"] += 9 * (np.arange(60) < 30)
    table = data.load(frame.assign(id=np.arange(60) * 2))
    order = compare.telling_columns(table, np.arange(30), np.arange(60))
    assert [table.header[at] for at in order[:2]] == ["note", "f"]
    assert sorted(order) == list(range(9))
