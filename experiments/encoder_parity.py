"""Compares each Flax encoder with the same checkpoint run by PyTorch and `transformers`.

    python -m experiments.encoder_parity IMAGE_FOLDER

It needs the `peers` extra, and fails below a cosine of 0.999.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics.pairwise import paired_cosine_distances

from ccjax.encoders.encoder import activate, load, pool
from ccjax.encoders.weights import REPOSITORIES
from third_party.networks import image_features

SIZES = (96, 168)  # DINOv2 stretches its position table to each, and 14 divides only one.


def least_cosine(name: str, images: np.ndarray) -> float:
    network, variables, *_ = load(name, images.shape[1])
    _, activations = activate(network, variables["trunk"], images[:, None])
    ours = np.asarray(pool(network, variables["top"], activations), float)
    return 1 - paired_cosine_distances(ours, image_features(name, images)).max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, help="a folder of JPEG files")
    files = sorted(parser.parse_args().images.rglob("*.jpg"))
    pictures = [Image.open(file).convert("RGB") for file in files[:: max(1, len(files) // 8)][:8]]
    cosines = []
    for name in REPOSITORIES:
        for size in SIZES:
            cosines.append(least_cosine(name, np.stack([p.resize((size, size)) for p in pictures])))
            print(f"{name:<13}{size:>4} px  least cosine {cosines[-1]:.7f}")
    sys.exit(0 if min(cosines) >= 0.999 else 1)
