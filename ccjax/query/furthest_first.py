"""The selectors that start by farthest-first traversal: MinMax, and Explore and Consolidate."""

from collections.abc import Iterator

import numpy as np

from ccjax.query.neighbourhoods import furthest_first, neighbourhoods, placing
from ccjax.state import State


def minmax(state: State) -> Iterator[tuple[int, int]]:
    """Mallapragada et al. 2008: the item whose largest similarity to the placed ones is least.

    Their Gaussian kernel falls with distance, so its width changes no choice.
    """
    found, points = neighbourhoods(state), state.points

    def closeness(item: int) -> np.ndarray:
        return -np.array([np.linalg.norm(points[[*m]] - points[item], axis=1).min() for m in found])

    placed = [item for members in found for item in members]
    return placing(state, found, furthest_first(state, placed), closeness)


def explore_consolidate(state: State) -> Iterator[tuple[int, int]]:
    """Basu et al. 2004: farthest-first until each class has a neighbourhood, then random items.

    Without a count it never stops exploring, as in the paper.
    """
    found, points = neighbourhoods(state), state.points
    if state.n_clusters is None or len(found) < state.n_clusters:
        return minmax(state)
    means = np.array([points[[*members]].mean(axis=0) for members in found])
    items = state.rng.permutation(len(points))
    return placing(state, found, items, lambda i: -np.linalg.norm(means - points[i], axis=1))
