"""Keeps the store, the loop and the overview in step, while items come in behind them."""

import contextlib
import hashlib
import json
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.base.errors import InputError
from ccjax.workdir.engine import Engine
from ccjax.workdir.intake import Intake
from ccjax.workdir.ledger import ABSENT, Ledger
from ccjax.workdir.overview import Overview
from ccjax.workdir.store import Checkpoint, Store

logger = logging.getLogger(__name__)

_FIRST_SECONDS = 12
_FIRST_ITEMS = 48


class Work:
    """What a `Session` acts on; that class describes the arguments.

    Attributes:
      collection: The items.
      lock: Guards `ledger` and `engine`.
      ledger: The stored answers.
      engine: The loop. It is replaced by a larger one as items come in.
      revision: Grows with every change of the answers or the items.
      trouble: Why items have stopped coming in, if they have.
    """

    def __init__(
        self,
        source: Any,
        workdir: Path | None,
        config: ConfigDict,
        background: bool,
        read_only: bool,
    ) -> None:
        self._workdir, self._config, self._read_only = workdir, config, read_only
        self.lock = threading.RLock()
        self.revision = 0
        self.trouble: str | None = None
        self._growing = threading.Lock()
        self._closing = threading.Event()
        self._pool = ThreadPoolExecutor(2, "ccjax") if background else None
        self._view: Overview | None = None
        self._view_state: object = None
        self._view_tag = ""
        self._next_checkpoint = 0.0

        self._intake = Intake(source, config, workdir)
        self.collection = self._intake.collection
        self._store = Store(workdir, read_only)
        try:
            self._open()
            self._restore_checkpoint()
        except BaseException:
            self._store.close()
            raise
        if self._pool and self._intake.n_waiting:
            self._pool.submit(self._bring_in_the_rest)

    def close(self, wait: bool) -> None:
        """Frees the workdir; with `wait`, only after the background's work has ended."""
        with self.lock:
            self._save_checkpoint()
            self._closing.set()
        if self._pool:
            self._pool.shutdown(wait, cancel_futures=True)
        with self.lock:
            self._store.close()

    def overview(self) -> Overview:
        """The clusters as they stand."""
        with self.lock:
            engine, state = self.engine, self.engine.loop.state
            if self._view is None or self._view_state is not state:
                labels = engine.spread(engine.loop.labels(), ABSENT)
                self._show(labels, engine.spread(engine.loop.confidence(), 0))
                if time.monotonic() >= self._next_checkpoint:
                    self._save_checkpoint()
            assert self._view is not None
            return self._view

    def sync(self) -> None:
        """Gives the loop the ledger's answers."""
        self.engine.replace_answers(entry.answer for entry in self.ledger.entries)
        self.note_change()

    def note_change(self) -> None:
        """Marks the overview as out of date."""
        self.revision += 1
        self._view = None

    def bring_in(self, items: Sequence[int]) -> None:
        """Makes these items join now. The caller must not hold `lock`."""
        with self._growing:
            self._intake.take(items)
            self._grow()

    @property
    def counts(self) -> tuple[int, int]:
        """How many items are ready, and how many will be. They are equal once all have joined."""
        n_ready = len(self._intake.items)
        total = n_ready + self._intake.n_waiting
        return total if len(self.engine.items) == total else min(n_ready, total - 1), total

    # Bringing items in.

    def _open(self) -> None:
        """Starts the loop on all items, or in the background on the answered ones and a sample."""
        source, collection, intake = self._config.data.source, self.collection, self._intake
        self.ledger = Ledger(self._store, collection, source)
        self._store.set_facts(
            source=source,
            settings=configs.flatten(self._config),
            encoding=collection.encoding and collection.encoding.to_json(),
            is_media=collection.frames is not None,
        )
        intake.take_ready()
        intake.take(self.ledger.mentioned() if self._pool else None)
        seconds = 0 if self.ledger.entries else _FIRST_SECONDS
        intake.take_for(seconds, max(_FIRST_ITEMS, 2 * (self._config.n_clusters or 0)))
        self.ledger.admit(intake.items)
        self.engine = self._new_engine()

    def _bring_in_the_rest(self) -> None:
        try:
            # The pause lets another thread have the lock, which is not handed out in turn.
            while self._intake.n_waiting and not self._closing.wait(0.002):
                with self._growing:
                    self._intake.take_some()
                    doubled = len(self._intake.items) >= 2 * len(self.engine.items)
                    if doubled or not self._intake.n_waiting:
                        self._grow()
        except Exception as error:  # Nobody waits for this thread, so it must speak for itself.
            if not self._closing.is_set():
                self.trouble = f"The remaining items could not join: {error}"
                logger.error(self.trouble, exc_info=not isinstance(error, InputError))

    def _grow(self) -> None:
        """Swaps in a loop over all items that have come in. Questions go on while it is built."""
        has_all = len(self._intake.items) == len(self.engine.items)
        if has_all and self.engine.is_partial == bool(self._intake.n_waiting):
            return
        engine = self._new_engine()
        with self.lock:
            engine.loop.keep_numbers(self.overview().labels[engine.items])
            self.engine = engine
            self.ledger.admit(engine.items)
            self.sync()

    def _new_engine(self) -> Engine:
        on_trained = None if self._read_only else self._note_training
        engine = Engine(
            self._intake, self.ledger.keys, self._config, self._workdir, self._pool, on_trained
        )
        with self.lock:
            answers = [entry.answer for entry in self.ledger.entries]
            trained_at = self._store.fact("trained_at", 0)
        engine.catch_up(answers, trained_at)
        return engine

    def _note_training(self, n_answers: int) -> None:
        with self.lock:
            self._store.set_facts(trained_at=n_answers)

    # The overview and its checkpoint.

    def _show(self, labels: np.ndarray, confidence: np.ndarray) -> None:
        engine, state = self.engine, self.engine.loop.state
        view = Overview(
            labels,
            confidence,
            tuple(self.ledger.entries),
            engine.set_aside(),
            state.n_clusters if state.constraints.by_elimination else None,
            tuple(self.ledger.names),
            engine.hubs(),
            state.features,
            engine.rows,
        )
        self._view, self._view_state, self._view_tag = view, state, self._tag()

    def _tag(self) -> str:
        """Stays the same for as long as the answers, the settings and the items do."""
        settings = {**configs.flatten(self._config), "data.source": None, "learn.depth": None}
        situation = json.dumps([self.ledger.step, settings, self.engine.digest])
        return hashlib.sha256(situation.encode()).hexdigest()

    def _restore_checkpoint(self) -> None:
        """Keeps the clusters' numbers, and if nothing has changed, exactly what was last seen."""
        if (saved := self._store.checkpoint()) is None:
            return
        labels, confidence = np.full(len(self.collection), ABSENT), np.zeros(len(self.collection))
        places = self.ledger.positions(saved.keys)
        here = places != ABSENT
        labels[places[here]], confidence[places[here]] = saved.labels[here], saved.confidence[here]
        self.engine.loop.keep_numbers(labels[self.engine.items])
        if saved.tag == self._tag():
            self._show(labels, confidence)

    def _save_checkpoint(self) -> None:
        if (view := self._view) is None or self._closing.is_set():
            return
        start, items = time.monotonic(), view.items
        arrays = self.ledger.keys[items], view.labels[items], view.confidence[items]
        with contextlib.suppress(InputError):  # It can be computed again, unlike an answer.
            self._store.set_checkpoint(Checkpoint(self._view_tag, *arrays))
        self._next_checkpoint = start + 20 * (time.monotonic() - start)
