"""The probability that an item is in the right cluster, for those at hand and for new ones."""

import numpy as np
from scipy import special

from ccjax.constraints.answers import SPOT_CHECK
from ccjax.models.default import labelling
from ccjax.models.default.fit import Fit
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.space import indicator

# A logistic regression on `signs`, fitted as in experiments/calibration.py. It is then shaded
# down, since an estimate that is too high does more harm than one that is too low.
WEIGHTS = np.array([-0.58, 1.22, 0.17, 0.23, -1.15, 0.6, -0.375])
_LEAST_REACH, _COHESION, _FEW = -3.0, (0.7, 0.85), 10
_RECENT = 60
# The spot checks' failures that the model's own doubt is worth.
_PRIOR_FAILURES = 2.0
# They raise the estimate no further, as they are few and cannot see a class in two clusters.
_VOUCHED = 0.94
# The share of pairs that hold is about this power of the accuracy, as mistakes come in clumps.
_PAIRWISE, _PRIOR_TRIALS, _MOST_PAIRS = 1.25, 4.0, 2000
# In questions. The pairs may have been picked for being hard, so their say fades.
_HALF_LIFE = 30
# A new row loses confidence if it is stranger than this share of the landmarks.
_FAMILIAR = 0.9
_MOST_STRANGE = 1.5
_BLOCK = 4096


def signs(posterior: Posterior) -> np.ndarray:
    """(s, f) what tells, on any data, whether each item of the sketch is in the right cluster.

    The calibration is learned on doubtful items, and overshoots for the others. The chances are
    also too bold while few items have been placed, where a few columns leave classes mixed, and
    among many clusters that do not keep to the neighbour graph.
    """
    sketch, calibration = posterior.sketch, posterior.fit.calibration
    overlap = np.interp(posterior.fit.cohesion, _COHESION, (1, 0))
    columns = np.broadcast_arrays(
        1,
        special.logit(sketch.chances.clip(0.02, 0.998)),
        np.log(1 + sketch.is_answered.sum() / len(posterior.clusters)),
        max(np.log(posterior.space.reach).mean(), _LEAST_REACH),
        np.log(calibration.sharpness),
        calibration.novelty,
        overlap * max(np.log(len(posterior.clusters) / _FEW), 0),
    )
    return np.stack(columns, axis=1)


def of_sketch(posterior: Posterior) -> np.ndarray:
    """(s,) the confidence of the sketch's items. Spot checks scale all doubts alike."""
    sketch, evidence = posterior.sketch, posterior.evidence
    doubt = special.expit(-signs(posterior) @ WEIGHTS)
    doubt = 1 - (1 - doubt) ** _pairs_verdict(posterior, 1 - doubt.mean())
    answered = 1 - sketch.chances * (1 - evidence.error_rate)
    doubt = np.where(sketch.is_answered, np.minimum(answered, doubt), doubt)
    checks = np.flatnonzero(evidence.purposes == SPOT_CHECK)[-_RECENT:]
    n_failed = np.sum(~evidence.same[checks] & evidence.stands[checks])
    scale = (_PRIOR_FAILURES + n_failed) / (_PRIOR_FAILURES + 2 * len(checks) * doubt.mean())
    least = np.log(_VOUCHED) / np.log(min(1 - doubt.mean(), _VOUCHED))
    return (1 - doubt) ** max(scale, least)


def _pairs_verdict(posterior: Posterior, accuracy: float) -> float:
    """The power that brings an `accuracy` down to what the volunteered pairs bear out.

    A pair fails if the clusters of its items' neighbours would break it. A "different" can fail
    only as often as two items share a cluster, so it counts as less of a trial.
    """
    evidence, shares = posterior.evidence, posterior.sizes / posterior.space.mass.sum()
    weight = 0.5 ** (np.count_nonzero(evidence.purposes != "") / _HALF_LIFE)
    told = np.flatnonzero(evidence.is_volunteered & evidence.stands)
    if not len(told := told[:: 1 + len(told) // _MOST_PAIRS]):
        return 1.0
    votes = posterior.fit.neighbours[:, posterior.space.rows(evidence.pairs[told].ravel())]
    guesses = (indicator(posterior.clusters.of_piece, len(shares)) @ votes).argmax(axis=0)
    same, together = evidence.same[told], min(shares @ shares, 0.5)
    n_trials = weight * np.where(same, 1, together / (1 - together)).sum()
    n_failed = weight * np.sum((guesses[::2] == guesses[1::2]) != same)
    expected = np.clip(accuracy**_PAIRWISE, 1e-3, 1 - 1e-6)
    held = (max(n_trials - n_failed, 0) + _PRIOR_TRIALS * expected) / (n_trials + _PRIOR_TRIALS)
    return float(max(np.log(held) / np.log(expected), 1))


def of_all(posterior: Posterior) -> np.ndarray:
    """(n,) the confidence of each of `posterior.labels`."""
    fit, sketch, sure = posterior.fit, posterior.sketch, of_sketch(posterior)
    result = sure[sketch.place_of[fit.space.landmarks]][fit.space.row_of]
    (others, stand_ins), voters = fit.electorate, sketch.place_of[fit.voters]
    proposed = posterior.labels[others]
    result[others] = labelling.support(stand_ins, sketch.labels[voters], sure[voters], proposed)
    result[sketch.items[sketch.is_mentioned]] = sure[sketch.is_mentioned]
    return result.clip(0, 1)


def predict(
    fit: Fit, labels: np.ndarray, confidence: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The labels of new rows and their confidence, from those (n,) of the items at hand.

    A row is judged by the distance to its stand-ins, beside that of each landmark to its
    neighbours, as in conformal prediction. One that is far stranger than any is of no kind.
    """
    stand_ins = fit.stand_ins(features, np.arange(len(features)))
    labels, confidence = labels[fit.voters], confidence[fit.voters]
    predicted = labelling.vote(stand_ins, labels, confidence)
    sure = labelling.support(stand_ins, labels, confidence, predicted)

    space = fit.space
    neighbours = (space.graph.argmax(axis=1) if len(space) > 1 else np.zeros(1, int)).ravel()
    own = _gaps(fit, space.features[space.landmarks], space.landmarks[neighbours, None])
    own = np.sort(own)[: len(own) - len(own) // 200] + 1e-12  # Strays set no standard.
    gaps = _gaps(fit, features, fit.voters[stand_ins.rows])
    rarity = (len(own) + 1 - np.searchsorted(own, gaps)) / (len(own) + 1)
    is_strange = gaps > _MOST_STRANGE * own[-1]
    familiarity = np.minimum(rarity / (1 - _FAMILIAR), 1)
    sure = np.where(is_strange, 1 - own[-1] / np.maximum(gaps, own[-1]), sure * familiarity)
    return np.where(is_strange, -1, predicted), sure


def _gaps(fit: Fit, features: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """(q,) each row's squared distance from the nearest of its `partners` (q, s), unprojected."""
    scaled, gaps = fit.space.projection.scaled, np.empty(len(features))
    for at in (slice(start, start + _BLOCK) for start in range(0, len(features), _BLOCK)):
        offsets = scaled(fit.space.features[partners[at]]) - scaled(features[at, None])
        gaps[at] = np.square(offsets, dtype=float).sum(axis=2).min(axis=1)
    return gaps
