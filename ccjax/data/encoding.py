"""Turns a table's columns into features, in a way that can be saved and applied to new rows."""

import collections
import dataclasses
import json
from collections.abc import Sequence

import numpy as np

from ccjax.data import values
from ccjax.data.columns import Column

_MAX_LEVELS = 100
_MAYBE_MISSING = ("none", "unknown", "missing")


@dataclasses.dataclass(frozen=True)
class ColumnEncoding:
    """How one column becomes features.

    Numbers, dates and durations get mean 0 and variance 1, with empty cells at the mean. A category
    gets a 0/1 feature per level, so that a mismatch weighs as much as a typical numeric difference.
    """

    name: str
    kind: str
    centre: float = 0.0
    scale: float = 1.0
    convention: int | None = None
    unit: str | None = ""  # None in version 1, whose numbers could also be durations.
    one_percent: float = 0.01
    levels: Sequence[str] = ()
    asked: str | None = None

    def apply(self, column: Column) -> np.ndarray:
        """(n, width) features."""
        if self.kind == "category":
            place = {values.level(text): at for at, text in enumerate(self.levels)}
            # A spelling of "no value" that is not a level of its own counts as a blank.
            blanks = {v for v in {*column.levels} if values.is_missing(v) or v in _MAYBE_MISSING}
            place = dict.fromkeys(blanks, place.get("", -1)) | place
            codes = np.array([place.get(level, -1) for level in column.levels])
            return codes[:, None] == np.arange(len(self.levels))
        if self.unit and (unit := column.unit(self.kind)) not in (self.unit, ""):
            column.refuse(column.cells != "", f"is in {unit}, but earlier rows were in {self.unit}")
        kind = self.kind
        if self.unit is None and column.kind == "duration":
            kind, column.asked = "duration", "hours"
        numbers = column.numbers(kind, self.convention, self.one_percent)
        return np.nan_to_num((numbers - self.centre) / self.scale)[:, None]


@dataclasses.dataclass(frozen=True)
class TableEncoding:
    """How a table's columns become features. Pass it to `load` to treat new rows alike."""

    columns: tuple[ColumnEncoding, ...]
    id_column: str | None = None
    version: int = 2
    text_columns: Sequence[str] = ()

    def to_json(self) -> str:
        """Text that `from_json` reads."""
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "TableEncoding":
        """The encoding that `to_json` wrote, in this or an earlier version."""
        saved = json.loads(text)
        for column in saved["columns"] if saved["version"] == 1 else ():
            mark, day_first = column.pop("decimal_mark"), column.pop("day_first")
            convention = {".": 0, ",": 1, False: 0, True: 1}.get(mark or day_first)
            column.update(convention=convention, unit=None, one_percent=1.0)
        return cls(**saved | {"columns": tuple(ColumnEncoding(**c) for c in saved["columns"])})


def fit_encoding(columns: Sequence[Column], separator: str, id_column: str | None) -> TableEncoding:
    """Learns the levels and the scaling of columns.

    A column that could be read two ways follows the others of its kind. Failing that, a separator
    other than the semicolon suggests a country that writes decimal points.
    """
    usual = {}
    for kind, otherwise in (("number", None if separator == ";" else 0), ("date", None)):
        settled = {column.convention(kind) for column in columns if column.kind == kind} - {None}
        usual[kind] = settled.pop() if len(settled) == 1 else None if settled else otherwise
    return TableEncoding(tuple(_fit(c, usual.get(c.kind)) for c in columns), id_column)


def _fit(column: Column, usual: int | None) -> ColumnEncoding:
    name, kind = column.name, column.kind
    if kind not in values.READERS:
        counts = collections.Counter(column.levels)
        levels = sorted(counts, key=lambda level: (-counts[level], level))
        if len(levels) > _MAX_LEVELS:
            column.notes.append(f"In {name}, only the {_MAX_LEVELS} commonest values count.")
        return ColumnEncoding(name, kind, levels=levels[:_MAX_LEVELS], asked=column.asked)
    convention = usual if (own := column.convention(kind)) is None else own
    one_percent = column.one_percent() if kind == "number" else 0.01
    numbers = column.numbers(kind, convention, one_percent)
    column.refuse(np.isnan(numbers).all(keepdims=True), f"is not a {kind}, nor is any other cell")
    # Measured from the smallest value and in units of the range, no square overflows.
    low, span = np.nanmin(numbers), (np.nanmax(numbers) - np.nanmin(numbers)) or 1.0
    unit = (numbers - low) / span
    centre, scale = float(low + span * np.nanmean(unit)), float(span * np.nanstd(unit) or 1.0)
    reading = (convention, column.unit(kind), one_percent)
    return ColumnEncoding(name, kind, centre, scale, *reading, asked=column.asked)
