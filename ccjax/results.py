"""What comes out of a workdir: files for the sorted items, and clusters for new ones."""

import contextlib
import logging
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ccjax import data, report
from ccjax.base.errors import InputError
from ccjax.workdir import intake, settings
from ccjax.workdir.ledger import ABSENT
from ccjax.workdir.overview import Overview
from ccjax.workdir.session import Session
from ccjax.workdir.store import Store

logger = logging.getLogger(__name__)

FILES = ("labels.csv", "answers.csv", "set_aside.csv", "unsure.csv", "report.html")
_LINKS = "clusters"
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_WORDS = {True: "true", False: "false", None: ""}


class Prediction(NamedTuple):
    """New items' ids, (m,) clusters and (m,) confidence, and the clusters' names."""

    ids: Sequence[str]
    labels: np.ndarray
    confidence: np.ndarray
    names: Mapping[int, str]


def write_labels(
    path: str | Path,
    ids: Sequence[str],
    labels: np.ndarray,
    confidence: np.ndarray,
    names: Mapping[int, str],
) -> None:
    """Writes `id,cluster,name,confidence` for the items that have a cluster."""
    rows = zip(ids, labels.tolist(), confidence.tolist(), strict=True)
    data.write_csv(
        path,
        ["id", "cluster", "name", "confidence"],
        (
            (name, label, names.get(label, ""), f"{sure:.3f}")
            for name, label, sure in rows
            if label != ABSENT
        ),
    )


def export(work: Session | str | Path, out: str | Path, *, links: bool = False) -> None:
    """Writes the labels, the answers and a report. The source files are never changed.

    Args:
      work: A session, or a workdir, which may be in use.
      out: The folder to write to.
      links: Also make a folder per cluster, of symbolic links to its files.
    """
    if not isinstance(work, Session):
        with _reopen(Path(work).expanduser()) as session:
            return export(session, out, links=links)
    out, view, collection = Path(out).expanduser(), work.overview(), work.collection
    for name in FILES:
        refuse_overwriting(out / name, work.config.data.source)
    if links and collection.files is None:
        raise InputError("Links need items that are files, and these are not.")

    write_labels(out / "labels.csv", collection.ids, view.labels, view.confidence, view.names)
    answers = [entry.answer for entry in view.entries]
    for name, chosen in {
        "answers.csv": [entry.answer for entry in view.standing],
        "set_aside.csv": [answer for answer in answers if answer in view.set_aside],
        "unsure.csv": [answer for answer in answers if answer.same is None],
    }.items():
        rows = ((collection.ids[a.i], collection.ids[a.j], _WORDS[a.same]) for a in chosen)
        data.write_csv(out / name, ["id_a", "id_b", "same"], rows)
    report.write(
        out / "report.html",
        _reported(collection, view.items),
        view.labels[view.items],
        view.confidence[view.items],
        before=view.features[view.rows[view.items]],
        names=view.names,
        title=work.title,
        facts={
            "Answers": f"{len(answers):,}",
            "Set aside": f"{len(view.set_aside):,}",
            "Estimated to be right": f"{view.confidence[view.items].mean():.0%}",
        },
    )
    if links:
        _write_links(out / _LINKS, view, collection, work.config.data.source)


def predict(workdir: str | Path, source: Any, *, id_column: str | None = None) -> Prediction:
    """Puts new items into a workdir's clusters. The sorted data need not be at hand.

    Args:
      workdir: The saved work, which is left as it is and may be in use.
      source: Data of the same kind, as `ccjax.data.load` reads it.
      id_column: A table's column of ids; by default the sorted table's, if it has that.
    """
    workdir = Path(workdir).expanduser()
    with contextlib.closing(Store(workdir, read_only=True)) as store:
        config, encoding = settings.stored(store), store.fact("encoding")
        was_media = store.fact("is_media")
    if encoding and data.is_media_folder(source):
        raise InputError(f"{workdir} sorts a table, but {source} is a folder.")
    new = data.load(
        source,
        id_column=id_column,
        image_size=config.encoder.image_size,
        n_frames=config.data.n_frames,
        encoding=encoding and data.TableEncoding.from_json(encoding),
    )
    if (new.frames is not None, new.encoding is not None) != (was_media, encoding is not None):
        kind = "images or videos" if was_media else "a table" if encoding else "an array"
        raise InputError(f"{workdir} sorts {kind}, so the new data must be {kind} too.")
    features = intake.open_tuner(new, config, intake.learned_weights(config, workdir)).features()

    with _without_source(workdir) or Session.resume(workdir, read_only=True) as session:
        view = session.overview()
        if features.shape[1] != view.features.shape[1]:
            raise InputError(
                f"The new items have {features.shape[1]} features, but those in {workdir} have "
                f"{view.features.shape[1]}."
            )
        labels, confidence = session.classify(features)
        fingerprints = session.collection.fingerprints
    # An item that was sorted keeps its place, which a person may have chosen.
    sorted_as = {fingerprints[item]: item for item in view.items.tolist()}
    twins = np.array([sorted_as.get(fingerprint, ABSENT) for fingerprint in new.fingerprints])
    labels = np.where(twins == ABSENT, labels, view.labels[twins])
    confidence = np.where(twins == ABSENT, confidence, view.confidence[twins])
    return Prediction(new.ids, labels, confidence, view.names)


def refuse_overwriting(out: Path, *inputs: str | Path | None) -> None:
    """Raises if writing `out` would replace one of the inputs."""
    if any(path and Path(path).expanduser().resolve() == out.resolve() for path in inputs):
        raise InputError(f"Writing {out} would overwrite an input. Choose another --out.")


def _reopen(workdir: Path) -> Session:
    """With the data if it is still there and the same, since the report shows it."""
    try:
        return Session.resume(workdir, read_only=True)
    except InputError as error:
        if (session := _without_source(workdir)) is None:
            raise
        logger.warning("%s\nExporting the items as they were saved, without pictures.", error)
        return session


def _without_source(workdir: Path) -> Session | None:
    """A session on the features that the workdir holds, if it has current ones."""
    with contextlib.closing(Store(workdir, read_only=True)) as store:
        config, items = settings.stored(store), store.items()
    if (saved := intake.read_features(config, workdir)) is None:
        return None
    order = np.argsort(saved.keys)
    known = [items[key] for key in saved.keys[order]]
    collection = data.Collection(
        [item.id for item in known], [item.fingerprint for item in known], saved.features[order]
    )
    config.learn.depth = "off"  # These features have been through the weights already.
    return Session(collection, workdir, config, read_only=True)


def _reported(collection: data.Collection, items: np.ndarray) -> data.Collection:
    """What the report shows of some items. Only files can be missing from the clusters."""
    if collection.frames is None or collection.files is None:
        return collection
    views: Any = [collection.frames[item] for item in items]  # Stacking would read them all.
    # A person's folders are dates or albums as often as classes, so nothing is scored by them.
    return data.Collection(
        [collection.ids[item] for item in items],
        [collection.fingerprints[item] for item in items],
        frames=views,
    )


def _write_links(
    folder: Path, view: Overview, collection: data.Collection, source: str | None
) -> None:
    if source and folder.resolve().is_relative_to(source):
        raise InputError(
            f"Links inside {source} would be taken for new items. Choose another --out."
        )
    if folder.exists():
        if any(not path.is_symlink() and not path.is_dir() for path in folder.rglob("*")):
            raise InputError(f"{folder} holds files that are not links, so it was not replaced.")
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
