import csv
import re

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from ccjax.learn.siamese import Siamese
from experiments import (
    cycles,
    depths,
    genres,
    networks,
    open_questions,
    propagation,
    runner,
    thesis,
)
from experiments.speed import answers, estimators, races, tasks, timing
from tests.encoders.tiny import tinted_clips, write_encoder


def results(folder):
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["measure"] == "ari"]
    return {row["condition"]: float(row["mean"]) for row in rows}


@pytest.mark.parametrize(("module", "n_conditions"), [(thesis, 16), (open_questions, 13)])
def test_thesis_experiments(tmp_path, module, n_conditions):
    runner.main(module.get_config, module.experiment, ["--quick", f"--workdir={tmp_path}"])
    last = results(tmp_path)
    assert len(last) == n_conditions
    assert max(last.values()) > 0.3


def test_propagation_resumes_without_running_again(tmp_path, monkeypatch):
    arguments = ["--quick", f"--workdir={tmp_path}"]
    runner.main(propagation.get_config, propagation.experiment, [*arguments, "--only=siamese"])
    first = results(tmp_path)
    assert len(first) == 3
    monkeypatch.delattr(Siamese, "train")
    runner.main(genres.get_config, propagation.experiment, arguments)
    assert first.items() <= results(tmp_path).items()
    assert results(tmp_path)["COSC in objective, propagated"] == 1


def test_networks(tmp_path):
    clips = tinted_clips(n_frames=4)
    np.savez(tmp_path / "clips.npz", X=clips.frames, y=clips.classes)
    encoder = write_encoder(tmp_path / "encoder")
    arguments = [f"--config.{name}={encoder}" for name in ("small", "large")]
    arguments += ["--quick", f"--workdir={tmp_path}", f"--config.source={tmp_path / 'clips.npz'}"]
    runner.main(networks.get_config, networks.experiment, arguments)
    last = results(tmp_path)
    assert len(last) == 5 and last["small network"] == last["large network"]


def test_the_busiest_window_holds_the_motion():
    clip = np.zeros((2, 20, 20, 3))
    clip[1, 12:18, 1:7] = 255
    assert networks.busiest_window(clip, 6) == (12, 1)


def test_a_missing_source_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        runner.main(thesis.get_config, thesis.experiment, [f"--workdir={tmp_path}"])
    assert "--config.source" in capsys.readouterr().err


def test_depths(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    clips = tinted_clips()
    np.savez(tmp_path / "clips.npz", X=clips.frames, y=clips.classes)
    arguments = ["--quick", f"--workdir={tmp_path}", f"--config.sources={tmp_path / 'clips.npz'}"]
    arguments += [f"--config.small.name={write_encoder(tmp_path / 'encoder')}"]
    arguments += ["--config.small.image_size=16", "--only=small, (off|stages)$"]
    runner.main(depths.get_config, depths.experiment, arguments)
    assert set(results(tmp_path)) == {"clips, small, off", "clips, small, stages"}
    assert "| small, stages | 1 |" in capsys.readouterr().out


def test_questions_to_reach_a_score_are_read_between_the_points():
    questions, curve = np.array([0, 50, 100, 150]), np.array([0.2, 0.4, 0.8, 0.5])
    assert depths.questions_to_reach(0.5, questions, curve) == pytest.approx(62.5)
    assert depths.questions_to_reach(0.1, questions, curve) == 0
    assert np.isnan(depths.questions_to_reach(0.9, questions, curve))


def test_a_race_ends_once_the_goal_is_reached():
    task = tasks.blobs(200, 3, 0, spread=0.2)
    outcome = races.catch_up(races.Race(task, goal=0.6))
    assert 0 < outcome.n_questions < races.BUDGET
    assert adjusted_rand_score(task.classes, outcome.labels) >= 0.6


def test_speed_rows_run_in_fresh_processes(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "true")  # So that it is restored.
    row = estimators.rows(tmp_path, shrink=50)["k-means, one start"]
    timing.report({"blobs": row._replace(contenders={"ccjax": row.contenders["ccjax"]})})
    assert re.search(r"\| blobs \| ccjax \|.*, 0 broken", capsys.readouterr().out)


def test_the_timed_sessions_have_four_items_in_five_known(tmp_path):
    task = tasks.blobs(200, 3, 0, spread=1)
    np.savez(tmp_path / "items.npz", X=task.X, y=task.classes)
    _, sessions = answers.with_known(tmp_path / "items.npz", 200)
    counts = [np.sum(session.overview().confirmed) for session in sessions.values()]
    assert counts == [0, 160, 160]


def test_only_the_first_classes_by_name_are_kept():
    blobs = cycles.load(None, quick=True)
    kept = cycles.first_classes(blobs, 2)
    np.testing.assert_array_equal(kept.features, blobs.features[blobs.classes < 2])
    assert set(kept.classes) == {0, 1} and len(kept) == 60
