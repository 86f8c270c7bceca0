"""What a clip's frames show, and the views of what moves in them."""

import jax
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from ccjax.data.framing import around_motion
from ccjax.encoders import load, motion
from ccjax.encoders.encoder import activate, pool
from tests.encoders.tiny import dinov2_tensors, resnet_tensors, write_encoder


def filmed(actor_x, pan, seed):
    """A wide scene, in which a red square hops while the camera may pan."""
    scene = gaussian_filter(np.random.default_rng(seed).normal(size=(120, 400)), 3)
    scene = np.repeat((128 + 400 * scene).clip(0, 255)[..., None], 3, axis=2).astype(np.uint8)
    frames = []
    for at in range(4):
        frame = scene.copy()
        frame[30 + 12 * at : 50 + 12 * at, actor_x : actor_x + 20] = 255, 0, 0
        frames.append(Image.fromarray(frame[:, pan * at : pan * at + 256]))
    return frames


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("actor_x", "pan"), [(4, 0), (230, 0), (60, 8), (210, 12)])
def test_the_actor_is_kept_and_enlarged_wherever_it_is(actor_x, pan, seed):
    squares = np.array(around_motion(filmed(actor_x, pan, seed), 64), int)
    red_shares = (squares[..., 0] - squares[..., 1] > 128).mean(axis=(1, 2))
    assert (red_shares > 2 * 20**2 / (256 * 120)).all()


def test_a_still_scene_is_kept_whole():
    frame = filmed(100, 0, 0)[0]
    expected = np.asarray(frame.resize((64, 64), Image.Resampling.BICUBIC))
    np.testing.assert_array_equal(around_motion([frame] * 3, 64)[0], expected)


def test_the_views_follow_the_moving_patch_and_its_path():
    rng = np.random.default_rng(0)
    patches = np.broadcast_to(rng.normal(size=(2, 1, 6, 6, 32)), (2, 4, 6, 6, 32)).copy()
    actor, change = 3 * rng.normal(size=32), np.zeros((2, 4, 6, 6))
    for at in range(4):
        for clip, place in enumerate([(at + 1, 2), (2, at + 1)]):
            patches[clip, at, *place], change[clip, at, *place] = actor, 1
    moving, _, _, path = jax.jit(motion.views)(patches, change)
    np.testing.assert_allclose(moving, [actor / np.linalg.norm(actor)] * 2, atol=1e-3)
    travel = np.std(np.arange(4) / 6)
    np.testing.assert_allclose(
        path[:, 2:4] * np.array(motion._PATH_SPREADS[2:4]), travel * np.eye(2), atol=1e-3
    )


@pytest.mark.parametrize("tensors", [resnet_tensors(), dinov2_tensors()], ids=["resnet", "dinov2"])
def test_a_clips_scene_is_its_frames_mean_and_a_photo_is_a_clip_that_stands_still(
    tmp_path, tensors
):
    def views(sees_motion, frames):
        encoder = load(write_encoder(tmp_path, tensors), 16, sees_motion)
        activations = activate(encoder.network, encoder.variables["trunk"], frames)[-1]
        return pool(encoder.network, encoder.variables["top"], activations)

    frames = np.random.default_rng(0).integers(256, size=(3, 2, 16, 16, 3), dtype=np.uint8)
    np.testing.assert_allclose(
        views(True, frames)[-1], motion.unit(views(False, frames)[-1]), atol=1e-4
    )
    once, repeated = (np.hstack(views(True, frames[:, :1].repeat(n, axis=1))) for n in (1, 2))
    np.testing.assert_allclose(once, repeated, atol=2e-3)
