"""Shows items that have no picture as rows, and says where two rows differ."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ccjax.data import values
from ccjax.data.collection import Collection

_MOST_FEATURES = 200


class Table(NamedTuple):
    """Column names, and a function from an item to its cells."""

    header: list[str]
    row: Callable[[int], list[str]]


def as_table(collection: Collection) -> Table | None:
    """A table's own cells, or the first features of items that have nothing else to show."""
    cells, features = collection.cells, collection.features
    if cells is not None and collection.header is not None:
        return Table(collection.header, lambda item: cells[item].tolist())
    if features is None or not all(map(str.isdigit, collection.ids[:100])):
        return None
    shown = features[:, :_MOST_FEATURES]
    header = [f"feature {column}" for column in range(shown.shape[1])]
    return Table(header, lambda item: [f"{value:.5g}" for value in shown[item]])


def differences(collection: Collection, i: int, j: int) -> list[float]:
    """For each column of `as_table`: 0 where two items agree, up to 1 where they lie far apart."""
    table, features = as_table(collection), collection.features
    assert table is not None and features is not None
    gaps = np.abs(features[i] - features[j])
    if collection.encoding is None:
        spread = features[:: 1 + len(features) // 500].std(axis=0)
        measured = dict(zip(table.header, gaps / np.where(spread, spread, 1), strict=False))
    else:
        measured, start = {}, 0
        for column in collection.encoding.columns:
            width = len(column.levels) or 1
            measured[column.name] = gaps[start : start + width].sum()
            start += width
    return [
        0.0
        if values.fold(a) == values.fold(b)
        else float(np.clip(measured.get(name, 0) / 3, 0.02, 1))
        for name, a, b in zip(table.header, table.row(i), table.row(j), strict=True)
    ]
