"""The default selector: the question that is expected to put the most items right."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.beliefs import Beliefs
from ccjax.beliefs.posterior import question_scores
from ccjax.beliefs.suspects import suspects
from ccjax.geometry.padding import pad
from ccjax.state import Check, State

# How far a score may be from its mean, in posterior standard deviations of the kernel.
_SPREAD = 0.6
_DOUBT = 0.0
_MERGE_WORTH = 3.0
_CHECK_WORTH = 1.0
# With more clusters than classes some merge is certain, and comes before almost anything.
_DUE_MERGE_WORTH = 1000.0
_LEAST_DOUBT = 0.01
_MOST_UNSURE = 2
_PARTNERS = 4


class Question(NamedTuple):
    """Pairs that would settle one matter, and what that is worth: an item in full doubt is 1."""

    worth: float
    pairs: Iterable[tuple[int, int]] = ()


def most_useful(state: State) -> Iterator[tuple[int, int]]:
    """Yields placements of items, merges of clusters and checks of answers, by their worth."""
    beliefs = state.beliefs
    kinds = _unfinished(beliefs), _new_items(beliefs, state.rng), _merges(beliefs), _checks(beliefs)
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
    space, posterior = beliefs.space, beliefs.posterior
    margin, variance = (np.asarray(a)[: len(space)] for a in (posterior.margin, posterior.variance))
    density = np.linalg.norm(np.asarray(space.factor)[: len(space)], axis=1)
    promise = (
        np.exp(-(margin**2) / (2 * _SPREAD**2 * variance + 1e-6)) * np.sqrt(variance) * density
    )
    # Chance spreads the candidates, which would otherwise crowd into one doubtful spot.
    promise = (promise * rng.uniform(0.3, 1, len(space)) + 1e-20).astype(np.float32)
    promise[beliefs.anchors] = promise[space.rows(list(beliefs.evidence.unsure))] = 0
    scores = question_scores(space.kernel, posterior, pad(promise, len(space.kernel)), _SPREAD)
    scores = np.asarray(scores)[: len(space)]
    scores = np.where(
        scores > 1, 1 + (scores - 1) * (1 - beliefs.chances.max(axis=1)) ** _DOUBT, scores
    )
    order = np.argsort(-scores, kind="stable")
    doubt = float(1 - beliefs.chances[order[:8]].max(axis=1).mean())
    for row in order:
        yield Question(doubt * (promise[row] > 0), _place(beliefs, int(space.items[row])))
    for item in beliefs.fit.order[space.row_of[beliefs.fit.order] < 0]:
        yield Question(0, _place(beliefs, int(item)))


def _merges(beliefs: Beliefs) -> Iterator[Question]:
    """Compares two clusters that may be one class."""
    k, hubs = beliefs.constraints.n_clusters, beliefs.hubs
    if k and len(hubs) <= k:
        yield Question(0)  # No merge is due, so these come last.
    a, b = np.triu_indices(len(hubs), 1)
    chances = beliefs.merge_chances[a, b]
    stakes = _in_items(beliefs, np.minimum(beliefs.sizes[a], beliefs.sizes[b]))
    worths = chances * (_DUE_MERGE_WORTH * (len(hubs) > k) if k else _MERGE_WORTH * stakes)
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
        worth = _CHECK_WORTH * suspect.doubt * float(_in_items(beliefs, suspect.stake))
        questions.append(Question(worth, _across(beliefs, suspect.items, partners)))
    return sorted(questions, key=lambda question: -question.worth)


def _in_items(beliefs: Beliefs, count: np.ndarray | float) -> np.ndarray:
    """A number of representatives, as a multiple of those that one placed item decides."""
    return np.maximum(count * len(beliefs.anchors) / len(beliefs.space), 1)


def _across(
    beliefs: Beliefs, these: Sequence[int], those: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Pairs across two groups, starting with the members that answers vouch for most."""
    evidence = beliefs.evidence

    def trust(item: int) -> float:
        return evidence.support.get(item, 0) + (item in beliefs.hubs) - evidence.unsure[item]

    for i in heapq.nlargest(_PARTNERS, these, key=trust):
        for j in heapq.nlargest(_PARTNERS, those, key=trust):
            yield (i, j) if beliefs.constraints.relation(i, j) is None else Check(i, j)
