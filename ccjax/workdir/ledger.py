"""The stored answers and names, in terms of today's items."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from ccjax.base.errors import InputError
from ccjax.constraints import Answer, AnswerLog
from ccjax.data import Collection
from ccjax.workdir.matching import match
from ccjax.workdir.store import Entry, Name, Store

logger = logging.getLogger(__name__)

ABSENT = -1


class Ledger:
    """Translates between the store's keys and positions in the collection.

    When an item has gone, another of its must-link group stands in for it, so that what was
    learned through it stays. The store keeps its answers unchanged, in case it comes back.

    Attributes:
      keys: (n,) each item's key.
      entries: The answers in force, oldest first.
      names: The names in force, oldest first. An item that has gone is `ABSENT`.
      step: The step that undo would take back.
    """

    def __init__(self, store: Store, collection: Collection, source: str | None) -> None:
        self._store = store
        stored = store.items()
        items = match(stored, collection, source == store.fact("source"))
        self.keys = np.array([item.key for item in items])
        present = set(self.keys.tolist())
        answered = {key for entry in store.entries() for key in entry.answer[:2]}
        if answered and not answered & present:
            raise InputError(
                f"The workdir holds answers about other items, from {store.fact('source')}. Choose "
                "another with --workdir. To carry answers over by id, use ccjax export and pass "
                "its answers.csv as --constraints."
            )
        if gone := len(answered - present):
            logger.warning("%d items with answers are gone or changed. Those are kept.", gone)
        left = [old._replace(present=False) for old in stored if old.key not in present]
        store.put_items(new for new in items + left if stored[new.key : new.key + 1] != [new])
        self._n_keys = max(len(stored), int(self.keys.max()) + 1)
        self.admit(np.arange(len(items)))

    def admit(self, items: np.ndarray) -> None:
        """Takes all but `items` for gone."""
        self._position = np.full(self._n_keys, ABSENT)
        self._position[self.keys[items]] = items
        self._reload()

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """Where each key's item is, or `ABSENT`."""
        return self._position[keys]

    def mentioned(self) -> list[int]:
        """The items that answers or names are about."""
        items = [item for entry in self.entries for item in entry.answer[:2]]
        return [*{*items, *(name.item for name in self.names)} - {ABSENT}]

    def has_pair(self, i: int, j: int) -> bool:
        """Whether an answer in force is about these two items."""
        return frozenset((i, j)) in self._pairs

    def withdrawn_pairs(self) -> set[frozenset[int]]:
        """The pairs whose answers were taken back."""
        entries = self._store.entries(withdrawn=True)
        return {frozenset(self._position[[*entry.answer[:2]]].tolist()) for entry in entries}

    def add(
        self,
        origin: str,
        summary: str,
        answers: Sequence[Answer],
        withdrawn: Sequence[Entry] = (),
        names: Sequence[Name] = (),
    ) -> None:
        """Stores one step."""
        numbers = self._store.add_step(
            origin,
            summary,
            [a._replace(i=int(self.keys[a.i]), j=int(self.keys[a.j])) for a in answers],
            [entry.number for entry in withdrawn],
            [name._replace(item=int(self.keys[name.item])) for name in names],
        )
        if withdrawn or names:
            self._reload()
        else:  # The usual step, whose cost must not grow with the log.
            self._extend(map(Entry, numbers, [origin] * len(answers), answers))
            self.step = self._store.last_step()

    def undo(self) -> None:
        """Removes the last step."""
        if self.step:
            self._store.remove_step(self.step.number)
            self._reload()

    def _extend(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self._pairs.add(frozenset(entry.answer[:2]))

    def _reload(self) -> None:
        stored = self._store.entries()
        place = self._with_stand_ins([entry.answer for entry in stored])
        self.entries: list[Entry] = []
        self._pairs: set[frozenset[int]] = set()
        for number, origin, answer in stored:
            i, j = int(place[answer.i]), int(place[answer.j])
            if i != j and ABSENT not in (i, j):
                self._extend([Entry(number, origin, answer._replace(i=i, j=j))])
        latest: dict[int, Name] = {}
        for name in self._store.names():
            item = int(place[name.item])
            handle = -1 - name.item if item == ABSENT else item
            latest.pop(handle, None)
            latest[handle] = name._replace(item=item)
        self.names = list(latest.values())
        self.step = self._store.last_step()

    def _with_stand_ins(self, answers: Sequence[Answer]) -> np.ndarray:
        if all(self._position[key] != ABSENT for answer in answers for key in answer[:2]):
            return self._position
        log, place = AnswerLog(self._n_keys), self._position.copy()
        for answer in answers:
            log.append(answer)
        for members in map(np.array, log.constraints.groups.values()):
            gone = place[members] == ABSENT
            if not gone.all():
                place[members[gone]] = place[members[~gone].min()]
        return place
