"""Ready-made features, shown by whatever came with them: pictures, texts as ids, or the numbers."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ccjax.base.errors import InputError
from ccjax.data import arrays
from ccjax.data.collection import Collection
from ccjax.data.kinds import Given, Look, Options, Table

NOUN = "an array"

_MOST_FEATURES_SHOWN = 200
_SKLEARN_SETS = ("digits", "iris", "wine", "breast_cancer")


def read(source: Any, options: Options) -> Collection | None:
    """An array of pixels comes back as media."""
    if isinstance(source, str):
        return _sklearn(source.removeprefix("sklearn:"))
    if not isinstance(source, os.PathLike):
        return arrays.from_arrays(source)
    path = Path(source)
    return arrays.read_array_file(path) if path.suffix.lower() in (".npy", ".npz") else None


def embedder(collection: Collection, config: ConfigDict) -> Given:
    return Given(collection.features)


def look(collection: Collection) -> Look:
    has_pictures = collection.pictures is not None or collection.files is not None
    if not all(map(str.isdigit, collection.ids[:100])):
        return Look(collection.ids, None, has_pictures)
    shown = np.asarray(collection.features)[:, :_MOST_FEATURES_SHOWN]
    header = [f"feature {column}" for column in range(shown.shape[1])]
    table = Table(header, lambda item: [f"{value:.5g}" for value in shown[item]])
    return Look(collection.ids, table, has_pictures)


def _sklearn(name: str) -> Collection:
    from sklearn import datasets

    if name not in _SKLEARN_SETS:
        raise InputError(f"There is no sklearn:{name}. Choose from {', '.join(_SKLEARN_SETS)}.")
    bunch = getattr(datasets, f"load_{name}")()
    collection = arrays.from_arrays(bunch.data.astype(np.float32), bunch.target)
    if name != "digits":
        return collection
    ink_on_paper = (255 - bunch.images * (255 / 16)).astype(np.uint8)
    return dataclasses.replace(collection, pictures=arrays.as_frames(ink_on_paper, name))
