"""Which two clusters are pieces of one class."""

import jax
import numpy as np
from scipy import optimize, special

from ccjax.geometry.distances import matmul

_LIKENESS_WEIGHT = 9.0
_LEAST_LIKENESS = -0.1
_SIZE_WEIGHT = 2.0
# The merges expected for each cluster beyond the count, and when there is none beyond it.
_MERGES_PER_EXCESS, _IDLE_MERGES = 1.2, 0.3
# Without a count: how far logits are trusted, the logit at which a first merge is as likely as
# not, and what each accepted merge counts against the refused ones.
_OPEN_SLOPE, _EVEN_LOGIT, _MERGE_CREDIT = 0.7, 2.2, 0.5

sum_rows = jax.jit(matmul)


def merge_logits(sums: np.ndarray, sizes: np.ndarray, class_size: float) -> np.ndarray:
    """(g, g) log-odds, up to a constant, that two clusters are one class.

    Args:
      sums: (g, r) the sum of the kernel's low-rank factor over each cluster.
      sizes: (g,) the clusters' sizes.
      class_size: the size of a typical class. Two clusters that are each as large seldom merge.
    """
    totals = sums @ sums.T
    background = totals.sum() / sizes.sum() ** 2 * np.outer(sizes, sizes)
    norms = np.sqrt(np.diag(totals)) + 1e-9
    likeness = np.maximum((totals - background / 2) / np.outer(norms, norms), _LEAST_LIKENESS)
    joint_size = np.add.outer(sizes, sizes) / class_size
    return _LIKENESS_WEIGHT * likeness - _SIZE_WEIGHT * np.log(joint_size + 0.3)


def merge_chances(
    logits: np.ndarray, refusals: np.ndarray, error_rate: float, excess: int | None, n_merged: int
) -> np.ndarray:
    """(g, g) the probability that two clusters are one class.

    The constant that `logits` leave open is set by the number of merges still due. Where that is
    unknown, it is set by how many earlier merges were accepted for how many refused.

    Args:
      logits: (g, g) from `merge_logits`.
      refusals: (g, g) "different" answers between two clusters, less "same" answers.
      error_rate: the probability that an answer is wrong.
      excess: how many more clusters there are than classes, if known.
      n_merged: how many clusters have been merged away.
    """
    upper = np.triu_indices(len(logits), 1)
    against = refusals * special.logit(error_rate)
    if excess is None:
        logits = _OPEN_SLOPE * logits
        refused = np.append(logits[upper][refusals[upper] > 0], [_EVEN_LOGIT] * 2)
        offset = _offset(refused, 1 + _MERGE_CREDIT * n_merged, most=0.7)
    elif excess > 0:
        offset = _offset((logits + against)[upper], _MERGES_PER_EXCESS * excess, most=0.9)
    else:
        offset = _offset(logits[upper], _IDLE_MERGES, most=_IDLE_MERGES)
    return special.expit(logits + against + offset) * (1 - np.eye(len(logits)))


def _offset(logits: np.ndarray, total: float, most: float) -> float:
    """The constant that makes the probabilities of `logits` sum to `total`, or average `most`."""
    if not len(logits):
        return 0.0
    total = min(total, most * len(logits))
    low, high = -logits.max() - 30, -logits.min() + 30
    return optimize.brentq(lambda b: special.expit(logits + b).sum() - total, low, high, xtol=1e-3)


def fuse(
    chances: np.ndarray, apart: np.ndarray, sizes: np.ndarray, count: int | None
) -> np.ndarray:
    """(g,) the cluster that each cluster joins, so that `count` are left if `apart` allows it.

    Merges that probably add more right pairs than wrong ones are made first. With no `count`,
    only those are made.
    """
    joined = np.arange(len(sizes))
    chances, sizes = chances.copy(), sizes.astype(float)
    barred = apart | np.eye(len(sizes), dtype=bool)
    for _ in range(len(sizes) - (count or 1)):
        gain = np.where(barred, -np.inf, (chances - 0.5) * np.outer(sizes, sizes))
        a, b = np.unravel_index(gain.argmax(), gain.shape)
        if gain[a, b] == -np.inf or (count is None and gain[a, b] <= 0):
            break
        joined[joined == b] = a
        chances[a] = chances[:, a] = np.average(chances[[a, b]], axis=0, weights=sizes[[a, b]])
        barred[a] = barred[:, a] = barred[a] | barred[b]
        barred[b] = barred[:, b] = True
        sizes[a] += sizes[b]
    return joined
