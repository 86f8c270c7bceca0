"""The default model as a part of the loop."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from ccjax.constraints import Answer
from ccjax.models.base import Model, Parameters
from ccjax.models.default import confidence, fitting, screening
from ccjax.models.default.fit import Fit
from ccjax.models.default.forms import Menu
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.questions import Agenda
from ccjax.models.default.settings import Settings
from ccjax.state import Problem, Question, State


@dataclasses.dataclass(frozen=True)
class DefaultModel(Settings, Model):
    """Gaussian process regression over pieces that may merge, as docs/method.md describes."""

    is_quick: ClassVar[bool] = True

    def fit(self, problem: Problem, state: State) -> Fit:
        if state.fit is None:
            return fitting.start(problem, self)
        return fitting.refit(state.posterior, problem)

    def restore(self, problem: Problem, parameters: Parameters) -> Fit:
        return fitting.restore(problem, parameters, self)

    def infer(self, state: State) -> Posterior:
        return Posterior(state.fit, state.log)

    def cluster(self, state: State) -> np.ndarray:
        return state.posterior.labels

    def sketch(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        return state.posterior.sketch.items, state.posterior.sketch.labels

    def confidence(self, state: State) -> np.ndarray:
        sure = confidence.of_all(state.posterior)
        return np.where(state.clustering.labels == state.posterior.labels, sure, (1 - sure) / 2)

    def chance_of_same(self, state: State, pairs: np.ndarray) -> np.ndarray:
        return state.posterior.chance_of_same(pairs)

    def suspicious(self, state: State, answers: Sequence[Answer]) -> np.ndarray:
        return screening.suspicious(state.posterior, answers)

    def predict(self, state: State, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return confidence.predict(state.fit, state.labels, state.confidence, features)

    def questions(self, state: State) -> Iterable[Question]:
        matters = Agenda(state.posterior, state.rng).pairs()
        return (question for matter in matters for question in matter.questions)

    def mixed_questions(self, state: State, most_others: int) -> Iterable[Question]:
        return Menu(Agenda(state.posterior, state.rng), most_others, state.has_compared).questions()

    def twins(self, state: State) -> Iterable[Question]:
        return Agenda(state.posterior, state.rng).twins()

    def embed(self, state: State) -> np.ndarray:
        return state.fit.space.embed(state.features)

    def prototypes(self, state: State) -> Sequence[int]:
        return state.posterior.prototypes
