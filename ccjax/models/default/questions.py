"""The default selector: the question that is expected to put the most items right."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ccjax import state
from ccjax.geometry.padding import pad
from ccjax.models.default.beliefs import Beliefs
from ccjax.models.default.posterior import question_scores
from ccjax.models.default.suspects import suspects

# A merge's worth per item at stake, without and with a known count that the clusters do not exceed.
_OPEN_MERGE_WORTH, _IDLE_MERGE_WORTH = 4.0, 0.75
# With more clusters than classes some merge is certain, and a small one matters as much as any.
_DUE_MERGE_WORTH = 20.0
_LEAST_DOUBT = 0.01
_SETTLING_ANCHORS = 30
_MOST_UNSURE = 2
_PARTNERS = 4
# Two items share a question only if surprises are rare, each is likely and they are not alike.
_RARE_SURPRISE, _LIKELY, _ALIKE = 0.25, 0.8, 0.3
_RECENT_ANSWERS, _SHARING_POOL = 24, 48


class Question(NamedTuple):
    """Pairs that would settle one matter, and what that is worth: an item in full doubt is 1."""

    worth: float
    pairs: Iterable[tuple[int, int]] = ()


def most_useful(beliefs: Beliefs, rng: np.random.Generator) -> Iterator[Any]:
    """Yields placements of items, merges of clusters and checks of answers, by their worth."""
    kinds = _unfinished(beliefs), _new_items(beliefs, rng), _merges(beliefs), _checks(beliefs)
    for question in heapq.merge(*kinds, key=lambda question: -question.worth):
        yield from question.pairs


def _place(beliefs: Beliefs, item: int) -> Iterator[tuple[int, int]]:
    """Compares an item with its likeliest cluster, and after a "different" with the next."""
    if beliefs.known[item] < 0 and beliefs.evidence.unsure[item] < _MOST_UNSURE:
        for cluster in np.argsort(-beliefs.chances_of(np.array([item]))[0]):
            yield from _across(beliefs, [item], beliefs.members(beliefs.hubs[cluster]))


def _unfinished(beliefs: Beliefs) -> list[Question]:
    """Groups that answers mention but do not place; first of all, an item just refused."""
    constraints, questions = beliefs.constraints, []
    latest = set(map(constraints.group_of, beliefs.evidence.pairs[-1:].ravel().tolist()))
    for group, guess in beliefs.guesses.items():
        worth = (1 - guess.chances.max()) * len(beliefs.members(group))
        just_refused = group in latest and constraints.rivals(group)
        questions.append(Question(np.inf if just_refused else worth, _place(beliefs, group)))
    return sorted(questions, key=lambda question: -question.worth)


def _new_items(beliefs: Beliefs, rng: np.random.Generator) -> Iterator[Question]:
    """The representatives by `question_scores`, and then all other items."""
    yield Question(1)  # No item is worth more, so the rest is computed only when it may win.
    space = beliefs.space
    # Chance spreads the candidates, which would otherwise crowd into one doubtful spot.
    favour = rng.uniform(0.3, 1, len(space)).astype(np.float32)
    favour[beliefs.anchors] = favour[space.rows(list(beliefs.evidence.unsure))] = 0
    # Margins are least to be trusted while few items are placed, and with few classes.
    spread = 0.5 + len(beliefs.hubs) ** -0.5 / (1 + len(beliefs.anchors) / _SETTLING_ANCHORS)
    scores = question_scores(
        space.kernel, space.factor, beliefs.posterior, pad(favour, len(space.kernel)), spread
    )
    order = np.argsort(-np.asarray(scores)[: len(space)], kind="stable")
    doubt = float(1 - beliefs.chances[order[:8]].max(axis=1).mean())
    if beliefs.evidence.surprise_rate(_RECENT_ANSWERS) < _RARE_SURPRISE:
        yield Question(doubt, _two_at_once(beliefs, order[favour[order] > 0]))
    for row in order:
        yield Question(doubt * (favour[row] > 0), _place(beliefs, int(space.items[row])))
    for item in beliefs.fit.order[space.row_of[beliefs.fit.order] < 0]:
        yield Question(0, _place(beliefs, int(item)))


def _two_at_once(beliefs: Beliefs, rows: np.ndarray) -> Iterator[tuple[int, int]]:
    """Compares two items that are probably in the right cluster: one "same" vouches for both."""
    if not len(rows) or beliefs.chances[rows[0]].max() < _LIKELY:
        return
    first, others = rows[0], rows[1:_SHARING_POOL]
    fits = beliefs.likeliest[others] == beliefs.likeliest[first]
    fits &= beliefs.chances[others].max(axis=1) >= _LIKELY
    fits &= np.asarray(beliefs.space.kernel)[first, others] < _ALIKE
    for other in others[fits][:1]:
        yield int(beliefs.space.items[first]), int(beliefs.space.items[other])


def _merges(beliefs: Beliefs) -> Iterator[Question]:
    """Compares two clusters that may be one class."""
    k, hubs = beliefs.constraints.n_clusters, beliefs.hubs
    a, b = np.triu_indices(len(hubs), 1)
    chances = beliefs.merge_chances[a, b]
    if k and len(hubs) > k:
        worths = _DUE_MERGE_WORTH * chances
    else:
        stakes = _in_items(beliefs, np.minimum(beliefs.sizes[a], beliefs.sizes[b]))
        worths = (_IDLE_MERGE_WORTH if k else _OPEN_MERGE_WORTH) * chances * stakes
    for pair in np.lexsort((-chances, -worths)):
        first, second = hubs[a[pair]], hubs[b[pair]]
        if beliefs.constraints.relation(first, second) is None or chances[pair] > _LEAST_DOUBT:
            yield Question(
                worths[pair], _across(beliefs, beliefs.members(first), beliefs.members(second))
            )


def _checks(beliefs: Beliefs) -> list[Question]:
    """Compares items that may be misplaced with further members of their likeliest cluster."""
    questions = []
    for suspect in suspects(beliefs, _LEAST_DOUBT):
        members = beliefs.members(beliefs.hubs[suspect.chances.argmax()])
        partners = list(set(members).difference(suspect.items))
        worth = suspect.doubt * float(_in_items(beliefs, suspect.stake))
        questions.append(Question(worth, _across(beliefs, suspect.items, partners)))
    return sorted(questions, key=lambda question: -question.worth)


def _in_items(beliefs: Beliefs, count: np.ndarray | float) -> np.ndarray:
    """A number of representatives, as a multiple of those that one placed item decides."""
    return np.maximum(count * len(beliefs.anchors) / len(beliefs.space), 1)


def _across(beliefs: Beliefs, these: Sequence[int], those: Sequence[int]) -> Iterator[Any]:
    """Pairs across two groups, starting with the members that answers vouch for most."""
    evidence = beliefs.evidence

    def trust(item: int) -> float:
        return evidence.support.get(item, 0) + (item in beliefs.hubs) - evidence.unsure[item]

    for i in heapq.nlargest(_PARTNERS, these, key=trust):
        for j in heapq.nlargest(_PARTNERS, those, key=trust):
            yield (
                (i, j)
                if beliefs.constraints.relation(i, j) is None
                else state.Question(i, (j,), "check")
            )
