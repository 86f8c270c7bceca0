"""Rows of a table: their columns are their features, and they are shown as typed."""

import dataclasses
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax.data import sheets, tables
from ccjax.data.collection import Collection
from ccjax.data.kinds import Given, Look, Options, Table

NOUN = "a table"


def read(source: Any, options: Options) -> Collection | None:
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        sheet = sheets.frame_sheet(source, "the DataFrame")
    elif (
        isinstance(source, Path)
        and source.suffix.lower() in sheets.SUFFIXES
        and not source.is_dir()
    ):
        sheet = sheets.read_sheet(source, options.text_encoding, options.sheet)
    else:
        return None
    collection = tables.read_table(
        sheet,
        id_column=options.id_column,
        label_column=options.label_column,
        ignore_columns=options.ignore_columns,
        column_types=options.column_types,
        header_row=options.header_row,
        encoding=options.encoding,
    )
    return dataclasses.replace(collection, kind="table")


def embedder(collection: Collection, config: ConfigDict) -> Given:
    return Given(collection.features)


def look(collection: Collection) -> Look:
    header, cells = collection.header, collection.cells
    assert header is not None and cells is not None
    return Look(collection.ids, Table(header, lambda item: cells[item].tolist()))
