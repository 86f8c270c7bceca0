"""Making any labels honour the standing answers."""

import itertools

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
    sizes = np.fromiter(map(len, groups), int, len(groups))
    items = np.fromiter(itertools.chain.from_iterable(groups), int)
    group_of, firsts = np.repeat(np.arange(len(groups)), sizes), items[np.cumsum(sizes) - sizes]
    # An item of no kind differs from everything, even from another such.
    is_stray = (sizes == 1) & (labels[firsts] < 0)
    apart = apart[~is_stray[apart].any(axis=1)]
    if (labels[items] == labels[firsts][group_of]).all() and not broken(
        labels[firsts], apart
    ).any():
        return labels

    names, clusters = np.unique(labels, return_inverse=True)
    points = normalise(features)[0]
    members = sparse.csr_array(
        (np.ones(len(labels), np.float32), (clusters, np.arange(len(labels))))
    )
    centres = members @ points / members.sum(axis=1)[:, None]
    means = points[firsts]
    for at in np.flatnonzero(sizes > 1):
        means[at] = points[groups[at]].mean(axis=0)
    distances = np.stack([np.linalg.norm(centre - means, axis=1) for centre in centres], axis=1)
    staying = np.bincount(group_of * len(names) + clusters[items], minlength=distances.size)
    costs = sizes[:, None] - staying.reshape(distances.shape) + distances / (1 + distances)
    costs[np.ix_(~is_stray, names < 0)] += 2 * len(labels)

    n_spare = max((constraints.n_clusters or 0) - len(names), 0)
    while True:
        dearest = costs.max(axis=1, keepdims=True) + 1
        chosen = colour(np.hstack([costs, dearest.repeat(n_spare, axis=1)]), apart).labels
        if not broken(chosen, apart).any():
            break
        n_spare += 1 + n_spare // 8
    names = np.concatenate([names, max(names.max(), -1) + 1 + np.arange(n_spare)])
    labels[items] = names[chosen][group_of]
    return labels
