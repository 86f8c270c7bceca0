"""Sorted files as a folder per kind: of links, or of copies."""

import re
import shutil
from collections import Counter
from pathlib import Path

from ccjax.base.errors import InputError
from ccjax.data import Collection
from ccjax.data.frame_cache import require_space
from ccjax.workdir.overview import Overview

LINKS, COPIES = "clusters", "kinds"

_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # Windows has no such folders.


def check(folder: Path, collection: Collection, source: str | None) -> None:
    """Refuses what cannot work, before anything is written."""
    if collection.files is None:
        raise InputError("Links and copies need items that are files, and these are not.")
    if source and folder.resolve().is_relative_to(source):
        raise InputError(
            f"Files inside {source} would be taken for new items. Choose another --out."
        )


def write(folder: Path, view: Overview, least_confidence: float, copy: bool) -> None:
    """Replaces `folder`. Items that are neither confirmed nor so confident are left out."""
    files, ids = view.collection.files or [], view.collection.ids
    is_wanted = view.confirmed | (view.confidence >= least_confidence)
    chosen = {i: file for i in view.items.tolist() if is_wanted[i] and (file := files[i])}
    if copy:
        require_space(folder, sum(file.stat().st_size for file in chosen.values()), "The copies")
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    places: dict[int, Path] = {}
    taken: Counter[str] = Counter()
    for item, file in chosen.items():
        if (number := int(view.labels[item])) not in places:
            is_plain = copy or number < 0
            title = view.title(number) if is_plain else f"{number:03d} {view.names.get(number, '')}"
            places[number] = _unused(folder, title, "", taken)
            places[number].mkdir()
        name = Path(ids[item].replace("/", "_"))
        target = _unused(places[number], name.stem, name.suffix, taken)
        if copy:
            shutil.copy2(file, target)
        else:
            target.symlink_to(file)


def _unused(folder: Path, stem: str, suffix: str, taken: Counter[str]) -> Path:
    """A harmless name that differs from all those `taken`, also where case does not count."""
    stem = (
        _UNSAFE.sub("_", stem).encode(errors="replace")[-220:].decode(errors="ignore").strip(" .")
    )
    stem = f"_{stem}" if not stem or _DEVICES.fullmatch(stem) else stem
    path = first = folder / f"{stem}{_UNSAFE.sub('_', suffix)}"
    while taken[str(path).casefold()]:
        taken[str(first).casefold()] += 1
        path = folder / f"{stem} ({taken[str(first).casefold()]}){_UNSAFE.sub('_', suffix)}"
    taken[str(path).casefold()] += 1
    return path
