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
        return [self.in_items(entry) for entry in self.state.log.entries if not entry.inherited]

    @cached
    def pairs(self) -> np.ndarray:
        """(q, 2) the items of each row of the log's table."""
        return self.item_of[self.state.log.table.pairs]

    @cached
    def set_aside(self) -> frozenset[Answer]:
        """The answers that lost a conflict."""
        losers = (entry for entry in self.state.log.set_aside if not entry.inherited)
        return frozenset(entry.answer.about(self.item_of) for entry in losers)

    @cached
    def standing(self) -> list[Entry]:
        """The answers that the labels honour, inherited ones included."""
        return [self.in_items(entry) for entry in self.state.log.standing]

    @cached
    def constraints(self) -> Constraints:
        """What follows from the standing answers."""
        known = self.state.constraints
        answers = (entry.answer for entry in self.standing)
        return Constraints(len(self.labels), known.n_clusters, answers, known.by_elimination)

    @property
    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return dict(self.state.names)

    @cached
    def confirmed(self) -> np.ndarray:
        """(n,) whether a person put each item where it is."""
        return self._spread(self.state.confirmed, False)

    def in_items(self, entry: Entry) -> Entry:
        """An entry of the log, about items."""
        return Entry(entry.number, entry.origin, entry.answer.about(self.item_of), entry.inherited)

    def standing_where(self, mask: np.ndarray) -> list[Entry]:
        """The standing answers among those that a mask of `pairs` picks."""
        log = self.state.log
        return [self.in_items(log.entries[at]) for at in np.flatnonzero(mask & log.is_standing)]

    def group_of(self, item: int) -> int:
        """A number that two items share if the answers say that they are the same."""
        return self.state.constraints.group_of(int(self.rows[item]))

    def carriers(self, name: str | None) -> list[int]:
        """The items that carry a name."""
        return self.item_of[self.state.log.carriers.get(name or "", [])].tolist()

    def title(self, cluster: int) -> str:
        """The cluster's name, or else its number."""
        return self.state.names.get(cluster, f"Cluster {cluster}" if cluster >= 0 else "No kind")

    def members(self, cluster: int) -> np.ndarray:
        """A cluster's items, or with -1 those of no kind."""
        if cluster == -1 and len(strays := self.items[self.labels[self.items] < 0]):
            return strays
        if cluster not in self.clusters:
            raise NoSuchCluster(f"There is no cluster {cluster}.")
        return self.clusters[cluster]

    def classify(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clusters and confidence of new items, from (m, d) features like the collection's."""
        features, width = as_features(features), self.features.shape[1]
        if features.shape[1] != width:
            raise InputError(f"The new items have {features.shape[1]} features, not {width}.")
        return self.state.settings.model.predict(self.state, features)

    def alike(self, item: int) -> np.ndarray:
        """The other items, the most similar first."""
        state = self.state
        if "embedding" not in state.per_fit:
            state.per_fit["embedding"] = normalise(state.settings.model.embed(state))[0]
        points, row = state.per_fit["embedding"], self.rows[item]
        order = np.argsort(np.einsum("ij,ij->i", points, points) - 2 * points @ points[row])
        return self.item_of[order[order != row]]

    def likeliest(self, item: int) -> list[int]:
        """The clusters, first those that the item is likeliest to be of."""
        others = {cluster: self.cover(cluster, [item]) for cluster in self.clusters}
        clusters = [cluster for cluster, other in others.items() if other != ABSENT]
        pairs = self.rows[np.array([(item, others[c]) for c in clusters], int).reshape(-1, 2)]
        if not clusters:
            return []
        chances = self.state.settings.model.chance_of_same(self.state, pairs)
        return [clusters[at] for at in np.argsort(-chances, kind="stable")]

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

    def examples(self, cluster: int, count: int) -> list[int]:
        """A cluster's most typical items, those that a person has confirmed first."""
        ranked = self.typical(cluster)
        return ranked[np.argsort(~self.confirmed[ranked], kind="stable")[:count]].tolist()

    def doubtful(self, cluster: int) -> np.ndarray:
        """A cluster's items, the least sure first."""
        members = self.typical(cluster)[::-1]
        return members[np.argsort(self.confidence[members], kind="stable")]

    def cover(self, cluster: int, without: Sequence[int] = ()) -> int:
        """The item that stands for a cluster, and that corrections link other items to.

        It is the most typical of the largest must-link group, or `ABSENT` if the cluster has no
        items but those `without`.
        """
        if cluster < 0:
            raise InputError(
                "Items of no kind are not a cluster. Move them to one, or mark them as junk."
            )
        ranked = self.typical(cluster)
        ranked = ranked[~np.isin(ranked, without)]
        return int(ranked[self._group_sizes[ranked].argmax()]) if len(ranked) else ABSENT

    def _spread(self, per_row: np.ndarray, missing: int) -> np.ndarray:
        values = np.full(len(self.collection), missing, per_row.dtype)
        values[self.item_of] = per_row
        return values

    @cached
    def _group_sizes(self) -> np.ndarray:
        groups, sizes = self.state.constraints.groups.values(), np.zeros(len(self.labels), int)
        counts = np.fromiter(map(len, groups), int)
        sizes[self.item_of[[row for group in groups for row in group]]] = counts.repeat(counts)
        return sizes
