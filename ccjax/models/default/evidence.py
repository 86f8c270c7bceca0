"""The answers as fallible evidence, those set aside included."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from ccjax.base.caching import cached
from ccjax.constraints import Log
from ccjax.constraints.answers import DOUBTED

# Why the default model asks: to place an item, to join two clusters, or to test an earlier answer.
PLACE, MERGE, WITNESS = "place", "merge", "witness"

CERTAIN_VOTES = 10
_LARGE = 20
# Before any answer has been tested, one in a hundred is taken to be wrong.
_PRIOR_CLASHES, _PRIOR_EXPOSURE = 0.3, 25
# A witness is called for a doubtful answer, so it is worth several drawn at random.
_EXPOSURE_PER_TEST = 5
_ERROR_RATES = 0.004, 0.2
_NOT_CORRECTIONS = "answer", "label", "known"
_THROUGH_COVERS = "confirm", "move", "merge", "split", "name"


class Evidence:
    """Counts over the log, by must-link group.

    Attributes:
      table: the "same" and "different" answers. Its columns `pairs`, `same`, `certain`, `expected`
        and `purposes` are attributes too.
      members: the items of each group that an answer or a name mentions.
      unsure: how many unsure answers each item has had.
      error_rate: the probability that an answer is wrong, from how often answers have clashed.
    """

    def __init__(self, log: Log) -> None:
        self.log, self.constraints, table = log, log.constraints, log.table
        self.unsure = Counter(table.pairs[~table.is_decided].ravel().tolist())
        self.unsure.update(log.labelled_items.unsure.tolist())
        self.table = table = table.where(table.is_decided & (table.purposes != DOUBTED))
        self.pairs, self.same, self.certain = table.pairs, table.same, table.certain
        self.expected, self.purposes = table.expected, table.purposes
        self.members: list[Sequence[int]] = list(self.constraints.groups.values())
        self._index = np.full(log.n_items, -1, np.int32)
        items, groups = self.items_of(np.arange(len(self.members)))
        self._index[items] = groups
        # All of an item's answers may be set aside, and the first to be named has none yet.
        others = np.r_[self.pairs.ravel(), log.labelled_items.named]
        for item in others[self._index[others] < 0].tolist():
            self.group(item)
        n_clashes = len(self.pairs) - len(self.constraints.answers)
        n_tests = self.constraints.n_confirmations + n_clashes
        exposure = min(_EXPOSURE_PER_TEST * n_tests, len(self.pairs))
        rate = (n_clashes + _PRIOR_CLASHES) / (exposure + _PRIOR_EXPOSURE)
        self.error_rate = float(np.clip(rate, *_ERROR_RATES))

    def group(self, item: int) -> int:
        """The item's place in `members`, where it is added if no answer mentions it."""
        if self._index[item] < 0:
            self._index[item] = len(self.members)
            self.members.append([item])
        return int(self._index[item])

    def groups(self, items: np.ndarray) -> np.ndarray:
        """The same for an array, with -1 for items that have no place."""
        return self._index[items]

    def items_of(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items of some groups, and the place in `groups` of each one's."""
        members = [self.members[group] for group in groups.tolist()]
        items = np.fromiter(itertools.chain.from_iterable(members), int)
        return items, np.arange(len(groups)).repeat(np.fromiter(map(len, members), int))

    @cached
    def is_compared(self) -> np.ndarray:
        """(n,) whether a "same" or a "different" is about each item."""
        is_compared = np.zeros(self.log.n_items, bool)
        is_compared[self.pairs] = True
        return is_compared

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
        return ~np.isin(self.table.numbers, losers)

    @cached
    def edges(self) -> np.ndarray:
        """(2, e) the ends of the answers that compare two different groups, both ways round."""
        across = self.ends[self._is_across].T
        return np.hstack([across, across[::-1]])

    @cached
    def said(self) -> np.ndarray:
        """(e,) what each edge adds to the log-odds that its groups are one."""
        votes = np.where(self.same, -1, 1) * np.where(self.certain, CERTAIN_VOTES, 1)
        return np.tile(votes[self._is_across] * special.logit(self.error_rate), 2)

    @cached
    def is_bar(self) -> np.ndarray:
        """(e,) whether an edge is a standing cannot-link."""
        return np.tile((self.stands & ~self.same)[self._is_across], 2)

    @cached
    def bars(self) -> np.ndarray:
        """(2, b) those edges in ascending order, each once."""
        return self._distinct(self.is_bar)

    def rivals(self, group: int) -> np.ndarray:
        """The groups that a group has a standing cannot-link with."""
        return self.bars[1, slice(*self.bars[0].searchsorted([group, group + 1]))]

    def places(self, groups: np.ndarray) -> np.ndarray:
        """(u,) each group's place in `groups`, or -1."""
        places = np.full(len(self.members), -1)
        places[groups] = np.arange(len(groups))
        return places

    def between(
        self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
    ) -> np.ndarray:
        """The edges' `values` (e,) summed by their groups' `rows` and `columns` (u,), or -1."""
        a, b = rows[self.edges[0]], columns[self.edges[1]]
        counts = (a >= 0) & (b >= 0)
        sums = np.bincount((a * shape[1] + b)[counts], values[counts], shape[0] * shape[1])
        return sums.reshape(shape).astype(np.float32)

    @cached
    def is_firm(self) -> np.ndarray:
        """(u,) whether a group is large, or was formed by a correction or from known labels."""
        corrects = ~np.isin(self.table.origins, _NOT_CORRECTIONS)
        is_firm = self.sizes >= _LARGE
        is_firm[self.ends[corrects & self.certain]] = True
        is_firm[self.groups(self.log.labelled_items.known)] = True
        return is_firm

    @cached
    def covers(self) -> list[int]:
        """The items that stood for their clusters in corrections, as others were linked to them."""
        table = self.table.where(np.isin(self.table.origins, _THROUGH_COVERS) & self.certain)
        is_even = (table.origins == "merge") | ~table.same
        return np.unique(np.r_[table.pairs[:, 0], table.pairs[is_even, 1]]).tolist()

    @cached
    def is_volunteered(self) -> np.ndarray:
        """(q,) whether a pair was told unasked, and so was not picked for being borderline."""
        is_pair = np.isin(self.table.origins, ("answer", "known"))
        is_link = np.isin(self.pairs, self.log.labelled_items.known).all(axis=1)
        return is_pair & ~is_link & (self.purposes == "")

    @cached
    def is_tried(self) -> np.ndarray:
        """(n,) whether an answer that was not volunteered is about each item.

        Volunteered pairs say nothing of new kinds: nearly all are "different" whatever the items
        are, and a kind of its own would explain that best.
        """
        is_tried = np.zeros(self.log.n_items, bool)
        is_tried[self.pairs[~self.is_volunteered]] = True
        return is_tried

    @cached
    def n_refusals(self) -> np.ndarray:
        """(u,) the groups that each was tried against, and refused by."""
        is_refusal = self.is_bar & np.tile(~self.is_volunteered[self._is_across], 2)
        return np.bincount(self._distinct(is_refusal)[0], minlength=len(self.members))

    @cached
    def support(self) -> np.ndarray:
        """(n,) each item's standing "same" answers, each weighed by how expected it was."""
        links = self.same & self.stands
        weights = self.expected[links].repeat(2) + 1e-9
        return np.bincount(self.pairs[links].ravel(), weights, self.log.n_items)

    def _distinct(self, which: np.ndarray) -> np.ndarray:
        count, (a, b) = len(self.members), self.edges[:, which].astype(np.int64)
        return np.stack(np.divmod(np.unique(a * count + b), count))

    @cached
    def _is_across(self) -> np.ndarray:
        return self.ends[:, 0] != self.ends[:, 1]
