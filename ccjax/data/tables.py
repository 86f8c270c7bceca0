"""Reads a table: which column is the id, which the label, and which are features."""

import collections
import dataclasses
import itertools
import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ccjax.base.errors import InputError
from ccjax.data import values
from ccjax.data.collection import Collection, digest, row_numbers
from ccjax.data.columns import TYPES, Column
from ccjax.data.encoding import TableEncoding, fit_encoding
from ccjax.data.layout import find_table
from ccjax.data.safe_csv import unescape
from ccjax.data.sheets import Sheet

logger = logging.getLogger(__name__)

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)")
_LABEL_NAME = re.compile(r"(?i)\s*label( \(\d+\))?\s*")
_COUNTER_NAME = re.compile(r"(?i)|#|unnamed: \d+|index|idx|n[or]\.?|(row|line)[ _]?(n\w*\.?)?")
_SERIAL_NAME = re.compile(r"(?i)(.*[\W_])?(n[or]\.?|num|number|serial|#)")
_MEASURE_NAME = re.compile(
    r"(?i)(.*[\W_])?(year|month|week|day|hour|minute|second|time|age|rank|level|dose|depth|size"
    r"|floor|grade|temp|temperature|distance|length|height|weight|score|count)s?([\W_].*)?"
)
_FEATURES = {"number": "numbers, scaled", "date": "dates, scaled", "duration": "durations, scaled"}
_FEATURES["category"] = "categories"
_GUESSED_USELESS = {"counter": "counts the rows", "key": "holds ids", "text": "names or codes"}
_ROLES = {
    **_FEATURES,
    "prose": "texts, for a sentence encoder",
    **{"id": "ids", "label": "true labels, never a feature", "ignored": "left out as asked"},
    **{role: f"left out, {reason}" for role, reason in _GUESSED_USELESS.items()},
    **{"empty": "left out, empty", "unknown": "left out, not a feature of the sorted table"},
}


def read_table(
    sheet: Sheet,
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    column_types: Mapping[str, str] | Sequence[str] = (),
    header_row: int | None = None,
    encoding: TableEncoding | None = None,
) -> Collection:
    """Reads a sheet as items, and logs how it took each column. See `load` for the arguments."""
    earlier = encoding.columns if encoding else ()
    types = {c.name: c.asked for c in earlier if c.asked} | _parse_types(column_types)
    known = ["id", "label", *(c.name for c in earlier)]
    known += filter(None, [id_column, label_column, *ignore_columns, *types])
    sheet = find_table(sheet, [name for name in known if not name.isdigit()], header_row, types)
    if not len(sheet.cells):
        raise InputError(f"{sheet.name} has no rows of data.")
    names = column_names(sheet.header or [str(at + 1) for at in range(sheet.cells.shape[1])])
    wanted = [c.name for c in earlier]
    if wanted and all(name.isdigit() and name not in names for name in wanted):
        names = [str(at + 1) for at in range(len(names))]  # The earlier table had no header.
    columns = [Column(sheet, at, name) for at, name in enumerate(names)]
    by_name = {key(c.name): c for key in (values.name_key, values.fold, str) for c in columns[::-1]}

    def find(name: str) -> Column:
        keys = (name, values.fold(name), values.name_key(name))
        if found := next((by_name[key] for key in keys if key in by_name), None):
            return found
        raise InputError(f"{sheet.name} has no column {name!r}, but: {_abridge(names, 30)}.")

    for name, word in types.items():
        find(name).asked = word
    roles = {find(name): "ignored" for name in ignore_columns}
    ids, label = (find(name) if name else None for name in (id_column, label_column))
    called_label = [c for c in columns if c is not ids and _LABEL_NAME.fullmatch(c.name)]
    if label is None and len(called_label) > 1:
        raise InputError(f"{sheet.name} has two columns called 'label'. Rename one.")
    if label := label or next(iter(called_label), None):
        roles[label] = "label"
    features = [find(c.name) for c in earlier]
    texts = [find(name) for name in encoding.text_columns] if encoding else []
    free = [c for c in columns if c not in roles and c not in features and not c.asked]
    if ids := ids or _guess_ids(free, encoding.id_column if encoding else None):
        roles[ids] = "id"
    counters = {c for c in columns if c not in (label, ids) and not c.asked and _counts_rows(c)}

    if encoding is None:
        roles |= {c: "counter" if c in counters else _role(c) for c in columns if c not in roles}
        if not _FEATURES.keys() & roles.values():
            # Evenly spaced values count the rows only if something else describes them.
            roles |= {
                c: "number" for c in counters & {*free} if not _COUNTER_NAME.fullmatch(c.name)
            }
        features = [column for column in columns if roles[column] in _FEATURES]
        # A first column of sentences that all differ names its rows, and describes them too.
        worded = [
            c
            for c in columns
            if roles[c] == "text"
            or (c is ids and not id_column and not _ID_NAME.fullmatch(c.name) and c.kind == "text")
        ]
        texts = [c for c in worded if c.asked or _is_prose(c, least_words=3 if features else 1)]
        encoding = fit_encoding(features, sheet.separator, ids.name if ids else None)
        encoding = dataclasses.replace(encoding, text_columns=[c.name for c in texts])
    roles |= dict.fromkeys(texts, "prose")
    roles |= {column: c.kind for column, c in zip(features, encoding.columns, strict=True)}
    blocks = [c.apply(column) for column, c in zip(features, encoding.columns, strict=True)]
    summary, notes = _describe(sheet, {column: roles.get(column, "unknown") for column in columns})
    if not features and not texts:
        raise InputError(
            f"{sheet.name} has no column of numbers, dates, categories or texts:{summary}"
        )
    logger.info("Read %s rows from %s.%s", f"{len(sheet.cells):,}", sheet.name, summary)

    shown = [at for at, column in enumerate(columns) if column is not label]
    unused = ({label, ids} | counters) - {*features, *texts}
    content = sorted((c for c in columns if c not in unused), key=lambda c: values.name_key(c.name))
    return Collection(
        ids=row_numbers(len(sheet.cells)) if ids is None else _read_ids(ids),
        fingerprints=fingerprints(
            [column.amounts() for column in content if column.kind == "number"],
            [column.levels for column in content if column.kind not in ("number", "empty")],
        ),
        features=np.concatenate(
            [np.empty((len(sheet.cells), 0)), *blocks], axis=1, dtype=np.float32
        ),
        texts=[[*map(unescape, column.cells.tolist())] for column in texts],
        classes=None if label is None else _read_classes(label),
        lasting_ids=ids is not None,
        header=[names[at] for at in shown],
        cells=sheet.cells if label is None else sheet.cells[:, shown],
        lines=sheet.lines,
        sheet=sheet,
        encoding=encoding,
        notes=notes,
    )


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct names: a repeated one gets its column's number."""
    names: dict[str, str] = {}
    for at, name in enumerate(header):
        name = f"{name} ({at + 1})" if values.fold(name) in names else name
        names[values.fold(name)] = name
    return list(names.values())


def fingerprints(numeric: Sequence[np.ndarray], textual: Sequence[Sequence[str]]) -> list[str]:
    """Digests of the rows of some columns, which outlast another format of the numbers."""
    numbers = np.reshape(numeric, (len(numeric), len([*numeric, *textual][0]))).T
    # Spreadsheets keep 15 digits, so the last bits of a number do not survive being saved.
    fraction, exponent = np.frexp(np.where(np.isfinite(numbers), numbers, np.pi))
    rounded = np.ldexp(np.round(fraction * 2**36), exponent - 36) + 0.0
    rows = zip(rounded, *textual, strict=True)
    return [digest(row.tobytes() + "\0".join(texts).encode()) for row, *texts in rows]


def _parse_types(given: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    types = given if isinstance(given, Mapping) else dict(t.rpartition("=")[::2] for t in given)
    for word in set(types.values()) - TYPES.keys():
        raise InputError(f"Write NAME=TYPE, where TYPE is one of {', '.join(TYPES)}; not {word!r}.")
    return dict(types)


def _guess_ids(columns: Sequence[Column], earlier: str | None) -> Column | None:
    """`id`, a name like `user_id`, or a first column of text, provided that its cells differ."""
    likely = [c for name in (earlier, "id") for c in columns if name in (c.name, c.name.lower())]
    likely += [column for column in columns if _ID_NAME.fullmatch(column.name)]
    # Lazily, since finding the kind of a column that never repeats takes long.
    tried = itertools.chain(likely, (column for column in columns[:1] if column.kind == "text"))
    return next((c for c in tried if len(set(c.cells.tolist()) - {""}) == len(c.cells)), None)


def _counts_rows(column: Column) -> bool:
    """Whether a column numbers the rows, perhaps before they were shuffled or filtered."""
    if column.kind != "number" or column.unit("number") or _MEASURE_NAME.fullmatch(column.name):
        return False
    numbers = column.amounts()
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps = np.diff(np.sort(numbers))
    if _COUNTER_NAME.fullmatch(column.name):
        return bool(steps.all())
    least = 5 if (np.diff(numbers) == 1).all() else 12
    is_count = numbers.min() in (0, 1) or _SERIAL_NAME.fullmatch(column.name)
    return bool(is_count and (steps == 1).all() and len(numbers) >= least)


def _is_prose(column: Column, least_words: int) -> bool:
    """Whether cells are made of words."""
    filled = [cell for cell in column.cells[:: 1 + len(column.cells) // 300].tolist() if cell]
    return bool(filled) and np.median([*map(values.count_words, filled)]) >= least_words


def _role(column: Column) -> str:
    if column.asked:
        return column.kind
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


def _describe(sheet: Sheet, roles: dict[Column, str]) -> tuple[str, list[str]]:
    """A line for each role, followed by the notes; and the notes alone, which say what is lost."""
    names = collections.defaultdict(list)
    for column, role in roles.items():
        names[role].append(column.name or "(no name)")
    lines = [f"{says}: {_abridge(names[role])}" for role, says in _ROLES.items() if names[role]]
    guesses = list(dict.fromkeys(note for column in roles for note in column.notes))
    notes = [*sheet.notes, *guesses[:8], *["More columns were read likewise."] * (len(guesses) > 8)]
    if gaps := sum(int((c.cells == "").sum()) for c in roles if roles[c] in values.READERS):
        lines.append(f"empty cells: {gaps:,}; a missing number counts as its column's mean")
    lost = [f"{_abridge(names[r])} ({why})" for r, why in _GUESSED_USELESS.items() if names[r]]
    remedy = [f"Left out: {'; '.join(lost)}. --column_types overrules that."] * bool(lost)
    return "".join(f"\n  {line}" for line in lines + notes), notes + remedy


def _abridge(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name if len(name) < 60 else name[:56] + "..." for name in names[:most]) + more
