"""How well words describe items: by the sentence encoder for texts, and SigLIP for pictures."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from ccjax.base.errors import InputError
from ccjax.data import Collection, cache_dir, folders, images, videos
from ccjax.encoders import bert, hub, vit, weights
from ccjax.encoders.embedder import Embedder
from ccjax.encoders.encoder import load, own_size
from ccjax.encoders.sentences import padded, tokenizer
from ccjax.encoders.texts import TextEmbedder

SIGLIP = "siglip2"

_PROMPT = "this is a photo of {}."
_BATCH = 4


class Siglip:
    """SigLIP's two towers (Zhai et al. 2023), whose features have a space in common."""

    def __init__(self, name: str) -> None:
        files = hub.Files(name)
        self._size = own_size(name) or 224
        with weights.reading(files, "words") as tensors:
            self._network = bert.build_siglip(tensors, files.settings("config.json"))
            self._length = tensors.shapes["embeddings.position_embedding.weight"][0]
            ids = jnp.zeros((1, self._length), int)
            template = jax.eval_shape(self._network.init, jax.random.key(0), ids)
            variables = jax.device_put(tensors.fill({"text": template})["text"])
        self._variables = self._network.prepare(variables)
        self._tokenizer, self._apply = tokenizer(files), jax.jit(self._network.apply)
        self._tokenizer.enable_truncation(self._length)
        self._encoder = load(name, self._size)

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """(k, d) features. It was trained on lower case, padded to the full length."""
        # SigLIP 2 pads with a token for that, and its forerunner with the one that ends a text.
        fill = self._tokenizer.token_to_id("</s>" if self._network.n_words < 100_000 else "<pad>")
        pieces = [each.ids for each in self._tokenizer.encode_batch([t.lower() for t in texts])]
        ids = np.resize(
            padded(pieces, self._length, fill), (len(texts) + -len(texts) % _BATCH, self._length)
        )
        batches = (
            self._apply(self._variables, batch) for batch in ids.reshape(-1, _BATCH, self._length)
        )
        return np.concatenate([*batches])[: len(texts)]

    def pictures(self, collection: Collection, items: np.ndarray) -> np.ndarray:
        """(m, d) features of the items' whole pictures, or of their middle frames."""
        keys = [collection.fingerprints[item] for item in items.tolist()]
        frames: Any = _Stills(collection, items, self._size)
        embedder = Embedder(self._encoder, frames, keys, cache_dir() / "features" / "stills")
        return embedder.views(np.arange(len(items)))[-1]


class _Stills:
    """Stands in for an (m, 1, size, size, 3) array, and decodes only the rows that are read."""

    def __init__(self, collection: Collection, items: np.ndarray, size: int) -> None:
        self._collection, self._items, self.shape = (
            collection,
            items,
            (len(items), 1, size, size, 3),
        )

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: tuple[np.ndarray, slice]) -> np.ndarray:
        return np.array([[self._still(item)] for item in self._items[index[0]]])

    def _still(self, item: int) -> np.ndarray:
        files, frames, size = self._collection.files, self._collection.frames, self.shape[2]
        assert frames is not None
        if not (file := files and files[item]):
            picture = Image.fromarray(np.ascontiguousarray(frames[item, frames.shape[1] // 2]))
        elif folders.is_video(file):
            picture = videos.read_video(file, 1, size).frames[0]
        else:
            picture = images.read_image(file, size)
        return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))


def can_match(embedder: object) -> bool:
    """Whether words can be held against a collection with no further download."""
    return isinstance(embedder, TextEmbedder) or _siglip_of(embedder) is not None


def match(
    words: Sequence[str], collection: Collection, embedder: object, items: np.ndarray
) -> np.ndarray:
    """(m, k) the cosine between each of some items and each phrase."""
    if isinstance(embedder, TextEmbedder):
        phrases = embedder.encoder.embed(words)
        features = np.sum(embedder.views(items)[-len(embedder.texts) :], axis=0)
    elif collection.frames is not None:
        siglip = _load_siglip(_siglip_of(embedder) or SIGLIP)
        phrases = siglip.texts([_PROMPT.format(phrase) for phrase in words])
        features = siglip.pictures(collection, items)
    else:
        raise InputError(
            "Names can start the clusters of images, clips and texts, but not of numbers."
        )
    return _unit(features) @ _unit(phrases).T


_load_siglip = functools.lru_cache(1)(Siglip)


def _siglip_of(embedder: object) -> str | None:
    if isinstance(embedder, Embedder) and isinstance(embedder.encoder.network.top, vit.SiglipTop):
        return embedder.encoder.name
    return None


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-12)
