"""What the answers give to learn from, and what is kept back to judge the result."""

import numpy as np

from ccjax.constraints import Constraints
from ccjax.geometry.distances import normalise
from ccjax.learn.losses import DIFFERENT, SAME, UNKNOWN
from ccjax.state import State

_MOST_SAMPLED = 8192
_DOUBTED_SHARE = 0.25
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
      answered: Items to train on that answers mention.
      believed: Other items to train on, whose clusters are likely enough.
      held_out_answered: Items that a "same" answer has placed, and that training never sees.
      held_out_believed: Other likely items that it never sees.
      labels: (n,) every item's cluster, numbered from 0.
    """

    def __init__(
        self, state: State, withheld: np.ndarray, belief_share: float, rng: np.random.Generator
    ) -> None:
        """Splits the items. `withheld` (n,) marks those that may never be trained on."""
        from sklearn.metrics import pairwise_distances_argmin

        self._constraints, self._belief_share, self._rng = state.constraints, belief_share, rng
        labels = state.clustering.labels
        # Items of no kind are not alike, so each counts as a cluster.
        apart = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
        self.labels = np.unique(apart, return_inverse=True)[1]
        groups = state.constraints.groups.values()
        mentioned = np.array(sorted(item for group in groups for item in group), int)
        placed = np.array(sorted(item for group in groups if len(group) > 1 for item in group), int)
        self.answered = mentioned[~withheld[mentioned]]
        self.held_out_answered = placed[withheld[placed]]
        self.believed = self.held_out_believed = np.empty(0, int)
        if belief_share and 0 < len(mentioned) < len(self.labels):
            items = self._confident(state, mentioned)
            # An item beside a held-out one owes its cluster to that answer and would give it away.
            points = normalise(state.features[np.concatenate([items, mentioned])])[0]
            nearest = pairwise_distances_argmin(points[: len(items)], points[len(items) :])
            self.believed = items[~withheld[items] & ~withheld[mentioned[nearest]]]
            self.held_out_believed = items[withheld[items]]

    def _confident(self, state: State, mentioned: np.ndarray) -> np.ndarray:
        """Each cluster's other items, or a sample of them, less the most doubtful."""
        others = np.setdiff1d(np.flatnonzero(state.clustering.labels >= 0), mentioned)
        items = self._rng.permutation(others)[:_MOST_SAMPLED]
        confidence, labels = state.confidence[items], self.labels[items]
        least = np.zeros(self.labels.max() + 1)
        for label in np.unique(labels):
            least[label] = np.quantile(confidence[labels == label], _DOUBTED_SHARE)
        return items[confidence >= least[labels]]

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
        return items, self.relations(items, items)

    def relations(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What the answers say of each pair or, when beliefs count, else what the clusters do."""
        relations = known_relations(self._constraints, rows, columns)
        if self._belief_share:
            guesses = np.where(self.labels[rows, None] == self.labels[columns], SAME, DIFFERENT)
            relations = np.where(relations == UNKNOWN, guesses, relations).astype(np.int8)
        return np.where(rows[:, None] == columns, np.int8(UNKNOWN), relations)
