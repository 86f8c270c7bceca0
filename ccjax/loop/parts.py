"""The one place where a loop's parts are found and checked."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ccjax import methods
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count, as_features
from ccjax.models.base import Model
from ccjax.models.function import FunctionModel
from ccjax.state import Clusterer, Learner, Selector, Settings, State

LearnFn = Callable[[State], np.ndarray | None]


def settings(
    n_clusters: int | None = None,
    *,
    selector: str | Selector = "default",
    clusterer: str | Clusterer | Model = "default",
    learner: str | LearnFn | Learner | None = None,
    cycle: int | None = None,
) -> Settings:
    """A loop's settings, from names or the user's own parts. `ActiveClusterer` describes them."""
    model = methods.find(clusterer, methods.CLUSTERERS, "clusterer")
    found = None
    if learner not in (None, "off"):
        found = methods.find(learner, methods.LEARNERS, "learner")
    return Settings(
        n_clusters,
        model if isinstance(model, Model) else FunctionModel(model),
        methods.find(selector, methods.SELECTORS, "selector"),
        found if found is None or isinstance(found, Learner) else _FunctionLearner(found),
        None if cycle is None else as_count(cycle, "cycle", 1, 2**31),
    )


class _FunctionLearner(NamedTuple):
    """A function from a state to new features, which serve as its weights."""

    learn_fn: LearnFn

    def train(self, state: State, weights: Any) -> np.ndarray | None:
        if (learned := self.learn_fn(state)) is None:
            return None
        if len(features := as_features(learned)) != len(state.features):
            raise InputError(
                f"The learner returned {len(features)} rows for {len(state.features)} items."
            )
        return features.copy()  # The function may write into the same array next time.

    def transform(self, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights
