"""Holds the present state, and runs the refits that fall due."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future

from ccjax.base.errors import InputError
from ccjax.constraints import Step
from ccjax.loop import core
from ccjax.state import State

logger = logging.getLogger(__name__)


class Holder:
    """A state changes only here, and only with a step, an undo or `refresh`.

    A refit that ends in the background waits for the next answer. So nothing moves while a person
    looks at it, and undo returns to what they saw.

    Args:
      state: The first state.
      executor: Where refits run. Without one, each runs at the step that makes it due.
      on_change: Sees the old state and the new. If it raises, the old one stays.
    """

    def __init__(
        self,
        state: State,
        executor: Executor | None = None,
        on_change: Callable[[State, State], None] = lambda old, new: None,
    ) -> None:
        self.state, self._executor, self._on_change = state, executor, on_change
        self._job: Future[State] | None = None
        self._job_step = 0
        self._foreseen: tuple[State | None, dict[Step, Future[State]]] = None, {}
        self._refit_in_background()

    @property
    def has_newer(self) -> bool:
        """Whether a refit has ended, and waits to take effect."""
        return self._job is not None and self._job.done()

    @property
    def is_refitting(self) -> bool:
        return self._job is not None and not self._job.done()

    def foresee(self, steps: Sequence[Step], most_others: int | None) -> Iterator[State]:
        """Notes steps that may come next. Iterating, in any thread, works out their states."""
        state, branches = self.state, {step: Future[State]() for step in steps}
        if self._foreseen[0] is state and self._foreseen[1].keys() == branches.keys():
            return iter(())
        self._foreseen = state, branches
        return _follow(state, branches, most_others)

    def take(self, step: Step) -> None:
        """Takes a step, which costs nothing if it was foreseen."""
        (foreseen_for, branches), self._foreseen = self._foreseen, (None, {})
        begun = [(known, branch) for known, branch in branches.items() if not branch.cancel()]
        branch = next((branch for known, branch in begun if known == step), None)
        self._set(
            branch.result()
            if branch and foreseen_for is self.state
            else core.take(self.state, step)
        )
        if step.is_reply:
            self.refresh()
        if not self._executor and core.is_due(self.state):
            self._set_refitted(core.refit(self.state))
        self._refit_in_background()

    def undo(self) -> Step | None:
        """Takes back the last step, and returns it if there was one."""
        if step := self.state.log.last_step:
            self.reset(core.undo(self.state), since=step.number)
        return step

    def reset(self, state: State, since: int = 0) -> None:
        """Takes a state that differs from a step on, and drops any refit that knew of that step."""
        self._set(state)
        if self._job and self._job_step >= since:
            self._job.cancel()
            self._job = None
        self._refit_in_background()

    def refresh(self) -> bool:
        """Lets a refit that has ended take effect, and says whether there was one."""
        if not (self._job and self._job.done()):
            return False
        job, self._job = self._job, None
        self._set_refitted(core.adopt(self.state, job.result()))
        self._refit_in_background()
        return True

    def _set(self, state: State) -> None:
        self._on_change(self.state, state)
        self.state = state

    def _set_refitted(self, state: State) -> None:
        try:
            self._set(state)
        except InputError as error:  # The answer before it is safe, and the refit stays due.
            logger.warning("The refit was dropped. %s", error)

    def _refit_in_background(self) -> None:
        if self._executor and not self._job and core.is_due(self.state):
            self._job = self._executor.submit(_refit_and_warm, self.state)
            self._job_step = self.state.log.steps[-1].number


def _follow(
    state: State, branches: dict[Step, Future[State]], most_others: int | None
) -> Iterator[State]:
    for step, branch in branches.items():
        if branch.set_running_or_notify_cancel():
            try:
                core.propose(after := core.take(state, step), most_others)
            except BaseException as error:  # `take` may be waiting.
                branch.set_exception(error)
                raise
            branch.set_result(after)
            yield after


def _refit_and_warm(state: State) -> State:
    """Computes what is lazy too, or the next answer would wait for it."""
    refitted = core.refit(state)
    _ = refitted.confidence, core.propose(refitted)
    return refitted
