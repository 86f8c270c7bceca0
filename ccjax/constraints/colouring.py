"""Finding k labels that keep every cannot-link, or the reason that none exist.

This is graph colouring, with groups as vertices. Two colours are settled exactly in linear time.
More are NP-hard, so the search has a budget, and running out of it proves nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ccjax.constraints.cliques import cliques_through
from ccjax.constraints.links import Links

_QUICK_MOVES = 1_000
_MOST_MOVES = 50_000
_MOST_RETREATS = 20_000
_LARGEST_SHRUNK = 40


class Colouring(NamedTuple):
    """The outcome of a search.

    Attributes:
      labels: (groups,) the best labels found. They break some edges if the search failed.
      clash: groups whose edges provably need more than k colours; empty without such a proof.
    """

    labels: np.ndarray
    clash: np.ndarray


def colour(costs: np.ndarray, apart: np.ndarray, is_patient: bool = True) -> Colouring:
    """Labels that separate the pairs `apart` (m, 2), near the cheapest in `costs` (groups, k).

    Unless it `is_patient`, it gives up where a short local repair does.
    """
    n_groups, k = costs.shape
    labels, clash = costs.argmin(axis=1), np.empty(0, int)
    if not broken(labels, apart).any():
        return Colouring(labels, clash)
    if k == 1:
        return Colouring(labels, apart[0])
    if k == 2:
        return _two_colour(costs, apart)
    graph = adjacency(apart, n_groups)
    layer = _peel(graph, k)
    if len(core := np.flatnonzero(np.isinf(layer))):
        labels[core], clash = _search(graph[core][:, core], costs[core], is_patient)
        clash = core[clash]
    _unpeel(layer, costs, labels, apart)
    return Colouring(labels, clash)


def colour_anyhow(n_groups: int, k: int, apart: np.ndarray, is_patient: bool = True) -> Colouring:
    """`colour` without preferences. Its outcome depends on the constraints alone."""
    return colour((1 - np.eye(k, dtype=np.int8))[np.arange(n_groups) % k], apart, is_patient)


def broken(labels: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """(m,) whether each pair that should be apart shares a label."""
    return labels[apart[:, 0]] == labels[apart[:, 1]]


def adjacency(edges: np.ndarray, n_vertices: int) -> sparse.csr_array:
    """The symmetric matrix that counts `edges` (m, 2)."""
    ends = np.concatenate([edges, edges[:, ::-1]]).T
    return sparse.csr_array((np.ones(ends.shape[1], np.int32), ends), (n_vertices, n_vertices))


def merge_sides(links: Links) -> Links:
    """What follows with exactly two clusters: a rival's rivals are one group.

    Links that two clusters cannot keep come back unchanged.
    """
    own, opposite = _sides(links.apart, links.n_groups)
    if (own == opposite).any():
        return links
    _, merged = np.unique(own, return_inverse=True)
    return Links(merged[links.group_of], np.unique(np.sort(merged[links.apart], axis=1), axis=0))


def _sides(apart: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """With two clusters, a name for each group's side and one for the side opposite.

    Groups with the same side must share a cluster. The two names coincide on an odd cycle.
    """
    _, component = csgraph.connected_components(_double_cover(apart, n_groups), directed=False)
    return component[:n_groups], component[n_groups:]


def _double_cover(apart: np.ndarray, n_groups: int) -> sparse.csr_array:
    """Two copies of every vertex, with each edge crossing from one copy to the other."""
    crossing = [np.add(apart, [0, n_groups]), np.add(apart, [n_groups, 0])]
    return adjacency(np.concatenate(crossing), 2 * n_groups)


def _two_colour(costs: np.ndarray, apart: np.ndarray) -> Colouring:
    n_groups = len(costs)
    own, opposite = _sides(apart, n_groups)
    lean = np.bincount(own, costs[:, 0] - costs[:, 1], 2 * n_groups)
    labels = np.where(lean[own] == lean[opposite], own > opposite, lean[own] > lean[opposite])
    cycle: list[int] = []
    for start in np.flatnonzero(own == opposite)[:1]:
        _, parent = csgraph.breadth_first_order(_double_cover(apart, n_groups), start)
        vertex = start + n_groups
        while vertex % n_groups not in cycle:
            cycle.append(vertex % n_groups)
            vertex = parent[vertex]
        cycle = cycle[cycle.index(vertex % n_groups) :]
    return Colouring(labels.astype(int), np.array(cycle, int))


def _neighbours(graph: sparse.csr_array, vertex: int) -> np.ndarray:
    return graph.indices[graph.indptr[vertex] : graph.indptr[vertex + 1]]


def _peel(graph: sparse.csr_array, k: int) -> np.ndarray:
    """The round in which each vertex is left with fewer than k neighbours and so is removed.

    Such a vertex finds a colour whatever the others take. The rest, the core, get infinity.
    """
    layer = np.zeros(graph.shape[0])
    remaining = np.ones(graph.shape[0], bool)
    while (easy := remaining & (graph @ remaining < k)).any():
        remaining &= ~easy
        layer += remaining
    return np.where(remaining, np.inf, layer)


def _unpeel(layer: np.ndarray, costs: np.ndarray, labels: np.ndarray, apart: np.ndarray) -> None:
    """Puts peeled vertices back, last first, recolouring those that clash."""
    turn = np.zeros(len(labels), np.int64)
    for current in np.unique(layer[np.isfinite(layer)])[::-1]:
        edges = apart[layer[apart].min(axis=1) == current]
        clashing = edges[broken(labels, edges)]
        waiting = np.zeros(len(labels), bool)
        movers = np.unique(clashing[layer[clashing] == current])
        waiting[movers], turn[movers] = True, _turns(movers, costs[movers])
        arcs = np.concatenate([edges, edges[:, ::-1]])
        while len(arcs := arcs[waiting[arcs[:, 0]]]):
            vertex, other = arcs.T
            ready = ~np.isin(vertex, vertex[waiting[other] & (turn[other] < turn[vertex])])
            movers, row = np.unique(vertex[ready], return_inverse=True)
            offers = costs[movers].astype(float)
            offers[row, labels[other[ready]]] = np.inf
            labels[movers], waiting[movers] = offers.argmin(axis=1), False


def _turns(vertices: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The order in which neighbours move: first the one with less to lose.

    Like stakes are shuffled. In strict order, a long chain could move one vertex at a time.
    """
    least, second = np.partition(costs, 1, axis=1)[:, :2].astype(float).T
    doublings = np.frexp(np.maximum(second - least, 1e-30))[1].astype(np.int64)
    return (doublings << 32) + vertices.astype(np.int64) * 2654435761 % 2**32


def _search(graph: sparse.csr_array, costs: np.ndarray, is_patient: bool) -> Colouring:
    """Local repair, which stays near the cheapest labels, then the methods that can prove."""
    k = costs.shape[1]
    edges = np.transpose(sparse.triu(graph).nonzero())
    labels = _repair(graph, costs.argmin(axis=1), k, _QUICK_MOVES)
    left = edges[broken(labels, edges)]
    if not len(left) or not is_patient:
        return Colouring(labels, np.empty(0, int))
    neighbours = {v: set(_neighbours(graph, v).tolist()) for v in range(len(costs))}
    for a, b in left[:20].tolist():
        for clique in cliques_through(neighbours, a, b, k + 1):
            return Colouring(labels, np.array(clique))
    suspects = left.ravel()
    found, clash = _backtrack(graph, costs, suspects[np.diff(graph.indptr)[suspects].argmax()])
    if len(clash):
        return Colouring(labels, _shrink(graph, clash, k))
    return Colouring(_repair(graph, labels, k, _MOST_MOVES) if found is None else found, clash)


def _repair(graph: sparse.csr_array, labels: np.ndarray, k: int, n_moves: int) -> np.ndarray:
    """Tabu search: recolours the vertex that removes most clashes, and bans the way back."""
    rng = np.random.default_rng(0)
    everyone = np.arange(len(labels))
    clashes = graph @ np.eye(k, dtype=np.int32)[labels]
    own = clashes[everyone, labels]
    banned_until = np.zeros(clashes.shape, int)
    best, fewest = labels.copy(), own.sum()
    for move in range(n_moves):
        if not fewest:
            break
        movers = np.flatnonzero(own)
        change = clashes[movers] - own[movers, None] + rng.random((len(movers), k))
        change[banned_until[movers] > move] += len(labels)
        change[np.arange(len(movers)), labels[movers]] = np.inf
        row, new = divmod(int(change.argmin()), k)
        vertex, old = movers[row], labels[movers[row]]
        others = _neighbours(graph, vertex)
        clashes[others, old] -= 1
        clashes[others, new] += 1
        labels[vertex] = new
        own[others], own[vertex] = clashes[others, labels[others]], clashes[vertex, new]
        banned_until[vertex, old] = move + 2 + rng.integers(10) + 0.6 * len(movers)
        if own.sum() < fewest:
            best, fewest = labels.copy(), own.sum()
    return best


def _backtrack(
    graph: sparse.csr_array, costs: np.ndarray, first: int
) -> tuple[np.ndarray | None, np.ndarray]:
    """Exhaustive search, most constrained vertex first, retreating to the cause of each dead end.

    Returns:
      The labels if found, and the vertices of a proof if there are none. Neither when it gave up.
    """
    n_vertices, k = costs.shape
    labels, depth = np.full(n_vertices, -1), np.zeros(n_vertices, int)
    blockers, sizes = np.zeros((n_vertices, k), int), np.zeros(k, int)
    urgency = np.diff(graph.indptr) / n_vertices

    def paint(vertex: int, label: int, sign: int) -> None:
        others = _neighbours(graph, vertex)
        urgency[others] += sign * (blockers[others, label] == (sign < 0))
        urgency[vertex] -= sign * (k + 1)
        blockers[others, label] += sign
        sizes[label] += sign
        labels[vertex] = label if sign > 0 else -1

    def visit(vertex: int) -> tuple[int, list[int], set[int], set[int]]:
        """The vertex, its options, the vertices that ruled others out, and the proof so far."""
        free = [c for c in np.argsort(costs[vertex]) if not blockers[vertex, c]]
        spare = [c for c in free if not sizes[c]][1:]  # Unused colours are interchangeable.
        others = _neighbours(graph, vertex)
        painted = sorted(others[labels[others] >= 0], key=lambda other: -depth[other])
        culprits = {labels[other]: other for other in painted}
        return vertex, [c for c in free if c not in spare], set(culprits.values()), {vertex}

    stack, n_retreats = [visit(first)], 0
    while n_retreats < _MOST_RETREATS + n_vertices:
        vertex, options, culprits, proof = stack[-1]
        if options:
            depth[vertex] = len(stack)
            paint(vertex, options.pop(0), 1)
            if len(stack) == n_vertices:
                return labels, np.empty(0, int)
            stack.append(visit(int(urgency.argmax())))
            continue
        if not culprits:
            return None, np.array(sorted(proof))
        stack.pop()
        while True:
            earlier = stack[-1][0]
            paint(earlier, labels[earlier], -1)
            n_retreats += 1
            if earlier in culprits:
                break
            stack.pop()
        stack[-1][2].update(culprits - {earlier})
        stack[-1][3].update(proof)
    return None, np.empty(0, int)


def _shrink(graph: sparse.csr_array, clash: np.ndarray, k: int) -> np.ndarray:
    """Drops the vertices that a small proof can do without."""
    for vertex in clash if len(clash) <= _LARGEST_SHRUNK else []:
        rest = clash[clash != vertex]
        _, smaller = _backtrack(graph[rest][:, rest], np.zeros((len(rest), k)), 0)
        clash = rest[smaller] if len(smaller) else clash
    return clash
