import datetime

import numpy as np
import pytest

from ccjax import InputError, data
from tests.data.unscale import assert_read, kinds, read


@pytest.fixture
def column(load):
    """Loads cells, given as `a|b|c`, as the column `v`."""

    def column(cells, **options):
        rows = [f"{at * at}\t{cell}" for at, cell in enumerate(cells.split("|"))]
        return load("\n".join(["x\tv", *rows]), name="table.tsv", **options)

    return column


@pytest.mark.parametrize(
    "cells",
    [
        " $(3.00)| $1,200.50 | $40.00 ",
        "($3.00)|$1,200.50|$40",
        "-$3|$1,200.5|$ 40",
        "$-3|$1.2005k|$0.00004M",
        "US$ -3.00|US$ 1,200.50|US$ 40",
        "-3,00 €|1.200,50 €|40,- €",
        "EUR 3,00-|EUR 1 200,50|EUR 40",
        "CHF -3.-|CHF 1'200.50|CHF 40.\u2013",
        "-R$ 3,00|R$ 1.200,50|R$ 40,00",
        "\u22123 zł|1\u00a0200,5 zł|40 zł",
        "-3 kr.|1.200,50 kr.|40 kr.",
        "Rs. -3|Rs. 1,200.50|Rs. 40",
        "-₩3|₩1,200.5|₩40",
        "(3.00) USD|1,200.50 USD|40.00 USD",
        "-3 m2|1200.5 m2|40 m2",
        "-3*|~1200.5|40+",
        "-3 (est.)|1200.5(4)|40[1]",
        "-3e0|1.2005E+3|４０",  # noqa: RUF001
    ],
)
def test_amounts(column, cells):
    assert_read(column(cells), "v", [-3, 1200.5, 40])


def test_an_accountants_dash_is_no_reason_to_drop_a_column(column):
    assert_read(column("$1.00| $-   |$3.00"), "v", [1, 2, 3])


@pytest.mark.parametrize(
    "cells", ["A1|B2|C3", "1A|1B|2A|2B", "room 1|room 2|room 3", "18-29|30-44|> 60"]
)
def test_names_with_digits_are_no_amounts(column, cells):
    assert kinds(column(f"{cells}|{cells}"))["v"] == "category"


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ("59:59|1:00:10|0:30", [3599, 3610, 30]),
        ("125:30|3:10|45:00", [7530, 190, 2700]),
        ("1:02.5|59:59.9|1:00:10.25", [62.5, 3599.9, 3610.25]),
        ("59.8|1:00.3|1:12.0", [59.8, 60.3, 72]),
        ("1200:00:00|23:00:00|-0:00:30", [4_320_000, 82_800, -30]),
        ("9:30|10:15:20|17:00", [34_200, 36_920, 61_200]),
        ("9:30 AM|12:05 am|1 PM", [34_200, 300, 46_800]),
        ("45m|1h 30m|2 days", [2700, 5400, 172_800]),
        ("90 sec|5 mins|1.5 hours", [90, 300, 5400]),
        ("PT90S|PT1H|P1DT1M", [90, 3600, 86_460]),
        ("1 days 00:00:01|0 days 01:00:00|2 days, 0:00:00", [86_401, 3600, 172_800]),
        ("250 ms|2 s|1 min", [0.25, 2, 60]),
    ],
)
def test_durations_are_read_alike_down_the_column(column, cells, seconds):
    assert_read(column(cells), "v", np.array(seconds) / 3600)


DAYS = [(2019, 1, 1), (2020, 4, 1), (2020, 10, 1)]


@pytest.mark.parametrize(
    "cells",
    [
        "2019-01|2020-04|2020-10",
        "2019/1|2020/4|2020/10",
        "01/2019|04/2020|10/2020",
        "Jan-19|Apr-20|Oct-20",
        "January 2019|April 2020|October 2020",
        "2019 Jan|2020 Apr|2020 Oct",
        "2019Q1|2020-Q2|Q4 2020",
        "2019M01|2020M04|2020M10",
        "2019|2020-04|2020-10-01",
        "1-Jan-19|1-Apr-20|01OCT2020",
        "1st January 2019|April 1st, 2020|Thursday, October 1, 2020",
        "1. Januar 2019|1 avr. 2020|1 de octubre de 2020",
        "2019年1月1日|2020年4月1日|2020年10月1日",
        "1.1.2019|1.4.2020|1.10.20",
        "12/31/2018 7:00:00 PM EST|2020/04/01 2:00:00 AM GMT+2|10/1/2020 12:00 AM",
        "20190101T000000Z|2020-04-01T05:30+05:30|Thu, 01 Oct 2020 00:00:00 GMT",
        "Tue Jan 01 2019 01:00:00 GMT+0100 (CET)|2020-04-01|Thu Oct 01 00:00:00 +0000 2020",
    ],
)
def test_dates(column, cells):
    epoch = datetime.date(1970, 1, 1)
    assert_read(column(cells), "v", [(datetime.date(*day) - epoch).days for day in DAYS])


@pytest.mark.parametrize(
    "cells", ["2010-11|2012-13|2019/20", "5-Jan|3-Feb|1-Dec", "1500-01|1833-02|2020-03"]
)
def test_seasons_days_of_the_year_and_early_dates_keep_their_order(column, cells):
    assert (np.diff(read(column(cells), "v")) > 0).all()


@pytest.mark.parametrize(
    ("cells", "expected"), [("50%|0.5|7 %", [0.5, 0.5, 0.07]), ("50%|50|7%", [50, 50, 7])]
)
def test_percentages_equal_their_bare_neighbours(column, cells, expected):
    assert_read(column(cells), "v", expected)


@pytest.mark.parametrize("tick", ["1", "x", "X", "TRUE", "✓", "*", "3.0"])
def test_a_tick_differs_from_nothing(column, tick):
    ticked, blank, again, _ = column(f"{tick}||{tick}|").features[:, 1:].tolist()
    assert ticked == again != blank


@pytest.mark.parametrize(
    "gap", ["**", "..", "(D)", "n.d.", "suppressed", "#DIV/0!", "None", "5-10", "1O.5"]
)
def test_marks_among_numbers_are_missing_and_named(column, gap):
    table = column("|".join([*map(str, np.arange(14) * 1.5), *[gap] * 30]))
    assert_read(table, "v", [*np.arange(14) * 1.5, *[9.75] * 30])
    assert f"In v, from row 16, these count as missing: {gap} (30)." in table.notes


def test_a_word_among_the_numbers_of_a_short_table_is_missing(column):
    assert_read(column("1.5|2.5|tr|3.5|tr|4.5|3"), "v", [1.5, 2.5, 3, 3.5, 3, 4.5, 3])


def test_a_bound_counts_as_its_number(column):
    table = column("<0.1|0.5|<0.1|2|> 100")
    assert_read(table, "v", [0.1, 0.5, 0.1, 2, 100])
    assert "In v, a bound such as <0.1 counts as its number." in table.notes


@pytest.mark.parametrize("cells", ["none|mild|unknown|", "NA|EU|AS|", "1|2|3|more", "1|2|3|none"])
def test_a_word_that_can_be_a_category_is_one(column, cells):
    assert read(column(f"{cells}|{cells}"), "v") == cells.lower().split("|") * 2


@pytest.mark.parametrize(
    ("name", "first"), [("Year", 1990), ("t", 20), ("age", 0), ("Day", 1), ("dose", 1)]
)
def test_running_in_order_makes_no_counter(load, name, first):
    table = load("\n".join([f"{name},y", *(f"{first + at},{at % 4}.5" for at in range(15))]))
    assert_read(table, name, first + np.arange(15))


def test_occasional_remarks_are_free_text(column):
    assert "v" not in kinds(column("call back||||left early|||"))


def test_a_serial_number_is_a_counter_but_a_count_of_noes_is_not(load):
    rows = [f"{1001 + at},{at * at}" for at in range(8)]
    assert kinds(load("\n".join(["order_no,votes_no", *rows]))) == {"votes_no": "number"}


def test_what_is_left_out_is_noted_and_can_be_overruled(load):
    text = "\n".join(
        ["n,x,shop_id,zip,note", *(f"{n},{n % 4},{n % 3},{n % 2},t {n}" for n in range(15))]
    )
    (note,) = load(text).notes
    assert all(
        word in note for word in ("n (counts", "shop_id (holds", "note (names", "--column_types")
    )
    types = {"n": "number", "x": "text", "shop_id": "category", "zip": "category"}
    table = load(text, column_types=[*map("=".join, types.items()), "note=category"])
    assert kinds(table) == {"n": "number"} | dict.fromkeys(["shop_id", "zip", "note"], "category")
    assert not table.notes
    with pytest.raises(InputError, match=r"NAME=TYPE.*not 'numeric'"):
        load(text, column_types={"n": "numeric"})


@pytest.mark.parametrize(
    ("cells", "word", "expected"),
    [
        ("02/01/1970|03/01/1970", "day_first", [1, 2]),
        ("02/01/1970|03/01/1970", "month_first", [31, 59]),
        ("1,500|20", "decimal_comma", [1.5, 20]),
        ("1:30|3:00", "minutes", [0.025, 0.05]),
        ("007|010", "number", [7, 10]),
        ("1|few|3|inf", "number", [1, 2, 3, 2]),
    ],
)
def test_a_reading_can_be_chosen_and_holds_for_new_rows(column, cells, word, expected):
    table = column(cells, column_types={"v": word})
    assert_read(table, "v", expected)
    encoding = data.TableEncoding.from_json(table.encoding.to_json())
    np.testing.assert_array_equal(column(cells, encoding=encoding).features, table.features)


def test_new_rows_in_another_unit_are_refused(column):
    with pytest.raises(InputError, match="is in lb, but earlier rows were in kg"):
        column("3 lb|4 lb", encoding=column("1 kg|2 kg").encoding)


@pytest.mark.parametrize("ids", ["1|1|2|2", "a|b|a|c", "1|2||4"])
def test_a_column_called_id_that_cannot_be_the_ids_is_not(load, ids):
    text = "\n".join(["id,x", *(f"{name},{at}.5" for at, name in enumerate(ids.split("|")))])
    table = load(text)
    assert (table.ids, kinds(table)) == (["0", "1", "2", "3"], {"x": "number"})
    assert "id (holds ids)" in table.notes[0]
    with pytest.raises(InputError, match=r"row \d, column 'id'"):
        load(text, id_column="id")
