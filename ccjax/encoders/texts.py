"""The features of a collection's texts, beside any other columns that it has."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ccjax.base import hosts
from ccjax.data.collection import digest
from ccjax.encoders.cache import RowCache
from ccjax.encoders.sentences import SentenceEncoder
from ccjax.encoders.weights import Variables

_FORMAT = 2  # Raise it when the same texts and weights come to give other features.
_BLOCK = 4096  # Texts between writes to the cache.


class TextEmbedder:
    """Gives a view of the other columns, if there are any, and then one for each column of texts.

    Args:
      encoder: Embeds texts.
      texts: The n texts of each column.
      others: (n, d) the other columns' features, of about unit variance each.
      folder: Where features are kept, by each text's digest.
    """

    chunk_size = 256

    def __init__(
        self,
        encoder: SentenceEncoder,
        texts: Sequence[Sequence[str]],
        others: np.ndarray | None,
        folder: Path,
    ) -> None:
        self.encoder, self.texts = encoder, texts
        self._others = [] if others is None or not others.size else [others]
        widths = [other.shape[1] for other in self._others]
        self.fingerprint = (
            f"encoder {encoder.fingerprint} on {len(texts)} texts and {sum(widths)} features"
        )
        # Until the answers speak, a column of texts counts for as much as all of the others.
        self.start = np.array([*(width**-0.5 for width in widths), *[1.0] * len(texts)])
        self.settings = {"encoder.name": encoder.name}
        path = folder / f"texts-v{_FORMAT}-{encoder.fingerprint}.db"
        self._cache = RowCache(path, (encoder.width,), np.float32)

    def ready(self) -> np.ndarray:
        missing = [self._cache.missing([*map(_key, column)]) for column in self.texts]
        return np.flatnonzero(~hosts.in_any(np.any(missing, axis=0)))

    def views(self, items: np.ndarray, keep_activations: bool = False) -> list[np.ndarray]:
        columns = ([column[item] for item in items.tolist()] for column in self.texts)
        return [*(other[items] for other in self._others), *map(self._embed, columns)]

    def tuned_views(self, top: Variables, items: np.ndarray) -> list[np.ndarray]:
        """The texts' views under another last block."""
        columns = ([column[item] for item in items.tolist()] for column in self.texts)
        return [self._blanked(self.encoder.embed(texts, top), texts) for texts in columns]

    def _embed(self, texts: list[str]) -> np.ndarray:
        keys = [*map(_key, texts)]
        missing = hosts.in_any(self._cache.missing(keys))
        new = {keys[at]: texts[at] for at in np.flatnonzero(missing).tolist()}
        for start in range(0, len(new), _BLOCK):
            block = [*new][start : start + _BLOCK]
            self._cache.put(block, self.encoder.embed([new[key] for key in block]))
        return self._blanked(self._cache.get(keys), texts)

    @staticmethod
    def _blanked(features: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """An empty cell says nothing, so it lies equally near to all texts."""
        return features * np.array([bool(text.strip()) for text in texts], np.float32)[:, None]


def _key(text: str) -> str:
    return digest(text.encode(errors="replace"))
