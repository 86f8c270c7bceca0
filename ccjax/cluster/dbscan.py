"""DBSCAN that keeps every constraint.

C-DBSCAN as published (Ruiz et al. 2007) can merge across a cannot-link. Here clusters grow from the
must-link groups along the shortest edges first, and an edge that would join rivals is skipped.
"""

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin

from ccjax.constraints import Answer, Constraints, Links, contract
from ccjax.geometry.graphs import neighbour_index, typical_radius, within

NOISE = -1
MIN_SAMPLES = 5


def dbscan(
    distances: sparse.csr_array, links: Links, min_samples: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Clusters by density. Without constraints this is DBSCAN.

    Items that no cluster reaches are noise, unless a constraint needs them told apart or kept
    together: then they form small clusters of their own.

    Args:
      distances: (n, n) with an entry, which may be zero, for each two items within the radius.
      links: the constraints.
      min_samples: how many items, itself included, a core item has within the radius.
      weights: (n,) how many items each counts as.

    Returns:
      (n,) labels with -1 for noise, and (n,) whether each item is core.
    """
    near, n_items = distances.tocoo(), distances.shape[0]
    weights = np.ones(n_items) if weights is None else weights
    is_core = np.bincount(near.row, weights[near.col], n_items) + weights >= min_samples
    dense = is_core[near.row] & is_core[near.col]
    needed = np.flatnonzero(np.where(dense, near.row < near.col, is_core[near.col]))
    # Borders wait until the cores have merged.
    order = needed[np.lexsort((near.data[needed], ~dense[needed]))]
    edges = links.group_of[np.stack([near.row[order], near.col[order]], axis=1)]
    placed = np.bincount(links.group_of, is_core) > 0
    n_dense = int(dense[needed].sum())
    joins = _compatible(edges[:n_dense], edges[n_dense:], placed, links)

    cluster_of = contract(links.n_groups, joins).group_of
    placed[joins] = True
    placed |= np.bincount(links.group_of) > 1
    placed[links.apart[~placed[links.apart].any(axis=1)]] = True
    labels = np.full(links.n_groups, NOISE)
    labels[placed] = np.unique(cluster_of[placed], return_inverse=True)[1]
    return labels[links.group_of], is_core


def neighbourhoods(points: np.ndarray) -> tuple[sparse.csr_array, float]:
    """The distances within a radius that makes half of the items core, and that radius."""
    if len(points) == 1:
        return sparse.csr_array((1, 1)), 1.0
    index = neighbour_index(points, precomputed=False)
    radius = typical_radius(index, min(MIN_SAMPLES, len(points)) - 1, share=0.5)
    return within(index, radius), radius


def without_noise(points: np.ndarray, labels: np.ndarray, most: int | None) -> np.ndarray:
    """Gives noise, and all but the `most` largest clusters, the label of the nearest other item."""
    largest = np.argsort(-np.bincount(labels[labels != NOISE]), kind="stable")[:most]
    labels, noise = labels.copy(), ~np.isin(labels, largest)
    if noise.all():
        return np.zeros_like(labels)
    if noise.any():
        labels[noise] = labels[~noise][pairwise_distances_argmin(points[noise], points[~noise])]
    return labels


def _compatible(
    bridges: np.ndarray, borders: np.ndarray, placed: np.ndarray, links: Links
) -> np.ndarray:
    """(m, 2) the edges between groups that are taken, in order, without joining rivals."""
    borders = borders[~placed[borders[:, 0]]]
    # Only a region that holds both ends of a cannot-link needs its edges tried one at a time.
    region = contract(links.n_groups, np.concatenate([bridges, borders])).group_of
    ends = region[links.apart]
    contested = np.isin(region[bridges[:, 0]], ends[ends[:, 0] == ends[:, 1], 0])
    known = Constraints(
        links.n_groups, answers=(Answer(a, b, False) for a, b in links.apart.tolist())
    )
    for a, b in bridges[contested].tolist():
        if known.relation(a, b) is None:
            known.add(Answer(a, b, True))
    attached = set()
    for border, core in borders.tolist():
        if border not in attached and known.relation(border, core) is None:
            known.add(Answer(border, core, True))
            attached.add(border)
    taken = np.array([answer[:2] for answer in known.answers if answer.same], int).reshape(-1, 2)
    return np.concatenate([bridges[~contested], taken])
