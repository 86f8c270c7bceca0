"""Writes sorted items as files: their labels, the answers, a report, and folders of links."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from ccjax import data
from ccjax.base import files
from ccjax.base.errors import InputError
from ccjax.report import page
from ccjax.workdir import Session, reading, settings
from ccjax.workdir.overview import Overview

FILES = ("labels.csv", "answers.csv", "set_aside.csv", "unsure.csv", "report.html")
_LINKS = "clusters"
_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory")
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_WORDS = {True: "true", False: "false", None: ""}


def write_labels(
    path: str | Path,
    ids: Sequence[str],
    labels: np.ndarray,
    confidence: np.ndarray,
    names: Mapping[int, str],
) -> None:
    """Writes `id,cluster,name,confidence`."""
    rows = zip(ids, labels.tolist(), confidence.tolist(), strict=True)
    data.write_csv(
        path,
        ["id", "cluster", "name", "confidence"],
        ((name, label, names.get(label, ""), f"{sure:.3f}") for name, label, sure in rows),
    )


def write_view(path: str | Path, view: Overview) -> None:
    """Writes the labels of the items that have come in."""
    ids = [view.collection.ids[item] for item in view.items.tolist()]
    write_labels(path, ids, view.labels[view.items], view.confidence[view.items], view.names)


def export(work: Session | str | Path, out: str | Path, *, links: bool = False) -> None:
    """Writes the labels, the answers and a report. No file of the user's is ever replaced.

    Args:
      work: A session, or a workdir, which may be in use.
      out: The folder to write to.
      links: Also make a folder per cluster, of symbolic links to its files.
    """
    if isinstance(work, Session):
        write(work.overview(), work.config, work.workdir, out, links=links)
    else:
        write(*reading.last_view(work), Path(work), out, links=links)


def write(
    view: Overview, config: ConfigDict, workdir: Path | None, out: str | Path, links: bool = False
) -> None:
    """Exports the work as it was at one moment."""
    out, source = Path(out).expanduser(), config.data.source
    if links:
        _check_links(out / _LINKS, view.collection, source)
    names = [*FILES, _LINKS] if links else FILES
    with files.claiming(out, names, source, *(reading.inputs(workdir) if workdir else ())):
        write_view(out / "labels.csv", view)
        _write_answers(out, view)
        page.write(
            out / "report.html",
            view.collection,
            view.labels[view.items],
            view.confidence[view.items],
            items=view.items,
            before=view.features[view.rows[view.items]],
            names=view.names,
            title=settings.title(config, workdir),
            facts={
                "Answers": f"{len(view.entries):,}",
                "Set aside": f"{len(view.set_aside):,}",
                "Estimated to be right": f"{view.state.confidence.mean():.0%}",
            },
            # A person's folders are dates or albums as often as classes.
            scored=view.collection.frames is None or view.collection.files is None,
        )
        if links:
            _write_links(out / _LINKS, view)


def _write_answers(out: Path, view: Overview) -> None:
    answers, ids = [entry.answer for entry in view.entries], view.collection.ids
    for name, chosen in {
        "answers.csv": [entry.answer for entry in view.standing if not entry.inherited],
        "set_aside.csv": [answer for answer in answers if answer in view.set_aside],
        "unsure.csv": [answer for answer in answers if answer.same is None],
    }.items():
        rows = ((ids[answer.i], ids[answer.j], _WORDS[answer.same]) for answer in chosen)
        data.write_csv(out / name, ["id_a", "id_b", "same"], rows)


def _check_links(folder: Path, collection: data.Collection, source: str | None) -> None:
    if collection.files is None:
        raise InputError("Links need items that are files, and these are not.")
    if source and folder.resolve().is_relative_to(source):
        raise InputError(
            f"Links inside {source} would be taken for new items. Choose another --out."
        )
    for path in folder.rglob("*"):
        if not (path.is_symlink() or path.is_dir() or path.name in _LEFT_BY_FILE_MANAGERS):
            raise InputError(f"{folder} holds files that are not links, so it was not replaced.")


def _write_links(folder: Path, view: Overview) -> None:
    collection = view.collection
    if folder.exists():
        shutil.rmtree(folder)
    for number, members in view.clusters.items():
        place = folder / _file_name(f"{number:03d} {view.names.get(number, '')}")
        place.mkdir(parents=True)
        for item in members.tolist():
            if collection.files and (file := collection.files[item]):
                link = place / _file_name(collection.ids[item])
                if link.is_symlink():
                    link = place / _file_name(f"{link.stem} ({item}){link.suffix}")
                link.symlink_to(file)


def _file_name(text: str) -> str:
    """One harmless path component. Its end is kept, for the extension."""
    return _UNSAFE.sub("_", text).encode()[-240:].decode(errors="ignore").strip(" .")
