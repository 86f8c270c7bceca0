"""The one ask-and-tell loop, which the Python API, the page and the simulated oracle all drive."""

import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from ccjax import methods
from ccjax.base import limits, progress
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count, as_features
from ccjax.cluster.default import most_probable
from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer, AnswerLog
from ccjax.geometry.duplicates import first_copies
from ccjax.models import default as beliefs
from ccjax.state import Check, Clusterer, Learner, Selector, State

_FIRST_REFIT = 16
_REFIT_GROWTH = 1.4


class ActiveClusterer:
    """Clusters items by asking whether two of them are the same kind.

    >>> clusterer = ActiveClusterer([[0.0], [0.1], [5.0], [5.1]], n_clusters=2)
    >>> clusterer.run(lambda i, j: (i < 2) == (j < 2), budget=10).labels().tolist() in (
    ...     [0, 0, 1, 1], [1, 1, 0, 0])
    True

    Args:
      X: (n, d) features.
      n_clusters: the number of classes, or None to find it out.
      seed: equal seeds and answers give equal questions and labels.
      selector: chooses questions. A name in `ccjax.methods.SELECTORS`, or a function from a
        `State` to a pair, or to an iterable of pairs with the best first.
      clusterer: a name in `ccjax.methods.CLUSTERERS`, or a function from a `State` to labels.
      learner: a name in `ccjax.methods.LEARNERS`, or a function from a `State` to new features or
        None. It runs at each refit. Without one, only a linear metric is learned.
      cycle: answers between refits. By default the first comes at 16 answers, and the next each
        time their number has grown by 40%.
      executor: where refits run, so that `ask` never waits for one. Results then depend on timing.
    """

    def __init__(
        self,
        X: Any,
        n_clusters: int | None = None,
        seed: int = 0,
        *,
        selector: str | Selector = "default",
        clusterer: str | Clusterer = "default",
        learner: str | Learner | None = None,
        cycle: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        features = as_features(X)
        if n_clusters is not None:
            n_clusters = as_count(
                n_clusters, f"n_clusters for {len(features)} items", 1, len(features)
            )
            limits.check(n_clusters, limits.CLUSTERS, "clusters")
        seed = as_count(seed, "seed", 0, 2**32 - 1)
        self._selector = methods.find(selector, methods.SELECTORS, "selector")
        cluster_fn = methods.find(clusterer, methods.CLUSTERERS, "clusterer")
        if isinstance(learner, str):
            learner = (
                None if learner == "off" else methods.find(learner, methods.LEARNERS, "learner")()
            )
        self._learner: Learner | None = learner  # type: ignore[assignment]
        self._cycle = None if cycle is None else as_count(cycle, "cycle", 1, 2**31)
        self._executor = executor

        self._original = first_copies(features)
        self._log = AnswerLog(len(features), n_clusters)
        self._step_starts: list[int] = []
        fit = beliefs.start(features, self._original, n_clusters, seed)
        self._refitted = State(features, (), self._log.constraints.copy(), seed, cluster_fn, fit)
        self._refit_job: Future[State] | None = None
        self._state: State | None = self._refitted
        self._question: tuple[int, int] | None = None
        self._questions_answered: dict[int, tuple[int, int]] = {}
        self._numbers: np.ndarray | None = None

    # Asking and telling.

    def ask(self) -> tuple[int, int] | None:
        """The next pair, the same until a tell or undo; None when nothing is left to ask."""
        self._question = self._question or next(self._candidates(), None)
        return self._question

    def upcoming(self, count: int = 8) -> list[int]:
        """Items that the next few questions are likely to show, so that they can be loaded."""
        firsts = (next(pairs) for _, pairs in itertools.groupby(self._candidates(), lambda p: p[0]))
        return list(dict.fromkeys(itertools.chain.from_iterable(itertools.islice(firsts, count))))

    def tell(self, i: int, j: int, same: bool | None, *, certain: bool = False) -> None:
        """Records an answer about any two items: True same, False different, None unsure.

        An answer that contradicts others is stored too, and the weakest of them goes to
        `set_aside`. A `certain` answer yields only to a later certain one.
        """
        self.tell_many([(i, j, same, certain)])

    def tell_many(self, answers: Iterable[tuple[Any, ...]]) -> None:
        """Records `(i, j, same)` or `(i, j, same, certain)` answers as one step for `undo`."""
        checked = [self._checked(Answer(*answer)) for answer in answers]
        if not checked:
            return
        expected = self.state.beliefs.chance_of_same(np.array([a[:2] for a in checked]))
        self._step_starts.append(len(self._log.answers))
        if self._question:
            self._questions_answered[len(self._log.answers)] = self._question
        for answer, chance in zip(checked, expected.tolist(), strict=True):
            self._log.append(answer._replace(expected=chance))
        self._state = self._question = None

    def undo(self) -> list[Answer]:
        """Takes back the last `tell` and returns its answers; none if there is nothing to undo."""
        if not self._step_starts:
            return []
        start = self._step_starts.pop()
        undone = self._log.answers[start:]
        self._log.truncate(start)
        self._state, self._question = None, self._questions_answered.pop(start, None)
        return undone

    def replace_answers(self, answers: Iterable[tuple[Any, ...]]) -> None:
        """Makes `answers` the whole log: the way to resume, or to change an earlier answer."""
        checked = [self._checked(Answer(*answer)) for answer in answers]
        unchanged = itertools.takewhile(bool, map(Answer.__eq__, checked, self._log.answers))
        n_kept = sum(unchanged)
        self._log.truncate(n_kept)
        for answer in checked[n_kept:]:
            self._log.append(answer)
        self._step_starts = [start for start in self._step_starts if start < n_kept]
        self._step_starts += range(n_kept, len(checked))
        self._questions_answered.clear()
        self._state = self._question = None

    def run(
        self, oracle: Callable[[int, int], bool | None], budget: int, *, until: float | None = None
    ) -> "ActiveClusterer":
        """Asks `oracle(i, j)` up to `budget` more questions, and returns this clusterer.

        With `until`, it stops as soon as `estimated_accuracy` has reached that share.
        """
        budget = as_count(budget, "budget", 0, 2**62)
        if until is not None and not (isinstance(until, numbers.Real) and 0 < until <= 1):
            raise InputError(f"until is a share of the items, such as 0.95, not {until!r}.")
        for _ in progress.bar("Asking", range(budget), unit="question"):
            if (until and self.estimated_accuracy() >= until) or (pair := self.ask()) is None:
                break
            self.tell(*pair, oracle(*pair))
        return self

    # The answers.

    @property
    def answers(self) -> list[Answer]:
        """Everything told and not undone, in order."""
        return list(self._log.answers)

    def set_aside(self) -> list[Answer]:
        """The answers that lost a conflict, and that the labels therefore need not honour."""
        return self._log.set_aside()

    def objections(self, i: int, j: int, same: bool) -> list[Answer]:
        """The standing answers that together contradict this one; none if it fits."""
        return self._log.objections(self._checked(Answer(i, j, same)))

    # The result.

    def labels(self) -> np.ndarray:
        """(n,) clusters that honour every standing answer. A cluster keeps its number."""
        self._numbers = renumber(self.state.clustering.labels, self._numbers)
        return self._numbers.copy()

    def keep_numbers(self, labels: Any) -> None:
        """Numbers the clusters after earlier `labels` (n,), which are -1 for new items."""
        if np.shape(labels) != self._original.shape:
            raise InputError(f"Expected {len(self._original)} labels, not {np.shape(labels)}.")
        self._numbers = np.array(labels, np.int64)

    def confidence(self) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster."""
        return self.state.confidence.copy()

    def estimated_accuracy(self) -> float:
        """The expected share of items in the right cluster. It needs no true labels."""
        return float(self.state.confidence.mean())

    def predict(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The labels and confidence of new rows, which must be like `state.features`."""
        features, labels, state = as_features(X), self.labels(), self.state
        if features.shape[1] != state.features.shape[1]:
            raise InputError(
                f"Expected {state.features.shape[1]} columns, not {features.shape[1]}."
            )
        space = state.fit.space
        stand_ins = space.stand_ins(features, np.arange(len(features)))
        return beliefs.vote(stand_ins, labels[space.items], state.confidence[space.items])

    def embedding(self) -> np.ndarray:
        """(n, e) the items under the metric learned so far."""
        state = self.state
        return state.fit.space.embed(state.features)

    @property
    def state(self) -> State:
        """Features, constraints and beliefs as they stand, after any refit that is due."""
        if self._refit_job and self._refit_job.done():
            job, self._refit_job = self._refit_job, None
            self._refitted, self._state = job.result(), None
        if self._state is None:
            self._state = dataclasses.replace(
                self._refitted,
                answers=tuple(self._log.answers),
                constraints=self._log.constraints.copy(),
                refitted=self._refitted,
                inherited=None,
            )
        if not self._refit_job and self._refit_is_due():
            if self._executor:
                self._refit_job = self._executor.submit(self._refit, self._state)
            else:
                self._refitted = self._state = self._refit(self._state)
        return self._state

    def _refit_is_due(self) -> bool:
        done, now = self._refitted.n_answers, len(self._log.answers)
        due = done + self._cycle if self._cycle else max(_FIRST_REFIT, int(done * _REFIT_GROWTH))
        # Undo does not untrain, but geometry fitted mostly to withdrawn answers must not stay.
        return now >= due or now < done // 2

    def _refit(self, state: State) -> State:
        learned = self._learner(state) if self._learner else None
        features = state.features if learned is None else as_features(learned)
        if len(features) != len(state.features):
            raise InputError(
                f"The learner returned {len(features)} rows for {len(state.features)} items."
            )
        fit = beliefs.refit(state.beliefs, features)
        # The default clusterer needs no warm start, and labelling a million items takes seconds.
        inherited = None if state.clusterer is most_probable else state.clustering
        return dataclasses.replace(
            state, features=features, fit=fit, refitted=None, inherited=inherited
        )

    def _candidates(self) -> Iterator[tuple[int, int]]:
        """The selector's pairs, less those that were asked, are known, or show one item twice."""
        state, original = self.state, self._original
        asked = {frozenset((original[a.i], original[a.j])) for a in state.answers}
        proposed: Any = self._selector(state)
        if proposed is None:
            return
        if hasattr(proposed, "__len__") and len(proposed) == 2 and np.ndim(proposed) == 1:
            proposed = [proposed]
        for pair in proposed:
            i, j = (as_count(item, "A selected item", 0, len(original) - 1) for item in pair)
            look = frozenset((original[i], original[j]))
            is_open = state.constraints.relation(i, j) is None or isinstance(pair, Check)
            if is_open and len(look) == 2 and look not in asked:
                yield i, j

    def _checked(self, answer: Answer) -> Answer:
        i, j = (as_count(item, "An item", 0, len(self._original) - 1) for item in answer[:2])
        if i == j:
            raise InputError(f"An answer needs two items, but both are item {i}.")
        same: Any = answer.same
        is_scalar = isinstance(same, numbers.Number) or getattr(same, "shape", None) == ()
        if same is not None and not (is_scalar and same in (0, 1)):
            raise InputError(f"An answer is True, False or None (unsure), not {same!r}.")
        same = None if same is None else bool(same)
        return Answer(i, j, same, bool(answer.certain), float(answer.expected))
