"""Answers stay on their rows when a table comes to be read in another way."""

import json
import shutil
from pathlib import Path

import pytest

import ccjax
from ccjax import Session
from ccjax import config as configs
from tests.piles import said
from tests.workdir import write_first_tables
from tests.workdir.test_commands import read, run
from tests.workdir.write_first_tables import TEXTS, frame, x_of

FILES = {name: f"{name}.csv" for name in TEXTS} | {
    "merged": "merged.xlsx",
    "typed": "typed.parquet",
}


@pytest.fixture(scope="module")
def written(tmp_path_factory, released):
    folder = tmp_path_factory.mktemp("first-tables")
    released(folder, write_first_tables.__file__)
    return folder


@pytest.fixture
def told(written, name):
    """Copies a workdir to ./work, and gives its answers."""
    shutil.copytree(written / f"{name}.ccjax", "work")
    return json.loads((written / f"{name}.json").read_text())


def answers(session):
    table = session.collection
    return [[x_of(table, i), x_of(table, j), same] for i, j, same in said(session)]


@pytest.mark.parametrize("name", [*FILES, "memory"])
def test_the_first_versions_answers_stay_on_their_rows(told, name):
    for _ in range(2):
        with Session(frame(), "work") if name == "memory" else Session.resume("work") as session:
            assert answers(session) == told


@pytest.mark.parametrize("name", ["header"])
def test_they_stay_if_the_rows_were_also_sorted(told):
    header, *rows = TEXTS["header"].split("\n")
    Path("sorted.csv").write_text("\n".join([header, "b,99.5,1", *sorted(rows)]))
    with Session("sorted.csv", "work") as session:
        assert answers(session) == told


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("has_data", [True, False])
def test_the_first_versions_work_predicts(told, written, name, has_data):
    source = written / FILES[name]
    new = Path(shutil.copy(source, source.name))
    if not has_data:
        source.rename(written / "away")
    try:
        found = ccjax.predict("work", new)
    finally:
        shutil.copy(new, source)
    labels = found.labels[-20:].tolist()
    assert labels in ([0, 1] * 10, [1, 0] * 10)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cyrillic", {"text_encoding": "cp1251"}),
        ("header", {"header_row": 0}),
        ("types", {"column_types": ("share=category", "index=number")}),
    ],
)
def test_answers_stay_when_a_guess_is_overruled(told, written, name, settings):
    Session.resume("work").close()
    config = configs.get_config()
    config.data.update(settings)
    with Session(written / FILES[name], "work", config) as session:
        assert answers(session) == told


def test_the_flags_reach_the_reader(caplog):
    caplog.set_level("INFO")
    rows = [f"{at % 2},{at % 2 * 50 + at},ряд {at}" for at in range(8)]
    Path("a.csv").write_bytes("\n".join(["1,2,имя", *rows]).encode("cp1251"))
    flags = "--encoding cp1251 --header_row 1 --id_column имя --column_types 1=category"
    run(f"cluster a.csv --k 2 --out out.csv {flags}")
    assert read("out.csv")[0]["id"] == "ряд 0"
    assert "categories: 1" in caplog.text
