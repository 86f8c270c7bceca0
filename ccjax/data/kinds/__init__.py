"""Kinds of item. Each is a module that says how its items are read, embedded and shown."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from ml_collections import ConfigDict

from ccjax.base.errors import InputError
from ccjax.data.collection import Collection
from ccjax.data.encoding import TableEncoding

# A source goes to the first that reads it.
KINDS = {
    "text": "ccjax.data.kinds.text",
    "table": "ccjax.data.kinds.table",
    "media": "ccjax.data.kinds.media",
    "array": "ccjax.data.kinds.array",
}


# What the settings call an encoder that the user passed in Python.
OWN_ENCODER = "your own"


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
      start: (v,) what each view is multiplied by before any answer.
      settings: Those that it chose for itself, which new items must get too.
    """

    fingerprint: str
    chunk_size: int
    start: np.ndarray
    settings: dict[str, Any]

    def ready(self) -> np.ndarray:
        """The items that take no time."""

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        """(m, c) arrays that the answers weigh."""


class Given:
    """The embedder of features that are already there."""

    def __init__(self, features: Any) -> None:
        self._features = np.asarray(features)
        self.fingerprint = f"{self._features.shape[1]} features"
        self.chunk_size, self.start, self.settings = (
            len(self._features),
            np.ones(1),
            dict[str, Any](),
        )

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


def embedder(collection: Collection, config: ConfigDict) -> Embedder:
    if collection.encoder is not None:
        from ccjax.encoders.own import OwnEmbedder  # Reading needs no JAX.

        return OwnEmbedder(collection)
    if config.encoder.name == OWN_ENCODER:
        raise InputError("This work was made with your own encoder. Pass that again, as encoder=.")
    return of(collection).embedder(collection, config)


def look(collection: Collection) -> Look:
    return of(collection).look(collection)
