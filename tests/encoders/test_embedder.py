import shutil
import tracemalloc

import numpy as np
import pytest

from ccjax.base.errors import InputError
from ccjax.encoders import Embedder, embedder, load
from tests.encoders.tiny import resnet_tensors, tinted_clips, write_encoder

CLIPS = tinted_clips(20, n_frames=2)
ALL = np.arange(20)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return load(write_encoder(tmp_path_factory.mktemp("encoder")), 16)


@pytest.fixture
def passes(monkeypatch):
    """The batches, of 16 frames and one at a time, that go through the trunk."""
    monkeypatch.setattr("ccjax.encoders.batches._MOST_AT_ONCE", 1)
    monkeypatch.setattr("ccjax.encoders.resnet.Top.cpu_frames", 16)
    seen, activate = [], embedder.activate

    def counted(network, trunk, frames):
        seen.append(frames)
        return activate(network, trunk, frames)

    monkeypatch.setattr(embedder, "activate", counted)
    return seen


def embedder_of(encoder, folder, order=ALL):
    return Embedder(encoder, CLIPS.frames[order], np.array(CLIPS.fingerprints)[order], folder)


def test_a_later_run_embeds_only_what_is_new_in_whatever_order(encoder, tmp_path, passes):
    whole = embedder_of(encoder, tmp_path / "apart").views(ALL)[-1]
    passes.clear()
    np.testing.assert_array_equal(embedder_of(encoder, tmp_path).views(ALL[4:])[-1], whole[4:])
    assert len(passes) == 2
    reversed_ = embedder_of(encoder, tmp_path, ALL[::-1])
    np.testing.assert_array_equal(reversed_.views(ALL)[-1], whole[::-1])
    assert len(passes) == 3
    assert reversed_.views(ALL[:0])[-1].shape == (0, 16)


def test_an_interrupted_run_keeps_its_finished_batches(encoder, tmp_path, passes, monkeypatch):
    pool = embedder.pool

    def interrupted(*arguments):
        if len(passes) == 3:
            raise KeyboardInterrupt
        return pool(*arguments)

    monkeypatch.setattr(embedder, "pool", interrupted)
    with pytest.raises(KeyboardInterrupt):
        embedder_of(encoder, tmp_path).views(ALL)
    embedder_of(encoder, tmp_path).views(ALL)
    assert len(passes) == 4


def test_kept_activations_cost_no_second_pass(encoder, tmp_path, passes):
    embedder_of(encoder, tmp_path).views(ALL, keep_activations=True)
    again = embedder_of(encoder, tmp_path)
    assert again.activations(ALL).nbytes == again.activation_bytes
    assert len(passes) == 3


def test_other_weights_in_the_same_folder_do_not_get_stale_features(tmp_path):
    def features(tensors):
        return embedder_of(load(write_encoder(tmp_path, tensors), 16), tmp_path).views(ALL)[-1]

    tensors = resnet_tensors()
    assert not np.allclose(features(tensors), features(tensors | {"bn1.bias": np.ones(8)}))


def test_frames_stream_from_disk(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("ccjax.encoders.resnet.Top.cpu_frames", 16)
    shape = (2000, 2, 128, 128, 3)
    frames = np.lib.format.open_memmap(tmp_path / "frames.npy", "w+", np.uint8, shape)
    streamed = Embedder(encoder, frames, [str(row) for row in range(2000)], tmp_path)
    streamed.views(ALL)  # Compiling takes memory of its own.
    tracemalloc.start()
    features = streamed.views(np.arange(2000))[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(features) == 2000 and peak < frames.nbytes / 10


def test_a_damaged_cache_is_named(encoder, tmp_path):
    embedder_of(encoder, tmp_path).views(ALL)
    next(tmp_path.glob("*features.db")).write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"features\.db.*safe to delete"):
        embedder_of(encoder, tmp_path).views(ALL)


def test_what_cannot_fit_is_refused_before_any_embedding(encoder, tmp_path, passes, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=2000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="CCJAX_CACHE"):
        embedder_of(encoder, tmp_path).views(ALL[:1], keep_activations=True)
    assert not passes


def test_the_size_and_place_of_the_cache_are_printed(encoder, tmp_path, caplog):
    caplog.set_level("INFO")
    embedder_of(encoder, tmp_path).views(ALL[:1])
    assert f"Embedding 20 items, which adds 0.0 MB to {tmp_path}" in caplog.text


def test_a_photo_among_clips_goes_through_the_network_once(encoder, tmp_path, passes):
    frames = CLIPS.frames.copy()
    frames[4:, 1] = frames[4:, 0]
    mixed = Embedder(encoder, frames, CLIPS.fingerprints, tmp_path)
    activations = mixed.activations(ALL)
    assert [batch.shape[1] for batch in passes] == [1, 1, 2]
    network, variables = encoder.network, encoder.variables
    _, expected = embedder.activate(network, variables["trunk"], frames)
    np.testing.assert_allclose(activations, expected, rtol=2e-3, atol=1e-3)
    expected = embedder.pool(network, variables["top"], expected)[-1]
    np.testing.assert_allclose(mixed.views(ALL)[-1], expected, atol=1e-3)
