"""Answers as columns, so that thousands of them cost little more than a few."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ccjax.constraints.log import Entry


class Table(NamedTuple):
    """The fields of q entries and of their answers.

    Attributes:
      pairs: (q, 2) the items. All others are (q,).
      is_decided: False where the answer is "unsure".
    """

    numbers: np.ndarray
    origins: np.ndarray
    pairs: np.ndarray
    same: np.ndarray
    is_decided: np.ndarray
    certain: np.ndarray
    expected: np.ndarray
    purposes: np.ndarray

    def where(self, mask: np.ndarray) -> "Table":
        return self if mask.all() else Table(*(column[mask] for column in self))

    def followed_by(self, other: "Table") -> "Table":
        return Table(*map(np.concatenate, zip(self, other, strict=True)))


def tabulate(entries: Sequence["Entry"]) -> Table:
    answers = [entry.answer for entry in entries]
    return Table(
        np.array([entry.number for entry in entries], int),
        np.array([entry.origin for entry in entries], str),
        np.array([(answer.i, answer.j) for answer in answers], int).reshape(-1, 2),
        np.array([bool(answer.same) for answer in answers], bool),
        np.array([answer.same is not None for answer in answers], bool),
        np.array([answer.certain for answer in answers], bool),
        np.array([answer.expected for answer in answers], float),
        np.array([answer.purpose for answer in answers], str),
    )
