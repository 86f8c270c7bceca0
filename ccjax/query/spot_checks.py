"""Tests of items drawn at random, which estimate the accuracy without resting on the model."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ccjax.constraints.answers import SPOT_CHECK
from ccjax.query.default import most_useful
from ccjax.state import Question, State

# The estimated accuracy from which the model thinks that it is done. That estimate errs low.
READY = 0.9
_LEAST_ANSWERS = 8
# From this one on, checks also begin if so many steps have moved less than this share of the items.
_NEARLY_READY, _CALM_STEPS, _CALM = 0.8, 30, 0.01
# Only so many of the latest checks count, since the clusters have improved on earlier ones.
_WINDOW, _LEAST_CHECKS = 36, 18
_GOOD_ENOUGH = 0.92
_TOLERATED = 2
# Questions between checks: while too many have failed, and after one more has.
_PAUSE, _SETBACK = 2, 10
_TAIL = 0.05
_DRAWS = 64


class Audit(NamedTuple):
    """What the latest spot checks found.

    Attributes:
      n_checked: The items that they drew.
      n_wrong: Those among them that were wrong.
      accuracy_range: Jeffreys' 90% interval for the share of right items; None without checks.
      is_passed: Whether the model thinks that it is done, and that interval agrees.
    """

    n_checked: int
    n_wrong: int
    accuracy_range: tuple[float, float] | None
    is_passed: bool


def with_spot_checks(
    state: State, most_others: int | None = None
) -> Iterable[Question | tuple[int, int]]:
    """The model's questions. Once it thinks that it is done, every other one is a spot check."""
    questions = most_useful(state, most_others)
    if not (_is_ready(state) or _is_calm(state)) or (found := audit(state)).is_passed:
        return questions
    twins = state.settings.model.twins(state)
    # While checks fail, the time is better spent on putting items right.
    is_failing = found.n_wrong > _TOLERATED
    last = [answer for answer in state.answers[-_SETBACK:] if answer.purpose == SPOT_CHECK][-1:]
    is_set_back = found.n_wrong > 1 and last and not last[0].same
    recent = state.answers[-(_SETBACK if is_set_back else _PAUSE if is_failing else 1) :]
    if checks := [answer for answer in recent if answer.purpose == SPOT_CHECK]:
        urgent = twins if checks[-1].same and not is_failing else ()
        return itertools.chain(urgent, questions, _draws(state))
    return itertools.chain(_draws(state), twins, questions)


def audit(state: State) -> Audit:
    """A check that failed counts as one wrong item of its two, unless it was itself outvoted."""
    table, outvoted = state.log.table, [entry.number for entry in state.log.set_aside]
    table = table.where((table.purposes == SPOT_CHECK) & table.is_decided)
    checks = (table.same | np.isin(table.numbers, outvoted))[-_WINDOW:].tolist()
    n_checked, n_wrong = 2 * len(checks), checks.count(False)
    low, high = special.betaincinv(n_checked - n_wrong + 0.5, n_wrong + 0.5, [_TAIL, 1 - _TAIL])
    is_borne_out = len(checks) >= _LEAST_CHECKS and low >= _GOOD_ENOUGH
    # A small collection may run out of pairs before that.
    is_passed = _is_ready(state) and (is_borne_out or (not n_wrong and not any(_draws(state))))
    is_passed = is_passed and not any(_unasked(state, state.settings.model.twins(state)))
    return Audit(n_checked, n_wrong, (float(low), float(high)) if checks else None, bool(is_passed))


def _is_ready(state: State) -> bool:
    return state.n_answers >= _LEAST_ANSWERS and state.confidence.mean() >= READY


def _is_calm(state: State) -> bool:
    """Whether the answers have stopped moving items, so that the model may just be too modest."""
    steps = state.log.steps
    if len(steps) <= _CALM_STEPS or state.confidence.mean() < _NEARLY_READY:
        return False
    return state.share_moved(steps[-1 - _CALM_STEPS].number) < _CALM


def _draws(state: State) -> Iterator[Question]:
    """Any item, and any other of its cluster. One "same" vouches for both, and for the cluster."""
    labels, rng = state.labels, state.rng
    placed = np.flatnonzero(labels >= 0)
    items = rng.choice(placed, _DRAWS * bool(len(placed))).tolist()
    pairs = ((item, int(rng.choice(np.flatnonzero(labels == labels[item])))) for item in items)
    return _unasked(state, (Question(item, (other,), SPOT_CHECK) for item, other in pairs))


def _unasked(state: State, questions: Iterable[Question]) -> Iterator[Question]:
    original = state.problem.original
    for question in questions:
        i, j = question.item, question.others[0]
        if original[i] != original[j] and not state.has_compared(i, j):
            yield question
