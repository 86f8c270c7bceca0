"""Finds the table in a sheet: below titles, above totals, with or without a header."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.sheets import Sheet

_TOP_ROWS = 40
_SAMPLED_COLUMNS = 200
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt")
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£]")


def find_table(
    sheet: Sheet, known_names: Iterable[str], header_row: int | None, as_written: Container[str]
) -> Sheet:
    """The data rows, with their `header` if there is one, and `notes` on what was left out.

    Args:
      sheet: All of a file's rows.
      known_names: Names that mark a row as the header.
      header_row: The header's line, or 0 for none, if the user has said so.
      as_written: The columns whose blanks are only blanks.
    """
    if sheet.header is not None or not len(sheet.cells):
        return sheet
    cells, lines = np.strings.strip(sheet.cells), sheet.lines
    if header_row and header_row not in lines:
        raise InputError(f"Row {header_row} of {sheet.name} is empty, so it is not the header.")
    if header_row is None:
        heads, start = _Top(cells, lines).find_header(known_names)
    else:
        heads, start = (
            np.flatnonzero(lines == header_row).tolist(),
            int((lines <= header_row).sum()),
        )
    keep = np.arange(len(cells)) >= start
    keep[_find_end(cells, lines, start) :] = False
    header = np.zeros_like(cells[0])
    for row in heads:
        header = np.where(header == "", cells[row], header)
        # Files joined end to end repeat their header.
        alike = np.flatnonzero(cells[:, 0] == cells[row, 0])
        keep[alike[(cells[alike] == cells[row]).all(axis=1)]] = False
    filled = (cells != "") & keep[:, None]
    if heads:
        _refuse_overflow(sheet, header, filled)
    elif start and sheet.separator == "," and cells.shape[1] == 2 and _are_digits(cells[keep]):
        raise InputError(
            f"{sheet.name} may hold one column with decimal commas, or two columns without names. "
            "Write decimal points, or name both columns."
        )
    used = (header != "") | filled.any(axis=0)

    skipped = [str(lines[row]) for row in np.flatnonzero(~keep) if row not in heads[:1]]
    notes = [f"Not data, so skipped: row {', '.join(skipped[:12])}."] * bool(skipped)
    if header_row is None and not heads:
        notes.append("No header was found, so the columns are numbered; --header_row names one.")
    grids = [grid[keep] for grid in (sheet.cells, sheet.typed) if grid is not None]
    for (top, left), (bottom, right) in sheet.merged:
        first, end = np.searchsorted(lines[keep], [top + 1, bottom + 2])
        for grid in grids if first < end else ():
            grid[first:end, left : right + 1] = grid[first, left : left + 1]
    for at in np.flatnonzero(used)[:-1]:
        if header[at] in as_written or (starts := _group_starts(grids[0][:, at])) is None:
            break
        notes.append(f"In {header[at] or 'the first column'}, a blank repeats the cell above.")
        for grid in grids:
            grid[:, at] = grid[starts, at]
    grids = grids if used.all() else [grid[:, used] for grid in grids]
    shown, typed = grids[0], None if sheet.typed is None else grids[1]
    names, notes = header[used].tolist() if heads else None, [*sheet.notes, *notes]
    return Sheet(sheet.name, shown, lines[keep], sheet.separator, names, typed, notes=notes)


class _Top:
    """The first rows of a sheet. A header is a row whose cells are unlike those below them."""

    def __init__(self, cells: np.ndarray, lines: np.ndarray) -> None:
        shown = [*range(min(cells.shape[1] - 1, _SAMPLED_COLUMNS)), -1]
        rows = [list(map(values.fold, row)) for row in cells[: 3 * _TOP_ROWS, shown].tolist()]
        self.rows, self.lines = np.array(rows, object), lines
        self._first_column, self._is_narrow = (
            cells[: len(rows), 0].tolist(),
            not (cells[: len(rows), 1:] != "").any(),
        )
        self.shapes = np.array([list(map(values.shape, row)) for row in rows])
        self.filled, self.words = self.shapes != "", self.shapes == "word"
        self.valued = self.filled & ~self.words
        body = slice(min(len(rows) // 2, _TOP_ROWS), None)
        self.typed = 2 * self.valued[body].sum(axis=0) > self.filled[body].sum(axis=0)
        self.full = 2 * (self.rows != "").sum(axis=1) > self.filled[body].any(axis=0).sum()

    def find_header(self, known_names: Iterable[str]) -> tuple[list[int], int]:
        """The header's rows, the main one first, and the first row of data."""
        known, top = set(map(values.name_key, known_names)), range(min(len(self.rows), _TOP_ROWS))
        wordy = self.words[:, self.typed].sum(axis=1) > self.valued[:, self.typed].sum(axis=1)
        # The first row that is not mostly words above values is data, or else names the columns.
        first = next((row for row in top if self.full[row] and not wordy[row]), top[-1])
        heads = [row for row in top[: first + 1] if self.full[row] and wordy[row]]
        if not self.typed.any():
            is_header = 2 * self._recurs(first).sum() < self.filled[first].sum()
            is_header = is_header and not self._is_sentence(first)
        else:
            is_named = first - 1 in heads and self.words[first - 1, self.typed].mean() > 0.6
            is_header = not (is_named and self._follows(first)) and self._names_by_values(first)
        named = [r for r in top[: first + 6] if known & set(map(values.name_key, self.rows[r]))]
        heads += [first] * bool(is_header) + [row for row in named if self.full[row]][:1]
        if not heads:
            return [], next((r for r in top if self.valued[r].any() or self.full[r]), 0)

        def merit(row: int) -> tuple[int, bool, bool, int]:
            after_gap = row > 0 and not self._follows(row)
            return len(set(self.rows[row]) - {""}), row in named, after_gap, -row

        heads = [main := max(heads, key=merit)]
        while len(heads) < 4 and heads[-1] + 2 < len(self.rows) and self._explains(heads[-1] + 1):
            heads.append(heads[-1] + 1)
        has_groups = self.words[main - 1].sum() > 1 + self.valued[main - 1].sum()
        return heads + [main - 1] * bool(self._follows(main) and has_groups), heads[-1] + 1

    def _follows(self, row: int) -> bool:
        return row > 0 and self.lines[row] == self.lines[row - 1] + 1

    def _recurs(self, row: int) -> np.ndarray:
        """Which of a row's cells come again further down their columns."""
        below = self.rows[row + 1 :]
        others = below[(below != self.rows[row]).any(axis=1)]
        # Copies of the whole row are headers of joined files, unless other rows recur no more.
        n_copies, counts = len(below) - len(others), Counter(map(tuple, others.tolist())).values()
        is_usual = n_copies > 1 and 1 < np.median([*counts] or [2]) <= 2 * n_copies
        return ((below if is_usual else others) == self.rows[row]).any(axis=0) & self.filled[row]

    def _is_sentence(self, row: int) -> bool:
        """Whether the only column holds sentences, and this row is one like the others."""
        first, *below = self._first_column[row:]
        lengths = [values.count_words(cell) for cell in below]
        if not self._is_narrow or not below or np.median(lengths) < 3:
            return False
        # A survey's question heads answers that are no questions.
        if (
            first.endswith(("?", ":"))
            and len(below) >= 10
            and first[-1] not in {c[-1:] for c in below}
        ):
            return False
        least = np.clip(np.quantile(lengths, 0.1), 3, 5)
        return first.endswith((".", "!", "?")) or bool(values.count_words(first) >= least)

    @np.errstate(invalid="ignore", over="ignore")
    def _names_by_values(self, row: int) -> bool:
        """Whether a row names its columns by years, dates, wavelengths or 0, 1, 2."""
        at = self.typed & self.filled[row]
        shapes, named = self.shapes[row:, at], self.valued[row, at]
        sizes = np.array([[values.amount(c)[0] for c in cells] for cells in self.rows[row:, at]])
        steps = np.diff(sizes[:, named])
        is_ordered: Any = ~(steps <= 0).any(axis=1) | ~(steps >= 0).any(axis=1)
        is_calendar = np.isin(shapes[:, named], ("year", "date")).all(axis=1)
        counts_up = (steps == 1).all(axis=1) & (sizes[:, named] < 2).any(axis=1)
        is_series = is_ordered & (is_calendar | counts_up & (named.sum() > 2))
        if len(shapes) < 2 or not named.any() or not is_ordered[0]:
            return False
        if is_series[0] and is_series[1:].mean() <= (0.5 if named.sum() > 1 else 0.1):
            return True
        low, high = np.fmin.reduce(sizes[1:]), np.fmax.reduce(sizes[1:])
        is_far = (abs(sizes[0] - (low + high) / 2) > 1.5 * (high - low)) & (len(sizes) > 5)
        is_rare = 4 * (shapes[1:] == shapes[0]).sum(axis=0) < (shapes[1:] != "").sum(axis=0)
        return at.sum() > 1 and (is_far | is_rare).mean() > 0.7

    def _explains(self, row: int) -> bool:
        """Whether a row below the header holds units or a survey's further names, and no data."""
        below = self.rows[row + 1 :].T.tolist()
        repeats = [len(below[0]) >= 4 * len(set(column)) for column in below]
        regular = self.words[row] & (self.typed | repeats)
        unlike = regular & ~self._recurs(row)
        has_unit = any(map(_UNIT.fullmatch, self.rows[row, self.typed]))
        lacks_id = not self.filled[row, 0] and self.filled[row + 1 :, 0].all()
        is_odd = 2 * unlike.sum() > regular.sum() and (unlike.sum() > 1 or lacks_id)
        return not self.valued[row, self.typed].any() and bool(is_odd or has_unit)


def _group_starts(cells: np.ndarray) -> np.ndarray | None:
    """Each row's first row, if a column names a group of rows once and leaves the rest blank."""
    starts = np.flatnonzero(cells != "")
    if not 1 < len(starts) <= len(cells) / 2 or starts[0]:
        return None
    shapes = {values.shape(values.fold(cell)) for cell in cells[starts[:_TOP_ROWS]].tolist()}
    if (cells[starts[1:]] == cells[starts[:-1]]).any() or shapes - {"word", "year", "date"}:
        return None
    return np.repeat(starts, np.diff([*starts, len(cells)]))


def _are_digits(cells: np.ndarray) -> bool:
    return bool(np.strings.isdigit(np.strings.lstrip(cells[cells != ""], "-")).all())


def _find_end(cells: np.ndarray, lines: np.ndarray, start: int) -> int:
    """Where the data stop and totals or footnotes begin."""
    end = len(cells)
    while end > start + 1:
        row = [values.fold(cell) for cell in cells[end - 1].tolist() if cell] or [""]
        lone_text = (
            len(row) == 1 and cells[end - 1, 0] != "" and values.shape(row[0]) in ("word", "")
        )
        set_apart = lines[end - 1] > lines[end - 2] + 1 or row[0].startswith(("#", "`", "*"))
        is_total = _TOTAL.fullmatch(row[0]) and "word" not in map(values.shape, row[1:])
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
