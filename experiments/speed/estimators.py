"""The estimators beside their peers, and up to a million items."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import ccjax
from experiments.speed.timing import Row
from third_party import clusterers as peers


class Task(NamedTuple):
    """Features, their true classes, and random pairs sorted by the true answer."""

    X: np.ndarray
    classes: np.ndarray
    must_link: np.ndarray = np.empty((0, 2), int)
    cannot_link: np.ndarray = np.empty((0, 2), int)

    @property
    def k(self) -> int:
        return int(self.classes.max()) + 1


def with_pairs(X: np.ndarray, classes: np.ndarray, n_pairs: int) -> Task:
    rng = np.random.default_rng(1)
    first = rng.integers(len(X), size=n_pairs)
    pairs = np.stack([first, (first + rng.integers(1, len(X), n_pairs)) % len(X)], axis=1)
    same = np.equal(*classes[pairs.T])
    return Task(X, classes, pairs[same], pairs[~same])


def blobs(n_items: int, k: int, n_pairs: int, spread: float) -> Task:
    """Unit Gaussians in 128 dimensions, whose centres have deviation `spread` in each."""
    rng = np.random.default_rng(0)
    classes = rng.integers(k, size=n_items)
    X = rng.standard_normal((n_items, 128), np.float32)
    for label, centre in enumerate(rng.normal(0, spread, (k, 128))):
        X[classes == label] += centre
    return with_pairs(X, classes, n_pairs)


def table(source: Path, n_items: int | None, n_pairs: int) -> Task:
    """A random sample of a labelled table's rows."""
    from ccjax import data

    collection = data.load(source)
    rows = np.random.default_rng(0).permutation(len(collection))[:n_items]
    classes = np.unique(collection.classes[rows], return_inverse=True)[1]
    return with_pairs(collection.features[rows].astype(np.float32), classes, n_pairs)


def fitted(estimator: str, task: Task, **settings: Any) -> Any:
    model = getattr(ccjax, estimator)(task.k, random_state=0, **settings)
    return model.fit(task.X, must_link=task.must_link, cannot_link=task.cannot_link)


def labels(estimator: str, task: Task, **settings: Any) -> np.ndarray:
    return fitted(estimator, task, **settings).labels_


def medoids(task: Task) -> np.ndarray:
    return fitted("ConstrainedKMedoids", task).medoid_indices_


def cop_kmeans(task: Task) -> np.ndarray:
    return peers.cop_kmeans(task.X, task.k, task.must_link, task.cannot_link)


def plain_kmeans(task: Task, n_init: int) -> np.ndarray:
    return cluster.KMeans(task.k, n_init=n_init, random_state=0).fit_predict(task.X)


def faster_pam(task: Task) -> np.ndarray:
    return peers.faster_pam(task.X, task.k, seed=0)


def plain_spectral(task: Task) -> np.ndarray:
    """On COSC's graph, built on the clock for both. The default solver is far slower here."""
    from ccjax.cluster.cosc import SHARPNESS
    from ccjax.geometry.graphs import similarity_graph

    graph = sparse.csr_matrix(similarity_graph(task.X, sharpness=SHARPNESS))
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    model = cluster.SpectralClustering(
        task.k, affinity="precomputed", eigen_solver="lobpcg", random_state=0
    )
    return model.fit_predict(graph)


def agreement(task: Task, found: np.ndarray) -> str:
    parted, joined = np.not_equal(*found[task.must_link.T]), np.equal(*found[task.cannot_link.T])
    n_broken = parted.sum() + joined.sum()
    return f"ARI {adjusted_rand_score(task.classes, found):.3f}, {n_broken} broken"


def summed_distance(task: Task, found: np.ndarray) -> str:
    return f"summed distance {cdist(task.X, task.X[found]).min(axis=1).sum():,.0f}"


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every comparison, by name, with 1 / `shrink` of the items and pairs."""
    n, n_pairs = 10_000 // shrink, 1000 // shrink
    imports = tuple(f"ccjax.estimators.{name}" for name in ("kmeans", "kmedoids", "spectral"))
    kmeans, kmedoids, cosc = (
        partial(labels, name) for name in ("ConstrainedKMeans", "ConstrainedKMedoids", "COSC")
    )
    overlapping = partial(blobs, n, 10, n_pairs, spread=0.3)
    found = {
        "k-means, one start": Row(
            overlapping,
            {
                "ccjax": partial(kmeans, n_init=1),
                "COPKMeans": cop_kmeans,
                "KMeans": partial(plain_kmeans, n_init=1),
            },
            agreement,
        ),
        "k-means, ten starts": Row(
            overlapping, {"ccjax": kmeans, "KMeans": partial(plain_kmeans, n_init=10)}, agreement
        ),
        "COSC": Row(
            partial(blobs, n, 2, n_pairs, spread=0.3),
            {"ccjax": cosc, "SpectralClustering": plain_spectral},
            agreement,
        ),
    }
    if (letter := data / "tables/letter.csv").exists():
        found["k-medoids, no pairs"] = Row(
            partial(table, letter, n, 0),
            {"ccjax": medoids, "FasterPAM": faster_pam},
            summed_distance,
        )
        found["k-medoids, pairs"] = Row(
            partial(table, letter, n, n_pairs), {"ccjax": kmedoids}, agreement
        )
    for name, contender in {"k-means": kmeans, "k-medoids": kmedoids}.items():
        for size in (10 * n, 100 * n):
            task = partial(blobs, size, 100, size, spread=1)
            found[f"scale, {name}, {size:,}"] = Row(task, {"ccjax": contender}, agreement)
    return {name: row._replace(imports=imports) for name, row in found.items()}
