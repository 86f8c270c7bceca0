"""The workdir's SQLite file. docs/workdir.md describes the format."""

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ccjax.base.errors import InputError
from ccjax.constraints import Answer

VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, fingerprint TEXT NOT NULL, present INTEGER NOT NULL
);
CREATE TABLE steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT NOT NULL, summary TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE answers (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    a INTEGER NOT NULL, b INTEGER NOT NULL, same INTEGER, certain INTEGER NOT NULL,
    expected REAL NOT NULL, withdrawn_by INTEGER REFERENCES steps ON DELETE SET NULL
);
CREATE TABLE names (
    number INTEGER PRIMARY KEY, step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    item INTEGER NOT NULL, cluster INTEGER NOT NULL, name TEXT NOT NULL
);
CREATE TABLE checkpoint (tag TEXT NOT NULL, keys BLOB, labels BLOB, confidence BLOB);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_CHECKPOINT_TYPES = ("<i4", "<i4", "<f4")


class Item(NamedTuple):
    """An item that the workdir has seen. Its key never changes, and is never used again."""

    key: int
    id: str
    fingerprint: str
    present: bool


class Step(NamedTuple):
    """What one undo takes back."""

    number: int
    origin: str
    summary: str


class Entry(NamedTuple):
    """A stored answer, and the kind of step that made it."""

    number: int
    origin: str
    answer: Answer


class Name(NamedTuple):
    """A name for the cluster that holds `item`, which then had the number `cluster`."""

    item: int
    cluster: int
    name: str


class Checkpoint(NamedTuple):
    """The clusters that were last shown. `tag` says what they were computed from."""

    tag: str
    keys: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray


class Store:
    """Reads and writes by item key. A write is on disk, whole, when its method returns.

    Args:
      folder: The workdir, or None to keep everything in memory.
      read_only: Work on a copy in memory, which another process may go on writing past.
    """

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self._path = folder / "work.db" if folder else None
        self._resources = contextlib.ExitStack()
        try:
            with self._errors():
                self._db = self._connect(read_only)
                self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Lets another process open the workdir."""
        self._resources.close()

    def fact(self, name: str, default: Any = None) -> Any:
        """What `set_facts` stored under a name."""
        rows = self._read("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def set_facts(self, **facts: Any) -> None:
        """Stores values that JSON can hold."""
        with self._errors(), self._db:
            rows = [(name, json.dumps(value)) for name, value in facts.items()]
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def items(self) -> list[Item]:
        """Every item ever seen, by key."""
        return [Item(*row) for row in self._read("SELECT * FROM items ORDER BY key")]

    def put_items(self, items: Iterable[Item]) -> None:
        """Adds items, or updates those whose keys exist."""
        with self._errors(), self._db:
            self._db.executemany("REPLACE INTO items VALUES (?, ?, ?, ?)", items)

    def entries(self, withdrawn: bool = False) -> list[Entry]:
        """The answers in force, or else the withdrawn ones, oldest first."""
        rows = self._read(
            "SELECT answers.number, origin, a, b, same, certain, expected FROM answers"
            " JOIN steps ON step = steps.number WHERE (withdrawn_by IS NOT NULL) = ? ORDER BY 1",
            withdrawn,
        )
        return [
            Entry(number, origin, Answer(a, b, None if same is None else same == 1, sure == 1, p))
            for number, origin, a, b, same, sure, p in rows
        ]

    def names(self) -> list[Name]:
        """The names given, oldest first. An empty one clears the item's earlier name."""
        rows = self._read("SELECT item, cluster, name FROM names ORDER BY number")
        return [Name(*row) for row in rows]

    def last_step(self) -> Step | None:
        """The step that undo would take back."""
        rows = self._read("SELECT number, origin, summary FROM steps ORDER BY 1 DESC LIMIT 1")
        return Step(*rows[0]) if rows else None

    def add_step(
        self,
        origin: str,
        summary: str,
        answers: Iterable[Answer],
        withdrawn: Iterable[int] = (),
        names: Iterable[Name] = (),
    ) -> list[int]:
        """Stores a step, and returns the numbers of its answers."""
        with self._errors(), self._db as db:
            insert = "INSERT INTO steps (origin, summary) VALUES (?, ?)"
            step = db.execute(insert, (origin, summary)).lastrowid
            update = "UPDATE answers SET withdrawn_by = ? WHERE number = ?"
            db.executemany(update, [(step, number) for number in withdrawn])
            db.executemany(
                "INSERT INTO names VALUES (NULL, ?, ?, ?, ?)", [(step, *name) for name in names]
            )
            insert = "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)"
            return [db.execute(insert, (step, *answer)).lastrowid or 0 for answer in answers]

    def remove_step(self, number: int) -> None:
        """Deletes a step's answers and names, and restores the answers that it withdrew."""
        with self._errors(), self._db:
            self._db.execute("DELETE FROM steps WHERE number = ?", (number,))

    def checkpoint(self) -> Checkpoint | None:
        """The clusters last stored."""
        for tag, *blobs in self._read("SELECT * FROM checkpoint"):
            return Checkpoint(tag, *map(np.frombuffer, blobs, _CHECKPOINT_TYPES))
        return None

    def set_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Replaces the stored clusters."""
        arrays = map(np.asarray, checkpoint[1:], _CHECKPOINT_TYPES)
        with self._errors(), self._db:
            self._db.execute("DELETE FROM checkpoint")
            row = (checkpoint.tag, *(array.tobytes() for array in arrays))
            self._db.execute("INSERT INTO checkpoint VALUES (?, ?, ?, ?)", row)

    def _connect(self, read_only: bool) -> sqlite3.Connection:
        def connect(where: Path | str) -> sqlite3.Connection:
            connection = sqlite3.connect(where, timeout=30, check_same_thread=False)
            return self._resources.enter_context(contextlib.closing(connection))

        if self._path is None:
            return connect(":memory:")
        if read_only:
            if not self._path.is_file():
                raise InputError(f"{self._path.parent} is not a workdir of ccjax label.")
            copy, original = connect(":memory:"), connect(self._path)
            original.backup(copy)
            original.close()
            return copy
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._path.with_name("lock"), blocking=False, thread_local=False)
        try:
            self._resources.enter_context(lock)
        except filelock.Timeout:
            raise InputError(
                f"{self._path.parent} is in use by another ccjax. Go on in that one, or stop it."
            ) from None
        return connect(self._path)

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"A newer ccjax wrote {self._path}. Upgrade ccjax to open it.")
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA synchronous = EXTRA")
        if version == 0:
            self._db.executescript(_SCHEMA)

    def _read(self, query: str, *parameters: Any) -> list[Any]:
        with self._errors():
            return self._db.execute(query, parameters).fetchall()

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise InputError(
                f"Cannot use {self._path}: {error}. This step was not saved, and nothing that was "
                "saved before has been changed."
            ) from error
