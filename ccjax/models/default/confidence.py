"""The probability that an item is in the right cluster."""

import numpy as np
from scipy import special

from ccjax.models.default.beliefs import Beliefs
from ccjax.models.default.space import support

# A logistic regression on `signs`, fitted as in experiments/calibration.py.
WEIGHTS = np.array([-1.96, 0.84, 0.43, 0.37, 0.28, -0.41, -0.26])


def confidence(beliefs: Beliefs, agrees: np.ndarray) -> np.ndarray:
    """(n,) the probability that each item is in the right cluster.

    Args:
      beliefs: the default method's view of the items.
      agrees: (n,) whether the clusterer in use puts each item where the beliefs do.
    """
    space, labels, trust = beliefs.space, beliefs.labels, 1 - beliefs.evidence.error_rate
    sure = special.expit(signs(beliefs) @ WEIGHTS)
    sure[beliefs.anchors] = np.maximum(sure[beliefs.anchors], trust)
    result = sure[space.row_of]
    outsiders, stand_ins = space.outsiders
    result[outsiders] = support(stand_ins, labels[space.items], sure, labels[outsiders])
    known = beliefs.known >= 0
    result[known] = np.maximum(result[known], trust)
    return np.where(agrees, result, (1 - result) / 2)


def signs(beliefs: Beliefs) -> np.ndarray:
    """(m, f) what tells, on any data, whether each representative is in the right cluster.

    The regression's margin alone is too bold where classes overlap. How well clusters keep to the
    neighbour graph, and how often answers have surprised, say when that is so.
    """
    space, evidence, rows = beliefs.space, beliefs.evidence, np.arange(len(beliefs.space))
    classes, labels = np.unique(beliefs.labels[space.items], return_inverse=True)
    scores = beliefs.scores @ (beliefs.class_of[:, None] == classes)
    own, scores[rows, labels] = scores[rows, labels], 0
    margin = (own - scores.max(axis=1)).clip(0, 1)

    edges = space.graph.tocoo()
    inside = np.bincount(
        edges.row, edges.data * (labels[edges.row] == labels[edges.col]), len(rows)
    )
    degree = np.bincount(edges.row, edges.data, len(rows))
    cohesion = np.bincount(labels, inside / (degree + 1e-12)) / np.bincount(labels)
    n_answers = len(evidence.answers)
    columns = np.broadcast_arrays(
        1,
        margin,
        margin * np.log(n_answers + 10),
        special.logit(0.01 + 0.98 * cohesion[labels]),
        np.log(len(beliefs.anchors) / len(classes)),
        special.logit(evidence.surprise_rate(n_answers)),
        special.logit(evidence.surprise_rate(n_answers // 2)),
    )
    return np.stack(columns, axis=1)
