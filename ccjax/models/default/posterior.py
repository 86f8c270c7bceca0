"""Each item's probable kind, given a fit and the answers."""

from typing import NamedTuple

import jax
import numpy as np
from scipy import special

from ccjax.base import blas
from ccjax.base.caching import cached
from ccjax.constraints import Log
from ccjax.geometry.padding import pad, snug_capacity
from ccjax.models.default import labelling, regression
from ccjax.models.default.calibration import junk_chances
from ccjax.models.default.clusters import Clusters
from ccjax.models.default.evidence import Evidence
from ccjax.models.default.fit import Fit
from ccjax.models.default.space import indicator

# A multinomial regression on `Signs`, fitted as in experiments/calibration.py.
WEIGHTS = np.array([0.67, -0.35, 1.95, -0.44, -0.55, -3.1, -0.46, -1.1, -0.6, 1.1])
# The noise of an anchor whose cluster is wholly in doubt.
_DOUBT_NOISE = 1.0
_MOST_ANCHORS = 1536
# The base comes in steps of this size, and is not worth its compilation below two of them.
_BASE_STEP = 128
_SWEEPS = 3
# Past this log ratio of anchors, a cluster with few would win items for which it has no score.
_MOST_CROWDING = 3.0
# Among many clusters an item cannot be tried against all, so a lower chance opens a new one. That
# errs on the early side, as a needless cluster is soon merged and a missing one is seldom found.
_OPENING, _OPENING_RANGE = 1.6, (0.27, 0.55)
# So do this many refusals, if the item's chances are still spread over more clusters than that,
# and too many are left to try.
_HOPELESS, _TOO_MANY = 3, 15
# Junk lies anywhere, so it takes this many such items for their neighbours to follow in full.
_MUCH_JUNK = 60
_DEPENDENCE = 0.25
# Until a refit has learned from questions, few anchors trace a piece, so its members stick to it.
_LOYALTY = 2.5
# What a witness is expected to say: it was called because the matter is in doubt.
_WITNESS_AGREEMENT = 0.8
_INDIRECT = 0.5


class Regressed(NamedTuple):
    """A regression with its inputs.

    Attributes:
      items: (a,) the anchors.
      chances: (m, 1 + g) each landmark's: of a kind that has no cluster, and of each cluster.
      left_out: (a, 1 + g) the same for each anchor, had nothing been said about it or its group.
    """

    items: np.ndarray
    base: regression.Base
    anchors: regression.Anchors
    result: regression.Regression
    chances: np.ndarray
    left_out: np.ndarray


class Signs(NamedTuple):
    """What `WEIGHTS` weigh, in their order.

    Attributes:
      many: multiplies the logarithm of a score, which tells more among many clusters.
      closeness: (g, m) to each cluster's nearest centroid.
      factors: three that multiply it.
      crowding: (g,) the logarithm of each cluster's anchors, which raise its scores everywhere.
      novelty: (m, 5) signs of a kind that has no cluster. Answers make those rarer.
    """

    many: float
    closeness: np.ndarray
    factors: tuple[float, float, float]
    crowding: np.ndarray
    novelty: np.ndarray


class Posterior:
    """A pure function of a fit and a log.

    A must-link group is *tied* if it holds a prototype, and otherwise *loose*. A loose group that
    may well be of a new kind opens a cluster, after those that the pieces form. Items
    named as junk form one more. Column 0 of all chances is for a kind that has no cluster, or none.

    Attributes:
      cluster_of: (u,) the cluster that each group is tied to or has opened, or -1.
      heads: (g,) the group that leads each cluster.
      junk: (g,) the probability that a cluster's head is of no kind.
      loose: (l,) the loose groups, those that have opened a cluster included.
      likelihoods: (l, 1 + g) of the answers about them.
      loose_chances: (l, 1 + g) their chances, leaving out any cluster that they opened.
      merge_chances: (g, g) the probability that two clusters are one class.
    """

    @blas.one_thread()
    def __init__(self, fit: Fit, log: Log) -> None:
        self.fit, self.space = fit, fit.space
        self.evidence = evidence = Evidence(log)
        strays = np.array([evidence.group(item) for item in log.junk], int)
        self.clusters = clusters = Clusters(fit, evidence)
        self.cluster_of = np.full(len(evidence.members), -1)
        self.cluster_of[clusters.nodes] = clusters.of_node
        self.heads = clusters.nodes[clusters.leaders]
        if len(strays := strays[self.cluster_of[strays] < 0]):
            self.cluster_of[strays], self.heads = len(self.heads), np.r_[self.heads, strays[0]]
        self.loose = np.flatnonzero(self.cluster_of < 0)
        self.merge_chances = pad(clusters.chances, len(self.heads), len(self.heads))

        self.junk = np.zeros(len(self.heads), np.float32)
        self.regressed = self._regress(np.zeros((0, len(self.heads))))
        self.loose_chances = self._weigh(self._priors())
        n_before = len(self.heads)
        if len(self.loose):
            self.regressed = self._regress(self._open())
        self.junk = self._junk_chances()
        self.loose_chances = self._weigh(self._priors())
        opened = self.loose_chances[np.searchsorted(self.loose, self.heads[n_before:]), 1:]
        self.merge_chances[n_before:], self.merge_chances[:, n_before:] = opened, opened.T
        self.merge_chances = np.minimum(self.merge_chances, self.merge_chances.T)

    @property
    def surprise(self) -> float:
        """Multiplies the odds of a new kind for the items asked about, on which it was learned."""
        return float(np.exp(max(self.fit.calibration.novelty, 0)))

    @cached
    def fallbacks(self) -> dict[int, int]:
        """For each cluster that nothing bears out but its refusals, the likeliest other."""
        opened = np.flatnonzero((self.cluster_of[self.loose] >= 0) & ~self.is_kind[self.loose])
        opened = opened[self.loose_chances[opened, 0] < _OPENING_RANGE[0]]
        others = self.loose_chances[opened, 1 : 1 + len(self.clusters)].argmax(axis=1)
        return dict(zip(self.cluster_of[self.loose[opened]].tolist(), others.tolist(), strict=True))

    @cached
    def group_chances(self) -> np.ndarray:
        """(u, 1 + g) each group's chances."""
        chances = np.zeros((len(self.cluster_of), 1 + len(self.heads)), np.float32)
        chances[self.loose] = self.loose_chances
        placed = np.flatnonzero(self.cluster_of >= 0)
        chances[placed] = 0
        chances[placed, 1 + self.cluster_of[placed]] = 1
        return chances

    @cached
    def is_kind(self) -> np.ndarray:
        """(u,) whether a group cannot be junk, as it has two members or a name."""
        evidence = self.evidence
        is_kind = (evidence.sizes > 1) | evidence.is_firm
        is_kind[evidence.groups(evidence.log.labelled_items.named)] = True
        is_kind[evidence.groups(np.array(evidence.log.junk, int))] = False
        return is_kind

    @cached
    def mentioned(self) -> tuple[np.ndarray, np.ndarray]:
        """The items of all groups, and the group of each."""
        return self.evidence.items_of(np.arange(len(self.cluster_of)))

    @cached
    def chances(self) -> np.ndarray:
        """(m, 1 + g) each landmark's chances, given the answers about it."""
        chances = self._less_junk(self.regressed.chances)
        items, groups = self.mentioned
        rows = self.space.row_of[items]
        chances[rows[rows >= 0]] = self.group_chances[groups[rows >= 0]]
        return chances

    @cached
    def sizes(self) -> np.ndarray:
        """(g,) about how many items each cluster has."""
        return np.bincount(self.chances.argmax(axis=1), self.space.mass, 1 + len(self.heads))[1:]

    @cached
    def unseen(self) -> float:
        """The probability that an item that no answer mentions is of a kind that has no cluster."""
        is_fresh = self.evidence.groups(self.space.landmarks) < 0
        return float(
            self.regressed.chances[:, 0] * is_fresh @ self.space.mass / self.space.mass.sum()
        )

    @cached
    def sketch(self) -> labelling.Sketch:
        return labelling.sketch(self)

    @cached
    def labels(self) -> np.ndarray:
        """(n,) each item's likeliest class, or -1."""
        return labelling.extend(self.fit, self.sketch)

    @cached
    def prototypes(self) -> list[int]:
        """An item of each piece, and of each cluster that has been opened."""
        opened = self.heads[len(self.clusters) :].tolist()
        return [*self.clusters.prototypes.tolist(), *(self.evidence.members[u][0] for u in opened)]

    def chances_of(self, items: np.ndarray) -> np.ndarray:
        """(len(items), 1 + g) any items' chances."""
        chances, groups = self.chances[self.space.rows(items)], self.evidence.groups(items)
        chances[groups >= 0] = self.group_chances[groups[groups >= 0]]
        return chances

    def chance_of_same(self, pairs: np.ndarray) -> np.ndarray:
        """(q,) the probability that the answer about each of `pairs` (q, 2) is "same"."""
        first, second = (self.chances_of(items)[:, 1:] for items in pairs.T)
        groups = self.evidence.groups(pairs)
        is_placed = ((groups >= 0) & (self.cluster_of[groups] >= 0)).all(axis=1)
        indirect = (first @ self.merge_chances * second).sum(axis=1)
        chance = (first * second).sum(axis=1) + np.where(is_placed, 1, _INDIRECT) * indirect
        nodes = self.clusters.nodes
        merges = {
            frozenset(nodes[[merge.kept, merge.gone]].tolist()): merge.chance
            for merge in self.clusters.merges
        }
        chance[is_placed] = [
            merges.get(frozenset(ends), otherwise)
            for ends, otherwise in zip(groups[is_placed].tolist(), chance[is_placed], strict=True)
        ]
        relation = self.evidence.constraints.relation
        is_implied = np.array([relation(*pair) is not None for pair in pairs.tolist()], bool)
        chance[is_implied] = chance[is_implied].clip(1 - _WITNESS_AGREEMENT, _WITNESS_AGREEMENT)
        return chance.astype(float).clip(1e-4, 1 - 1e-4)

    def signs(self, anchors: regression.Anchors) -> Signs:
        """What tells an item's cluster, besides its scores."""
        spread, of_piece, count = self.fit.spread, self.clusters.of_piece, len(self.clusters)
        firsts = np.unique(of_piece, return_index=True)[1]
        closeness = spread.closeness[firsts]
        for piece in np.setdiff1d(np.arange(len(of_piece)), firsts).tolist():
            row = closeness[of_piece[piece]]
            np.maximum(row, spread.closeness[piece], out=row)
        many, maturity = (
            np.log(count + 1),
            np.log(np.sum(anchors.targets.any(axis=1)) / len(self.heads)),
        )
        novelty = np.broadcast_arrays(
            1, np.log(count), maturity, spread.clumping, spread.remoteness
        )
        crowding = np.log(np.sum(anchors.targets, axis=0)[: len(self.heads)] + 0.5)
        crowding = np.maximum(crowding, crowding.max() - _MOST_CROWDING)
        return Signs(
            many, closeness, (1, self.fit.cohesion, many), crowding, np.stack(novelty, axis=1)
        )

    def _regress(self, guesses: np.ndarray) -> Regressed:
        """Regresses on the placed groups, and on the loose ones if `guesses` (l, g) are given."""
        targets = np.zeros((len(self.cluster_of), len(self.heads)), np.float32)
        targets[self.loose[: len(guesses)]] = guesses
        is_placed = self.cluster_of >= 0
        targets[is_placed] = 0
        targets[is_placed, self.cluster_of[is_placed]] = 1
        certainty = (targets**2).sum(axis=1)

        # Other items wait for a refit to give them rows, as their nearest may be of another kind.
        items, groups = self.mentioned
        is_head = np.isin(np.arange(len(items)), np.searchsorted(groups, self.heads))
        usable = ((self.space.row_of[items] >= 0) | is_head) & (certainty[groups] > 0)
        merit = 4 * is_head + is_placed[groups] + certainty[groups] + ~self._was_placed[items]
        merit[self._base] = np.inf
        count = min(usable.sum(), max(_MOST_ANCHORS, 2 * len(self.heads) + len(self._base)))
        chosen = np.argsort(np.where(usable, -merit, 1), kind="stable")[len(self._base) : count]
        chosen = np.r_[self._base, np.sort(chosen)]
        items, groups = items[chosen], groups[chosen]

        # Both passes get one size, and a loose group is left out as a whole.
        first, rows = len(self._base), self.space.rows(items)
        size = snug_capacity(max(count, min(len(usable), _MOST_ANCHORS)) - first, 128)
        rest = groups[first:]
        together = np.where(
            np.isin(rest, self.loose), rest.searchsorted(rest), np.arange(len(rest))
        )
        anchors = regression.Anchors(
            pad(rows, first + size),
            pad(targets[groups], first + size, snug_capacity(len(self.heads), 32)),
            pad(regression.NOISE + _DOUBT_NOISE * (1 - certainty[rest]), size),
            pad(together, size, fill=-1),
        )
        base, inputs = self.fit.base(rows[:first]), jax.device_put((anchors, self._link(anchors)))
        result = regression.regress(self.space.kernel, base, *inputs)
        chances = jax.device_get(result.chances)[:, : 1 + len(self.heads)]
        left_out = chances[len(self.space.kernel) :][:count]
        return Regressed(items, base, anchors, result, chances[: len(self.space)], left_out)

    @cached
    def _was_placed(self) -> np.ndarray:
        """(n,) whether an item is in a "same" that the fit has seen."""
        evidence, n_seen = self.evidence, self.fit.n_seen
        was_placed = np.zeros(evidence.log.n_items, bool)
        was_placed[evidence.pairs[:n_seen][evidence.same[:n_seen]]] = True
        return was_placed

    @cached
    def _base(self) -> np.ndarray:
        """The places in `mentioned` of the anchors that stay as they are until the next refit."""
        items, groups = self.mentioned
        rows = self.space.row_of[items]
        at = np.flatnonzero(self._was_placed[items] & (rows >= 0) & ~np.isin(groups, self.loose))
        n_steps = min(len(at), _MOST_ANCHORS - _BASE_STEP) // _BASE_STEP
        return at[np.lexsort((items[at], rows[at]))[: _BASE_STEP * n_steps * (n_steps > 1)]]

    def _link(self, anchors: regression.Anchors) -> regression.Link:
        signs, calibration = self.signs(anchors), self.fit.calibration
        slope, *centroids, crowding = calibration.sharpness * WEIGHTS[:5]
        novelty = signs.novelty @ (calibration.sharpness * WEIGHTS[5:]) + min(
            calibration.novelty, 0
        )
        closeness = signs.closeness * np.float32(np.dot(centroids, signs.factors))
        if self.evidence.certain[: self.fit.n_seen].all():
            members = indicator(self.clusters.of_piece, len(self.clusters))
            closeness += np.float32(_LOYALTY * self.fit.cohesion**2) * (
                members @ self.fit.neighbours
            )
        offsets = crowding * signs.crowding
        if junk := self.evidence.log.junk:
            offsets[self.cluster_of[self.evidence.group(junk[0])]] += np.log(
                min(len(junk) / _MUCH_JUNK, 1)
            )
        width, height = anchors.targets.shape[1], len(self.space.kernel)
        return regression.Link(
            np.float32(slope * signs.many),
            pad(closeness, width, height),
            pad(offsets.astype(np.float32), width, fill=-np.inf),
            pad(novelty.astype(np.float32), height),
        )

    def _priors(self) -> np.ndarray:
        """(l, 1 + g) the loose groups' chances, from where their members lie."""
        items, places = self.evidence.items_of(self.loose)
        chances, anchors = self.regressed.chances[self.space.rows(items)], self.regressed.items
        _, here, there = np.intersect1d(items, anchors, return_indices=True)
        chances[here] = self.regressed.left_out[there]
        # Members tend to lie together, so they are not independent witnesses.
        logs = indicator(places, len(self.loose)) @ np.log(chances + 1e-30)
        logs /= (self.evidence.sizes[self.loose, None] ** _DEPENDENCE).astype(np.float32)
        logs[:, 0] += np.log(self.surprise)
        opened = np.flatnonzero(self.cluster_of[self.loose] >= 0)
        logs[opened, 1 + self.cluster_of[self.loose[opened]]] = -np.inf
        self.priors = special.softmax(logs, axis=1) if len(logs) else logs
        return self._less_junk(self.priors)

    def _weigh(self, priors: np.ndarray) -> np.ndarray:
        """(l, 1 + g) the loose groups' chances, given their answers.

        A refusal by a cluster also counts against that cluster's likes. Refusals among loose groups
        are weighed by mean field.
        """
        evidence, count = self.evidence, len(self.heads)
        said = evidence.said[self.loose]
        logs = (said @ indicator(self.cluster_of, count).T).toarray()
        refused = logs < 0
        logs += np.where(refused, 0, refused @ np.log1p(-0.99 * self.merge_chances))
        logs = np.c_[np.zeros(len(logs), np.float32), logs.clip(-60, 20)]
        is_open = self.cluster_of[self.loose] < 0
        rivals = (said[:, self.loose] < 0).astype(np.float32) * is_open
        self.likelihoods, chances = np.exp(logs), np.zeros_like(priors)
        for sweep in range(1 + _SWEEPS * bool(rivals.count_nonzero())):
            if sweep:
                taken = np.log1p((evidence.error_rate - 1) * np.minimum(chances, 1))
                taken[:, 0] = 0
                self.likelihoods = np.exp(logs + rivals @ taken)
            fresh = priors * self.likelihoods.astype(float) + 1e-200
            chances += (fresh / fresh.sum(axis=1, keepdims=True) - chances) / (1 + (sweep > 1))
        return chances

    def _open(self) -> np.ndarray:
        """Opens clusters for loose groups, and returns (l, g) guesses for the others."""
        evidence, chances = self.evidence, self.loose_chances
        is_full = len(self.clusters) >= (evidence.log.n_clusters or np.inf)
        least = np.inf if is_full else _OPENING / len(self.clusters) ** 0.5
        spread = chances[:, 1:].sum(axis=1) ** 2 / ((chances[:, 1:] ** 2).sum(axis=1) + 1e-30)
        n_refusals = np.diff(evidence.barred.indptr)[self.loose]
        opens = chances[:, 0] > np.clip(least, *_OPENING_RANGE)
        opens |= (n_refusals >= _HOPELESS) & (spread > _HOPELESS) & (len(self.clusters) > _TOO_MANY)
        # A group that was formed on purpose stays where it lies, or else stands by itself.
        firm = np.flatnonzero(evidence.is_firm[self.loose])
        placed = self.cluster_of.copy()
        merit = evidence.sizes[self.loose[firm]] + self.priors[firm, 1:].max(axis=1)
        for at in firm[np.argsort(-merit, kind="stable")].tolist():
            group, cluster = self.loose[at], self.priors[at, 1:].argmax()
            opens[at] = cluster in placed[evidence.barred[[group]].indices]
            if not opens[at]:
                placed[group], chances[at] = cluster, np.arange(chances.shape[1]) == 1 + cluster
        self.cluster_of[self.loose[opens]] = len(self.heads) + np.arange(opens.sum())
        self.heads = np.r_[self.heads, self.loose[opens]]
        self.merge_chances = pad(self.merge_chances, len(self.heads), len(self.heads))
        return pad(chances[:, 1:], len(chances), len(self.heads))

    def _junk_chances(self) -> np.ndarray:
        evidence = self.evidence
        n_kinds = indicator(self.cluster_of, len(self.heads)) @ self.is_kind
        is_named = np.isin(self.fit.pieces.prototypes, evidence.log.junk)
        n_named = np.bincount(self.clusters.of_piece, is_named, len(self.heads))
        chances = junk_chances(evidence, self.heads, n_kinds > 0, n_named)
        chances[np.isin(self.heads, evidence.groups(np.array(evidence.log.junk, int)))] = 1
        return chances

    def _less_junk(self, chances: np.ndarray) -> np.ndarray:
        """To be like an item of no kind is to be of none."""
        result = chances * np.r_[np.float32(1), 1 - self.junk]
        result[:, 0] += chances[:, 1:] @ self.junk
        return result
