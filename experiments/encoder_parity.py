"""Compares each family of Flax encoder with the same checkpoint run by PyTorch.

    python -m experiments.encoder_parity IMAGE_FOLDER

It needs the `peers` extra and 5 GB of downloads, and fails below a cosine of 0.999.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics.pairwise import paired_cosine_distances

from ccjax.encoders.encoder import activate, load, own_size, pool
from ccjax.encoders.sentences import SentenceEncoder
from ccjax.encoders.words import Siglip
from third_party import networks

PICTURE_ENCODERS = (
    *("dinov2_small", "resnet18", "resnet50", "microsoft/resnet-50"),
    *("google/vit-base-patch16-224", "siglip2"),
)
TEXT_ENCODERS = (
    *("minilm", "multilingual_minilm", "sentence-transformers/all-mpnet-base-v2"),
    *("FacebookAI/roberta-base", "distilbert/distilbert-base-uncased"),
)
SIZES = (96, 168)  # DINOv2 stretches its position table to each, and 14 divides only one.
TEXTS = [
    "My card has not come.",
    "Wo bleibt meine Karte? 我的卡在哪里",
    "It goes on and on. " * 14,
    "Hi",
]


def pictures_of(name: str, pictures: list[Image.Image], size: int) -> tuple[np.ndarray, np.ndarray]:
    images = np.stack([picture.resize((size, size)) for picture in pictures])
    encoder = load(name, size)
    activations = activate(encoder.network, encoder.prepared["trunk"], images[:, None])[-1]
    ours = pool(encoder.network, encoder.prepared["top"], activations)[-1]
    return np.asarray(ours), networks.image_features(name, images)


def small_giant(folder: str) -> str:
    """A small random DINOv2 with the gated MLP of its largest size, saved in bfloat16."""
    import torch
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=96,
        num_hidden_layers=3,
        num_attention_heads=2,
        use_swiglu_ffn=True,
        initializer_range=0.1,
    )
    transformers.Dinov2Model(config).to(torch.bfloat16).save_pretrained(folder)
    return folder


def comparisons(pictures: list[Image.Image]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in PICTURE_ENCODERS:
        for size in [own] if (own := own_size(name)) else SIZES:
            yield f"{name} at {size} px", *pictures_of(name, pictures, size)
    with tempfile.TemporaryDirectory() as folder:
        yield "a gated DINOv2 in bfloat16", *pictures_of(small_giant(folder), pictures, SIZES[1])
    yield (
        "siglip2 on words",
        Siglip("siglip2").texts(TEXTS[:2]),
        networks.siglip_text_features("siglip2", TEXTS[:2]),
    )
    for name in TEXT_ENCODERS:
        yield name, SentenceEncoder(name).embed(TEXTS), networks.sentence_features(name, TEXTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, help="a folder of JPEG files")
    files = sorted(parser.parse_args().images.rglob("*.jpg"))
    pictures = [Image.open(file).convert("RGB") for file in files[:: max(1, len(files) // 8)][:8]]
    cosines = []
    for title, ours, theirs in comparisons(pictures):
        cosines.append(1 - paired_cosine_distances(ours.astype(float), theirs).max())
        print(f"{title:<48} least cosine {cosines[-1]:.7f}", flush=True)
    sys.exit(0 if min(cosines) >= 0.999 else 1)
