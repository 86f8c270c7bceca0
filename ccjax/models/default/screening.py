"""Finding the wrong pairs among many that are told at once, before any of them binds."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ccjax.constraints import Answer, contract
from ccjax.models.default import merging
from ccjax.models.default.clusters import block_evidence
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.space import indicator

_SWEEPS = 30
_FIRST_ERROR_RATE = 0.02
# The part of an item's chances that is spread evenly, as the features may mislead.
_HUMILITY = 0.003
_POWERS = np.geomspace(0.25, 4, 9)


def suspicious(posterior: Posterior, answers: Sequence[Answer]) -> np.ndarray:
    """(q,) which of the "same" and "different" answers are probably wrong.

    Belief propagation gives each item a class from where it lies and from all its answers, while
    expectation maximisation finds how often those err. An answer is suspicious if the likeliest
    classes break it. So the others never contradict each other. If no answers do, none is
    suspicious, as the person may just have another grouping in mind than the features show.
    """
    pairs = np.array([(answer.i, answer.j) for answer in answers])
    same = np.array([answer.same for answer in answers], bool)
    items, ends = np.unique(pairs.T.ravel(), return_inverse=True)
    first, second = ends.reshape(2, -1)
    group_of = contract(len(items), np.c_[first, second][same]).group_of
    if not (group_of[first] == group_of[second])[~same].any():
        return np.zeros(len(same), bool)
    priors = posterior.chances_of(items)[:, 1:] @ _classes(posterior, pairs, same).T
    priors = _sharpened(priors, first, second, same)
    gather, opposite = indicator(ends, len(items)), np.roll(np.arange(len(ends)), len(same))
    said_same = np.tile(same, 2)[:, None]
    messages, error_rate = np.zeros((len(ends), priors.shape[1])), _FIRST_ERROR_RATE
    for _ in range(_SWEEPS):
        beliefs = np.log(priors) + gather @ messages
        cavities = special.softmax(beliefs[ends] - messages, axis=1)
        agreement = np.where(said_same, cavities[opposite], 1 - cavities[opposite])
        messages = (messages + np.log(error_rate + (1 - 2 * error_rate) * agreement)) / 2
        fit = (cavities * agreement).sum(axis=1).clip(1e-9, 1 - 1e-9)
        wrong = special.expit(special.logit(error_rate) - special.logit(fit))
        error_rate = float(np.clip(wrong.mean(), 1e-4, 0.3))
    classes = beliefs.argmax(axis=1)
    return (classes[first] == classes[second]) != same


def _sharpened(
    priors: np.ndarray, first: np.ndarray, second: np.ndarray, same: np.ndarray
) -> np.ndarray:
    """The power of the (u, c) priors that best predicts the answers about these pairs of rows."""

    def fit(chances: np.ndarray) -> float:
        together = (chances[first] * chances[second]).sum(axis=1)
        return float(np.log(np.where(same, together, 1 - together) + _FIRST_ERROR_RATE).sum())

    logs = np.log(priors + 1e-9)
    best = max((special.softmax(power * logs, axis=1) for power in _POWERS), key=fit)
    return best + _HUMILITY / priors.shape[1]


def _classes(posterior: Posterior, pairs: np.ndarray, same: np.ndarray) -> np.ndarray:
    """(c, g) which clusters are one class, once the pairs have had their say."""
    clusters, fit = posterior.clusters, posterior.fit
    said = (
        fit.summary._replace(said=block_evidence(fit, pairs, same)).merged(clusters.of_piece).said
    )
    summary = clusters.summary._replace(said=clusters.summary.said + said)
    told = posterior.evidence.log.n_clusters
    merges = merging.fuse(summary, summary.size, clusters.shift, told)
    leaders = np.r_[merging.leaders(merges, len(clusters)), len(clusters) : len(posterior.heads)]
    return leaders == np.unique(leaders)[:, None]
