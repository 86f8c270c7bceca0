"""The probability that an item is in the right cluster."""

import numpy as np

from ccjax.beliefs.model import Beliefs
from ccjax.beliefs.space import support
from ccjax.cluster.numbering import renumber


def confidence(beliefs: Beliefs, labels: np.ndarray) -> np.ndarray:
    """(n,) the probability that each of `labels`, from whichever clusterer, is right."""
    space, own = beliefs.space, beliefs.labels
    sure = beliefs.chances.max(axis=1)
    sure[beliefs.anchors] = 1
    result = sure[space.row_of]
    outsiders, stand_ins = space.outsiders
    result[outsiders] = support(stand_ins, own[space.items], sure, own[outsiders])
    result[beliefs.known >= 0] = 1
    return np.where(_agree(own, labels), result, (1 - result) / 2)


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n,) whether two clusterings put an item in clusters that correspond."""
    return renumber(second, first) == first
