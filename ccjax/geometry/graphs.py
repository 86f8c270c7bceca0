"""Sparse similarity graphs, for the clusterers that cut them."""

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, sparse

from ccjax.base.errors import InputError
from ccjax.geometry.distances import neighbours

if TYPE_CHECKING:
    from sklearn.neighbors import NearestNeighbors

GRAPHS = ("knn", "mutual_knn", "epsilon", "full")
# The most items for which anything n by n is built.
MOST_DENSE = 4000
# The most for which exact neighbours, which take quadratic time, are sought.
MOST_ITEMS = 200_000
# A neighbour counts as no further than this, in squared reaches.
_FURTHEST = 1.5
_LARGEST_SOLVED_DENSELY = 600
_MOST_EIGEN_STEPS = 400
# Past both, scikit-learn's trees no longer help, and a search on the devices repays compiling it.
_MANY_ITEMS, _MANY_COLUMNS = 4000, 15
# Of the data's extent. Between closer items, float32 dot products cannot tell which is nearest.
_RESOLUTION = 0.001


def similarity_graph(
    data: np.ndarray,
    kind: str = "knn",
    *,
    n_neighbors: int | None = None,
    eps: float | None = None,
    sharpness: float = 1.0,
    precomputed: bool = False,
) -> sparse.csr_array:
    """A symmetric (n, n) matrix of weights from 0 to 1, with an empty diagonal.

    Args:
      data: (n, d) points, or (n, n) distances if `precomputed`.
      kind: "knn" joins two items if either is among the other's nearest, "mutual_knn" if both
        are, and "full" always. Their weight is Gaussian in the distance, relative to those of
        both items' furthest such neighbours (Zelnik-Manor and Perona 2004). "epsilon" joins
        items within `eps`, with weight 1.
      n_neighbors: None is about ln n.
      eps: None is the least distance within which nine items in ten have `n_neighbors`.
      sharpness: where density is even, the furthest neighbour weighs exp(-sharpness).
      precomputed: whether `data` holds distances.
    """
    n_items = len(data)
    if n_items == 1:
        return sparse.csr_array((1, 1))
    if kind == "full":
        refuse_if_large("A fully connected graph", n_items, MOST_DENSE)
    count = neighbour_count(n_neighbors, n_items)
    index = neighbour_index(data, precomputed)
    if kind == "epsilon":
        radius = eps or typical_radius(index, count)
        graph = within(index, radius)
        graph.data[:] = 1
        return graph.maximum(graph.T)
    is_large = not precomputed and n_items > _MANY_ITEMS and data.shape[1] > _MANY_COLUMNS
    if is_large:
        distances, others = neighbours(data, count)
    if not is_large or distances[:, -1].min() < _RESOLUTION * np.linalg.norm(np.ptp(data, axis=0)):
        distances, others = index.kneighbors(n_neighbors=n_items - 1 if kind == "full" else count)
    return gaussian_graph(distances, others, distances[:, count - 1], kind, sharpness)


def gaussian_graph(
    distances: np.ndarray, others: np.ndarray, reach: np.ndarray, kind: str, sharpness: float
) -> sparse.csr_array:
    """The graph of (n, c) `distances` to `others`, in units of each item's (n,) `reach`."""
    n_items = len(distances)
    # Among duplicates the reach would be zero.
    reach = np.maximum(reach, 1e-6 * distances.max() or 1.0).astype(float)
    squares = (distances / reach[:, None]) * (distances / reach[others])
    # An outlier keeps a thread to its neighbours, or it would be the cheapest thing to cut off.
    weights = np.exp(-sharpness * np.minimum(squares, _FURTHEST if kind != "full" else np.inf))
    rows = np.arange(n_items).repeat(others.shape[1])
    graph = sparse.csr_array((weights.ravel(), (rows, others.ravel())), (n_items, n_items))
    either = graph.maximum(graph.T)
    return either * (graph.minimum(graph.T) > 0) if kind == "mutual_knn" else either


def neighbour_count(wanted: int | None, n_items: int) -> int:
    return min(wanted or max(round(math.log(n_items)), 2), n_items - 1)


def neighbour_index(data: np.ndarray, precomputed: bool) -> "NearestNeighbors":
    from sklearn.neighbors import NearestNeighbors

    refuse_if_large("A method that needs every item's neighbours", len(data), MOST_ITEMS)
    if precomputed:
        return NearestNeighbors(metric="precomputed").fit(data)
    # Far from the origin, distances from dot products lose their precision.
    return NearestNeighbors().fit(data - data[0])


def within(index: "NearestNeighbors", radius: float) -> sparse.csr_array:
    """(n, n) the distances up to `radius`. Those of duplicates are stored zeros."""
    return sparse.csr_array(index.radius_neighbors_graph(radius=radius, mode="distance"))


def typical_radius(index: "NearestNeighbors", count: int, share: float = 0.9) -> float:
    """The distance within which a `share` of the items have `count` others."""
    distances, _ = index.kneighbors(n_neighbors=count)
    return max(float(np.quantile(distances[:, -1], share)), 1e-30)


def degrees(graph: sparse.csr_array) -> np.ndarray:
    """(n,) summed weights, kept above zero so that an isolated item can be divided by."""
    sums = graph.sum(axis=1)
    return np.maximum(sums, 1e-6 * sums.mean() or 1.0)


def quotient(graph: sparse.csr_array, part_of: np.ndarray) -> sparse.csr_array:
    """The graph between parts: parallel edges add up, and edges inside a part vanish."""
    edges, size = graph.tocoo(), part_of.max() + 1
    rows, columns = part_of[edges.row], part_of[edges.col]
    across = rows != columns
    return sparse.csr_array((edges.data[across], (rows[across], columns[across])), (size, size))


def smoothest(
    graph: sparse.csr_array, volumes: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(n, count) the first solutions of `L f = μ diag(volumes) f`.

    A negative edge asks for opposite values at its ends.
    """
    scaling = sparse.diags_array(volumes**-0.5)
    laplacian = scaling @ (sparse.diags_array(abs(graph).sum(axis=1)) - graph) @ scaling
    if len(volumes) <= max(_LARGEST_SOLVED_DENSELY, 10 * count):
        return scaling @ linalg.eigh(laplacian.toarray(), subset_by_index=(0, count - 1))[1]
    # A block method, as a graph in several pieces has a repeated eigenvalue.
    guess = rng.normal(size=(len(volumes), count + 2))
    with warnings.catch_warnings(action="ignore"):  # Near misses of the tolerance serve as well.
        values, vectors = sparse.linalg.lobpcg(
            laplacian, guess, largest=False, tol=1e-4, maxiter=_MOST_EIGEN_STEPS
        )
    return scaling @ vectors[:, values.argsort()[:count]]


def refuse_if_large(what: str, n_items: int, limit: int) -> None:
    if n_items > limit:
        raise InputError(f"{what} is limited to {limit:,} items, and there are {n_items:,}.")
