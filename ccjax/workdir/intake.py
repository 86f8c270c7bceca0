"""Brings a collection's items in, a few at a time where they need decoding and embedding."""

import hashlib
import json
import logging
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from ccjax import data
from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.learn import FineTuner

logger = logging.getLogger(__name__)

# Not the name that a config run uses: what true labels taught must not leak into a person's work.
WEIGHTS = "learned.safetensors"
_FEATURES = "features.npz"
_CHUNK_FRAMES = 64


class SavedFeatures(NamedTuple):
    """The features that a workdir's items had, and a digest of all that made them."""

    recipe: str
    keys: np.ndarray
    fingerprints: np.ndarray
    features: np.ndarray


def recipe(config: ConfigDict, workdir: Path | None) -> str:
    """Differs whenever the same frames would get other features."""
    digest = hashlib.sha256(json.dumps([config.encoder.to_dict(), config.data.n_frames]).encode())
    if weights := learned_weights(config, workdir):
        digest.update(weights.read_bytes())
    return digest.hexdigest()


def learned_weights(config: ConfigDict, workdir: Path | None) -> Path | None:
    """The workdir's weights, if it has any and the settings want them."""
    if workdir and config.learn.depth != "off" and (workdir / WEIGHTS).exists():
        return workdir / WEIGHTS
    return None


def read_features(config: ConfigDict, workdir: Path | None) -> SavedFeatures | None:
    """The workdir's features, if they are sound and belong to its weights and to `config`."""
    if workdir is None:
        return None
    try:
        with np.load(workdir / _FEATURES) as archive:
            saved = SavedFeatures(**archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        return None
    return saved if saved.recipe == recipe(config, workdir) else None


def write_features(saved: SavedFeatures, workdir: Path) -> None:
    """Replaces the workdir's features."""
    with replacing(workdir / _FEATURES) as draft:
        np.savez(draft, **saved._asdict())


def open_tuner(
    collection: data.Collection, config: ConfigDict, weights: Path | None, items: Any = None
) -> FineTuner:
    """A tuner with earlier weights, unless those were learned on other features."""
    tuner = FineTuner(collection, config, items)
    if weights:
        try:
            tuner.load(weights)
        except InputError as error:
            logger.warning("%s Learning starts again; the answers stay.", error)
    return tuner


class Intake:
    """The features of those items that have come in so far.

    Attributes:
      collection: All items, some of which may turn out to be unreadable.
      n_waiting: How many are still to come.
    """

    def __init__(self, source: Any, config: ConfigDict, workdir: Path | None) -> None:
        self._config, self._workdir = config, workdir
        self._frames = None
        size = config.encoder.image_size
        if isinstance(source, data.Collection):
            self.collection = source
        elif data.is_media_folder(source):
            self._frames = data.FrameCache(Path(source).expanduser(), size, config.data.n_frames)
            self.collection = self._frames.collection()
        else:
            options = {**config.data.to_dict(), "source": source}
            self.collection = data.load(**options, image_size=size)
        # Files often come sorted by class. This order depends on content and seed alone.
        by_content = np.argsort(self.collection.fingerprints, kind="stable")
        self._order = np.random.default_rng(config.seed).permutation(by_content)
        self._waiting = np.ones(len(self.collection), bool)
        self._joined = np.zeros(len(self.collection), bool)
        self._features: np.ndarray | None = None
        self._tuner: FineTuner | None = None

    @property
    def n_waiting(self) -> int:
        return int(self._waiting.sum())

    @property
    def items(self) -> np.ndarray:
        """The items that have features, in the order in which the loop sees them."""
        return self._order[self._joined[self._order]]

    def features(self, items: np.ndarray) -> np.ndarray:
        """(m, d) features of items that have come in."""
        if self._features is None:
            raise InputError("None of the images or videos can be read.")
        return self._features[items]

    def take_ready(self) -> None:
        """Takes all rows of a table or array, and the media whose features the workdir has."""
        if self.collection.frames is None:
            self.take(self._order)
        elif saved := read_features(self._config, self._workdir):
            row = {
                fingerprint: at
                for at, fingerprint in enumerate(saved.fingerprints.astype(str).tolist())
            }
            rows = np.array([row.get(name, -1) for name in self.collection.fingerprints])
            items = self._decode(np.flatnonzero(rows >= 0))
            self._put(items, saved.features[rows[items]])

    def take(self, items: Sequence[int] | np.ndarray | None = None) -> None:
        """Decodes and embeds those of `items` that are waiting; by default, all."""
        wanted = self._order if items is None else np.asarray(items, int)
        readable = self._decode(wanted[self._waiting[wanted]])
        if len(readable):
            weights = learned_weights(self._config, self._workdir)
            self._tuner = self._tuner or open_tuner(self.collection, self._config, weights)
            self._put(readable, self._tuner.features(readable))

    def take_some(self) -> None:
        """Takes the next few items."""
        n_frames = 1 if self.collection.frames is None else self.collection.frames.shape[1]
        self.take(self._order[self._waiting[self._order]][: max(_CHUNK_FRAMES // n_frames, 1)])

    def take_for(self, seconds: float, at_least: int) -> None:
        """Takes items until the time is up and enough have come in."""
        deadline = time.monotonic() + seconds
        while self.n_waiting and (time.monotonic() < deadline or self._joined.sum() < at_least):
            self.take_some()

    def _decode(self, items: np.ndarray) -> np.ndarray:
        """The readable ones among `items`."""
        readable = np.array(self._frames.fill(items), int) if self._frames else items
        self._waiting[np.setdiff1d(items, readable)] = False
        return readable

    def _put(self, items: np.ndarray, features: np.ndarray) -> None:
        if self._features is None:
            self._features = np.zeros((len(self.collection), features.shape[1]), features.dtype)
        self._features[items] = features
        self._joined[items], self._waiting[items] = True, False
