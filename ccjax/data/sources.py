"""Reads a source, through the first kind of item that takes it."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ccjax.base.errors import InputError
from ccjax.config import get_config
from ccjax.data import kinds
from ccjax.data.collection import Collection
from ccjax.data.encoding import TableEncoding

_DEFAULTS = get_config()
_SCHEMES = ("sklearn:", "tfds:")


def load(
    source: Any,
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    column_types: Mapping[str, str] | Sequence[str] = (),
    header_row: int | None = None,
    sheet: str | None = None,
    text_encoding: str | None = None,
    image_size: int = _DEFAULTS.encoder.image_size,
    n_frames: int = _DEFAULTS.data.n_frames,
    encoding: TableEncoding | None = None,
    encoder: Any = None,
    on_demand: bool = False,
) -> Collection:
    """Reads a collection.

    Args:
      source: A table, a folder of images, videos or texts, a file of texts, `.npy`, `.npz`, a
        folder that `save_frames` wrote, `sklearn:digits` or `tfds:NAME`. Or in memory, an array, a
        DataFrame or a list of texts.
      id_column: The table's column of ids. By default one called `id`, or like it.
      label_column: The table's column of true labels. By default one called `label`.
      ignore_columns: Columns that must not become features.
      column_types: What columns hold, as `{"zip": "category"}` or `["zip=category"]`.
      header_row: The header's row as a spreadsheet numbers it, or 0 if there is none.
      sheet: The sheet of a workbook. By default the largest visible one.
      text_encoding: That of a text file that is not Unicode. By default cp1252.
      image_size: A folder's media are resized to this on their short side and cropped square.
      n_frames: How many frames are taken from each of a folder's clips.
      encoding: Another table's `Collection.encoding`, to give these rows comparable features.
      encoder: A function from a list of texts, or from (b, H, W, 3) uint8 pictures, to (b, d)
        features. Or a Flax module and its variables, as a pair.
      on_demand: Leave the decoding of a folder's media to `Collection.decode`.

    Raises:
      InputError: The source is missing, malformed, ambiguous or too large.
    """
    if isinstance(ignore_columns, str):
        ignore_columns = [name for name in ignore_columns.split(",") if name]
    if isinstance(column_types, str):
        column_types = column_types.split(",")
    if isinstance(encoding, str):
        raise InputError(f"For the encoding of a text, pass text_encoding={encoding!r}.")
    of_tables = (id_column, label_column, ignore_columns, column_types, header_row, sheet)
    options = kinds.Options(*of_tables, text_encoding, image_size, n_frames, encoding, on_demand)
    if isinstance(source, str | os.PathLike) and not str(source).startswith(_SCHEMES):
        if not str(source):
            raise InputError("No data was given: name a table, an array file or a folder.")
        source = Path(source).expanduser()
    try:
        if isinstance(source, Path) and not source.exists():
            raise InputError(f"There is no file or folder {source}.")
        for name in kinds.KINDS:
            if (collection := kinds.named(name).read(source, options)) is not None:
                if encoder is not None and collection.frames is None and not collection.texts:
                    raise InputError(
                        "An encoder needs pictures or texts, and this data has neither."
                    )
                return dataclasses.replace(collection, encoder=encoder)
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or source}: {error.strerror}.") from error
    raise InputError(
        f"{source.name} is not a table (CSV, TSV, xlsx, Parquet, JSON), .npy or .npz. "
        "For images or videos, name their folder."
    )
