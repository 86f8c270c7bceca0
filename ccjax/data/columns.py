"""Decides what a table's column holds, and reads it in one way from top to bottom."""

import collections
import functools
import itertools
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.sheets import Sheet

# What a user may say that a column holds: its kind, and which of a cell's readings applies.
TYPES: dict[str, tuple[str, int | None]] = {
    **{kind: (kind, None) for kind in (*values.READERS, "category", "text")},
    **{"decimal_point": ("number", 0), "month_first": ("date", 0), "hours": ("duration", 0)},
    **{"decimal_comma": ("number", 1), "day_first": ("date", 1), "minutes": ("duration", 1)},
}
_DOUBTS = {
    "number": ("may hold thousands or decimals", "decimal_point or =decimal_comma"),
    "date": ("may start with the day or the month", "day_first or =month_first"),
}
_FEW_LEVELS = 12
_SAMPLE = 300


class Column:
    """One column's cells, and what they hold.

    Attributes:
      cells: (n,) text, as the table spells it.
      asked: The one of `TYPES` that the user gave it, if any.
      notes: What `numbers` had to guess.
    """

    def __init__(self, sheet: Sheet, position: int, name: str) -> None:
        self.name, self._sheet = name, sheet
        self.cells = np.strings.strip(sheet.cells[:, position])
        self.asked: str | None = None
        self.notes: list[str] = []
        typed: Any = getattr(sheet.typed, "iloc", sheet.typed)
        self._typed = None if typed is None else typed[:, position]
        self._read = functools.cache(self._read_all)
        self.convention = functools.cache(self._convention)
        self.numbers = functools.cache(self._numbers)

    @functools.cached_property
    def kind(self) -> str:
        """One of `values.READERS`, or `category`, `text` or `empty`."""
        if self.asked:
            return TYPES[self.asked][0]
        if self._typed is not None and self._typed.dtype.name.startswith(("categ", "dict", "bool")):
            return "category"
        if self._plain is not None:
            return "category" if _is_tick(np.fmax(*self._plain.T)) else "number"
        cells, codes = self._distinct
        folded = [values.fold(str(cell)) for cell in cells]
        filled = [at for at, text in enumerate(folded) if not values.is_missing(text)]
        if not filled:
            return "category" if len(cells) > 1 else "empty"
        counts = np.bincount(codes)[filled]
        sample = np.unique(np.linspace(0, len(filled) - 1, _SAMPLE).astype(int))
        fitting = {}
        for kind, reader in values.READERS.items():
            readings, _ = _in_one_unit(reader([cells[filled[at]] for at in sample]))
            strays = np.isnan(readings).all(axis=1)
            # A few words among many values are gaps, but among 1, 2 and 3 "more" is a level.
            is_level = len(filled) <= _FEW_LEVELS and np.median(counts) > 1
            is_level = is_level and counts[sample[strays]].max(initial=0) > 1
            is_few = strays.sum() <= max(2, len(sample) // 10) and strays.mean() < 0.5
            if is_few and not is_level and not (kind == "number" and self._has_codes):
                fitting[kind] = strays.sum()
                if not strays.any():
                    break
        if fitting:
            is_tick = len(filled) == 1 and len(cells) > 1
            return "category" if is_tick else min(fitting, key=fitting.__getitem__)
        levels = len({folded[at] for at in filled})
        is_varied = levels > max(counts.sum() / 2, _FEW_LEVELS) or levels == counts.sum() > 1
        return "text" if is_varied else "category"

    @functools.cached_property
    def levels(self) -> list[str]:
        """The cells without differences of typing."""
        cells = self.cells.tolist()
        plain = {cell: values.level(cell) for cell in set(cells)}
        return [plain[cell] for cell in cells]

    def _convention(self, kind: str) -> int | None:
        """Which of a cell's two readings applies, if the user or the other cells settle that."""
        if self.asked and TYPES[self.asked][1] is not None:
            return TYPES[self.asked][1]
        first, second = self._read(kind)[0].T
        if kind == "duration":
            # 59:59 beside 1:00:10 is in minutes, but 9:30 beside 10:15:20 in hours.
            short, full = abs(first[abs(first) > abs(second)]), abs(first[first == second])
            return int(short.max() > (2 * full.max(initial=0) or 24)) if len(short) else None
        only = [(np.isnan(b) & ~np.isnan(a)).sum() for a, b in ((first, second), (second, first))]
        return int(np.argmax(only)) if any(only) else None

    def unit(self, kind: str) -> str:
        """The commonest unit or currency."""
        return self._read(kind)[1]

    def one_percent(self) -> float:
        """What `1%` stands for: 0.01, unless its neighbours are plainly 45 for 45%."""
        readings, unit, has_unit = self._read("number")
        sizes = abs(np.fmax(*readings.T))
        bare = sizes[~has_unit & ~np.isnan(sizes)]
        if unit != "%" or bare.max(initial=0) <= 1:
            return 0.01
        return 1.0 if np.median(bare) > np.median(sizes[has_unit]) / 10 else 0.01

    def amounts(self) -> np.ndarray:
        """(n,) numbers as far as the column alone tells, NaN where a cell holds none."""
        return self._read("number")[0][:, self.convention("number") or 0]

    def _numbers(self, kind: str, usual: int | None, one_percent: float) -> np.ndarray:
        """(n,) values, NaN where missing. The `usual` convention settles cells like `1,234`."""
        readings, unit, has_unit = self._read(kind)
        convention = usual if (own := self.convention(kind)) is None else own
        is_read = ~np.isnan(readings).all(axis=1)
        differs = is_read & (readings[:, 0] != readings[:, 1])
        result = readings[:, convention or 0] * np.where(has_unit & (unit == "%"), one_percent, 1)
        # Where all numbers differ they do so by one factor, which scaling removes.
        if convention is None and kind in _DOUBTS and (kind == "date" or any(is_read & ~differs)):
            self.refuse(differs, *_DOUBTS[kind])
        if kind == "duration" and differs.any() and not self.asked:
            cell, minutes = self.cells[differs.argmax()], 60 * result[differs.argmax()]
            self.notes.append(f"In {self.name}, {cell} is read as {minutes:.4g} minutes.")
        if not self.asked:
            mark = "order of day and month" if kind == "date" else "decimal mark"
            self.refuse(is_read & np.isnan(result), f"has another {mark} than others", "category")
            self.refuse(np.isinf(result), "is not a finite number", f"{kind} to take it as missing")
        initials = self.cells.astype("U1") if self._plain is None else ""
        if (bounds := is_read & np.isin(initials, list("<>≤≥"))).any():
            bound = self.cells[bounds.argmax()]
            self.notes.append(f"In {self.name}, a bound such as {bound} counts as its number.")
        if len(gaps := np.flatnonzero(~np.isfinite(result) & (self.cells != ""))):
            common = collections.Counter(self.cells[gaps].tolist()).most_common(5)
            listed = ", ".join(f"{word[:30]} ({count:,})" for word, count in common)
            row = self._sheet.lines[gaps[0]]
            self.notes.append(f"In {self.name}, from row {row}, these count as missing: {listed}.")
        return np.where(np.isfinite(result), result, np.nan)

    def refuse(self, rows: np.ndarray, complaint: str, remedy: str = "") -> None:
        """Raises an error about the first of the marked rows, if there is one."""
        if rows.any():
            row = rows.argmax()
            raise InputError(
                f"{self._sheet.name}, row {self._sheet.lines[row]}, column {self.name!r}: "
                f"{self.cells[row][:80]!r} {complaint}. Correct the file"
                + (f", or pass --column_types {self.name!r}={remedy}." if remedy else ".")
            )

    def _read_all(self, kind: str) -> tuple[np.ndarray, str, np.ndarray]:
        """(n, 2) readings, the column's unit, and (n,) whether a cell names it."""
        if kind == "number" and self._plain is not None:
            return self._plain, "", np.zeros(len(self.cells), bool)
        cells, codes = self._distinct
        found = values.READERS[kind](cells)
        readings, unit = _in_one_unit(found)
        return readings[codes], unit, np.array([bool(unit) and r[2] == unit for r in found])[codes]

    @functools.cached_property
    def _plain(self) -> np.ndarray | None:
        """(n, 2) readings, if the cells are bare numbers: the quick, usual case."""
        if self._typed is not None and self._typed.dtype.kind not in "fiu":
            return None
        if self._typed is not None:
            numbers, fits = self._typed.to_numpy(float, na_value=np.nan), [True, True]
        else:
            # NumPy takes longer to search a column of text than Python does to read it.
            cells = self.cells.tolist()
            marks = "".join(filter("".join(cells).__contains__, ".,_"))
            pointed = [cell.replace(",", ".") for cell in cells] if marks == "," else cells
            try:
                numbers = np.array([float(cell) if cell else np.nan for cell in pointed])
            except ValueError:
                return None
            # One cell such as 0.5, in which the mark cannot be grouping thousands, settles it.
            marked = itertools.islice((cell for cell in cells if marks in cell), 50)
            is_settled = not marks or any(np.isnan(values.amount(c)[:2]).any() for c in marked)
            if "_" in marks or not is_settled or self._has_codes:
                return None
            fits = [marks != ",", marks != "."]
        return None if np.isnan(numbers).all() else np.where(fits, numbers[:, None], np.nan)

    @functools.cached_property
    def _has_codes(self) -> bool:
        """Whether leading zeros show that digits are a name, such as a postcode."""
        padded = np.strings.startswith(self.cells, "0") & np.strings.isdigit(self.cells)
        return bool((np.strings.str_len(self.cells[padded]) > 2).any())

    @functools.cached_property
    def _distinct(self) -> tuple[list[Any], np.ndarray]:
        """The distinct cells, each of the type that the source gave it, and every row's place."""
        cells = self.cells.tolist()
        if self._typed is not None:
            pairs = zip((getattr(c, "start_time", c) for c in self._typed), cells, strict=True)
            cells = [own if text and values.is_typed(own) else text for own, text in pairs]
        places: dict[Any, int] = {}
        codes = [places.setdefault(cell, len(places)) for cell in cells]
        return list(places), np.array(codes)


def _is_tick(numbers: np.ndarray) -> bool:
    """Whether all that a column says is which cells are filled."""
    return bool(np.isnan(numbers).any() and np.nanmin(numbers) == np.nanmax(numbers))


def _in_one_unit(found: list[values.Reading]) -> tuple[np.ndarray, str]:
    """(m, 2) readings and their commonest unit. One in another unit is not read."""
    units = collections.Counter(unit for *_, unit in found if unit)
    usual = max(units, key=units.__getitem__, default="")
    return np.array([r[:2] if r[2] in (usual, "") else (np.nan, np.nan) for r in found]), usual
