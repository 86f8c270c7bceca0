"""The clusters at one moment, arranged for looking at."""

from collections.abc import Sequence

import numpy as np

from ccjax.base.caching import cached
from ccjax.base.errors import InputError
from ccjax.base.validation import as_features
from ccjax.constraints import Answer, Constraints, Entry
from ccjax.constraints.log import ABSENT
from ccjax.data import Collection
from ccjax.geometry.distances import normalise
from ccjax.state import State


class NoSuchCluster(InputError):
    """A cluster's number is not, or no longer, in use."""


class Overview:
    """A state of the loop in terms of the collection's items. It never changes either.

    Attributes:
      state: The loop. Its rows are the items that have come in, ordered by their content.
      collection: All items.
      item_of: (m,) the item that each row stands for.
      rows: (n,) each item's row; `ABSENT` if it is unreadable or has not come in yet.
    """

    def __init__(self, state: State, collection: Collection, item_of: np.ndarray) -> None:
        self.state, self.collection, self.item_of = state, collection, item_of
        self._rankings: dict[int, np.ndarray] = {}

    @cached
    def rows(self) -> np.ndarray:
        return self._spread(np.arange(len(self.item_of)), ABSENT)

    @cached
    def items(self) -> np.ndarray:
        """The items that have come in."""
        return np.sort(self.item_of)

    @cached
    def labels(self) -> np.ndarray:
        """(n,) clusters; -1 for items of no kind, and for those that have no row."""
        return self._spread(self.state.labels, -1)

    @cached
    def confidence(self) -> np.ndarray:
        """(n,) the probability that each label is right."""
        return self._spread(self.state.confidence, 0)

    @property
    def features(self) -> np.ndarray:
        """(m, d) by row."""
        return self.state.features

    @cached
    def clusters(self) -> dict[int, np.ndarray]:
        """Each cluster's members, by number."""
        sorted_items = self.items[self.labels[self.items] >= 0]
        ordered = sorted_items[np.argsort(self.labels[sorted_items], kind="stable")]
        numbers, starts = np.unique(self.labels[ordered], return_index=True)
        return dict(zip(numbers.tolist(), np.split(ordered, starts[1:]), strict=False))

    @cached
    def entries(self) -> list[Entry]:
        """The answers in force, oldest first, each on the items that it was given for."""
        return [entry for entry in self._all_entries if not entry.inherited]

    @cached
    def set_aside(self) -> frozenset[Answer]:
        """Those of them that lost a conflict."""
        losers = (entry for entry in self.state.log.set_aside if not entry.inherited)
        return frozenset(entry.answer.about(self.item_of) for entry in losers)

    @cached
    def standing(self) -> list[Entry]:
        """The answers that the labels honour, inherited ones included."""
        losers = {entry.number for entry in self.state.log.set_aside}
        return [
            e for e in self._all_entries if e.answer.same is not None and e.number not in losers
        ]

    @cached
    def constraints(self) -> Constraints:
        """What follows from the standing answers."""
        known = self.state.constraints
        answers = (entry.answer for entry in self.standing)
        return Constraints(len(self.labels), known.n_clusters, answers, known.by_elimination)

    @cached
    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return {number: name.name for number, name in self.state.named.items()}

    @cached
    def name_holders(self) -> dict[int, list[int]]:
        """The items that carry each cluster's name, the latest last."""
        holders: dict[int, list[int]] = {}
        for name in self.state.log.names:
            if name.name and name.item != ABSENT:
                item = int(self.item_of[name.item])
                holders.setdefault(int(self.labels[item]), []).append(item)
        return holders

    def title(self, cluster: int) -> str:
        """The cluster's name, or else its number."""
        return self.names.get(cluster, f"Cluster {cluster}")

    def members(self, cluster: int) -> np.ndarray:
        """A cluster's items."""
        if cluster not in self.clusters:
            raise NoSuchCluster(f"There is no cluster {cluster}.")
        return self.clusters[cluster]

    def classify(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clusters and confidence of new items, from (m, d) features like the collection's."""
        features, width = as_features(features), self.features.shape[1]
        if features.shape[1] != width:
            raise InputError(f"The new items have {features.shape[1]} features, not {width}.")
        return self.state.settings.model.predict(self.state, features)

    def points(self, items: np.ndarray) -> np.ndarray:
        """The items' features, centred on their mean and scaled so that no square overflows."""
        return normalise(self.features[self.rows[items]])[0]

    def typical(self, cluster: int) -> np.ndarray:
        """A cluster's items: the surer half first, and each half by distance from the middle."""
        if cluster not in self._rankings:
            members = self.members(cluster)
            distances = np.linalg.norm(self.points(members), axis=1)
            unsure = self.confidence[members] < min(np.median(self.confidence[members]), 0.95)
            self._rankings[cluster] = members[np.lexsort((distances, unsure))]
        return self._rankings[cluster]

    def doubtful(self, cluster: int) -> np.ndarray:
        """A cluster's items, the least sure first."""
        members = self.typical(cluster)[::-1]
        return members[np.argsort(self.confidence[members], kind="stable")]

    def cover(self, cluster: int, without: Sequence[int] = ()) -> int:
        """The item that stands for a cluster, and that corrections link other items to.

        It is the most typical of the largest must-link group, among any that carry the name.
        It is `ABSENT` if the cluster has no items but those `without`.
        """
        ranked = self.typical(cluster)
        ranked = ranked[~np.isin(ranked, without)]
        if holders := set(self.name_holders.get(cluster, ())).difference(without):
            ranked = ranked[np.isin(ranked, [*holders])]
        return int(ranked[self._group_sizes[ranked].argmax()]) if len(ranked) else ABSENT

    def is_settled(self, item: int) -> bool:
        """Whether answers link the item to others."""
        return bool(self._group_sizes[item] > 1)

    def _spread(self, per_row: np.ndarray, missing: int) -> np.ndarray:
        values = np.full(len(self.collection), missing, per_row.dtype)
        values[self.item_of] = per_row
        return values

    @cached
    def _all_entries(self) -> list[Entry]:
        return [e._replace(answer=e.answer.about(self.item_of)) for e in self.state.log.entries]

    @cached
    def _group_sizes(self) -> np.ndarray:
        sizes = np.zeros(len(self.labels), int)
        for members in self.state.constraints.groups.values():
            sizes[self.item_of[members]] = len(members)
        return sizes
