"""Features of images and texts, beside PyTorch on the same weights."""

import functools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import paired_cosine_distances

from ccjax import data, encoders
from ccjax.encoders.sentences import SentenceEncoder
from ccjax.encoders.texts import TextEmbedder
from experiments.speed.timing import Row
from third_party import networks as peers

_SIZE = 224
_IMAGE_COUNTS = {"dinov2_small": 32, "resnet18": 128, "siglip2": 16}
# Both sides load their weights once, in the first call.
_encoder = functools.cache(encoders.load)
_sentence_encoder = functools.cache(SentenceEncoder)


def images(folder: Path, count: int) -> np.ndarray:
    """Frames from all over the clips of a folder."""
    clips = len(list(folder.iterdir()))
    frames = data.load(folder, image_size=_SIZE, n_frames=-(-count // clips)).frames
    return np.array(frames).reshape(-1, _SIZE, _SIZE, 3)[:count]


def embed_images(name: str, images: np.ndarray) -> np.ndarray:
    """By the path that every command takes, with the writes to an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        keys = [str(row) for row in range(len(images))]
        embedder = encoders.Embedder(_encoder(name, _SIZE), images[:, None], keys, Path(cache))
        return embedder.views(np.arange(len(images)))[-1]


def texts(source: Path, count: int) -> list[str]:
    return pd.read_csv(source).text.drop_duplicates().sample(count, random_state=0).tolist()


def embed_texts(name: str, texts: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as cache:
        embedder = TextEmbedder(_sentence_encoder(name), [texts], None, Path(cache))
        return embedder.views(np.arange(len(texts)))[-1]


def likeness(expected: np.ndarray, found: np.ndarray) -> str:
    cosines = 1 - paired_cosine_distances(expected.astype(float), found[: len(expected)])
    return f"least cosine {cosines.min():.5f}"


def image_likeness(name: str, images: np.ndarray, found: np.ndarray) -> str:
    return likeness(peers.image_features(name, images[:8]), found)


def text_likeness(name: str, texts: list[str], found: np.ndarray) -> str:
    return likeness(peers.sentence_features(name, texts[:64]), found)


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every comparison, by name. Cosines are to PyTorch in float32."""
    folder, banking, found = data / "ucf101_originals", data / "texts/banking77.csv", {}
    for name, count in _IMAGE_COUNTS.items() if folder.is_dir() else ():
        found[f"{name}, {count} images"] = Row(
            partial(images, folder, count),
            {
                "ccjax": partial(embed_images, name),
                "PyTorch": partial(peers.image_features, name),
                "PyTorch, bfloat16": partial(peers.image_features, name, bfloat16=True),
            },
            partial(image_likeness, name),
        )
    if banking.exists():
        theirs = partial(peers.sentence_features, "minilm")
        found[f"minilm, {1500 // shrink:,} texts"] = Row(
            partial(texts, banking, 1500 // shrink),
            {
                "ccjax": partial(embed_texts, "minilm"),
                "sentence-transformers": theirs,
                "sentence-transformers, bfloat16": partial(theirs, bfloat16=True),
            },
            partial(text_likeness, "minilm"),
        )
    imports = ("transformers.models.dinov2.modeling_dinov2", "av")
    return {name: row._replace(imports=imports) for name, row in found.items()}
