"""Pieces: parts of the collection that are probably of one kind, found before any question."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ccjax.models.default.space import Space, indicator

# Weights of the signs in `_affinity`, whose sum is positive where two parts should be one piece.
_WEIGHTS = 1.0, -0.2, -0.95, 0.5, -6.8, -0.93, -5.0, 8.1
# The logarithm of how much longer than usual the edges across a border may be.
_CHASM = 1.2
# Pieces per told class, at least: merging two takes one question, and splitting one takes several.
_SPARE = 1.15
# And at most, unless that is only a few.
_MOST_SPARE = 1.3
# Where the graph's edges mostly leave the pieces, those are noise. There may be √m at this
# cohesion, and fewer below it.
_LOOSE, _STEEPNESS, _FEW = 0.55, 6.0, 12
_PASSES = 3
# Small parts that are this loose are junk or rare kinds, and no parts of a larger class.
_STRAY = 0.7


class Pieces(NamedTuple):
    """A partition of most landmarks.

    Attributes:
      of_landmark: (m,) each landmark's piece, or -1 for one that is like no other.
      prototypes: (p,) the item that stands for each piece in questions.
    """

    of_landmark: np.ndarray
    prototypes: np.ndarray


def first_pieces(space: Space, n_clusters: int | None) -> Pieces:
    """Agglomerates landmarks along the neighbour graph, while that should keep the pieces pure."""
    parts = _agglomerate(space, int(_SPARE * (n_clusters or 1)))
    edges = space.graph.tocoo()
    cohesion = edges.data[parts[edges.row] == parts[edges.col]].sum() / len(space)
    most = max(np.sqrt(len(space)) * np.exp(_STEEPNESS * (cohesion - _LOOSE)), _FEW)
    if n_clusters:
        most = max(_MOST_SPARE * n_clusters + 3, _FEW)
    parts = _coarsen(space, parts, int(most))
    sizes = np.bincount(parts)
    count = min(max((sizes > 1).sum(), n_clusters or 1), len(sizes))
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    of_landmark = np.where(rank < count, rank, -1)[parts]
    return Pieces(of_landmark, central(space, of_landmark, count))


def central(space: Space, of_landmark: np.ndarray, count: int) -> np.ndarray:
    """(count,) for each piece, the member that is closest to it and furthest from the next."""
    is_own = np.arange(count)[:, None] == of_landmark
    sizes = np.maximum(is_own.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    likeness = space.pooled(of_landmark, count) / sizes
    merit = np.where(is_own, likeness - np.where(is_own, 0, likeness).max(axis=0) / 2, -np.inf)
    return space.landmarks[merit.argmax(axis=1)]


def _coarsen(space: Space, parts: np.ndarray, most: int) -> np.ndarray:
    """Leaves at `most` so many parts but for strays, by Ward's criterion under the kernel."""
    sizes = np.bincount(parts).astype(float)
    is_open = (sizes > 1) & (
        (np.bincount(parts, space.looseness) / sizes < _STRAY) | (sizes > _FEW)
    )
    is_lone = ~is_open[parts]
    if (surplus := is_open.sum() - most) <= 0:
        return parts
    products = indicator(parts, len(sizes)) @ space.pooled(parts, len(sizes)).T
    joined = np.arange(len(sizes))
    for _ in range(surplus):
        at = np.flatnonzero(is_open)
        norms = np.sqrt(products[at, at])
        costs = 1 - products[np.ix_(at, at)] / np.outer(norms, norms)
        costs /= np.add.outer(1 / sizes[at], 1 / sizes[at])
        np.fill_diagonal(costs, np.inf)
        a, b = at[[*np.unravel_index(costs.argmin(), costs.shape)]]
        products[a] += products[b]
        products[:, a] += products[:, b]
        sizes[a], joined[joined == b], is_open[b] = sizes[a] + sizes[b], a, False
    parts = np.unique(joined, return_inverse=True)[1][parts]
    for _ in range(_PASSES):
        sums = space.pooled(parts, parts.max() + 1)
        likeness = sums / np.sqrt(np.bincount(parts, sums[parts, np.arange(len(parts))]))[:, None]
        likeness[parts[is_lone]] = 0
        parts = np.where(is_lone, parts, likeness.argmax(axis=0))
        parts = np.unique(parts, return_inverse=True)[1]
    return parts


def _agglomerate(space: Space, least: int) -> np.ndarray:
    """(m,) each landmark's part, after rounds in which parts join if each is the other's best."""
    parts, sums = np.arange(len(space)), space.points
    totals = np.c_[np.ones(len(space)), (sums**2).sum(axis=1), space.degrees, space.reach]
    upper = sparse.triu(space.graph, 1, "coo")
    a, b = upper.coords
    # Along each edge between two parts: the weight, times the length, and the sums' dot product.
    lengths = sparse.triu(space.lengths, 1, "coo").data
    products = (totals[a, 1] + totals[b, 1]) / 2 - lengths
    borders = np.array([upper.data, upper.data * lengths, products], np.float32)
    inside = np.zeros(len(space))
    while (count := len(sums)) > least:
        affinity = _affinity(a, b, borders, inside, totals)
        ranked = np.flatnonzero(affinity > 0)
        if not len(ranked):
            break
        ranked, places = ranked[np.argsort(-affinity[ranked])], np.arange(len(ranked))
        best = np.full(count, len(ranked))
        np.minimum.at(best, np.concatenate([a[ranked], b[ranked]]), np.tile(places, 2))
        mutual = ranked[(best[a[ranked]] == places) & (best[b[ranked]] == places)]
        # Weaker pairs wait, as a part that is about to form may suit them better.
        mutual = mutual[: min(len(mutual) // 3 + 1, count - least)]
        joined = np.arange(count)
        joined[b[mutual]] = a[mutual]
        joined = np.unique(joined, return_inverse=True)[1]
        inside[a[mutual]] += 2 * borders[0, mutual]
        add = indicator(joined, count - len(mutual))
        parts, sums, totals, inside = joined[parts], add @ sums, add @ totals, add @ inside
        a, b, borders = _contract(joined[a], joined[b], borders, np.bincount(joined) > 1, sums)
    return parts


def _contract(
    a: np.ndarray, b: np.ndarray, borders: np.ndarray, is_new: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges after a round. Only those of the parts that it has formed need any work."""
    is_touched = is_new[a] | is_new[b]
    old, at = np.flatnonzero(~is_touched), np.flatnonzero(is_touched & (a != b))
    codes = np.minimum(a[at], b[at]) * len(sums) + np.maximum(a[at], b[at])
    codes, edge_of = np.unique(codes, return_inverse=True)
    low, high = np.divmod(codes, len(sums))
    fresh = [np.bincount(edge_of, values[at]) for values in borders[:2]]
    fresh.append(np.einsum("ef,ef->e", sums[low], sums[high]))
    borders = np.hstack([borders.take(old, axis=1), fresh], dtype=np.float32)
    return np.concatenate([a[old], low]), np.concatenate([b[old], high]), borders


def _affinity(
    a: np.ndarray, b: np.ndarray, borders: np.ndarray, inside: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """How well the two parts at each edge would do as one piece.

    The graph alone cuts a long tail into equal parts, and distance alone lets a dense class swallow
    its neighbours. The sum of both suits either.
    """
    (cut, length, products), (size, energy, volume, reach) = borders, totals.T
    ends = np.array([size, energy / size, volume, reach / size, inside / volume], np.float32)
    size, energy, volume, reach, kept = ends.take([a, b], axis=1)
    distance = np.maximum(energy.mean(axis=0) - products / size.prod(axis=0), 0) + 1e-4
    border = (length + 1e-4 * distance) / (cut + 1e-4)
    signs = (
        np.log(cut / np.sqrt(volume.prod(axis=0)) + 1e-3),
        np.log(1.01 - kept.min(axis=0)),
        np.log(size.min(axis=0)),
        np.log(size.max(axis=0)),
        np.minimum(distance, 1.5),
        np.log(border / np.sqrt(reach.prod(axis=0)) + 1e-2),
        np.maximum(np.log(border / reach.min(axis=0) + 1e-2) - _CHASM, 0),
        1,
    )
    return np.asarray(sum(weight * sign for weight, sign in zip(_WEIGHTS, signs, strict=True)))
