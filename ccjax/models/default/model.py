"""The default model as a part of the loop."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from ccjax.cluster.numbering import renumber
from ccjax.constraints.repair import honour
from ccjax.models.base import Model, Parameters
from ccjax.models.default import fitting
from ccjax.models.default.beliefs import Beliefs, Fit
from ccjax.models.default.confidence import confidence
from ccjax.models.default.merging import fuse
from ccjax.models.default.questions import most_useful
from ccjax.models.default.space import vote
from ccjax.state import Problem, Question, State


@dataclasses.dataclass(frozen=True)
class DefaultModel(Model):
    """Gaussian process regression from the answered items, as docs/method.md describes."""

    is_quick: ClassVar[bool] = True

    def fit(self, problem: Problem, state: State) -> Fit:
        if state.fit is None:
            return fitting.start(problem)
        return fitting.refit(state.posterior, problem)

    def restore(self, problem: Problem, parameters: Parameters) -> Fit:
        return fitting.restore(problem, parameters)

    def infer(self, state: State) -> Beliefs:
        return Beliefs(state.fit, state.constraints, state.answers)

    def cluster(self, state: State) -> np.ndarray:
        """The believed classes, and no more than were asked for if the answers allow that."""
        beliefs, k = state.posterior, state.n_clusters
        if k and beliefs.n_clusters > k:
            # Clusters kept apart by a few of their members may still merge, if those move out.
            chances = beliefs.merge_chances
            class_of = fuse(chances, np.zeros(chances.shape, bool), beliefs.sizes, k)
            labels = honour(class_of[beliefs.clusters], state.constraints, state.features)
            if len(np.unique(labels)) <= k:
                return labels
        return beliefs.labels

    def sketch(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        return state.posterior.sketch

    def confidence(self, state: State) -> np.ndarray:
        believed = state.posterior.labels
        return confidence(state.posterior, renumber(state.clustering.labels, believed) == believed)

    def chance_of_same(self, state: State, pairs: np.ndarray) -> np.ndarray:
        return state.posterior.chance_of_same(pairs)

    def predict(self, state: State, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        space = state.fit.space
        stand_ins = space.stand_ins(features, np.arange(len(features)))
        return vote(stand_ins, state.labels[space.items], state.confidence[space.items])

    def questions(self, state: State) -> Iterable[Question | tuple[int, int]]:
        return most_useful(state.posterior, state.rng)

    def embed(self, state: State) -> np.ndarray:
        return state.fit.space.embed(state.features)

    def prototypes(self, state: State) -> Sequence[int]:
        return state.posterior.hubs
