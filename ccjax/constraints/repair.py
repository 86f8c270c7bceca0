"""Making any labels honour the standing answers."""

import numpy as np
from scipy import sparse

from ccjax.constraints import Constraints
from ccjax.constraints.colouring import broken, colour
from ccjax.geometry.distances import normalise


def honour(labels: np.ndarray, constraints: Constraints, features: np.ndarray) -> np.ndarray:
    """Moves as few of the items that answers mention as it can, until no answer is broken.

    A group that must move goes to the nearest cluster open to it. New clusters are opened up to
    the number asked for, and beyond it only if the search finds no other way.
    """
    labels = labels.astype(np.int64)
    groups = list(constraints.groups.values())
    position = {group: index for index, group in enumerate(constraints.groups)}
    apart = np.array(
        [(a, position[b]) for g, a in position.items() for b in constraints.rivals(g) if g < b], int
    ).reshape(-1, 2)
    # An item of no kind differs from everything, even from another such.
    is_stray = np.array([len(items) == 1 and labels[items[0]] < 0 for items in groups], bool)
    apart = apart[~is_stray[apart].any(axis=1)]
    whole = all(len(items) == 1 or np.ptp(labels[items]) == 0 for items in groups)
    if whole and not broken(labels[[items[0] for items in groups]], apart).any():
        return labels

    names, clusters = np.unique(labels, return_inverse=True)
    points = normalise(features)[0]
    members = sparse.csr_array((np.ones(len(labels), np.float32), (clusters, range(len(labels)))))
    centres = members @ points / members.sum(axis=1)[:, None]
    costs = np.empty((len(groups), len(names)))
    for cost, items in zip(costs, groups, strict=True):
        distance = np.linalg.norm(centres - points[items].mean(axis=0), axis=1)
        moved = len(items) - np.bincount(clusters[items], minlength=len(names))
        cost[:] = moved + distance / (1 + distance)
    costs[np.ix_(~is_stray, names < 0)] += 2 * len(labels)

    n_spare = max((constraints.n_clusters or 0) - len(names), 0)
    while True:
        dearest = costs.max(axis=1, keepdims=True) + 1
        chosen = colour(np.hstack([costs, dearest.repeat(n_spare, axis=1)]), apart).labels
        if not broken(chosen, apart).any():
            break
        n_spare += 1 + n_spare // 8
    names = np.concatenate([names, max(names.max(), -1) + 1 + np.arange(n_spare)])
    for items, cluster in zip(groups, chosen, strict=True):
        labels[items] = names[cluster]
    return labels
