"""Placements that may rest on a wrong answer, and how many items follow each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ccjax.models.default.posterior import Posterior

# The odds for a placement may grow by this factor after the answer that made it, and no more:
# the regression has learned from it since, and so would vouch for any placement.
_HINDSIGHT = 2.0
# The part of a cluster that follows its answered items, as opposed to its prototypes.
_FOLLOWING = 0.3


class Suspect(NamedTuple):
    """Items that are in their group together or not at all.

    Attributes:
      items: the first is the one through which the rest are attached.
      group: the whole must-link group.
      doubt: the probability that they do not belong there.
      stake: how many items follow them.
    """

    items: Sequence[int]
    group: int
    doubt: float
    stake: float


def suspects(posterior: Posterior, least_doubt: float) -> Iterator[Suspect]:
    """Weighs the answers that attach each branch of a group against where its items lie."""
    evidence = posterior.evidence
    parent, depth, expected = _forest(posterior)
    if not expected:
        return
    votes = _votes(posterior, parent, depth)
    items = np.array(list(expected))
    groups = evidence.groups(items)
    odds = special.logit(np.clip(list(expected.values()), 1e-3, 0.999))
    # Left out, a prototype is always a stranger, as its piece has no other anchor.
    regressed, prototypes = posterior.regressed, posterior.clusters.prototypes
    anchors = np.setdiff1d(regressed.items, prototypes)
    known = np.flatnonzero(np.isin(items, anchors) & np.isin(groups, posterior.clusters.nodes))
    slots = np.argsort(regressed.items)
    slots = slots[np.searchsorted(regressed.items[slots], items[known])]
    now = regressed.left_out[slots, 1 + posterior.cluster_of[groups[known]]]
    odds[known] = np.minimum(special.logit(now.clip(0.01, 0.999)), odds[known] + np.log(_HINDSIGHT))
    net = np.array([votes[item] for item in expected])
    doubts = special.expit(net * special.logit(evidence.error_rate) - odds)

    pieces = np.bincount(
        posterior.fit.pieces.of_landmark + 1, posterior.space.mass, len(prototypes) + 1
    )
    own = Counter(dict(zip(prototypes.tolist(), pieces[1:].tolist(), strict=True)))
    clusters = posterior.group_chances[:, 1:].argmax(axis=1)
    each = (
        _FOLLOWING
        * posterior.sizes
        / np.bincount(clusters, evidence.sizes, len(posterior.sizes)).clip(1)
    )
    share = np.maximum(each[clusters], 1).tolist()
    below = {item: [item] for item in parent}
    stakes = {item: own[item] + share[evidence.group(item)] for item in parent}
    totals: dict[int, float] = defaultdict(float)
    for item, stake in stakes.items():
        totals[evidence.group(item)] += stake
    for item in reversed(parent):
        if parent[item] != item:
            below[parent[item]] += below[item]
            stakes[parent[item]] += stakes[item]
    for at in np.flatnonzero(doubts > least_doubt).tolist():
        item, group = int(items[at]), int(groups[at])
        yield Suspect(
            below[item], group, doubts[at], min(stakes[item], totals[group] - stakes[item])
        )


def _forest(posterior: Posterior) -> tuple[dict[int, int], dict[int, int], dict[int, float]]:
    """A spanning forest of the "same" answers, parents first: each item's parent and depth.

    The third result has, for all but each group's best supported item, how expected the answer was
    that attaches it. For a tree that joined by elimination, those are its root's refusals.
    """
    evidence = posterior.evidence
    linked: dict[int, dict[int, float]] = defaultdict(dict)
    refused: dict[int, float] = defaultdict(lambda: 1.0)
    for i, j, same, _, chance, _ in evidence.constraints.answers:
        if same:
            linked[i][j] = linked[j][i] = chance
        else:
            refused[i], refused[j] = refused[i] * (1 - chance), refused[j] * (1 - chance)
    parent: dict[int, int] = {}
    depth: dict[int, int] = {}
    expected: dict[int, float] = {}
    for members in (members for members in evidence.members if len(members) > 1):
        ranked = sorted(members, key=lambda item: -evidence.support[item])
        for root in (item for item in ranked if item not in parent):
            order, parent[root], depth[root] = [root], root, 0
            if root != ranked[0]:
                expected[root] = refused[root]
            for item in order:
                for other, chance in linked[item].items():
                    if other not in parent:
                        parent[other], depth[other], expected[other] = item, depth[item] + 1, chance
                        order.append(other)
    return parent, depth, expected


def _votes(posterior: Posterior, parent: dict[int, int], depth: dict[int, int]) -> Counter[int]:
    """For each item, the answers that back its link to its parent, less those against it."""
    evidence, votes = posterior.evidence, Counter[int]()
    weights = np.where(evidence.certain, 10, 1).tolist()
    is_inner = evidence.ends[:, 0] == evidence.ends[:, 1]
    for at in np.flatnonzero(is_inner | evidence.same).tolist():
        i, j = evidence.pairs[at].tolist()
        vote = weights[at] if is_inner[at] and evidence.same[at] else -weights[at]
        while i != j:  # Along the path between them, or else up to both roots.
            i, j = (i, j) if depth.get(i, 0) >= depth.get(j, 0) else (j, i)
            if parent.get(i, i) == i:
                break
            votes[i] += vote
            i = parent[i]
        if i != j and is_inner[at]:
            votes.update({i: vote, j: vote})
    for item in (item for item in parent if parent[item] == item):
        votes[item] += 1  # The refusal that placed it.
    return votes
