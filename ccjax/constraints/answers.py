"""One answer, and how much it counts against another."""

import math
from typing import NamedTuple

# Log-odds that a person is right, before looking at the items: about 95%.
_TRUST = 3.0
# The model's opinion may weaken an answer but never cancel it.
_MOST_SWAY = 2.5


class Answer(NamedTuple):
    """What someone said about items `i` and `j`.

    Attributes:
      same: True for same, False for different, None for unsure.
      certain: the answer stands whatever else is said, short of a later certain answer.
      expected: the probability of "same" that the loop gave before it heard the answer. It decides
        which answer yields in a conflict, so it is stored with the answer.
    """

    i: int
    j: int
    same: bool | None
    certain: bool = False
    expected: float = 0.5

    @property
    def strength(self) -> float:
        """Log-odds that the answer is right."""
        agreement = min(max(self.expected if self.same else 1 - self.expected, 1e-6), 1 - 1e-6)
        return _TRUST + _MOST_SWAY * math.tanh(math.log(agreement / (1 - agreement)) / _MOST_SWAY)
