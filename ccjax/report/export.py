"""Writes sorted items as files: their labels, the answers, a report, and the user's own rows."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ccjax import data
from ccjax.base import files
from ccjax.base.errors import InputError
from ccjax.data.tables import column_names
from ccjax.report import folders, page
from ccjax.workdir import Session, reading, settings
from ccjax.workdir.overview import Overview

FILES = ("labels.csv", "answers.csv", "set_aside.csv", "unsure.csv", "report.html")
ROWS = "rows.csv"
_WORDS = {True: "true", False: "false", None: ""}


def write_labels(
    path: str | Path,
    ids: Sequence[str],
    labels: np.ndarray,
    confidence: np.ndarray,
    names: Mapping[int, str],
) -> None:
    """Writes `id,cluster,name,confidence`."""
    _write_csv(Path(path), {"id": ids} | _columns(labels, confidence, names))


def write_view(path: str | Path, view: Overview) -> None:
    """The same, for the items that have come in."""
    ids = [view.collection.ids[item] for item in view.items.tolist()]
    write_labels(path, ids, view.labels[view.items], view.confidence[view.items], view.names)


def export(
    work: Session | str | Path,
    out: str | Path,
    *,
    links: bool = False,
    copy: bool = False,
    min_confidence: float | None = None,
    parquet: bool = False,
) -> list[str]:
    """Writes the labels, the answers and a report, and returns the files' names.

    No file of the user's is ever replaced.

    Args:
      work: A session, or a workdir, which may be in use.
      out: The folder to write to.
      links: Also make a folder per cluster, of symbolic links to its files.
      copy: Also copy the files into folders named by their kind.
      min_confidence: Leave items below it out of those folders, unless a person confirmed them.
      parquet: Also write the labels, and a table's rows, as Parquet.
    """
    if min_confidence is not None and not (0 <= min_confidence <= 1 and (links or copy)):
        raise InputError("--min_confidence is a share such as 0.9, and needs --copy or --links.")
    if isinstance(work, Session):
        view, config, workdir = work.overview(), work.config, work.workdir
    else:
        (view, config), workdir = reading.last_view(work), Path(work)
    out, source = Path(out).expanduser(), config.data.source
    trees = [folders.LINKS] * links + [folders.COPIES] * copy
    for tree in trees:
        folders.check(out / tree, view.collection, source)
    with files.claiming(out, trees, source):
        written = write(view, config, workdir, out, parquet)
        for tree in trees:
            folders.write(out / tree, view, min_confidence or 0, copy=tree == folders.COPIES)
    return written + trees


def write(
    view: Overview, config: ConfigDict, workdir: Path | None, out: Path, parquet: bool = False
) -> list[str]:
    """Exports the work as it was at one moment."""
    collection, items = view.collection, view.items
    names = [*FILES, ROWS] if collection.sheet else [*FILES]
    names += [
        name.replace(".csv", ".parquet") for name in (FILES[0], ROWS) if parquet and name in names
    ]
    with files.claiming(
        out, names, config.data.source, *(reading.inputs(workdir) if workdir else ())
    ):
        found = _columns(view.labels[items], view.confidence[items], view.names)
        found["confirmed"] = view.confirmed[items].tolist()
        labels = {"id": [collection.ids[item] for item in items.tolist()]} | found
        for name in names:
            if name.startswith(("labels.", "rows.")):
                is_typed = name.endswith(".parquet")
                table = (
                    labels if name.startswith("labels.") else _own_rows(collection, found, is_typed)
                )
                (_write_parquet if is_typed else _write_csv)(out / name, table)
        _write_answers(out, view)
        page.write(
            out / "report.html",
            collection,
            view.labels[items],
            view.confidence[items],
            items=items,
            before=view.features[view.rows[items]],
            names=view.names,
            title=settings.title(config, workdir),
            facts={
                "Answers": f"{len(view.state.log.replies):,}",
                "Set aside": f"{len(view.set_aside):,}",
                "Confirmed items": f"{view.state.confirmed.sum():,}",
                "Estimated to be right": f"{view.state.confidence.mean():.0%}",
            },
            # A person's folders are dates or albums as often as classes.
            scored=collection.frames is None or collection.files is None,
        )
    return names


def _columns(
    labels: np.ndarray, confidence: np.ndarray, names: Mapping[int, str]
) -> dict[str, Any]:
    named = [names.get(label, "") for label in labels.tolist()]
    return {
        "cluster": labels.tolist(),
        "name": named,
        "confidence": confidence.astype(float).round(3),
    }


def _own_rows(
    collection: data.Collection, found: Mapping[str, Any], is_typed: bool
) -> dict[str, Any]:
    """A table's columns as the user gave them, and then the new ones."""
    import pandas as pd

    sheet, encoding = collection.sheet, collection.encoding
    assert sheet and encoding
    header = column_names(sheet.header or [str(at + 1) for at in range(sheet.cells.shape[1])])
    numeric = {column.name for column in encoding.columns if column.kind == "number"}
    own: dict[str, Any] = {}
    for at, name in enumerate(header):
        own[name] = sheet.cells[:, at].tolist()
        if is_typed and hasattr(sheet.typed, "iloc") and sheet.typed.dtypes.iloc[at] != "O":
            own[name] = sheet.typed.iloc[:, at].array
        elif is_typed and name in numeric and sheet.separator != ";":
            with contextlib.suppress(ValueError):  # Such as "$3", which then stays as it was typed.
                own[name] = pd.to_numeric(own[name])
    taken, prefix = {name.casefold() for name in header}, ""
    while taken & {prefix + name for name in found}:
        prefix += "ccjax_"
    return own | {prefix + name: column for name, column in found.items()}


def _write_csv(path: Path, table: Mapping[str, Any]) -> None:
    def spelled(column: Any) -> Any:
        if isinstance(column, np.ndarray):
            return (f"{value:.3f}" for value in column.tolist())
        return map(_WORDS.get, column) if isinstance(next(iter(column), ""), bool) else column

    data.write_csv(path, [*table], zip(*map(spelled, table.values()), strict=True))


def _write_parquet(path: Path, table: Mapping[str, Any]) -> None:
    import pandas as pd

    with files.replacing(path) as draft:
        pd.DataFrame(table).to_parquet(draft, index=False)


def _write_answers(out: Path, view: Overview) -> None:
    log, ids = view.state.log, view.collection.ids
    answers = [entry.answer for entry in log.entries if not entry.inherited]
    losers = {entry.answer for entry in log.set_aside if not entry.inherited}
    for name, chosen in {
        "answers.csv": [entry.answer for entry in log.standing if not entry.inherited],
        "set_aside.csv": [answer for answer in answers if answer in losers],
        "unsure.csv": [answer for answer in answers if answer.same is None],
    }.items():
        rows = (
            (ids[view.item_of[i]], ids[view.item_of[j]], _WORDS[same]) for i, j, same, *_ in chosen
        )
        data.write_csv(out / name, ["id_a", "id_b", "same"], rows)
