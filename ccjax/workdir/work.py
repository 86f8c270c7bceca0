"""Keeps the loop's log on disk, and its rows in step with the items that have come in."""

import logging
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax import loop
from ccjax.base.errors import InputError
from ccjax.constraints import Log, Step
from ccjax.constraints.log import NO_KIND
from ccjax.data import Collection
from ccjax.loop.holder import Holder
from ccjax.state import State
from ccjax.workdir import learning, settings
from ccjax.workdir.intake import Intake
from ccjax.workdir.matching import match
from ccjax.workdir.overview import Overview
from ccjax.workdir.rereading import as_read_today
from ccjax.workdir.store import Store

logger = logging.getLogger(__name__)

_FIRST_SECONDS = 12
_FIRST_ITEMS = 48


class Work:
    """What a `Session` acts on; that class describes the arguments. Nothing is saved until `begin`.

    Attributes:
      lock: Guards `holder` and `view`.
      holder: Has the loop's state, and saves each change before it counts.
      view: That state in terms of the collection.
      learning: The loop's learner.
      is_partial: Whether more items are to join.
      revision: Grows with every change of the state.
      trouble: Why items have stopped coming in, if they have.
    """

    def __init__(
        self,
        collection: Collection,
        store: Store,
        config: ConfigDict,
        background: bool,
        follow: str | None,
        wanted: Iterable[int],
    ) -> None:
        self._collection, self._store, self._config = collection, store, config
        self.lock, self._growing = threading.RLock(), threading.Lock()
        self._worker = ThreadPoolExecutor(1, "ccjax") if background else None
        self._is_closed = False
        self.revision = 0
        self.trouble: str | None = None

        steps, stored = store.steps(), store.items()
        answered = _mentioned(steps)
        known = as_read_today(stored, collection, store, config)
        items = match(known, collection, answered, follow, self._old_features)
        self._keys = np.array([item.key for item in items])
        present = set(self._keys.tolist())
        _check(store, steps, answered, present, config.n_clusters)
        left = [old._replace(present=False) for old in stored if old.key not in present]
        self._changed_items = [
            new for new in items + left if stored[new.key : new.key + 1] != [new]
        ]
        self._n_keys = max(len(stored), int(self._keys.max()) + 1)

        self._intake = intake = Intake(collection, config)
        first = {*wanted, *np.flatnonzero(np.isin(self._keys, [*answered])).tolist()}
        intake.take(sorted(first) if background else None)
        seconds = 0 if answered else _FIRST_SECONDS
        intake.take_for(seconds, max(_FIRST_ITEMS, 2 * (config.n_clusters or 0)))
        self._is_new = not steps
        self._show(*self._build(steps, store.counters()))

    def begin(self, inputs: Iterable[Path]) -> None:
        """Saves the items, the settings and the files that were read, and starts the background."""
        collection, state, folder = self._collection, self.view.state, self._store.folder
        self._store.describe(
            self._changed_items,
            source=self._config.data.source,
            settings=configs.flatten(self._config) | self.learning.tuner.source.settings,
            encoding=collection.encoding and collection.encoding.to_json(),
            kind=collection.kind,
            inputs=sorted({*self._store.fact("inputs", []), *(str(p.resolve()) for p in inputs)}),
        )
        if self._is_new:
            self._store.update([state.log.steps[0].about(self._key_of_row)])
        self.learning.save(state, self._key_of_row[: len(state.features)])
        if folder and not self._store.read_only:
            checkpoints = (step.checkpoint for step in state.log.steps)
            learning.forget_others(
                folder, [*self.learning.made, *(c.weights for c in checkpoints if c)]
            )
        self.holder = Holder(state, self._worker, self._save)
        self._go_on()

    def close(self, wait: bool) -> None:
        """Frees the workdir; with `wait`, only after the background's work has ended."""
        with self.lock:
            self._is_closed = True
        if self._worker:
            self._worker.shutdown(wait, cancel_futures=True)
        with self.lock:
            self._store.close()

    @property
    def counts(self) -> tuple[int, int]:
        """How many items are ready, and how many will be. They are equal once all have joined."""
        n_waiting, n_ready = self._intake.n_waiting, len(self._intake.items)
        total = n_ready + n_waiting
        return min(n_ready, total - 1) if self.is_partial else total, total

    def bring_in(self, items: Sequence[int]) -> None:
        """Makes these items join now. The caller must not hold `lock`."""
        with self._growing:
            self._intake.take(items)
            self._grow()

    def _build(
        self, steps: Sequence[Step], counters: tuple[int, int]
    ) -> tuple[Overview, np.ndarray]:
        """The loop over the items that have come in, from steps about keys, and each row's key."""
        items, store, config = self._intake.items, self._store, self._config
        tuner, is_whole = self._intake.tuner.on(items), not self._intake.n_waiting
        learner = learning.Learning(tuner, config, store.folder, store.read_only, is_whole)
        parts = replace(settings.of_loop(config), learner=learner)
        features, key_of_row = (
            self._intake.features(items),
            rows_first(self._keys[items], self._n_keys),
        )
        if steps:
            log = log_of(steps, key_of_row, len(items), config.n_clusters, counters)
            state = loop.resume(features, parts, config.seed, log)
        else:
            state = loop.init(features, parts, config.seed)
        return Overview(state, self._collection, items), key_of_row

    def _show(self, view: Overview, key_of_row: np.ndarray) -> None:
        assert isinstance(view.state.settings.learner, learning.Learning)
        self.view, self._key_of_row, self.learning = view, key_of_row, view.state.settings.learner
        self.is_partial = bool(self._intake.n_waiting)

    def _save(self, old: State, new: State) -> None:
        if new.inputs is old.inputs:  # Otherwise items have joined, and the log says the same.
            before = {step.number: step for step in old.log.steps}
            changed = [step for step in new.log.steps if before.pop(step.number, None) is not step]
            self._store.update([step.about(self._key_of_row) for step in changed], removed=before)
        self.view = Overview(new, self._collection, self.view.item_of)
        self.revision += 1
        if new.problem is not old.problem:
            self.learning.save(new, self._key_of_row[: len(new.features)])

    def _go_on(self) -> None:
        """Each chunk is a job of its own, so that refits get their turn on the one worker."""
        with self.lock:
            if self._worker and self.is_partial and not self._is_closed:
                self._worker.submit(self._bring_in_some).add_done_callback(self._note_trouble)

    def _bring_in_some(self) -> None:
        with self._growing:
            self._intake.take_some()
            if len(self._intake.items) >= 2 * len(self.view.item_of) or not self._intake.n_waiting:
                self._grow()
        self._go_on()

    def _note_trouble(self, job: Future[None]) -> None:
        if not self._is_closed and (error := job.exception()):
            self.trouble = f"The remaining items could not join: {error}"
            logger.error(self.trouble, exc_info=None if isinstance(error, InputError) else error)

    def _grow(self) -> None:
        """Swaps in a loop over all items that have come in. Questions go on while it is built."""

        def said() -> tuple[list[Step], tuple[int, int]]:
            log = self.view.state.log
            return [step.about(self._key_of_row) for step in log.steps], log.counters

        has_all = len(self._intake.items) == len(self.view.item_of)
        if has_all and self.is_partial == bool(self._intake.n_waiting):
            return
        view, key_of_row = self._build(*said())
        _ = view.confidence
        with self.lock:
            if not self._is_closed:
                steps, counters = said()
                log = log_of(
                    steps, key_of_row, len(view.item_of), self._config.n_clusters, counters
                )
                state = loop.at(view.state, log)
                self._show(Overview(state, self._collection, view.item_of), key_of_row)
                self.holder.reset(state)

    def _old_features(self, keys: list[int]) -> np.ndarray | None:
        if (saved := learning.read_features(self._store.folder)) is None:
            return None
        row_of = {key: row for row, key in enumerate(saved.keys.tolist())}
        return saved.features[[row_of[key] for key in keys]] if {*keys} <= row_of.keys() else None


def rows_first(keys: np.ndarray, n_keys: int) -> np.ndarray:
    """The keys of the loop's rows, and after them all others, whose answers a log keeps."""
    return np.concatenate([keys, np.delete(np.arange(n_keys), keys)])


def log_of(
    steps: Sequence[Step],
    key_of_row: np.ndarray,
    n_rows: int,
    n_clusters: int | None,
    counters: tuple[int, int],
) -> Log:
    """Steps about keys as the log of a loop."""
    row_of_key = np.argsort(key_of_row)
    return Log(n_rows, n_clusters, [step.about(row_of_key) for step in steps], counters)


def _mentioned(steps: Sequence[Step]) -> set[int]:
    withdrawn = {number for step in steps for number in step.withdrawn}
    said = (e.answer for step in steps for e in step.entries if e.number not in withdrawn)
    named = {name.item for step in steps if step.origin != "kinds" for name in step.names}
    return named | {item for answer in said for item in (answer.i, answer.j)}


def _check(
    store: Store, steps: Sequence[Step], answered: set[int], present: set[int], k: int | None
) -> None:
    """Refuses data or a count that would undo what the person has said."""
    if answered and not answered & present:
        raise InputError(
            f"The workdir holds answers about other items, from {store.fact('source')}. Choose "
            "another with --workdir. To carry answers over by id, use ccjax export and pass "
            "its answers.csv as --constraints."
        )
    if gone := len(answered - present):
        logger.warning("%d items with answers are gone or changed. Those are kept.", gone)
    names = {
        *{
            name.item: name.name for step in steps if step.origin != "kinds" for name in step.names
        }.values()
    } - {
        "",
        NO_KIND,
    }
    if k and k < len(names) and k != store.fact("settings")["n_clusters"]:
        raise InputError(
            f"The workdir has {len(names)} named kinds, which do not fit into {k} clusters. Give a "
            "larger --k, or none."
        )
