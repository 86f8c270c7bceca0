"""Says where the rows of a table differ."""

from collections.abc import Sequence

import numpy as np

from ccjax.data import kinds, values
from ccjax.data.collection import Collection

Items = Sequence[int] | np.ndarray

_MOST_AVERAGED = 500
_FEW_COLUMNS = 6


def differences(collection: Collection, i: int, j: int) -> list[float]:
    """For each column shown: 0 where two items agree or one is empty, up to 1 for a wide gap."""
    table = kinds.look(collection).table
    assert table is not None
    gaps = _gaps(collection, table.header, [i], [j])
    return [
        0.0
        if values.fold(a) == values.fold(b) or not (a.strip() and b.strip())
        else float(np.clip(gaps.get(name, 0) / 3, 0.02, 1))
        for name, a, b in zip(table.header, table.row(i), table.row(j), strict=True)
    ]


def telling_columns(collection: Collection, these: Items, those: Items) -> list[int]:
    """Positions in the header, in the order that best shows how two sets of rows differ.

    A narrow table keeps its order. In a wide one, texts come first, as they say what a row is.
    """
    table, encoding = kinds.look(collection).table, collection.encoding
    assert table is not None
    names = {at: n for at, n in enumerate(table.header) if not encoding or n != encoding.id_column}
    if len(names) <= _FEW_COLUMNS:
        return list(names)
    gaps, example = _gaps(collection, table.header, these, those), table.row(these[0])

    def worth(at: int) -> float:
        return gaps.get(names[at], np.inf if any(map(str.isalpha, example[at])) else -1)

    return sorted(names, key=worth, reverse=True)


def _gaps(
    collection: Collection, header: Sequence[str], these: Items, those: Items
) -> dict[str, float]:
    """How far apart two sets of rows lie in each column that has features, in deviations."""
    features = collection.features
    assert features is not None
    if collection.encoding is None:
        features = features[:, : len(header)]
    first, second = (features[_thinned(rows)].mean(axis=0, dtype=float) for rows in (these, those))
    gaps = np.abs(first - second)
    if collection.encoding is None:
        spread = _thinned(features).std(axis=0)
        gaps /= np.where(spread, spread, 1)
        return dict(zip(header, gaps.tolist(), strict=False))
    columns = collection.encoding.columns
    if not columns:
        return {}
    starts = np.cumsum([0, *(len(column.levels) or 1 for column in columns[:-1])])
    sums = np.add.reduceat(gaps, starts).tolist()
    return {column.name: gap for column, gap in zip(columns, sums, strict=True)}


def _thinned(rows: Items) -> np.ndarray:
    return np.asarray(rows)[:: 1 + len(rows) // _MOST_AVERAGED]
