"""The answers as fallible evidence, those set aside included."""

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ccjax.constraints import Answer, Constraints

_CERTAIN_VOTES = 10
# Before any answer has been tested, one in a hundred is taken to be wrong.
_PRIOR_CLASHES, _PRIOR_EXPOSURE = 0.1, 10
# A check is aimed at a doubtful answer, so it is worth several drawn at random.
_EXPOSURE_PER_TEST = 3
_HIGHEST_ERROR_RATE = 0.2


class Evidence:
    """Counts over the log.

    Attributes:
      answers: the "same" and "different" answers.
      pairs: (q, 2) their items.
      votes: (q,) positive for "same" and negative for "different"; larger if certain.
      certain: the items that certain answers mention.
      unsure: how many unsure answers each item has had.
      error_rate: the probability that an answer is wrong, from how often answers have clashed.
    """

    def __init__(self, answers: Sequence[Answer], constraints: Constraints) -> None:
        self._standing, self._group_of = constraints.answers, constraints.group_of
        self.answers = [answer for answer in answers if answer.same is not None]
        table = np.array([answer[:4] for answer in self.answers], int).reshape(-1, 4)
        self.pairs = table[:, :2]
        self.votes = (2 * table[:, 2] - 1) * np.where(table[:, 3], _CERTAIN_VOTES, 1)
        self.certain: list[int] = np.unique(self.pairs[table[:, 3] == 1]).tolist()
        self.unsure = Counter(item for a in answers if a.same is None for item in a[:2])
        n_clashes = len(self.answers) - len(constraints.answers)
        exposure = _EXPOSURE_PER_TEST * (constraints.n_confirmations + n_clashes) + _PRIOR_EXPOSURE
        self.error_rate = min((n_clashes + _PRIOR_CLASHES) / exposure, _HIGHEST_ERROR_RATE)

    def surprise_rate(self, last: int) -> float:
        """How often the `last` answers said "different" where "same" was expected."""
        surprises = [not a.same for a in self.answers[::-1][:last] if a.expected > 0.5]
        return (sum(surprises) + 1) / (len(surprises) + 3)

    def refusals(self, a: int, b: int) -> int:
        """The "different" answers between two groups, less the "same" answers."""
        return -self._tally[min(a, b), max(a, b)]

    @functools.cached_property
    def _tally(self) -> Counter[tuple[int, int]]:
        tally: Counter[tuple[int, int]] = Counter()
        for (i, j), vote in zip(self.pairs.tolist(), self.votes.tolist(), strict=True):
            a, b = sorted((self._group_of(i), self._group_of(j)))
            tally[a, b] += vote
        return tally

    @functools.cached_property
    def support(self) -> dict[int, float]:
        """For each item, its standing "same" answers, each weighed by how expected it was."""
        support: dict[int, float] = {}
        for answer in self._standing:
            if answer.same:
                for item in answer[:2]:
                    support[item] = support.get(item, 0) + answer.expected
        return support
