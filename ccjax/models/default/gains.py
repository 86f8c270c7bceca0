"""What an answer is expected to put right, counted in items."""

from typing import NamedTuple

import numpy as np

from ccjax.base.caching import cached
from ccjax.geometry.padding import pad
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.regression import influence

_FRESH, _LOOSE = 36, 12
# The landmarks that a kind with no cluster is taken to have.
_NEW_KIND = 4
# An answer that does not change an item's label still narrows down the next question about it.
_NARROWING = 0.25
# Chances are less sure than they seem, so a small shift carries fewer across one half.
_HURDLE = 2.0


class Placements(NamedTuple):
    """The items most worth placing.

    Attributes:
      items: (c,).
      chances: (c, 1 + g) theirs.
      gains: (c,) of comparing each with its likeliest cluster.
      full_gains: (c,) of learning its kind outright.
      is_loose: (c,) whether answers already mention it.
    """

    items: np.ndarray
    chances: np.ndarray
    gains: np.ndarray
    full_gains: np.ndarray
    is_loose: np.ndarray


class Gains:
    """A class counts as its items and as a class of the mean size, so that rare ones matter.

    Attributes:
      best: (m,) each landmark's highest chance.
      second: (m,) its next.
      weights: (m,) what it is worth to move one of its items between those two.
      is_fresh: (m,) whether no answer mentions it, and it stands for no piece.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, space = posterior, posterior.space
        chances, rows = posterior.chances.copy(), np.arange(len(space))
        self.top = chances.argmax(axis=1)
        self.best, chances[rows, self.top] = chances[rows, self.top], -1
        runner_up = chances.argmax(axis=1)
        self.second = chances[rows, runner_up] + 1e-9
        count = posterior.evidence.log.n_clusters or max((posterior.sizes > 1.5).sum(), 1)
        self.mean_size = space.mass.sum() / count
        sizes = np.r_[_NEW_KIND * space.mass.mean(), posterior.sizes + 1]
        self.weights = 1 + self.mean_size / 2 * (1 / sizes[self.top] + 1 / sizes[runner_up])
        taken = space.row_of[[*posterior.mentioned[0], *posterior.evidence.unsure]]
        self.is_fresh = ~np.isin(rows, taken)

    def of_set(self, size: np.ndarray | float) -> np.ndarray:
        """What it is worth to put a set of so many items right."""
        return np.asarray(size + self.mean_size * size / (size + self._median_size))

    def placements(self, rng: np.random.Generator) -> Placements:
        """A cheap guess picks candidates, whose gain is then summed over all landmarks.

        An answer about one shifts another's chance by their correlation, as between two Bernoulli
        variables. That gains something only if it carries the chance across one half.
        """
        posterior, space = self.posterior, self.posterior.space
        fresh, loose = self._fresh_candidates(rng), self._loose_candidates()
        items = np.r_[space.landmarks[fresh], loose].astype(int)
        rows, chances = space.rows(items), posterior.chances_of(items)
        groups = posterior.evidence.groups(loose)
        chances[len(fresh) :] = posterior.loose_chances[np.searchsorted(posterior.loose, groups)]
        regressed = posterior.regressed
        follows = influence(
            space.kernel, regressed.anchors.rows, regressed.result.unmix, pad(rows, _FRESH + _LOOSE)
        )
        follows = np.asarray(follows)[: len(items), : len(space)]

        second, best = np.partition(chances, -2, axis=1)[:, -2:].T
        doubt = ((second + 1e-9) / (second + best))[:, None]
        doubts = self.second / (self.second + self.best)
        shift = follows * np.sqrt(doubt * (1 - doubt)) * np.sqrt(doubts * (1 - doubts))
        hurdle = _HURDLE * doubt * (0.5 - doubts)
        stakes = space.mass * self.weights * (self.best + self.second) * self.is_fresh
        others = (np.sqrt(shift**2 + hurdle**2) - hurdle) @ stakes.astype(np.float32)

        asked = chances[:, 1:].max(axis=1)
        news = asked * (1 - asked)
        settles = np.minimum(news / (doubt * (1 - doubt) + 1e-9)[:, 0], 1)
        gains = settles * others + self.weights[rows] * (second + _NARROWING * news)
        full_gains = others * ((1 - best) / (second + 1e-6)).clip(1) ** 0.5
        full_gains += self.weights[rows] * (1 - best)
        return Placements(items, chances, gains, full_gains, np.arange(len(items)) >= len(fresh))

    @cached
    def _median_size(self) -> float:
        return float(np.median(self.posterior.sizes)) + 1e-9

    def _fresh_candidates(self, rng: np.random.Generator) -> np.ndarray:
        posterior, space = self.posterior, self.posterior.space
        asked = np.where(self.top == 0, self.second, self.best)
        nearest = np.asarray(posterior.regressed.result.nearest)[: len(space)]
        variance = np.maximum(1 - nearest**2, 0.02)
        around = own = space.mass * self.weights * self.second
        for _ in range(2):
            around = own + space.graph @ around / space.degrees
        guess = np.sqrt(asked * (1 - asked).clip(0) * variance) * (
            around * space.density**0.5 + own
        )
        # Chance spreads the candidates, which would otherwise crowd into one doubtful spot.
        guess = np.where(self.is_fresh, guess * rng.uniform(0.3, 1, len(space)), -1)
        return np.argsort(-guess, kind="stable")[: min(_FRESH, self.is_fresh.sum())]

    def _loose_candidates(self) -> np.ndarray:
        posterior = self.posterior
        chances = posterior.loose_chances
        doubt = np.minimum(np.partition(chances, -2, axis=1)[:, -2], chances[:, 1:].max(axis=1))
        doubt *= (1 + 2 * (chances[:, 0] > 0.5)) * posterior.evidence.sizes[posterior.loose] ** 0.5
        groups = posterior.loose[np.argsort(-doubt, kind="stable")[:_LOOSE]]
        return np.array([posterior.evidence.members[group][0] for group in groups], int)
