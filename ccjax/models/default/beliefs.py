"""Each item's probable cluster, given a space and the answers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.base import blas
from ccjax.base.caching import cached
from ccjax.constraints import Answer, Constraints
from ccjax.geometry.padding import capacity, pad
from ccjax.models.default import merging
from ccjax.models.default.evidence import Evidence
from ccjax.models.default.hubs import deferring, find_hubs, guess_clusters, legible
from ccjax.models.default.posterior import infer
from ccjax.models.default.space import Space, vote

_SHARPNESS = 2.0
_FLOOR = 0.05
# Likeness says more once many placed items have shaped the clusters.
_MATURITY = 0.2
_SURE_ENOUGH = 0.7
# What a check is expected to say: it was asked because the matter is in doubt.
_CHECK_AGREEMENT = 0.8


class Fit(NamedTuple):
    """What a refit leaves behind.

    Attributes:
      space: the representatives and their similarities.
      seeds: the items that started or opened a cluster.
      order: all items but duplicates, in the run's random order.
      original: (n,) the first item identical to each item.
      rank: how many directions the kernel's factor was asked to keep.
    """

    space: Space
    seeds: Sequence[int]
    order: np.ndarray
    original: np.ndarray
    rank: int

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        arrays = {
            "seeds": np.array(self.seeds),
            "items": self.space.items,
            "rank": np.array(self.rank),
        }
        is_learned = self.space.kernel is not self.space.plain_kernel
        return arrays | {"metric": self.space.metric} if is_learned else arrays


class Beliefs:
    """A pure function of a `Fit` and the answers.

    Each cluster has a hub, an item whose must-link group is the cluster's known membership. For a
    while there may be more clusters than classes; `class_of` then joins the likeliest.

    Attributes:
      hubs: (g,) an item of each cluster.
      cluster_of: the cluster of each hub's group.
      guesses: where each other group that an answer mentions probably belongs.
      anchors: (a,) the rows of the representatives that the regression was given, ascending.
      targets: (a, g) what it was told about them.
      posterior: its result, padded.
      scores: (m, g) the posterior's scores, without padding.
      chances: (m, g) those scores as probabilities.
    """

    @blas.one_thread()
    def __init__(self, fit: Fit, constraints: Constraints, answers: Sequence[Answer]) -> None:
        self.fit, self.space, self.constraints = fit, fit.space, constraints
        self.evidence = Evidence(answers, constraints)
        seeds = legible(fit.seeds, fit.space, constraints, self.evidence.unsure)
        seeds = deferring(seeds, fit.space, constraints, self.evidence.certain)
        hubs = find_hubs(seeds, constraints)
        self.hubs = list(hubs.values())
        self.cluster_of = {group: cluster for cluster, group in enumerate(hubs)}
        self._regress(self.cluster_of)

        self.guesses, opened = guess_clusters(
            list(hubs), self.chances, self.space, constraints, self.evidence
        )
        self.cluster_of |= {group: len(hubs) + index for index, group in enumerate(opened)}
        self.hubs += opened
        if (telling := self._telling_guesses()) or opened:
            self._regress(self.cluster_of | telling)

    def members(self, item: int) -> Sequence[int]:
        """The items known to be the same as this one, itself included."""
        return self.constraints.groups.get(self.constraints.group_of(item), [item])

    @cached
    def known(self) -> np.ndarray:
        """(n,) the cluster that answers have put each item in, or -1."""
        known = np.full(len(self.space.row_of), -1, np.int32)
        items, clusters = self._items_in(self.cluster_of)
        known[items] = clusters
        return known

    @cached
    def likeliest(self) -> np.ndarray:
        """(m,) each representative's cluster."""
        clusters = self.scores.argmax(axis=1)
        items, placed = self._items_in(self._placed)
        rows = self.space.row_of[items]
        clusters[rows[rows >= 0]] = placed[rows >= 0]
        return clusters

    @cached
    def sizes(self) -> np.ndarray:
        """(g,) how many representatives each cluster has."""
        return np.maximum(np.bincount(self.likeliest, minlength=len(self.hubs)), 1)

    @cached
    def merge_chances(self) -> np.ndarray:
        """(g, g) the probability that two clusters are one class."""
        g, k, m = len(self.hubs), self.constraints.n_clusters, len(self.space)
        members = (self.likeliest == np.arange(g)[:, None]).astype(np.float32)
        sums = np.asarray(
            merging.sum_rows(
                pad(members, self.posterior.scores.shape[1], len(self.space.kernel)),
                self.space.factor,
            )
        )[:g]
        class_size = m / k if k else (self.sizes**2).sum() / m
        logits = merging.merge_logits(sums, self.sizes, class_size)
        logits *= (len(self.anchors) / g) ** _MATURITY

        votes = np.zeros((g + 1, g + 1))  # The last row and column collect unplaced items.
        np.add.at(votes, tuple(self.known[self.evidence.pairs].T), self.evidence.votes)
        refusals = np.maximum(-(votes + votes.T)[:g, :g], 0.01 * self._apart(self.cluster_of))
        n_merged = len(self.fit.seeds) - len(set(self.known[self.fit.seeds]))
        return merging.merge_chances(
            logits, refusals, self.evidence.error_rate, g - k if k else None, n_merged
        )

    @cached
    def class_of(self) -> np.ndarray:
        """(g,) the label of each cluster, once the likeliest pieces of one class are joined."""
        k = self.constraints.n_clusters
        if k and len(self.hubs) <= k:
            return np.arange(len(self.hubs))
        return merging.fuse(self.merge_chances, self._apart(self._placed), self.sizes, k)

    @property
    def n_clusters(self) -> int:
        return len(set(self.class_of))

    @cached
    def clusters(self) -> np.ndarray:
        """(n,) each item's likeliest cluster."""
        clusters = self.likeliest[self.space.row_of]
        outsiders, stand_ins = self.space.outsiders
        clusters[outsiders] = vote(stand_ins, self.likeliest, self.chances.max(axis=1))[0]
        items, placed = self._items_in(self._placed)
        clusters[items] = placed
        return clusters

    @property
    def sketch(self) -> tuple[np.ndarray, np.ndarray]:
        """The representatives and the items that answers mention, and their likeliest classes."""
        items, clusters = np.hstack(
            [self._items_in(self._placed), [self.space.items, self.likeliest]]
        )
        items, first = np.unique(items, return_index=True)
        return items, self.class_of[clusters[first]]

    @property
    def labels(self) -> np.ndarray:
        """(n,) each item's likeliest class."""
        return self.class_of[self.clusters]

    def chances_of(self, items: np.ndarray) -> np.ndarray:
        """(len(items), g) each item's chances, given the answers about it."""
        chances = self.chances[self.space.rows(items)]
        for row, group in zip(chances, map(self.constraints.group_of, items.tolist()), strict=True):
            if group in self.cluster_of:
                row[:] = np.arange(len(row)) == self.cluster_of[group]
            elif group in self.guesses:
                row[:] = pad(self.guesses[group].chances, len(row))
        return chances

    def chance_of_same(self, pairs: np.ndarray) -> np.ndarray:
        """(q,) the probability that the answer about each of `pairs` (q, 2) is "same"."""
        first, second = (self.chances_of(items) for items in pairs.T)
        chance = np.minimum((first * second).sum(axis=1), 1)
        a, b = self.known[pairs].T
        if (between_hubs := (a >= 0) & (b >= 0) & (a != b)).any():
            chance[between_hubs] = self.merge_chances[a, b][between_hubs]
        implied = np.array(
            [self.constraints.relation(*pair) is not None for pair in pairs.tolist()]
        )
        return np.where(implied, chance.clip(1 - _CHECK_AGREEMENT, _CHECK_AGREEMENT), chance)

    @property
    def _placed(self) -> dict[int, int]:
        return {group: guess.cluster for group, guess in self.guesses.items()} | self.cluster_of

    def _items_in(self, placed: Mapping[int, int]) -> np.ndarray:
        """(2, a) the items of some groups, and the clusters that those are placed in."""
        return np.array([(i, c) for group, c in placed.items() for i in self.members(group)]).T

    def _regress(self, placed: Mapping[int, int]) -> None:
        items, clusters = self._items_in(placed)
        # Others wait for a refit to give them rows: their nearest may be of another class.
        usable = (self.space.row_of[items] >= 0) | np.isin(items, self.hubs)
        self.anchors, slots = np.unique(self.space.rows(items[usable]), return_inverse=True)
        size = min(capacity(len(self.anchors), 128), len(self.space.kernel))
        targets = np.zeros((size, capacity(len(self.hubs), 16)), np.float32)
        np.add.at(targets, (slots, clusters[usable]), 1)
        targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1)
        self.targets = targets[: len(self.anchors), : len(self.hubs)]
        self.posterior = infer(
            self.space.kernel, self.space.factor, pad(self.anchors, size), targets
        )
        self.scores = np.asarray(self.posterior.scores)[: len(self.space), : len(self.hubs)]
        self.chances = as_chances(self.scores)

    def _telling_guesses(self) -> dict[int, int]:
        """The guesses that the regression can learn from: sure ones, which answers made so."""
        telling = {}
        for group, (cluster, chances) in self.guesses.items():
            rows = self.space.rows(self.members(group))
            unaided = pad(self.chances[rows[0]], len(chances))[cluster]
            if len(rows) == len(self.guesses) == 1:
                continue  # The item being placed: the next answer settles it.
            if chances[cluster] > _SURE_ENOUGH and (len(rows) > 1 or unaided < _SURE_ENOUGH):
                telling[group] = cluster
        return telling

    def _apart(self, placed: Mapping[int, int]) -> np.ndarray:
        """(g, g) whether two clusters hold groups that are known to differ."""
        apart = np.zeros((len(self.hubs),) * 2, bool)
        for group, cluster in placed.items():
            apart[cluster, [placed[r] for r in self.constraints.rivals(group) if r in placed]] = (
                True
            )
        return apart


def as_chances(scores: np.ndarray) -> np.ndarray:
    """Turns regression scores (..., g) into probabilities, none of them zero."""
    # Lower with many classes, whose floors would otherwise outweigh the likeliest.
    floor = _FLOOR * min(10 / scores.shape[-1], 1) ** 0.5
    weights = (np.maximum(scores, 0) + floor * np.exp(scores.clip(-5, 0))) ** _SHARPNESS
    return weights / weights.sum(axis=-1, keepdims=True)
