"""Features of images and of video files, beside PyTorch on the same weights."""

import functools
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import paired_cosine_distances

from ccjax import data, encoders
from experiments.speed.timing import Row
from third_party import networks as peers

_SIZE, _N_FRAMES = 224, 4
# Both sides load their weights once, in the cold run.
_encoder = functools.cache(encoders.load)


def images(folder: Path, count: int) -> np.ndarray:
    """Frames from all over the clips of a folder."""
    clips = len(list(folder.iterdir()))
    frames = data.load(folder, image_size=_SIZE, n_frames=-(-count // clips)).frames
    return np.array(frames).reshape(-1, _SIZE, _SIZE, 3)[:count]


def embed(name: str, frames: np.ndarray) -> np.ndarray:
    """By the path that every command takes, with the writes to an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        keys = [str(row) for row in range(len(frames))]
        embedder = encoders.Embedder(_encoder(name, _SIZE), frames, keys, Path(cache))
        return embedder.views(np.arange(len(frames)))[-1]


def embed_images(name: str, images: np.ndarray) -> np.ndarray:
    return embed(name, images[:, None])


def embed_videos(name: str, folder: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as os.environ["CCJAX_CACHE"]:
        return embed(name, data.load(folder, image_size=_SIZE, n_frames=_N_FRAMES).frames)


def plain_script(name: str, folder: Path) -> np.ndarray:
    return peers.video_features(name, sorted(folder.iterdir()), _N_FRAMES, _SIZE)


def likeness(expected: np.ndarray, found: np.ndarray) -> str:
    cosines = 1 - paired_cosine_distances(expected.astype(float), found[: len(expected)])
    return f"least cosine {cosines.min():.6f}"


def image_likeness(name: str, images: np.ndarray, found: np.ndarray) -> str:
    return likeness(peers.image_features(name, images[:8]), found)


def video_likeness(name: str, folder: Path, found: np.ndarray) -> str:
    return likeness(plain_script(name, folder), found)


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every comparison, by name. Cosines are to PyTorch in float32."""
    folder, found = data / "ucf101_originals", {}
    if not folder.is_dir():
        return found
    for name, count in {"dinov2_small": 32, "resnet18": 128}.items():
        found[f"features, {name}, {count} images"] = Row(
            partial(images, folder, count),
            {
                "ccjax": partial(embed_images, name),
                "PyTorch": partial(peers.image_features, name),
                "PyTorch, bfloat16": partial(peers.image_features, name, bfloat16=True),
            },
            partial(image_likeness, name),
        )
    name = "dinov2_small"
    found[f"features, {name}, video files"] = Row(
        partial(Path, folder),
        {"ccjax": partial(embed_videos, name), "PyAV and PyTorch": partial(plain_script, name)},
        partial(video_likeness, name),
    )
    imports = ("transformers.models.dinov2.modeling_dinov2", "av")
    return {name: row._replace(imports=imports) for name, row in found.items()}
