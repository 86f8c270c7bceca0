"""The fingerprints that version 0.1.0 gave a table's rows. Stored work depends on every detail."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

import numpy as np

from ccjax.data import TableEncoding, values
from ccjax.data.tables import column_names, fingerprints

_MISSING = {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "?", "-", "--", "."}
_MISSING |= {"\u2013", "\u2014", "missing", "unknown", "#n/a", "#div/0!", "#value!", "#ref!"}
_MISSING |= {"#num!", "#name?", "#null!"}
_AMOUNT = re.compile(
    r"([-+(]?)[$€£¥₹]? ?(-?)([.,]?\d(?:[\d.,' ]*\d)?\.?)(e[-+]?\d+)?"
    r"(?: ?(?:[%$€£¥₹]|°?[^\W\d_]{1,5}[23]?(?:/[^\W\d_]{1,3}[23]?)?|°))?([-)]?)"
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_TOP_ROWS, _SAMPLE, _MOST_TRIES = 40, 30, 5000


class _Column:
    """Cells that entered a fingerprint as a `number`, as `text`, or not at all."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells

    @functools.cached_property
    def text(self) -> list[str]:
        folded = map(values.fold, self.cells)
        return ["" if cell in _MISSING else values.plain_number(cell) for cell in folded]

    @functools.cached_property
    def number(self) -> np.ndarray:
        point, comma = np.array([_amount(values.fold(cell)) for cell in self.cells]).T
        return comma if (np.isnan(point) & ~np.isnan(comma)).any() else point

    def likely_uses(self) -> tuple[str, ...]:
        """How a column that was no feature counted, the likeliest first."""
        n_filled, numbers = sum(map(bool, self.text)), np.sort(self.number[~np.isnan(self.number)])
        if n_filled - len(numbers) > min(max(2, n_filled // 10), (n_filled - 1) // 2):
            return ("text", "", "number") if n_filled else ("", "text")
        counts_rows = (np.diff(numbers) == 1).all()
        return ("", "number", "text") if counts_rows else ("number", "", "text")


def text_encoding(path: Path) -> str | None:
    """The encoding that a file was taken to have."""
    import chardet

    content = path.read_bytes()
    return chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)["encoding"]


def identities(
    cells: np.ndarray,
    headers: Sequence[Sequence[str]],
    encoding: TableEncoding,
    label_column: str | None,
    stored: Set[str],
) -> list[tuple[str, str]] | None:
    """Each row's value in the id column, if there was one, and its fingerprint.

    A workdir says how its features were read, but not which row was the header, nor how the other
    columns counted. Those are tried until a stored fingerprint comes out, which proves them.

    Args:
      cells: (n, c) text of the data rows, as the file has it.
      headers: The rows that may have been the header.
      encoding: The stored one.
      label_column: The stored setting.
      stored: The stored fingerprints.
    """
    columns = [_Column(column) for column in np.strings.strip(cells).T.tolist()]
    known = {c.name: ("number" if c.kind == "number" else "text",) for c in encoding.columns}
    known |= {encoding.id_column: ("",)} if encoding.id_column is not None else {}
    sample = np.unique(np.linspace(0, len(cells) - 1, _SAMPLE).astype(int)).tolist()
    for header in [*headers[:_TOP_ROWS], None]:
        used = [c for at, c in enumerate(columns) if any(c.cells) or (header and header[at])]
        titles = [header[columns.index(c)] if header else str(at) for at, c in enumerate(used, 1)]
        named = dict(zip(column_names(titles), used, strict=True))
        if not known.keys() <= named.keys():
            continue
        names = sorted(named, key=values.name_key)
        label = [n for n in names if values.name_key(n) == values.name_key(label_column or "label")]
        uses = dict.fromkeys(label, ("",)) | known
        options = [uses.get(name) or named[name].likely_uses() for name in names]
        for chosen in itertools.islice(_likeliest_first(options), _MOST_TRIES):
            numeric, textual = (
                [getattr(named[n], use) for n, u in zip(names, chosen, strict=True) if u == use]
                for use in ("number", "text")
            )
            some = [[column[row] for row in sample] for column in textual]
            if not stored.isdisjoint(fingerprints([column[sample] for column in numeric], some)):
                ids = [""] * len(cells)
                ids = ids if encoding.id_column is None else [*named[encoding.id_column].cells]
                return list(zip(ids, fingerprints(numeric, textual), strict=True))
    return None


def _likeliest_first(options: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """Every choice of one option for each place, by how many differ from their place's first."""
    open_places = [at for at, some in enumerate(options) if len(some) > 1]
    for count in range(len(open_places) + 1):
        for places in itertools.combinations(open_places, count):
            for others in itertools.product(*(options[at][1:] for at in places)):
                changed = dict(zip(places, others, strict=True))
                yield [changed.get(at, some[0]) for at, some in enumerate(options)]


def _amount(folded: str) -> tuple[float, float]:
    """A number under a decimal point and under a decimal comma. Units and percent signs fell."""
    if clock := _CLOCK.fullmatch(folded):
        hours, minutes, seconds = map(float, clock.groups("0"))
        return (hours + minutes / 60 + seconds / 3600,) * 2
    match = _AMOUNT.fullmatch(folded.replace("\u2212", "-").replace("\u2019", "'"))
    if not match or (match[1] == "(") != (match[5] == ")"):
        return np.nan, np.nan
    sign = "-" if match[1] == "-" or match[2] or match[5] else ""
    return values.amount(sign + match[3] + (match[4] or ""))[:2]
