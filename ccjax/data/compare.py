"""Shows items that have no picture as rows, and says where rows differ."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ccjax.data import values
from ccjax.data.collection import Collection

Items = Sequence[int] | np.ndarray

_MOST_FEATURES = 200
_MOST_AVERAGED = 500
_FEW_COLUMNS = 6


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
    header = [_feature_name(column) for column in range(shown.shape[1])]
    return Table(header, lambda item: [f"{value:.5g}" for value in shown[item]])


def differences(collection: Collection, i: int, j: int) -> list[float]:
    """For each column of `as_table`: 0 where two items agree, up to 1 where they lie far apart."""
    table = as_table(collection)
    assert table is not None
    gaps = _gaps(collection, [i], [j])
    return [
        0.0 if values.fold(a) == values.fold(b) else float(np.clip(gaps.get(name, 0) / 3, 0.02, 1))
        for name, a, b in zip(table.header, table.row(i), table.row(j), strict=True)
    ]


def telling_columns(collection: Collection, these: Items, those: Items) -> list[int]:
    """Positions in `as_table`'s header, in the order that best shows how two sets of rows differ.

    A narrow table keeps its order. In a wide one, texts come first, as they say what a row is.
    """
    table, encoding = as_table(collection), collection.encoding
    assert table is not None
    names = {at: n for at, n in enumerate(table.header) if not encoding or n != encoding.id_column}
    if len(names) <= _FEW_COLUMNS:
        return list(names)
    gaps, example = _gaps(collection, these, those), table.row(these[0])

    def worth(at: int) -> float:
        return gaps.get(names[at], np.inf if any(map(str.isalpha, example[at])) else -1)

    return sorted(names, key=worth, reverse=True)


def _gaps(collection: Collection, these: Items, those: Items) -> dict[str, float]:
    """How far apart two sets of rows lie in each column that has features, in deviations."""
    features = collection.features
    assert features is not None
    if collection.encoding is None:
        features = features[:, :_MOST_FEATURES]
    first, second = (features[_thinned(rows)].mean(axis=0, dtype=float) for rows in (these, those))
    gaps = np.abs(first - second)
    if collection.encoding is None:
        spread = _thinned(features).std(axis=0)
        gaps /= np.where(spread, spread, 1)
        return {_feature_name(column): gap for column, gap in enumerate(gaps.tolist())}
    columns = collection.encoding.columns
    starts = np.cumsum([0, *(len(column.levels) or 1 for column in columns[:-1])])
    sums = np.add.reduceat(gaps, starts).tolist()
    return {column.name: gap for column, gap in zip(columns, sums, strict=True)}


def _thinned(rows: Items) -> np.ndarray:
    return np.asarray(rows)[:: 1 + len(rows) // _MOST_AVERAGED]


def _feature_name(column: int) -> str:
    return f"feature {column}"
