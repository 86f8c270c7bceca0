"""Distances that are given as a sparse graph, in which a pair without an entry is far apart."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ccjax.geometry import graphs


def symmetric(distances: sparse.csr_array) -> sparse.csr_array:
    """Each pair's entry both ways, and no diagonal. Stored zeros stay: they are duplicates."""
    given, n_items = distances.tocoo(), distances.shape[0]
    rows, columns = np.r_[given.row, given.col], np.r_[given.col, given.row]
    codes, first = np.unique(rows.astype(np.int64) * n_items + columns, return_index=True)
    first = first[codes // n_items != codes % n_items]
    lengths = np.tile(given.data, 2)[first]
    return sparse.csr_array((lengths, (rows[first], columns[first])), distances.shape)


def within(distances: sparse.csr_array, radius: float) -> sparse.csr_array:
    """The entries up to `radius`."""
    given = distances.tocoo()
    near = given.data <= radius
    return sparse.csr_array((given.data[near], (given.row[near], given.col[near])), given.shape)


def similarity_graph(
    distances: sparse.csr_array,
    kind: str,
    *,
    n_neighbors: int | None,
    eps: float | None,
    sharpness: float,
) -> sparse.csr_array:
    """What `graphs.similarity_graph` gives, among the pairs that have an entry."""
    count = graphs.neighbour_count(n_neighbors, distances.shape[0])
    if kind == "epsilon" or not distances.nnz:
        graph = within(distances, eps or np.inf)
        graph.data[:] = 1
    else:
        width = max(int(np.diff(distances.indptr).max()), count) if kind == "full" else count
        lengths, others = _nearest(distances, width)
        graph = graphs.gaussian_graph(lengths, others, lengths[:, :count].max(1), kind, sharpness)
        graph = sparse.csr_array(sparse.triu(graph, 1) + sparse.tril(graph, -1))
    # Cutting off a few strays would cost nothing, and a cluster would go to them.
    _, piece = csgraph.connected_components(graph, directed=False)
    sizes, hub = np.bincount(piece), int(graphs.degrees(graph).argmax())
    strays = np.flatnonzero((sizes[piece] <= count) & (piece != piece[hub]))
    ties = sparse.csr_array((np.ones(len(strays)), (strays, 0 * strays + hub)), graph.shape)
    return graph.maximum(ties + ties.T)


def path_lengths(distances: sparse.csr_array) -> np.ndarray:
    """(n, n) the shortest paths. Without one, two items are twice as far apart as any others."""
    graphs.refuse_if_large("k-medoids on a sparse graph", distances.shape[0], graphs.MOST_DENSE)
    lengths = csgraph.dijkstra(distances)
    return np.minimum(lengths, 2 * lengths[np.isfinite(lengths)].max() or 1.0)


def nearest_by_path(distances: sparse.csr_array, onwards: np.ndarray) -> np.ndarray:
    """(m,) each new row's nearest goal, given the (n, k) paths from the old rows to the goals."""
    given = distances.tocoo()
    lengths = np.full((distances.shape[0], onwards.shape[1]), np.inf)
    np.minimum.at(lengths, given.row, given.data[:, None] + onwards[given.col])
    return lengths.argmin(axis=1)


def _nearest(distances: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(n, count) each row's shortest entries and their columns, filled up with the row itself."""
    given, n_items = distances.tocoo(), distances.shape[0]
    order = np.lexsort((given.data, given.row))
    ranks = np.arange(given.nnz) - distances.indptr[given.row[order]]
    kept, ranks = order[ranks < count], ranks[ranks < count]
    lengths, others = np.zeros((n_items, count)), np.arange(n_items)[:, None].repeat(count, 1)
    lengths[given.row[kept], ranks] = given.data[kept]
    others[given.row[kept], ranks] = given.col[kept]
    return lengths, others
