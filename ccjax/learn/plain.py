"""Learners by name for `ActiveClusterer`: the small network, on the features that it was given."""

import functools

import numpy as np

from ccjax.config import get_config
from ccjax.data import Collection
from ccjax.data.collection import row_numbers
from ccjax.learn.tuner import FineTuner
from ccjax.state import State


class HeadLearner:
    """A `FineTuner` at depth "head", made when the loop first shows its features."""

    def __init__(self, loss: str) -> None:
        self._config = get_config()
        self._config.learn.depth, self._config.learn.loss = "head", loss
        self._tuner: FineTuner | None = None

    def __call__(self, state: State) -> np.ndarray | None:
        if self._tuner is None:
            self._config.seed = state.seed
            ids = row_numbers(len(state.features))
            self._tuner = FineTuner(Collection(ids, ids, state.features), self._config)
        return self._tuner(state)


triplet = functools.partial(HeadLearner, "triplet")
contrastive = functools.partial(HeadLearner, "contrastive")
centre = functools.partial(HeadLearner, "centre")
