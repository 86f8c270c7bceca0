"""The frame tensor that `ccjax decode` writes, to be used where the files or PyAV are not."""

import json
from pathlib import Path

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.data.arrays import as_frames
from ccjax.data.collection import Collection
from ccjax.data.frame_cache import require_space

INDEX = "ccjax-frames.json"
_VERSION = 1


def save_frames(collection: Collection, out_dir: str | Path) -> None:
    """Writes a collection's frames, ids and classes as a folder that `load` reads."""
    if collection.frames is None:
        raise InputError("Only images and videos have frames to save; this data has features.")
    folder = Path(out_dir)
    if (folder / "frames.npy").exists() and not (folder / INDEX).exists():
        raise InputError(f"ccjax did not write {folder / 'frames.npy'}. Choose another --out.")
    require_space(folder, collection.frames.nbytes, "The frames")
    index = {
        "version": _VERSION,
        "decoding": collection.decoding,
        "ids": collection.ids,
        "fingerprints": collection.fingerprints,
        "classes": None if collection.classes is None else collection.classes.tolist(),
    }
    with replacing(folder / INDEX) as index_draft, replacing(folder / "frames.npy") as draft:
        np.save(draft, collection.frames)
        index_draft.write_text(json.dumps(index))
        # Old ids must never describe new frames, and the folder must stay recognisable as ours.
        (folder / INDEX).write_text("{}")


def load_frames(folder: Path) -> Collection:
    """Maps the frames that `save_frames` wrote."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["version"] > _VERSION:
            raise ValueError("a newer ccjax wrote them")
        frames = as_frames(np.load(folder / "frames.npy", mmap_mode="r"), "frames.npy")
        if not len(frames) == len(index["ids"]) == len(index["fingerprints"]):
            raise ValueError(f"frames.npy and {INDEX} do not belong together")
        classes = None if index["classes"] is None else np.array(index["classes"])
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(f"Cannot read the frames in {folder}: {error}.") from error
    ids, fingerprints, decoding = index["ids"], index["fingerprints"], index.get("decoding", 1)
    return Collection(
        ids, fingerprints, frames=frames, classes=classes, kind="media", decoding=decoding
    )
