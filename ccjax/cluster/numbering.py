"""Keeping cluster numbers the same from one clustering to the next."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def renumber(labels: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
    """Gives each cluster the number of the earlier cluster that it overlaps most.

    Args:
      labels: (n,) clusters under any numbers; -1, which stays, for items of no kind.
      earlier: (n,) the numbers to keep, negative for items that had none.

    Returns:
      (n,) labels. New clusters take the lowest numbers that `earlier` does not use.
    """
    if (stray := labels < 0).any():
        numbers = np.full(len(labels), -1)
        numbers[~stray] = renumber(labels[~stray], None if earlier is None else earlier[~stray])
        return numbers
    clusters = np.unique(labels, return_inverse=True)[1]
    if earlier is None or (earlier < 0).all():
        return clusters
    count = clusters.max() + 1
    taken, before = np.unique(earlier[earlier >= 0], return_inverse=True)
    cells = clusters[earlier >= 0] * len(taken) + before
    overlap = np.bincount(cells, minlength=count * len(taken)).reshape(count, -1)
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    kept = overlap[rows, columns] > 0
    numbers = np.full(count, -1)
    numbers[rows[kept]] = taken[columns[kept]]
    numbers[numbers < 0] = np.setdiff1d(range(count + len(taken)), taken)[: (numbers < 0).sum()]
    return numbers[clusters]
