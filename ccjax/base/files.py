"""Writing files: never half of one, and never over one that is the user's."""

import contextlib
import hashlib
import json
import stat
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ccjax.base.errors import InputError

_MANIFEST = ".ccjax-files.json"
_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft's path, and moves the draft to `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_char_device() or path.is_fifo():  # Such as /dev/stdout, which must stay.
            yield path
        else:
            yield draft
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def refuse_overwriting(out: Path, *inputs: str | Path | None) -> None:
    """Raises if writing `out` would replace an input, or a file in one that is a folder."""
    for path in (Path(name).expanduser() for name in inputs if name):
        is_within = out.resolve().is_relative_to(path.resolve())
        is_linked = out.exists() and path.exists() and out.samefile(path)
        if is_linked or (is_within and (not path.is_dir() or out.exists()) and not _is_ours(out)):
            raise InputError(f"Writing {out} would overwrite an input. Choose another place.")


@contextlib.contextmanager
def claiming(folder: Path, names: Sequence[str], *inputs: str | Path | None) -> Iterator[None]:
    """Lets a block write files under names that ccjax chose.

    A manifest in the folder has a digest of each, to tell them later from the user's own.

    Raises:
      InputError: One of them is an input, or is not as ccjax wrote it. Nothing has changed.
    """
    for path in (folder / name for name in names):
        refuse_overwriting(path, *inputs)
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} is not as ccjax wrote it, so it was not replaced. Move it away, or choose "
                "another folder."
            )
    try:
        yield
    finally:
        record(folder, names)


def record(folder: Path, names: Iterable[str]) -> None:
    """Notes those of the files that exist as written by ccjax."""
    if digests := {name: _digest(folder / name) for name in names if (folder / name).exists()}:
        with replacing(folder / _MANIFEST) as draft:
            draft.write_text(json.dumps(_manifest(folder) | digests))


def _is_ours(path: Path) -> bool:
    known = _manifest(path.parent).get(path.name)
    return known is not None and known == _digest(path)


def _manifest(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _digest(path: Path) -> str:
    if path.is_dir():
        inside = (p for p in path.rglob("*") if p.name not in _LEFT_BY_FILE_MANAGERS)
        listing = sorted((str(p.relative_to(path)), _stamp(p)) for p in inside)
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(path: Path) -> tuple[int, int]:
    """Changes when a file does. A copied folder keeps the seconds of its times, if not more."""
    status = path.lstat()
    return (status.st_size, int(status.st_mtime)) if stat.S_ISREG(status.st_mode) else (0, 0)
