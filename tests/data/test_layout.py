import numpy as np
import openpyxl
import pytest

from ccjax import InputError, data
from tests.data.unscale import assert_read, kinds, read

NUMBERS = np.random.default_rng(0).uniform(1500, 2500, (8, 3))


def table_text(header, spell="{:.1f}"):
    names = header.split(",")
    n_words = sum(name.isalpha() for name in names[:1])
    rows = [
        [f"place {chr(97 + at)}"] * n_words + [spell.format(x) for x in row[: len(names) - n_words]]
        for at, row in enumerate(NUMBERS)
    ]
    return "\n".join([header, *map(",".join, rows)])


@pytest.mark.parametrize("title", ["", "Sales by year\n\n"])
@pytest.mark.parametrize(
    "header",
    [
        "country,2000,2005",
        "country,2020,2010,2000",
        "country,2000",
        "2000,2005",
        "country,area,1978,1979",
        "country,2020-01,2020-02",
        "country,1/22/20,1/23/20",
        "sample,400.5,410.5,420.5",
        "name,1,2,3",
        "name,10%,50%,90%",
        "name,0-14,15-64,65+",
    ],
)
def test_a_header_whatever_names_the_columns(load, header, title):
    table = load(title + table_text(header))
    assert (table.header, len(table)) == (header.split(","), 8)


@pytest.mark.parametrize(
    "text",
    [
        "country,2000,2005\nPeru,12,15\nChad,7,9\n",
        "country,2000,2005\nPeru,1850,2100\nChad,1990,2040\nFiji,2500,1700\nMali,2011,1880\n",
    ],
)
def test_years_head_whole_numbers_too(load, text):
    assert load(text).header == ["country", "2000", "2005"]


@pytest.mark.parametrize("seed", range(20))
def test_a_table_without_a_header_keeps_its_first_row(load, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(5, 2, (rng.integers(6, 40), rng.integers(2, 5))).round(seed % 3)
    rows = [f"n{at}," + ",".join(f"{x:g}" for x in row) for at, row in enumerate(numbers)]
    assert len(load("\n".join(rows))) == len(rows)


def test_a_first_row_that_counts_up_does_not_oust_the_header(load):
    table = load(",a,b\n0,1,2\n1,7,3\n2,4,4\n3,0,9\n")
    assert (table.header, len(table)) == (["", "a", "b"], 4)


ANSWERS = [
    f"{100 + 7 * at},{['Yes', 'No'][at % 2]},{['a', 'b', 'c'][at % 3]},{at % 5}" for at in range(16)
]


@pytest.mark.parametrize(
    "further",
    [
        ",Response,Response,Response",
        ",Response,Response,Open-Ended Response",
        "Response ID,Do you smoke?,Which one?,How many?\n"
        + ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(4)),
        ",,,kg",
        "-,-,-,1/s",
        "unit,,,kg",
        "int,text,text,int",
    ],
)
def test_further_header_rows_are_skipped(load, further):
    clean = load("\n".join(["id,q1,q2,q3", *ANSWERS]))
    table = load("\n".join(["id,q1,q2,q3", further, *ANSWERS]))
    assert (table.ids, table.header) == (clean.ids, clean.header)
    np.testing.assert_array_equal(table.features, clean.features)
    assert table.notes[0].startswith("Not data, so skipped: row 2")


@pytest.mark.parametrize("first", ["7,Maybe,d,3", "7,,,", "7,Yes,a,refused"])
def test_an_unusual_first_row_is_kept(load, first):
    assert load("\n".join(["id,q1,q2,q3", first, *ANSWERS])).ids[0] == "7"


def test_a_surveys_second_row_names_the_columns_that_its_first_does_not(load):
    table = load("\n".join(["id,Which apply?,,", ",Smoking,Letter,Number", *ANSWERS]))
    assert (table.header, len(table)) == (["id", "Smoking", "Letter", "Number"], 16)


def test_the_header_can_be_chosen(load):
    assert load("7,3\n1,5\n9,2\n", header_row=1).header == ["7", "3"]
    assert len(load(table_text("2000,2005"), header_row=0)) == 9
    with pytest.raises(InputError, match="Row 9"):
        load("7,3\n1,5\n", header_row=9)


def test_merged_cells_hold_for_every_row(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Sales"], ["x", "region", "tax"], [1.5, "north", 0.125], [4, None], [2, None]]
    for row in [*rows, [9, "south", 2.5], [7, None, 1]]:
        book.active.append(row)
    for cells in ("A1:C1", "B3:B5", "C3:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    table = data.load(tmp_path / "a.xlsx")
    assert read(table, "region") == ["north"] * 3 + ["south", ""]
    assert table.cells[:3, 1].tolist() == ["north"] * 3
    assert_read(table, "tax", [0.125] * 3 + [2.5, 1])


def test_a_leading_column_may_name_each_group_once(load):
    text = "month,day\nMay,3\n,9\n,4\nJune,8\n,1\n"
    assert read(load(text), "month") == ["may"] * 3 + ["june"] * 2
    assert read(load(text, column_types={"month": "category"}), "month")[1] == ""
    assert_read(load("x,day\n1.5,3\n,9\n,4\n2.5,8\n,1\n"), "x", [1.5, 2, 2, 2.5, 2])


PUBLISHED = {
    "co2": (67, None, {"number": 3}),
    "exercise": (90, None, {"number": 2, "category": 2}),
    "gold": (2322, None, {"date": 1, "number": 1}),
    "librarians": (373, None, {"number": 4, "category": 1}),
    "police": (75, "city", {"number": 7}),
    "seaice": (366, None, {"category": 1, "number": 46}),
    "steak": (550, "RespondentID", {"category": 14}),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables(shared_data, name):
    table = data.load(shared_data / "published_tables" / f"{name}.csv")
    found = list(kinds(table).values())
    counts = {kind: found.count(kind) for kind in found}
    assert (len(table), table.encoding.id_column, counts) == PUBLISHED[name]


SENTENCES = [
    f"My {thing} has not {done} yet"
    for thing in ("card", "refund", "new phone")
    for done in ("come", "worked", "been sent", "gone")
]


@pytest.mark.parametrize(
    ("first", "is_header"),
    [
        ("Please close my account today", False),
        ("Thanks.", False),
        ("text", True),
        ("Customer feedback text", True),
        ("What went wrong with your order?", True),
    ],
)
def test_a_column_of_sentences_keeps_its_first(load, first, is_header):
    assert load("\n".join([first, *SENTENCES])).texts[0] == [first] * (not is_header) + SENTENCES


@pytest.mark.parametrize("header", ["", "colour,size\n"])
@pytest.mark.parametrize("rows", ["red,small\nblue,large\n", "red,small\nblue,large\ntan,huge\n"])
def test_a_few_rows_that_take_turns_are_all_data(load, header, rows):
    assert len(load(header + rows * 10)) == 10 * rows.count("\n")


def test_a_whole_number_beyond_all_floats_is_refused_with_its_row(load):
    with pytest.raises(InputError, match="row 2"):
        load(f'[{{"a": 1}}, {{"a": {10**400}}}, {{"a": 3}}]', name="table.json")
