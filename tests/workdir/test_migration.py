"""Workdirs that the release of format 1 really wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ccjax
from ccjax import Session
from ccjax import config as configs
from tests import piles
from tests.encoders.tiny import write_encoder
from tests.workdir.test_commands import read
from tests.workdir.test_own_files import names_of, snapshot, write_labels

NAMES = ["table", "photos"]


@pytest.fixture(scope="module")
def written(tmp_path_factory, released):
    folder = tmp_path_factory.mktemp("format-1")
    released(folder, Path(__file__).with_name("write_format_1.py"), write_encoder(folder / "net"))
    return folder


@pytest.fixture
def shown(written, name):
    """Copies a workdir to ./work, and gives what it showed."""
    shutil.copytree(written / f"{name}.ccjax", "work")
    return json.loads((written / f"{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole_and_goes_on(shown, name):
    assert shown["set_aside"] and Path("work/learned.safetensors").exists()
    for _ in range(2):
        with Session.resume("work") as session:
            view = session.overview()
            assert [[e.number, e.origin, *e.answer[:5]] for e in view.entries] == shown["entries"]
            assert [[*answer[:5]] for answer in view.set_aside] == shown["set_aside"]
            assert view.labels.tolist() == shown["labels"]
            assert view.names == dict(shown["names"])
            np.testing.assert_allclose(view.features[view.rows], shown["features"], atol=0.02)
            ccjax.export(session, "work/export")
            for _ in piles.answer(session, 15):
                session.undo()
    with Session.resume("work") as session:
        origins = [step.origin for step in iter(session.undo, None)]
        assert origins == ["answer"] * 2 + ["withdraw", "move", "name"] + ["answer"] * 20 + [
            "known"
        ]


@pytest.mark.parametrize("name", NAMES)
def test_export_and_predict_leave_it_as_it_is(shown, name):
    before = snapshot("work")
    ccjax.export("work", "out")
    assert [int(row["cluster"]) for row in read("out/labels.csv")] == shown["labels"]
    if name == "table":
        new = piles.write_table(Path("new.csv"), piles.rows(6, seed=1))
    else:
        new = piles.write_media(Path("new"), 6, seed=1)
    found = ccjax.predict("work", new)
    assert [found.names[label] for label in found.labels] == ["red", "green", "blue"] * 2
    assert snapshot("work") == before


@pytest.mark.parametrize("name", ["photos"])
def test_it_predicts_without_its_data(shown, written):
    (written / "photos").rename(written / "away")
    try:
        found = ccjax.predict("work", piles.write_media(Path("new"), 3, seed=1))
    finally:
        (written / "away").rename(written / "photos")
    assert [found.names[label] for label in found.labels] == ["red", "green", "blue"]


@pytest.mark.parametrize("name", ["table"])
def test_its_known_labels_can_be_corrected(shown):
    labels = {0: "crimson", 3: "crimson", 6: "crimson", 1: "green"}
    with Session.resume("work", labels=write_labels(labels)) as session:
        assert names_of(session)[:3] == ["crimson", "green", "blue"]


@pytest.mark.parametrize("name", ["clips", "notes"])
def test_work_whose_items_now_have_richer_features_keeps_its_answers(shown, written, name):
    source = written / ("clips" if name == "clips" else "notes.csv")
    assert len(ccjax.predict("work", source).labels) == 36
    config = configs.get_config()
    if name == "clips":
        config.encoder.update(name=str(written / "net"), image_size=16)
    with Session(source, "work", config) as session:
        view = session.overview()
        assert [[e.number, e.origin, *e.answer[:5]] for e in view.entries] == shown["entries"]
        assert view.names == dict(shown["names"])
        assert len(session.tuner.source.start) > 1
