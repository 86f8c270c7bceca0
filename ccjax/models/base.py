"""What the loop asks of a model, with answers that suit any that can cluster."""

import abc
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ccjax.cluster.numbering import renumber
from ccjax.constraints import Answer
from ccjax.geometry.distances import normalise
from ccjax.state import Clustering, Problem, Question, State

Parameters = Mapping[str, np.ndarray]

_MOST_SAMPLED = 4096
_VOTERS = 5
_CHANCE_WITHIN_CLUSTER = 0.8


class Fit(NamedTuple):
    """The least that a fit is. A model's own may hold more, if `restore` can rebuild that."""

    parameters: Parameters


@dataclasses.dataclass(frozen=True)
class Model(abc.ABC):
    """A frozen dataclass of settings, whose methods are pure. Only `cluster` must be written.

    Saved parameters are used again only by a model with the same `repr`, so one whose parameters
    change their meaning must change that too.

    Attributes:
      is_quick: Whether `sketch` is cheap enough for every answer. Otherwise cluster numbers are
        carried from one refit or correction to the next.
    """

    is_quick: ClassVar[bool] = False

    def fit(self, problem: Problem, state: State) -> Any:
        """The slow step, at the start and at each refit.

        Args:
          problem: The features to fit, which a learner may just have changed.
          state: The state before. At the start, its `fit` is None.

        Returns:
          Something with `parameters`: a few small arrays, which are all that is saved.
        """
        return Fit({})

    def restore(self, problem: Problem, parameters: Parameters) -> Any:
        """Exactly the fit that had these parameters."""
        return Fit(parameters)

    def infer(self, state: State) -> Any:
        """Work on `state.fit` and the answers that the methods below share, as `state.posterior`.

        The result must not refer to `state`, or its arrays would wait for the garbage collector.
        """
        return None

    @abc.abstractmethod
    def cluster(self, state: State) -> Clustering | np.ndarray:
        """Each item's cluster. The loop moves any answered item that this misplaces."""

    def sketch(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """A few thousand items, those that answers mention among them, and their clusters.

        The loop follows these from step to step, so that a cluster keeps its number.
        """
        mentioned = [item for group in state.constraints.groups.values() for item in group]
        items = np.union1d(_sample(state), np.array(mentioned, int))
        return items, state.clustering.labels[items]

    def confidence(self, state: State) -> np.ndarray:
        """(n,) the probability that each item is in the right cluster."""
        other = state.by_default
        agrees = renumber(state.clustering.labels, other.labels) == other.labels
        return np.where(agrees, other.confidence, (1 - other.confidence) / 2)

    def chance_of_same(self, state: State, pairs: np.ndarray) -> np.ndarray:
        """(q,) the probability that the answer about each of `pairs` (q, 2) is "same"."""
        together = np.equal(*state.refitted.clustering.labels[pairs.T])
        return np.where(together, _CHANCE_WITHIN_CLUSTER, 1 - _CHANCE_WITHIN_CLUSTER)

    def suspicious(self, state: State, answers: Sequence[Answer]) -> np.ndarray:
        """(q,) which of many fallible answers, about to be told at once, are probably wrong."""
        other = state.by_default
        return other.settings.model.suspicious(other, answers)

    def predict(self, state: State, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (m,) clusters of new rows, numbered as in `state.labels`, and their confidence."""
        from sklearn.neighbors import KNeighborsClassifier

        items = _sample(state)
        points, centre, scale = normalise(state.features[items])
        voters = KNeighborsClassifier(min(_VOTERS, len(items)), weights="distance")
        new = (features - centre) / scale
        votes = voters.fit(points, state.labels[items]).predict_proba(new)
        nearest = items[voters.kneighbors(new, 1, return_distance=False)[:, 0]]
        return voters.classes_[votes.argmax(axis=1)], votes.max(axis=1) * state.confidence[nearest]

    def questions(self, state: State) -> Iterable[Question | tuple[int, int]]:
        """The pairs that the model would ask about, the best first."""
        other = state.by_default
        return other.settings.model.questions(other)

    def mixed_questions(
        self, state: State, most_others: int
    ) -> Iterable[Question | tuple[int, int]]:
        """The same, where screens of up to `most_others` and items alone are allowed too."""
        return self.questions(state)

    def twins(self, state: State) -> Iterable[Question]:
        """Pairs that would show two large clusters to be one class, which no spot check can."""
        return []

    def embed(self, state: State) -> np.ndarray:
        """(n, e) the items as the model compares them."""
        return state.features

    def prototypes(self, state: State) -> Sequence[int]:
        """An item of each piece that the model holds apart. A merge links those of its clusters."""
        return []


def _sample(state: State) -> np.ndarray:
    return np.random.default_rng(state.seed).permutation(len(state.features))[:_MOST_SAMPLED]
