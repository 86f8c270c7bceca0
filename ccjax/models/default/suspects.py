"""Placements that may rest on a wrong answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ccjax.models.default.beliefs import Beliefs, as_chances

_HUMILITY = 0.1
# The odds for a placement may grow by this factor after the answer that made it, and no more:
# the regression has learned from it since, and so would vouch for any placement.
_HINDSIGHT = 2.0


class Suspect(NamedTuple):
    """Items that are in their cluster together or not at all.

    Attributes:
      items: the first is the one through which the rest are attached.
      chances: (g,) their probability of belonging to each cluster, allowing for wrong answers.
      doubt: the probability that they are in the wrong cluster.
      stake: how many representatives follow them.
    """

    items: Sequence[int]
    chances: np.ndarray
    doubt: float
    stake: float


def suspects(beliefs: Beliefs, least_doubt: float) -> list[Suspect]:
    """Weighs the answers that attach each part of a cluster against what all other anchors say."""
    found = [(part, p) for part, p in _parts(beliefs) if beliefs.space.row_of[part[0]] >= 0]
    if not found:
        return []
    parts, expected = zip(*found, strict=True)
    own = np.arange(len(parts)), beliefs.known[[part[0] for part in parts]]
    scores, stakes = _without(beliefs, parts)
    logits = np.log((1 - _HUMILITY) * as_chances(scores) + _HUMILITY / len(beliefs.hubs))
    now, then = (special.logit(np.clip(p, 1e-4, 0.999)) for p in (np.exp(logits[own]), expected))
    logits[own] += np.minimum(then + np.log(_HINDSIGHT) - now, 0)
    logits -= _votes(beliefs, parts) * special.logit(beliefs.evidence.error_rate)
    chances = special.softmax(logits, axis=1)
    doubts = 1 - chances[own]
    return [
        Suspect(parts[p], chances[p], doubts[p], stakes[p])
        for p in np.flatnonzero(doubts > least_doubt)
    ]


def _parts(beliefs: Beliefs) -> Iterator[tuple[list[int], float]]:
    """The subtrees of a spanning forest of the "same" answers, other than the hubs' own trees.

    Each comes with how expected the answer was that attaches it, or for a tree placed by
    elimination, its root's refusals. A subtree that several answers attach is harmless here: they
    all count as its votes.
    """
    linked: dict[int, dict[int, float]] = defaultdict(dict)
    refused: dict[int, float] = defaultdict(lambda: 1.0)
    for i, j, same, _, expected, _ in beliefs.constraints.answers:
        if same:
            linked[i][j] = linked[j][i] = expected
        else:
            refused[i] *= 1 - expected
            refused[j] *= 1 - expected
    parent: dict[int, int] = {}
    for hub in beliefs.hubs:
        for root in (item for item in (hub, *beliefs.members(hub)) if item not in parent):
            order, parent[root] = [root], root
            for item in order:
                children = [other for other in linked[item] if other not in parent]
                parent |= dict.fromkeys(children, item)
                order += children
            below = {item: [item] for item in order}
            for item in reversed(order[1:]):
                below[parent[item]] += below[item]
            yield from ((below[i], linked[i].get(parent[i], refused[i])) for i in order if i != hub)


def _without(beliefs: Beliefs, parts: Sequence[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The scores (p, g) that each part would get had it not been placed, and its territory (p,)."""
    precision = np.asarray(beliefs.posterior.precision)
    coefficients = np.asarray(beliefs.posterior.coefficients)[:, : len(beliefs.hubs)]
    territory = np.maximum(np.asarray(beliefs.posterior.territory), 0)
    row_of = beliefs.space.row_of
    slots = np.searchsorted(beliefs.anchors, row_of[[part[0] for part in parts]])
    scores = beliefs.targets[slots] - coefficients[slots] / precision[slots, slots][:, None]
    stakes = territory[slots]
    for index, rows in ((index, row_of[part]) for index, part in enumerate(parts) if len(part) > 1):
        block = np.searchsorted(beliefs.anchors, np.unique(rows[rows >= 0]))
        misfit = np.linalg.solve(precision[np.ix_(block, block)], coefficients[block])
        scores[index] = (beliefs.targets[block] - misfit).mean(axis=0)
        stakes[index] = territory[block].sum()
    return scores, stakes


def _votes(beliefs: Beliefs, parts: Sequence[list[int]]) -> np.ndarray:
    """(p, g) each answer that leaves a part, counted for or against the cluster at its far end."""
    pairs, votes = beliefs.evidence.pairs, np.repeat(beliefs.evidence.votes, 2)
    ends, others = pairs.ravel(), pairs[:, ::-1].ravel()
    clusters = beliefs.known[others]
    tally = np.zeros((len(parts) + 1, len(beliefs.hubs) + 1))  # The last of each collects the rest.
    alone = {part[0]: index for index, part in enumerate(parts) if len(part) == 1}
    np.add.at(tally, ([alone.get(end, -1) for end in ends.tolist()], clusters), votes)
    for index, part in enumerate(parts):
        if len(part) > 1:
            leaves = np.isin(ends, part) & ~np.isin(others, part)
            np.add.at(tally[index], clusters[leaves], votes[leaves])
    return tally[:-1, :-1]
