"""Each item's probable kind, given a fit and the answers."""

import numpy as np
from scipy import sparse, special

from ccjax.base import blas
from ccjax.base.caching import cached
from ccjax.constraints import Log
from ccjax.geometry.padding import pad
from ccjax.models.default import labelling
from ccjax.models.default.anchoring import Anchoring
from ccjax.models.default.calibration import junk_chances
from ccjax.models.default.clusters import Clusters
from ccjax.models.default.evidence import Evidence
from ccjax.models.default.fit import Fit

_SWEEPS = 3
# Among many clusters an item cannot be tried against all, so a lower chance opens a new one. That
# errs on the early side, as a needless cluster is soon merged and a missing one is seldom found.
_OPENING, _OPENING_RANGE = 1.6, (0.27, 0.55)
# So do this many refusals, if the item's chances are still spread over more clusters than that,
# and too many are left to try.
_HOPELESS, _TOO_MANY = 3, 15
_DEPENDENCE = 0.25
# What a witness is expected to say: it was called because the matter is in doubt.
_WITNESS_AGREEMENT = 0.8
_INDIRECT = 0.5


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
      is_loyal: whether the fit has seen no answer to a question.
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

        self.is_loyal = bool(evidence.certain[: fit.n_seen].all())

        anchoring, n_before = Anchoring(self), len(self.heads)
        self.regressed, self.junk = anchoring.regress(), np.zeros(n_before, np.float32)
        if len(self.loose):
            self.loose_chances = self._weigh(self._priors())
            self.regressed = anchoring.regress(self._open())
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

    def _priors(self) -> np.ndarray:
        """(l, 1 + g) the loose groups' chances, from where their members lie."""
        items, places = self.evidence.items_of(self.loose)
        chances, anchors = self.regressed.chances[self.space.rows(items)], self.regressed.items
        order = anchors.argsort()
        there = order[anchors.searchsorted(items, sorter=order) % len(order)]
        here = anchors[there] == items
        chances[here] = self.regressed.left_out[there[here]]
        # Members tend to lie together, so they are not independent witnesses.
        logs = np.add.reduceat(np.log(chances + 1e-30), np.flatnonzero(np.diff(places, prepend=-1)))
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
        logs = evidence.between(
            evidence.said, self._loose_at, self.cluster_of, (len(priors), count)
        )
        refused = logs < 0
        logs += np.where(refused, 0, refused @ np.log1p(-0.99 * self.merge_chances))
        logs = np.c_[np.zeros(len(logs), np.float32), logs.clip(-60, 20)]
        rivals = self._rivals()
        self.likelihoods, chances = np.exp(logs), np.zeros_like(priors)
        for sweep in range(1 if rivals is None else 1 + _SWEEPS):
            if sweep:
                taken = np.log1p((evidence.error_rate - 1) * np.minimum(chances, 1))
                taken[:, 0] = 0
                self.likelihoods = np.exp(logs + rivals @ taken)
            fresh = priors * self.likelihoods.astype(float) + 1e-200
            chances += (fresh / fresh.sum(axis=1, keepdims=True) - chances) / (1 + (sweep > 1))
        return chances

    def _rivals(self) -> sparse.csr_array | None:
        """(l, l) which of the groups that have no cluster each loose one was refused by, if any."""
        a, b = self.evidence.edges
        at = np.flatnonzero((self._loose_at[a] >= 0) & (self.cluster_of[b] < 0))
        if not len(at):
            return None
        said = self.evidence.said[at], (self._loose_at[a[at]], self._loose_at[b[at]])
        return (sparse.csr_array(said, (len(self.loose),) * 2) < 0).astype(np.float32)

    @cached
    def _loose_at(self) -> np.ndarray:
        """(u,) each group's place in `loose`, or -1."""
        return self.evidence.places(self.loose)

    def _open(self) -> np.ndarray:
        """Opens clusters for loose groups, and returns (l, g) guesses for the others."""
        evidence, chances = self.evidence, self.loose_chances
        is_full = len(self.clusters) >= (evidence.log.n_clusters or np.inf)
        least = np.inf if is_full else _OPENING / len(self.clusters) ** 0.5
        spread = chances[:, 1:].sum(axis=1) ** 2 / ((chances[:, 1:] ** 2).sum(axis=1) + 1e-30)
        n_refusals = evidence.n_refusals[self.loose]
        opens = chances[:, 0] > np.clip(least, *_OPENING_RANGE)
        opens |= (n_refusals >= _HOPELESS) & (spread > _HOPELESS) & (len(self.clusters) > _TOO_MANY)
        # A group that was formed on purpose stays where it lies, or else stands by itself.
        firm = np.flatnonzero(evidence.is_firm[self.loose])
        placed = self.cluster_of.copy()
        merit = evidence.sizes[self.loose[firm]] + self.priors[firm, 1:].max(axis=1)
        for at in firm[np.argsort(-merit, kind="stable")].tolist():
            group, cluster = self.loose[at], self.priors[at, 1:].argmax()
            opens[at] = cluster in placed[evidence.rivals(group)]
            if not opens[at]:
                placed[group], chances[at] = cluster, np.arange(chances.shape[1]) == 1 + cluster
        self.cluster_of[self.loose[opens]] = len(self.heads) + np.arange(opens.sum())
        self.heads = np.r_[self.heads, self.loose[opens]]
        self.merge_chances = pad(self.merge_chances, len(self.heads), len(self.heads))
        return pad(chances[:, 1:], len(chances), len(self.heads))

    def _junk_chances(self) -> np.ndarray:
        evidence = self.evidence
        n_heads, junk = len(self.heads), np.array(evidence.log.junk, int)
        n_kinds = np.bincount(self.cluster_of + 1, self.is_kind, 1 + n_heads)[1:]
        is_named = np.isin(self.fit.pieces.prototypes, junk)
        n_named = np.bincount(self.clusters.of_piece, is_named, n_heads)
        chances = junk_chances(evidence, self.heads, n_kinds > 0, n_named)
        chances[np.isin(self.heads, evidence.groups(junk))] = 1
        return chances

    def _less_junk(self, chances: np.ndarray) -> np.ndarray:
        """To be like an item of no kind is to be of none."""
        result = chances * np.r_[np.float32(1), 1 - self.junk]
        result[:, 0] += chances[:, 1:] @ self.junk
        return result
