"""Writing files so that an interruption or a full disk never leaves half of one."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path

from ccjax.base.errors import InputError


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
