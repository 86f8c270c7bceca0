"""From chances to labels: for the landmarks and the answered items first, and then for all."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from ccjax.models.default.fit import Fit
from ccjax.models.default.space import StandIns

if TYPE_CHECKING:
    from ccjax.models.default.posterior import Posterior

# Clusters of one are junk if they outnumber those of two and three by more than a long tail would,
# or are too large a share of all clusters.
_MOST_LONE, _LONE_SHARE = 3, 0.3
# Past a told count, a cluster this small a part of the mean, and this unlike others, is of no kind.
_SMALL, _UNLIKE = 0.25, 0.1
_CONSIDERED, _CLASH = 24, 15.0
# A cluster that is this much looser than the large ones is as likely to be junk as a rare kind.
_LOOSE_AS_JUNK = 0.5
# What a class is worth in itself, in classes of the mean size.
_RARE = 0.7
_FEW_FOLLOWERS = 3


class Sketch(NamedTuple):
    """The labels of the landmarks and of the items that answers mention.

    Attributes:
      items: (s,) ascending.
      place_of: (n,) where each of those stands in `items`.
      labels: (s,) their classes, or -1.
      chances: (s,) the model's probability of each label, before it is calibrated.
      weights: (s,) that of its cluster alone, which is what its vote counts.
      is_answered: (s,) whether an answer has tied the item to its cluster.
      is_mentioned: (s,) whether its label holds for it alone, and not for its copies too.
    """

    items: np.ndarray
    place_of: np.ndarray
    labels: np.ndarray
    chances: np.ndarray
    weights: np.ndarray
    is_answered: np.ndarray
    is_mentioned: np.ndarray


def sketch(posterior: "Posterior") -> Sketch:
    """Labels that honour the standing answers, and a told count if those allow it."""
    space, evidence, count = posterior.space, posterior.evidence, len(posterior.heads)
    mentioned, groups = posterior.mentioned
    items = np.sort(np.r_[space.landmarks[evidence.groups(space.landmarks) < 0], mentioned])
    place_of = np.empty(len(space.features), np.int32)
    place_of[items] = np.arange(len(items))
    rows, places = place_of[space.landmarks], place_of[mentioned]
    labels, chances = np.empty(len(items), int), np.empty(len(items))

    junk = posterior.regressed.chances[:, 1:] @ posterior.junk
    labels[rows], chances[rows] = _decide(posterior.chances, junk, count)
    piece_of, clusters = posterior.fit.pieces.of_landmark, posterior.clusters
    at_home = (piece_of >= 0) & (clusters.of_piece[piece_of] == labels[rows])
    chances[rows] *= np.where(at_home, clusters.attachment[clusters.node_of[piece_of]], 1)
    by_group, sure = _decide_groups(posterior, count + len(space))
    labels[places], chances[places] = by_group[groups], sure[groups]

    for cluster, other in posterior.fallbacks.items():
        if posterior.sizes[cluster] <= _FEW_FOLLOWERS:
            labels[labels == cluster] = other
    weights = chances.copy()
    # Of two clusters that are one class, only the larger counts as right.
    sizes = posterior.sizes
    is_main = 1 / (1 + (posterior.merge_chances * (sizes > sizes[:, None])).sum(axis=1))
    in_cluster = (labels >= 0) & (labels < count)
    chances[in_cluster] *= is_main[labels[in_cluster]]
    is_junk = np.isin(labels, np.flatnonzero(posterior.junk > 0.5))
    labels[is_junk], chances[is_junk] = -1, posterior.junk[labels[is_junk]]

    mass, is_kind = np.ones(len(items)), np.zeros(len(items), bool)
    mass[rows], is_kind[places] = space.mass, posterior.is_kind[groups]
    labels = _without_strays(labels, is_kind)
    labels = _bounded(posterior, items, labels, mass, chances, is_kind)
    is_answered, is_mentioned = np.zeros((2, len(items)), bool)
    is_answered[places] = (posterior.cluster_of[groups] >= 0) & posterior.is_kind[groups]
    is_mentioned[places] = evidence.is_compared[mentioned]
    return Sketch(items, place_of, labels, chances, weights, is_answered, is_mentioned)


def extend(fit: Fit, sketch: Sketch) -> np.ndarray:
    """(n,) the labels of all items."""
    labels = sketch.labels[sketch.place_of[fit.space.landmarks]][fit.space.row_of]
    others, stand_ins = fit.electorate
    voters = sketch.place_of[fit.voters]
    labels[others] = vote(stand_ins, sketch.labels[voters], sketch.weights[voters])
    labels[sketch.items[sketch.is_mentioned]] = sketch.labels[sketch.is_mentioned]
    return labels


def support(
    stand_ins: StandIns, labels: np.ndarray, sure: np.ndarray, proposed: np.ndarray
) -> np.ndarray:
    """(n,) how far stand-ins with `labels` (v,), each so `sure`, back the `proposed` (n,)."""
    agrees = labels[stand_ins.rows] == proposed[:, None]
    return (stand_ins.weights * sure[stand_ins.rows] * agrees).sum(axis=1)


def vote(stand_ins: StandIns, labels: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """(n,) the labels with the most `support`."""
    candidates = labels[stand_ins.rows]
    elected = candidates[:, 0].copy()
    split = np.flatnonzero((candidates != elected[:, None]).any(axis=1))
    candidates, votes = candidates[split], stand_ins.weights[split] * sure[stand_ins.rows[split]]
    columns = np.ascontiguousarray(candidates.T)
    backing = np.zeros(columns.shape)
    for column, weights in zip(columns, votes.T, strict=True):
        backing += (columns == column) * weights
    elected[split] = candidates[np.arange(len(split)), backing.argmax(axis=0)]
    return elected


def _decide(chances: np.ndarray, junk: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster, -1, or a number of its own from `first` on; and the chance of that."""
    rows, labels = np.arange(len(chances)), chances[:, 1:].argmax(axis=1)
    best = chances[rows, 1 + labels]
    # An item of a new kind is right by itself only if it has no fellows, or is junk.
    # There are hardly more kinds of one than there are clusters.
    share = min(0.5, chances.shape[1] / (chances[:, 0].sum() + 1e-9))
    alone = junk + share * np.maximum(chances[:, 0] - junk, 0)
    is_alone = (alone > best) & (chances[:, 0] > 0.5)
    labels = np.where(is_alone, np.where(junk > 0.5, -1, first + rows), labels)
    return labels, np.where(is_alone, alone, best)


def _decide_groups(posterior: "Posterior", first: int) -> tuple[np.ndarray, np.ndarray]:
    """The same for the groups. Where two rivals would share a cluster, the less sure gives way."""
    chances, evidence = posterior.group_chances, posterior.evidence
    is_loose = posterior.cluster_of < 0
    # What has a fellow is of some kind, and so cannot follow a cluster into junk.
    closed = np.r_[False, posterior.junk > 0.5] & (posterior.is_kind & is_loose)[:, None]
    chances = np.where(closed, 0, chances)
    labels, sure = _decide(chances, np.zeros(len(chances)), first)
    a, b = evidence.bars
    clashing = np.unique(a[(labels[a] == labels[b]) & is_loose[a]])
    labels[clashing] = first + clashing
    for group in clashing[np.argsort(-sure[clashing], kind="stable")].tolist():
        taken = labels[evidence.rivals(group)]
        is_free = ~np.isin(np.arange(len(posterior.heads)), taken) & ~closed[group, 1:]
        if is_free.any():
            labels[group] = np.where(is_free, chances[group, 1:], -1).argmax()
            sure[group] = chances[group, 1 + labels[group]]
    sure[posterior.clusters.nodes] *= posterior.clusters.attachment
    return labels, sure


def _without_strays(labels: np.ndarray, is_kind: np.ndarray) -> np.ndarray:
    """Gives -1 to the clusters of one, if they are too many to be rare kinds."""
    counts = np.bincount(labels + 1)
    is_lone = (counts == 1) & (np.bincount(labels + 1, is_kind) == 0)
    n_small, n_others = np.sum(counts[1:] // 2 == 1), np.sum((counts > 0) & ~is_lone)
    most = min(_MOST_LONE * (n_small + 1), max(_LONE_SHARE * n_others, 2))
    is_junk = is_lone.sum() > most and n_others > 0
    return np.where(is_lone[labels + 1] & is_junk, -1, labels)


def _bounded(
    posterior: "Posterior",
    items: np.ndarray,
    labels: np.ndarray,
    mass: np.ndarray,
    sure: np.ndarray,
    is_kind: np.ndarray,
) -> np.ndarray:
    """Joins the clusters whose joining risks least, or gives them -1, down to the told count."""
    space, evidence, most = posterior.space, posterior.evidence, posterior.evidence.log.n_clusters
    if not most or np.count_nonzero(np.bincount(labels + 1)[1:]) <= most:
        return labels
    names, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    count, n_linked = len(posterior.heads), np.bincount(index, is_kind)
    looseness = np.bincount(index, space.looseness[space.rows(items)]) / counts
    looseness -= np.median(looseness[np.argsort(-counts)[:most]])
    real = np.where(n_linked > 0, 1, special.expit(4 * (_LOOSE_AS_JUNK - looseness)))
    sizes = np.bincount(index, mass)
    merit = np.bincount(index, mass * sure) * (1 + (n_linked > 0)) + 1e-9 * counts
    merit *= real * (1 + _RARE * sizes.sum() / most / (sizes + 2 * space.mass.mean()))
    chances = np.zeros((len(names), len(names)))
    is_cluster = (names >= 0) & (names < count)
    chances[np.ix_(is_cluster, is_cluster)] = posterior.merge_chances[
        np.ix_(names[is_cluster], names[is_cluster])
    ]
    a, b = index[np.searchsorted(items, evidence.pairs[evidence.stands & ~evidence.same])].T
    clashes = np.zeros_like(chances)
    np.add.at(clashes, (np.r_[a, b], np.r_[b, a]), 1)
    result, left = names.copy(), np.flatnonzero(names >= 0)
    while len(left) > most:
        least = left[np.argsort(merit[left], kind="stable")[:_CONSIDERED]]
        among = np.ix_(least, left)
        costs = merit[least, None] * (_CLASH * clashes[among] - np.log(chances[among] / 2 + 1e-6))
        costs[(least[:, None] == left) | (merit[least, None] > merit[left])] = np.inf
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        at, into, left = least[row], left[column], left[left != least[row]]
        is_unlike = (chances[at, into] < _UNLIKE or real[at] < 0.5) and not n_linked[at]
        # To make room for a few items, many that answers have placed would have to move.
        is_shut_out = clashes[at, into] and n_linked[at] <= _SMALL * n_linked[into]
        if counts[at] < _SMALL * len(labels) / most and (is_unlike or is_shut_out):
            result[result == names[at]] = -1
            continue
        result[result == names[at]] = names[into]
        both = [at, into]
        chances[into] = chances[:, into] = np.average(chances[both], 0, counts[both])
        clashes[into] = clashes[:, into] = clashes[both].sum(axis=0)
        for sums in (merit, counts, n_linked):
            sums[into] += sums[at]
    return result[index]
