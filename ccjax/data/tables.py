"""Reads a table: which column is the id, which the label, and which are features."""

import collections
import logging
import re
from collections.abc import Sequence

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.collection import Collection, digest, row_numbers
from ccjax.data.columns import Column, TableEncoding, fit_encoding
from ccjax.data.layout import find_table
from ccjax.data.sheets import Sheet, unescape

logger = logging.getLogger(__name__)

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i)|#|unnamed: \d+|index|idx|n[or]\.?|(row|line)[ _]?(n\w*\.?)?")
_FEATURE_KINDS = ("number", "date", "category")
_ROLE_NOTES = {
    "number": "numbers, scaled",
    "date": "dates, scaled",
    "category": "categories",
    "id": "ids",
    "label": "true labels, never a feature",
    "counter": "left out, counts the rows",
    "key": "left out, holds ids",
    "text": "left out, free text",
    "empty": "left out, empty",
    "ignored": "left out as asked",
    "unknown": "left out, not a feature of the sorted table",
}


def read_table(
    sheet: Sheet,
    id_column: str | None = None,
    label_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    encoding: TableEncoding | None = None,
) -> Collection:
    """Reads a sheet as items, and logs how it took each column. See `load` for the arguments."""
    known = ["id", "label", *(c.name for c in (encoding.columns if encoding else ()))]
    known += filter(None, [id_column, label_column, *ignore_columns])
    sheet, notes = find_table(sheet, [name for name in known if not values.is_value(name)])
    if not len(sheet.cells):
        raise InputError(f"{sheet.name} has no rows of data.")
    columns = [Column(sheet, at, name) for at, name in enumerate(_column_names(sheet))]

    roles = {_find(columns, name, sheet): "ignored" for name in ignore_columns}
    ids = _find(columns, id_column, sheet) if id_column else None
    label = _find(columns, label_column, sheet) if label_column else None
    if label is None:
        label = next((c for c in columns if c is not ids and values.fold(c.name) == "label"), None)
    if label is not None:
        roles[label] = "label"
    features = [_find(columns, c.name, sheet) for c in encoding.columns] if encoding else []
    if ids is None and encoding:
        ids = next((column for column in columns if column.name == encoding.id_column), None)
    if ids is None:
        ids = _guess_id_column([c for c in columns if c not in roles and c not in features])
    if ids is not None:
        roles[ids] = "id"
    counters = [c for c in columns if c not in (label, ids) and _counts_rows(c)]

    if encoding is None:
        free = [column for column in columns if column not in roles]
        roles |= {column: _role(column, counters) for column in free}
        if not any(role in _FEATURE_KINDS for role in roles.values()):
            # Evenly spaced values count the rows only if something else describes them.
            roles |= {c: "number" for c in counters if c in free and not _is_counter_name(c)}
        features = [column for column in columns if roles[column] in _FEATURE_KINDS]
        encoding = fit_encoding(features, sheet.separator, ids.name if ids else None)
    roles |= {column: c.kind for column, c in zip(features, encoding.columns, strict=True)}
    notes += _describe({column: roles.get(column, "unknown") for column in columns})
    summary = "".join(f"\n  {note}" for note in notes)
    if not features:
        raise InputError(f"{sheet.name} has no column of numbers, dates or categories:{summary}")

    blocks = [c.apply(column) for column, c in zip(features, encoding.columns, strict=True)]
    if empty := sum(int((column.cells == "").sum()) for column in features):
        summary += f"\n  empty cells: {empty:,}; an empty number counts as its column's mean"
    logger.info("Read %s rows from %s.%s", f"{len(sheet.cells):,}", sheet.name, summary)
    shown = [at for at, column in enumerate(columns) if column is not label]
    content = [c for c in columns if c not in (label, ids) and (c not in counters or c in features)]
    return Collection(
        ids=row_numbers(len(sheet.cells)) if ids is None else _read_ids(ids),
        fingerprints=_fingerprints(content),
        features=np.concatenate(blocks, axis=1, dtype=np.float32),
        classes=None if label is None else _read_classes(label),
        lasting_ids=ids is not None,
        header=[columns[at].name for at in shown],
        cells=sheet.cells[:, shown],
        encoding=encoding,
    )


def _column_names(sheet: Sheet) -> list[str]:
    """Distinct names: a repeated one gets its column's number."""
    if sheet.header is None:
        return [str(at + 1) for at in range(sheet.cells.shape[1])]
    names: dict[str, str] = {}
    for at, name in enumerate(sheet.header):
        if values.fold(name) in ("id", "label") and values.fold(name) in names:
            raise InputError(f"{sheet.name} has two columns called {name!r}. Rename one.")
        name = f"{name} ({at + 1})" if values.fold(name) in names else name
        names[values.fold(name)] = name
    return list(names.values())


def _find(columns: Sequence[Column], name: str, sheet: Sheet) -> Column:
    for key in (str, values.fold, values.name_key):
        if found := next((c for c in columns if key(c.name) == key(name)), None):
            return found
    listed = _abridge([column.name for column in columns], 30)
    raise InputError(f"{sheet.name} has no column {name!r}. Its columns are: {listed}.")


def _guess_id_column(columns: Sequence[Column]) -> Column | None:
    """`id`; else a name like `user_id`, or a first column of text, whose cells all differ."""
    if exact := next((column for column in columns if values.fold(column.name) == "id"), None):
        return exact
    likely = [column for column in columns if _ID_NAME.fullmatch(column.name)]
    likely += [column for column in columns[:1] if column.kind == "text"]
    return next((c for c in likely if len(set(c.cells.tolist()) - {""}) == len(c.cells)), None)


def _is_counter_name(column: Column) -> bool:
    return bool(_COUNTER_NAME.fullmatch(column.name))


def _counts_rows(column: Column) -> bool:
    """Whether a column numbers the rows, perhaps before they were shuffled or filtered."""
    if column.kind != "number":
        return False
    numbers = column.readings[:, 0]
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps = np.diff(np.sort(numbers))
    if _is_counter_name(column):
        return bool(steps.all())
    in_order = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    return bool((steps == 1).all()) and len(numbers) >= (5 if in_order else 12)


def _role(column: Column, counters: Sequence[Column]) -> str:
    if column in counters:
        return "counter"
    return "key" if _ID_NAME.fullmatch(column.name) else column.kind


def _read_ids(column: Column) -> list[str]:
    ids = [unescape(cell) for cell in column.cells.tolist()]
    if all(text.endswith(".0") for text in ids):
        ids = [values.plain_number(text) for text in ids]
    column.refuse(column.cells == "", "is empty, but every row needs an id")
    first_row = {text: row for row, text in reversed(list(enumerate(ids)))}
    repeats = np.array([first_row[text] != row for row, text in enumerate(ids)])
    column.refuse(repeats, "is also the id of an earlier row")
    return ids


def _read_classes(column: Column) -> np.ndarray | None:
    cells = column.cells.tolist()
    spelling = values.first_spellings(cells)
    return np.array([spelling[cell] for cell in cells]) if any(cells) else None


def _fingerprints(columns: Sequence[Column]) -> list[str]:
    """Digests of the rows' values, which outlast another order of columns or number format."""
    ordered = sorted(columns, key=lambda column: values.name_key(column.name))
    numeric = [c.readings[:, int(c.marks == ",")] for c in ordered if c.kind == "number"]
    textual = [c.folded for c in ordered if c.kind not in ("number", "empty")]
    numbers = np.reshape(numeric, (len(numeric), len(columns[0].cells))).T
    # Spreadsheets keep 15 digits, so the last bits of a number do not survive being saved.
    fraction, exponent = np.frexp(np.nan_to_num(numbers, nan=np.pi))
    rounded = np.ldexp(np.round(fraction * 2**36), exponent - 36) + 0.0
    return [
        digest(row.tobytes() + "\0".join(texts).encode())
        for row, *texts in zip(rounded, *textual, strict=True)
    ]


def _describe(roles: dict[Column, str]) -> list[str]:
    names = collections.defaultdict(list)
    for column, role in roles.items():
        names[role].append(column.name or "(no name)")
    return [f"{note}: {_abridge(names[role])}" for role, note in _ROLE_NOTES.items() if names[role]]


def _abridge(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
