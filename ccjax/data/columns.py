"""Turns a table's columns into features, in a way that can be saved and applied to new rows."""

import collections
import dataclasses
import functools
import json
from collections.abc import Sequence
from typing import Literal, NoReturn

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.sheets import Sheet

Kind = Literal["number", "date", "category", "text", "empty"]

_MAX_LEVELS = 100
_FEW_LEVELS = 12


class Column:
    """One column's cells, and what they hold."""

    def __init__(self, sheet: Sheet, position: int, name: str) -> None:
        self.name = name
        self.cells = np.strings.strip(sheet.cells[:, position])
        self._sheet = sheet

    @functools.cached_property
    def kind(self) -> Kind:
        """What the cells hold. A few stray words among numbers do not make them text."""
        if self._plain is not None:
            return "number"
        spellings, codes = self._distinct
        counts = np.bincount(codes) * [not values.is_missing(text) for text in spellings]
        total, distinct = counts.sum(), np.count_nonzero(counts)
        if not total:
            return "empty"

        def prevails(fits: list[bool]) -> bool:
            strays = counts[~np.array(fits)]
            if distinct <= _FEW_LEVELS and strays.max(initial=0) > 1:  # Such as 1, 2, 3, "more".
                return False
            return strays.sum() <= max(2, total // 10) and 2 * strays.sum() < total

        if not self._has_codes and prevails([found is not None for found in self._amounts]):
            return "number"
        if prevails([values.is_date(text) for text in spellings]):
            return "date"
        varied = distinct == total or distinct > max(total / 2, _FEW_LEVELS)
        return "text" if varied else "category"

    @functools.cached_property
    def folded(self) -> list[str]:
        """The cells without differences of typing, and empty where the value is missing."""
        spellings, codes = self._distinct
        plain = ["" if values.is_missing(text) else values.plain_number(text) for text in spellings]
        return [plain[code] for code in codes]

    @functools.cached_property
    def readings(self) -> np.ndarray:
        """(n, 2) numbers under a decimal point and under a decimal comma."""
        if self._plain is not None:
            numbers, mark = self._plain
            if not mark:
                return np.stack([numbers, numbers], axis=1)
            # One cell such as 0.5, in which the mark cannot be grouping thousands, settles it.
            marked = self.cells[np.strings.find(self.cells, mark) >= 0][:50].tolist()
            if any(
                found is None or np.isnan(found[:2]).any() for found in map(values.amount, marked)
            ):
                return np.where([mark == ".", mark == ","], numbers[:, None], np.nan)
        pairs = [found[:2] if found else (np.nan, np.nan) for found in self._amounts]
        return np.array(pairs)[self._distinct[1]]

    @functools.cached_property
    def marks(self) -> str:
        """The decimal marks under which every number here makes sense."""
        unread = np.isnan(self.readings)
        fits = ~(unread & ~unread.all(axis=1, keepdims=True)).any(axis=0)
        return "".join(mark for mark, fit in zip(".,", fits, strict=True) if fit)

    def numbers(self, usual_mark: str) -> np.ndarray:
        """(n,) values, NaN where missing. `usual_mark`, if known, settles cells like `1,234`."""
        point, comma = self.readings.T
        if not self.marks:
            self.refuse(np.isnan(point) & ~np.isnan(comma), "has another decimal mark than others")
        mark = self.marks if len(self.marks) == 1 else usual_mark
        differs = (point != comma) & ~np.isnan(point)
        # Where all cells differ they do so by one factor, which scaling removes.
        if not mark and differs.any() and not differs[~np.isnan(point)].all():
            self.refuse(differs, "may hold thousands or decimals; write it without grouping")
        result = comma if mark == "," else point
        self._refuse_unread(result, "is not a number")
        self.refuse(np.isinf(result), "is not a finite number")
        return result

    def day_first(self, usual: bool | None) -> bool:
        """Whether dates such as 01/02/2024 start with the day."""
        if len(self.date_orders) == 1:
            return next(iter(self.date_orders))
        if usual is None or not self.date_orders:
            self.refuse(
                np.array([values.depends_on_order(text) for text in self.folded]),
                "may start with the day or the month; write dates as 2024-01-31",
            )
        return bool(usual)

    @functools.cached_property
    def date_orders(self) -> set[bool]:
        """The values of "the day comes first" that fit all the dates here."""
        return values.date_orders(self._distinct[0])

    def days(self, day_first: bool) -> np.ndarray:
        """(n,) days since 1970, NaN where missing."""
        spellings, codes = self._distinct
        dates = [text if values.is_date(text) else "" for text in spellings]
        result = values.days(dates, day_first)[codes]
        self._refuse_unread(result, "is not a date")
        return result

    def refuse(self, rows: np.ndarray, complaint: str) -> None:
        """Raises an error about the first of the marked rows, if there is one."""
        if rows.any():
            self._fail(int(rows.argmax()), complaint)

    def _fail(self, row: int, complaint: str) -> NoReturn:
        raise InputError(
            f"{self._sheet.name}, row {self._sheet.lines[row]}, column {self.name!r}: "
            f"{self.cells[row][:80]!r} {complaint}. Correct the file, or leave the column out "
            "with --ignore_columns."
        )

    def _refuse_unread(self, numbers: np.ndarray, complaint: str) -> None:
        for row in np.flatnonzero(np.isnan(numbers) & (self.cells != "")).tolist():
            if not values.is_missing(values.fold(self.cells[row])):
                self._fail(row, complaint)

    @functools.cached_property
    def _plain(self) -> tuple[np.ndarray, str] | None:
        """The numbers and any decimal mark, if NumPy can read them all: the quick, usual case."""
        cells = np.where(self.cells == "", "nan", self.cells)
        found = [sign for sign in ".,_" if (np.strings.find(cells, sign) >= 0).any()]
        if found not in ([], ["."], [","]) or self._has_codes:
            return None
        try:
            numbers = (np.strings.replace(cells, ",", ".") if "," in found else cells).astype(float)
        except ValueError:
            return None
        return None if np.isnan(numbers).all() else (numbers, "".join(found))

    @functools.cached_property
    def _has_codes(self) -> bool:
        """Whether leading zeros show that digits are a name, such as a postcode."""
        padded = np.strings.startswith(self.cells, "0") & np.strings.isdigit(self.cells)
        return bool((np.strings.str_len(self.cells[padded]) > 2).any())

    @functools.cached_property
    def _distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct folded spellings, and each row's place among them."""
        places: dict[str, int] = {}
        cells = self.cells.tolist()
        place = {c: places.setdefault(values.fold(c), len(places)) for c in dict.fromkeys(cells)}
        return list(places), np.array([place[cell] for cell in cells])

    @functools.cached_property
    def _amounts(self) -> list[values.Amount | None]:
        """Each spelling's number. One in a unit other than the column's does not count."""
        found = [values.amount(text) for text in self._distinct[0]]
        units = collections.Counter(amount.unit for amount in found if amount)
        usual = max(units, key=units.__getitem__, default="")
        return [amount if amount and amount.unit in (usual, "") else None for amount in found]


@dataclasses.dataclass(frozen=True)
class ColumnEncoding:
    """How one column becomes features.

    Numbers and dates get mean 0 and variance 1, with empty cells at the mean. A category gets a
    0/1 feature per level, so that a mismatch weighs as much as a typical numeric difference.
    """

    name: str
    kind: Kind
    centre: float = 0.0
    scale: float = 1.0
    decimal_mark: str = ""
    day_first: bool | None = None
    levels: Sequence[str] = ()

    def parse(self, column: Column) -> np.ndarray:
        """(n,) unscaled values of a column of numbers or dates."""
        if self.kind == "date":
            return column.days(column.day_first(self.day_first))
        return column.numbers(self.decimal_mark)

    def apply(self, column: Column) -> np.ndarray:
        """(n, width) features."""
        if self.kind == "category":
            place = {level: at for at, level in enumerate(self.levels)}
            codes = np.array([place.get(text, -1) for text in column.folded])
            return codes[:, None] == np.arange(len(place))
        return np.nan_to_num((self.parse(column) - self.centre) / self.scale)[:, None]


@dataclasses.dataclass(frozen=True)
class TableEncoding:
    """How a table's columns become features. Pass it to `load` to treat new rows alike."""

    columns: tuple[ColumnEncoding, ...]
    id_column: str | None = None

    def to_json(self) -> str:
        """Text that `from_json` reads."""
        return json.dumps({"version": 1, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "TableEncoding":
        """The encoding that `to_json` wrote."""
        saved = json.loads(text)
        return cls(
            tuple(ColumnEncoding(**column) for column in saved["columns"]), saved["id_column"]
        )


def fit_encoding(columns: Sequence[Column], separator: str, id_column: str | None) -> TableEncoding:
    """Learns the scaling of columns of numbers, dates and categories.

    A column that could be read two ways follows the other columns. Failing that, a separator
    other than the semicolon suggests a country that writes decimal points.
    """
    marks = {column.marks for column in columns if column.kind == "number"} & {".", ","}
    mark = marks.pop() if len(marks) == 1 else "" if marks or separator == ";" else "."
    orders = {
        order
        for column in columns
        if column.kind == "date" and len(column.date_orders) == 1
        for order in column.date_orders
    }
    day_first = orders.pop() if len(orders) == 1 else None
    return TableEncoding(
        tuple(_fit_column(column, mark, day_first) for column in columns), id_column
    )


def _fit_column(column: Column, mark: str, day_first: bool | None) -> ColumnEncoding:
    if column.kind == "category":
        common = collections.Counter(sorted(column.folded)).most_common(_MAX_LEVELS)
        return ColumnEncoding(column.name, "category", levels=[level for level, _ in common])
    if column.kind == "date":
        day_first = next(iter(column.date_orders)) if len(column.date_orders) == 1 else day_first
        encoding = ColumnEncoding(column.name, "date", day_first=day_first)
    else:
        mark = column.marks if len(column.marks) == 1 else mark
        encoding = ColumnEncoding(column.name, "number", decimal_mark=mark)
    numbers = encoding.parse(column)
    # Measured from the smallest value and in units of the range, no square overflows.
    low, span = np.nanmin(numbers), (np.nanmax(numbers) - np.nanmin(numbers)) or 1.0
    unit = (numbers - low) / span
    centre, scale = low + span * np.nanmean(unit), span * np.nanstd(unit) or 1.0
    return dataclasses.replace(encoding, centre=float(centre), scale=float(scale))
