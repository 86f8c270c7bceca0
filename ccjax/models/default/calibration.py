"""What the run's own answers say about the model's constants."""

import dataclasses

import numpy as np
from scipy import special

from ccjax.base.caching import cached
from ccjax.models.default.evidence import MERGE, Evidence

# The grid of a belief about the logarithm of the sharpness, and about the shift towards new kinds.
_SHARPNESS, _NOVELTY = np.linspace(-0.9, 0.9, 7), np.linspace(-4, 4, 9)
_LOG_PRIOR = -np.add.outer((_SHARPNESS / 0.3) ** 2, (_NOVELTY / 1.2) ** 2) / 2
# What earlier evidence still counts after a refit, and after a merge question: the model moves on.
_MEMORY, _MERGE_MEMORY = 0.8, 0.97
_MERGE_PRECISION = 1.0
# The prior on the share of junk among prototypes: so many of junk, out of so many.
_JUNK_PRIOR = 0.2, 10
_MOST_EXPECTED = 0.9
# What it adds to those log-odds that a piece's prototype was named as junk.
_NAMED = 1.5


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """A belief about how to turn the regression's logits into chances.

    Attributes:
      log_likelihood: on the grid, of the answers that refits have seen.
    """

    log_likelihood: np.ndarray = dataclasses.field(default_factory=lambda: 0 * _LOG_PRIOR)

    @cached
    def sharpness(self) -> float:
        """Multiplies all logits."""
        return float(np.exp(self._belief.sum(axis=1) @ _SHARPNESS))

    @cached
    def novelty(self) -> float:
        """Is then added to that of a kind that has no cluster."""
        return float(self._belief.sum(axis=0) @ _NOVELTY)

    @cached
    def _belief(self) -> np.ndarray:
        return special.softmax(self.log_likelihood + _LOG_PRIOR)

    def updated(self, chances: np.ndarray, likelihoods: np.ndarray) -> "Calibration":
        """The belief after more groups have been answered about.

        Args:
          chances: (u, 1 + g) what the present belief gives each group, without its own answers.
          likelihoods: (u, 1 + g) of those answers, if it is of a new kind or of each cluster.
        """
        logits = np.log(chances + 1e-30)
        logits[:, 0] -= self.novelty
        fresh = np.empty_like(self.log_likelihood)
        for row, sharpness in zip(fresh, np.exp(_SHARPNESS) / self.sharpness, strict=True):
            old = sharpness * logits[:, 1:]
            if_old = (special.softmax(old, axis=1) * likelihoods[:, 1:]).sum(axis=1)
            odds = sharpness * logits[:, 0] - special.logsumexp(old, axis=1)
            new = special.expit(odds + _NOVELTY[:, None])
            row[:] = np.log((1 - new) * if_old + new * likelihoods[:, 0] + 1e-3).sum(axis=1)
        return Calibration(_MEMORY * self.log_likelihood + fresh)


def merge_shift(evidence: Evidence) -> float:
    """What to add to the logits of merges: the grain of the classes.

    Each answer holds the chance that it was given under the belief of its time, so this replays
    an assumed-density filter.
    """
    shift, precision = 0.0, _MERGE_PRECISION
    asked = evidence.purposes == MERGE
    held = (evidence.same == evidence.stands)[asked]  # One that was outvoted counts the other way.
    for same, chance in zip(held.tolist(), evidence.expected[asked].tolist(), strict=True):
        precision = _MERGE_MEMORY * precision + (1 - _MERGE_MEMORY) * _MERGE_PRECISION
        precision += chance * (1 - chance)
        shift += (same - chance) / precision
    return shift


def junk_chances(
    evidence: Evidence, groups: np.ndarray, is_kind: np.ndarray, n_named: np.ndarray
) -> np.ndarray:
    """(g,) the probability that each cluster gathers round an item of no kind.

    Junk is different from everything, so each "different" where "same" was expected speaks for it.
    How common it is follows from all clusters together, by expectation maximisation.

    Args:
      groups: (g,) the group of each cluster's leading prototype.
      is_kind: (g,) whether an answer has shown that it is not junk.
      n_named: (g,) how many of its earlier prototypes were named as junk.
    """
    refused = evidence.stands & ~evidence.same & (evidence.purposes != MERGE)
    surprise = -np.log1p(-np.minimum(evidence.expected[refused], _MOST_EXPECTED))
    by_group = np.bincount(evidence.ends[refused].ravel(), surprise.repeat(2), len(evidence.sizes))
    share, signs = 0.05, np.where(is_kind, -np.inf, by_group[groups] + _NAMED * n_named)
    for _ in range(8):
        chances = special.expit(special.logit(share) + signs)
        share = (chances.sum() + _JUNK_PRIOR[0]) / (len(groups) + _JUNK_PRIOR[1])
    return chances.astype(np.float32)
