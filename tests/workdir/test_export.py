"""Results that go straight into the next tool."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ccjax
from ccjax import Session
from ccjax.data import compare, kinds
from tests import piles
from tests.workdir.test_commands import read, run


def test_a_table_comes_back_with_its_own_rows_and_what_was_confirmed(table):
    lines = [f"={at},{row},00{at % 2},{'abc'[at % 3]}" for at, row in enumerate(piles.rows())]
    piles.write_table(table, lines, "id,x,y,name,label")
    with Session(table, "work", n_clusters=3) as session:
        session.tell_label(0, "first")
        session.tell(1, 4, True)
        session.tell_label(35, None)
    run("export work --out out --parquet")
    rows, typed = read("out/rows.csv"), pd.read_parquet("out/rows.parquet")
    assert [*rows[0]][:6] == [*typed][:6] == ["id", "x", "y", "name", "label", "ccjax_cluster"]
    assert [at for at, row in enumerate(rows) if row["ccjax_confirmed"] == "true"] == [0, 1, 4, 35]
    assert (rows[0]["id"], rows[0]["ccjax_name"], rows[35]["ccjax_cluster"]) == (
        "'=0",
        "first",
        "-1",
    )
    assert (typed.id[0], typed.name[1], typed.x.dtype) == ("=0", "001", float)
    assert pd.read_parquet("out/labels.parquet").confirmed.sum() == 4

    run("cluster table.csv --labels out/labels.csv --out again.csv")
    before, after = (
        [row["cluster"] for row in read(name)] for name in ("out/labels.csv", "again.csv")
    )
    assert len({*zip(before, after, strict=True)}) == len({*before}) == len({*after})
    assert (read("again.csv")[0]["name"], after[35]) == ("first", "-1")


def test_files_are_copied_into_folders_named_by_kind(tmp_path, tiny):
    folder = piles.write_media(tmp_path / "photos")
    with Session(folder, "work", tiny) as session:
        for item, name in enumerate(["a/b", "A_B", "con"]):
            session.tell_label(item, name)
        session.tell_label(3, None)
    for _ in range(2):
        run("export work --out out --copy")
    assert {path.name for path in Path("out/kinds").iterdir()} == {
        "a_b",
        "A_B (2)",
        "_con",
        "No kind",
    }
    assert Path("out/kinds/_con/05.png").read_bytes() == (folder / "05.png").read_bytes()
    assert len([*Path("out/kinds").glob("*/*")]) == 36
    run("export work --out out --copy --min_confidence 1")
    assert len([*Path("out/kinds").glob("*/*")]) == 4
    Path("out/kinds/_con/02.png").write_text("edited")
    run("export work --out out --copy", status=1)
    run("export work --out other --copy --min_confidence 90", status=1)


def test_the_report_of_a_wide_table_shows_telling_columns_and_the_names(table):
    noise = np.random.default_rng(0).random((36, 12)).round(3).astype(str)
    lines = [f"{','.join(noise[at])},{row},k{at % 3}" for at, row in enumerate(piles.rows())]
    piles.write_table(table, lines, ",".join([*"abcdefghijkl", "east", "north", "label"]))
    with Session(table) as session:
        session.add_known(labels={item: ["Home", "Right", "Up"][item % 3] for item in range(36)})
        ccjax.export(session, "out")
    html = Path("out/report.html").read_text()
    assert "Of the 14 columns" in html and html.count("<th>east</th>") == 3
    assert all(f">{name}</text>" in html for name in ("Home", "Right", "Up"))


def test_a_workbooks_numbers_are_shown_as_the_sheet_shows_them():
    book = openpyxl.Workbook()
    book.active.append(["share", "mean", "price", "count"])
    for at in range(9):
        book.active.append([0.05 * (at + 1), 446 / (17 + at), 2.5 + at, at**3 or None])
        book.active.cell(at + 2, 1).number_format = "0%"
        book.active.cell(at + 2, 3).number_format = "#,##0.00"
    book.save("book.xlsx")
    collection = ccjax.data.load("book.xlsx")
    assert kinds.look(collection).table.row(0) == ["5%", "26.24", "2.50", ""]
    assert compare.differences(collection, 0, 8)[3] == 0 < compare.differences(collection, 1, 8)[3]


@pytest.mark.parametrize("flag", ["--mixed", ""])
def test_the_terminal_keeps_to_pairs_unless_asked_and_cuts_no_text(
    table, monkeypatch, capsys, flag
):
    note = "One long sentence " * 9
    piles.write_table(
        table, [f"{row},{note}end{at}" for at, row in enumerate(piles.rows())], "x,y,note"
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("all but 2 3\nSea lake\nn\n"))
    run(f"label table.csv --terminal {flag} --config {Path(__file__).parents[1] / 'web/forms.py'}")
    assert capsys.readouterr().out.count("end") >= 4
    with Session.resume("table.ccjax") as session:
        verdicts = [same for *_, same in piles.said(session)]
        assert verdicts == ([True, False, False, True, True, True] if flag else []) + [False]
        assert [*session.names().values()] == ["Sea lake"] * bool(flag)
