"""What the parts of the loop are given, and what they return."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ccjax.base.errors import InputError
from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer, Constraints
from ccjax.constraints.repair import honour
from ccjax.geometry.distances import normalise
from ccjax.models.default import Beliefs, Fit, confidence


class Clustering(NamedTuple):
    """A clusterer's result.

    Attributes:
      labels: (n,) each item's cluster.
      medoids: (k,) the item at the centre of each cluster, if the method has such a thing.
    """

    labels: np.ndarray
    medoids: np.ndarray | None = None


class Check(NamedTuple):
    """A question whose answer should follow from earlier ones, asked to test them."""

    i: int
    j: int


Clusterer = Callable[["State"], Clustering | np.ndarray]
Selector = Callable[["State"], Iterable[tuple[int, int]]]
Learner = Callable[["State"], np.ndarray | None]


@dataclasses.dataclass(frozen=True, eq=False)
class State:
    """The loop after some answers. It never changes, and computes only what is asked of it.

    Attributes:
      features: (n, d) the features as of the last refit.
      answers: everything said so far, unsure answers and those set aside included.
      constraints: what follows from the standing answers.
      seed: the run's seed.
      clusterer: the part behind `clustering`.
      fit: the similarities that beliefs rest on, as of the last refit.
      refitted: the state just after the last refit; None in that state itself.
      inherited: in a refit's own state, the clustering from just before it, unless that is
        the default clusterer's.
    """

    features: np.ndarray
    answers: Sequence[Answer]
    constraints: Constraints
    seed: int
    clusterer: Clusterer
    fit: Fit
    refitted: "State | None" = None
    inherited: Clustering | None = None

    @property
    def n_answers(self) -> int:
        return len(self.answers)

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters that the user asked for, if any."""
        return self.constraints.n_clusters

    @property
    def cluster_count(self) -> int:
        """`n_clusters`, or else the present estimate of it."""
        return self.n_clusters or self.beliefs.n_clusters

    @property
    def key(self) -> jax.Array:
        """A random key that belongs to this seed and number of answers."""
        return jax.random.fold_in(jax.random.key(self.seed), self.n_answers)

    @property
    def rng(self) -> np.random.Generator:
        """The same as `key`, for code on the host."""
        return np.random.default_rng([self.seed, self.n_answers])

    @property
    def previous(self) -> Clustering | None:
        """The clustering at the last refit: a warm start that no later call can have changed."""
        return self.refitted.clustering if self.refitted else self.inherited

    @functools.cached_property
    def points(self) -> np.ndarray:
        """The features centred and scaled, as the distance kernels need them."""
        return self.refitted.points if self.refitted else normalise(self.features)[0]

    @functools.cached_property
    def beliefs(self) -> Beliefs:
        """Each item's probable class, whichever clusterer is in use."""
        return Beliefs(self.fit, self.constraints, self.answers)

    @functools.cached_property
    def clustering(self) -> Clustering:
        """The clusterer's result, repaired wherever it breaks a standing answer."""
        result = self.clusterer(self)
        result = result if isinstance(result, Clustering) else Clustering(result)
        labels = np.asarray(result.labels)
        if labels.shape != (len(self.features),) or labels.dtype.kind not in "iub":
            raise InputError(
                f"A clusterer must return one integer per item, not {labels.dtype} of shape"
                f" {labels.shape}."
            )
        return result._replace(labels=honour(labels, self.constraints, self.features))

    @functools.cached_property
    def confidence(self) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster."""
        believed = self.beliefs.labels
        return confidence(self.beliefs, renumber(self.clustering.labels, believed) == believed)
