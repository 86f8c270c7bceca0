"""What the answers give to learn from, and what is kept back to judge the result."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from ccjax.constraints import Constraints
from ccjax.geometry.distances import normalise
from ccjax.learn.losses import DIFFERENT, SAME, UNKNOWN
from ccjax.state import State

_MOST_BELIEVED = 4096
_ITEMS_PER_CLUSTER = 4  # The least in a batch, on average, or too few pairs would be the same.


def known_relations(constraints: Constraints, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What the answers say or imply about each pair: SAME, DIFFERENT or UNKNOWN."""
    groups = [constraints.group_of(item) for item in columns.tolist()]
    relations = np.full((len(rows), len(columns)), UNKNOWN, np.int8)
    for relation, item in zip(relations, rows.tolist(), strict=True):
        rivals = constraints.rivals(item)
        relation[np.array([group in rivals for group in groups], bool)] = DIFFERENT
        relation[np.equal(groups, constraints.group_of(item))] = SAME
    return relations


class Examples:
    """The items of one refit, as rows of the loop.

    Attributes:
      answered: Items that answers mention, and that training may see.
      held_out: Items that answers mention, and that training never sees.
      believed: Other items, whose clusters are likely enough to train on.
      labels: (n,) every item's cluster, numbered from 0.
    """

    def __init__(
        self, state: State, withheld: np.ndarray, belief_share: float, rng: np.random.Generator
    ) -> None:
        """Splits the items. `withheld` (n,) marks those that may never be trained on."""
        self._constraints, self._belief_share, self._rng = state.constraints, belief_share, rng
        self.labels = np.unique(state.clustering.labels, return_inverse=True)[1]
        mentioned = np.array(sorted(i for g in state.constraints.groups.values() for i in g), int)
        self.answered = mentioned[~withheld[mentioned]]
        self.held_out = mentioned[withheld[mentioned]]
        self.believed = np.empty(0, int)
        if belief_share and len(mentioned):
            self.believed = self._confident(state, mentioned, withheld)

    def _confident(self, state: State, mentioned: np.ndarray, withheld: np.ndarray) -> np.ndarray:
        """The more confident half of each cluster."""
        items = self._rng.permutation(np.setdiff1d(np.flatnonzero(~withheld), mentioned))
        items = items[: 2 * _MOST_BELIEVED]
        if not len(items):
            return items
        confidence, labels = np.asarray(state.confidence)[items], self.labels[items]
        medians = np.zeros(self.labels.max() + 1)
        for label in np.unique(labels):
            medians[label] = np.median(confidence[labels == label])
        items = items[confidence >= medians[labels]]
        # An item beside a held-out one owes its cluster to that answer, and would give it away.
        points = normalise(np.asarray(state.features)[np.concatenate([items, mentioned])])[0]
        nearest = pairwise_distances_argmin(points[: len(items)], points[len(items) :])
        return items[~withheld[mentioned[nearest]]]

    def has_contrast(self) -> bool:
        """Whether there is anything to learn: something to pull together and to push apart."""
        if len(np.unique(self.labels[self.answered])) < 2:
            return False
        groups = [self._constraints.group_of(item) for item in self.answered.tolist()]
        return len(self.believed) > 0 or len(set(groups)) < len(groups)

    def draw(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """A batch of `size` items, and its (size, size) relations."""
        clusters = self._rng.permutation(np.unique(self.labels[self.answered]))
        clusters = clusters[: max(2, size // _ITEMS_PER_CLUSTER)]
        answered = self.answered[np.isin(self.labels[self.answered], clusters)]
        believed = self.believed[np.isin(self.labels[self.believed], clusters)]
        believed = self._rng.permutation(believed)[: int(size * self._belief_share)]
        answered = np.resize(self._rng.permutation(answered), size - len(believed))
        items = np.concatenate([answered, believed])

        relations = known_relations(self._constraints, items, items)
        if self._belief_share:
            together = self.labels[items, None] == self.labels[items]
            guesses = np.where(together, SAME, DIFFERENT)
            relations = np.where(relations == UNKNOWN, guesses, relations).astype(np.int8)
        np.fill_diagonal(relations, UNKNOWN)
        return items, relations
