"""Which answers stand when they conflict."""

import copy
import itertools
import math
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from ccjax.constraints.answers import DOUBTED, Answer
from ccjax.constraints.closure import Constraints, Contradiction
from ccjax.constraints.links import contract

# How many of a conflict's weakest answers are tried as its culprit. Each try is one replay.
_MOST_SUSPECTS = 8
# Elimination among k classes rests on about k² / 2 answers, and on k being right. With more
# classes than this, it is trusted only until the first conflict.
_FEW_CLASSES = 3
_PRUNINGS = 4


class Resolver:
    """Answers in the order given. The constraints are a function of this sequence alone.

    A conflict never raises. The answers of least total strength that resolve it are set aside,
    and come back if later answers side with them.

    Attributes:
      answers: everything said, unsure answers included.
      constraints: what follows from the standing answers.
    """

    def __init__(self, n_items: int, n_clusters: int | None = None) -> None:
        self.answers: list[Answer] = []
        self.constraints = Constraints(n_items, n_clusters)
        # The positions set aside after 0, 1, 2, ... answers, so that undo needs no search.
        self._aside: list[frozenset[int]] = [frozenset()]
        self._doubted: list[int] = []
        self._first_conflict: float = math.inf

    @property
    def losers(self) -> list[int]:
        """The positions of the answers that are set aside."""
        return sorted([*self._aside[-1], *self._doubted])

    def set_aside(self) -> list[Answer]:
        return [self.answers[position] for position in self.losers]

    def for_answers(self, answers: Sequence[Answer]) -> "Resolver":
        """A resolver of other answers, which repeats no work on those that both begin with."""
        n_shared = sum(itertools.takewhile(bool, map(operator.eq, answers, self.answers)))
        if n_shared == len(self.answers):
            return self.plus(answers[n_shared:])
        other = self.copy()
        other.truncate(n_shared)
        return other.plus(answers[n_shared:])

    def plus(self, answers: Sequence[Answer]) -> "Resolver":
        """A resolver of these answers too."""
        other = self.copy() if answers else self
        for answer in answers:
            other.append(answer)
        return other

    def append(self, answer: Answer) -> None:
        if answer.purpose == DOUBTED:
            self._doubted.append(len(self.answers))
        self.answers.append(answer)
        self._aside.append(self._aside[-1])
        if _may_stand(answer):
            try:
                self.constraints.add(answer)
            except Contradiction as clash:
                self._first_conflict = min(self._first_conflict, len(self.answers) - 1)
                self._resolve(clash.answers)

    def truncate(self, length: int) -> None:
        """Forgets all but the first `length` answers."""
        if length < len(self.answers):
            del self.answers[length:], self._aside[length + 1 :]
            self._doubted = [position for position in self._doubted if position < length]
            if length <= self._first_conflict:
                self._first_conflict = math.inf
            self.constraints, _ = self._admit(self._standing())

    def objections(self, answer: Answer) -> list[Answer]:
        """The standing answers that together contradict `answer`; none if it fits."""
        return _objections(self.constraints.copy(), answer)

    def copy(self) -> "Resolver":
        other = copy.copy(self)
        other.answers, other._aside = self.answers.copy(), self._aside.copy()
        other.constraints, other._doubted = self.constraints.copy(), self._doubted.copy()
        return other

    @property
    def _by_elimination(self) -> bool:
        k = self.constraints.n_clusters
        return self._first_conflict == math.inf or (k or 0) <= _FEW_CLASSES

    def _standing(self) -> list[int]:
        aside = self._aside[-1]
        return [p for p, answer in enumerate(self.answers) if _may_stand(answer) and p not in aside]

    def _resolve(self, objections: Iterable[Answer]) -> None:
        """Tries each suspect as the mistake, by admitting it last, and keeps the cheapest."""
        *standing, newest = self._standing()
        if self.constraints.by_elimination != self._by_elimination:
            self.constraints, _ = self._admit(standing)
            objections = _objections(self.constraints.copy(), self.answers[newest])
        objections, aside = set(objections), self._aside[-1]
        retried = sorted(aside, key=lambda position: -self.answers[position].strength)
        order = self._contested([newest, *standing, *retried])
        involved = [
            newest,
            *(p for p in order if p != newest and p not in aside and self.answers[p] in objections),
        ]
        suspects = sorted(involved, key=lambda position: self._cost([position]))[:_MOST_SUSPECTS]
        # Certain answers go in first, and a later one overrules an earlier one.
        certain = sorted((p for p in order if self.answers[p].certain), reverse=True)
        outcomes = (
            self._admit(dict.fromkeys([*certain, *(p for p in order if p != suspect), suspect]))
            for suspect in suspects
        )
        self._aside[-1] = min((refused for _, refused in outcomes), key=self._cost)
        if self._aside[-1] != aside | {newest}:
            self.constraints, _ = self._admit(self._standing())

    def _contested(self, positions: list[int]) -> list[int]:
        """Leaves out answers that fit in any order, and that rule out no other.

        Without elimination, a conflict is a cycle with one "different". Most answers lie on none.
        """
        if self.constraints.n_clusters and self._by_elimination:
            return positions
        answers = [self.answers[position] for position in positions]
        same = np.array([answer.same for answer in answers], bool)
        items, ends = np.unique(
            [[a.i for a in answers], [a.j for a in answers]], return_inverse=True
        )
        first, second = contract(len(items), ends.T[same]).group_of[ends]
        kept = (first == second) & np.isin(first, first[(first == second) & ~same])
        for _ in range(_PRUNINGS):
            degrees = np.bincount(ends[:, kept].ravel(), minlength=len(items))
            kept &= (degrees[ends] > 1).all(axis=0)
        return list(itertools.compress(positions, kept))

    def _admit(self, positions: Iterable[int]) -> tuple[Constraints, frozenset[int]]:
        """Adds answers in the given order, and returns the positions of those that do not fit."""
        k = self.constraints.n_clusters
        constraints = Constraints(self.constraints.n_items, k, by_elimination=self._by_elimination)
        refused = set()
        for position in positions:
            try:
                constraints.add(self.answers[position])
            except Contradiction:
                refused.add(position)
        return constraints, frozenset(refused)

    def _cost(self, positions: Iterable[int]) -> tuple[int, float]:
        """What setting these answers aside loses: certain answers first, then strength."""
        answers = [self.answers[position] for position in positions]
        return sum(a.certain for a in answers), sum(a.strength for a in answers)


def _may_stand(answer: Answer) -> bool:
    return answer.same is not None and answer.purpose != DOUBTED


def _objections(constraints: Constraints, answer: Answer) -> list[Answer]:
    """Adds `answer` if it fits, and otherwise returns the answers that rule it out."""
    try:
        constraints.add(answer)
    except Contradiction as clash:
        return clash.answers
    return []
