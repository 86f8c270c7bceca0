"""Images and clips: frames that go through a pretrained encoder. An image is one frame."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax.data import portable, tfds
from ccjax.data.collection import Collection
from ccjax.data.frame_cache import FrameCache, cache_dir
from ccjax.data.kinds import Embedder, Look, Options

NOUN = "images or videos"

_USUAL_ENCODER = "dinov2_small"


def read(source: Any, options: Options) -> Collection | None:
    if isinstance(source, str) and source.startswith("tfds:"):
        return tfds.read_tfds(source.removeprefix("tfds:"), options.image_size, options.n_frames)
    if not (isinstance(source, Path) and source.is_dir()):
        return None
    if (source / portable.INDEX).exists():
        return portable.load_frames(source)
    frames = FrameCache(source, options.image_size, options.n_frames)
    return frames.collection() if options.on_demand else frames.complete()


def embedder(collection: Collection, config: ConfigDict) -> Embedder:
    from ccjax import encoders  # Reading needs no JAX.

    assert collection.frames is not None
    name, motion = config.encoder.name, config.encoder.motion
    motion = collection.frames.shape[1] > 1 if motion is None else motion
    encoder = encoders.load(
        _USUAL_ENCODER if name == "auto" else name, config.encoder.image_size, motion
    )
    folder = cache_dir() / "features" / f"frames-v{collection.decoding}"
    return encoders.Embedder(encoder, collection.frames, collection.fingerprints, folder)


def look(collection: Collection) -> Look:
    return Look(collection.ids, has_pictures=True)
