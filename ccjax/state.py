"""The loop's state, which is what its parts are given, and what they return."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from ccjax import methods
from ccjax.base.caching import cached
from ccjax.base.errors import InputError
from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer, Constraints, Log
from ccjax.constraints.log import ABSENT, NO_KIND, UNNUMBERED
from ccjax.constraints.repair import honour
from ccjax.geometry.distances import normalise
from ccjax.geometry.duplicates import first_copies

if TYPE_CHECKING:
    from ccjax.models.base import Model


_TRUST_IN_JUNK = 0.98


class Clustering(NamedTuple):
    """A model's result.

    Attributes:
      labels: (n,) each item's cluster, or -1 for an item of no kind.
      medoids: (k,) the item at the centre of each cluster, if the method has such a thing.
    """

    labels: np.ndarray
    medoids: np.ndarray | None = None


class Question(NamedTuple):
    """One item against others: which of them are of its kind? With no others: which kind is it?

    Attributes:
      purpose: Why a model asks, if it wants to find the answer again in the log. A question with a
        purpose is asked even if its answer follows from earlier ones.
    """

    item: int
    others: tuple[int, ...]
    purpose: str = ""


Clusterer = Callable[["State"], Clustering | np.ndarray]
# It takes a state and, if it can ask in all three forms, the most others that a question may show.
Selector = Callable[..., Iterable[Question | tuple[int, int]]]


@runtime_checkable
class Learner(Protocol):
    """Improves features. What it has learned is a value, which the log keeps."""

    def train(self, state: "State", weights: Any) -> Any:
        """New weights, or None to keep these. They are None at first."""

    def transform(self, inputs: np.ndarray, weights: Any) -> np.ndarray:
        """The features that `weights` make of the (n, d) unlearned ones."""


@runtime_checkable
class Guessing(Protocol):
    """A learner whose features may rest on a guess, which no model can tell from them."""

    def trust(self, weights: Any) -> float:
        """What multiplies the confidence of the items that nobody has confirmed."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """The parts of a loop. `ccjax.loop.settings` makes them from names."""

    n_clusters: int | None
    model: "Model"
    selector: Selector
    learner: Learner | None
    cycle: int | None


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """What a model is fitted to, apart from the answers."""

    features: np.ndarray
    n_clusters: int | None
    seed: int

    @cached
    def points(self) -> np.ndarray:
        """The features centred and scaled, as the distance kernels need them."""
        return normalise(self.features)[0]

    @cached
    def original(self) -> np.ndarray:
        """(n,) the first item identical to each item."""
        return first_copies(self.features)

    @cached
    def digest(self) -> str:
        content = hashlib.sha256(np.ascontiguousarray(self.features).data).hexdigest()[:32]
        return f"{content} {self.features.shape} {self.seed}"


@dataclasses.dataclass(frozen=True, eq=False)
class State:
    """The loop after some steps. It never changes, and computes only what is asked of it.

    Attributes:
      settings: The loop's parts.
      inputs: (n, d) the features before any learning.
      problem: The features as of the last refit, the count and the seed.
      log: All that was said, and where each refit took effect.
      fit: What the model made of the last refit. None while it makes the first.
      per_fit: Results that hold until the next refit, shared by the states up to it.
      memo: Results that hold for this state alone.
    """

    settings: Settings
    inputs: np.ndarray
    problem: Problem
    log: Log
    fit: Any = None
    per_fit: dict[Any, Any] = dataclasses.field(default_factory=dict)
    memo: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False)

    @property
    def features(self) -> np.ndarray:
        return self.problem.features

    @property
    def points(self) -> np.ndarray:
        return self.problem.points

    @property
    def seed(self) -> int:
        return self.problem.seed

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters that the user asked for, if any."""
        return self.problem.n_clusters

    @property
    def cluster_count(self) -> int:
        """`n_clusters`, or else the default model's estimate of it."""
        return self.n_clusters or int(self.by_default.labels_in_use.size)

    @property
    def answers(self) -> Sequence[Answer]:
        """Everything in force, unsure answers and those set aside included."""
        return self.log.answers

    @property
    def n_answers(self) -> int:
        return len(self.answers)

    def has_compared(self, i: int, j: int) -> bool:
        """Whether an answer, even an unsure one, is about these items or copies of them."""
        low, high = sorted(self.problem.original[[i, j]].tolist())
        code = low * len(self.features) + high
        return bool(self._compared[self._compared.searchsorted(code)] == code)

    @cached
    def _compared(self) -> np.ndarray:
        """A number for each such pair, ascending, and one above them all."""
        a, b = self.problem.original[self.log.table.pairs.T].astype(np.int64)
        count = len(self.features)
        return np.sort(np.append(np.minimum(a, b) * count + np.maximum(a, b), count**2))

    @property
    def constraints(self) -> Constraints:
        """What follows from the standing answers."""
        return self.log.constraints

    @property
    def key(self) -> jax.Array:
        """A random key that belongs to this seed and number of answers."""
        return jax.random.fold_in(jax.random.key(self.seed), self.n_answers)

    @property
    def rng(self) -> np.random.Generator:
        """The same as `key`, for code on the host."""
        return np.random.default_rng([self.seed, self.n_answers])

    @cached
    def posterior(self) -> Any:
        """What the model infers from its fit and the answers."""
        return self.settings.model.infer(self)

    @cached
    def clustering(self) -> Clustering:
        """The model's result, repaired wherever it breaks a standing answer."""
        result = self.settings.model.cluster(self)
        result = result if isinstance(result, Clustering) else Clustering(result)
        labels = np.asarray(result.labels)
        if labels.shape != (len(self.features),) or labels.dtype.kind not in "iub":
            raise InputError(
                f"A clusterer must return one integer per item, not {labels.dtype} of shape"
                f" {labels.shape}."
            )
        labels = honour(labels, self.constraints, self.features)
        labels[self.log.junk] = -1
        return result._replace(labels=labels)

    @cached
    def labels(self) -> np.ndarray:
        """(n,) the clustering under the numbers that the person knows."""
        return renumber(self.clustering.labels, self.log.numbers())

    def share_moved(self, step: int) -> float:
        """The share of items that have changed cluster since a step, going by those followed."""
        before = self.log.numbers(through=step)
        followed = before != UNNUMBERED
        return float(np.sum(before[followed] != self.labels[followed]) / max(followed.sum(), 1))

    @property
    def labels_in_use(self) -> np.ndarray:
        """The clusters' numbers, ascending."""
        return np.unique(self.labels[self.labels >= 0])

    @cached
    def names(self) -> dict[int, str]:
        """Each name goes to the cluster that holds most of its carriers, the latest on a tie.

        Clusters that a person has not named take the names that they were started from.
        """
        given = [name for name in self.log.names[::-1] if name.name not in ("", NO_KIND)]
        votes = Counter((int(self.labels[n.item]), n.name) for n in given if n.item != ABSENT)
        # A name whose carriers have all gone stays with its number.
        by_number = {name.cluster: name for name in self.log.names}.values()
        orphans = [(name.cluster, name.name) for name in by_number if name.item == ABSENT]
        hints = (
            hint
            for hint in self.log.hints
            if hint.cluster == ABSENT and hint.item < len(self.labels)
        )
        guesses = Counter((int(self.labels[hint.item]), hint.name) for hint in hints)
        names: dict[int, str] = {}
        free = set(self.labels_in_use.tolist())
        for cluster, name in [
            *(place for place, _ in votes.most_common()),
            *orphans,
            *(p for p, _ in guesses.most_common()),
        ]:
            if cluster in free and name not in ("", NO_KIND, *names.values()):
                names[cluster] = name
                free.remove(cluster)
        return dict(sorted(names.items()))

    @cached
    def confirmed(self) -> np.ndarray:
        """(n,) whether a person put each item there: by name, or in its cluster's main group."""
        confirmed = np.zeros(len(self.labels), bool)
        groups = sorted(self.constraints.groups.values(), key=len)
        for group in {self.labels[g[0]]: g for g in groups if len(g) > 1}.values():
            confirmed[group] = True
        names = self.names | {-1: NO_KIND}
        confirmed[
            [i for i, name in self.log.labelled.items() if names.get(self.labels[i]) == name]
        ] = True
        return confirmed

    @cached
    def confidence(self) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster."""
        confidence = np.array(self.settings.model.confidence(self))
        if self.log.hints and isinstance(learner := self.settings.learner, Guessing):
            confidence[~self.confirmed] *= learner.trust(self.log.weights)
        confidence[self.log.junk] = np.maximum(confidence[self.log.junk], _TRUST_IN_JUNK)
        return confidence

    @property
    def refitted(self) -> "State":
        """The state as the last refit saw it."""
        if "refitted" not in self.per_fit:
            log = self.log.through(self.log.checkpoint.through if self.log.checkpoint else 0)
            self.per_fit["refitted"] = dataclasses.replace(self, log=log, per_fit={})
        return self.per_fit["refitted"]

    @property
    def previous(self) -> Clustering | None:
        """The clustering at the last refit, as a warm start."""
        return None if self.fit is None else self.refitted.clustering

    @property
    def by_default(self) -> "State":
        """The same answers under the default model, which is fitted only if a part consults it."""
        return self.under(methods.find("default", methods.CLUSTERERS, "clusterer"))

    @property
    def beliefs(self) -> Any:
        """The default model's posterior, whichever model is in use."""
        return self.by_default.posterior

    def under(self, model: "Model") -> "State":
        """The same answers under any model."""
        if model == self.settings.model:
            return self
        if model not in self.memo:
            settings = dataclasses.replace(self.settings, model=model)
            if model not in self.per_fit:
                self.per_fit[model] = self.fitted_afresh(settings)
            fit = self.per_fit[model]
            self.memo[model] = dataclasses.replace(self, settings=settings, fit=fit, per_fit={})
        return self.memo[model]

    def fitted_afresh(self, settings: Settings) -> Any:
        """A fit to the answers that the last refit saw, made without the refits before it."""
        model, seen = settings.model, self.refitted.log
        blank = State(settings, self.inputs, self.problem, Log(seen.n_items, self.n_clusters))
        start = dataclasses.replace(blank, fit=model.fit(self.problem, blank), per_fit={})
        if len(seen.steps) == 1:
            return start.fit
        later = dataclasses.replace(start, log=seen, per_fit={"refitted": start})
        return model.fit(self.problem, later)
