import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest

import ccjax
from ccjax import Session, main
from tests import piles
from tests.piles import answer, said


def run(command, status=0):
    with pytest.raises(SystemExit) as end:
        main.run(command.split())
    assert (end.value.code or 0) == status


def read(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_terminal_answers_undoes_and_resumes(table, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nwhat\nN\nu\ns\nq\ny\n"))
    run("label table.csv --terminal")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    run("label table.csv --terminal")
    assert "Undone: Answered different" in capsys.readouterr().out
    with Session.resume("table.ccjax") as session:
        assert [same for *_, same in said(session)] == [True, None, False]
        assert len({frozenset(told[:2]) for told in said(session)}) == 3


def test_label_starts_from_known_pairs_and_labels_once(table, monkeypatch):
    Path("pairs.csv").write_text("id_a,id_b,same\n2,5,yes\n")
    Path("known.csv").write_text("id,label\n0,red\n3,red\n1,green\n")
    for _ in range(2):
        monkeypatch.setattr("sys.stdin", io.StringIO(""))
        run("label table.csv --terminal --constraints pairs.csv --labels known.csv")
    with Session.resume("table.ccjax") as session:
        assert said(session) == [(2, 5, True), (0, 3, True), (0, 1, False)]
        assert session.overview().names[session.labels()[1]] == "green"


@pytest.mark.parametrize("method", ["default", "kmedoids"])
def test_cluster_in_one_shot(table, method):
    Path("pairs.csv").write_text("id_a,id_b,same\n0,3,no\n")
    Path("known.csv").write_text("id,label\n1,green\n2,blue\n")
    options = f"--method {method} --constraints pairs.csv --labels known.csv"
    run(f"cluster table.csv --k 3 {options} --out labels.csv")
    rows = read("labels.csv")
    assert [row["id"] for row in rows] == [str(row) for row in range(36)]
    assert len({row["cluster"] for row in rows}) == 3
    assert rows[0]["cluster"] != rows[3]["cluster"]
    assert {row["name"] for row in rows[1::3]} == {"green"}
    assert not list(Path().glob("*.ccjax"))


@pytest.mark.parametrize(
    ("pairs", "k", "named"),
    [
        ("r0,r1,1\nr1,r2,1\nr0,r2,0", "", "must-link (r1, r2), cannot-link (r0, r2)"),
        ("r0,r1,0\nr1,r2,0\nr0,r2,0", "--k 2", "impossible with --k 2"),
    ],
)
def test_cluster_names_a_clash_by_id(table, capsys, pairs, k, named):
    piles.write_table(table, [f"r{at},{row}" for at, row in enumerate(piles.rows())], "id,x,y")
    Path("pairs.csv").write_text(f"id_a,id_b,same\n{pairs}\n")
    run(f"cluster table.csv {k} --constraints pairs.csv --out labels.csv", status=1)
    assert named in capsys.readouterr().err
    assert not Path("labels.csv").exists()


def test_inputs_are_never_overwritten(table, capsys):
    run("cluster table.csv --out table.csv", status=1)
    assert "overwrite" in capsys.readouterr().err
    run("export nowhere --out out", status=1)
    assert not Path("nowhere").exists()


def test_export_sorts_the_answers_and_reads_back(table):
    piles.write_table(table, [f"={at},{row}" for at, row in enumerate(piles.rows())], "id,x,y")
    with Session(table, "work") as session:
        for told in [(0, 3, True), (3, 6, True), (0, 6, False), (1, 2, None), (0, 1, False)]:
            session.tell(*told)
        session.name(int(session.labels()[1]), "=HYPERLINK(1)")
        view, ids = session.overview(), session.collection.ids
        run("export work --out out")  # While the workdir is in use.
    labels = read("out/labels.csv")
    assert [int(row["cluster"]) for row in labels] == view.labels.tolist()
    assert (labels[1]["id"], labels[1]["name"]) == ("'=1", "'=HYPERLINK(1)")
    standing = [entry.answer[:3] for entry in view.standing]
    assert ccjax.data.read_pairs("out/answers.csv", ids) == standing
    assert [len(read(f"out/{name}.csv")) for name in ("answers", "set_aside", "unsure")] == [
        3,
        1,
        1,
    ]
    table.unlink()
    run("export work --out again")
    assert sorted(map(str, read("again/labels.csv"))) == sorted(map(str, labels))


def test_export_links_each_cluster_and_leaves_the_files(tmp_path, tiny):
    folder = piles.write_media(tmp_path / "photos")
    (folder / "broken.png").touch()
    contents = {path: path.read_bytes() for path in folder.iterdir()}
    with Session(folder, "work", tiny) as session:
        session.name(0, "../up")
        ccjax.export(session, "out")
    for _ in range(2):
        run("export work --out out --links")
        for litter in ("out/clusters/.DS_Store", "out/clusters/001/Thumbs.db"):
            Path(litter).touch()
    run("export work --out out --links")
    assert {path.name for path in Path("out/clusters").iterdir()} == {"000 .._up", "001", "002"}
    assert len({link.resolve() for link in Path("out/clusters").glob("*/*")} & {*contents}) == 36
    assert contents == {path: path.read_bytes() for path in folder.iterdir()}
    Path("out/clusters/001/mine.txt").touch()
    run("export work --out out --links", status=1)
    assert Path("out/clusters/001/mine.txt").exists()


def test_predict_scales_new_rows_as_the_old_ones_were(table, capsys):
    with Session(table, "work", n_clusters=3) as session:
        answer(session, 10)
        session.name(int(session.labels()[1]), "east")
    table.unlink()
    piles.write_table(Path("new.csv"), ["0.3,9.8", "-0.2,10.4"], "y,x")
    run("predict work new.csv --out labels.csv")
    assert [row["name"] for row in read("labels.csv")] == ["east", "east"]
    np.save("new.npy", np.zeros((2, 2)))
    run("predict work new.npy --out labels.csv", status=1)
    assert "must be a table" in capsys.readouterr().err


def test_learned_weights_serve_resuming_and_predicting(tmp_path, tiny):
    tiny.learn.update({"depth": "head", "steps": 3, "held_out_share": 0, "batch_size": 8})
    tiny.learn.least_answers = 0
    folder = piles.write_media(tmp_path / "photos")
    with Session(folder, "work", tiny) as session:
        plain = session.overview().features
        session.add_known(labels={item: "rgb"[item % 3] for item in range(33)})
        learned = session.overview().features
        assert not np.array_equal(plain, learned)
    with Session.resume("work") as session:
        np.testing.assert_array_equal(session.overview().features, learned)
    shutil.rmtree(folder)
    new = ccjax.predict("work", piles.write_media(tmp_path / "new", 6, seed=1))
    assert [new.names[label] for label in new.labels] == list("rgbrgb")


def test_the_manual_s_example_runs():
    manual = (Path(__file__).parents[2] / "docs/workdir.md").read_text("utf-8")
    names = {}
    exec(manual.split("```python")[1].split("```")[0], names)
    assert len(names["new"].labels) == 10
    assert len(read("results/labels.csv")) == 140


def test_cluster_says_when_there_are_fewer_kinds_than_k(table, capsys):
    piles.write_table(table, ["1", "1", "1", "2"], "x")
    run("cluster table.csv --k 3 --out labels.csv")
    assert "2 clusters (they do not fall into the 3 of --k)" in capsys.readouterr().out
    run("cluster table.csv --k 5 --out labels.csv", status=1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e200, lambda X: X * 1e-200])
def test_any_offset_or_scale_is_sorted_split_and_exported(change):
    with Session(change(np.loadtxt(piles.rows(), delimiter=",")), n_clusters=3) as session:
        answer(session, 5)
        ccjax.export(session, "out")
        assert all(session.halves(0))
    assert len({(row["cluster"], int(row["id"]) % 3) for row in read("out/labels.csv")}) == 3
