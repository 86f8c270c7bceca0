"""Placements that may rest on a wrong answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ccjax.beliefs.model import Beliefs, as_chances

_HUMILITY = 0.1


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
    constraints, evidence, n_anchors = beliefs.constraints, beliefs.evidence, len(beliefs.anchors)
    linked: dict[int, list[int]] = defaultdict(list)
    for answer in constraints.answers:
        if answer.same:
            linked[answer.i].append(answer.j)
            linked[answer.j].append(answer.i)
    parts = [part for hub in beliefs.hubs for part in _parts(hub, beliefs.members(hub), linked)]
    if not parts:
        return []

    precision = np.asarray(beliefs.posterior.precision)
    coefficients = np.asarray(beliefs.posterior.coefficients)[:, : len(beliefs.hubs)]
    territory = np.maximum(np.asarray(beliefs.posterior.territory)[:n_anchors], 0)
    heads = np.array([part[0] for part in parts])
    slots = np.searchsorted(beliefs.anchors, beliefs.space.rows(heads))
    # What the regression would predict for an anchor, or for several, if it had not been told.
    scores = beliefs.targets[slots] - coefficients[slots] / precision[slots, slots][:, None]
    stakes = territory[slots]

    # Each answer votes for or against the cluster of the item at its other end.
    ends, others = evidence.pairs.ravel(), evidence.pairs[:, ::-1].ravel()
    clusters = beliefs.known[others]
    votes = np.repeat(evidence.votes, 2)
    tally = np.zeros((len(parts) + 1, len(beliefs.hubs) + 1))
    alone = {part[0]: index for index, part in enumerate(parts) if len(part) == 1}
    np.add.at(tally, ([alone.get(end, -1) for end in ends.tolist()], clusters), votes)
    for index, part in enumerate(parts):
        if len(part) > 1:
            block = np.unique(np.searchsorted(beliefs.anchors, beliefs.space.rows(part)))
            misfit = np.linalg.solve(precision[np.ix_(block, block)], coefficients[block])
            scores[index], stakes[index] = (
                (beliefs.targets[block] - misfit).mean(axis=0),
                territory[block].sum(),
            )
            crossing = np.isin(ends, part) & ~np.isin(others, part)
            np.add.at(tally[index], clusters[crossing], votes[crossing])

    prior = (1 - _HUMILITY) * as_chances(scores) + _HUMILITY / len(beliefs.hubs)
    chances = special.softmax(
        np.log(prior) - tally[:-1, :-1] * special.logit(evidence.error_rate), axis=1
    )
    doubts = 1 - chances[np.arange(len(parts)), beliefs.known[heads]]
    return [
        Suspect(parts[p], chances[p], doubts[p], stakes[p])
        for p in np.flatnonzero(doubts > least_doubt)
    ]


def _parts(
    hub: int, members: Sequence[int], linked: Mapping[int, Sequence[int]]
) -> Iterator[list[int]]:
    """The subtrees of a spanning forest of the "same" answers, other than the hub's own tree.

    A subtree that several answers attach is harmless here: they all count as its votes.
    """
    seen: set[int] = set()
    for root in (hub, *members):
        if root in seen:
            continue
        seen.add(root)
        order, parent = [root], {}
        for item in order:
            for other in linked.get(item, ()):
                if other not in seen:
                    seen.add(other)
                    parent[other] = item
                    order.append(other)
        below = {item: [item] for item in order}
        for item in reversed(order[1:]):
            below[parent[item]] += below[item]
        yield from (below[item] for item in order if item != hub)
