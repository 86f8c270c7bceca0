"""Several devices, and several processes, must give what one device gives."""

import os
import socket
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ccjax.base import devices, hosts
from ccjax.base.errors import InputError
from tests.encoders.tiny import tinted_clips, write_encoder


def run_all(folder, commands, n_devices=1):
    """Runs Python commands side by side, each with a cache of its own."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", *map(str, command)],
            cwd=Path(__file__).parents[1],
            env=os.environ
            | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(n_devices)}
            | {"CCJAX_CACHE": str(folder / f"cache{index}")},
        )
        for index, command in enumerate(commands)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()


def two_hosts():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return [f"127.0.0.1:{free.getsockname()[1]},2,{index}" for index in range(2)]


def test_four_devices_and_two_processes_give_the_single_device_result(tmp_path):
    script = ["tests.on_devices", write_encoder(tmp_path)]
    run_all(tmp_path / "one", [[*script, tmp_path / "one"]])
    run_all(tmp_path / "four", [[*script, tmp_path / "four"]], n_devices=4)
    # The first host finds its features cached, and must still help the second with them.
    run_all(
        tmp_path / "one",
        [[*script, tmp_path / f"host{index}", spec] for index, spec in enumerate(two_hosts())],
    )
    expected = np.load(tmp_path / "one.npz")
    for name, counts in {"four": [4, 4], "host0": [2, 1], "host1": [2, 1]}.items():
        found = np.load(tmp_path / f"{name}.npz")
        assert found["n_devices"].tolist() == counts
        assert set(found["outcomes"]) == {"kept"}
        np.testing.assert_allclose(found["frozen"], expected["frozen"], atol=1e-3)
        # The spread of a feature that hardly moves is a root near zero, which magnifies rounding.
        error = np.linalg.norm(found["learned"] - expected["learned"])
        assert error < 0.01 * np.linalg.norm(expected["learned"] - expected["learned"].mean(axis=0))
        np.testing.assert_array_equal(found["neighbours"], expected["neighbours"])
        # That error may carry an item across a border.
        assert np.sum(found["labels"] != expected["labels"]) <= 2


def test_embed_on_two_hosts(tmp_path):
    np.save(tmp_path / "clips.npy", tinted_clips(20).frames)
    command = ["ccjax.main", "embed", tmp_path / "clips.npy", "--encoder", write_encoder(tmp_path)]
    command += ["--config.encoder.image_size=16", "--out", tmp_path / "features.npz"]
    run_all(tmp_path, [[*command, "--hosts", spec] for spec in two_hosts()])
    features = np.load(tmp_path / "features.npz")["X"]
    assert len(np.unique(features, axis=0)) == 20


def test_hosts_whose_models_disagree_follow_the_first_and_decode_a_share_each(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    clips = tinted_clips(60)
    for item, (frames, kind) in enumerate(zip(clips.frames, clips.classes, strict=True)):
        (folder / str(kind)).mkdir(exist_ok=True)
        Image.fromarray(frames[0]).save(folder / str(kind) / f"{item}.png")
    (folder / "0" / "broken.png").write_bytes(b"no picture")
    script = ["tests.on_unlike_hosts", write_encoder(tmp_path), folder]
    outs = [tmp_path / f"host{index}.npz" for index in range(2)]
    run_all(tmp_path, [[*script, *own] for own in zip(outs, two_hosts(), strict=True)])
    first, second = map(np.load, outs)
    assert sorted([*first["decoded"], *second["decoded"]]) == [*range(61)]
    assert len(first["decoded"]) == 31 and len(first["frames"]) == 60
    assert (first["labels"] != second["labels"]).any() and "kept" in first["outcomes"]
    for key in ("frames", "answered", "outcomes", "features"):
        np.testing.assert_array_equal(first[key], second[key])


@pytest.mark.parametrize("spec", ["localhost", "localhost:1,2", "localhost:1,2,2"])
def test_a_mistyped_list_of_hosts_is_refused(spec):
    with pytest.raises(InputError, match="COORDINATOR:PORT,COUNT,INDEX"):
        hosts.join(spec)


@pytest.mark.parametrize(
    ("generation", "expected"),
    {"7.5": False, "8.0": True, "12.0": True, "gfx906": False, "gfx90a": True, "": False}.items(),
)
def test_only_newer_gpus_are_given_bfloat16(generation, expected):
    card = types.SimpleNamespace(platform="gpu", compute_capability=generation)
    assert devices.is_bfloat16_native(card) == expected
