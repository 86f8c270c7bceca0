"""The constrained clusterers as parts of the loop.

A part must not fail when the answers need more clusters than were asked for. It leaves out the
cannot-links that do not fit, and the loop then repairs the labels.
"""

import numpy as np

from ccjax.cluster import cosc, dbscan, spectral
from ccjax.cluster.assign import workable
from ccjax.cluster.kmeans import cluster_means, kmeans
from ccjax.cluster.kmedoids import kmedoids
from ccjax.cluster.pckmeans import pckmeans
from ccjax.cluster.precision import points_of
from ccjax.constraints import Links, contract
from ccjax.geometry.graphs import similarity_graph
from ccjax.state import Clustering, State


def swapped_kmedoids(state: State) -> Clustering:
    """Constrained k-medoids with swaps, from the last refit's medoids."""
    return _kmedoids(state, swaps=True)


def alternating_kmedoids(state: State) -> Clustering:
    """The thesis's k-medoids: alternation alone, from random medoids at first."""
    return _kmedoids(state, swaps=False)


def cop_kmeans(state: State) -> np.ndarray:
    """Constrained k-means, from the last refit's clusters."""
    _, links, k = _problem(state)
    with points_of(state.features) as (points, _, _):
        start = None
        if state.previous is not None:
            names, labels = np.unique(state.previous.labels, return_inverse=True)
            start = cluster_means(points, labels)[0] if len(names) == k else None
        return kmeans(points, links, k, state.rng, start=start, n_init=10).labels


def pck_means(state: State) -> np.ndarray:
    return pckmeans(*_unchecked(state), state.rng, learns_metric=False)


def mpck_means(state: State) -> np.ndarray:
    return pckmeans(*_unchecked(state), state.rng, learns_metric=True)


def cosc_in_objective(state: State) -> np.ndarray:
    points, links, k = _problem(state)
    return cosc.cosc(similarity_graph(points, sharpness=cosc.SHARPNESS), links, k, state.rng)


def cosc_in_adjacency(state: State) -> np.ndarray:
    points, links, k = _problem(state)
    graph = spectral.write_links(similarity_graph(points, sharpness=cosc.SHARPNESS), links)
    return cosc.cosc(graph, contract(len(points)), k, state.rng)


def kamvar(state: State) -> np.ndarray:
    points, links, k = _problem(state)
    graph = spectral.write_links(similarity_graph(points), links)
    return spectral.spectral_learning(graph, k, state.rng)


def wang_davidson(state: State) -> np.ndarray:
    points, links, k = _problem(state)
    return spectral.flexible_spectral(similarity_graph(points), links, k, state.rng)


def density(state: State) -> np.ndarray:
    """Constrained DBSCAN at a radius taken from the data. The loop has no label for noise."""
    near, _ = dbscan.neighbourhoods(state.points)
    labels, _ = dbscan.dbscan(near, state.constraints.links(), dbscan.MIN_SAMPLES)
    return dbscan.without_noise(state.points, labels, state.n_clusters)


def _unchecked(state: State) -> tuple[np.ndarray, Links, int]:
    return state.points, state.constraints.links(), state.cluster_count


def _problem(state: State) -> tuple[np.ndarray, Links, int]:
    return state.points, *workable(state.constraints.links(), state.cluster_count)


def _kmedoids(state: State, swaps: bool) -> Clustering:
    _, links, k = _problem(state)
    start = None if state.previous is None else state.previous.medoids
    start = _distinct(start, links, state) if start is not None and len(start) == k else None
    with points_of(state.features) as (points, _, _):
        fit = kmedoids(points, links, k, state.rng, start=start, swaps=swaps)
    return Clustering(fit.labels, fit.medoids)


def _distinct(medoids: np.ndarray, links: Links, state: State) -> np.ndarray:
    """The thesis wants no two medoids must-linked. Of two, one gives way to a refused item."""
    medoids, groups = medoids.copy(), links.group_of
    for at in range(len(medoids)):
        if groups[medoids[at]] in groups[medoids[:at]]:
            order = state.rng.permutation(np.flatnonzero(~np.isin(groups, groups[medoids])))
            medoids[at] = order[np.isin(groups[order], links.apart).argmax()]
    return medoids
