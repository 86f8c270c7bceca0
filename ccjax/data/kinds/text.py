"""Texts: the lines of a file, the files of a folder, or a list. A sentence encoder embeds them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ccjax.base import limits
from ccjax.base.errors import InputError
from ccjax.data import folders, sheets
from ccjax.data.collection import Collection, digest, row_numbers
from ccjax.data.frame_cache import cache_dir
from ccjax.data.kinds import Embedder, Look, Options

logger = logging.getLogger(__name__)

NOUN = "texts"

_SUFFIXES = (".txt", ".md")
_SAMPLE = 200
_PICTURE_ENCODERS = ("auto", "dinov2_small", "resnet18", "resnet50", "siglip2")


def read(source: Any, options: Options) -> Collection | None:
    if isinstance(source, list | tuple | np.ndarray) or hasattr(source, "str"):
        is_text = (
            len(np.shape(source[:1])) == 1 and len(source) and isinstance(next(iter(source)), str)
        )
        texts = [text if isinstance(text, str) else "" for text in source] if is_text else []
        return _collection(row_numbers(len(texts)), texts) if texts else None
    if not isinstance(source, Path):
        return None
    if source.is_dir():
        return _read_folder(source, options)
    # A table that was sorted, or that has settings of its own, is not taken for prose.
    if source.suffix.lower() not in _SUFFIXES or options.encoding or options.header_row is not None:
        return None
    text, notes = sheets.read_text(source, options.text_encoding)
    lines = {str(at + 1): line.strip() for at, line in enumerate(text.splitlines()) if line.strip()}
    if not lines or (source.suffix.lower() == ".txt" and not _is_prose([*lines.values()])):
        return None
    return _collection([*lines], [*lines.values()], notes=notes)


def embedder(collection: Collection, config: ConfigDict) -> Embedder:
    from ccjax.encoders import sentences, texts  # Reading needs no JAX.

    wanted = None if config.encoder.name in _PICTURE_ENCODERS else config.encoder.name
    name = sentences.suited_to([text for column in collection.texts for text in column], wanted)
    encoder, folder = sentences.SentenceEncoder(name), cache_dir() / "features"
    return texts.TextEmbedder(encoder, collection.texts, collection.features, folder)


def look(collection: Collection) -> Look:
    return Look(collection.texts[0])


def _is_prose(lines: Sequence[str]) -> bool:
    """Whether lines are words, and not cells with the same separators on each."""
    sample = lines[:: 1 + len(lines) // _SAMPLE]
    for separator in "\t,;|":
        counts = [line.count(separator) for line in sample]
        if (usual := np.median(counts)) and np.mean(np.greater_equal(counts, usual)) > 0.9:
            return False
    return bool(np.median([np.mean([*map(str.isalpha, line)]) for line in sample]) > 0.5)


def _read_folder(folder: Path, options: Options) -> Collection | None:
    """A folder with any pictures is theirs: its texts are notes on them."""
    paths = folders.walk(folder, _SUFFIXES, unless=folders.MEDIA_SUFFIXES)
    if not paths:
        return None
    limits.check(
        sum(path.stat().st_size for path in paths if path.exists()),
        limits.TABLE_BYTES,
        f"bytes in {folder}",
    )
    found, notes = {}, []
    for path in sorted(paths):
        name = folders.id_of(path, folder)
        try:
            if text := sheets.read_text(path, options.text_encoding)[0].strip():
                found[name] = text, path.absolute()
        except InputError as error:
            notes.append(f"Skipped {error}")
    if not found:
        raise InputError(f"None of the files in {folder} holds any text.")
    for note in notes:
        logger.warning("%s", note)
    texts, files = zip(*found.values(), strict=True)
    return _collection(
        [*found], texts, classes=folders.folder_classes([*found]), files=files, notes=notes[:8]
    )


def _collection(ids: list[str], texts: Sequence[str], **fields: Any) -> Collection:
    limits.check(len(ids), limits.ITEMS, "texts")
    fingerprints = [digest(" ".join(text.split()).encode(errors="replace")) for text in texts]
    return Collection(ids, fingerprints, texts=[texts], kind="text", **fields)
