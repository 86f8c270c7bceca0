"""What a refit leaves behind."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ccjax.base.caching import Recent, cached
from ccjax.geometry.landmarks import closest
from ccjax.models.base import Parameters
from ccjax.models.default import merging
from ccjax.models.default.calibration import Calibration
from ccjax.models.default.pieces import Pieces
from ccjax.models.default.settings import Settings
from ccjax.models.default.space import Space, StandIns, indicator

_RECENT = 8


class Spread(NamedTuple):
    """How the landmarks lie among the pieces' centroids.

    Attributes:
      closeness: (p, m) the log ratio of the least squared distance to that from each centroid.
      remoteness: (m,) how far the least exceeds what is usual, as a log ratio.
      clumping: (m,) the log ratio of the least to that from the nearest neighbour.
    """

    closeness: np.ndarray
    remoteness: np.ndarray
    clumping: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """All that holds until the next refit.

    Attributes:
      order: all items but duplicates, in the run's random order.
      n_seen: how many "same" and "different" answers it has seen.
      overflow: the items that answers mention, but that found no room among the landmarks.
      recent: arrays on the device that the next answers are likely to need again.
    """

    settings: Settings
    space: Space
    pieces: Pieces
    order: np.ndarray
    calibration: Calibration
    n_seen: int
    overflow: np.ndarray
    recent: Recent = dataclasses.field(default_factory=lambda: Recent(_RECENT), init=False)

    @property
    def parameters(self) -> Parameters:
        metric = {} if self.space.metric is None else {"metric": self.space.metric}
        return metric | {
            "landmarks": self.space.landmarks,
            "pieces": self.pieces.of_landmark,
            "prototypes": self.pieces.prototypes,
            "calibration": self.calibration.log_likelihood,
            "n_seen": np.array(self.n_seen),
            "overflow": self.overflow,
        }

    @cached
    def summary(self) -> merging.Summary:
        return merging.summarise(self.space, self.pieces.of_landmark, len(self.pieces.prototypes))

    @cached
    def cohesion(self) -> float:
        """The share of the neighbour graph's weight that stays inside pieces."""
        return float(np.trace(self.summary.cut) / len(self.space))

    @cached
    def neighbours(self) -> np.ndarray:
        """(p, m) each piece's share of a landmark's edges."""
        members = indicator(self.pieces.of_landmark, len(self.pieces.prototypes))
        return (members @ self.space.graph).toarray() / self.space.degrees

    @cached
    def spread(self) -> Spread:
        points, piece_of = self.space.points, self.pieces.of_landmark
        members = indicator(piece_of, len(self.pieces.prototypes))
        sizes = np.maximum(members.sum(axis=1), 1)[:, None]
        centroids, energy = members @ points / sizes, (points**2).sum(axis=1)
        squared = (centroids**2).sum(axis=1, keepdims=True) + energy - 2 * centroids @ points.T
        squared, is_own = np.maximum(squared, 0), members.toarray() > 0
        usual = (squared[is_own].sum() + np.median(self.space.reach)) / ((sizes - 1).sum() + 1)
        # A centroid is nearer to its own members than to others of their kind.
        squared *= np.where(is_own, sizes / np.maximum(sizes - 1, 1), sizes / (sizes + 1))
        squared += np.float32(0.1 * usual)
        least = squared.min(axis=0)
        clumping = np.log(least / (self.space.gaps + 0.1 * usual))
        return Spread(np.log(least / squared), np.maximum(np.log(least / usual), 0), clumping)

    @cached
    def voters(self) -> np.ndarray:
        """The items whose labels all others take a vote of: the landmarks and the overflow.

        A landmark gives way to an overflowing item if that is nearer than any other landmark, as
        the regression knows nothing of it.
        """
        space = self.space
        if not len(self.overflow):
            return space.landmarks
        gaps = closest(space.located, space.embed(space.features[self.overflow]))[0]
        stays = gaps > 2 * space.gaps * space.located.var(axis=0).sum()
        return np.r_[space.landmarks[stays], self.overflow]

    @cached
    def electorate(self) -> tuple[np.ndarray, StandIns]:
        """The items that are not voters, or copies of one, and their stand-ins."""
        rows = self.space.row_of[self.voters]
        items = np.flatnonzero(~np.isin(self.space.row_of, rows[rows >= 0]))
        return items, self.stand_ins(self.space.features, items)

    def stand_ins(self, features: np.ndarray, which: np.ndarray) -> StandIns:
        """The places in `voters` of those that speak for `features[which]`."""
        return self.space.stand_ins(features, which, self._located_voters)

    @cached
    def _located_voters(self) -> np.ndarray:
        space = self.space
        return space.embed(space.features[self.voters]) if len(self.overflow) else space.located
