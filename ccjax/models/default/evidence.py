"""The answers as fallible evidence, those set aside included."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from ccjax.base.caching import cached
from ccjax.constraints import Log
from ccjax.constraints.answers import DOUBTED

# Why the default model asks: to place an item, to join two clusters, or to test an earlier answer.
PLACE, MERGE, WITNESS = "place", "merge", "witness"

_CERTAIN_VOTES = 10
_LARGE = 20
# Before any answer has been tested, one in a hundred is taken to be wrong.
_PRIOR_CLASHES, _PRIOR_EXPOSURE = 0.1, 10
# A witness is called for a doubtful answer, so it is worth several drawn at random.
_EXPOSURE_PER_TEST = 3
_ERROR_RATES = 0.001, 0.2
_NOT_CORRECTIONS = "answer", "label", "known"
_THROUGH_COVERS = "confirm", "move", "merge", "split", "name"


class Evidence:
    """Counts over the log, by must-link group.

    Attributes:
      entries: the "same" and "different" answers.
      pairs: (q, 2) their items.
      same: (q,) what they said.
      expected: (q,) the chance of "same" before each.
      members: the items of each group that an answer mentions.
      unsure: how many unsure answers each item has had.
      error_rate: the probability that an answer is wrong, from how often answers have clashed.
    """

    def __init__(self, log: Log) -> None:
        self.log, self.constraints = log, log.constraints
        self.entries = [
            e for e in log.entries if e.answer.same is not None and e.answer.purpose != DOUBTED
        ]
        answers = [entry.answer for entry in self.entries]
        table = np.array([(a.i, a.j, a.same, a.certain) for a in answers], int).reshape(-1, 4)
        self.pairs, self.same, self.certain = table[:, :2], table[:, 2] > 0, table[:, 3] > 0
        self.expected = np.array([answer.expected for answer in answers])
        self.purposes = np.array([answer.purpose for answer in answers], object)
        self.members: list[Sequence[int]] = list(self.constraints.groups.values())
        self._index = {item: at for at, group in enumerate(self.members) for item in group}
        for item in self.pairs.ravel().tolist():  # All of an item's answers may be set aside.
            self.group(item)
        self.unsure = Counter(i for a in log.answers if a.same is None for i in (a.i, a.j))
        self.unsure.update(item for item, name in log.labelled.items() if not name)
        n_clashes = len(answers) - len(self.constraints.answers)
        n_tests = self.constraints.n_confirmations + n_clashes
        rate = (n_clashes + _PRIOR_CLASHES) / (_EXPOSURE_PER_TEST * n_tests + _PRIOR_EXPOSURE)
        self.error_rate = float(np.clip(rate, *_ERROR_RATES))

    def group(self, item: int) -> int:
        """The item's place in `members`, where it is added if no answer mentions it."""
        if item not in self._index:
            self._index[item] = len(self.members)
            self.members.append([item])
        return self._index[item]

    def groups(self, items: np.ndarray) -> np.ndarray:
        """The same for an array, with -1 for items that have no place."""
        found = [self._index.get(item, -1) for item in items.ravel().tolist()]
        return np.array(found, int).reshape(items.shape)

    @cached
    def sizes(self) -> np.ndarray:
        return np.array([len(group) for group in self.members], int)

    @cached
    def ends(self) -> np.ndarray:
        """(q, 2) the groups that each answer compares."""
        return self.groups(self.pairs)

    @cached
    def stands(self) -> np.ndarray:
        """(q,) whether the labels must honour each answer."""
        losers = [entry.number for entry in self.log.set_aside]
        return ~np.isin([entry.number for entry in self.entries], losers)

    @cached
    def said(self) -> sparse.csr_array:
        """(u, u) what the answers between two groups add to the log-odds that they are one."""
        votes = np.where(self.same, -1, 1) * np.where(self.certain, _CERTAIN_VOTES, 1)
        return self._between(votes * special.logit(self.error_rate))

    @cached
    def barred(self) -> sparse.csr_array:
        """(u, u) the standing cannot-links."""
        return self._between(self.stands & ~self.same)

    @cached
    def is_firm(self) -> np.ndarray:
        """(u,) whether a group is large, or was formed by a correction or from known labels."""
        corrects = np.array([e.origin not in _NOT_CORRECTIONS for e in self.entries], bool)
        is_firm = self.sizes >= _LARGE
        is_firm[self.ends[corrects & self.certain]] = True
        groups = self.groups(np.array(self.known_labels, int))
        is_firm[groups[groups >= 0]] = True
        return is_firm

    @cached
    def covers(self) -> list[int]:
        """The items that stood for their clusters in corrections, as others were linked to them."""
        covers: dict[int, None] = {}
        for entry in self.entries:
            if entry.origin in _THROUGH_COVERS and (answer := entry.answer).certain:
                is_even = entry.origin == "merge" or not answer.same
                covers |= dict.fromkeys((answer.i, answer.j) if is_even else (answer.i,))
        return list(covers)

    @cached
    def known_labels(self) -> list[int]:
        """The items whose labels came from elsewhere. Unlike those asked, they are typical."""
        steps = (step for step in self.log.steps if step.origin == "known")
        items = dict.fromkeys(name.item for step in steps for name in step.names)
        return [item for item in items if self.log.labelled.get(item)]

    @cached
    def is_volunteered(self) -> np.ndarray:
        """(q,) whether a pair was told unasked, and so was not picked for being borderline."""
        is_pair = np.array([e.origin in ("answer", "known") for e in self.entries], bool)
        is_link = np.isin(self.pairs, self.known_labels).all(axis=1)
        return is_pair & ~is_link & (self.purposes == "")

    @cached
    def support(self) -> Counter[int]:
        """For each item, its standing "same" answers, each weighed by how expected it was."""
        support: Counter[int] = Counter()
        links = self.same & self.stands
        for pair, expected in zip(self.pairs[links].tolist(), self.expected[links], strict=True):
            for item in pair:
                support[item] += expected
        return support

    def _between(self, values: np.ndarray) -> sparse.csr_array:
        keep = (self.ends[:, 0] != self.ends[:, 1]) & (values != 0)
        a, b = self.ends[keep].T
        both_ways = np.tile(values[keep].astype(np.float32), 2), (np.r_[a, b], np.r_[b, a])
        return sparse.csr_array(both_ways, (len(self.members),) * 2)
