"""The loop as an object, for a caller who would rather not pass states around."""

import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count
from ccjax.constraints import Answer, Step, as_answer
from ccjax.loop import core, known, parts, replies, tables
from ccjax.loop.holder import Holder
from ccjax.models.base import Model
from ccjax.state import Clusterer, Learner, Selector, State


class ActiveClusterer:
    """Clusters items by asking whether two of them are the same kind.

    >>> clusterer = ActiveClusterer([[0.0], [0.1], [5.0], [5.1]], n_clusters=2)
    >>> clusterer.run(lambda i, j: (i < 2) == (j < 2), budget=10).labels().tolist() in (
    ...     [0, 0, 1, 1], [1, 1, 0, 0])
    True

    Args:
      X: (n, d) features. A DataFrame that holds more than numbers is read like a table file.
      n_clusters: the number of classes, or None to find it out.
      seed: equal seeds and answers give equal questions and labels.
      labels: those known beforehand, as `add_known` takes them.
      selector: chooses questions. A name in `ccjax.methods.SELECTORS`, or a function from a
        `State` to a pair, or to an iterable of pairs with the best first.
      clusterer: a name in `ccjax.methods.CLUSTERERS`, a `Model`, or a function from a `State` to
        labels.
      learner: a name in `ccjax.methods.LEARNERS`, or a function from a `State` to new features or
        None. It runs at each refit. Without one, only a linear metric is learned.
      cycle: answers between refits. By default the first comes at 16 answers, and the next each
        time their number has grown by 40%.
      executor: where refits run, so that `ask` never waits for one. A refit that has ended
        takes effect with the next `tell`, or with `refresh`.
    """

    def __init__(
        self,
        X: Any,
        n_clusters: int | None = None,
        seed: int = 0,
        *,
        labels: Any = None,
        selector: str | Selector = "default",
        clusterer: str | Clusterer | Model = "default",
        learner: str | parts.LearnFn | Learner | None = None,
        cycle: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        settings = parts.settings(
            n_clusters, selector=selector, clusterer=clusterer, learner=learner, cycle=cycle
        )
        features, self._columns = tables.read(X)
        self._holder = Holder(core.init(features, settings, seed), executor)
        self.add_known(labels=labels)

    @property
    def state(self) -> State:
        """The features, the log and all that follows from them."""
        return self._holder.state

    # Asking and telling.

    def ask(self) -> tuple[int, int] | None:
        """The next pair, the same until a tell or undo; None when nothing is left to ask."""
        question = core.propose(self.state)
        return question and (question.item, question.others[0])

    def ask_many(self, most: int = 24) -> tuple[int, list[int]] | None:
        """The question that is worth most for its time: an item, and up to `most` others.

        Answer with `tell_many`, or with `tell_label` if there are no others.
        """
        question = core.propose(self.state, as_count(most, "most", 1, 2**31))
        return question and (question.item, list(question.others))

    def upcoming(self, count: int = 8) -> list[int]:
        """Items that the next few questions are likely to show, so that they can be loaded."""
        by_item = itertools.groupby(core.candidates(self.state), lambda question: question.item)
        firsts = itertools.islice((next(questions) for _, questions in by_item), count)
        return list(dict.fromkeys(item for q in firsts for item in (q.item, *q.others)))

    def tell(self, i: int, j: int, same: bool | None, *, certain: bool = False) -> None:
        """Records an answer about any two items: True same, False different, None unsure.

        An answer that contradicts others is stored too, and the weakest of them goes to
        `set_aside`. A `certain` answer yields only to a later certain one.
        """
        self.tell_many([(i, j, same, certain)])

    def tell_many(self, answers: Iterable[tuple[Any, ...]]) -> None:
        """Records `(i, j, same)` or `(i, j, same, certain)` answers as one step for `undo`."""
        if checked := [as_answer(answer, len(self.state.features)) for answer in answers]:
            self._holder.take(Step(answers=checked))

    def tell_label(self, item: int, name: object) -> None:
        """Records an item's kind. None is junk, of no kind, and an empty name is unsure."""
        item = as_count(item, "An item", 0, len(self.state.features) - 1)
        self._holder.take(replies.label(self.state, item, name))

    def add_known(
        self,
        pairs: Iterable[tuple[int, int, bool]] = (),
        labels: Any = None,
        *,
        certain: bool = False,
    ) -> None:
        """Adds what was known beforehand as one step, leaving out what was added before.

        Args:
          pairs: `(i, j, same)` answers.
          labels: `{item: label}`, or a label per item with -1 or None for unknown. They are
            certain, and name their clusters.
          certain: Whether the pairs are certain too.
        """
        knowledge = known.checked(len(self.state.features), pairs, labels, certain)
        if knowledge.items:
            step = known.step(self.state, knowledge)
            if step.answers or step.withdrawn or step.names:
                self._holder.take(step)

    def undo(self) -> list[Answer]:
        """Goes back to the state before the last `tell`, and returns its answers, if any."""
        step = self._holder.undo()
        return list(step.answers) if step else []

    def refresh(self) -> bool:
        """Lets a refit that the executor has ended take effect, and says whether one had."""
        return self._holder.refresh()

    def replace_answers(self, answers: Iterable[tuple[Any, ...]]) -> None:
        """Makes `answers` the whole log: the way to resume, or to change an earlier answer.

        From the first that differs, each is a step, and refits happen where they fall due.
        """
        state = self.state
        rest, kept = [as_answer(answer, len(state.features)) for answer in answers], 0
        for step in state.log.steps[1:]:
            if rest[: len(step.answers)] != list(step.answers):
                break
            del rest[: len(step.answers)]
            kept = step.number
        state = core.at(state, state.log.through(kept))
        while rest:
            assert state.log.checkpoint
            due = core.next_refit(state.log.checkpoint.n_answers, state.settings.cycle)
            count = max(due - state.log.n_said, 1)
            log = state.log.plus(*(Step(answers=(answer,)) for answer in rest[:count]))
            del rest[:count]
            state = dataclasses.replace(state, log=log)
            state = core.refit(state) if core.is_due(state) else core.numbered(state)
        self._holder.reset(state, since=kept + 1)

    def run(
        self, oracle: Callable[[int, int], bool | None], budget: int, *, until: float | None = None
    ) -> "ActiveClusterer":
        """Asks `oracle(i, j)` up to `budget` more questions, and returns this clusterer.

        With `until`, it stops as soon as `estimated_accuracy` has reached that share.
        """
        run_on(self, oracle, budget, until)
        return self

    # The answers.

    @property
    def answers(self) -> list[Answer]:
        """Everything told and not undone, in order."""
        return list(self.state.answers)

    def set_aside(self) -> list[Answer]:
        """The answers that lost a conflict, and that the labels therefore need not honour."""
        return self.state.log.resolver.set_aside()

    def objections(self, i: int, j: int, same: bool) -> list[Answer]:
        """The standing answers that together contradict this one; none if it fits."""
        return self.state.log.resolver.objections(as_answer((i, j, same), self.state.log.n_items))

    # The result.

    def labels(self) -> np.ndarray:
        """(n,) clusters that honour the standing answers and keep their numbers; -1 for no kind."""
        return self.state.labels.copy()

    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return dict(self.state.names)

    def confidence(self) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster."""
        return self.state.confidence.copy()

    def estimated_accuracy(self) -> float:
        """The expected share of items in the right cluster. It needs no true labels."""
        return float(self.state.confidence.mean())

    def predict(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The labels and confidence of new rows: features like `state.features`, or a DataFrame."""
        features, state = self._columns.features(X), self.state
        if features.shape[1] != state.features.shape[1]:
            raise InputError(
                f"Expected {state.features.shape[1]} columns, not {features.shape[1]}."
            )
        return state.settings.model.predict(state, features)

    def embedding(self) -> np.ndarray:
        """(n, e) the items under the metric learned so far."""
        return self.state.settings.model.embed(self.state).copy()


def run_on(
    loop: Any, oracle: Callable[[int, int], bool | None], budget: int, until: float | None
) -> None:
    """The `run` of an `ActiveClusterer` or a `Session`."""
    budget = as_count(budget, "budget", 0, 2**62)
    if until is not None and not (isinstance(until, numbers.Real) and 0 < until <= 1):
        raise InputError(f"until is a share of the items, such as 0.95, not {until!r}.")
    for _ in progress.bar("Asking", range(budget), unit="question"):
        if (until and loop.estimated_accuracy() >= until) or (pair := loop.ask()) is None:
            break
        loop.tell(*pair, oracle(*pair))
