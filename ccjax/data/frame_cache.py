"""Decodes a folder's media once, into a memory-mapped tensor that later runs reuse."""

import concurrent.futures
import contextlib
import itertools
import json
import logging
import math
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
import numpy as np
import platformdirs

from ccjax.base import hosts, limits, progress
from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.data import folders, framing, images, videos
from ccjax.data.collection import DECODING, Collection, digest

logger = logging.getLogger(__name__)

_BATCH = 64
_ZOOM = 1.5  # Clips are decoded larger, since they are cropped.
# Frames further apart would show other scenes, and not motion. The page plays the middle too.
_MOST_SECONDS = 10


def cache_dir() -> Path:
    """The folder for everything that can be computed again: `CCJAX_CACHE`, or the system's."""
    return Path(os.environ.get("CCJAX_CACHE") or platformdirs.user_cache_dir("ccjax")).expanduser()


def require_space(folder: Path, n_bytes: int, what: str) -> None:
    """Refuses to start writing what will not fit."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if n_bytes > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{what} need {spell_size(n_bytes)} in {folder}, but only {spell_size(free)} are free."
        )


def spell_size(n_bytes: int) -> str:
    """Such as `12.3 MB`."""
    return f"{n_bytes / 1e9:.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.1f} MB"


def _is_claimed(place: Path) -> bool:
    """Whether a run is using a tensor. Claims that nobody holds are removed."""
    is_claimed = False
    for path in place.glob("*.lock"):
        try:
            filelock.FileLock(path).acquire(blocking=False).lock.release()
            path.unlink(missing_ok=True)
        except filelock.Timeout:
            is_claimed = True
    return is_claimed


class FrameCache:
    """The frames of a folder's media, decoded on demand and in any order.

    The tensor has a row per file, and a flag per row that is set once the row is on disk, so an
    interrupted run loses one batch at most. When the folder changes, a new tensor takes over the
    old one's rows by fingerprint. The old one is deleted once no process is filling it.

    Attributes:
      files: The media, sorted by id, without those that an earlier run could not read.
      frames: (len(files), T, size, size, 3) uint8. A row is black until `fill` has covered it.
    """

    def __init__(self, folder: str | Path, image_size: int, n_frames: int) -> None:
        if image_size < 1 or n_frames < 1:
            raise InputError("The image size and the number of frames must be at least 1.")
        limits.check(image_size, limits.IMAGE_SIZE, "pixels on a side")
        limits.check(n_frames, limits.N_FRAMES, "frames per clip")
        self._folder = Path(folder).resolve()
        home = cache_dir() / f"frames-v{DECODING}" / digest(os.fsencode(self._folder))
        self.files = folders.scan(self._folder, home / "fingerprints.json")
        has_clips = any(folders.is_video(file.path) for file in self.files)
        self._row_shape = (n_frames if has_clips else 1, image_size, image_size, 3)
        self._home = home / "x".join(map(str, self._row_shape))
        self._unreadable: dict[str, str] = {}
        with contextlib.suppress(FileNotFoundError):
            self._unreadable = json.loads((self._home / "unreadable.json").read_bytes())
        for file in self.files:
            self._report(file)
        self._open()
        size = spell_size(self.frames.nbytes)
        logger.info("The frames of %s files take %s in %s.", f"{len(self.files):,}", size, home)

    def fill(self, rows: Iterable[int]) -> list[int]:
        """Decodes those of `rows` that are missing, and returns the ones that are readable."""
        rows = list(map(int, rows))
        missing = list(itertools.compress(rows, hosts.in_any(~self._done[rows])))
        with (
            concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool,
            progress.bar("Decoding", total=len(missing), unit="file") as bar,
        ):
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                self._store(self._decode_shared(batch, pool))
                bar.update(len(batch))
        if not self._done[rows].all():
            with replacing(self._home / "unreadable.json") as draft:
                draft.write_text(json.dumps(self._unreadable))
        return list(itertools.compress(rows, ~hosts.in_any(~self._done[rows])))

    def complete(self) -> Collection:
        """Decodes all that is missing, and drops the unreadable files."""
        if len(readable := self.fill(range(len(self.files)))) < len(self.files):
            self.files = [self.files[row] for row in readable]
            self._open()
        return self.collection()

    def collection(self) -> Collection:
        """All of `files`, decoded or not."""
        ids = [file.id for file in self.files]
        return Collection(
            ids,
            [file.fingerprint for file in self.files],
            frames=self.frames,
            classes=folders.folder_classes(ids),
            files=[file.path for file in self.files],
            kind="media",
            decode=self.fill if hosts.in_any(not self._done.all()) else None,
        )

    def _open(self) -> None:
        """Maps the tensor that has a row for each of `files`, and makes it if there is none."""
        skipped = hosts.in_any([self._key(file) in self._unreadable for file in self.files])
        self.files = list(itertools.compress(self.files, ~skipped))
        if not self.files:
            raise InputError(f"None of the images or videos in {self._folder} can be read.")
        fingerprints = [file.fingerprint for file in self.files]
        listing = json.dumps(fingerprints)
        self._place = self._home / digest(listing.encode())
        self._home.mkdir(exist_ok=True)
        with filelock.FileLock(self._home / "lock"):
            shape = (len(self.files), *self._row_shape)
            if not (self._place / "rows.json").exists():
                require_space(self._place, math.prod(shape), "The frames (see CCJAX_CACHE)")
                self._place.mkdir(exist_ok=True)
                np.lib.format.open_memmap(self._place / "frames.npy", "w+", np.uint8, shape)
                np.save(self._place / "done.npy", np.zeros(len(self.files), bool))
                with replacing(self._place / "rows.json") as draft:
                    draft.write_text(listing)
            # Held for as long as this object lives.
            self._claim = filelock.FileLock(
                self._place / f"{uuid.uuid4().hex}.lock", thread_local=False
            )
            _is_claimed(self._place)  # Clears away the claims of runs that have ended.
            self._claim.acquire()
            self.frames = np.load(self._place / "frames.npy", mmap_mode="r")
            self._done = np.load(self._place / "done.npy", mmap_mode="r+")
            missing_bytes = int((~self._done).sum()) * self.frames[0].nbytes
            require_space(self._place, missing_bytes, "The frames (see CCJAX_CACHE)")
            for other in self._home.iterdir():
                if other.is_dir() and other != self._place:
                    self._take_over(other, fingerprints)

    def _take_over(self, other: Path, fingerprints: list[str]) -> None:
        if (other / "rows.json").exists():
            frames = np.load(other / "frames.npy", mmap_mode="r")
            listed = json.loads((other / "rows.json").read_bytes())
            old_row = {listed[row]: row for row in np.flatnonzero(np.load(other / "done.npy"))}
            self._store(
                (row, frames[old_row[fingerprint]])
                for row, fingerprint in enumerate(fingerprints)
                if fingerprint in old_row and not self._done[row]
            )
        if not _is_claimed(other):
            (other / "rows.json").unlink(missing_ok=True)
            shutil.rmtree(other, ignore_errors=True)

    def _store(self, decoded: Iterable[tuple[int, np.ndarray]]) -> None:
        """Writes through a file, as a full disk kills a process that writes through a map."""
        rows = []
        try:
            with (self._place / "frames.npy").open("r+b") as file:
                for row, frames in decoded:
                    file.seek(self.frames.offset + row * self.frames[0].nbytes)
                    file.write(frames.tobytes())
                    rows.append(row)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"Cannot write frames to {self._place}: {error.strerror}.") from error
        self._done[rows] = True

    def _decode_shared(
        self, rows: list[int], pool: concurrent.futures.Executor
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The readable rows with their frames. Each host decodes its share, and gets the rest."""
        index, count = hosts.place()
        share = rows[index::count]
        decoded = zip(share, pool.map(self._decode, share), strict=True)
        own = {row: frames for row, frames in decoded if frames is not None}
        for readable, *frames in hosts.gathered(lambda: [[*own], *own.values()]):
            yield from zip(readable, frames, strict=True)

    def _decode(self, row: int) -> np.ndarray | None:
        file, (n_frames, size, *_) = self.files[row], self._row_shape
        try:
            if folders.is_video(file.path):
                clip = videos.read_video(file.path, n_frames, round(_ZOOM * size), _MOST_SECONDS)
                squares = framing.around_motion(clip.frames, size)
            else:
                squares = [images.centre_square(images.read_image(file.path, size), size)]
        except InputError as error:
            self._unreadable[self._key(file)] = str(error).rstrip(".")
            self._report(file)
            return None
        return np.broadcast_to(squares, self._row_shape)

    def _report(self, file: folders.MediaFile) -> None:
        if reason := self._unreadable.get(self._key(file)):
            logger.warning("Skipped %s: %s.", file.id, reason)

    def _key(self, file: folders.MediaFile) -> str:
        """A file that failed is tried again once it is touched, in case its disk was at fault."""
        try:
            return f"{file.fingerprint} {file.path.stat().st_ctime_ns}"
        except OSError:
            return file.fingerprint
