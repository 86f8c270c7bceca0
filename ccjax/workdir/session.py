"""A collection being sorted, with every step saved before it counts."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
from ml_collections import ConfigDict

from ccjax.base.errors import InputError
from ccjax.workdir import corrections, settings
from ccjax.workdir.corrections import Change
from ccjax.workdir.overview import Overview
from ccjax.workdir.stopping import Progress, Tracker
from ccjax.workdir.store import Step, Store
from ccjax.workdir.work import Work

_VERDICTS = {True: "same", False: "different", None: "unsure"}


class Stale(InputError):
    """A request was made for an earlier state of the work, as by a second tab."""


class Session:
    """Sorts a collection. Opening the same workdir again resumes, also if the data has changed.

    Items are positions in `collection`, whose `ids` name them. Any thread may call any method.
    A correction that contradicts earlier answers raises `Objection`, unless it is to `overrule`.

    Args:
      source: Whatever `ccjax.data.load` reads, or its result.
      workdir: Where the work is saved. Without one, nothing is.
      config: The settings; by default `ccjax.config.get_config()`.
      n_clusters: Short for the setting of that name.
      background: Ask about a first sample while the other items come in, and learn in another
        thread, so that no question waits. Results then depend on timing.
      read_only: Leave the workdir as it is, so that it may be in use elsewhere.

    Attributes:
      collection: The items.
      lock: Hold it to make several calls see one state.
    """

    def __init__(
        self,
        source: Any,
        workdir: str | Path | None = None,
        config: ConfigDict | None = None,
        *,
        n_clusters: int | None = None,
        background: bool = False,
        read_only: bool = False,
    ) -> None:
        self.config = settings.for_source(source, config, n_clusters)
        self.workdir = None if workdir is None else Path(workdir).expanduser()
        self._foresight = ThreadPoolExecutor(1, "ccjax-foresight")
        self._tracker = Tracker()
        # The question that undo brought back, and the cluster numbers before a correction.
        self._again_at_revision: dict[int, tuple[int, int]] = {}
        self._numbers_before_step: dict[int, np.ndarray] = {}
        self._work = Work(source, self.workdir, self.config, background, read_only)
        self.collection, self.lock = self._work.collection, self._work.lock
        try:
            self.progress()  # Later figures count the items that have moved since.
        except BaseException:
            self.close(wait=False)
            raise

    @classmethod
    def resume(cls, workdir: str | Path, **options: Any) -> Self:
        """Opens a workdir with the data and settings that it was last used with."""
        with contextlib.closing(Store(Path(workdir).expanduser(), read_only=True)) as store:
            config = settings.stored(store)
        if config.data.source is None:
            raise InputError(f"The data of {workdir} was in memory. Use Session(data, workdir).")
        return cls(config.data.source, workdir, config, **options)

    def close(self, wait: bool = True) -> None:
        """Frees the workdir; with `wait`, only after any learning in the background has ended."""
        self._foresight.shutdown(wait, cancel_futures=True)
        self._work.close(wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Asking and telling.

    def ask(self) -> tuple[int, int] | None:
        """The next pair of items, or None when nothing is left to ask."""
        with self.lock:
            if again := self._again_at_revision.get(self.revision):
                return again
            items, pair = self._work.engine.items, self._work.engine.loop.ask()
            return pair and (int(items[pair[0]]), int(items[pair[1]]))

    def look_ahead(self) -> list[int]:
        """Prepares the next question for both answers, and returns the items that it would show.

        Call it while the person thinks: `tell` and `ask` then return at once.
        """
        with self.lock:
            engine, pair = self._work.engine, self.ask()
            if pair is None:
                return []
            i, j = engine.rows[[*pair]].tolist()
            branches = engine.loop.foresee(i, j, self._foresight)
        rows: list[int] = []
        for branch in branches:
            with contextlib.suppress(CancelledError):
                rows += branch.result().foreseen
        return engine.items[rows].tolist()

    def tell(self, i: int, j: int, same: bool | None) -> None:
        """Saves an answer: True for same, False for different, None for unsure.

        Raises:
          Stale: The pair has an answer already. Change that one with `revise`.
        """
        with self.lock:
            loop, ledger = self._work.engine.loop, self._work.ledger
            rows = self._row(i), self._row(j)
            if ledger.has_pair(i, j):
                raise Stale("That pair has already been answered.")
            loop.tell(*rows, same)
            answer = loop.answers[-1]._replace(i=int(i), j=int(j))
            try:
                ledger.add("answer", f"Answered {_VERDICTS[answer.same]}", [answer])
            except BaseException:
                loop.undo()
                raise
            self._work.note_change()

    def undo(self, step: int | None = None) -> Step | None:
        """Takes back the last answer or correction, and returns it if there was one.

        Raises:
          Stale: `step` is given, and is not the last step's number.
        """
        with self.lock:
            ledger = self._work.ledger
            last, before = ledger.step, ledger.entries[-1:]
            if step is not None and (last is None or last.number != step):
                raise Stale("That step is no longer the last one.")
            ledger.undo()
            self._work.sync()
            if last and last.origin == "answer" and before != ledger.entries[-1:]:
                self._again_at_revision = {self.revision: before[0].answer[:2]}
            if last and last.number in self._numbers_before_step:
                self._keep_numbers(self._numbers_before_step[last.number])
            return last

    def add_known(
        self,
        pairs: Iterable[tuple[int, int, bool]] = (),
        labels: Mapping[int, str] | None = None,
        *,
        certain: bool = False,
    ) -> None:
        """Adds what was known beforehand as one step, leaving out what was added before.

        Args:
          pairs: `(i, j, same)` answers.
          labels: The classes of some items. They are certain, and name their clusters.
          certain: Whether the pairs are certain too.
        """
        pairs, labels = list(pairs), labels or {}
        wanted = {int(item) for pair in pairs for item in pair[:2]} | {*labels}
        if outside := [item for item in wanted if not 0 <= item < len(self.collection)]:
            raise InputError(f"There is no item {outside[0]}.")
        if wanted:
            self._work.bring_in(sorted(wanted))
            with self.lock:
                ledger = self._work.ledger
                self._store(corrections.known(ledger, self.has_item, pairs, labels, certain))

    # Correcting. Each returns a few words on what was done.

    def name(self, cluster: int, name: str) -> str:
        """Names a cluster; an empty name clears it."""
        return self._correct(False, corrections.name, cluster, name)

    def confirm(self, cluster: int, items: Sequence[int], *, overrule: bool = False) -> str:
        """Pins items to a cluster."""
        return self._correct(overrule, corrections.confirm, cluster, items)

    def move(self, items: Sequence[int], cluster: int | None, *, overrule: bool = False) -> str:
        """Moves items to a cluster, or with None to a new one."""
        return self._correct(overrule, corrections.move, items, cluster)

    def merge(self, cluster: int, into: int, *, overrule: bool = False) -> str:
        """Makes one cluster of two, with the number of `into`."""
        with self.lock:
            labels = self.overview().labels
            summary = self._correct(overrule, corrections.merge, cluster, into)
            self._keep_numbers(np.where(labels == cluster, into, labels))
            return summary

    def halves(self, cluster: int) -> tuple[list[int], list[int]]:
        """Proposes the arguments of `split`."""
        return corrections.halves(self.overview(), cluster)

    def split(self, first: Sequence[int], second: Sequence[int], *, overrule: bool = False) -> str:
        """Starts two clusters from a few items of each kind."""
        return self._correct(overrule, corrections.split, first, second)

    def revise(self, answer: int, same: bool, *, overrule: bool = False) -> str:
        """Changes or confirms the answer with this `number` in `overview().entries`."""
        return self._correct(overrule, corrections.revise, answer, same)

    def withdraw(self, answer: int) -> str:
        """Takes back the answer with this `number` in `overview().entries`."""
        return self._correct(False, corrections.withdraw, answer)

    # The result.

    def overview(self) -> Overview:
        """The clusters, their names and the answers, as they stand."""
        return self._work.overview()

    def labels(self) -> np.ndarray:
        """(n,) each item's cluster; -1 if it cannot be read or has not come in yet."""
        return self.overview().labels.copy()

    def progress(self) -> Progress:
        """The signs of when to stop."""
        with self.lock:
            return self._tracker.measure(self.overview())

    def classify(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clusters and confidence of new items, from (m, d) features like the collection's."""
        with self.lock:
            return self._work.engine.loop.predict(features)

    # How things stand.

    def has_item(self, item: int) -> bool:
        """Whether an item has come in."""
        rows = self._work.engine.rows
        return isinstance(item, int | np.integer) and 0 <= item < len(rows) and rows[item] >= 0

    @property
    def title(self) -> str:
        """A short name for the data."""
        return Path(self.config.data.source or self.workdir or "Clusters").name

    @property
    def last_step(self) -> Step | None:
        """What `undo` would take back."""
        return self._work.ledger.step

    @property
    def revision(self) -> int:
        """Grows with every change of the answers or the items."""
        return self._work.revision

    @property
    def counts(self) -> tuple[int, int]:
        """How many items are ready, and how many will be. They are equal once all have joined."""
        return self._work.counts

    @property
    def trouble(self) -> str | None:
        """Why items have stopped coming in, if they have."""
        return self._work.trouble

    @property
    def is_learning(self) -> bool:
        """Whether the encoder is being fine-tuned right now."""
        return self._work.engine.is_training

    @property
    def is_busy(self) -> bool:
        """Whether items are coming in or the encoder is being fine-tuned, in the background."""
        return self.is_learning or self._work.engine.is_partial

    def _correct(self, overrule: bool, plan: Callable[..., Change], *arguments: Any) -> str:
        with self.lock:
            view = self.overview()
            change = corrections.reconcile(view, plan(view, *arguments), overrule)
            if step := self._store(change):
                self._numbers_before_step = {step.number: view.labels}
            return change.summary

    def _store(self, change: Change) -> Step | None:
        """Saves a change as a step, unless it would do nothing."""
        if not (change.answers or change.withdrawn or change.names):
            return None
        self._work.ledger.add(*change[:-1])
        self._work.sync()
        return self.last_step

    def _keep_numbers(self, labels: np.ndarray) -> None:
        engine = self._work.engine
        engine.loop.keep_numbers(labels[engine.items])

    def _row(self, item: int) -> int:
        if not self.has_item(item):
            raise InputError(f"There is no item {item!r}.")
        return int(self._work.engine.rows[item])
