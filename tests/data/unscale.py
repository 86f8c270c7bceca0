"""Takes a table's features back to what was read, so that tests can state plain values."""

import numpy as np


def kinds(table):
    return {column.name: column.kind for column in table.encoding.columns}


def read(table, name):
    """A column's numbers, or its levels."""
    start = 0
    for column in table.encoding.columns:
        block = table.features[:, start : start + (len(column.levels) or 1)].astype(float)
        if column.name == name and column.levels:
            return np.array(column.levels)[block.argmax(axis=1)].tolist()
        if column.name == name:
            return block[:, 0] * column.scale + column.centre
        start += block.shape[1]
    raise KeyError(name)


def assert_read(table, name, expected):
    spread = np.ptp(expected) or 1
    np.testing.assert_allclose(read(table, name), expected, rtol=0, atol=1e-6 * spread)
