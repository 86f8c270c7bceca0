import csv
import dataclasses
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ccjax import Session, data, main, metrics
from ccjax import config as configs
from ccjax.commands import default_workdir, simulate
from tests.encoders.tiny import tinted_clips, write_encoder

CONFIGS = Path(__file__).parents[1] / "configs"
DEFAULT = str(CONFIGS / "default.py")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))


def ccjax(*arguments):
    """Runs the program and returns its exit status."""
    with pytest.raises(SystemExit) as exit_:
        main.run(arguments)
    return exit_.value.code or 0


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def blobs(n=90):
    classes = np.sort(np.arange(n) % 3)
    return np.random.default_rng(0).normal(3 * np.eye(3)[classes]), classes


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "ccjax.main", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"ccjax {name}" in result.stdout for name in main.COMMANDS)
    assert " jax" not in result.stderr


def test_the_program_keeps_compiled_kernels(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    script = (
        "from ccjax import main; main._keep_compiled_kernels(); import jax; jax.numpy.ones(3) + 1"
    )
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list((tmp_path / "cache" / "kernels").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", DEFAULT, "--config.budgt=3"], "Did you mean --config.budget?"),
        (["--config", DEFAULT, "--cycle=3"], "Did you mean --config.cycle?"),
        (["--config", str(CONFIGS / "quickstar.py")], "quickstart.py?"),
        (["--config", DEFAULT], "--config.data.source"),
        (["--config", DEFAULT, "--config.budget=many"], "budget must be a whole number"),
        (["--config", DEFAULT, "--k", "0"], "n_clusters must be between 1"),
        (["--config", DEFAULT, "--depth", "deep"], "one of off, stages"),
        (["--config", DEFAULT, "--config.data.source=gone.csv"], "gone.csv"),
        (["--config"], "--config"),
        (["--config", "typo.py"], "budgt"),
        (["--config", "empty.py"], "get_config"),
        (["--config.data.source=plain.npy"], "true labels"),
        (["--config.data.source=sklearn:iris", "--config.learn.loss=hinge"], "triplet"),
        (["--config.data.source=sklearn:iris", "--method=kmedods"], "kmedoids"),
        (["--config.data.source=sklearn:iris", "--workdir=plain.npy"], "plain.npy"),
        (["--k=3"], "Give --config"),
        (["embd"], "Did you mean embed?"),
        (["embed"], "DATA is missing"),
        (["embed", "plain.npy"], "--out PATH is missing"),
        (["embed", "my", "folder", "--out=x.npz"], "'folder' is one argument too many"),
        (["embed", "plain.npy", "--out=x.npz", "--port=80"], "does not take --port"),
        (["embed", "plain.npy", "--out=x.csv"], "must end in .npz"),
        (["embed", "x.npz", "--out=./x.npz"], "overwrite"),
    ],
)
def test_a_mistake_gets_a_few_lines_that_name_it(arguments, message, capsys):
    np.save("plain.npy", blobs()[0])
    Path("empty.py").touch()
    Path("typo.py").write_text("def get_config():\n    return {'budgt': 3}")
    assert ccjax(*arguments) == 1
    error = capsys.readouterr().err
    assert message in error and len(error.splitlines()) <= 4


@pytest.mark.parametrize("name", ["default", "quickstart", "thesis", "ucf101"])
def test_the_config_files_are_valid(name):
    config = configs.read(CONFIGS / f"{name}.py")
    configs.check(config)
    assert (config == configs.get_config()) == (name == "default")


def test_the_manual_lists_every_setting():
    manual = (CONFIGS.parent / "docs" / "configs.md").read_text()
    assert [key for key in configs.flatten(configs.get_config()) if f"`{key}`" not in manual] == []


def test_flags_override_the_file_and_parts_override_the_method(monkeypatch):
    seen = []
    monkeypatch.setattr(simulate, "run", lambda config, workdir: seen.append(config))
    flags = ["--config.n_clusters=None", "--ignore_columns", "a, b", "--config.learn.margin=1"]
    flags += ["--method=thesis", "--config.selector", "random"]
    assert ccjax(*flags, "--config", CONFIGS / "quickstart.py") == 0
    (config,) = seen
    assert (config.n_clusters, config.budget, config.learn.margin) == (None, 100, 1)
    assert config.data.ignore_columns == ("a", "b")
    assert configs.method_of(config)[:2] == ("random", "kmedoids")


def test_the_default_workdir_is_never_inside_the_data(tmp_path, monkeypatch):
    (tmp_path / "v1.photos" / "cats").mkdir(parents=True)
    (tmp_path / "rows.csv").touch()
    assert default_workdir("rows.csv") == Path("rows.ccjax")
    assert default_workdir("sklearn:digits") == Path("digits.ccjax")
    assert default_workdir("tfds:mnist:3.0.1@test[:9]") == Path("mnist_3.0.1_test_9.ccjax")
    assert default_workdir("v1.photos/") == Path("v1.photos.ccjax")
    monkeypatch.chdir("v1.photos/cats")
    assert default_workdir("..") == tmp_path.resolve() / "v1.photos.ccjax"


def test_a_config_run_leaves_labels_in_the_datas_order_with_scores_and_a_report():
    features, classes = blobs()
    np.savez("blobs.npz", X=features, y=classes, ids=[f"item {i}" for i in range(90)])
    assert ccjax("--config.data.source=blobs.npz", "--k=3", "--config.budget=55") == 0
    labels, scores = rows("blobs.ccjax/labels.csv"), rows("blobs.ccjax/metrics.csv")
    assert list(labels[0]) == ["id", "cluster", "name", "confidence"]
    assert [row["id"] for row in labels] == [f"item {i}" for i in range(90)]
    assert list(scores[0]) == ["questions", "ari", "purity", "nmi"]
    assert [int(row["questions"]) for row in scores] == [0, 10, 20, 30, 40, 50, 55]
    ari = metrics.score(classes, [row["cluster"] for row in labels]).ari
    assert ari > 0.9 and float(scores[-1]["ari"]) == pytest.approx(ari, abs=1e-4)
    assert "Quality against questions" in Path("blobs.ccjax/report.html").read_text()


def test_the_loop_sees_shuffled_items_and_no_answer_about_an_unlabelled_one():
    features, classes = blobs()
    config = configs.get_config()
    config.n_clusters, config.budget = 3, 25
    names = np.where(np.arange(90) % 4 == 0, "", classes.astype(str))
    collection = dataclasses.replace(data.load(features), classes=names)
    result = simulate.simulate(collection, config, Path("work"))
    with Session(features, "work", config) as session:
        view = session.overview()
    assert abs(np.corrcoef(view.item_of, range(90))[0, 1]) < 0.3
    np.testing.assert_array_equal(result.labels, view.labels)
    assert len(view.entries) == 25
    for answer in (entry.answer for entry in view.entries):
        assert (answer.same is None) == ("" in names[[answer.i, answer.j]])


def test_images_go_through_decode_a_learning_run_and_embed(tmp_path):
    clips = tinted_clips()
    for name, kind, frames in zip(clips.ids, clips.classes, clips.frames, strict=True):
        Path(f"images/kind{kind}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(frames[0]).save(f"images/kind{kind}/{name}.png")
    small = ["--encoder", write_encoder(tmp_path / "encoder"), "--config.encoder.image_size=16"]
    assert ccjax("decode", "images", "--out=frames", *small) == 0
    flags = ["--k=3", "--config.budget=35", "--depth=head"]
    flags += ["--config.learn.least_answers=0", "--config.learn.held_out_share=0"]
    assert ccjax("--config.data.source=frames", *flags, *small) == 0
    assert "After learning" in Path("frames.ccjax/report.html").read_text()

    assert ccjax("embed", "images", "--out=frozen.npz", *small) == 0
    weights = "--weights=frames.ccjax/weights.safetensors"
    assert ccjax("embed", "images", "--out=learned.npz", weights, *small) == 0
    frozen, learned = data.load("frozen.npz"), data.load("learned.npz")
    assert frozen.ids == learned.ids == [row["id"] for row in rows("frames.ccjax/labels.csv")]
    assert frozen.classes.tolist() == [name.split("/")[0] for name in frozen.ids]
    assert frozen.features.shape == (90, 16) and learned.features.shape[1] > 16


def test_a_ctrl_c_that_python_would_drop_still_stops_the_program(monkeypatch):
    class Swallows:
        def __del__(self):
            raise KeyboardInterrupt

    def command(config, workdir):
        Swallows()
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr(simulate, "run", command)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A runner may ignore it.
    try:
        assert ccjax("--config.data.source=sklearn:iris") == 130
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_manuals_examples_run():
    manual = (CONFIGS.parent / "docs" / "configs.md").read_text()
    config_file, script = (part.split("```")[0] for part in manual.split("```python")[1:])
    Path("mine.py").write_text(config_file)
    assert configs.read("mine.py").encoder.name == "resnet18"
    exec(script, names := {})
    assert list(names["result"].curve) == [0, 10, 20]
