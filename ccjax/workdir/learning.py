"""What a workdir has learned: the weights of each refit, and the features under the latest."""

import contextlib
import logging
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.data.collection import digest
from ccjax.encoders.weights import Variables
from ccjax.learn import FineTuner, checkpoint, hints
from ccjax.state import State
from ccjax.workdir import settings
from ccjax.workdir.store import FEATURES, HISTORY, WEIGHTS

logger = logging.getLogger(__name__)


class SavedFeatures(NamedTuple):
    """The features of the loop's rows, which let `export` and `predict` do without the data.

    Attributes:
      recipe: A digest of all that made them.
      keys: (m,) the rows' keys in the store.
      features: (m, d).
      base: Identifies the learner, and the encoder or the columns. Format 1 did not say.
      weights: The path of the weights that they are under, if any.
    """

    recipe: str
    keys: np.ndarray
    features: np.ndarray
    base: str
    weights: str


def read_features(workdir: Path | None) -> SavedFeatures | None:
    """The workdir's features, if it has sound ones."""
    with contextlib.suppress(
        OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile
    ):
        if workdir:
            with np.load(workdir / FEATURES) as saved:
                texts = (str(saved.get(name, "")) for name in ("base", "weights"))
                return SavedFeatures(str(saved["recipe"]), saved["keys"], saved["features"], *texts)
    return None


class Learning:
    """The learner that the settings name, with a file's path in place of each set of weights.

    Args:
      tuner: Fine-tunes on the loop's rows, unless the settings name another learner.
      config: The settings.
      workdir: Where the weights are.
      read_only: Keep new weights in memory.
      may_train: Whether to train at all. That waits until all items have come in.

    Attributes:
      base: Identifies what the weights apply to.
      is_training: Whether it is at work right now.
      made: The weights that it has written.
    """

    def __init__(
        self,
        tuner: FineTuner,
        config: ConfigDict,
        workdir: Path | None,
        read_only: bool = True,
        may_train: bool = False,
    ) -> None:
        name, named = configs.method_of(config).learner, settings.of_loop(config).learner
        self.tuner, self._learner = tuner, named or tuner
        self._is_off = not named and "off" in (name, config.learn.depth)
        self.base = f"{name} on " * bool(named) + tuner.source.fingerprint
        self._workdir, self._writes = workdir, not read_only
        self._may_train, self.is_training = may_train and not self._is_off, False
        self._weights: dict[str | None, Variables | None] = {None: None}
        self.made: list[str] = []

    def train(self, state: State, weights: str | None) -> str | None:
        if not self._may_train:
            return None
        self.is_training, path = self._learner is not self.tuner or self.tuner.depth != "off", None
        try:
            with _spare_on_failure():
                variables = self._learner.train(state, self._load(weights))
                path = self._keep(variables) if variables else None
        finally:
            self.is_training = False
        return path

    def with_kinds(self, state: State, kinds: Variables) -> str | None:
        """The state's weights with a view of named kinds, if answers will get to weigh that."""
        if self._is_off or self._learner is not self.tuner:
            return state.log.weights
        return self._keep(self.tuner.with_kinds(state, self._load(state.log.weights), kinds))

    def trust(self, weights: str | None) -> float:
        variables = self._load(weights) or {}
        if "kinds" not in variables:
            return 1.0
        return hints.trust(variables["kinds"], float(variables["shares"][0]))

    def transform(self, inputs: np.ndarray, weights: str | None) -> np.ndarray:
        is_new = weights in self._weights
        if (variables := self._load(weights)) is None:
            return inputs
        saved = None if is_new else read_features(self._workdir)
        if saved and saved.recipe == self._recipe(inputs, weights):
            return saved.features
        return self._learner.transform(inputs, variables)

    def save(self, state: State, keys: np.ndarray) -> None:
        """Writes the state's features, and its weights under the name that the manual gives."""
        if not (self._workdir and self._writes):
            return
        weights = state.log.weights if self._load(state.log.weights) else None
        recipe, saved = self._recipe(state.inputs, weights), read_features(self._workdir)
        if saved and saved.recipe == recipe and np.array_equal(saved.keys, keys):
            return
        with _spare_on_failure():
            with replacing(self._workdir / FEATURES) as draft:
                new = SavedFeatures(recipe, keys, state.features, self.base, weights or "")
                np.savez(draft, **new._asdict())
            if weights:
                with replacing(self._workdir / WEIGHTS) as draft:
                    shutil.copyfile(self._workdir / weights, draft)
            elif saved and saved.weights:
                (self._workdir / WEIGHTS).unlink(missing_ok=True)

    def _keep(self, variables: Variables) -> str:
        content = checkpoint.encode(checkpoint.of(variables, self.base))
        path = f"{HISTORY}/{digest(content)}.safetensors"
        self._weights[path] = variables
        self.made.append(path)
        if self._workdir and self._writes:
            with _spare_on_failure(), replacing(self._workdir / path) as draft:
                draft.write_bytes(content)
        return path

    def _load(self, weights: str | None) -> Variables | None:
        """None for weights that are lost, not wanted, or made for other features."""
        if weights not in self._weights:
            self._weights[weights] = None
            try:
                if weights and self._workdir and not self._is_off:
                    saved = checkpoint.read(self._workdir / weights)
                    if saved.base != self.base:
                        raise InputError(
                            f"The weights were learned on {saved.base}, not {self.base}."
                        )
                    self._weights[weights] = saved.variables or None
            except InputError as error:
                logger.warning("%s Learning starts again; the answers stay.", error)
        return self._weights[weights]

    def _recipe(self, inputs: np.ndarray, weights: str | None) -> str:
        return f"{digest(np.ascontiguousarray(inputs))} {self.base} {weights}"


def forget_others(workdir: Path, kept: Iterable[str | None]) -> None:
    """Deletes the weights of refits that were undone, or never took effect."""
    wanted = {workdir / path for path in kept if path}
    for path in {*(workdir / HISTORY).glob(f"{'[0-9a-f]' * 32}.safetensors")} - wanted:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def _spare_on_failure() -> Iterator[None]:
    """Weights and features can be computed again, so a full disk need not stop the questions."""
    try:
        yield
    except InputError as error:
        logger.warning("%s", error)
