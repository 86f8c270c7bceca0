"""Arrays on disk by item fingerprint, so that no item goes through a network twice."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ccjax.base.errors import InputError


class RowCache:
    """Arrays of one shape and type in a SQLite file, which threads and processes can share.

    Each `put` is one transaction, so an interrupted run keeps what it had finished.
    """

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._path, self._shape, self._dtype = path, shape, dtype
        path.parent.mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, row BLOB)")
                yield database
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The cache {self._path} failed: {error}. It is safe to delete."
            ) from error

    def missing(self, keys: Sequence[str]) -> np.ndarray:
        """Whether each key has no array yet."""
        with self._transaction() as database:
            query = "SELECT 1 FROM rows WHERE key = ?"
            return np.array([not database.execute(query, (key,)).fetchone() for key in keys], bool)

    def get(self, keys: Sequence[str]) -> np.ndarray:
        """The stacked arrays of `keys`, which must all be there."""
        rows = np.empty((len(keys), *self._shape), self._dtype)
        with self._transaction() as database:
            for i, key in enumerate(keys):
                (row,) = database.execute("SELECT row FROM rows WHERE key = ?", (key,)).fetchone()
                rows[i] = np.frombuffer(row, self._dtype).reshape(self._shape)
        return rows

    def put(self, keys: Sequence[str], rows: np.ndarray) -> None:
        """Stores a row under each key."""
        blobs = (row.astype(self._dtype).tobytes() for row in rows)
        with self._transaction() as database:
            database.executemany(
                "INSERT OR REPLACE INTO rows VALUES (?, ?)", zip(keys, blobs, strict=True)
            )
