"""Lists the images and videos below a folder, and fingerprints them."""

import collections
import concurrent.futures
import hashlib
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccjax.base import limits, progress
from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.data.collection import digest
from ccjax.data.images import RAW_SUFFIXES

logger = logging.getLogger(__name__)

_UNCOMPRESSED = (".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm")
_COMPRESSED = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".insp", ".jp2", ".j2k", ".png", ".gif", ".webp"),
    *(".heic", ".heif", ".hif", ".avif"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".insv", ".avi", ".divx", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mpe", ".m2v", ".vob", ".vro", ".mod", ".tod", ".ts", ".mts", ".m2ts"),
    *(".m2t", ".wmv", ".asf", ".flv", ".f4v", ".ogv", ".mxf", ".dv", ".dav", ".rm", ".rmvb"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
)
MEDIA_SUFFIXES = _COMPRESSED + _UNCOMPRESSED + RAW_SUFFIXES + VIDEO_SUFFIXES

# Thumbnails and deleted files that systems keep beside the real ones.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_SIDECARS = (".xmp", ".aae", ".json", ".thm", ".lrv", ".moi", ".pgi", ".ini", ".db")
_EDGE_BYTES, _PROBE_BYTES, _PROBES = 1 << 17, 1 << 12, 16


class MediaFile(NamedTuple):
    """An image or video, with its path below the folder as its id."""

    id: str
    path: Path
    fingerprint: str


def is_video(path: Path) -> bool:
    """Whether a media file is a clip rather than a still."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def scan(folder: Path, memo: Path) -> list[MediaFile]:
    """The media below a folder, sorted by id.

    Args:
      folder: Where to look.
      memo: A file that remembers fingerprints, so that unchanged files are not read again.
    """
    paths = walk(folder, MEDIA_SUFFIXES)
    try:
        known = json.loads(memo.read_bytes())
    except (FileNotFoundError, ValueError):
        known = {}
    seen = {}

    def describe(path: Path) -> MediaFile | None:
        name = id_of(path, folder)
        try:
            status = path.stat()
            key = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {name}"
            seen[key] = known.get(key) or _fingerprint(path, status.st_size)
        except OSError as error:
            logger.warning("Skipped %s: %s.", name, error.strerror)
            return None
        return MediaFile(name, path, seen[key])

    batches = [paths[start : start + 64] for start in range(0, len(paths), 64)]
    files: list[MediaFile] = []
    with (
        concurrent.futures.ThreadPoolExecutor(4) as pool,
        progress.bar("Listing", total=len(paths), unit="file") as bar,
    ):
        for batch in pool.map(lambda batch: [describe(path) for path in batch], batches):
            files += filter(None, batch)
            bar.update(len(batch))
    if not files:
        raise InputError(f"There are no images, videos or texts in {folder}.")
    if seen != known:
        with replacing(memo) as draft:
            draft.write_text(json.dumps(seen))
    return sorted(files)


def folder_classes(ids: Sequence[str]) -> np.ndarray | None:
    """The first folder in which the ids differ, unless some file lies outside those folders."""
    folders = [name.split("/")[:-1] for name in ids]
    depth = len(os.path.commonprefix(folders))  # noqa: RUF071 (These are lists of parts.)
    if any(len(parts) <= depth for parts in folders):
        return None
    return np.array([parts[depth] for parts in folders])


def id_of(path: Path, folder: Path) -> str:
    return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")


def walk(folder: Path, suffixes: Sequence[str], unless: Sequence[str] = ()) -> list[Path]:
    """The files with some suffixes below a folder; none if any has a suffix in `unless`."""
    paths: list[Path] = []
    others = collections.Counter[str]()
    visited = set()
    # Linked folders wait their turn, so that a file keeps its real path where it has one.
    pending = collections.deque([folder])
    while pending:
        current = pending.popleft()
        if (real := current.resolve()) in visited or real in folder.resolve().parents:
            continue
        visited.add(real)
        try:
            entries = sorted(current.iterdir())
        except OSError as error:
            logger.warning("Skipped %s: %s.", current, error.strerror)
            continue
        developed = {path.stem for path in entries if path.suffix.lower() in _COMPRESSED}
        for path in entries:
            suffix = path.suffix.lower()
            if suffix in RAW_SUFFIXES and path.stem in developed:  # One photo, saved both ways.
                continue
            if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS or suffix == ".ccjax":
                continue
            if path.is_dir():
                (pending.append if path.is_symlink() else pending.appendleft)(path)
            elif suffix in unless:
                return []
            elif suffix in suffixes and (path.is_file() or not path.exists()):
                paths.append(path)
            elif suffix not in _SIDECARS:
                others[suffix or "no extension"] += 1
        limits.check(len(paths), limits.ITEMS, f"files in {folder}")
    if others and (paths or not unless):
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(6))
        logger.info("Left out files of other kinds: %s.", kinds)
    return paths


def _fingerprint(path: Path, size: int) -> str:
    """Digests a small file whole, and samples a large one: any edit shifts compressed data."""
    with path.open("rb") as file:
        if size <= 4 * _EDGE_BYTES or path.suffix.lower() in _UNCOMPRESSED:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        spans = [(0, _EDGE_BYTES), (size - _EDGE_BYTES, _EDGE_BYTES)]
        spans += [(size * probe // _PROBES, _PROBE_BYTES) for probe in range(1, _PROBES)]
        content = str(size).encode()
        for start, length in spans:
            file.seek(start)
            content += file.read(length)
    return digest(content)
