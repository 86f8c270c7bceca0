"""What every reader returns."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.data.encoding import TableEncoding
from ccjax.data.sheets import Sheet

DECODING = 2  # Raise it when the same file comes to give other frames, so that no cache is reused.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """The n items of a data source, as features, frames or texts.

    Attributes:
      ids: Each item's path below the folder, id value or row number. All differ.
      fingerprints: A digest of each item's content. Exact duplicates share one.
      features: (n, d) floats, for tables and 2-D arrays.
      frames: (n, T, H, W, 3) uint8, for media. T is 1 for images.
      classes: (n,) true labels, for simulations and metrics only.
      lasting_ids: Whether an id still means the same item after its content has changed. That
        holds for ids that the user gave, and not for row numbers or file names.
      files: The image or video file that shows each item, where there is one.
      pictures: (n, T, H, W, 3) uint8 that show items whose features are given.
      header: The names of a table's columns, without its label column.
      cells: (n, len(header)) text, as the table spells it.
      encoding: How a table's columns became features.
      kind: The name in `ccjax.data.kinds.KINDS` that says how the items are embedded and shown.
      decode: If the frames are filled in on demand: fills some, and returns the readable ones.
      lines: (n,) the number of each of a table's rows, as a spreadsheet shows it.
      sheet: Those rows as they were read, with all of their columns.
      texts: The n texts of each column that a sentence encoder embeds.
      encoder: The user's own, in place of a pretrained one.
      formats: A workbook's number formats, by column name.
      notes: What was left out or guessed in reading, as short sentences.
      decoding: The value of `DECODING` under which the frames were made.
    """

    ids: list[str]
    fingerprints: list[str]
    features: np.ndarray | None = None
    frames: np.ndarray | None = None
    classes: np.ndarray | None = None
    lasting_ids: bool = False
    files: Sequence[Path | None] | None = None
    pictures: np.ndarray | None = None
    header: list[str] | None = None
    cells: np.ndarray | None = None
    encoding: TableEncoding | None = None
    kind: str = "array"
    decode: Callable[[np.ndarray], Sequence[int]] | None = None
    lines: np.ndarray | None = None
    sheet: Sheet | None = None
    texts: Sequence[Sequence[str]] = ()
    encoder: Any = None
    formats: Mapping[str, str] = dataclasses.field(default_factory=dict)
    notes: Sequence[str] = ()
    decoding: int = DECODING

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        if self.features is None and self.frames is None:
            return f"Collection({len(self)} items of the kind {self.kind})"
        name = "features" if self.frames is None else "frames"
        return f"Collection({name} of shape {np.shape(getattr(self, name))})"


def digest(content: Any) -> str:
    """A 128-bit digest of a bytes-like object."""
    return hashlib.sha256(content).hexdigest()[:32]


def row_numbers(n: int) -> list[str]:
    """The ids of items that have no others."""
    return [str(row) for row in range(n)]
