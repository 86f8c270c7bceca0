"""A collection being sorted, with every step saved before it counts."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from ml_collections import ConfigDict

from ccjax import data, loop
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count
from ccjax.constraints import Step, as_answer
from ccjax.constraints.log import RELINK
from ccjax.learn import FineTuner
from ccjax.loop import known, replies
from ccjax.loop.active import run_on
from ccjax.loop.core import as_cluster_count
from ccjax.workdir import corrections, settings, stopping, suggesting
from ccjax.workdir.overview import Overview
from ccjax.workdir.store import Store, locate
from ccjax.workdir.work import Work


class Stale(InputError):
    """A request was made for an earlier state of the work, as by a second tab."""


class Session:
    """Sorts a collection. Opening the same workdir again resumes, also if the data has changed.

    Items are positions in `collection`, whose `ids` name them. Any thread may call any method.
    A correction that contradicts earlier answers raises `Objection`, unless it is to `overrule`.
    One that starts a cluster may `grow` a number of clusters that was given, by one.

    Args:
      source: Whatever `ccjax.data.load` reads, or its result.
      workdir: Where the work is saved. Without one, nothing is.
      config: The settings; by default `ccjax.config.get_config()`.
      n_clusters: Short for the setting of that name.
      constraints: A file of known pairs, which replaces what an earlier reading of it said.
      labels: A file of known labels, likewise; or the labels, as `add_known` takes them.
      encoder: A function or Flax module of your own, as for `ccjax.data.load`.
      follow: "ids" or "content", where the data has changed so that neither is clearly right.
      background: Ask about a first sample while the other items come in, and refit in another
        thread, so that no question waits. A refit takes effect with the next answer, or `refresh`.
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
        constraints: str | Path | None = None,
        labels: Any = None,
        encoder: Any = None,
        follow: str | None = None,
        background: bool = False,
        read_only: bool = False,
    ) -> None:
        self.config = settings.for_source(source, config, n_clusters)
        self.workdir = None if workdir is None else Path(workdir).expanduser()
        settings.of_loop(self.config)  # A mistyped name should fail before minutes of embedding.
        self.collection = source
        if not isinstance(source, data.Collection):
            self.collection = settings.read(source, self.config, encoder=encoder, on_demand=True)
        as_cluster_count(self.config.n_clusters, len(self.collection))
        ids, codec = self.collection.ids, self.config.data.text_encoding
        files = dict[Path, known.Knowledge]()
        if constraints:
            pairs = data.read_pairs(constraints, ids, codec)
            files[Path(constraints)] = known.checked(len(ids), pairs, {})
        is_file = isinstance(labels, str | os.PathLike)
        if is_file and labels:
            files[Path(labels)] = known.checked(len(ids), [], data.read_labels(labels, ids, codec))
        sources = [(path.name, knowledge) for path, knowledge in files.items()]
        if labels is not None and not is_file:
            sources.append(("", known.checked(len(ids), [], labels)))

        with contextlib.ExitStack() as on_failure:
            store = on_failure.enter_context(contextlib.closing(Store(self.workdir, read_only)))
            wanted = {item for _, knowledge in sources for item in knowledge.items}
            self._work = Work(self.collection, store, self.config, background, follow, wanted)
            self.lock = self._work.lock
            on_failure.callback(self.close, wait=False)
            # Whatever can be refused comes first, so that a refusal changes nothing.
            steps = [self._known(knowledge, name) for name, knowledge in sources]
            with self.lock:
                hints = suggesting.step(self.overview(), self.config.kinds)
                self._work.begin(files)
                for step in (hints, *steps):
                    self._take(step)
            on_failure.pop_all()

    @classmethod
    def resume(cls, workdir: str | Path, **options: Any) -> Self:
        """Opens a workdir with the data and settings that it was last used with."""
        workdir = locate(workdir)
        with contextlib.closing(Store(workdir, read_only=True)) as store:
            config = settings.stored(store)
        if config.data.source is None:
            raise InputError(f"The data of {workdir} was in memory. Use Session(data, workdir).")
        return cls(config.data.source, workdir, config, **options)

    def close(self, wait: bool = True) -> None:
        """Frees the workdir; with `wait`, only after any learning in the background has ended."""
        self._work.close(wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Asking and telling.

    def ask(self) -> tuple[int, int] | None:
        """The next pair of items, or None when nothing is left to ask."""
        question = self._question(None)
        return question and (question[0], question[1][0])

    def ask_many(self, most: int = 24) -> tuple[int, list[int]] | None:
        """The question that is worth most for its time: an item, and up to `most` others."""
        return self._question(as_count(most, "most", 1, 2**31))

    def look_ahead(self, most: int | None = None) -> list[int]:
        """Prepares the next question for the likeliest answers, and returns its items.

        Call it while the person thinks, with the `most` of `ask_many` if that is in use.
        """
        with self.lock:
            view, steps = self.overview(), []
            item, others = self._question(most) or (None, [])
            if others:
                verdicts = (True, False) if len(others) == 1 else (True,)
                steps = [
                    self._reply([(item, other, same) for other in others]) for same in verdicts
                ]
            elif item is not None and (name := view.names.get(view.labels[item])):
                steps = [replies.label(view.state, self._row(item), name)]
            branches = self._work.holder.foresee(steps, most)
        questions = filter(None, (loop.propose(state, most) for state in branches))
        return view.item_of[[row for q in questions for row in (q.item, *q.others)]].tolist()

    def tell(self, i: int, j: int, same: bool | None) -> None:
        """Saves an answer: True for same, False for different, None for unsure.

        Raises:
          Stale: The pair has an answer already. Change that one with `revise`.
        """
        self.tell_many([(i, j, same)])

    def tell_many(
        self, answers: Iterable[tuple[Any, ...]], *, junk: Iterable[int] = (), source: str = ""
    ) -> None:
        """Saves `(i, j, same)` answers as one step.

        Args:
          answers: About pairs that have none yet.
          junk: Items on the same screen that are of no kind.
          source: Who answered, if not a person.
        """
        with self.lock:
            step, log = self._reply(answers, junk), self.overview().state.log
            pairs = {frozenset(answer[:2]) for answer in step.answers if answer.purpose != RELINK}
            about = np.isin(log.table.pairs, [item for pair in pairs for item in pair]).all(axis=1)
            earlier = (log.entries[at] for at in np.flatnonzero(about))
            if any(not e.inherited and frozenset(e.answer[:2]) in pairs for e in earlier):
                raise Stale("That pair has already been answered.")
            self._take(dataclasses.replace(step, source=source))

    def tell_label(self, item: int, name: object) -> None:
        """Saves an item's kind. None is junk, of no kind, and an empty name is unsure."""
        with self.lock:
            self._take(replies.label(self.overview().state, self._row(item), name))

    def run(
        self, oracle: Callable[[int, int], bool | None], budget: int, *, until: float | None = None
    ) -> Self:
        """Asks `oracle(i, j)` up to `budget` more questions, as `ActiveClusterer.run` does."""
        run_on(self, oracle, budget, until)
        return self

    def undo(self, step: int | None = None) -> Step | None:
        """Goes back to before the last answer or correction, and returns that step, if any.

        Raises:
          Stale: `step` is given, and is not the last step's number.
        """
        with self.lock:
            if step is not None and step != (self.last_step and self.last_step.number):
                raise Stale("That step is no longer the last one.")
            undone = self.last_step
            self._work.holder.undo()
            return undone

    def refresh(self) -> bool:
        """Lets a refit that has ended in the background take effect, and says whether one had."""
        with self.lock:
            return self._work.holder.refresh()

    def add_known(
        self,
        pairs: Iterable[tuple[int, int, bool]] = (),
        labels: Any = None,
        *,
        certain: bool = False,
    ) -> None:
        """Saves what was known beforehand as one step. See `ActiveClusterer.add_known`."""
        knowledge = known.checked(len(self.collection), pairs, labels, certain)
        self._work.bring_in(sorted(knowledge.items))
        with self.lock:
            self._take(self._known(knowledge))

    def add_kinds(self, names: Iterable[str]) -> None:
        """Adds names to start clusters from. They are hints, which answers overrule."""
        with self.lock:
            view = self.overview()
            self._take(suggesting.step(view, [*view.state.log.kinds, *names]))

    # Correcting. Each returns a few words on what was done.

    def name(self, cluster: int, name: str) -> str:
        """Names a cluster; an empty name clears it."""
        return self._correct(False, corrections.name, cluster, name)

    def confirm(self, cluster: int, items: Sequence[int], *, overrule: bool = False) -> str:
        """Pins items to a cluster."""
        return self._correct(overrule, corrections.confirm, cluster, items)

    def move(
        self,
        items: Sequence[int],
        cluster: int | None,
        *,
        overrule: bool = False,
        grow: bool = False,
    ) -> str:
        """Moves items to a cluster; with None to a new one, and with -1 to those of no kind."""
        return self._correct(overrule, corrections.move, items, cluster, grow=grow)

    def merge(self, cluster: int, into: int, *, overrule: bool = False) -> str:
        """Makes one cluster of two, with the number of `into`."""
        return self._correct(overrule, corrections.merge, cluster, into)

    def halves(self, cluster: int) -> tuple[list[int], list[int]]:
        """Proposes the arguments of `split`."""
        return corrections.halves(self.overview(), cluster)

    def split(
        self,
        first: Sequence[int],
        second: Sequence[int],
        *,
        overrule: bool = False,
        grow: bool = False,
    ) -> str:
        """Starts two clusters from a few items of each kind."""
        return self._correct(overrule, corrections.split, first, second, grow=grow)

    def revise(self, answer: int, same: bool, *, overrule: bool = False) -> str:
        """Changes or confirms the answer with this `number` in `overview().entries`."""
        return self._correct(overrule, corrections.revise, answer, same)

    def withdraw(self, answer: int) -> str:
        """Takes back the answer with this `number` in `overview().entries`."""
        return self._correct(False, corrections.withdraw, answer)

    # The result.

    def overview(self) -> Overview:
        """The clusters, their names and the answers, as they stand."""
        return self._work.view

    def labels(self) -> np.ndarray:
        """(n,) each item's cluster; -1 if it is of no kind, unreadable, or has not come in yet."""
        return self.overview().labels.copy()

    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return self.overview().names

    def confidence(self) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster; 0 if it has not come in."""
        return self.overview().confidence.copy()

    def estimated_accuracy(self) -> float:
        """The mean of that, over the items that have come in."""
        return float(self.overview().state.confidence.mean())

    def progress(self) -> stopping.Progress:
        """The signs of when to stop."""
        return stopping.measure(self.overview().state)

    def classify(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clusters and confidence of new items, from (m, d) features like the collection's."""
        return self.overview().classify(features)

    # How things stand.

    def has_item(self, item: int) -> bool:
        """Whether an item has come in."""
        rows = self.overview().rows
        return isinstance(item, int | np.integer) and 0 <= item < len(rows) and rows[item] >= 0

    @property
    def title(self) -> str:
        """A short name for the data."""
        return settings.title(self.config, self.workdir)

    @property
    def last_step(self) -> Step | None:
        """What `undo` would take back."""
        return self.overview().state.log.last_step

    @property
    def revision(self) -> int:
        """Grows with every change of the answers, the items or the fit."""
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
        return self._work.learning.is_training

    @property
    def tuner(self) -> FineTuner:
        """What fine-tunes the encoder, with the history of its training."""
        return self._work.learning.tuner

    @property
    def has_newer(self) -> bool:
        """Whether `refresh` would bring newer clusters."""
        return self._work.holder.has_newer

    @property
    def is_busy(self) -> bool:
        """Whether items are coming in or a refit is under way, in the background."""
        return self._work.holder.is_refitting or self._work.is_partial

    def _question(self, most: int | None) -> tuple[int, list[int]] | None:
        view = self.overview()
        question = loop.propose(view.state, most)
        return question and (
            int(view.item_of[question.item]),
            view.item_of[[*question.others]].tolist(),
        )

    def _reply(self, answers: Iterable[tuple[Any, ...]], junk: Iterable[int] = ()) -> Step:
        state = self.overview().state
        in_rows = ((self._row(i), self._row(j), *rest) for i, j, *rest in answers)
        return replies.screen(
            state, [as_answer(a, state.log.n_items) for a in in_rows], {*map(self._row, junk)}
        )

    def _known(self, knowledge: known.Knowledge, source: str = "") -> Step:
        view = self.overview()
        return known.step(view.state, knowledge.about(view.rows), source)

    def _correct(
        self,
        overrule: bool,
        plan: Callable[..., corrections.Change],
        *arguments: Any,
        grow: bool = False,
    ) -> str:
        with self.lock:
            view = self.overview()
            step, disputed = plan(view, *arguments)
            change = corrections.Change(corrections.raising(view, step) if grow else step, disputed)
            self._take(corrections.reconcile(view, change, overrule))
            return step.summary

    def _take(self, step: Step) -> None:
        """Takes a step, unless it would do nothing."""
        if step.answers or step.withdrawn or step.names:
            self._work.holder.take(step)

    def _row(self, item: int) -> int:
        if not self.has_item(item):
            raise InputError(f"There is no item {item!r}.")
        return int(self.overview().rows[item])
