"""Reads a data set that TensorFlow Datasets has prepared. Nothing is ever downloaded."""

import os
from typing import Any

import numpy as np
from PIL import Image

from ccjax.base import limits, progress
from ccjax.base.errors import InputError
from ccjax.data import arrays, images
from ccjax.data.collection import Collection


def read_tfds(address: str, image_size: int, n_frames: int) -> Collection:
    """Reads `NAME` with all its splits, or `NAME@SPLIT` such as `mnist@test[:2000]`."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise InputError(
            f"tfds:{address} needs TensorFlow Datasets. Install ccjax with its extra: in its"
            ' folder, pip install ".[tfds]"'
        ) from error

    name, _, split = address.partition("@")
    prepare = (
        "Preparing it takes a network, and for most sets TensorFlow:\n  pip install tensorflow\n"
        f"  python -c \"import tensorflow_datasets as tfds; tfds.data_source('{name}')\""
    )
    folder = os.environ.get("TFDS_DATA_DIR") or tfds.core.constants.DATA_DIR
    try:
        builder = tfds.core.read_only_builder.builder_from_files(name, data_dir=folder)
        source = builder.as_data_source(split or "all")
        key, label = _keys(builder.info, tfds.features, address)
        items, classes = _read(source, key, label, address, image_size, n_frames)
    except InputError:
        raise
    except tfds.core.registered.DatasetNotFoundError as error:
        raise InputError(
            f"tfds:{name} has not been prepared in {folder} (TFDS_DATA_DIR). {prepare}"
        ) from error
    except NotImplementedError as error:
        raise InputError(
            f"tfds:{name} is stored as TFRecord, which only TensorFlow reads. Set TFDS_DATA_DIR"
            f" to a new folder, and prepare it there as ArrayRecord. {prepare}"
        ) from error
    except ImportError as error:
        raise InputError(f"Decoding tfds:{name} needs more: pip install tensorflow") from error
    except ValueError as error:
        raise InputError(f"Cannot read tfds:{address}: {error}") from error
    return arrays.from_arrays(items, classes, name=f"tfds:{address}")


def _keys(info: Any, kinds: Any, address: str) -> tuple[str, str | None]:
    """The feature that holds the items, and the one that holds their classes."""
    usual = info.supervised_keys or ("label",)
    features = sorted(info.features.items(), key=lambda named: named[0] not in usual)
    # A video is a sequence, whose `feature` is an image.
    items = [key for key, f in features if isinstance(getattr(f, "feature", f), kinds.Image)]
    items += [key for key, f in features if type(f) is kinds.Tensor and len(f.shape) == 1]
    if not items:
        found = ", ".join(key for key, _ in features)
        raise InputError(f"tfds:{address} has no image, video or vector, only {found}.")
    return items[0], next((key for key, f in features if isinstance(f, kinds.ClassLabel)), None)


def _read(
    source: Any, key: str, label: str | None, address: str, image_size: int, n_frames: int
) -> tuple[np.ndarray, np.ndarray | None]:
    features = source.dataset_info.features
    shape = features[key].shape
    is_small = len(shape) == 1 or (None not in shape and max(shape[-3:-1]) <= image_size)
    if not is_small:
        shape = (n_frames if len(shape) == 4 else 1, image_size, image_size, 3)
    limits.check(
        len(source) * int(np.prod(shape)), limits.ARRAY_VALUES, f"values in tfds:{address}"
    )
    items = np.empty((len(source), *shape), features[key].np_dtype if is_small else np.uint8)
    classes = np.full(len(source), -1)
    for row in progress.bar("Reading", range(len(source)), unit="item"):
        example = source[row]
        items[row] = example[key] if is_small else _resized(example[key], *shape[:2])
        classes[row] = example[label] if label else -1
    if (classes < 0).all():
        return items, None
    return items, np.array([*features[label].names, ""])[classes]  # -1 marks a hidden class.


def _resized(pixels: np.ndarray, n_frames: int, size: int) -> list[np.ndarray]:
    """Frames spread evenly over an (H, W, C) image or a (T, H, W, C) clip, cropped square."""
    frames = arrays.as_frames(np.asarray(pixels)[None], "An item")[0]
    moments = (np.arange(n_frames) + 0.5) * len(frames) // n_frames
    return [images.centre_square(Image.fromarray(frames[int(at)]), size) for at in moments]
