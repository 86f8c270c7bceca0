import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from PIL import Image

from ccjax import InputError, data

X = np.random.default_rng(0).normal(size=(5, 3)) * [1, 1e3, 1e-3] + 1e9


def test_features_are_never_rescaled(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "x.npz", X=X, y=[0, 0, 1, 1, 2], ids=list("abcda"))
    plain, named = data.load(tmp_path / "x.npy"), data.load(tmp_path / "x.npz")
    for collection in (plain, named, data.load(scipy.sparse.csr_array(X))):
        np.testing.assert_array_equal(collection.features, X)
        assert collection.fingerprints == plain.fingerprints
    assert (plain.ids, plain.lasting_ids) == (list("01234"), False)
    assert (named.ids, named.lasting_ids) == (["a", "b", "c", "d", "a (2)"], True)
    assert named.classes.tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("shape", [(2, 5, 6), (2, 5, 6, 1), (2, 5, 6, 3), (2, 4, 5, 6, 3)])
def test_uint8_arrays_are_media_of_their_own_size(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    np.save(tmp_path / "x.npy", pixels)
    frames = data.load(tmp_path / "x.npy").frames
    assert frames.shape == (2, 4 if len(shape) == 5 else 1, 5, 6, 3)
    assert frames[-1, -1, -1, -1, -1] == pixels.flat[-1]


def test_ids_that_are_paths_show_their_files(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    (tmp_path / "b.txt").write_text("not media")
    np.savez(tmp_path / "x.npz", X=X[:3], ids=["a.png", "b.txt", "gone.png"])
    assert data.load(tmp_path / "x.npz").files == [tmp_path / "a.png", None, None]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.where(np.arange(5)[:, None] == 3, np.nan, X)}, "Row 3 .* NaN"),
        ({"X": X, "y": [1, 2]}, "5 items, but y"),
        ({"a": X, "b": X}, "array called X.*a, b"),
        ({"X": X, "ids": np.array(list("abcde"), object)}, "Python objects"),
        ({"X": np.zeros((2, 3, 8, 8), np.uint8)}, "channels last"),
        ({"X": np.zeros((2, 8, 8))}, "float64 of shape"),
        ({"X": np.zeros((0, 3))}, "no items"),
    ],
)
def test_mistakes_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        data.load(tmp_path / "x.npz")


def test_rows_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="one shape"):
        data.load([[1], [1, 2]])


def test_portable_frames_need_neither_pyav_nor_jax(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(3, 4, 4), dtype=np.uint8)
    np.savez(tmp_path / "x.npz", X=pixels, y=list("aab"), ids=list("xyz"))
    original = data.load(tmp_path / "x.npz")
    data.save_frames(original, tmp_path / "out")
    copy = data.load(tmp_path / "out")
    assert isinstance(copy.frames, np.memmap)
    np.testing.assert_array_equal(copy.frames, original.frames)
    assert (copy.ids, copy.fingerprints) == (original.ids, original.fingerprints)
    assert copy.classes.tolist() == list("aab")
    script = "import sys, ccjax.data as d; d.load('out'); assert not {'av', 'jax'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
