"""Which pieces are parts of one class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ccjax.models.default.space import Space, indicator

# A logistic regression on `signs`, fitted as in experiments/calibration.py.
WEIGHTS = np.array([1.95, 2.76, 2.26, -0.81, -0.52, 2.31, -1.42, 1.62, 1.62, -0.79], np.float32)
# In one round, only merges within this many logits of the best are made.
_ROUND = 1.5
_CONTAGION = 0.5
# Under a told count, the merges expected for each cluster beyond it, and for each class.
_PER_EXCESS, _PER_CLASS = 1.2, 0.02
_SURE_EXCESS = 3
_MOST_LIKELY = 0.6
# A set below this share of the mean size is rare, and stands for so many kinds that have no set.
_RARE, _HIDDEN_PER_RARE = 0.3, 0.7
_FEW = 10  # So few classes have no long tail.
_SINGLES = 4  # The leading fields of a `Summary`, which are about single sets.


class Summary(NamedTuple):
    """Sums over each of g sets of landmarks, and over each pair of sets. They add up in a merge.

    Attributes:
      size: (g,) landmarks.
      energy: (g,) their squared lengths.
      volume: (g,) their degrees in the graph.
      reach: (g,) their `Space.reach`.
      products: (g, g) dot products.
      cut: (g, g) weights of edges.
      similarity: (g, g) the kernel.
      said: (g, g) what answers add to the log-odds that two sets are one class.
      barred: (g, g) standing cannot-links.
    """

    size: np.ndarray
    energy: np.ndarray
    volume: np.ndarray
    reach: np.ndarray
    products: np.ndarray
    cut: np.ndarray
    similarity: np.ndarray
    said: np.ndarray
    barred: np.ndarray

    def merged(self, labels: np.ndarray) -> "Summary":
        """The summary of the unions that `labels` (g,) name."""
        if np.array_equal(labels, np.arange(len(labels))):
            return self
        add = indicator(labels, labels.max() + 1)
        singles = add @ np.stack(self[:_SINGLES], axis=1)
        halves = (add @ np.hstack(self[_SINGLES:])).reshape(-1, len(labels))
        pairs = (add @ halves.T).reshape(len(singles), len(singles), -1)
        return Summary(*singles.T, *np.ascontiguousarray(pairs.T))


class Merge(NamedTuple):
    """Two sets that the model takes for one class, each named by its leading node.

    Attributes:
      chance: the probability of that.
      size: the landmarks of the smaller set.
    """

    kept: int
    gone: int
    chance: float
    size: float


def summarise(space: Space, labels: np.ndarray, count: int) -> Summary:
    """The summary of the sets that the landmarks' `labels` (m,) name."""
    add = indicator(labels, count)
    sums, nothing = add @ space.points, np.zeros((count, count))
    fields = (
        add.sum(axis=1) + 1e-6,
        add @ (space.points**2).sum(axis=1) + 1e-9,
        add @ space.degrees + 1e-9,
        add @ space.reach + 1e-9,
        sums @ sums.T,
        (add @ space.graph @ add.T).toarray(),
        add @ space.pooled(labels, count).T,
    )
    return Summary(*(field.astype(np.float32) for field in (*fields, nothing, nothing)))


def signs(summary: Summary) -> Iterator[np.ndarray | float]:
    """What tells, on any data, whether two sets are one class. Each is (g, g) or a number."""

    def between(values: np.ndarray) -> np.ndarray:
        roots = np.sqrt(np.maximum(values, 0)) + np.float32(1e-6)
        return np.outer(roots, roots)

    def oddness(log_sizes: np.ndarray) -> np.ndarray:
        return np.log1p(((log_sizes - usual) / (2 * variety)) ** 2)

    size, pairs = summary.size, np.outer(summary.size, summary.size)
    similarity = np.maximum(summary.similarity, 0)
    yield 1.0
    # Their likeness under the kernel: against each one's own, and against that of any two items.
    yield np.log(similarity / between(similarity.diagonal()) + 0.01)
    yield np.log(np.maximum(similarity / pairs, 1e-3) / (similarity.sum() / pairs.sum() + 1e-9))
    yield float(np.log(len(size)))
    # A set that the graph leaves open is often just a blur of two classes.
    kept = summary.cut.diagonal() / summary.volume
    yield np.log(1.01 - np.minimum.outer(kept, kept))
    # Tight clumps are often parts of a class, but not if the gap dwarfs them.
    energy = summary.energy / size
    distance = np.maximum(np.add.outer(energy, energy) / 2 - summary.products / pairs, 0) + 1e-4
    separation = np.log(distance / between(distance.diagonal() + summary.reach / size**2))
    yield separation
    yield np.maximum(separation - 2, 0)
    yield float(np.log(distance.diagonal() @ size / size.sum() + 0.01))
    # How much their joint size would stand out among the sets' sizes, against their own two.
    logs = np.log(size + 0.5)
    usual = logs @ size / size.sum()
    variety = np.sqrt((logs - usual) ** 2 @ size / size.sum() + 0.05)
    yield float(np.log(variety))
    yield oddness(np.log(np.add.outer(size, size) + 0.5)) - np.add.outer(*[oddness(logs)] * 2)


def logits(summary: Summary) -> np.ndarray:
    """(g, g) the log-odds that two sets are one class, before any shift."""
    total = summary.said.copy()
    for weight, sign in zip(WEIGHTS, signs(summary), strict=True):
        total += weight * sign
    np.fill_diagonal(total, -np.inf)
    return total


def chances(summary: Summary, shift: float, n_clusters: int | None) -> np.ndarray:
    """(g, g) the probability that two sets are one class.

    A set that was refused by another is also less likely to be one with that other's likes. A
    told count limits how many merges can still be due.
    """
    direct = special.expit(logits(summary) + np.float32(shift))
    refused = summary.barred > 0
    through = refused.astype(np.float32) @ np.log1p(-0.98 * direct)
    result = direct * np.exp(_CONTAGION * np.where(refused, 0, np.minimum(through, through.T)))
    if n_clusters:
        excess, total = max(len(result) - n_clusters, 0), result.sum() / 2 + 1e-9
        most = (
            _PER_EXCESS * max(len(result) - least_found(summary, n_clusters), 0)
            + _PER_CLASS * n_clusters
        )
        # A great excess may be junk, and so does not call for as many merges.
        due = np.clip(total, _PER_EXCESS * min(excess, _SURE_EXCESS), most)
        result = np.minimum(result * (due / total), _MOST_LIKELY)
    return result


def least_found(summary: Summary, n_clusters: int) -> int:
    """How many of the told classes have a set. A long tail hides about as many as it shows."""
    n_rare = np.sum(summary.size < _RARE * summary.size.sum() / max(n_clusters, len(summary.size)))
    return max(int(n_clusters - _HIDDEN_PER_RARE * n_rare), n_clusters // 2, min(n_clusters, _FEW))


def leaders(merges: list[Merge], count: int) -> np.ndarray:
    """(count,) the node that leads each node's set after some merges."""
    result = np.arange(count)
    for merge in merges:
        result[result == result[merge.gone]] = result[merge.kept]
    return result


def fuse(summary: Summary, rank: np.ndarray, shift: float, n_clusters: int | None) -> list[Merge]:
    """The merges that are more likely than not, in rounds in which each set is the other's best.

    Args:
      summary: of the nodes.
      rank: (g,) the node of highest rank leads a merged set.
      shift: is added to the logits.
      n_clusters: a told count. Sets of two or more stay at least as many as `least_found`.
    """
    heads, merges = np.arange(len(rank)), []
    rank = np.argsort(np.argsort(rank, kind="stable"))
    least = n_clusters and least_found(summary, n_clusters)
    while (room := ((summary.size > 1.5).sum() - least) if least else len(heads) - 1) > 0:
        odds, sets = np.where(summary.barred > 0, -np.inf, logits(summary)), np.arange(len(heads))
        odds = np.minimum(odds, odds.T)  # Rounding must not hide that two are each other's best.
        partner, best = odds.argmax(axis=1), odds.max(axis=1)
        goes = (partner[partner] == sets) & (rank[heads] < rank[heads[partner]])
        goes &= best > max(-shift, best.max() - _ROUND)
        goes[np.argsort(np.where(goes, -best, np.inf), kind="stable")[room:]] = False
        if not goes.any():
            break
        for at in np.flatnonzero(goes):
            kept, gone = int(heads[partner[at]]), int(heads[at])
            size = summary.size[[at, partner[at]]].min()
            merges.append(Merge(kept, gone, float(special.expit(best[at] + shift)), float(size)))
        staying, labels = np.unique(np.where(goes, partner, sets), return_inverse=True)
        summary, heads = summary.merged(labels), heads[staying]
    return merges
