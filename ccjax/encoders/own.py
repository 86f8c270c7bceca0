"""A user's own function, or Flax module, as the encoder."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.validation import as_features
from ccjax.data.collection import Collection, digest
from ccjax.data.kinds import OWN_ENCODER

_BATCH = 64
_PROBE_TEXTS = ["A first example.", "Another one"]


class OwnEmbedder:
    """Calls `collection.encoder` on lists of texts, or on (b, H, W, 3) uint8 pictures.

    A clip's feature is the mean of its frames'. Features are kept in memory only.
    """

    chunk_size = _BATCH

    def __init__(self, collection: Collection) -> None:
        self._collection, self._encode = collection, _as_function(collection.encoder)
        self._known: dict[int, list[np.ndarray]] = {}
        others = collection.features
        self._others = [] if others is None or not others.size else [others]
        probe: Any = _PROBE_TEXTS
        if collection.frames is not None:
            shape = (2, *collection.frames.shape[2:])
            probe = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        # What it makes of fixed inputs tells one encoder, or one set of weights, from another.
        outputs = self._call(probe)
        size = float(np.linalg.norm(outputs, axis=1).mean()) or 1.0
        self.fingerprint = f"your encoder {digest(np.round(outputs / size, 3) + 0.0)[:8]}"
        widths = [other.shape[1] ** -0.5 for other in self._others]
        self.start = np.array(
            [*widths, *[1 / size if widths else 1.0] * max(len(collection.texts), 1)]
        )
        self.settings = {"encoder.name": OWN_ENCODER}

    def ready(self) -> np.ndarray:
        return np.array([*self._known], int)

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        frames, texts = self._collection.frames, self._collection.texts
        new = [item for item in items.tolist() if item not in self._known]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            views = [self._call([column[item] for item in batch]) for column in texts]
            if frames is not None:
                flat = self._call(frames[batch].reshape(-1, *frames.shape[2:]))
                views = [flat.reshape(len(batch), frames.shape[1], -1).mean(axis=1)]
            self._known |= {item: [view[at] for view in views] for at, item in enumerate(batch)}
        own = zip(*(self._known[item] for item in items.tolist()), strict=True)
        return [*(other[items] for other in self._others), *map(np.stack, own)]

    def _call(self, inputs: Any) -> np.ndarray:
        features = as_features(self._encode(inputs), "the encoder's output").astype(np.float32)
        if len(features) != len(inputs):
            raise InputError(f"The encoder gave {len(features)} rows for {len(inputs)} inputs.")
        return features


def _as_function(encoder: Any) -> Callable[[Any], Any]:
    if isinstance(encoder, tuple) and len(encoder) == 2 and hasattr(encoder[0], "apply"):
        return functools.partial(jax.jit(encoder[0].apply), encoder[1])
    if not callable(encoder):
        raise InputError("An encoder is a function, or a Flax module and its variables as a pair.")
    return encoder
