"""Everything that follows from a consistent set of answers, and why it follows."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from ccjax.constraints.answers import Answer
from ccjax.constraints.cliques import cliques_through
from ccjax.constraints.links import Links, contract


class Contradiction(Exception):
    """An answer cannot join the others. `answers` are those that rule it out."""

    def __init__(self, answers: Iterable[Answer]) -> None:
        self.answers = list(answers)


class _Proof(NamedTuple):
    """Some answers, and pairs of items whose being in one group the argument relies on."""

    answers: Sequence[Answer]
    joined: Sequence[tuple[int, int]] = ()


class Constraints:
    """Must-link groups and the cannot-links between them, closed under deduction.

    "Same" is transitive, and "different" extends to whole groups. When the number of classes k is
    known, two groups that each differ from the same k - 1 mutually different groups are one. With
    k = 2 these rules are complete; beyond that they are sound.

    A group is named by one of its items. Only items that answers mention take up memory.

    Attributes:
      by_elimination: whether the rule that needs k is applied.
      answers: the answers that the constraints rest on.
      n_confirmations: how many of them only repeated what earlier ones implied.
    """

    def __init__(
        self,
        n_items: int,
        n_clusters: int | None = None,
        answers: Iterable[Answer] = (),
        by_elimination: bool = True,
    ) -> None:
        self.n_items = n_items
        self.n_clusters = n_clusters
        self.by_elimination = by_elimination
        self.answers: list[Answer] = []
        self.n_confirmations = 0
        self._group: dict[int, int] = {}
        self._members: dict[int, list[int]] = {}
        self._rivals: dict[int, dict[int, Answer]] = {}
        # A spanning tree of each group: item -> (parent, why the two are the same).
        self._tree: dict[int, tuple[int, _Proof]] = {}
        self._unshared: set[int] = set()
        for answer in answers:
            self.add(answer)

    @property
    def groups(self) -> Mapping[int, Sequence[int]]:
        """The members of each group that an answer mentions, single items included."""
        return self._members

    def group_of(self, item: int) -> int:
        return self._group.get(item, item)

    def rivals(self, item: int) -> Mapping[int, Answer]:
        """The groups known to differ from the item's, each with an answer that says so."""
        return self._rivals.get(self.group_of(item), {})

    def relation(self, i: int, j: int) -> bool | None:
        """True if the items are known to be the same, False if different, otherwise None."""
        if self.group_of(i) == self.group_of(j):
            return True
        return False if self.group_of(j) in self.rivals(i) else None

    def explain(self, i: int, j: int) -> list[Answer]:
        """The answers from which the relation of two items follows; none if it is unknown."""
        match self.relation(i, j):
            case True:
                return self._unfold(_Proof([], [(i, j)]))
            case False:
                return self._unfold(self._all_differ([(i, j)]))
        return []

    def links(self) -> Links:
        """The constraints as arrays."""
        apart = [(a, b) for a, rivals in self._rivals.items() for b in rivals if a < b]
        return contract(self.n_items, np.array(list(self._group.items())), np.array(apart))

    def copy(self) -> "Constraints":
        """Both share each group's members and rivals until one of them changes those."""
        other = copy.copy(self)
        other.answers, other._group = self.answers.copy(), self._group.copy()
        other._members, other._rivals = self._members.copy(), self._rivals.copy()
        other._tree, other._unshared, self._unshared = self._tree.copy(), set(), set()
        return other

    def add(self, answer: Answer) -> None:
        """Adds a "same" or "different" answer and deduces what follows.

        Raises:
          Contradiction: the answer cannot hold. Nothing has changed.
        """
        known = self.relation(answer.i, answer.j)
        if known is not None and known != answer.same:
            raise Contradiction(self.explain(answer.i, answer.j))
        if self.n_clusters == 1 and not answer.same:
            raise Contradiction([])
        if known is None:
            try:
                self._absorb(answer)
            except Contradiction as clash:
                # Only the k-class rules fail halfway, and rarely: replaying beats a journal.
                vars(self).update(vars(Constraints(self.n_items, self.n_clusters, self.answers)))
                raise Contradiction(a for a in clash.answers if a is not answer) from None
        self.answers.append(answer)
        self.n_confirmations += known is not None

    def _absorb(self, answer: Answer) -> None:
        for item in (answer.i, answer.j):
            if item not in self._group:
                self._group[item], self._members[item], self._rivals[item] = item, [item], {}
                self._unshared.add(item)
        if answer.same:
            fresh = self._join(answer.i, answer.j, _Proof([answer]))
        else:
            a, b = self._group[answer.i], self._group[answer.j]
            self._unshare(a, b)
            self._rivals[a][b] = self._rivals[b][a] = answer
            fresh = [(a, b)]
        while fresh and self.n_clusters and self.by_elimination:
            if deduction := self._deduce(*fresh[-1], self.n_clusters):
                fresh += self._join(*deduction)
            else:
                fresh.pop()

    def _join(self, i: int, j: int, proof: _Proof) -> list[tuple[int, int]]:
        """Merges two items' groups and returns the cannot-links that the larger one gains."""
        if len(self._members[self._group[i]]) < len(self._members[self._group[j]]):
            i, j = j, i
        kept, gone = self._group[i], self._group[j]
        self._unshare(kept, *self._rivals[gone])
        self._hang(j, i, proof)
        self._group.update(dict.fromkeys(self._members[gone], kept))
        self._members[kept] += self._members.pop(gone)
        gained = []
        for rival, witness in self._rivals.pop(gone).items():
            del self._rivals[rival][gone]
            if rival not in self._rivals[kept]:
                self._rivals[kept][rival] = self._rivals[rival][kept] = witness
                gained.append((kept, rival))
        return gained

    def _unshare(self, *groups: int) -> None:
        for group in groups:
            if group not in self._unshared:
                self._members[group] = self._members[group].copy()
                self._rivals[group] = self._rivals[group].copy()
                self._unshared.add(group)

    def _hang(self, item: int, parent: int, proof: _Proof) -> None:
        """Makes `item` the root of its tree, then a child of `parent`."""
        while True:
            above = self._tree.get(item)
            self._tree[item] = (parent, proof)
            if above is None:
                return
            parent, (item, proof) = item, above

    def _deduce(self, i: int, j: int, k: int) -> tuple[int, int, _Proof] | None:
        """Two groups that must be one, now that those of `i` and `j` differ."""
        for clique in cliques_through(self._rivals, self._group[i], self._group[j], k):
            n_refusals = Counter(chain.from_iterable(self._rivals[group] for group in clique))
            for outsider, count in n_refusals.items():
                if count < k - 1 or outsider in clique:
                    continue
                left = [group for group in clique if group not in self._rivals[outsider]]
                refusals = [(outsider, group) for group in clique if group not in left]
                proof = self._all_differ([*combinations(clique, 2), *refusals])
                if not left:
                    raise Contradiction(self._unfold(proof))
                return outsider, left[0], proof
        return None

    def _all_differ(self, pairs: Iterable[tuple[int, int]]) -> _Proof:
        answers, joined = [], []
        for i, j in pairs:
            witness = self.rivals(i)[self._group[j]]
            answers.append(witness)
            near, far = witness[:2] if self.relation(i, witness.i) else witness[1::-1]
            joined += [(i, near), (j, far)]
        return _Proof(answers, joined)

    def _unfold(self, proof: _Proof) -> list[Answer]:
        """Follows a proof down to the answers that it rests on."""
        answers, pending = list(proof.answers), list(proof.joined)
        seen: set[int] = set()
        while pending:
            up_i, up_j = map(self._ancestors, pending.pop())
            for item in sorted((set(up_i) ^ set(up_j)) - seen):
                seen.add(item)
                step = self._tree[item][1]
                answers += step.answers
                pending += step.joined
        return list(dict.fromkeys(answers))

    def _ancestors(self, item: int) -> list[int]:
        path = [item]
        while path[-1] in self._tree:
            path.append(self._tree[path[-1]][0])
        return path
