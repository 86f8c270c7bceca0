import csv
import io
import json
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ccjax import InputError, data, main
from tests.encoders.tiny import write_encoder
from tests.piles import COLOURS

tfds = pytest.importorskip("tensorflow_datasets")
NAMES = ["red", "green", "blue"]
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def prepare(tmp_path, monkeypatch):
    """Prepares a data set whose items `make(kind)` draws. Any use of the network fails."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    for module, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("used the network"))

    def prepare(feature, make):
        class Tints(tfds.core.GeneratorBasedBuilder, skip_registration=True):
            VERSION = tfds.core.Version("1.0.0")

            def _info(self):
                features = {"item": feature, "label": tfds.features.ClassLabel(names=NAMES)}
                return tfds.core.DatasetInfo(
                    builder=self, features=tfds.features.FeaturesDict(features)
                )

            def _split_generators(self, dl_manager):
                return {
                    "train": self._generate_examples(30),
                    "test": self._generate_examples(6),
                }

            def _generate_examples(self, count):
                return ((at, {"item": make(at % 3), "label": at % 3}) for at in range(count))

        builder = Tints(data_dir=tmp_path / "tfds", file_format="array_record")
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=offline)
        return builder

    return prepare


def tint(kind, *shape):
    """A PNG file, since TFDS needs TensorFlow to encode arrays."""
    pixels, file = RNG.normal(COLOURS[kind], 8, (*shape, 3)).clip(0, 255), io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
    return io.BytesIO(file.getvalue())


def assert_tints_match_classes(collection):
    strongest = collection.frames.mean(axis=(1, 2, 3)).argmax(axis=1)
    assert [NAMES[at] for at in strongest] == collection.classes.tolist()


def test_a_config_run(prepare, tmp_path):
    prepare(tfds.features.Image(shape=(16, 16, 3)), lambda kind: tint(kind, 16, 16))
    encoder = ["--encoder", write_encoder(tmp_path / "encoder"), "--config.encoder.image_size=16"]
    with pytest.raises(SystemExit) as end:
        main.run(["--config.data.source=tfds:tints", "--k=3", "--config.budget=12", *encoder])
    assert not end.value.code
    *_, last = csv.DictReader(Path("tints.ccjax/metrics.csv").read_text().splitlines())
    assert (last["questions"], float(last["ari"])) == ("12", 1)
    assert len(Path("tints.ccjax/labels.csv").read_text().splitlines()) == 1 + 36


def test_images_of_mixed_sizes_and_part_of_a_split(prepare):
    prepare(tfds.features.Image(), lambda kind: tint(kind, 10 + 9 * kind, 20))
    collection = data.load("tfds:tints@train[:20]", image_size=8)
    assert collection.frames.shape == (20, 1, 8, 8, 3)
    assert_tints_match_classes(collection)
    with pytest.raises(InputError, match="validation"):
        data.load("tfds:tints@validation")


def test_vectors_are_features(prepare):
    vector = tfds.features.Tensor(shape=(3,), dtype=np.float32)
    prepare(vector, lambda kind: np.eye(3, dtype=np.float32)[kind])
    collection = data.load("tfds:tints:1.0.0@test")
    assert [NAMES[at] for at in collection.features.argmax(axis=1)] == collection.classes.tolist()


def test_what_needs_a_download_or_tensorflow_says_what_to_do(prepare, monkeypatch):
    with pytest.raises(InputError, match=r"(?s)not been prepared.*tfds.data_source\('mnist'\)"):
        data.load("tfds:mnist")
    builder = prepare(tfds.features.Image(), lambda kind: tint(kind, 4, 4))
    info = Path(builder.data_dir, "dataset_info.json")
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    with pytest.raises(InputError, match=r"(?s)TFRecord.*pip install tensorflow"):
        data.load("tfds:tints")
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(InputError, match=r"\[tfds\]"):
        data.load("tfds:tints")


def test_clips(prepare):
    video = tfds.features.Sequence(tfds.features.Image(shape=(12, 20, 3)))
    prepare(video, lambda kind: [tint(kind, 12, 20) for _ in range(2 + kind)])
    collection = data.load("tfds:tints@test", image_size=8, n_frames=3)
    assert collection.frames.shape == (6, 3, 8, 8, 3)
    assert_tints_match_classes(collection)


def test_a_video_feature_asks_for_tensorflow(prepare, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    builder = prepare(tfds.features.Image(), lambda kind: tint(kind, 4, 4))
    path = Path(builder.data_dir, "features.json")
    described = json.loads(path.read_text())
    described["featuresDict"]["features"]["item"] = {
        "pythonClassName": "tensorflow_datasets.core.features.video_feature.Video",
        "video": {"shape": {"dimensions": ["-1", "4", "4", "3"]}, "encodingFormat": "png"},
    }
    path.write_text(json.dumps(described))
    with pytest.raises(InputError, match="pip install tensorflow"):
        data.load("tfds:tints")
