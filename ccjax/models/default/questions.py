"""Which pair to ask about: the one that is expected to put the most items right."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.base.caching import cached
from ccjax.models.default.evidence import MERGE, PLACE, WITNESS
from ccjax.models.default.gains import Gains, Placements
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.witnesses import Suspects
from ccjax.state import Question

# An item that was refused teaches more than its own gain shows, as it lies where the model errs.
_PERSISTENCE = 3.5
# Below this doubt, what follows from earlier answers is not asked again.
_LEAST_DOUBT = 0.005
_LARGE_SHARE, _USUAL_SIZE = 0.02, 1.4
_MOST_UNSURE = 2
_PARTNERS, _TRIED_CLUSTERS, _MOST_MEMBERS = 3, 3, 256
_LEADER_BONUS = 0.1
_RARE_KIND = 0.5
# Small chances of a merge are too high, as those that were real have been found by then.
CAUTION = 1.1
# How often a cluster is a part of another all the same, per unit of the items' mean doubt.
# That doubt counts as a little more than it is.
_HIDDEN, _ALWAYS = 0.3, 0.1
# What is left of that once the clusters are no more than a told count.
_IDLE = 0.15


class Matter(NamedTuple):
    """Questions that would each settle one matter, and what that is expected to gain."""

    gain: float
    questions: Iterable[Question]


class Agenda:
    """The matters that a posterior leaves open."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self.posterior, self.evidence, self._rng = posterior, posterior.evidence, rng
        self.gains = Gains(posterior)

    @cached
    def placements(self) -> Placements:
        return self.gains.placements(self._rng)

    def pairs(self) -> Iterator[Matter]:
        """Placements of items, merges of clusters and witnesses, the best first; then the rest."""
        kinds = self._placing, self._exploring, self._confirming, self._merging, self._witnessing
        yield from heapq.merge(*(kind() for kind in kinds), key=lambda matter: -matter.gain)
        order, space = self.posterior.fit.order, self.posterior.space
        rest = np.r_[space.landmarks[np.argsort(self.gains.best)], order[space.row_of[order] < 0]]
        for item in map(int, rest):
            yield Matter(0, self._place(item, len(self.posterior.heads)))

    def twins(self) -> Iterator[Question]:
        """Compares large clusters that have any chance of being one class, the likeliest first.

        Two that would together be of a usual size have one, wherever they lie.
        """
        posterior, sizes = self.posterior, self.posterior.sizes
        if len(posterior.clusters) <= (self.evidence.log.n_clusters or 0):
            return  # Another two classes would then share a cluster, and spot checks see that.
        a, b = np.triu_indices(len(posterior.clusters), 1)
        chances, total = posterior.merge_chances[a, b], posterior.space.mass.sum()
        usual = sizes @ sizes / total
        is_open = posterior.clusters.summary.barred[a, b] == 0
        is_odd = is_open & (sizes[a] + sizes[b] < _USUAL_SIZE * usual)
        shares = np.minimum(sizes[a], sizes[b]) / total
        is_likely = (shares > 2 * _LARGE_SHARE) & (chances > _LEAST_DOUBT / 2)
        suspects = np.flatnonzero(is_likely | (is_odd & (shares > _LARGE_SHARE)))
        for at in suspects[np.argsort(-chances[suspects], kind="stable")]:
            yield from self._compare(*posterior.heads[[a[at], b[at]]])

    def partners(self, group: int) -> list[int]:
        """The members that answers vouch for most."""
        return self._most_trusted(self.evidence.members[group])

    def nearest_group(self, item: int, cluster: int) -> int:
        """The group of a cluster that holds the anchor most like an item."""
        posterior, space = self.posterior, self.posterior.space
        groups = np.flatnonzero(posterior.cluster_of == cluster)
        if len(groups) == 1:
            return int(groups[0])
        likeness = space.likeness(space.rows([item])[0])
        merit = [
            likeness[space.rows(self.evidence.members[u][:_MOST_MEMBERS])].max() for u in groups
        ]
        return int(groups[np.argmax(merit + _LEADER_BONUS * (groups == posterior.heads[cluster]))])

    def _placing(self) -> list[Matter]:
        posterior, found = self.posterior, self.placements
        gains = found.gains * np.where(found.is_loose, _PERSISTENCE, 1)
        groups = self.evidence.groups(found.items)
        opened = np.where(groups >= 0, posterior.cluster_of[groups], -1)
        asked, stakes = found.chances[:, 1:].max(axis=1), self.gains.of_set(posterior.sizes[opened])
        merge_gains = posterior.fit.settings.merge_weight * asked * (1 - asked) * stakes
        gains = np.where(opened >= 0, merge_gains, gains).tolist()
        matters = (
            Matter(gain, self._place(item, _TRIED_CLUSTERS))
            for gain, item in zip(gains, found.items.tolist(), strict=True)
        )
        return _ranked(matters)

    def _exploring(self) -> list[Matter]:
        """Places items with extreme values. The regression cannot see those, or such rare kinds."""
        posterior, space = self.posterior, self.posterior.space
        rows = np.flatnonzero(space.is_far)
        groups = self.evidence.groups(space.landmarks[rows])
        is_placed = (groups >= 0) & (posterior.cluster_of[groups] >= 0)
        likeness = [np.zeros(len(rows)), *(space.likeness(row)[rows] for row in rows[is_placed])]
        unlike = 1 - np.max(likeness, axis=0)
        # The more have been placed, the rarer such kinds evidently are.
        gains = _RARE_KIND * self.gains.mean_size / (2 + is_placed.sum())
        gains = gains * np.where(groups >= 0, _PERSISTENCE, unlike.clip(0) ** 0.5)[~is_placed]
        items = space.landmarks[rows[~is_placed]].tolist()
        return _ranked(
            Matter(gain, self._place(item, _TRIED_CLUSTERS))
            for gain, item in zip(gains, items, strict=True)
        )

    def _place(self, item: int, n_tried: int) -> Iterator[Question]:
        """Compares an item with its likeliest clusters."""
        posterior, evidence = self.posterior, self.evidence
        group, chances = (
            int(evidence.groups(np.array(item))),
            posterior.chances_of(np.array([item]))[0],
        )
        if evidence.unsure[item] >= _MOST_UNSURE or (group >= 0 and group not in posterior.loose):
            return
        if group >= 0:
            chances = posterior.loose_chances[np.searchsorted(posterior.loose, group)]
        chances = chances[1:]
        these = self.partners(group) if group >= 0 else [item]
        merit = chances + (chances @ posterior.merge_chances) / 4 * (chances > _LEAST_DOUBT)
        for cluster in np.argsort(-merit, kind="stable")[:n_tried].tolist():
            other = self.nearest_group(item, cluster)
            if other == group or posterior.junk[cluster] == 1:
                continue
            if group < 0 or other not in evidence.rivals(group):
                yield from _across(these, self.partners(other), PLACE)
            elif chances[cluster] > _LEAST_DOUBT:
                yield from _across(these, [*self.partners(other), *self._typical(other)], WITNESS)

    def _confirming(self) -> list[Matter]:
        """Tests the merges that the model has made by itself."""
        clusters, space = self.posterior.clusters, self.posterior.space
        matters = []
        for merge in clusters.merges:
            stake = self.gains.of_set(merge.size * space.mass.mean())
            gain = self.posterior.fit.settings.merge_weight * (1 - merge.chance) * stake
            matters.append(
                Matter(float(gain), self._compare(*clusters.nodes[[merge.kept, merge.gone]]))
            )
        return _ranked(matters)

    def _merging(self) -> Iterator[Matter]:
        """Compares two clusters that may be one class."""
        posterior = self.posterior
        a, b = np.triu_indices(len(posterior.clusters), 1)
        chances = posterior.merge_chances[a, b]
        stakes = self.gains.of_set(np.minimum(posterior.sizes[a], posterior.sizes[b]))
        # Where classes overlap, the metric learns to part the pieces of one as well as any others.
        roots = np.sqrt(posterior.merge_chances)
        totals = roots.sum(axis=1)[np.where(posterior.sizes[a] < posterior.sizes[b], a, b)]
        hidden = _HIDDEN * (_ALWAYS + 1 - self.gains.best.mean()) * roots[a, b] / (totals + 0.5)
        if len(posterior.clusters) <= (self.evidence.log.n_clusters or 0):
            hidden *= _IDLE
        gains = posterior.fit.settings.merge_weight * np.maximum(chances**CAUTION, hidden) * stakes
        gains[(posterior.clusters.summary.barred[a, b] > 0) & (chances < _LEAST_DOUBT)] = -1
        for at in itertools.islice(_descending(gains), (gains >= 0).sum()):
            yield Matter(gains[at], self._compare(*posterior.heads[[a[at], b[at]]]))

    def _compare(self, first: int, second: int) -> Iterator[Question]:
        """Two groups. If all their members have met, either first gains a typical item."""
        these, those = self.partners(first), self.partners(second)
        yield from _across(
            these, those, WITNESS if second in self.evidence.rivals(first) else MERGE
        )
        yield from _across(self._typical(first), these, PLACE)
        yield from _across(self._typical(second), those, PLACE)

    def _witnessing(self) -> Iterator[Matter]:
        if not (weight := self.posterior.fit.settings.witness_weight):
            return
        suspects = Suspects(self.posterior)
        doubted = np.flatnonzero(suspects.doubts > _LEAST_DOUBT / 5)
        gains = weight * suspects.doubts[doubted] * self.gains.of_set(suspects.stakes[doubted])
        for at in np.argsort(-gains, kind="stable"):
            yield Matter(gains[at], self._witness(suspects, doubted[at]))

    def _witness(self, suspects: Suspects, at: int) -> Iterator[Question]:
        """Compares a branch with more of its group, or else first finds it a fellow that can be."""
        items, group = suspects.branch(at).tolist(), int(suspects.groups[at])
        others = self._most_trusted(np.setdiff1d(self.evidence.members[group], items))
        yield from _across(items[:_PARTNERS], others, WITNESS)
        if items[0] in self.posterior.prototypes:
            yield from _across(self._typical(group, near=items[0]), items[:1], PLACE)

    def _typical(self, group: int, near: int | None = None) -> list[int]:
        """The surest item that follows a group and that no answer mentions, if there is one."""
        posterior, space = self.posterior, self.posterior.space
        sure = posterior.chances[:, 1:] @ posterior.group_chances[group, 1:] * self.gains.is_fresh
        row = space.rows([self.partners(group)[0] if near is None else near])[0]
        best = (sure * space.likeness(row) * (sure > 0.5)).argmax()
        return [int(space.landmarks[best])] if sure[best] > 0.5 else []

    def _most_trusted(self, items: Sequence[int] | np.ndarray) -> list[int]:
        items = np.sort(items)
        return items[np.argsort(-self._trust[items], kind="stable")[:_PARTNERS]].tolist()

    @cached
    def _trust(self) -> np.ndarray:
        trust, unsure = self.evidence.support.astype(float), self.evidence.unsure
        trust[self.posterior.prototypes] += 1
        trust[[*unsure]] -= [*unsure.values()]
        return trust


def _across(these: Sequence[int], those: Sequence[int], purpose: str) -> Iterator[Question]:
    return (Question(i, (j,), purpose) for i in these for j in those)


def _descending(values: np.ndarray) -> Iterator[int]:
    """The places of the highest values first. The first often suffices, so the sort waits."""
    if len(values):
        yield int(values.argmax())
        yield from np.argsort(-values, kind="stable")[1:].tolist()


def _ranked(matters: Iterable[Matter]) -> list[Matter]:
    return sorted(matters, key=lambda matter: -matter.gain)
