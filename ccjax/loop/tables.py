"""A DataFrame as the loop's features, in a way that new rows can be given too."""

from typing import Any, NamedTuple

import numpy as np

from ccjax import data
from ccjax.base.errors import InputError
from ccjax.base.validation import as_features
from ccjax.config import get_config


class Columns(NamedTuple):
    """How the items came.

    Attributes:
      names: The columns of a DataFrame of numbers.
      encoding: How those of a mixed one became features.
      encoder: What embedded its texts, which new rows may be too few to choose again.
    """

    names: tuple[Any, ...] | None = None
    encoding: data.TableEncoding | None = None
    encoder: str = "auto"

    def features(self, X: Any) -> np.ndarray:
        """The features of new rows. A DataFrame's columns are matched by name."""
        if not _is_frame(X):
            return as_features(X)
        if self.encoding:
            return _read_table(X, self)[0]
        names, given = self.names, tuple(X.columns)
        if names is None or names == given:
            return as_features(X)
        if not (missing := [name for name in names if name not in given]):
            return as_features(X[list(names)])
        if tuple(range(len(names))) in (names, given):  # One of the two has no names.
            return as_features(X)
        raise InputError(f"The new rows lack the column {missing[0]!r}.")


def read(X: Any) -> tuple[np.ndarray, Columns]:
    """Numbers are taken as they are. A DataFrame with anything else is read like a table file."""
    if not _is_frame(X):
        return as_features(X), Columns()
    # Dates and coded categories would pass for numbers.
    if not any(dtype.kind in "mM" or dtype.name == "category" for dtype in X.dtypes):
        try:
            return as_features(X), Columns(tuple(X.columns))
        except InputError:
            if all(dtype.kind in "biufc" for dtype in X.dtypes):
                raise
    return _read_table(X, Columns())


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "iloc")


def _read_table(frame: Any, like: Columns) -> tuple[np.ndarray, Columns]:
    collection = data.load(frame, encoding=like.encoding)
    if not collection.texts:
        return as_features(collection.features), Columns(encoding=collection.encoding)
    from ccjax.learn import FineTuner  # Only texts need the networks.

    config = get_config()
    config.encoder.name = like.encoder
    tuner = FineTuner(collection, config)
    encoder = tuner.source.settings.get("encoder.name", like.encoder)
    return tuner.features(), Columns(encoding=collection.encoding, encoder=encoder)
