"""One answer, and how much it counts against another."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.validation import as_count

# Log-odds that a person is right, before looking at the items: about 95%.
_TRUST = 3.0
# The model's opinion may weaken an answer but never cancel it.
_MOST_SWAY = 2.5
# The purposes of a pair that was drawn at random to test the clusters, and of one that came with
# many others which, together with the features, speak against it. The latter never stands.
SPOT_CHECK, DOUBTED = "spot check", "doubted"


class Answer(NamedTuple):
    """What someone said about items `i` and `j`.

    Attributes:
      same: True for same, False for different, None for unsure.
      certain: the answer stands whatever else is said, short of a later certain answer.
      expected: the probability of "same" that the loop gave before it heard the answer. It decides
        which answer yields in a conflict, so it is stored with the answer.
      purpose: that of the question which it answered.
    """

    i: int
    j: int
    same: bool | None
    certain: bool = False
    expected: float = 0.5
    purpose: str = ""

    def about(self, items: np.ndarray) -> "Answer":
        """The same answer, with `items[i]` in place of each item i."""
        return Answer(int(items[self.i]), int(items[self.j]), *self[2:])

    @property
    def strength(self) -> float:
        """Log-odds that the answer is right."""
        agreement = min(max(self.expected if self.same else 1 - self.expected, 1e-6), 1 - 1e-6)
        return _TRUST + _MOST_SWAY * math.tanh(math.log(agreement / (1 - agreement)) / _MOST_SWAY)


def as_answer(said: tuple[Any, ...], n_items: int) -> Answer:
    """Checks a user's `(i, j, same)` or `(i, j, same, certain)`."""
    answer = Answer(*said)
    i, j = (as_count(item, "An item", 0, n_items - 1) for item in (answer.i, answer.j))
    if i == j:
        raise InputError(f"An answer needs two items, but both are item {i}.")
    same: Any = answer.same
    is_scalar = isinstance(same, numbers.Number) or getattr(same, "shape", None) == ()
    if same is not None and not (is_scalar and same in (0, 1)):
        raise InputError(f"An answer is True, False or None (unsure), not {same!r}.")
    same = None if same is None else bool(same)
    return Answer(i, j, same, bool(answer.certain), float(answer.expected), answer.purpose)
