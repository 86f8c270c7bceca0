"""What the default method's experiments share: labelled arrays, and the loop run on one."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from sklearn.datasets import make_blobs

import ccjax

Labelled = tuple[np.ndarray, np.ndarray]


def base_config(quick: bool, n_seeds: int) -> ConfigDict:
    config = ConfigDict({"quick": quick, "n_seeds": 1 if quick else n_seeds})
    config.source = placeholder(str)  # A folder of .npz files, each with arrays X and y.
    config.known_count = True
    config.error_rate = 0.0
    return config


def load_sets(config: ConfigDict) -> dict[str, Labelled]:
    """Features and true classes by name. A quick run without a source gets overlapping blobs."""
    if config.source is None and config.quick:
        return {"blobs": make_blobs(200, 6, centers=3, cluster_std=6, random_state=0)}
    if not (paths := sorted(Path(config.source or "").glob("*.npz"))):
        raise ccjax.InputError("Give a folder of labelled .npz files, with --config.source=PATH.")
    return {
        path.stem: (np.load(path)["X"].astype(np.float32), np.load(path)["y"]) for path in paths
    }


def pauses(
    labelled: Labelled, config: ConfigDict, seed: int, counts: Sequence[int], **options: Any
) -> Iterator[tuple[ccjax.ActiveClusterer, np.ndarray]]:
    """Yields the loop and the true classes after each of `counts` questions, on shuffled rows."""
    order = np.random.default_rng(seed).permutation(len(labelled[1]))
    features, classes = labelled[0][order], np.unique(labelled[1][order], return_inverse=True)[1]

    def oracle(*pair: int) -> bool:
        # Asking about the same pair again would repeat a mistake.
        slips = np.random.default_rng([seed, *sorted(pair)]).random() < config.error_rate
        return (classes[pair[0]] == classes[pair[1]]) != slips

    count = int(classes.max()) + 1 if config.known_count else None
    loop = ccjax.ActiveClusterer(features, count, seed, **options)
    for total in counts:
        yield loop.run(oracle, total - len(loop.answers)), classes
