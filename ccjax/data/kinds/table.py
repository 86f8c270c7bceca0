"""Rows of a table: their columns are their features, with texts through a sentence encoder."""

import contextlib
import dataclasses
import re
import warnings
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax.data import sheets, tables
from ccjax.data.collection import Collection
from ccjax.data.kinds import Embedder, Given, Look, Options, Table, text

NOUN = "a table"

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-\d+)?")
_DECIMALS = re.compile(r"^[^0E]*0(?:\.(0+))?(?![0E.])")
_MOST_DECIMALS = 7
_TOP_ROWS = 60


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
    formats = {}
    if isinstance(source, Path) and source.suffix.lower() in (".xlsx", ".xlsm"):
        formats = _number_formats(source, collection.header or [])
    return dataclasses.replace(collection, kind="table", formats=formats)


def embedder(collection: Collection, config: ConfigDict) -> Embedder:
    return text.embedder(collection, config) if collection.texts else Given(collection.features)


def look(collection: Collection) -> Look:
    header, cells = collection.header, collection.cells
    assert header is not None and cells is not None
    formats = [collection.formats.get(name, "") for name in header]
    return Look(
        collection.ids, Table(header, lambda item: [*map(_as_shown, cells[item].tolist(), formats)])
    )


def _as_shown(cell: str, number_format: str) -> str:
    """A number about as a spreadsheet shows it: as a percentage, or with fewer digits."""
    is_long = len(cell.partition(".")[2]) > _MOST_DECIMALS
    if not ((is_long or number_format) and _NUMBER.fullmatch(cell)):
        return cell
    if decimals := _DECIMALS.search(number_format):
        return f"{float(cell):.{len(decimals[1] or '')}{'%' if '%' in number_format else 'f'}}"
    return format(float(cell), ".2f" if abs(float(cell)) >= 10 else ".4g") if is_long else cell


def _number_formats(path: Path, header: list[str]) -> dict[str, str]:
    """The format of the first number below each of a workbook's column names."""
    import openpyxl

    formats: dict[str, str] = {}
    # Only the looks depend on this, and openpyxl raises all sorts of things for an unusual file.
    with (
        contextlib.suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in sorted(book, key=lambda sheet: -(sheet.max_row or 0)):
            names: dict[int, str] = {}
            for cell in (cell for row in sheet.iter_rows(max_row=_TOP_ROWS) for cell in row):
                if (
                    cell.value is not None
                    and cell.column not in names
                    and str(cell.value).strip() in header
                ):
                    names[cell.column] = str(cell.value).strip()
                elif isinstance(cell.value, int | float) and cell.column in names:
                    formats.setdefault(names[cell.column], cell.number_format)
    return formats
