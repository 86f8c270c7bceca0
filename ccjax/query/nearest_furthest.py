"""The thesis's selector: compare a cluster's medoid with its nearest and furthest members."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ccjax.state import State


def medoids_first(state: State) -> Iterator[tuple[int, int]]:
    """Each medoid against its nearest other, to find two of one class, and then as the thesis."""
    if (medoids := state.refitted.clustering.medoids) is not None and len(medoids) > 1:
        distances = squareform(pdist(state.points[medoids]))
        np.fill_diagonal(distances, np.inf)
        for at in np.argsort(distances.min(axis=1), kind="stable"):
            yield int(medoids[at]), int(medoids[distances[at].argmin()])
    yield from nearest_furthest(state)


def nearest_furthest(state: State) -> Iterator[tuple[int, int]]:
    """Goes round the clusters, asking each for one near member and then one far member.

    As in Algorithm 8 of Liu's thesis, the clusters stay fixed from one refit to the next.
    """
    clustering = state.refitted.clustering
    points = state.points
    names = np.unique(clustering.labels)
    for turn in range(state.n_answers, state.n_answers + 2 * len(names)):
        members = np.flatnonzero(clustering.labels == names[turn // 2 % len(names)])
        medoids = np.intersect1d(members, [] if clustering.medoids is None else clustering.medoids)
        centre = points[int(medoids[0])] if len(medoids) else points[members].mean(axis=0)
        nearest = members[np.linalg.norm(points[members] - centre, axis=1).argmin()]
        medoid = int(medoids[0] if len(medoids) else nearest)
        by_distance = members[np.linalg.norm(points[members] - points[medoid], axis=1).argsort()]
        yield from ((medoid, item) for item in by_distance[:: -1 if turn % 2 else 1].tolist())
    # Every member has been compared with its own medoid, so only other clusters are left.
    hubs = np.unique(state.clustering.labels, return_index=True)[1].tolist()
    yield from ((hub, item) for item in range(len(points)) for hub in hubs)
