"""Reads a table file of any format as a grid, without interpreting its cells."""

import bz2
import collections
import csv
import dataclasses
import gzip
import itertools
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base import limits
from ccjax.base.errors import InputError

TEXT = np.dtypes.StringDType()
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET, _JSON = (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", *_WORKBOOKS, *_PARQUET, *_JSON, *_OPENERS)

# Given more choice, the detector takes a lone £ or ° for Thai or Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SEPARATORS = ",;\t|"
_SPACED_NUMBERS = re.compile(r" *[-+.\deE]+( +[-+.\deE]+)+ *")  # As numpy.savetxt writes them.
_BLOCK = 500


@dataclasses.dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty.

    Attributes:
      name: What messages call the file.
      cells: (rows, columns) text, with short rows padded.
      lines: (rows,) each row's number as a spreadsheet shows it.
      separator: What separated the cells, if the file was text.
      header: The columns' names, if the format stores them apart from the rows.
      typed: The values themselves, which `cells` only shows: an array of objects or a DataFrame.
      merged: The first and last (row, column) of each block of merged cells, counted from 0.
      notes: What had to be guessed.
    """

    name: str
    cells: np.ndarray
    lines: np.ndarray
    separator: str = ""
    header: list[str] | None = None
    typed: Any = None
    merged: Sequence[tuple[tuple[int, int], tuple[int, int]]] = ()
    notes: Sequence[str] = ()


def read_sheet(path: Path, text_encoding: str | None = None, tab: str | None = None) -> Sheet:
    """Reads a file. `text_encoding` is that of text that is not Unicode; `tab` is a sheet."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    limits.check(path.stat().st_size, limits.TABLE_BYTES, f"bytes in {path.name}")
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _read_workbook(path, tab)
    if suffix in _PARQUET:
        return _read_parquet(path)
    text, notes = read_text(path, text_encoding)
    is_json = (Path(path.stem).suffix.lower() if suffix in _OPENERS else suffix) in _JSON
    sheet = (_split_json if is_json else _split_text)(text, path.name)
    return dataclasses.replace(sheet, notes=notes)


def frame_sheet(frame: Any, name: str) -> Sheet:
    """A pandas DataFrame. Its index becomes columns, unless that only numbers the rows."""
    _check_shape(name, *frame.shape)
    header = [" ".join(map(str, t)) if isinstance(t, tuple) else str(t) for t in frame.columns]
    index = frame.index
    if index.names != [None] or index.dtype.kind not in "iu":
        is_id = (
            index.nlevels == 1 and index.dtype.kind == "O" and "id" not in map(str.lower, header)
        )
        unnamed = "id" if is_id else "index"
        header = [unnamed if title is None else str(title) for title in index.names] + header
        frame = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(allow_duplicates=True)
    cells = np.zeros(frame.shape, TEXT)
    for at, (_, column) in enumerate(frame.items()):
        first = column.iloc[0] if len(column) else None
        if isinstance(first, np.ndarray | list) and len(first) > 8 and np.isreal(first[0]):
            raise InputError(
                f"Column {header[at]!r} of {name} holds lists. To sort embeddings, save them with "
                "numpy.savez(path, X=embeddings, ids=ids)."
            )
        if column.dtype == object:  # It may hold bytes, or half of an emoji.
            shown = np.array([str(cell).encode(errors="replace").decode() for cell in column], TEXT)
        else:
            shown = column.astype(str).to_numpy(object)
        cells[:, at] = np.where(column.isna(), "", shown)
    return Sheet(name, cells, np.arange(len(cells)) + 1, header=header, typed=frame)


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """A file's text, and notes on what had to be guessed."""
    import chardet

    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            if path.suffix.lower() in _OPENERS:  # Seeking unpacks, but keeps nothing.
                size = file.seek(limits.TABLE_BYTES + 1)
                limits.check(size, limits.TABLE_BYTES, f"unpacked bytes in {path.name}")
                file.seek(0)
            content = file.read()
        chosen = chardet.detect(
            content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False
        ).get("encoding")
        chosen = encoding if encoding and chosen in ("cp1252", None) else chosen
        if chosen is None:
            raise InputError(f"{path.name} is not a text file. Is its extension right?")
        text = content.decode(chosen).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path.name}: {error}. Name its encoding with --encoding.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} cannot be read: {error}.") from error
    is_guess = chosen == "cp1252" and not encoding and not text.isascii()
    return text, ["The text was read as cp1252 (Western); --encoding sets another."] * is_guess


def _separator(top: list[str]) -> str:
    """That of a table's first lines. A plain table is spared the tenth of a second to sniff."""
    marks = {"".join(re.findall(f"[{_SEPARATORS}\"']", line)) for line in top}
    if len(marks) == 1 and re.fullmatch(rf"([{_SEPARATORS}])\1+", only := marks.pop()):
        return only[0]
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(top), _SEPARATORS) if top else None
    return (dialect and dialect.delimiter) or ("\t" if "\t" in "".join(top[:2]) else ",")


def _split_text(text: str, name: str) -> Sheet:
    n_rows = max(text.count("\n"), text.count("\r")) - 1
    limits.check(n_rows, limits.ITEMS, f"rows in {name}")
    top = [line[:2000] for line in text[:200_000].replace("\0", "").splitlines()[:60] if line]
    separator = " " if top and _SPACED_NUMBERS.fullmatch(top[-1]) else _separator(top)
    limits.check(n_rows + text.count(separator), limits.CELLS, f"cells in {name}")
    csv.field_size_limit(limits.TABLE_BYTES)
    options: Any = {"delimiter": separator, "skipinitialspace": True, "strict": True}

    def split(line: str) -> list[str]:
        try:
            return next(csv.reader([line.rstrip(" \r\n")], **options))
        except csv.Error:
            return line.rstrip("\r\n").split(separator)

    # A quotation mark that is left open in a complete row is text, such as the inches in 3".
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    usual = collections.Counter(line.count(separator) for line in lines[:999]).most_common()
    full = next((count for count, _ in usual if count), 0)
    by_line = '"' in text and full > (separator == ",")
    by_line = by_line and all(n.count(separator) == full for n in lines if n.count('"') % 2)
    rows: Any = map(split, lines) if by_line else csv.reader(lines, **options)
    try:
        return _gather(name, rows, separator)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {rows.line_num}: {error}. Is a quotation mark left open?"
        ) from error


def _split_json(text: str, name: str) -> Sheet:
    """Reads records: one after another, in a list, or in the longest list of one object."""
    import pandas as pd

    def flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for key, cell in record.items():
            is_nested = isinstance(cell, dict)
            yield from flatten(cell, f"{prefix}{key}.") if is_nested else [(prefix + key, cell)]

    records, end, decoder, gap = [], 0, json.JSONDecoder(), re.compile(r"[\s,]*|$")
    try:
        while (start := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            records += value if isinstance(value, list) else [value]
        if len(records) == 1 and isinstance(records[0], dict):
            lists = [v for v in records[0].values() if isinstance(v, list) and v]
            is_row = not all(isinstance(v, list | dict) for v in records[0].values())
            lists = [v for v in lists if isinstance(v[0], dict)]
            records = max(lists, key=len, default=records if is_row else [None])
        if not all(isinstance(record, dict) for record in records):
            raise ValueError('it should hold an object for each row, such as {"weight": 3}')
        records = [dict(flatten(record)) for record in records]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as JSON records: {error}.") from error
    _check_shape(name, len(records), len(set().union(*records)))
    return frame_sheet(pd.DataFrame(records, dtype=object), name)


def _read_workbook(path: Path, wanted: str | None) -> Sheet:
    import python_calamine as calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            limits.check(size, limits.TABLE_BYTES, f"unpacked bytes in {path.name}")
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = calamine.SheetVisibleEnum.Visible
            tabs = [tab.name for tab in book.sheets_metadata if tab.visible == visible]
            merges = path.suffix.lower() != ".ods"
            names = [wanted] if wanted else tabs or book.sheet_names
            read = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
            # Cover notes and summaries are smaller than the data that they describe.
            tab = max(read, key=lambda tab: tab.height * tab.width)
            _check_shape(path.name, *(last + 1 for last in tab.end or (0, 0)))
            rows = tab.to_python(skip_empty_area=False)
            merged = tab.merged_cell_ranges if merges else []
    except calamine.WorksheetNotFound as error:
        raise InputError(f"{path.name} has no sheet {wanted!r}, but {tabs}.") from error
    except (calamine.CalamineError, zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{path.name} cannot be read as a spreadsheet: {error}") from error
    # A workbook stores the id 12 as 12.0.
    spelled = ([str(v).removesuffix(".0") if type(v) is float else str(v) for v in r] for r in rows)
    sheet = _gather(path.name, spelled)
    typed = np.array([rows[line - 1] for line in sheet.lines], object)
    notes = [f"Only the sheet {tab.name} was read; --sheet chooses another."] * (len(names) > 1)
    return dataclasses.replace(sheet, typed=typed, merged=merged, notes=notes)


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            about, what = file.metadata, f"unpacked bytes in {path.name}"
            _check_shape(path.name, about.num_rows, about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            chunks = [group.column(at) for group in groups for at in range(about.num_columns)]
            limits.check(sum(c.num_values for c in chunks), limits.CELLS, f"cells in {path.name}")
            limits.check(sum(c.total_uncompressed_size for c in chunks), limits.TABLE_BYTES, what)
            # A text is stored once however often it occurs, so its size shows only by unpacking.
            sizes = [c.total_uncompressed_size for c in chunks if "BYTE" in c.physical_type]
            step = max(limits.TABLE_BYTES // 8 // (sum(sizes) + 1), about.num_rows // 5000, 1)
            pieces = (piece for batch in file.iter_batches(step) if sizes for piece in batch)
            plain = (p.dictionary_decode() if hasattr(p, "indices") else p for p in pieces)
            for size in itertools.accumulate(piece.nbytes for piece in plain):
                limits.check(size, limits.TABLE_BYTES, what)
            table = file.read()
        frame = table.to_pandas(integer_object_nulls=True)
        # Parquet itself has categories only of text.
        for column in (table.schema.pandas_metadata or {}).get("columns", ()):
            if column["pandas_type"] == "categorical" and column["name"] in frame:
                frame[column["name"]] = frame[column["name"]].astype("category")
        return frame_sheet(frame, path.name)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from error


def _gather(name: str, rows: Iterable[list[str]], separator: str = "") -> Sheet:
    """Packs rows a block at a time, since Python's strings take several times NumPy's room."""
    filled = ((line, row) for line, row in enumerate(rows, 1) if any(map(str.strip, row)))
    blocks: list[np.ndarray] = []
    lines, width = [], 0
    while block := list(itertools.islice(filled, _BLOCK if blocks else 1)):
        lines += [line for line, _ in block]
        width = max(width, *(len(row) for _, row in block))
        _check_shape(name, len(lines), width)
        blocks.append(np.array([row + [""] * (width - len(row)) for _, row in block], TEXT))
    cells = np.zeros((len(lines), width), TEXT)
    for end, packed in zip(itertools.accumulate(map(len, blocks)), blocks, strict=True):
        cells[end - len(packed) : end, : packed.shape[1]] = packed
    return Sheet(name, cells, np.array(lines, int), separator)


def _check_shape(name: str, rows: int, columns: int) -> None:
    limits.check(rows, limits.ITEMS, f"rows in {name}")
    limits.check(columns, limits.COLUMNS, f"columns in {name}")
    limits.check(rows * columns, limits.CELLS, f"cells in {name}")
