"""Learners by name for `ActiveClusterer`: the small network, on the features that it was given."""

import numpy as np

from ccjax.config import get_config
from ccjax.data import Collection
from ccjax.data.collection import row_numbers
from ccjax.encoders.weights import Variables
from ccjax.learn.tuner import FineTuner
from ccjax.state import State


class HeadLearner:
    """A `FineTuner` at depth "head", under the centre loss."""

    loss = "centre"

    def train(self, state: State, weights: Variables | None) -> Variables | None:
        return self._tuner(state.inputs, state.seed).train(state, weights)

    def transform(self, inputs: np.ndarray, weights: Variables) -> np.ndarray:
        return self._tuner(inputs, 0).transform(inputs, weights)

    def _tuner(self, inputs: np.ndarray, seed: int) -> FineTuner:
        config, ids = get_config(), row_numbers(len(inputs))
        config.seed, config.learn.depth, config.learn.loss = seed, "head", self.loss
        return FineTuner(Collection(ids, ids, inputs), config)


class TripletLearner(HeadLearner):
    loss = "triplet"


class ContrastiveLearner(HeadLearner):
    loss = "contrastive"
