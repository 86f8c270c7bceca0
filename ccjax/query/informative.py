"""Choosing questions for informativeness and coherence, as the thesis's last chapter proposes.

Both measures need the answer, so a question is scored by the answer that would be news: that an
item is not of its medoid's kind.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import pairwise_distances

from ccjax.cluster.kmeans import cluster_means
from ccjax.constraints.utility import overlaps
from ccjax.query.random import random_pairs
from ccjax.state import State

_SHORTLIST = 32


def informative(state: State) -> Iterator[tuple[int, int]]:
    """A medoid and a member, first where another medoid is nearest compared with the member's."""
    clustering = state.refitted.clustering
    points = state.points
    labels = np.unique(clustering.labels, return_inverse=True)[1]
    items = np.arange(len(points))
    # The item nearest the mean stands in for a medoid, which not every clusterer has.
    offsets = np.linalg.norm(points - cluster_means(points, labels)[0][labels], axis=1)
    order = np.lexsort((offsets, labels))
    medoids = order[np.unique(labels[order], return_index=True)[1]]
    distances = pairwise_distances(points, points[medoids])
    own = distances[items, labels]
    distances[items, labels] = np.inf
    for item in np.argsort(-own / (distances.min(axis=1) + 1e-12), kind="stable").tolist():
        if state.constraints.relation(medoids[labels[item]], item) is None:
            yield int(medoids[labels[item]]), item
    yield from random_pairs(state)


def coherent(state: State) -> Iterator[tuple[int, int]]:
    """The most informative pairs, first those that overlap the must-links least."""
    pairs = informative(state)
    shortlist = list(itertools.islice(pairs, _SHORTLIST))
    must_link = [answer[:2] for answer in state.constraints.answers if answer.same]
    if shortlist and must_link:
        extents = overlaps(state.points[np.array(shortlist)], state.points[np.array(must_link)])
        shortlist = [shortlist[index] for index in np.argsort(extents[:, 1], kind="stable")]
    yield from itertools.chain(shortlist, pairs)
