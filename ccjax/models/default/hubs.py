"""Which groups of items stand for a cluster, and where the other groups probably belong."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.constraints import Constraints
from ccjax.geometry.padding import pad
from ccjax.models.default.evidence import Evidence
from ccjax.models.default.space import Space

_REFUSALS_TO_OPEN = 2
# What those refusals' chances must add up to, as a multiple of a cluster's even share.
_SURPRISE_TO_OPEN = 4.0
_SIZE_TO_OPEN = 3
_MOST_UNSURE = 3
_MUCH_ALIKE = 0.7


class Guess(NamedTuple):
    """Where a group that no answer ties to a hub probably belongs.

    Attributes:
      cluster: the likeliest cluster that holds none of its rivals.
      chances: (g,) its chances, allowing for wrong answers.
    """

    cluster: int
    chances: np.ndarray


def legible(
    seeds: Sequence[int], space: Space, constraints: Constraints, unsure: Counter[int]
) -> list[int]:
    """The seeds, with each that nobody can judge replaced by the most similar item."""

    def is_legible(item: int) -> bool:
        return unsure[item] < _MOST_UNSURE or constraints.group_of(item) in constraints.groups

    def stand_in(seed: int) -> int:
        likeness = np.asarray(space.kernel)[space.rows([seed])[0], : len(space)]
        return next(filter(is_legible, space.items[np.argsort(-likeness)].tolist()), seed)

    return [seed if is_legible(seed) else stand_in(seed) for seed in seeds]


def deferring(
    seeds: Sequence[int], space: Space, constraints: Constraints, certain: Sequence[int]
) -> list[int]:
    """The seeds, with each that is a mere guess giving way to a `certain` item much like it."""
    if not (certain := [item for item in certain if space.row_of[item] >= 0]):
        return list(seeds)
    likeness = np.asarray(space.kernel)[np.ix_(space.rows(seeds), space.row_of[certain])]
    return [
        certain[row.argmax()]
        if row.max() > _MUCH_ALIKE and constraints.group_of(seed) not in constraints.groups
        else seed
        for seed, row in zip(seeds, likeness, strict=True)
    ]


def find_hubs(seeds: Sequence[int], constraints: Constraints) -> dict[int, int]:
    """The seeds, and the items that their likeliest clusters have refused, by their group."""
    hubs: dict[int, int] = {}
    for seed in seeds:
        hubs.setdefault(constraints.group_of(seed), seed)
    for group in constraints.groups:
        rivals = constraints.rivals(group)
        if group in hubs or len(rivals) < min(_REFUSALS_TO_OPEN, len(hubs)):
            continue
        surprises = sorted(rivals[hub].expected for hub in rivals.keys() & hubs.keys())
        surprise = sum(surprises[-_REFUSALS_TO_OPEN:]) * max(len(hubs), 10)
        refused_by_likeliest = len(surprises) >= _REFUSALS_TO_OPEN and surprise >= _SURPRISE_TO_OPEN
        if len(surprises) == len(hubs) or (refused_by_likeliest and _has_room(hubs, constraints)):
            hubs[group] = group
    return hubs


def guess_clusters(
    hubs: Sequence[int],
    chances: np.ndarray,
    space: Space,
    constraints: Constraints,
    evidence: Evidence,
) -> tuple[dict[int, Guess], list[int]]:
    """Places the groups that have no hub, largest first, and keeps rivals apart.

    Args:
      hubs: (g,) the groups that stand for clusters.
      chances: (m, g) each representative's chances, from those groups alone.

    Returns:
      A guess for each group, and the groups that become clusters g, g + 1, ... instead: those that
      someone formed on purpose and that are barred from their likeliest cluster.
    """
    groups, guesses = constraints.groups, {}
    opened: list[int] = []
    placed = {group: cluster for cluster, group in enumerate(hubs)}
    loose = sorted(groups.keys() - placed.keys(), key=lambda group: (-len(groups[group]), group))
    certain = set(map(constraints.group_of, evidence.certain))
    space.rows([item for group in loose for item in groups[group]])  # One search for them all.
    priors = {}
    for group in loose:
        logs = np.log(chances[space.rows(groups[group])]).sum(axis=0, dtype=float)
        priors[group] = _normalised(np.exp(np.maximum(logs - logs.max(), -30)))
    for group in loose:
        count, rivals = len(hubs) + len(opened), constraints.rivals(group)
        odds = pad(priors[group], count, fill=1e-6)
        barred = [placed[rival] for rival in rivals if rival in placed]
        deliberate = len(groups[group]) >= _SIZE_TO_OPEN or group in certain
        if deliberate and odds.argmax() in barred and _has_room([*hubs, *opened], constraints):
            placed[group] = count
            opened.append(group)
            continue
        for rival in rivals.keys() - placed.keys():
            odds *= 1 - 0.99 * pad(priors[rival], count)
        placed[group] = int(np.where(np.isin(range(count), barred), -1, odds).argmax())
        for rival in rivals.keys() & placed.keys():
            odds[placed[rival]] *= evidence.error_rate ** max(evidence.refusals(group, rival), 1)
        guesses[group] = Guess(placed[group], _normalised(odds))
    return guesses, opened


def _has_room(hubs: Collection[int], constraints: Constraints) -> bool:
    """Whether some class may still lack a cluster, and the spare clusters are not too many."""
    k = constraints.n_clusters
    if k is None or len(hubs) < k:
        return True
    groups = set(hubs)
    n_settled = sum(len(constraints.rivals(hub).keys() & groups) >= k - 1 for hub in groups)
    return n_settled < k and len(hubs) < k + max(k // 2, 3)


def _normalised(odds: np.ndarray) -> np.ndarray:
    return (odds + 1e-300) / (odds + 1e-300).sum()
