"""Runs the one loop over the items that have come in, and saves what it learns."""

import contextlib
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.base.errors import InputError
from ccjax.constraints import Answer
from ccjax.learn import FineTuner
from ccjax.state import State
from ccjax.workdir import intake
from ccjax.workdir.foresight import ForeseeingClusterer
from ccjax.workdir.ledger import ABSENT

logger = logging.getLogger(__name__)


class Engine(Executor):
    """An `ActiveClusterer` whose rows are some of a collection's items, and its refits' executor.

    Args:
      source: Has the items and their features.
      keys: (n,) the items' keys in the store.
      config: The settings.
      workdir: Where weights and features are saved, if anywhere.
      pool: Where refits run. Without one, they run when they fall due.
      on_trained: Told the number of answers after each training. None turns training off.

    Attributes:
      loop: The loop.
      items: (m,) the item that each of its rows stands for.
      rows: (n,) each item's row, or `ABSENT`.
      digest: Changes with the set of items, or their content.
      is_partial: Whether more items are to come. Training waits for them.
      is_training: Whether the encoder is being fine-tuned right now.
    """

    def __init__(
        self,
        source: intake.Intake,
        keys: np.ndarray,
        config: ConfigDict,
        workdir: Path | None,
        pool: Executor | None,
        on_trained: Callable[[int], None] | None,
    ) -> None:
        self.items = source.items
        self.rows = np.full(len(keys), ABSENT)
        self.rows[self.items] = np.arange(len(self.items))
        self.is_training = False
        self._collection, self._keys = source.collection, keys
        self._config, self._workdir, self._pool = config, workdir, pool
        self.is_partial = source.n_waiting > 0
        self._on_trained = None if self.is_partial else on_trained
        self._fingerprints = np.array(source.collection.fingerprints, "S")[self.items]
        self.digest = hashlib.sha256(self._fingerprints.tobytes()).hexdigest()
        self._tuner: FineTuner | None = None
        self._catching_up = False

        features, method = source.features(self.items), configs.method_of(config)
        self.loop = ForeseeingClusterer(
            features,
            config.n_clusters,
            config.seed,
            selector=method.selector,
            clusterer=method.clusterer,
            learner=method.learner or self._train,
            cycle=method.cycle,
            executor=self if pool else None,
        )
        if on_trained:
            self._save(features)

    def catch_up(self, answers: Iterable[Answer], trained_at: int) -> None:
        """Takes earlier answers and refits to them now, unless that would start a long training.

        Args:
          answers: The whole log.
          trained_at: The number of answers when the encoder was last trained.
        """
        self.replace_answers(answers)
        training_is_due = len(self.loop.answers) >= 1.5 * trained_at and self._can_train()
        self._catching_up = not training_is_due
        try:
            self.loop.estimated_accuracy()
            self.loop.ask()
        finally:
            self._catching_up = False

    def replace_answers(self, answers: Iterable[Answer]) -> None:
        """Makes answers about items the loop's whole log."""
        self.loop.replace_answers(_translated(answers, self.rows))

    def set_aside(self) -> frozenset[Answer]:
        """The answers that lost a conflict, about items."""
        return frozenset(_translated(self.loop.set_aside(), self.items))

    def hubs(self) -> list[int]:
        """The items that the default clusterer gathers others around; none for another."""
        is_default = configs.method_of(self._config).clusterer == "default"
        return self.items[self.loop.state.beliefs.hubs].tolist() if is_default else []

    def spread(self, values: np.ndarray, missing: float) -> np.ndarray:
        """A value per item from a value per row."""
        return np.where(self.rows == ABSENT, missing, values[self.rows])

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Runs a refit in the background, or at once while catching up."""
        if self._pool and not self._catching_up:
            return self._pool.submit(fn, *args, **kwargs)
        done: Future[Any] = Future()
        done.set_result(fn(*args, **kwargs))
        return done

    def _can_train(self) -> bool:
        idle = ("off",) if self._collection.frames is not None else ("off", "auto")
        return self._on_trained is not None and self._config.learn.depth not in idle

    def _train(self, state: State) -> np.ndarray | None:
        if self._catching_up or not self._can_train() or self._on_trained is None:
            return None
        self.is_training, features = True, None
        try:
            with _spare_on_failure():
                weights = intake.learned_weights(self._config, self._workdir)
                tuner = self._tuner = self._tuner or intake.open_tuner(
                    self._collection, self._config, weights, self.items
                )
                features = tuner(state)
                if features is not None and self._workdir:
                    tuner.save(self._workdir / intake.WEIGHTS)
                    self._save(features)
                self._on_trained(state.n_answers)
        finally:
            self.is_training = False
        return features

    def _save(self, features: np.ndarray) -> None:
        if self._workdir:
            recipe = intake.recipe(self._config, self._workdir)
            keys = self._keys[self.items]
            saved = intake.SavedFeatures(recipe, keys, self._fingerprints, features)
            with _spare_on_failure():
                intake.write_features(saved, self._workdir)


@contextlib.contextmanager
def _spare_on_failure() -> Iterator[None]:
    """Weights and features can be computed again, so a full disk need not stop the questions."""
    try:
        yield
    except InputError as error:
        logger.warning("%s", error)


def _translated(answers: Iterable[Answer], table: np.ndarray) -> list[Answer]:
    return [answer._replace(i=int(table[answer.i]), j=int(table[answer.j])) for answer in answers]
