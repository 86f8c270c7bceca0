"""Constraints as arrays, the form that clusterers take."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from ccjax.base.errors import InconsistentConstraints, InputError

_MOST_PAIRS_NAMED = 12


class Links(NamedTuple):
    """Must-links contracted into groups, and the cannot-links between those.

    Attributes:
      group_of: (n,) each item's group, numbered from 0. An item without must-links is a group.
      apart: (m, 2) distinct pairs of groups that differ, the lower number first.
    """

    group_of: np.ndarray
    apart: np.ndarray

    @property
    def n_groups(self) -> int:
        return int(self.group_of.max()) + 1


def contract(
    n_items: int, must_link: ArrayLike | None = None, cannot_link: ArrayLike | None = None
) -> Links:
    """Turns pairs of items into `Links`, in time linear in their number.

    Raises:
      InputError: a pair is not two item numbers.
      InconsistentConstraints: must-links join the two ends of a cannot-link.
    """
    together = as_pairs(must_link, n_items, "must_link")
    apart = as_pairs(cannot_link, n_items, "cannot_link")
    graph = sparse.csr_array((np.ones(len(together), bool), together.T), shape=(n_items, n_items))
    n_groups, group_of = csgraph.connected_components(graph, directed=False)
    low, high = np.sort(group_of[apart], axis=1).astype(np.int64).T
    for i, j in apart[low == high][:1].tolist():
        chain = [(a, b, True) for a, b in pairwise(_shortest_path(graph, i, j))]
        raise inconsistent("These constraints cannot all hold", [*chain, (i, j, False)])
    codes = np.unique(low * n_groups + high)
    return Links(group_of, np.stack(np.divmod(codes, n_groups), axis=1).astype(np.int32))


def inconsistent(problem: str, pairs: Iterable[tuple[int, int, bool]]) -> InconsistentConstraints:
    """An error that states the problem and names the `(i, j, same)` pairs behind it."""
    pairs = list(pairs)
    names = [f"{'must' if same else 'cannot'}-link ({i}, {j})" for i, j, same in pairs]
    if len(names) > _MOST_PAIRS_NAMED:
        hidden = len(names) - _MOST_PAIRS_NAMED
        names = [*names[: _MOST_PAIRS_NAMED - 1], names[-1], f"and {hidden} more"]
    return InconsistentConstraints(f"{problem}: {', '.join(names)}.", pairs)


def as_pairs(pairs: ArrayLike | None, n_items: int, name: str) -> np.ndarray:
    """Checks that `pairs` are pairs of item numbers, and returns them as an (m, 2) array."""
    given: Any = [] if pairs is None else pairs
    if isinstance(given, Iterable) and not hasattr(given, "shape"):
        given = list(given)  # Sets and zips are natural ways to hold pairs.
    array = np.asarray(given)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iuf" or (array % 1).any():
        raise InputError(f"{name} must be pairs of item numbers, such as [(0, 1), (4, 2)].")
    for pair in array[((array < 0) | (array >= n_items)).any(axis=1)][:1].tolist():
        raise InputError(f"{name} has {tuple(pair)}, but items run from 0 to {n_items - 1}.")
    return array.astype(np.int64)


def _shortest_path(graph: sparse.csr_array, start: int, end: int) -> list[int]:
    _, towards_end = csgraph.breadth_first_order(graph, end, directed=False)
    path = [start]
    while path[-1] != end:
        path.append(int(towards_end[path[-1]]))
    return path
