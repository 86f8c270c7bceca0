"""A collection being sorted, with every step saved before it counts."""

import contextlib
import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.constraints import Answer
from ccjax.data import Collection
from ccjax.errors import InputError
from ccjax.workdir import corrections
from ccjax.workdir.corrections import Change
from ccjax.workdir.engine import Engine
from ccjax.workdir.intake import Intake
from ccjax.workdir.ledger import ABSENT, Ledger
from ccjax.workdir.overview import Overview
from ccjax.workdir.stopping import Progress, Tracker
from ccjax.workdir.store import Checkpoint, Name, Step, Store

logger = logging.getLogger(__name__)

_FIRST_SECONDS = 12
_FIRST_ITEMS = 48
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
      revision: Grows with every change that `overview` would show.
      trouble: Why items have stopped coming in, if they have.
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
        self.config = configs.get_config()
        self.config.update(config.to_dict() if config else {})
        if n_clusters is not None:
            self.config.n_clusters = int(n_clusters)
        self.config.data.source = _address(source)
        configs.check(self.config)
        self.workdir = None if workdir is None else Path(workdir).expanduser()
        self.revision = 0
        self.trouble: str | None = None
        self._read_only = read_only
        self.lock = threading.RLock()
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(2, "ccjax") if background else None
        self._foresight = ThreadPoolExecutor(1, "ccjax-foresight")
        self._tracker = Tracker()
        self._view: Overview | None = None
        self._view_state: object = None
        self._again: tuple[int, int] | None = None
        self._next_checkpoint = 0.0

        self._intake = Intake(source, self.config, self.workdir)
        self.collection: Collection = self._intake.collection
        self._store = Store(self.workdir, read_only)
        try:
            self._start()
        except BaseException:
            self._store.close()
            raise

    @classmethod
    def resume(cls, workdir: str | Path, **options: Any) -> Self:
        """Opens a workdir with the data and settings that it was last used with."""
        with contextlib.closing(Store(Path(workdir).expanduser(), read_only=True)) as store:
            config = stored_config(store)
        if config.data.source is None:
            raise InputError(f"The data of {workdir} was in memory. Use Session(data, workdir).")
        return cls(config.data.source, workdir, config, **options)

    def close(self, wait: bool = True) -> None:
        """Frees the workdir; with `wait`, only after any learning in the background has ended."""
        if self._closing.is_set():
            return
        with self.lock:
            self._save_checkpoint(self._view)
            self._closing.set()
        for pool in filter(None, (self._pool, self._foresight)):
            pool.shutdown(wait, cancel_futures=True)
        with self.lock:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Asking and telling.

    def ask(self) -> tuple[int, int] | None:
        """The next pair of items, or None when nothing is left to ask."""
        with self.lock:
            if self._again:
                return self._again
            pair = self._engine.loop.ask()
            return pair and (int(self._engine.items[pair[0]]), int(self._engine.items[pair[1]]))

    def look_ahead(self) -> list[int]:
        """Prepares the next question for both answers, and returns the items that it would show.

        Call it while the person thinks: `tell` and `ask` then return at once.
        """
        with self.lock:
            engine, pair = self._engine, self.ask()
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
            engine = self._engine
            rows = [self._row(i), self._row(j)]
            if self._ledger.has_pair(i, j):
                raise Stale("That pair has already been answered.")
            engine.loop.tell(rows[0], rows[1], same)
            answer = engine.loop.answers[-1]._replace(i=int(i), j=int(j))
            try:
                self._ledger.add("answer", f"Answered {_VERDICTS[answer.same]}", [answer])
            except BaseException:
                engine.loop.undo()
                raise
            self._changed()

    def undo(self, step: int | None = None) -> Step | None:
        """Takes back the last answer or correction, and returns it if there was one.

        Raises:
          Stale: `step` is given, and is not the last step's number.
        """
        with self.lock:
            last, before = self._ledger.step, self._ledger.entries[-1:]
            if step is not None and (last is None or last.number != step):
                raise Stale("That step is no longer the last one.")
            self._ledger.undo()
            self._sync()
            if last and last.origin == "answer" and before != self._ledger.entries[-1:]:
                self._again = before[0].answer[:2]
            if last and self._numbers_before[0] == last.number:
                self._engine.loop.keep_numbers(self._numbers_before[1][self._engine.items])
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
        links, hubs = corrections.label_links(labels or {})
        answers = [Answer(int(i), int(j), bool(same), certain) for i, j, same in pairs] + links
        wanted = {item for answer in answers for item in answer[:2]} | {*hubs.values()}
        if outside := [item for item in wanted if not 0 <= item < len(self.collection)]:
            raise InputError(f"There is no item {outside[0]}.")
        if not wanted:
            return
        with self._growing:
            self._intake.take(sorted(wanted))
            self._grow()
        with self.lock:
            taken_back, rows = self._ledger.withdrawn_pairs(), self._engine.rows
            said = {(frozenset(e.answer[:2]), e.answer.same) for e in self._ledger.entries}
            fresh = [
                answer
                for answer in answers
                if len(pair := frozenset(answer[:2])) == 2
                and ABSENT not in rows[[*pair]]
                and pair not in taken_back
                and (pair, answer.same) not in said
            ]
            named = {name.item for name in self._ledger.names}
            names = [
                Name(hub, ABSENT, str(label))
                for label, hub in hubs.items()
                if hub not in named and rows[hub] != ABSENT
            ]
            if fresh or names:
                self._ledger.add("known", f"Added {len(fresh):,} known pairs", fresh, (), names)
                self._sync()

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
            merged = np.where(labels == cluster, into, labels)
            self._engine.loop.keep_numbers(merged[self._engine.items])
            return summary

    def halves(self, cluster: int) -> tuple[list[int], list[int]]:
        """Proposes the arguments of `split`."""
        return corrections.halves(self.overview(), cluster)

    def split(self, first: Sequence[int], second: Sequence[int], *, overrule: bool = False) -> str:
        """Starts two clusters from a few items of each kind."""
        return self._correct(overrule, corrections.split, first, second)

    def revise(self, answer: int, same: bool, *, overrule: bool = False) -> str:
        """Changes the answer with this `number` in `overview().entries`."""
        return self._correct(overrule, corrections.revise, answer, same)

    def withdraw(self, answer: int) -> str:
        """Takes back the answer with this `number` in `overview().entries`."""
        return self._correct(False, corrections.withdraw, answer)

    # The result.

    def overview(self) -> Overview:
        """The clusters, their names and the answers, as they stand."""
        with self.lock:
            engine, state = self._engine, self._engine.loop.state
            if self._view is None or self._view_state is not state:
                labels = engine.spread(engine.loop.labels(), ABSENT)
                self._show(labels, engine.spread(engine.loop.confidence(), 0))
                if time.monotonic() >= self._next_checkpoint:
                    self._save_checkpoint(self._view)
            assert self._view is not None
            return self._view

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
            return self._engine.loop.predict(features)

    @property
    def last_step(self) -> Step | None:
        """What `undo` would take back."""
        return self._ledger.step

    @property
    def counts(self) -> tuple[int, int]:
        """How many items are ready, and how many will be. They are equal once all have joined."""
        n_ready = len(self._intake.items)
        total = n_ready + self._intake.n_waiting
        return total if len(self._engine.items) == total else min(n_ready, total - 1), total

    @property
    def title(self) -> str:
        """A short name for the data."""
        return Path(self.config.data.source or self.workdir or "Clusters").name

    @property
    def is_busy(self) -> bool:
        """Whether items are coming in or the encoder is being fine-tuned, in the background."""
        return self._engine.is_training or self._engine.is_partial

    def has_item(self, item: int) -> bool:
        """Whether an item has come in."""
        rows = self._engine.rows
        return isinstance(item, int | np.integer) and 0 <= item < len(rows) and rows[item] >= 0

    @property
    def is_learning(self) -> bool:
        """Whether the encoder is being fine-tuned right now."""
        return self._engine.is_training

    def _start(self) -> None:
        source, collection = self.config.data.source, self.collection
        self._ledger = Ledger(self._store, collection, source)
        encoding = collection.encoding and collection.encoding.to_json()
        self._store.set_facts(
            source=source,
            settings=configs.flatten(self.config),
            encoding=encoding,
            is_media=collection.frames is not None,
        )
        self._numbers_before = (ABSENT, np.empty(0, int))
        self._growing = threading.Lock()
        self._intake.take_ready()
        self._intake.take(self._ledger.mentioned() if self._pool else None)
        seconds = 0 if self._ledger.entries else _FIRST_SECONDS
        self._intake.take_for(seconds, max(_FIRST_ITEMS, 2 * (self.config.n_clusters or 0)))
        self._ledger.admit(self._intake.items)
        self._engine = self._new_engine()

        saved = self._store.checkpoint()
        labels, confidence = np.full(len(collection), ABSENT), np.zeros(len(collection))
        if saved:
            places = self._ledger.positions(saved.keys)
            here = places != ABSENT
            labels[places[here]], confidence[places[here]] = (
                saved.labels[here],
                saved.confidence[here],
            )
            self._engine.loop.keep_numbers(labels[self._engine.items])
        if saved and saved.tag == self._tag():
            self._show(labels, confidence)  # Exactly what the person last saw.
        self.progress()
        if self._pool and self._intake.n_waiting:
            self._pool.submit(self._bring_in_the_rest)

    def _new_engine(self) -> Engine:
        engine = Engine(
            self._intake,
            self._ledger.keys,
            self.config,
            self.workdir,
            self._pool,
            None if self._read_only else self._note_training,
        )
        with self.lock:
            answers = [entry.answer for entry in self._ledger.entries]
            trained_at = self._store.fact("trained_at", 0)
        engine.catch_up(answers, trained_at)
        return engine

    def _note_training(self, n_answers: int) -> None:
        with self.lock:
            self._store.set_facts(trained_at=n_answers)

    def _bring_in_the_rest(self) -> None:
        try:
            # The pause lets another thread have the lock, which is not handed out in turn.
            while self._intake.n_waiting and not self._closing.wait(0.002):
                with self._growing:
                    self._intake.take_some()
                    doubled = len(self._intake.items) >= 2 * len(self._engine.items)
                    if doubled or not self._intake.n_waiting:
                        self._grow()
        except Exception as error:  # Nobody waits for this thread, so it must speak for itself.
            if not self._closing.is_set():
                self.trouble = f"The remaining items could not join: {error}"
                logger.error(self.trouble, exc_info=not isinstance(error, InputError))

    def _grow(self) -> None:
        """Swaps in a loop over all items that have come in. Questions go on while it is built."""
        engine = self._engine
        if len(self._intake.items) == len(engine.items) and engine.is_partial == bool(
            self._intake.n_waiting
        ):
            return
        engine = self._new_engine()
        with self.lock:
            engine.loop.keep_numbers(self.overview().labels[engine.items])
            self._engine = engine
            self._ledger.admit(engine.items)
            self._sync()

    def _correct(self, overrule: bool, plan: Callable[..., Change], *arguments: Any) -> str:
        with self.lock:
            view = self.overview()
            change = corrections.reconcile(view, plan(view, *arguments), overrule)
            if change.answers or change.withdrawn or change.names:
                self._ledger.add(*change[:-1])
                assert self._ledger.step is not None
                self._numbers_before = (self._ledger.step.number, view.labels)
                self._sync()
            return change.summary

    def _sync(self) -> None:
        self._engine.replace_answers(entry.answer for entry in self._ledger.entries)
        self._changed()

    def _changed(self) -> None:
        self.revision += 1
        self._view = self._again = None

    def _row(self, item: int) -> int:
        if not self.has_item(item):
            raise InputError(f"There is no item {item!r}.")
        return int(self._engine.rows[item])

    def _show(self, labels: np.ndarray, confidence: np.ndarray) -> None:
        engine = self._engine
        self._view_state = state = engine.loop.state
        self._view = Overview(
            labels,
            confidence,
            tuple(self._ledger.entries),
            engine.set_aside(),
            self.config.n_clusters,
            tuple(self._ledger.names),
            engine.hubs(),
            state.features,
            engine.rows,
        )

    def _tag(self) -> str:
        """Stays the same for as long as the answers, the settings and the items do."""
        settings = {**configs.flatten(self.config), "data.source": None, "learn.depth": None}
        step = self._ledger.step
        return hashlib.sha256(
            json.dumps([step, settings, self._engine.digest]).encode()
        ).hexdigest()

    def _save_checkpoint(self, view: Overview | None) -> None:
        if view is None or self._closing.is_set():
            return
        start, items = time.monotonic(), view.items
        arrays = self._ledger.keys[items], view.labels[items], view.confidence[items]
        with contextlib.suppress(InputError):  # It can be computed again, unlike an answer.
            self._store.set_checkpoint(Checkpoint(self._tag(), *arrays))
        self._next_checkpoint = start + 20 * (time.monotonic() - start)


def stored_config(store: Store) -> ConfigDict:
    """The settings that a workdir was last used with, as far as this version has them."""
    config = configs.get_config()
    for key, value in store.fact("settings", {}).items():
        if key in configs.flatten(config):
            config.update_from_flattened_dict({key: tuple(value) if type(value) is list else value})
    return config


def _address(source: Any) -> str | None:
    """What finds the data again from any folder; None for data in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return str(path.resolve() if path.exists() else source)
