"""Works out the next question for both answers while the person is still looking."""

import copy
from concurrent.futures import Executor, Future
from typing import Self

from ccjax.loop.active import ActiveClusterer
from ccjax.state import State


class ForeseeingClusterer(ActiveClusterer):
    """A loop whose `tell` and `ask` cost nothing once `foresee` has had its time.

    Attributes:
      foreseen: In a branch, the pair that it asks next, if any.
    """

    foreseen: tuple[int, ...] = ()
    _is_branch = False
    _foreseen_for: object = None
    _branches: dict[bool, Future[Self]]

    def foresee(self, i: int, j: int, pool: Executor) -> list[Future[Self]]:
        """Starts a copy of the loop on each answer about a pair, unless that has been done."""
        if self._foreseen_for != (situation := (i, j, self.answers)):
            self._foreseen_for = situation
            _ = self.state.beliefs  # Both branches need these, so compute them once.
            self._branches = {
                same: pool.submit(self._branch()._follow, i, j, same) for same in (True, False)
            }
        return list(self._branches.values())

    def tell(self, i: int, j: int, same: bool | None, *, certain: bool = False) -> None:
        """Takes over the branch that foresaw this answer, if it has begun."""
        branches = self._branches if self._foreseen_for == (i, j, self.answers) else {}
        self._foreseen_for = None
        begun = {answer: future for answer, future in branches.items() if not future.cancel()}
        if certain or not isinstance(same, bool) or same not in begun:
            return super().tell(i, j, same, certain=certain)
        branch = begun[same].result()
        self._log, self._step_starts = branch._log, branch._step_starts
        self._question, self._questions_answered = branch._question, branch._questions_answered
        self._state = branch._state if branch._refitted is self._refitted else None

    def _branch(self) -> Self:
        branch = copy.copy(self)
        branch._is_branch, branch._refit_job, branch._branches = True, None, {}
        branch._log = self._log.copy()
        branch._step_starts = self._step_starts.copy()
        branch._questions_answered = self._questions_answered.copy()
        return branch

    def _follow(self, i: int, j: int, same: bool) -> Self:
        self.tell_many([(i, j, same)])
        self.foreseen = self.ask() or ()
        return self

    def _refit(self, state: State) -> State:
        """Computes what is lazy too, or the next question would wait."""
        refitted = super()._refit(state)
        _ = refitted.fit.space.outsiders, refitted.confidence
        return refitted

    def _refit_is_due(self) -> bool:
        return not self._is_branch and super()._refit_is_due()
