"""Mistakes that a user can fix. The command line prints these without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something is wrong with the data or settings; the message names the cause."""


class InconsistentConstraints(InputError):
    """The constraints cannot all hold.

    Attributes:
      pairs: `(i, j, same)` for each of the constraints that clash.
    """

    def __init__(self, message: str, pairs: Iterable[tuple[int, int, bool]] = ()) -> None:
        super().__init__(message)
        self.pairs = list(pairs)
