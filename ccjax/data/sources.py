"""Chooses the reader for a source."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.config import get_config
from ccjax.data import arrays, portable, sheets, tables, tfds
from ccjax.data.collection import Collection
from ccjax.data.columns import TableEncoding
from ccjax.data.frame_cache import FrameCache

_DEFAULTS = get_config()


def load(
    source: Any,
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    image_size: int = _DEFAULTS.encoder.image_size,
    n_frames: int = _DEFAULTS.data.n_frames,
    encoding: TableEncoding | None = None,
) -> Collection:
    """Reads a collection.

    Args:
      source: A table, a folder of images or videos, `.npy`, `.npz`, a folder that `save_frames`
        wrote, `sklearn:digits`, `tfds:NAME`, or an array or DataFrame in memory.
      id_column: The table's column of ids. By default one called `id`, or like it.
      label_column: The table's column of true labels. By default one called `label`.
      ignore_columns: Columns that must not become features.
      image_size: A folder's media are resized to this on their short side and cropped square.
      n_frames: How many frames are taken from each of a folder's clips.
      encoding: Another table's `Collection.encoding`, to give these rows comparable features.

    Raises:
      InputError: The source is missing, malformed, ambiguous or too large.
    """
    if isinstance(ignore_columns, str):
        ignore_columns = [name for name in ignore_columns.split(",") if name]
    options = (id_column, label_column, ignore_columns, encoding)
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        return tables.read_table(sheets.frame_sheet(source, "the DataFrame"), *options)
    if not isinstance(source, str | os.PathLike):
        return arrays.from_arrays(source)
    if not str(source):
        raise InputError("No data was given: name a table, an array file or a folder.")
    if str(source).startswith("sklearn:"):
        return _load_sklearn(str(source).removeprefix("sklearn:"))
    if str(source).startswith("tfds:"):
        return tfds.read_tfds(str(source).removeprefix("tfds:"), image_size, n_frames)

    path = Path(source).expanduser()
    try:
        if is_media_folder(path):
            return FrameCache(path, image_size, n_frames).complete()
        if path.is_dir():
            return portable.load_frames(path)
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        if path.suffix.lower() in (".npy", ".npz"):
            return arrays.read_array_file(path)
        if path.suffix.lower() in sheets.SUFFIXES:
            return tables.read_table(sheets.read_sheet(path), *options)
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or path}: {error.strerror}.") from error
    raise InputError(
        f"{path.name} is not a table (CSV, TSV, xlsx, Parquet), .npy or .npz. "
        "For images or videos, name their folder."
    )


def is_media_folder(source: Any) -> bool:
    """Whether a source is a folder whose files need decoding."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    return path.is_dir() and not (path / portable.INDEX).exists()


def _load_sklearn(name: str) -> Collection:
    from sklearn import datasets

    if name not in (names := ("digits", "iris", "wine", "breast_cancer")):
        raise InputError(f"There is no sklearn:{name}. Choose from {', '.join(names)}.")
    bunch = getattr(datasets, f"load_{name}")()
    collection = arrays.from_arrays(bunch.data.astype(np.float32), bunch.target)
    if name != "digits":
        return collection
    ink_on_paper = (255 - bunch.images * (255 / 16)).astype(np.uint8)
    return dataclasses.replace(collection, pictures=arrays.as_frames(ink_on_paper, name))
