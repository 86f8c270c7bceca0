"""Constrained 1-spectral clustering (COSC; Rangapuram and Hein 2012), by repeated cuts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ccjax.cluster.assign import assign, fill_empty
from ccjax.cluster.bisection import bisect
from ccjax.constraints import Links
from ccjax.constraints.colouring import broken, merge_sides
from ccjax.geometry.graphs import degrees, quotient

# A cut gains from sharp weights, on which eigenvectors would gather around outliers.
SHARPNESS = 4.0


class _Halves(NamedTuple):
    """A cluster's best split: the cannot-links it mends, its cost, and the groups that leave."""

    n_mended: int
    added_cost: float
    moved: np.ndarray


def cosc(
    graph: sparse.csr_array,
    links: Links,
    n_clusters: int,
    rng: np.random.Generator,
    n_starts: int | None = None,
) -> np.ndarray:
    """Splits a similarity graph (n, n) again and again, and returns labels that keep `links`.

    Raises:
      InconsistentConstraints, SearchGaveUp: see `assign`.
    """
    volumes = np.bincount(links.group_of, degrees(graph))
    graph = quotient(graph, links.group_of)
    labels = np.zeros(len(volumes), int)
    halves: dict[int, _Halves | None] = {}
    for new in range(1, n_clusters):
        for cluster in sorted(set(range(new)) - set(halves)):
            inside = labels == cluster
            # How many clusters this one will probably become.
            parts = max(int(n_clusters * inside[links.group_of].mean()), 2)
            parts = min(parts, n_clusters - new + 1)
            halves[cluster] = _halve(graph, volumes, links.apart, inside, parts, rng, n_starts)
        options = [(-h.n_mended, h.added_cost, c, h.moved) for c, h in halves.items() if h]
        *_, cluster, moved = min(options, key=lambda option: option[:2])
        labels[moved] = new
        del halves[cluster]
    if broken(labels, links.apart).any():
        labels = _repaired(graph, volumes, labels, links.apart)
    return labels[links.group_of]


def normalised_cut(graph: sparse.csr_array, volumes: np.ndarray, labels: np.ndarray) -> float:
    """The sum over clusters of the weight that leaves each, divided by its volume."""
    return float((quotient(graph, labels).sum(axis=1) / np.bincount(labels, volumes)).sum())


def _halve(
    graph: sparse.csr_array,
    volumes: np.ndarray,
    apart: np.ndarray,
    inside: np.ndarray,
    parts: int,
    rng: np.random.Generator,
    n_starts: int | None,
) -> _Halves | None:
    members = np.flatnonzero(inside)
    if len(members) < 2:
        return None
    apart = np.searchsorted(members, apart[inside[apart].all(axis=1)])
    local = Links(np.arange(len(members)), apart)
    # Later splits can mend their share of the cannot-links; the last has to mend them all.
    tolerated = len(apart) * (parts - 2) // parts
    if not tolerated:
        local = merge_sides(local)
    split = bisect(
        quotient(graph[members][:, members], local.group_of),
        np.bincount(local.group_of, volumes[members]),
        local.apart,
        rng,
        n_starts=n_starts,
        tolerated=tolerated,
    )
    side = split.side[local.group_of]

    def leak(vertices: np.ndarray) -> float:
        rows = graph[vertices]
        return (rows.sum() - rows[:, vertices].sum()) / volumes[vertices].sum()

    added_cost = leak(members[side]) + leak(members[~side]) - leak(members)
    return _Halves(int((~broken(side, apart)).sum()), added_cost, members[side])


def _repaired(
    graph: sparse.csr_array, volumes: np.ndarray, labels: np.ndarray, apart: np.ndarray
) -> np.ndarray:
    """Moves the groups that are held least firmly, until no cannot-link is broken."""
    member = np.eye(labels.max() + 1)[labels]
    ties = graph @ member
    ties[member > 0] = ties.max(axis=1) + 1e-3 * volumes
    costs = (ties.max(axis=1, keepdims=True) - ties) / volumes.mean()
    labels = assign(costs, apart)
    return fill_empty(labels, costs[np.arange(len(labels)), labels], costs.shape[1])
