"""What an answer is expected to put right, counted in items."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base.caching import cached
from ccjax.geometry.distances import matmul
from ccjax.geometry.padding import pad
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.regression import Base, Regression, influence

_FRESH, _LOOSE = 36, 12
# The landmarks that a kind with no cluster is taken to have.
_NEW_KIND = 4
# An answer puts right those that follow it closely, and few others. This power, and the weights
# of an item's followers and of its own doubt, were fitted to what answers really gained.
_CLOSENESS = 4
_FOLLOWERS, _OWN = 4.0, 1.6
# Small clusters are often needless, so their items weigh less than a rare class's would.
_RARITY = 0.4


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
        self.weights **= _RARITY
        taken = space.row_of[
            np.r_[posterior.mentioned[0], np.fromiter(posterior.evidence.unsure, int)]
        ]
        self.is_fresh = np.ones(len(space), bool)
        self.is_fresh[taken[taken >= 0]] = False

    def of_set(self, size: np.ndarray | float) -> np.ndarray:
        """What it is worth to put a set of so many items right."""
        return np.asarray(size + self.mean_size * size / (size + self._median_size))

    def placements(self, rng: np.random.Generator) -> Placements:
        """A cheap guess picks candidates, whose gain is then summed over all landmarks."""
        posterior, space = self.posterior, self.posterior.space
        fresh, loose = self._fresh_candidates(rng), self._loose_candidates()
        items = np.r_[space.landmarks[fresh], loose].astype(int)
        rows, chances = space.rows(items), posterior.chances_of(items)
        groups = posterior.evidence.groups(loose)
        chances[len(fresh) :] = posterior.loose_chances[np.searchsorted(posterior.loose, groups)]
        second, best = np.partition(chances, -2, axis=1)[:, -2:].T
        others, own = self._sway(rows)[0], _OWN * self.weights[rows]
        asked, is_loose = chances[:, 1:].max(axis=1), np.arange(len(items)) >= len(fresh)
        gains = others * np.where(is_loose, 4 * asked * (1 - asked), 1)
        gains += own * np.minimum(second, asked)
        full_gains = others * ((1 - best) / (second + 1e-6)).clip(1) ** 0.5 + own * (1 - best)
        return Placements(items, chances, gains, full_gains, is_loose)

    def most_doubted(self, count: int) -> list[int]:
        """The clusters about which a screenful of answers should tell most."""
        posterior = self.posterior
        news = self.best * (1 - self.best) * self._reach * self.is_fresh
        # Squares favour a few items that matter much over many that matter little.
        totals = np.bincount(self.top, news**2, 1 + len(posterior.heads))[1:]
        ranked = np.argsort(-totals, kind="stable")
        return ranked[posterior.junk[ranked] < 0.5][:count].tolist()

    def against(self, cluster: int, most: int) -> tuple[np.ndarray, np.ndarray, list[float]]:
        """The items most worth comparing with a cluster, picked greedily.

        Returns:
          The items, their chances of being in it, and what each gains after those before it.
        """
        asked = self.posterior.chances[:, 1 + cluster]
        guess = asked**2 * (1 - asked) * self._reach * self.is_fresh
        rows = np.argsort(-guess, kind="stable")[: min(_FRESH + _LOOSE, (guess > 0).sum())]
        asked, (moved, overlap) = asked[rows], self._sway(rows)
        news, doubt = asked * (1 - asked), self.second[rows] / (self.second + self.best)[rows]
        # A refusal by any but the likeliest cluster leaves the label as it was.
        own = np.where(self.top[rows] == 1 + cluster, self.second[rows], asked)
        own = _OWN * self.weights[rows] * own
        settles = np.minimum(news / (doubt * (1 - doubt) + 1e-9), 1) * np.minimum(2 * asked, 1)
        shared = settles * moved
        picked, gains = [], []
        for _ in range(min(most, len(rows))):
            picked.append(at := (own + shared).argmax())
            gains.append(own[at] + shared[at])
            shared, own[at] = shared * (1 - overlap[at]), -np.inf
        return self.posterior.space.landmarks[rows[picked]], asked[picked], gains

    def _sway(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the landmarks gain when each of c is placed, and (c, c) how far that overlaps."""
        kernel, regressed, count = self.posterior.space.kernel, self.posterior.regressed, len(rows)
        inputs = jax.device_put((pad(rows, _FRESH + _LOOSE), pad(self._stakes, len(kernel))))
        moved, overlap = jax.device_get(_sway(kernel, regressed.base, regressed.result, *inputs))
        return moved[:count], overlap[:count, :count]

    @cached
    def _stakes(self) -> np.ndarray:
        """(m,) what it is worth to be rid of the doubt about each landmark."""
        stakes = self.posterior.space.mass * self.weights * self.second * self.is_fresh
        return stakes.astype(np.float32)

    @cached
    def _reach(self) -> np.ndarray:
        """(m,) a cheap guess at those gains, from the neighbour graph."""
        space, nearest = self.posterior.space, self.posterior.regressed.nearest
        around = space.graph @ self._stakes
        unknown = np.sqrt(np.maximum(1 - nearest**2, 0.02))
        return unknown * (self._stakes + around + space.graph @ around)

    @cached
    def _median_size(self) -> float:
        return float(np.median(self.posterior.sizes)) + 1e-9

    def _fresh_candidates(self, rng: np.random.Generator) -> np.ndarray:
        # Chance spreads the candidates, which would otherwise crowd into one doubtful spot.
        guess = np.where(self.is_fresh, self._reach * rng.uniform(0.3, 1, len(self.top)), -1)
        return np.argsort(-guess)[: min(_FRESH, self.is_fresh.sum())]

    def _loose_candidates(self) -> np.ndarray:
        posterior = self.posterior
        chances = posterior.loose_chances
        doubt = np.minimum(np.partition(chances, -2, axis=1)[:, -2], chances[:, 1:].max(axis=1))
        doubt *= (1 + 2 * (chances[:, 0] > 0.5)) * posterior.evidence.sizes[posterior.loose] ** 0.5
        groups = posterior.loose[np.argsort(-doubt, kind="stable")[:_LOOSE]]
        return np.array([posterior.evidence.members[group][0] for group in groups], int)


@jax.jit
def _sway(
    kernel: jax.Array, base: Base, result: Regression, candidates: jax.Array, stakes: jax.Array
) -> tuple[jax.Array, jax.Array]:
    follows = influence(kernel, base, result, candidates)
    directions = follows / (jnp.linalg.norm(follows, axis=1, keepdims=True) + 1e-9)
    overlap = jnp.sqrt(matmul(directions, directions.T)).clip(max=1)
    return _FOLLOWERS * matmul(follows**_CLOSENESS, stakes), overlap
