"""Spectral clustering under soft constraints: in the adjacency matrix, or as a lower bound."""

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from ccjax.constraints import Links
from ccjax.constraints.colouring import adjacency
from ccjax.geometry.graphs import MOST_DENSE, degrees, refuse_if_large, smoothest

# A member of a large group is joined to twice this many others, which stand in for the rest.
_STRIDES = 8
BETA = 0.25


def write_pairs(
    graph: sparse.csr_array, must_link: np.ndarray, cannot_link: np.ndarray
) -> sparse.csr_array:
    """The graph with weight 1 on must-linked pairs (m, 2) and none on cannot-linked ones."""
    together = adjacency(must_link[must_link[:, 0] != must_link[:, 1]], graph.shape[0]) > 0
    return graph.maximum(together) - graph * (adjacency(cannot_link, graph.shape[0]) > 0)


def write_links(graph: sparse.csr_array, links: Links) -> sparse.csr_array:
    """Like `write_pairs`, for every pair that the links imply.

    A large group gets a sparse ring with chords that weighs as much as its clique would.
    """
    edges, (group_of, apart) = graph.tocoo(), links
    a, b = np.sort(group_of[[edges.row, edges.col]].astype(np.int64), axis=0)
    size = links.n_groups
    kept = (a != b) & ~np.isin(a * size + b, apart.astype(np.int64) @ [size, 1])
    rows, columns, weights = [edges.row[kept]], [edges.col[kept]], [edges.data[kept]]

    items = np.argsort(group_of, kind="stable")
    sizes = np.bincount(group_of)
    first, length = (np.cumsum(sizes) - sizes)[group_of[items]], sizes[group_of[items]]
    n_partners = np.minimum(length - 1, 2 * _STRIDES)
    for partner in range(1, 2 * _STRIDES + 1):
        at = np.flatnonzero(n_partners >= partner)
        stride = np.where(
            length[at] - 1 > n_partners[at], (length[at] / 2) ** (partner / (2 * _STRIDES)), partner
        ).astype(int)
        others = items[first[at] + (at - first[at] + stride) % length[at]]
        rows += [items[at], others]
        columns += [others, items[at]]
        weights += [(length[at] - 1) / n_partners[at] / 2] * 2
    ends = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(weights), ends), graph.shape)


def spectral_learning(
    graph: sparse.csr_array, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """Kamvar, Klein and Manning (2003), on a graph into which constraints were written.

    Their matrix (A + d_max I - D) / d_max has the eigenvectors of the unnormalised Laplacian.
    """
    volumes = np.full(graph.shape[0], degrees(graph).mean())
    return _kmeans(normalize(smoothest(graph, volumes, n_clusters, rng)), n_clusters, rng)


def flexible_spectral(
    graph: sparse.csr_array,
    links: Links,
    n_clusters: int,
    rng: np.random.Generator,
    beta: float = BETA,
) -> np.ndarray:
    """Wang and Davidson (2010): the smoothest vectors that agree enough with the constraints.

    Args:
      graph: (n, n) similarities.
      links: the constraints, which the labels may break.
      n_clusters: k.
      rng: seeds the final k-means.
      beta: the agreement asked for, as a share of the most that k - 1 vectors can all have.
    """
    n_items, wanted = graph.shape[0], n_clusters - 1
    refuse_if_large("Wang and Davidson's method", n_items, MOST_DENSE)
    if not wanted:
        return np.zeros(n_items, int)
    root = np.sqrt(degrees(graph))
    relation = np.eye(links.n_groups) - adjacency(links.apart, links.n_groups).toarray()
    agreement = relation[np.ix_(links.group_of, links.group_of)]
    agreement /= np.outer(root, root)
    laplacian = np.eye(n_items) - graph.toarray() / np.outer(root, root)
    # The constant vector costs nothing and says nothing, so the search leaves its direction out.
    trivial = root / np.linalg.norm(root)
    roughness, basis = linalg.eigh(laplacian + 3 * np.outer(trivial, trivial))
    roughness, basis = np.maximum(roughness[:-1], 0) + 1e-9, basis[:, :-1]

    agreement = basis.T @ agreement @ basis
    most = linalg.eigvalsh(agreement)[-wanted]
    vectors = np.eye(n_items - 1, wanted)
    if most > 1e-9:
        # The right side of L v = λ (Q - β I) v is indefinite, so whiten by the left.
        surplus = (agreement - beta * most * np.eye(n_items - 1)) / np.sqrt(
            np.outer(roughness, roughness)
        )
        _, solutions = linalg.eigh(surplus, subset_by_value=(0, np.inf))
        solutions = normalize(solutions / np.sqrt(roughness)[:, None], axis=0)
        vectors = solutions[:, np.argsort(roughness @ solutions**2)[:wanted]]
    return _kmeans(basis @ vectors / root[:, None], n_clusters, rng)


def _kmeans(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    return KMeans(n_clusters, n_init=10, random_state=rng.integers(2**31)).fit_predict(points)
