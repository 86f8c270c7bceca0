"""One method on one data set with one seed, scored along the way."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from ccjax import data, metrics
from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.bench.contenders import Standalone
from ccjax.bench.oracle import UNKNOWN, Oracle, label_effort, screen_effort
from ccjax.bench.runs import Run, as_run
from ccjax.config import Method
from ccjax.learn import FineTuner
from ccjax.loop.active import ActiveClusterer

# Further scores, from the true classes, the labels and the loop, if the method runs in one.
Measure = Callable[[np.ndarray, np.ndarray, ActiveClusterer | None], Mapping[str, float]]

_LARGEST_SCREEN = 24


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Calling it with a seed gives the scores at each of `checkpoints`.

    Attributes:
      collection: The items, without their classes.
      classes: (n,) numbered as `Oracle` takes them.
      n_clusters: The count that the method is told, if any.
      config: How the items are embedded, and how their features learn.
    """

    collection: data.Collection
    classes: np.ndarray
    method: Method | Standalone
    n_clusters: int | None
    checkpoints: Sequence[int]
    error_rate: float
    config: ConfigDict
    measure: Measure | None

    def __call__(self, seed: int) -> Run:
        # Files come sorted by class, and their order must not reach a method.
        order = np.random.default_rng(seed).permutation(len(self.classes))
        oracle = Oracle(self.classes[order], self.error_rate, seed)
        known, rows = oracle.classes != UNKNOWN, []
        outcomes = self._outcomes(order, oracle, seed)
        for count, (labels, loop) in zip(self.checkpoints, outcomes, strict=True):
            scores = metrics.score(oracle.classes[known], labels[known])
            row = {"questions": count, "ari": scores.ari, "purity": scores.purity}
            more = self.measure(oracle.classes, labels, loop) if self.measure else {}
            rows.append({**row, "nmi": scores.nmi, **more})
        return as_run(rows)

    def _outcomes(
        self, order: np.ndarray, oracle: Oracle, seed: int
    ) -> Iterator[tuple[np.ndarray, ActiveClusterer | None]]:
        method, config = self.method, ConfigDict(self.config.to_dict())
        config.seed = seed
        if isinstance(method, Method):
            config.learn.loss = config.learn.loss or method.loss
        tuner = FineTuner(self.collection, config, order)
        features = tuner.features()
        checkpoints = progress.bar("Asking", self.checkpoints, unit="checkpoint")
        if not isinstance(method, Method):
            for budget in checkpoints:
                yield _standalone(method, features, oracle, budget, self.n_clusters), None
            return
        loop = ActiveClusterer(
            features,
            self.n_clusters,
            seed,
            selector=method.selector,
            clusterer=method.clusterer,
            learner=method.learner or (None if tuner.depth == "off" else tuner),
            cycle=config.cycle or method.cycle,
        )
        spent, tell = _next_reply(loop, oracle, method.mixed)
        for checkpoint in checkpoints:
            while spent <= checkpoint:
                tell()
                effort, tell = _next_reply(loop, oracle, method.mixed)
                spent += effort
            yield loop.labels(), loop


def _next_reply(
    loop: ActiveClusterer, oracle: Oracle, mixed: bool
) -> tuple[float, Callable[[], None]]:
    """The effort of the next question, in pairs, and the call that answers it."""
    if (question := loop.ask_many(_LARGEST_SCREEN) if mixed else loop.ask()) is None:
        return np.inf, lambda: None
    item, others = question[0], np.atleast_1d(question[1]).tolist()
    if not others:
        tell = functools.partial(loop.tell_label, item, oracle.name(item))
        return label_effort(len(oracle.kinds)), tell
    answers = [(item, other, oracle(item, other)) for other in others]
    n_same = sum(bool(same) for *_, same in answers)
    return screen_effort(len(others), n_same), functools.partial(loop.tell_many, answers)


def _standalone(
    method: Standalone, features: np.ndarray, oracle: Oracle, budget: int, n_clusters: int | None
) -> np.ndarray:
    n_asked = 0

    def ask(i: int, j: int) -> bool | None:
        nonlocal n_asked
        if (n_asked := n_asked + 1) > budget:
            raise InputError(f"A method asked more than its budget of {budget} questions.")
        return oracle(int(i), int(j))

    labels = np.asarray(method(features.copy(), ask, budget, n_clusters, oracle.seed))
    if labels.shape != (len(features),):
        raise InputError(f"A method must return a label per item, not the shape {labels.shape}.")
    return labels
