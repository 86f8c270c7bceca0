"""Files that ccjax reads count as they now stand, and none of the user's is ever replaced."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest

import ccjax
from ccjax import InputError, Session
from ccjax import config as configs
from ccjax.data import FrameCache
from tests import piles
from tests.encoders.tiny import resnet_tensors, write_encoder
from tests.piles import answer, said
from tests.workdir.test_commands import read, run

LABELS = {item: "abc"[item % 3] for item in range(12)}


def write_labels(labels, path="labels.csv"):
    Path(path).write_text("id,label\n" + "".join(f"{i},{label}\n" for i, label in labels.items()))
    return path


def names_of(session):
    view = session.overview()
    return [view.names.get(label) for label in view.labels.tolist()]


def snapshot(folder="."):
    files = (path for path in Path(folder).rglob("*") if "cache" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(autouse=True)
def no_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))


@pytest.mark.parametrize(
    "command",
    [
        "export table.ccjax --out .",
        "export table.ccjax --out notes",
        "predict table.ccjax new.csv --out table.csv",
        "predict table.ccjax new.csv --out labels.csv",
        "predict table.ccjax new.csv --out table.ccjax/features.npz",
        "--config.data.source=sklearn:iris --workdir .",
        "label table.csv --terminal --workdir notes",
        "decode frames.npy --out .",
    ],
)
def test_no_command_replaces_a_file_of_the_users(table, command):
    run(f"label table.csv --terminal --labels {write_labels(LABELS)}")
    piles.write_table(Path("new.csv"), piles.rows(3, seed=1))
    np.save("frames.npy", np.zeros((3, 16, 16), np.uint8))
    Path("notes").mkdir()
    for name in ("report.html", "features.npz"):
        Path("notes", name).write_text("mine")
    before = snapshot()
    run(command, status=1)
    assert snapshot() == before


def test_an_export_replaces_an_earlier_one_unless_that_was_edited(table):
    run("label table.csv --terminal")
    for _ in range(2):
        run("export table.ccjax --out .")
    with Path("labels.csv").open("a") as file:
        file.write("my own note\n")
    run("export table.ccjax --out .", status=1)
    assert "my own note" in Path("labels.csv").read_text()


@pytest.mark.parametrize(
    "change",
    [{0: "b"}, {6: "b"}, {6: "d"}, dict.fromkeys((0, 3, 6, 9), "z"), {0: ""}, {0: "b", 1: "a"}],
)
def test_a_labels_file_counts_as_it_now_stands(table, change):
    Session(table, "work", labels=write_labels(LABELS)).close()
    now = {item: label for item, label in (LABELS | change).items() if label}
    with Session(table, "work", labels=write_labels(now)) as session:
        assert {item: names_of(session)[item] for item in now} == now
        assert {item for told in said(session) for item in told[:2]} == {*now}
        assert not session.overview().set_aside
        step = session.last_step
    with Session(table, "work", labels="labels.csv") as session:
        assert session.last_step.number == step.number


def test_corrections_outlast_a_change_elsewhere_in_the_labels_file(table):
    with Session(table, "work", labels=write_labels(LABELS)) as session:
        session.move([0], int(session.labels()[1]), overrule=True)
        session.name(int(session.labels()[2]), "sea")
    with Session(table, "work", labels=write_labels(LABELS | {12: "a"})) as session:
        assert [names_of(session)[item] for item in (0, 1, 2, 3, 12)] == ["b", "b", "sea", "a", "a"]


def test_a_pairs_file_counts_as_it_now_stands_beside_another(table):
    def reopened(name, lines):
        Path(name).write_text(f"id_a,id_b,same\n{lines}\n")
        with Session(table, "work", constraints=name) as session:
            return said(session)

    reopened("a.csv", "0,3,yes\n1,2,yes\n4,7,yes")
    reopened("b.csv", "5,8,yes")
    assert reopened("a.csv", "0,3,yes\n1,2,no") == [(0, 3, True), (5, 8, True), (1, 2, False)]


@pytest.mark.parametrize("flags", ["--k 2 --labels labels.csv", "--k 50", "--method kmedods"])
@pytest.mark.parametrize("earlier", ["", "--labels labels.csv"])
def test_a_refused_setting_changes_nothing(table, flags, earlier):
    write_labels(LABELS)
    run(f"label table.csv --terminal {earlier}")
    before = snapshot()
    run(f"label table.csv --terminal {flags}", status=1)
    assert snapshot() == before
    run("export table.ccjax --out out")


@pytest.mark.parametrize("same", [-1, "no", np.nan])
def test_known_pairs_are_checked_as_answers_are(table, same):
    with Session(table) as session:
        with pytest.raises(InputError, match="True, False or None"):
            session.add_known([(2, 5, True), (0, 1, same)])
        session.add_known([(0, 1, None)])
        assert said(session) == [(0, 1, None)]


def test_a_deleted_photos_answers_count_but_are_neither_shown_nor_undone(tmp_path, tiny):
    folder = piles.write_media(tmp_path / "photos")
    shutil.copy(folder / "00.png", folder / "copy.png")
    with Session(folder, "work", tiny) as session:
        for told in [(2, 5, True), (0, 3, True), (0, 4, True)]:
            session.tell(*told)
    (folder / "00.png").rename(tmp_path / "00.png")
    with Session(folder, "work", tiny) as session:
        assert session.labels()[2] == session.labels()[3]
        ccjax.export(session, "out")
        assert read("out/answers.csv") == [{"id_a": "02.png", "id_b": "05.png", "same": "true"}]
        assert session.undo() and not session.undo()
    (tmp_path / "00.png").rename(folder / "00.png")
    with Session(folder, "work", tiny) as session:
        assert said(session) == [(0, 3, True), (0, 4, True)]


@pytest.mark.parametrize("prefix", ["", "row "])
def test_an_answer_stays_with_its_id(table, prefix):
    def reopened(rows, header="id,x,y", **options):
        piles.write_table(table, [f"{prefix}{at},{row}" for at, row in enumerate(rows)], header)
        with Session(table, "work", **options) as session:
            return said(session)

    rows = piles.rows()
    reopened(rows)
    with Session(table, "work") as session:
        session.tell(0, 2, False)
    rows[:3] = "1.5,1.5", rows[0], "2.5,9.5"
    assert reopened(rows) == [(0, 2, False)]
    wider = [f"{row},{at * 7 % 5}" for at, row in enumerate(rows)]
    assert reopened(wider, "id,x,y,z") == [(0, 2, False)]
    with pytest.raises(InputError, match="--follow ids"):
        reopened(piles.rows(seed=5)[::-1])
    wider[:2] = wider[1::-1]
    with pytest.raises(InputError, match="--follow content"):
        reopened(wider, "id,x,y,z")
    assert reopened(wider, "id,x,y,z", follow="content") == [(1, 2, False)]
    assert reopened(wider[:1] + wider[3:4] + wider[1:], "id,x,y,z") == [(2, 3, False)]


def test_a_reader_leaves_the_writers_frames_alone(tmp_path):
    folder = piles.write_media(tmp_path / "photos")
    (folder / "broken.png").touch()
    writer = FrameCache(folder, 16, 1)
    writer.fill(range(5))
    FrameCache(folder, 16, 1).complete()
    (piles.write_media(tmp_path / "new", 1, seed=1) / "00.png").rename(folder / "new.png")
    FrameCache(folder, 16, 1).complete()
    assert len(writer.fill(range(37))) == 36 and writer.frames[35].any()
    del writer
    FrameCache(folder, 16, 1)
    assert len([*(tmp_path / "cache").rglob("frames.npy")]) == 1


def test_features_follow_the_encoders_weights_from_any_folder(tmp_path, tiny, monkeypatch):
    folder, tiny.encoder.name = piles.write_media(tmp_path / "photos"), "encoder"
    new = piles.write_media(tmp_path / "new", 6, seed=1)
    with Session(folder, "work", tiny) as session:
        session.add_known(labels=LABELS)
        before = session.overview().features
    write_encoder(tmp_path / "encoder", {k: v[::-1] for k, v in resnet_tensors().items()})
    monkeypatch.chdir(new)
    found = ccjax.predict(tmp_path / "work", new)
    assert [found.names[label] for label in found.labels] == list("abcabc")
    with Session.resume(tmp_path / "work") as session:
        assert not np.allclose(session.overview().features, before)


@pytest.mark.parametrize("settings", [{"method": "siamese"}, {"learner": "centre"}])
def test_predict_goes_through_any_learner(table, settings, monkeypatch):
    # These rows need no learning, so the guard would rightly turn it down.
    monkeypatch.setattr("ccjax.learn.tuner.verdict", lambda before, after: "kept")
    piles.write_table(table, [f"{row},{row}" for row in piles.rows(150)], "x,y,u,v")
    config = configs.get_config()
    config.update(settings | {"n_clusters": 3})
    with Session(table, "work", config) as session:
        session.add_known(labels={item: "abc"[item % 3] for item in range(120)})
        answer(session, 1)
        assert session.overview().features.shape[1] != 4
    table.unlink()
    lines = [f"{row},{row}" for row in piles.rows(6, seed=1)]
    found = ccjax.predict("work", piles.write_table(Path("new.csv"), lines, "x,y,u,v"))
    assert [found.names[label] for label in found.labels] == list("abcabc")


def test_a_config_run_can_be_exported_and_never_mixes_with_a_persons_work():
    np.savez("blobs.npz", X=np.loadtxt(piles.rows(), delimiter=","), y=np.arange(36) % 3)
    for _ in range(2):
        run("--config.data.source=blobs.npz --config.budget=20")
    run("export blobs.ccjax --out out")
    run("predict blobs.ccjax blobs.npz --out new.csv")
    exported = [
        {k: v for k, v in row.items() if k != "confirmed"} for row in read("out/labels.csv")
    ]
    assert exported == read("blobs.ccjax/labels.csv") == read("new.csv")
    assert len(read("out/answers.csv")) == 20
    with Session("blobs.npz", "blobs.ccjax") as session:
        assert not said(session)
        answer(session, 1)
    run("--config.data.source=blobs.npz --config.budget=20")
    run("export blobs.ccjax --out out")
    assert len(read("out/answers.csv")) == 1
