"""Writes CSV that a spreadsheet will not run, and takes that protection off again."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ccjax.base.files import replacing

_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_NEEDS_QUOTES = re.compile(r"[;\t|\r]|^\s|\s$")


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
