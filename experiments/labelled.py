"""What the default method's experiments share: labelled arrays, and the loop run on one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import ccjax
from ccjax.bench.oracle import Oracle

Labelled = tuple[np.ndarray, np.ndarray]
PEERS = Path(__file__).parent / "peers"


def base_config(quick: bool, n_seeds: int) -> ConfigDict:
    config = ConfigDict({"quick": quick, "n_seeds": 1 if quick else n_seeds})
    config.source = placeholder(str)  # A folder of .npz files, each with arrays X and y (junk: -1).
    config.first_seed = 0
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


def is_right(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) under the best matching of clusters to classes. Junk is right outside all of those."""
    matched = _matching(classes, labels)
    believed = np.array([matched.get(label, -1) for label in labels.tolist()])
    return believed == classes


def scores(classes: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The ARI, the accuracy, and the quality: the mean of that and of the classes' mean F1."""
    right, kinds = is_right(classes, labels), np.unique(classes[classes >= 0])
    f1 = sum(
        2 * right[classes == kind].sum() / ((classes == kind).sum() + (labels == label).sum())
        for label, kind in _matching(classes, labels).items()
    )
    return {
        "ari": adjusted_rand_score(classes, labels),
        "accuracy": right.mean(),
        "quality": (right.mean() + f1 / len(kinds)) / 2,
        "count": len(set(labels[classes >= 0]) - {-1}) / len(kinds),
    }


def _matching(classes: np.ndarray, labels: np.ndarray) -> dict[int, int]:
    kinds, clusters = np.unique(classes), np.unique(labels)
    counts = contingency_matrix(classes, labels) * np.outer(kinds >= 0, clusters >= 0)
    pairs = zip(*linear_sum_assignment(counts, maximize=True), strict=True)
    return {int(clusters[b]): int(kinds[a]) for a, b in pairs if counts[a, b]}


def shuffled(labelled: Labelled, seed: int) -> Labelled:
    """The rows in another order, since many files are sorted by class."""
    order = np.random.default_rng(seed).permutation(len(labelled[1]))
    return labelled[0][order], labelled[1][order].astype(int)


def measure(
    classes: np.ndarray, labels: np.ndarray, loop: ccjax.ActiveClusterer
) -> dict[str, float]:
    """For `ccjax.compare`: the scores, and by how much the estimated accuracy is too high."""
    measured = scores(classes, labels)
    return measured | {"excess": loop.estimated_accuracy() - measured["accuracy"]}


def peers_of(config: ConfigDict) -> dict[str, Any]:
    """The peers' measured curves: data set -> peer -> effort -> a score, or a list of them."""
    return json.loads(Path(config.peers).read_text())


def best_peer(peers: Mapping[str, Mapping[str, Any]], budgets: Sequence[int]) -> np.ndarray:
    """The highest score that any peer has had, up to each budget."""
    table = [
        [np.mean(curve.get(str(budget), -1)) for budget in budgets] for curve in peers.values()
    ]
    return np.maximum.accumulate(np.max(table, axis=0))


def pauses(
    labelled: Labelled, config: ConfigDict, seed: int, counts: Sequence[int], **options: Any
) -> Iterator[tuple[ccjax.ActiveClusterer, np.ndarray]]:
    """Yields the loop and the true classes after each of `counts` questions, on shuffled rows."""
    seed += config.first_seed
    features, classes = shuffled(labelled, seed)
    count = len(set(classes.tolist()) - {-1}) if config.known_count else None
    loop = ccjax.ActiveClusterer(features, count, seed, **options)
    for total in counts:
        yield loop.run(Oracle(classes, config.error_rate, seed), total - len(loop.answers)), classes
