"""The workdir's SQLite file. docs/workdir.md describes the format."""

import collections
import contextlib
import io
import json
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ccjax.base.errors import InputError
from ccjax.constraints import Answer, Name, Step
from ccjax.constraints.log import Checkpoint
from ccjax.workdir import migration

VERSION = 2
DATABASE, FEATURES, WEIGHTS, HISTORY = "work.db", "features.npz", "learned.safetensors", "history"
# A config run's work lies apart, so that what true labels taught never mixes with a person's.
RUN = "run"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, fingerprint TEXT NOT NULL, present INTEGER NOT NULL
);
CREATE TABLE steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT NOT NULL, summary TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, source TEXT NOT NULL DEFAULT '',
    count TEXT, moves BLOB, refit TEXT, parameters BLOB
);
CREATE TABLE answers (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    a INTEGER NOT NULL, b INTEGER NOT NULL, same INTEGER, certain INTEGER NOT NULL,
    expected REAL NOT NULL, withdrawn_by INTEGER REFERENCES steps ON DELETE SET NULL,
    purpose TEXT NOT NULL DEFAULT ''
);
CREATE TABLE names (
    number INTEGER PRIMARY KEY, step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    item INTEGER NOT NULL, cluster INTEGER NOT NULL, name TEXT NOT NULL
);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Item(NamedTuple):
    """An item that the workdir has seen. Its key never changes, and is never used again."""

    key: int
    id: str
    fingerprint: str
    present: bool


def locate(workdir: str | Path) -> Path:
    """The folder with a workdir's work: a person's if there is any, and else a config run's."""
    folder = Path(workdir).expanduser()
    return (
        folder / RUN
        if (folder / RUN / DATABASE).exists() > (folder / DATABASE).exists()
        else folder
    )


class Store:
    """Reads and writes by item key. A write is on disk, whole, when its method returns.

    Args:
      folder: The workdir, or None to keep everything in memory.
      read_only: Work on a copy in memory, which another process may go on writing past.
    """

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self.folder, self.read_only = folder, read_only
        self._path = folder / DATABASE if folder else None
        self._resources = contextlib.ExitStack()
        try:
            with self._errors():
                self._db = self._connect(read_only)
                self._prepare(read_only)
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

    def items(self) -> list[Item]:
        """Every item ever seen, by key."""
        return [Item(*row) for row in self._read("SELECT * FROM items ORDER BY key")]

    def describe(self, items: Iterable[Item], **facts: Any) -> None:
        """Adds or updates items, and stores facts that JSON can hold."""
        with self._errors(), self._db:
            self._db.executemany("REPLACE INTO items VALUES (?, ?, ?, ?)", items)
            rows = [(name, json.dumps(value)) for name, value in facts.items()]
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def counters(self) -> tuple[int, int]:
        """The first numbers that no step, and no answer, has ever had."""
        used = dict(self._read("SELECT name, seq FROM sqlite_sequence"))
        return used.get("steps", 0) + 1, used.get("answers", 0) + 1

    def steps(self) -> list[Step]:
        """The log, oldest first; empty in a new workdir."""
        answers, withdrawn, names = (collections.defaultdict[int, list](list) for _ in range(3))
        first_entry: dict[int, int] = {}
        for number, step, a, b, same, certain, expected, withdrawn_by, purpose in self._read(
            "SELECT * FROM answers ORDER BY number"
        ):
            same = None if same is None else bool(same)
            answers[step].append(Answer(a, b, same, bool(certain), expected, purpose))
            withdrawn[withdrawn_by].append(number)
            first_entry.setdefault(step, number)
        for step, *name in self._read(
            "SELECT step, item, cluster, name FROM names ORDER BY number"
        ):
            names[step].append(Name(*name))
        return [
            Step(
                *(origin, summary, answers[number], withdrawn[number], names[number], source),
                *(count and tuple(json.loads(count)), number, first_entry.get(number, 0)),
                np.frombuffer(moves or b"", "<i4").reshape(2, -1),
                refit and _checkpoint(json.loads(refit), parameters),
            )
            for number, origin, summary, _, source, count, moves, refit, parameters in self._read(
                "SELECT * FROM steps ORDER BY number"
            )
        ]

    def update(self, changed: Sequence[Step], removed: Iterable[int] = ()) -> None:
        """Removes steps, adds new ones, and rewrites the moves and refits of others."""
        with self._errors(), self._db as db:
            db.executemany("DELETE FROM steps WHERE number = ?", [(step,) for step in removed])
            for step in changed:
                if not db.execute(
                    "SELECT 1 FROM steps WHERE number = ?", (step.number,)
                ).fetchone():
                    self._add(step)
                db.execute(
                    "UPDATE steps SET moves = ?, refit = ?, parameters = ? WHERE number = ?",
                    (step.moves.astype("<i4").tobytes(), *_columns(step.checkpoint), step.number),
                )

    def _add(self, step: Step) -> None:
        db, number = self._db, step.number
        insert = "INSERT INTO steps (number, origin, summary, source, count) VALUES (?, ?, ?, ?, ?)"
        db.execute(
            insert,
            (number, step.origin, step.summary, step.source, step.count and json.dumps(step.count)),
        )
        update = "UPDATE answers SET withdrawn_by = ? WHERE number = ?"
        db.executemany(update, [(number, entry) for entry in step.withdrawn])
        insert = "INSERT INTO names VALUES (NULL, ?, ?, ?, ?)"
        db.executemany(insert, [(number, *name) for name in step.names])
        insert = "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)"
        db.executemany(insert, [(entry.number, number, *entry.answer) for entry in step.entries])

    def _connect(self, read_only: bool) -> sqlite3.Connection:
        def connect(where: Path | str) -> sqlite3.Connection:
            connection = sqlite3.connect(where, timeout=30, check_same_thread=False)
            return self._resources.enter_context(contextlib.closing(connection))

        if self._path is None:
            return connect(":memory:")
        if read_only:
            if not self._path.is_file():
                raise InputError(f"{self._path.parent} is not a workdir of ccjax.")
            copy, original = connect(":memory:"), connect(self._path)
            original.backup(copy)
            original.close()
            return copy
        _refuse_strangers(self._path.parent)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._path.with_name("lock"), blocking=False, thread_local=False)
        try:
            self._resources.enter_context(lock)
        except filelock.Timeout:
            raise InputError(
                f"{self._path.parent} is in use by another ccjax. Go on in that one, or stop it."
            ) from None
        return connect(self._path)

    def _prepare(self, read_only: bool) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"A newer ccjax wrote {self._path}. Upgrade ccjax to open it.")
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA synchronous = EXTRA")
        if version == 0:
            if self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"ccjax did not write {self._path}. Choose another --workdir.")
            self._db.executescript(_SCHEMA)
        elif version == 1 and self._path:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                migration.from_version_1(self._db, self._path.parent, read_only)
                self._db.execute(f"PRAGMA user_version = {VERSION}")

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


def _refuse_strangers(folder: Path) -> None:
    """A new workdir must not take over files that happen to have the names of its own."""
    taken = [folder / name for name in (FEATURES, WEIGHTS, HISTORY, "lock")]
    for path in [] if (folder / DATABASE).exists() else taken:
        if path.exists() and path.stat().st_size:
            raise InputError(f"A workdir here would replace {path}. Choose another --workdir.")


def _columns(checkpoint: Checkpoint | None) -> tuple[str | None, bytes | None]:
    if checkpoint is None:
        return None, None
    arrays, refit = io.BytesIO(), dict(vars(checkpoint))
    np.savez(arrays, allow_pickle=False, **refit.pop("parameters"))
    return json.dumps(refit), arrays.getvalue()


def _checkpoint(refit: dict[str, Any], arrays: bytes | None) -> Checkpoint:
    # The loop compares weights by identity, since they are arrays as often as names.
    refit["weights"] = refit["weights"] and sys.intern(refit["weights"])
    return Checkpoint(**refit, parameters=dict(np.load(io.BytesIO(arrays))) if arrays else {})
