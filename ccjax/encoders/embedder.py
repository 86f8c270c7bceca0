"""The pretrained features of a collection's frames, computed once and kept on disk."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from ccjax.base import devices, hosts
from ccjax.data.frame_cache import require_space, spell_size
from ccjax.encoders.batches import map_batches
from ccjax.encoders.cache import RowCache
from ccjax.encoders.encoder import Encoder, activate, pool

_log = logging.getLogger(__name__)

_CHUNK_FRAMES = 64
_FORMAT = 3  # Raise it when the same frames and weights come to give other features.


class Embedder:
    """Embeds any subset of a frame tensor, and remembers the results by item fingerprint."""

    def __init__(
        self, encoder: Encoder, frames: np.ndarray, fingerprints: Sequence[str], folder: Path
    ) -> None:
        """Opens the caches in `folder` for (n, T, H, W, 3) uint8 frames and their fingerprints."""
        self.encoder, self.frames = encoder, frames
        self.fingerprint = f"encoder {encoder.fingerprint}"
        self.start = np.array(encoder.start)
        self.settings = {
            "encoder.name": encoder.name,
            "encoder.motion": encoder.network.sees_motion,
        }
        self.chunk_size = max(_CHUNK_FRAMES // frames.shape[1], 1)
        self._folder, self._space_checked = folder, False
        self._keys = np.asarray(fingerprints, str)
        self._shape = (frames.shape[1], *encoder.activation_shape)
        name = f"v{_FORMAT}-{encoder.fingerprint}-{'x'.join(map(str, frames.shape[1:4]))}"
        self._views = RowCache(folder / f"{name}-features.db", (sum(encoder.widths),), np.float32)
        self._activations = RowCache(folder / f"{name}-activations.db", self._shape, np.float16)
        frames_per_batch = encoder.network.top.cpu_frames if devices.is_cpu() else 256
        self.batch_size = max(1, frames_per_batch // frames.shape[1]) * jax.device_count()

    @property
    def activation_bytes(self) -> int:
        """The disk space that the activations of all items take."""
        return len(self.frames) * math.prod(self._shape) * np.dtype(np.float16).itemsize

    def ready(self) -> np.ndarray:
        """The items whose views are on disk."""
        return np.flatnonzero(~hosts.in_any(self._views.missing(self._keys.tolist())))

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        """The (m, c) views of `items`. With `keep_activations`, those are stored on the way."""
        self._fill(items, keep_activations)
        rows = self._views.get(self._keys[items].tolist())
        return np.split(rows, np.cumsum(self.encoder.widths)[:-1], axis=1)

    def activations(self, items: np.ndarray) -> np.ndarray:
        """The trunk's (m, T, ...) half-precision activations for `items`."""
        self._fill(items, keep_activations=True)
        return self._activations.get(self._keys[items].tolist())

    def _missing(self, items: np.ndarray, keep_activations: bool) -> np.ndarray:
        """Those of `items` that must go through the network, without duplicates."""
        keys, first = np.unique(self._keys[items], return_index=True)
        missing = self._views.missing(keys.tolist())
        if keep_activations:
            missing |= self._activations.missing(keys.tolist())
        return np.sort(items[first[hosts.in_any(missing)]])

    def _check_space(self, keep_activations: bool) -> None:
        """Says what the whole collection will add to the cache, and refuses if it cannot fit."""
        n_missing = len(self._missing(np.arange(len(self.frames)), keep_activations))
        item_bytes = 4 * sum(self.encoder.widths)
        item_bytes += self.activation_bytes // len(self.frames) if keep_activations else 0
        require_space(self._folder, n_missing * item_bytes, "The features (see CCJAX_CACHE)")
        size = spell_size(n_missing * item_bytes)
        _log.info("Embedding %s items, which adds %s to %s.", f"{n_missing:,}", size, self._folder)
        self._space_checked = True

    def _fill(self, items: np.ndarray, keep_activations: bool) -> None:
        missing = self._missing(items, keep_activations)
        if not len(missing):
            return
        if not self._space_checked:
            self._check_space(keep_activations)
        # A photo among clips is one frame repeated, which need go through the network only once.
        moves = np.zeros(len(missing), bool)
        if self.frames.shape[1] > 1:
            moves[:] = [(self.frames[item, 1:] != self.frames[item, :1]).any() for item in missing]
        self._embed(missing[~moves], 1, keep_activations)
        self._embed(missing[moves], self.frames.shape[1], keep_activations)

    def _embed(self, items: np.ndarray, n_frames: int, keep_activations: bool) -> None:
        network, variables = self.encoder.network, self.encoder.prepared

        def embed(batch: np.ndarray) -> None:
            frames = self.frames[batch, :n_frames]
            *views, activations = activate(network, variables["trunk"], frames)
            keys = self._keys[batch].tolist()
            self._views.put(
                keys, np.hstack([*views, *pool(network, variables["top"], activations)])
            )
            if keep_activations:
                self._activations.put(keys, np.broadcast_to(activations, (len(keys), *self._shape)))

        map_batches(embed, items, self.batch_size)
