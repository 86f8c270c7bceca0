"""Checks on the arrays and numbers that users hand to the library."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ccjax.base import limits
from ccjax.base.errors import InputError


def as_features(X: Any, name: str = "the features") -> np.ndarray:
    """Returns `X` (NumPy, JAX, pandas, sparse or lists) as a finite (n, d) array of floats."""
    if sparse.issparse(X):
        if X.shape[0] * X.shape[-1] > limits.SPARSE_CELLS:
            raise InputError(
                f"A sparse matrix of shape {X.shape} is too large to make dense. Reduce its columns"
                " first, for example with scikit-learn's TruncatedSVD."
            )
        X = X.astype(np.result_type(X.dtype, np.float32)).toarray()
    try:
        features = np.asarray(X.to_numpy(float, na_value=np.nan) if hasattr(X, "iloc") else X)
        if features.dtype.kind == "c":
            raise TypeError("they are complex")
        # Float64 stays, since small differences on a huge offset would not survive float32.
        if features.dtype != np.float32:
            features = np.asarray(features, np.float32 if features.itemsize <= 2 else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Features must be real numbers ({error}). ccjax.data.load reads tables that hold text."
        ) from None
    if features.ndim != 2 or 0 in features.shape:
        raise InputError(
            f"Features must have one row per item and at least one column, not shape"
            f" {features.shape}."
        )
    finite = np.isfinite(features.min(axis=1)) & np.isfinite(features.max(axis=1))
    if not finite.all():
        raise InputError(f"Row {finite.argmin()} of {name} holds NaN or infinity.")
    return features


def as_name(text: object) -> str:
    """A kind's name, without stray spaces or bytes."""
    text = " ".join(str(text).encode(errors="replace").decode().split())
    if len(text) > limits.NAME_LETTERS:
        raise InputError(f"A name can have {limits.NAME_LETTERS} characters at most.")
    return text


def known_labels(labels: Any, n_items: int) -> dict[int, Any]:
    """The labels that say something, from `{item: label}` or from one label per item.

    None, NaN and "" say nothing, and nor does -1 in a label per item, as in scikit-learn.
    """
    import pandas as pd

    if labels is None:
        return {}
    if isinstance(labels, Mapping):
        return {
            i: label for i, label in labels.items() if not (pd.isna(label) is True or label == "")
        }
    if (given := np.asarray(labels, object)).shape != (n_items,):
        raise InputError(
            f"Give {n_items:,} labels, with -1 for unknown, not the shape {given.shape}."
        )
    items = np.flatnonzero(~pd.isna(given)).tolist()
    said = {i: given[i] for i in items if given[i] not in (-1, "-1", "")}
    # One NaN turns a column of whole numbers into floats.
    return {i: int(v) if isinstance(v, float) and v.is_integer() else v for i, v in said.items()}


def as_count(value: Any, name: str, least: int, most: int) -> int:
    """Returns `value` as an int, if it is a whole number from `least` to `most`."""
    whole = isinstance(value, numbers.Integral) or getattr(value, "shape", None) == ()
    if not whole or isinstance(value, bool) or value % 1 or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)
