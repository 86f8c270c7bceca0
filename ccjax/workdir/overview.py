"""The clusters at one moment, arranged for looking at."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ccjax.base.errors import InputError
from ccjax.constraints import Answer, Constraints
from ccjax.geometry.distances import normalise
from ccjax.workdir.ledger import ABSENT
from ccjax.workdir.store import Entry, Name


class NoSuchCluster(InputError):
    """A cluster's number is not, or no longer, in use."""


@dataclasses.dataclass(frozen=True, eq=False)
class Overview:
    """It never changes, so it can be read while the work goes on. Items are collection positions.

    Attributes:
      labels: (n,) clusters; `ABSENT` for items that are unreadable or have not come in yet.
      confidence: (n,) the probability that each label is right.
      entries: The answers in force, oldest first.
      set_aside: Those of them that lost a conflict.
      n_clusters: The number of clusters that the standing answers must fit into, if any.
      given_names: The names in force, oldest first.
      hubs: An item of each piece that the loop holds apart. A cluster may be several pieces.
      features: (m, d) what the loop knows of the items that have come in.
      rows: (n,) each item's row of `features`.
    """

    labels: np.ndarray
    confidence: np.ndarray
    entries: Sequence[Entry]
    set_aside: frozenset[Answer]
    n_clusters: int | None
    given_names: Sequence[Name]
    hubs: Sequence[int]
    features: np.ndarray
    rows: np.ndarray
    _rankings: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, init=False)

    @functools.cached_property
    def items(self) -> np.ndarray:
        """The items that have a cluster."""
        return np.flatnonzero(self.labels != ABSENT)

    @functools.cached_property
    def clusters(self) -> dict[int, np.ndarray]:
        """Each cluster's members, by number."""
        ordered = self.items[np.argsort(self.labels[self.items], kind="stable")]
        numbers, starts = np.unique(self.labels[ordered], return_index=True)
        return dict(zip(numbers.tolist(), np.split(ordered, starts[1:]), strict=True))

    @functools.cached_property
    def standing(self) -> list[Entry]:
        """The answers that the labels honour."""
        decided = (entry for entry in self.entries if entry.answer.same is not None)
        return [entry for entry in decided if entry.answer not in self.set_aside]

    @functools.cached_property
    def constraints(self) -> Constraints:
        """What follows from the standing answers."""
        return Constraints(len(self.labels), self.n_clusters, (e.answer for e in self.standing))

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """The names of the clusters that have one."""
        return {number: name.name for number, name in self.named.items()}

    @functools.cached_property
    def named(self) -> dict[int, Name]:
        """A name follows the item that it was given through, or failing that the number."""
        named = {}
        for name in self.given_names:
            number = name.cluster if name.item == ABSENT else int(self.labels[name.item])
            if name.name:
                named[number] = name
            elif number in named and named[number].item == ABSENT:
                del named[number]
        return {number: name for number, name in named.items() if number in self.clusters}

    def title(self, cluster: int) -> str:
        """The cluster's name, or else its number."""
        return self.names.get(cluster, f"Cluster {cluster}")

    def members(self, cluster: int) -> np.ndarray:
        """A cluster's items."""
        if cluster not in self.clusters:
            raise NoSuchCluster(f"There is no cluster {cluster}.")
        return self.clusters[cluster]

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

        It carries the cluster's name, or else is the most typical of its largest must-link group.
        It is `ABSENT` if the cluster has no items but those `without`.
        """
        ranked = self.typical(cluster)
        ranked = ranked[~np.isin(ranked, without)]
        if cluster in self.named and self.named[cluster].item in ranked:
            return self.named[cluster].item
        return int(ranked[self._group_sizes[ranked].argmax()]) if len(ranked) else ABSENT

    def is_settled(self, item: int) -> bool:
        """Whether answers link the item to others."""
        return bool(self._group_sizes[item] > 1)

    @functools.cached_property
    def _group_sizes(self) -> np.ndarray:
        sizes = np.zeros(len(self.labels), int)
        for members in self.constraints.groups.values():
            sizes[members] = len(members)
        return sizes
