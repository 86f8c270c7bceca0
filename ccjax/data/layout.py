"""Finds the table in a sheet: below titles, above totals, with or without a header."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.sheets import Sheet

_TOP_ROWS = 40
_SAMPLED_COLUMNS = 200
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt")
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£]")


def find_table(sheet: Sheet, known_names: Iterable[str] = ()) -> tuple[Sheet, list[str]]:
    """Separates the header and the data rows from whatever surrounds them.

    Args:
      sheet: All of a file's rows.
      known_names: Names that mark a row as the header.

    Returns:
      The data rows, whose `header` is None if there is none, and notes on what was left out.
    """
    if sheet.header is not None or not len(sheet.cells):
        return sheet, []
    cells = np.strings.strip(sheet.cells)
    header_row, start = _find_header(cells, sheet.lines, known_names)
    keep = np.arange(len(cells)) >= start
    keep[_find_end(cells, sheet.lines, start) :] = False
    header = np.zeros_like(cells[0]) if header_row is None else cells[header_row]
    if header_row is not None:
        keep &= (cells != header).any(axis=1)  # Files joined end to end repeat their header.
        _refuse_overflow(sheet, header, (cells != "") & keep[:, None])
    elif start and sheet.separator == "," and cells.shape[1] == 2 and _are_digits(cells[keep]):
        raise InputError(
            f"{sheet.name} may hold one column with decimal commas, or two columns without names. "
            "Write decimal points, or name both columns."
        )
    used = (header != "") | (cells[keep] != "").any(axis=0)

    skipped = [str(sheet.lines[row]) for row in np.flatnonzero(~keep) if row != header_row]
    notes = [f"not data, so skipped: row {', '.join(skipped[:12])}"] if skipped else []
    if header_row is None:
        notes.append("no header, so the columns are numbered from 1")
    names = None if header_row is None else header[used].tolist()
    rows = sheet.cells[keep][:, used]
    return dataclasses.replace(sheet, cells=rows, lines=sheet.lines[keep], header=names), notes


def _find_header(
    cells: np.ndarray, lines: np.ndarray, known_names: Iterable[str]
) -> tuple[int | None, int]:
    """The header's row, if any, and the first row of data."""
    known = {values.name_key(name) for name in known_names}
    shown = [*range(min(cells.shape[1] - 1, _SAMPLED_COLUMNS)), -1]
    rows = [[values.fold(cell) for cell in row] for row in cells[: 3 * _TOP_ROWS, shown].tolist()]
    filled = np.array([[not values.is_missing(cell) for cell in row] for row in rows])
    valued = np.array([[values.is_value(cell) for cell in row] for row in rows])
    body = slice(min(len(rows) // 2, _TOP_ROWS), None)
    typed = 2 * valued[body].sum(axis=0) > filled[body].sum(axis=0)
    width = filled[body].any(axis=0).sum()
    words = (filled & ~valued)[:, typed].sum(axis=1)
    wordy = words > valued[:, typed].sum(axis=1)
    full = 2 * filled.sum(axis=1) > width
    top = range(min(len(rows), _TOP_ROWS))

    def is_named(row: int) -> bool:
        return bool(full[row]) and any(values.name_key(cell) in known for cell in rows[row])

    def merit(row: int) -> tuple[int, bool, bool, int]:
        after_gap = row > 0 and lines[row] > lines[row - 1] + 1
        return len(set(rows[row]) - {""}), is_named(row), after_gap, -row

    # A header lies above the first row that is plainly data, or is that row.
    first = next((row for row in top if full[row] and not wordy[row]), top[-1])
    above = [row for row in range(first + 1) if full[row] and wordy[row]]
    named = [row for row in top[: first + 6] if is_named(row)]
    if above or named:
        header = max(above + named[:1], key=merit)
    elif _is_numbered_header([cell for cell, t in zip(rows[first], typed, strict=True) if t]) or (
        not typed.any() and not _recurs(rows, first)
    ):
        header = first
    else:
        return None, next((row for row in top if valued[row].any() or full[row]), 0)

    below = header + 1
    has_units = below < len(rows) - 1 and not valued[below].any() and wordy[below]
    if has_units and (words[below] > 1 or any(map(_UNIT.fullmatch, rows[below]))):
        return header, below + 1
    return header, below


def _are_digits(cells: np.ndarray) -> bool:
    return bool(np.strings.isdigit(np.strings.lstrip(cells[cells != ""], "-")).all())


def _is_numbered_header(cells: list[str]) -> bool:
    """Whether cells are the 0, 1, 2 that pandas writes, or a run of years."""
    if len(cells) < 3 or not re.fullmatch(r"0|(19|20)\d\d", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _recurs(rows: list[list[str]], row: int) -> bool:
    """Whether most of a row's cells come again further down their columns."""
    later = [other for other in rows[row + 1 :] if other != rows[row]]
    again = [any(other[at] == cell for other in later) for at, cell in enumerate(rows[row]) if cell]
    return 2 * sum(again) >= len(again)


def _find_end(cells: np.ndarray, lines: np.ndarray, start: int) -> int:
    """Where the data stop and totals or footnotes begin."""
    end = len(cells)
    while end > start + 1:
        row = [values.fold(cell) for cell in cells[end - 1].tolist() if cell]
        lone_text = len(row) == 1 and cells[end - 1, 0] != "" and not values.is_value(row[0])
        set_apart = lines[end - 1] > lines[end - 2] + 1 or row[0].startswith(("#", "`", "*"))
        is_total = _TOTAL.fullmatch(row[0]) and all(map(values.is_value, row[1:]))
        if is_total:  # Unless "total" is just one of that column's values.
            column = cells[start:end, np.argmax(cells[end - 1] != "")]
            is_total = (column == column[-1]).sum() == 1
        if not (is_total or (lone_text and set_apart and cells.shape[1] > 1)):
            break
        end -= 1
    return end


def _refuse_overflow(sheet: Sheet, header: np.ndarray, filled: np.ndarray) -> None:
    """A separator inside an unquoted cell pushes the rest of its row into the wrong columns."""
    overflowing = filled[:, np.flatnonzero(header != "")[-1] + 1 :].any(axis=1)
    if sheet.separator and overflowing.any():
        raise InputError(
            f"{sheet.name}, row {sheet.lines[overflowing.argmax()]} has more cells than the header "
            f"has names. Name every column, and put quotes around cells that hold "
            f"{sheet.separator!r}."
        )
