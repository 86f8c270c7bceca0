"""Reads what a user already knows: pairs (`id_a,id_b,same`) and labels (`id,label`)."""

import collections
import functools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ccjax.base.errors import InputError
from ccjax.constraints.log import NO_KIND
from ccjax.data import values
from ccjax.data.safe_csv import unescape
from ccjax.data.sheets import Sheet, read_sheet

logger = logging.getLogger(__name__)

_SAME = ("yes", "y", "true", "t", "1", "+1", "ml", "mustlink", "must", "same", "wahr", "vrai")
_DIFFERENT = ("no", "n", "false", "f", "0", "cl", "cannotlink", "cannot", "different", "falsch")
_VERDICTS = dict.fromkeys(_SAME, True) | dict.fromkeys((*_DIFFERENT, "faux", "-1"), False)
_UNSURE = ("", "?", "unsure", "skip")

# The names that each column may have, best first.
_PAIR_COLUMNS = (
    ("ida", "id1", "itema", "item1", "a", "i", "left", "first"),
    ("idb", "id2", "itemb", "item2", "b", "j", "right", "second"),
    ("same", "answer", "constraint", "link", "type", "relation", "match", "label"),
)
_LABEL_COLUMNS = (("id", "item", "file", "filename", "path"), ("label", "class", "category"))


def read_pairs(
    path: str | Path, ids: Sequence[str], text_encoding: str | None = None
) -> list[tuple[int, int, bool]]:
    """Reads `id_a,id_b,same` as `(i, j, same)`, where i and j are positions in `ids`."""
    sheet, index = read_sheet(Path(path), text_encoding), _IdIndex(ids)
    pairs, unsure = [], 0
    for place, (a, b, answer) in _read_rows(sheet, _PAIR_COLUMNS, "id_a,id_b,same", index):
        i, j = index.position(a, place), index.position(b, place)
        word = values.plain_number(values.fold(answer).replace("\u2212", "-"))
        same = _VERDICTS.get(re.sub(r"(?<=[a-z])[-_ .]", "", word))
        if word in _UNSURE:
            unsure += 1
        elif same is None:
            raise InputError(
                f"{place}: {answer!r} is not an answer. Write yes or no, true or false, 1 or 0, "
                "1 or -1, or ML or CL."
            )
        elif i != j:
            pairs.append((i, j, same, word))
        elif not same:
            raise InputError(f"{place}: {a!r} cannot differ from itself.")
    if {"0", "-1"} <= {word for *_, word in pairs}:
        raise InputError(
            f"{sheet.name} has both 0 and -1 as answers, so 0 may mean different or unknown. "
            "Write yes or no, and leave unknown answers empty."
        )
    if unsure:
        logger.warning("Skipped %d rows of %s that give no answer.", unsure, sheet.name)
    return [(i, j, same) for i, j, same, _ in pairs]


def read_labels(
    path: str | Path, ids: Sequence[str], text_encoding: str | None = None
) -> dict[int, str]:
    """Reads `id,label` as a label for some positions in `ids`. Empty labels are skipped.

    It also reads the `labels.csv` of an export.
    """
    sheet, index = read_sheet(Path(path), text_encoding), _IdIndex(ids)
    top = sheet.header or (sheet.cells[0].tolist() if len(sheet.cells) else [])
    if {"id", "cluster", "name"} <= (keys := {*map(values.name_key, top)}) and "label" not in keys:
        exported = _read_rows(sheet, (("id",), ("cluster",), ("name",)), "id,cluster,name", index)
        rows = [(place, [item, _title(cluster, name)]) for place, (item, cluster, name) in exported]
    else:
        rows = list(_read_rows(sheet, _LABEL_COLUMNS, "id,label", index))
    spelling = values.first_spellings([label for _, (_, label) in rows])
    labels: dict[int, str] = {}
    for place, (name, written) in rows:
        label = spelling[written]
        if label and (earlier := labels.setdefault(index.position(name, place), label)) != label:
            raise InputError(f"{place}: {name!r} is labelled both {earlier!r} and {label!r}.")
    return labels


def _title(cluster: str, name: str) -> str:
    number = values.plain_number(cluster.strip())
    return name.strip() or {"-1": NO_KIND, "": ""}.get(number, f"Cluster {number}")


class _IdIndex:
    """Finds ids, also after a spreadsheet has dropped their zeros or Windows turned slashes."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = ids
        self._exact = {name: at for at, name in enumerate(ids)}

    def matches(self, name: str) -> list[int]:
        for spelling in (name, name.strip()):
            if spelling in self._exact:
                return [self._exact[spelling]]
        return self._loose.get(self._key(name), [])

    def position(self, name: str, place: str) -> int:
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            options = " or ".join(repr(self._ids[at]) for at in found[:3])
            raise InputError(f"{place}: {name!r} could be {options}.")
        examples = ", ".join(map(repr, [*self._ids[:2], *self._ids[2:][-1:]]))
        raise InputError(f"{place}: no item has the id {name!r}. The ids are like {examples}.")

    @functools.cached_property
    def _loose(self) -> dict[str, list[int]]:
        index = collections.defaultdict(list)
        for at, name in enumerate(self._ids):
            index[self._key(name)].append(at)
        return index

    @staticmethod
    def _key(name: str) -> str:
        name = values.plain_number(values.fold(name)).replace("\\", "/").removeprefix("./")
        return name.lstrip("0") or "0" if name.isdigit() else name


def _read_rows(
    sheet: Sheet, columns: Sequence[Sequence[str]], usual_header: str, index: _IdIndex
) -> Iterator[tuple[str, list[str]]]:
    """Yields each data row's place in the file, and its cells in the order of `columns`."""
    rows = list(zip(sheet.lines.tolist(), sheet.cells.tolist(), strict=True))
    if sheet.header is not None:
        rows.insert(0, (0, sheet.header))
    rows = [(line, row) for line, row in rows if any(row[1:]) or row[0][:3] != "```"]
    if not rows:
        raise InputError(f"{sheet.name} is empty. It needs the columns {usual_header}.")

    def locate(row: list[str]) -> list[int]:
        keys = [values.name_key(cell) for cell in row]
        found = [next((keys.index(n) for n in names if n in keys), None) for names in columns]
        return [at for at in found if at is not None]

    start = next((at for at, (_, r) in enumerate(rows[:40]) if len(locate(r)) == len(columns)), -1)
    header = rows[start][1] if start >= 0 else None
    if header is not None:
        positions = locate(header)
    else:
        # Without known names the order decides, which is safe only if the first row is data:
        # a header such as `a,b,different` would turn every answer around.
        positions = [at for at in range(len(rows[0][1])) if any(r[at].strip() for _, r in rows)]
        if len(positions) != len(columns) or not index.matches(unescape(rows[0][1][positions[0]])):
            found = ",".join(rows[0][1])[:120]
            raise InputError(f"{sheet.name} needs the columns {usual_header}, but has {found!r}.")
    for line, row in rows[start + 1 :]:
        is_comment = row[0].startswith("#") and not any(row[1:])
        if row != header and not is_comment:
            yield f"{sheet.name}, row {line}", [unescape(row[at]) for at in positions]
