"""Brings a workdir of an earlier format up to date, in one transaction."""

import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np

from ccjax.base import files
from ccjax.loop.core import next_refit

_V1_WEIGHTS = "learned.safetensors"
_V1_EXPORT = ("labels.csv", "answers.csv", "set_aside.csv", "unsure.csv", "report.html")


def from_version_1(db: sqlite3.Connection, folder: Path, read_only: bool) -> None:
    """Format 1 had no record of refits, and kept the clusters' numbers in a table of their own."""
    db.execute("ALTER TABLE answers ADD purpose TEXT NOT NULL DEFAULT ''")
    for column in (
        "source TEXT NOT NULL DEFAULT ''",
        "count TEXT",
        "moves BLOB",
        "refit TEXT",
        "parameters BLOB",
    ):
        db.execute(f"ALTER TABLE steps ADD {column}")
    facts = {name: json.loads(value) for name, value in db.execute("SELECT * FROM facts")}
    kind = "media" if facts.get("is_media") else "table" if facts.get("encoding") else "array"
    if "settings" in facts:  # Its features, and the weights for them, know nothing of motion.
        settings = json.dumps(facts["settings"] | {"encoder.motion": False})
        db.execute("UPDATE facts SET value = ? WHERE name = 'settings'", (settings,))
    db.execute("DELETE FROM facts WHERE name IN ('is_media', 'trained_at')")
    db.execute("REPLACE INTO facts VALUES ('kind', ?)", (json.dumps(kind),))

    keys, labels = db.execute("SELECT keys, labels FROM checkpoint").fetchone() or (b"", b"")
    db.execute("DROP TABLE checkpoint")
    start = "INSERT INTO steps (number, origin, summary, moves) VALUES (0, 'start', '', ?)"
    db.execute(start, (keys + labels,))

    # Only the first item of each known label carried its name.
    db.execute(
        "INSERT INTO names SELECT NULL, said.step, b, cluster, name FROM answers said"
        " JOIN names ON item = a JOIN steps named ON named.number = names.step"
        " JOIN steps linked ON linked.number = said.step"
        " WHERE same AND certain AND withdrawn_by IS NULL"
        " AND named.origin = 'known' AND linked.origin = 'known'"
        " AND names.number = (SELECT max(number) FROM names WHERE item = a)"
    )
    _add_refits(db, _keep_weights(folder, read_only))
    if not read_only and (folder / "export").is_dir():
        files.record(folder / "export", _V1_EXPORT)


def _keep_weights(folder: Path, read_only: bool) -> str | None:
    """The weights' path in the workdir. A writer copies them, since it will replace that file."""
    if not (folder / _V1_WEIGHTS).exists():
        return None
    if read_only:
        return _V1_WEIGHTS
    with files.replacing(folder / "history" / "format-1.safetensors") as draft:
        shutil.copyfile(folder / _V1_WEIGHTS, draft)
    return "history/format-1.safetensors"


def _add_refits(db: sqlite3.Connection, weights: str | None) -> None:
    """Notes a refit wherever one fell due, and at the end. Each is made when it is needed."""
    counts = db.execute(
        "SELECT steps.number, count(a) FROM steps LEFT JOIN answers"
        " ON step = steps.number AND withdrawn_by IS NULL GROUP BY 1 ORDER BY 1"
    ).fetchall()
    totals, due = np.cumsum([count for _, count in counts]).tolist(), 0
    for (step, _), total in zip(counts, totals, strict=True):
        if total >= due or (step == counts[-1][0] and total >= next_refit(0, None)):
            refit = {"through": step, "n_answers": total, "weights": weights, "basis": ""}
            db.execute("UPDATE steps SET refit = ? WHERE number = ?", (json.dumps(refit), step))
            due = next_refit(total, None)
