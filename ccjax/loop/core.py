"""The loop's pure functions. A state follows from the features, the seed and the log alone."""

import dataclasses
import inspect
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ccjax.base import limits
from ccjax.base.validation import as_count, as_features
from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer, Log, Step, as_answer
from ccjax.constraints.answers import DOUBTED
from ccjax.constraints.log import UNNUMBERED, Checkpoint
from ccjax.loop import replies
from ccjax.state import Guessing, Problem, Question, Settings, State

_FIRST_REFIT = 16
_REFIT_GROWTH = 1.4
# So many answers in one step show how often they err.
_LARGE_BATCH = 200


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


def propose(state: State, most_others: int | None = None) -> Question | None:
    """The next question, or None when nothing is left to ask.

    It is a pair, unless `most_others` allows screens of up to so many, and items alone.
    """
    asked = state.memo.setdefault("questions", {})
    if most_others not in asked:
        asked[most_others] = next(candidates(state, most_others), None)
    return asked[most_others]


def tell(state: State, answers: Iterable[tuple[Any, ...]]) -> State:
    """The state after `(i, j, same)` or `(i, j, same, certain)` answers, as one step."""
    return take(state, Step(answers=[as_answer(a, len(state.features)) for a in answers]))


def tell_label(state: State, item: int, name: object) -> State:
    """The state after an item's kind has been named. None is junk, and an empty name is unsure."""
    return take(
        state, replies.label(state, as_count(item, "An item", 0, state.log.n_items - 1), name)
    )


def take(state: State, step: Step) -> State:
    """The state after any step: answers, a correction, or names."""
    answers = list(step.answers)
    if answers:
        pairs = np.array([(answer.i, answer.j) for answer in answers])
        chances = state.settings.model.chance_of_same(state, pairs).tolist()
        answers = [a._replace(expected=p) for a, p in zip(answers, chances, strict=True)]
        answers = _screened(state, answers)
    if step.is_reply and answers and (purpose := _purpose(state, step)):
        answers = [answer._replace(purpose=answer.purpose or purpose) for answer in answers]
    after = at(state, state.log.plus(dataclasses.replace(step, answers=tuple(answers))))
    return numbered(after) if state.settings.model.is_quick or not step.is_reply else after


def undo(state: State) -> State:
    """The state before the last step, and before any refit that followed it."""
    step = state.log.last_step
    return at(state, state.log.minus(step)) if step else state


def is_due(state: State) -> bool:
    """Whether enough has been said, or withdrawn, since the last refit."""
    done = state.log.checkpoint.n_answers if state.log.checkpoint else 0
    return not done // 2 <= state.log.n_said < next_refit(done, state.settings.cycle)


def next_refit(n_answers: int, cycle: int | None) -> int:
    """The number of answers at which the refit after one at `n_answers` falls due."""
    return n_answers + cycle if cycle else max(_FIRST_REFIT, int(n_answers * _REFIT_GROWTH))


def refit(state: State) -> State:
    """The slow step: the learner trains, and the model is fitted to the features that it gives."""
    learner, weights = state.settings.learner, state.log.weights
    learned = learner.train(state, weights) if learner else None
    if learned is None:
        return _fitted(state, state.problem, weights)
    problem = _problem(state, learned)
    if isinstance(learner, Guessing) and learner.trust(weights) < learner.trust(learned) == 1:
        # The answers have overruled a guess, so what the model built on that goes too.
        blank = State(state.settings, state.inputs, problem, state.log.through(0))
        state = dataclasses.replace(
            blank, log=state.log, fit=blank.settings.model.fit(problem, blank)
        )
    return _fitted(state, problem, learned)


def adopt(state: State, refitted: State) -> State:
    """Lets a refit take effect that was made some steps ago."""
    return numbered(at(refitted, state.log.amended(checkpoint=refitted.log.checkpoint)))


def at(state: State, log: Log) -> State:
    """The state under another log. The fit stays if both logs have the same last refit."""
    checkpoint, model = log.checkpoint, state.settings.model
    is_counted_alike = log.n_clusters == state.n_clusters
    if checkpoint is state.log.checkpoint and is_counted_alike and state.fit is not None:
        return dataclasses.replace(state, log=log)
    is_same = log.weights is state.log.weights
    problem = state.problem if is_same else _problem(state, log.weights)
    if not is_counted_alike:
        problem = dataclasses.replace(problem, n_clusters=log.n_clusters)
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
    after[items] = renumber(np.where(np.isin(items, state.log.junk), -1, labels), before[items])
    moved = np.flatnonzero(after != before)
    moves = np.hstack([state.log.steps[-1].moves, [moved, after[moved]]])
    result = dataclasses.replace(state, log=state.log.amended(moves=moves))
    # Only the numbers have changed, so what the model has worked out still holds.
    vars(result).update({k: v for k, v in vars(state).items() if k in ("posterior", "clustering")})
    return result


def candidates(state: State, most_others: int | None = None) -> Iterator[Question]:
    """The selector's questions, less what was asked, is known, is junk, or shows one item twice."""
    original, selector = state.problem.original, state.settings.selector
    labelled, junk = state.log.labelled_items, set(original[state.log.junk])
    is_mixed = most_others and "most_others" in inspect.signature(selector).parameters
    proposed: Any = selector(state, most_others=most_others) if is_mixed else selector(state)
    if proposed is None:
        return
    for each in [proposed] if _is_pair(proposed) or isinstance(proposed, Question) else proposed:
        item, others, purpose = each if isinstance(each, Question) else (each[0], each[1:], "")
        item, *others = (
            as_count(i, "A selected item", 0, len(original) - 1) for i in (item, *others)
        )
        if original[item] in junk:
            continue
        looks = {original[other]: other for other in others}
        fresh = [
            other
            for look, other in looks.items()
            if look != original[item]
            and look not in junk
            and not state.has_compared(item, other)
            and (purpose or state.constraints.relation(item, other) is None)
        ]
        is_alone = most_others and not others
        if fresh or (is_alone and original[item] not in original[np.concatenate(labelled)]):
            yield Question(item, tuple(fresh[: most_others or 1]), purpose)


def as_cluster_count(n_clusters: Any, n_items: int) -> int | None:
    """Returns a number of clusters that so many items can have."""
    if n_clusters is None:
        return None
    count = as_count(n_clusters, f"n_clusters for {n_items} items", 1, n_items)
    limits.check(count, limits.CLUSTERS, "clusters")
    return count


def _is_pair(proposed: Any) -> bool:
    """Whether a selector has given one pair, and not several."""
    if not hasattr(proposed, "__len__") or len(proposed) != 2:
        return False
    return not isinstance(proposed[0], tuple) and np.ndim(proposed[0]) == 0


def _screened(state: State, answers: list[Answer]) -> list[Answer]:
    """Marks the answers that a large batch of fallible ones speaks against."""
    fallible = [
        at for at, a in enumerate(answers) if a.same is not None and not (a.certain or a.purpose)
    ]
    if len(fallible) < _LARGE_BATCH:
        return answers
    is_suspicious = state.settings.model.suspicious(state, [answers[at] for at in fallible])
    doubted = set(itertools.compress(fallible, is_suspicious))
    return [a._replace(purpose=DOUBTED) if at in doubted else a for at, a in enumerate(answers)]


def _purpose(state: State, step: Step) -> str:
    """That of the question which the step answers, if it answers one."""
    shown = {item for answer in step.answers for item in (answer.i, answer.j)}
    if step.origin == "label":
        shown = {step.names[0].item}
    questions = [*state.memo.get("questions", {}).values()]
    if not questions and len(shown) == 2:  # Telling the pair without having asked counts the same.
        questions = [propose(state)]
    return next((q.purpose for q in questions if q and q.item in shown <= {q.item, *q.others}), "")


def _fitted(state: State, problem: Problem, weights: Any) -> State:
    fit, step = state.settings.model.fit(problem, state), state.log.steps[-1]
    basis = _basis(state, problem)
    checkpoint = Checkpoint(step.number, state.log.n_said, weights, basis, fit.parameters)
    log = state.log.amended(checkpoint=checkpoint)
    return numbered(State(state.settings, state.inputs, problem, log, fit))


def _problem(state: State, weights: Any) -> Problem:
    learner, features = state.settings.learner, state.inputs
    if learner and weights is not None:
        features = as_features(learner.transform(features, weights))
    return Problem(features, state.n_clusters, state.seed)


def _basis(state: State, problem: Problem) -> str:
    return f"{problem.digest} {state.settings.n_clusters} {state.settings.model!r}"
