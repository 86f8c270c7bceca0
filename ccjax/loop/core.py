"""The loop's pure functions. A state follows from the features, the seed and the log alone."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ccjax.base import limits
from ccjax.base.validation import as_count, as_features
from ccjax.cluster.numbering import renumber
from ccjax.constraints import Log, Step, as_answer
from ccjax.constraints.log import UNNUMBERED, Checkpoint
from ccjax.state import Problem, Question, Settings, State

_FIRST_REFIT = 16
_REFIT_GROWTH = 1.4


def init(features: Any, settings: Settings, seed: int = 0) -> State:
    """The state before any answer, for (n, d) features."""
    inputs = as_features(features)
    problem = Problem(
        inputs,
        as_cluster_count(settings.n_clusters, len(inputs)),
        as_count(seed, "seed", 0, 2**32 - 1),
    )
    blank = State(settings, inputs, problem, Log(len(inputs), problem.n_clusters))
    return _fitted(blank, problem, None)


def resume(features: Any, settings: Settings, seed: int, log: Log) -> State:
    """The state that `log` leads to. Under other features or settings, its last refit is redone."""
    inputs = as_features(features)
    problem = Problem(inputs, as_cluster_count(settings.n_clusters, len(inputs)), seed)
    return at(State(settings, inputs, problem, Log(len(inputs))), log)


def propose(state: State) -> Question | None:
    """The next question, or None when nothing is left to ask."""
    if "question" not in state.memo:
        state.memo["question"] = next(candidates(state), None)
    return state.memo["question"]


def tell(state: State, answers: Iterable[tuple[Any, ...]]) -> State:
    """The state after `(i, j, same)` or `(i, j, same, certain)` answers, as one step."""
    return take(state, Step(answers=[as_answer(a, len(state.features)) for a in answers]))


def take(state: State, step: Step) -> State:
    """The state after any step: answers, a correction, or names."""
    answers = list(step.answers)
    if answers:
        pairs = np.array([(answer.i, answer.j) for answer in answers])
        chances = state.settings.model.chance_of_same(state, pairs).tolist()
        answers = [a._replace(expected=p) for a, p in zip(answers, chances, strict=True)]
    if step.origin == "answer" and len(answers) == 1 and (asked := propose(state)):
        is_reply = {answers[0].i, answers[0].j} == {asked.item, *asked.others}
        answers = [answers[0]._replace(purpose=asked.purpose if is_reply else "")]
    log = state.log.plus(dataclasses.replace(step, answers=tuple(answers)))
    after = dataclasses.replace(state, log=log)
    return numbered(after) if state.settings.model.is_quick or step.origin != "answer" else after


def undo(state: State) -> State:
    """The state before the last step, and before any refit that followed it."""
    step = state.log.last_step
    return at(state, state.log.minus(step)) if step else state


def is_due(state: State) -> bool:
    """Whether enough has been said, or withdrawn, since the last refit."""
    done = state.log.checkpoint.n_answers if state.log.checkpoint else 0
    return not done // 2 <= state.n_answers < next_refit(done, state.settings.cycle)


def next_refit(n_answers: int, cycle: int | None) -> int:
    """The number of answers at which the refit after one at `n_answers` falls due."""
    return n_answers + cycle if cycle else max(_FIRST_REFIT, int(n_answers * _REFIT_GROWTH))


def refit(state: State) -> State:
    """The slow step: the learner trains, and the model is fitted to the features that it gives."""
    learner, weights = state.settings.learner, state.log.weights
    learned = learner.train(state, weights) if learner else None
    if learned is None:
        return _fitted(state, state.problem, weights)
    return _fitted(state, _problem(state, learned), learned)


def adopt(state: State, refitted: State) -> State:
    """Lets a refit take effect that was made some steps ago."""
    log = state.log.amended(checkpoint=refitted.log.checkpoint)
    return numbered(dataclasses.replace(refitted, log=log))


def at(state: State, log: Log) -> State:
    """The state under another log. The fit stays if both logs have the same last refit."""
    checkpoint, model = log.checkpoint, state.settings.model
    if checkpoint is state.log.checkpoint and state.fit is not None:
        return dataclasses.replace(state, log=log)
    is_same = log.weights is state.log.weights
    problem = state.problem if is_same else _problem(state, log.weights)
    blank = State(state.settings, state.inputs, problem, log)
    if checkpoint and checkpoint.basis == _basis(blank, problem):
        fit = model.restore(problem, checkpoint.parameters)
    else:
        fit = blank.fitted_afresh(state.settings)
    return State(state.settings, state.inputs, problem, log, fit)


def numbered(state: State) -> State:
    """Notes in the last step which items changed cluster, under numbers that clusters keep."""
    items, labels = state.settings.model.sketch(state)
    before = state.log.numbers()
    after = np.full(len(before), UNNUMBERED)
    after[items] = renumber(labels, before[items])
    moved = np.flatnonzero(after != before)
    moves = np.hstack([state.log.steps[-1].moves, [moved, after[moved]]])
    result = dataclasses.replace(state, log=state.log.amended(moves=moves))
    # Only the numbers have changed, so what the model has worked out still holds.
    vars(result).update({k: v for k, v in vars(state).items() if k in ("posterior", "clustering")})
    return result


def candidates(state: State) -> Iterator[Question]:
    """The selector's questions, less those that were asked, are known, or show one item twice."""
    original = state.problem.original
    asked = {frozenset((original[a.i], original[a.j])) for a in state.answers}
    proposed: Any = state.settings.selector(state)
    if proposed is None:
        return
    is_pair = hasattr(proposed, "__len__") and len(proposed) == 2 and np.ndim(proposed[0]) == 0
    for each in [proposed] if is_pair or isinstance(proposed, Question) else proposed:
        question = each if isinstance(each, Question) else Question(each[0], (each[1],))
        shown = question.item, *question.others
        i, j = (as_count(item, "A selected item", 0, len(original) - 1) for item in shown)
        look = frozenset((original[i], original[j]))
        is_open = question.purpose or state.constraints.relation(i, j) is None
        if is_open and len(look) == 2 and look not in asked:
            yield Question(i, (j,), question.purpose)


def as_cluster_count(n_clusters: Any, n_items: int) -> int | None:
    """Returns a number of clusters that so many items can have."""
    if n_clusters is None:
        return None
    count = as_count(n_clusters, f"n_clusters for {n_items} items", 1, n_items)
    limits.check(count, limits.CLUSTERS, "clusters")
    return count


def _fitted(state: State, problem: Problem, weights: Any) -> State:
    fit, step = state.settings.model.fit(problem, state), state.log.steps[-1]
    basis = _basis(state, problem)
    checkpoint = Checkpoint(step.number, state.n_answers, weights, basis, fit.parameters)
    log = state.log.amended(checkpoint=checkpoint)
    return numbered(State(state.settings, state.inputs, problem, log, fit))


def _problem(state: State, weights: Any) -> Problem:
    learner, features = state.settings.learner, state.inputs
    if learner and weights is not None:
        features = as_features(learner.transform(features, weights))
    return Problem(features, state.n_clusters, state.seed)


def _basis(state: State, problem: Problem) -> str:
    return f"{problem.digest} {state.settings.model!r}"
