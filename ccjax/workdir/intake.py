"""Brings a collection's items in, a few at a time where they need decoding and embedding."""

import time
from collections.abc import Iterable

import numpy as np
from ml_collections import ConfigDict

from ccjax.base.errors import InputError
from ccjax.data import Collection
from ccjax.learn import FineTuner


class Intake:
    """The unlearned features of those items that have come in so far.

    Attributes:
      tuner: Gives the features of any of the collection's items.
    """

    def __init__(self, collection: Collection, config: ConfigDict) -> None:
        self._collection, self.tuner = collection, FineTuner(collection, config)
        # Files often come sorted by class. Digests are in a random order that no name can change.
        self._order = np.argsort(collection.fingerprints, kind="stable")
        self._waiting = np.ones(len(collection), bool)
        self._joined = np.zeros(len(collection), bool)
        self._features: np.ndarray | None = None
        self.take(self.tuner.source.ready())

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

    def take(self, items: Iterable[int] | None = None) -> None:
        """Decodes and embeds those of `items` that are waiting; by default, all."""
        wanted = self._order if items is None else np.fromiter(items, int)
        wanted, decode = wanted[self._waiting[wanted]], self._collection.decode
        readable = np.array(decode(wanted), int) if decode else wanted
        if len(readable):
            features = self.tuner.features(readable)
            if self._features is None:
                self._features = np.zeros((len(self._order), features.shape[1]), features.dtype)
            self._features[readable], self._joined[readable] = features, True
        self._waiting[wanted] = False

    def take_some(self) -> None:
        """Takes the next few items."""
        self.take(self._order[self._waiting[self._order]][: self.tuner.source.chunk_size])

    def take_for(self, seconds: float, at_least: int) -> None:
        """Takes items until the time is up and enough have come in."""
        deadline = time.monotonic() + seconds
        while self.n_waiting and (time.monotonic() < deadline or self._joined.sum() < at_least):
            self.take_some()
