"""Kinds of item. Each is a module that says how its items are read, embedded and shown."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from ml_collections import ConfigDict

from ccjax.data.collection import Collection
from ccjax.data.encoding import TableEncoding

# A source goes to the first that reads it.
KINDS = {
    "table": "ccjax.data.kinds.table",
    "media": "ccjax.data.kinds.media",
    "array": "ccjax.data.kinds.array",
}


class Options(NamedTuple):
    """The arguments of `ccjax.data.load`."""

    id_column: str | None
    label_column: str | None
    ignore_columns: Sequence[str]
    column_types: Mapping[str, str] | Sequence[str]
    header_row: int | None
    sheet: str | None
    text_encoding: str | None
    image_size: int
    n_frames: int
    encoding: TableEncoding | None
    on_demand: bool


class Embedder(Protocol):
    """Gives a collection's unlearned features.

    Attributes:
      fingerprint: Differs whenever the same items would get features of another meaning.
      chunk_size: How many items take a second or so. Questions go on between chunks.
    """

    fingerprint: str
    chunk_size: int

    def ready(self) -> np.ndarray:
        """The items that take no time."""

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        """(m, c) arrays that the answers weigh. The last is the usual feature."""


class Given:
    """The embedder of features that are already there."""

    def __init__(self, features: Any) -> None:
        self._features = np.asarray(features)
        self.fingerprint = f"{self._features.shape[1]} features"
        self.chunk_size = len(self._features)

    def ready(self) -> np.ndarray:
        return np.arange(len(self._features))

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        return [self._features[items]]


class Table(NamedTuple):
    """Column names, and a function from an item to its cells."""

    header: list[str]
    row: Callable[[int], list[str]]


class Look(NamedTuple):
    """How items are shown: as pictures where that can be done, else as rows, else as captions."""

    captions: Sequence[str]
    table: Table | None = None
    has_pictures: bool = False


class Kind(Protocol):
    """What such a module holds.

    Attributes:
      NOUN: Completes "The workdir sorts ...".
    """

    NOUN: str

    def read(self, source: Any, options: Options) -> Collection | None:
        """The items of a `Path`, a name like "tfds:mnist" or an object, if of this kind."""

    def embedder(self, collection: Collection, config: ConfigDict) -> Embedder: ...

    def look(self, collection: Collection) -> Look: ...


def named(name: str) -> Kind:
    kind: Any = importlib.import_module(KINDS[name])
    return kind


def of(collection: Collection) -> Kind:
    return named(collection.kind)


def look(collection: Collection) -> Look:
    return of(collection).look(collection)
