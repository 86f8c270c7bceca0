import json

import numpy as np
import pytest

from experiments import ablation, calibration, effort, known, labelled, runner, savings, stopping


def run(module, folder, *arguments):
    runner.main(
        module.get_config, module.experiment, ["--quick", f"--workdir={folder}", *arguments]
    )
    assert (folder / "figure.png").exists()


def test_a_saving_counts_from_the_last_dip_below_the_peer():
    curve, peer = np.full(len(savings.COUNTS), 0.9), np.array([0, 0, 0, 0.8, 0.85])
    assert savings.saving(curve, peer) == pytest.approx((8 * 16) ** 0.5)
    curve[savings.COUNTS == 84] = 0.82
    assert savings.saving(curve, peer) == pytest.approx((8 * 4) ** 0.5)
    assert savings.saving(curve, peer + 0.1) == pytest.approx((2 * 0.5) ** 0.5)


def test_savings(tmp_path, capsys):
    (tmp_path / "peers.json").write_text(json.dumps({"blobs": {"weak": {"25": 0.01}}}))
    run(savings, tmp_path, f"--config.peers={tmp_path / 'peers.json'}")
    assert "saving 11.31" in capsys.readouterr().out


def test_every_ablation_finds_its_part(tmp_path, capsys):
    run(ablation, tmp_path, "--only=default|metric|witnesses")
    printed = capsys.readouterr().out
    assert "no witnesses" in printed and "no calibration" not in printed


def test_junk_is_right_only_outside_the_matched_clusters():
    classes, labels = np.array([0, 0, 1, 1, -1, -1, -1]), np.array([5, 5, 3, -1, 3, 4, -1])
    assert labelled.is_right(classes, labels).tolist() == [1, 1, 1, 0, 0, 1, 1]
    assert labelled.scores(classes, labels)["quality"] == pytest.approx((5 / 7 + 0.75) / 2)


@pytest.mark.parametrize("mixed", [False, True])
def test_effort(tmp_path, capsys, mixed):
    run(effort, tmp_path, f"--config.mixed={mixed}")
    assert "lead +0." in capsys.readouterr().out


def test_known_pairs_and_labels_are_reported(tmp_path, capsys):
    run(known, tmp_path)
    lines = capsys.readouterr().out.splitlines()
    ari = {line.rsplit(maxsplit=3)[0]: float(line.split()[-3]) for line in lines[-5:]}
    assert ari["a pair for every item"] > ari["nothing"]


def test_stopping(tmp_path, capsys):
    run(stopping, tmp_path, "--only=right")
    assert "1 of 1 runs stop, 0 of them falsely" in capsys.readouterr().out


def test_calibration(tmp_path, capsys):
    run(calibration, tmp_path)
    assert "Weights fitted" in capsys.readouterr().out
