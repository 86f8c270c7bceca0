"""The estimators beside their peers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import ccjax
from experiments.speed.tasks import Task, blobs, table
from experiments.speed.timing import Row
from third_party import clusterers as peers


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
    kmeans, cosc = partial(labels, "ConstrainedKMeans"), partial(labels, "COSC")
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
    return {name: row._replace(imports=imports) for name, row in found.items()}
