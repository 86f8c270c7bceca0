"""Between files and grids of text: CSV, TSV, spreadsheets and Parquet in, safe CSV out."""

import csv
import dataclasses
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base import limits
from ccjax.base.errors import InputError
from ccjax.base.files import replacing

TEXT = np.dtypes.StringDType()
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)

_BLOCK = 500
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_SPACED_NUMBERS = re.compile(r" *[-+.\deE]+( +[-+.\deE]+)+ *")  # As numpy.savetxt writes them.
_NEEDS_QUOTES = re.compile(r"[;\t|\r]|^\s|\s$")


@dataclasses.dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty.

    Attributes:
      name: What messages call the file.
      cells: (rows, columns) text, with short rows padded.
      lines: (rows,) each row's number as a spreadsheet shows it.
      separator: What separated the cells, if the file was text.
      header: The columns' names, if the format stores them apart from the rows.
    """

    name: str
    cells: np.ndarray
    lines: np.ndarray
    separator: str = ""
    header: list[str] | None = None


def read_sheet(path: Path) -> Sheet:
    """Reads a table file of any supported format, without interpreting its cells."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    limits.check(path.stat().st_size, limits.TABLE_BYTES, f"bytes in {path.name}")
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path)
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path)
    return _read_text(path)


def frame_sheet(frame: Any, name: str) -> Sheet:
    """The cells of a pandas DataFrame. An index that has a name or holds text is a column."""
    if frame.index.name is not None or frame.index.dtype.kind == "O":
        frame = frame.reset_index(names=frame.index.name or "id", allow_duplicates=True)
    header, columns = [], []
    for title, column in frame.items():
        if len(column) and isinstance(column.iloc[0], np.ndarray | list):
            raise InputError(
                f"Column {title!r} of {name} holds lists. To sort embeddings, save them with "
                "numpy.savez(path, X=embeddings, ids=ids)."
            )
        header.append(str(title))
        columns.append(np.where(column.isna(), "", column.astype(str).to_numpy(object)))
    cells = np.array(columns, TEXT).T.reshape(frame.shape)
    return Sheet(name, cells, np.arange(len(cells)) + 1, header=header)


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes UTF-8 CSV in one step, so that a failure leaves the old file.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `unescape`,
    and so every reader here, takes off again.
    """
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        plain = csv.writer(file, lineterminator="\n")
        quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in itertools.chain([header], rows):
            cells = [_escape(cell) if isinstance(cell, str) else cell for cell in row]
            fragile = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
            (quoted if fragile else plain).writerow(cells)


def unescape(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _read_text(path: Path) -> Sheet:
    import chardet

    content = path.read_bytes()
    n_rows = max(content.count(b"\n"), content.count(b"\r")) - 1
    limits.check(n_rows, limits.ITEMS, f"rows in {path.name}")
    encoding = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(f"{path.name} is not a text file. Is its extension right?")
    try:
        stream = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
        separator = _find_separator(stream.read(200_000))
        n_cells = n_rows + content.count(separator.encode())
        limits.check(n_cells, limits.CELLS, f"cells in {path.name}")
        stream.seek(0)
        rows = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        return _gather(path.name, rows, separator)
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} mixes text encodings. Save it as UTF-8.") from error
    except csv.Error as error:
        raise InputError(
            f"{path.name}, line {rows.line_num}: {error}. Is a quotation mark left open?"
        ) from error


def _find_separator(text: str) -> str:
    import clevercsv

    lines = [line[:2000] for line in text.replace("\0", "").splitlines()[:60] if line]
    if lines and _SPACED_NUMBERS.fullmatch(lines[-1]):
        return " "
    dialect = clevercsv.Sniffer().sniff("\n".join(lines), ",;\t|") if lines else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _read_workbook(path: Path) -> Sheet:
    import python_calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            limits.check(size, limits.TABLE_BYTES, f"unpacked bytes in {path.name}")
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            visible = python_calamine.SheetVisibleEnum.Visible
            tabs = [tab.name for tab in book.sheets_metadata if tab.visible == visible]
            # Cover notes and summaries are smaller than the data that they describe.
            read = (book.get_sheet_by_name(tab, load_merged_cells=False) for tab in tabs)
            tab = max(read, key=lambda tab: tab.height * tab.width)
            name = path.name if len(tabs) == 1 else f"{path.name} (sheet {tab.name!r})"
            limits.check(tab.height * tab.width, limits.CELLS, f"cells in {name}")
            rows = tab.to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be read as a spreadsheet: {error}") from error
    return _gather(name, ([_spell(value) for value in row] for row in rows))


def _spell(value: Any) -> str:
    """A workbook stores the id 12 as 12.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        _check_shape(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return frame_sheet(file.read().to_pandas(integer_object_nulls=True), path.name)
    except pyarrow.ArrowException as error:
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
