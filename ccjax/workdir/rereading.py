"""Keeps answers on their rows when the table is the same, but the way of reading it is not."""

import collections
import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from ccjax import data
from ccjax.base.errors import InputError
from ccjax.data import sheets, tables
from ccjax.data.safe_csv import unescape
from ccjax.data.values import plain_number
from ccjax.workdir import first_tables, settings
from ccjax.workdir.store import Item, Store

# A row of today's collection, its id if the table gave it one, and its fingerprint.
_Identity = tuple[int, str, str]


def as_read_today(
    stored: Sequence[Item], collection: data.Collection, store: Store, config: ConfigDict
) -> Sequence[Item]:
    """The stored items, with the ids and fingerprints that their rows have now.

    Another version or other settings may find another header, other ids or other values. So the
    table is read once more in the earlier way, and the two readings are joined by line.
    """
    if collection.lines is None or not (saved := store.fact("encoding")):
        return stored
    encoding, earlier = data.TableEncoding.from_json(saved), settings.stored(store)
    earlier.data.source = config.data.source
    if encoding.version > 1 and earlier.data == config.data:
        return stored
    present = {(item.id, item.fingerprint) for item in stored if item.present}
    if present == set(zip(collection.ids, collection.fingerprints, strict=True)):
        return stored

    # Equal rows without ids are paired in order.
    has_ids, waiting = encoding.id_column is not None, collections.defaultdict(list)
    for item in sorted(stored, key=lambda i: (not i.present, len(i.id), i.id), reverse=True):
        waiting[plain_number(item.id) * has_ids, item.fingerprint].append(item)
    result = list(stored)
    with contextlib.suppress(InputError):  # Then it is not the table that it was.
        if encoding.version == 1:
            rows = _by_version_1(collection, earlier, encoding, {fp for _, fp in waiting})
        else:
            rows = _by_settings(collection, earlier)
        for row, name, fingerprint in rows:
            if items := waiting.get((plain_number(name) * has_ids, fingerprint)):
                key = items.pop().key
                today = (collection.ids[row], collection.fingerprints[row])
                result[key] = Item(key, *today, stored[key].present)
    return result


def _by_settings(collection: data.Collection, earlier: ConfigDict) -> Iterator[_Identity]:
    if not earlier.data.source:
        return
    level = tables.logger.level
    tables.logger.setLevel(logging.WARNING)  # The run has said how it reads the table now.
    try:
        then = data.load(**earlier.data.to_dict())
    finally:
        tables.logger.setLevel(level)
    assert collection.lines is not None and then.lines is not None
    _, rows, olds = np.intersect1d(collection.lines, then.lines, return_indices=True)
    for row, old in zip(rows.tolist(), olds.tolist(), strict=True):
        yield row, then.ids[old], then.fingerprints[old]


def _by_version_1(
    collection: data.Collection, earlier: ConfigDict, encoding: data.TableEncoding, stored: set[str]
) -> Iterator[_Identity]:
    assert collection.lines is not None and collection.cells is not None
    rows, cells, headers = np.arange(len(collection)), collection.cells, [collection.header or []]
    if earlier.data.source:
        path = Path(earlier.data.source)
        sheet = sheets.read_sheet(path, first_tables.text_encoding(path))
        _, rows, olds = np.intersect1d(collection.lines, sheet.lines, return_indices=True)
        above = np.strings.strip(sheet.cells[: olds[0] + 1]).tolist() if len(olds) else []
        cells, headers = sheet.cells[olds], [sheet.header] if sheet.header else above
    label = earlier.data.label_column
    found = first_tables.identities(cells, headers, encoding, label, stored) if len(rows) else None
    for row, (name, fingerprint) in zip(rows.tolist(), found or (), strict=False):
        yield row, unescape(name), fingerprint
