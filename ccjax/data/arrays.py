"""Reads arrays of features or frames, from `.npy`, `.npz` or memory."""

import collections
import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base import limits
from ccjax.base.errors import InputError
from ccjax.base.validation import as_features
from ccjax.data import folders
from ccjax.data.collection import Collection, digest, row_numbers

logger = logging.getLogger(__name__)


def read_array_file(path: Path) -> Collection:
    """Reads `.npy`, or `.npz` with the array `X` and perhaps `y` and `ids`."""
    try:
        if not zipfile.is_zipfile(path):
            return from_arrays(np.lib.format.open_memmap(path, "r"), name=path.name)
        with np.load(path) as archive:
            arrays = {key.lower(): key for key in archive.files}
            others = [key for lower, key in arrays.items() if lower not in ("y", "ids")]
            if "x" not in arrays and len(others) != 1:
                found = ", ".join(archive.files) or "none"
                raise InputError(f"{path.name} needs an array called X. Its arrays are: {found}.")
            size = sum(member.file_size for member in archive.zip.infolist())
            limits.check(size, 4 * limits.ARRAY_VALUES, f"unpacked bytes in {path.name}")
            items = archive[arrays.get("x") or others[0]]
            y, ids = (archive[arrays[key]] if key in arrays else None for key in ("y", "ids"))
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise InputError(
                f"{path.name} holds Python objects, which are not safe to load. Save numbers as "
                "floats, and text with np.array(ids, dtype=str)."
            ) from error
        raise InputError(f"{path.name} cannot be read as a NumPy file: {error}") from error
    return from_arrays(items, y, ids, name=path.name, folder=path.parent)


def from_arrays(
    items: Any, y: Any = None, ids: Any = None, *, name: str = "X", folder: Path = Path()
) -> Collection:
    """A collection of feature rows, or of uint8 images or clips.

    Args:
      items: (n, d) features, or uint8 of shape (n, H, W), (n, H, W, C) or (n, T, H, W, C).
      y: (n,) true labels.
      ids: (n,) ids. Those that are paths of images or videos will show their items.
      name: What messages call the array.
      folder: Where relative paths in `ids` start.
    """
    try:
        items = as_features(items, name) if hasattr(items, "toarray") else np.asanyarray(items)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"The items of {name} must all have one shape.") from None
    if not items.ndim or not items.size:
        raise InputError(f"{name} has no items: its shape is {items.shape}.")
    limits.check(len(items), limits.ITEMS, f"rows in {name}")
    y, ids = _per_item(y, "y", len(items), name), _per_item(ids, "ids", len(items), name)
    names = row_numbers(len(items)) if ids is None else _distinct(ids.astype(str).tolist())
    if items.ndim > 2:
        features, frames = None, as_frames(items, name)
        fingerprints = [digest(f"{item.shape}".encode() + item.tobytes()) for item in items]
    else:
        limits.check(items.size, limits.ARRAY_VALUES, f"values in {name}")
        features, frames = as_features(items.reshape(len(items), -1), name), None
        fingerprints = [digest(row.astype(float)) for row in features]
    return Collection(
        names,
        fingerprints,
        features,
        frames,
        classes=y,
        kind="array" if frames is None else "media",
        lasting_ids=names != row_numbers(len(names)),
        files=None if ids is None else _find_files(ids.astype(str).tolist(), folder),
    )


def as_frames(items: np.ndarray, name: str) -> np.ndarray:
    """(n, T, H, W, 3) frames. Only an alpha channel makes this a copy."""
    shape = items.shape
    if items.ndim == 3:
        items = items[..., None]
    if items.ndim == 4:
        items = items[:, None]
    if items.dtype != np.uint8 or items.ndim != 5 or items.shape[-1] not in (1, 3, 4):
        raise InputError(
            f"{name} is {items.dtype} of shape {shape}. Features have the shape (n, d). Images and "
            "clips are uint8 of shape (n, H, W), (n, H, W, C) or (n, T, H, W, C), channels last."
        )
    if items.shape[-1] == 4:
        ink = (255 - items[..., :3]) * items[..., 3:].astype(np.uint16) // 255
        return 255 - ink.astype(np.uint8)
    return items if items.shape[-1] == 3 else np.broadcast_to(items, (*items.shape[:-1], 3))


def _per_item(array: Any, key: str, n: int, name: str) -> np.ndarray | None:
    if array is None:
        return None
    array = np.asarray(array)
    if array.shape not in ((n,), (n, 1)):
        raise InputError(f"{name} has {n:,} items, but {key} has the shape {array.shape}.")
    is_bytes = array.dtype.kind == "S"
    return (np.strings.decode(array, "utf-8", "replace") if is_bytes else array).reshape(n)


def _distinct(ids: list[str]) -> list[str]:
    """Numbers the repeats, which are normal when the ids are texts."""
    taken, copies, result = set(ids), collections.Counter[str](), []
    for name in ids:
        copies[name] += 1
        unique = name
        while copies[name] > 1 and (unique := f"{name} ({copies[name]})") in taken:
            copies[name] += 1
        taken.add(unique)
        result.append(unique)
    if repeats := len(ids) - len(copies):
        logger.warning("%d ids repeat earlier ones, and get a number such as (2).", repeats)
    return result


def _find_files(ids: list[str], folder: Path) -> list[Path | None] | None:
    def find(name: str) -> Path | None:
        if not name.lower().endswith(folders.MEDIA_SUFFIXES) or len(name) > 250 + name.rfind("/"):
            return None
        return next(
            (path.absolute() for path in (folder / name, Path(name)) if path.is_file()), None
        )

    files = [find(name) for name in ids]
    return files if any(files) else None
