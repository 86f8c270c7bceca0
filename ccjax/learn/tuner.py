"""The learner that fine-tunes: a collection's features, and how answers improve them."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from ccjax import config as configs
from ccjax import data, encoders, progress
from ccjax.encoders.weights import Variables
from ccjax.errors import InputError
from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import capacity
from ccjax.learn import checkpoint, depths, train
from ccjax.learn.examples import Examples
from ccjax.learn.guard import Marks, Probe, verdict
from ccjax.learn.losses import LOSSES
from ccjax.state import State

_log = logging.getLogger(__name__)

_LEAST_TESTS = 3  # With fewer held-out items, the guard's verdict would be a coin toss.
_MOST_ACTIVATION_BYTES = 2 * 10**9


class Refit(NamedTuple):
    """What one round of training did.

    Attributes:
      n_answers: When it ran.
      outcome: "kept"; or why not: "worse", "collapsed" or "diverged".
      before: The marks of the old features on answers that were not trained on.
      after: The marks of the new ones.
    """

    n_answers: int
    outcome: str
    before: Marks
    after: Marks


class FineTuner:
    """Gives a collection's features, and is the loop's learner that improves them.

    Example:
      tuner = FineTuner(collection, config)
      clusterer = ActiveClusterer(tuner.features(), learner=tuner)

    Attributes:
      depth: How much learns: "off", "head", "last" or "full".
      variables: The weights that have been learned and kept; empty until there are any.
      history: Every round of training so far.
    """

    def __init__(
        self, collection: data.Collection, config: ConfigDict, items: ArrayLike | None = None
    ) -> None:
        """Loads the encoder, if the collection needs one, but embeds nothing yet.

        Args:
          collection: Features or frames. Its true classes are never read.
          config: The `seed`, `method`, `encoder` and `learn` settings count.
          items: The row of the collection that each row of the loop stands for. By default, all.
        """
        configs.check(config)
        self._settings, self._loss = config.learn, configs.method_of(config).loss
        if self._loss not in LOSSES:
            raise InputError(f"learn.loss must be one of {', '.join(LOSSES)}, not {self._loss!r}.")
        self._items = np.arange(len(collection)) if items is None else np.asarray(items)
        # Drawn once, since each refit starts from weights that earlier ones trained.
        draws = np.random.default_rng([config.seed, 1]).random(len(collection))
        self._withheld = draws[self._items] < config.learn.held_out_share
        self._source: np.ndarray | encoders.Embedder
        if collection.frames is None:
            self._source = np.asarray(collection.features)
            self._base = f"{self._source.shape[1]} features"
        else:
            encoder = encoders.load(config.encoder.name, config.encoder.image_size)
            folder = data.cache_dir() / "features"
            self._source = encoders.Embedder(
                encoder, collection.frames, collection.fingerprints, folder
            )
            self._base = f"encoder {encoder.fingerprint}"
        self.depth = self._choose_depth(config.learn.depth)
        self.variables: Variables = {}
        self.history: list[Refit] = []

    def features(self, rows: ArrayLike | None = None) -> np.ndarray:
        """The (m, d) features of some rows of the loop, by default all, under the kept weights."""
        items = self._items if rows is None else self._items[np.asarray(rows, int)]
        if self.variables and len(items):
            return self._learned(self.variables, items)
        return self._unlearned(items)

    def __call__(self, state: State) -> np.ndarray | None:
        """Trains on the standing answers. Returns new features, or None if the old ones stay."""
        if "off" in (self.depth, self._settings.depth):  # Loaded weights bring their own depth.
            return None
        if self._settings.belief_share and state.n_answers < self._settings.least_answers:
            return None  # Training on the first beliefs would set their mistakes in the weights.
        (init_key, train_key), rng = jax.random.split(state.key), state.rng
        examples = Examples(state, self._withheld, self._settings.belief_share, rng)
        probe = Probe(examples, rng)
        guarded = self._settings.held_out_share > 0
        if not examples.has_contrast() or (guarded and probe.n_tests < _LEAST_TESTS):
            return None

        part = self._part()
        variables = self.variables or part.initial(self._items, init_key)
        probed = self._items[probe.items]
        old = part.features(variables, probed)
        before = probe.mark(old, self._settings.margin)
        centres = _centres(old, examples.labels[probe.items], examples.labels.max() + 1)
        variables = self._train(part, variables, centres, examples, rng, train_key)

        after = probe.mark(part.features(variables, probed), self._settings.margin)
        outcome, features = verdict(before, after), None
        if outcome == "kept":
            shares = np.array([self._settings.frozen_share, 1 - self._settings.frozen_share])
            spreads = np.array([normalise(self._unlearned(probed))[2], after.spread])
            variables["blend"] = np.sqrt(shares) / spreads
            features = self._learned(variables, self._items)
            if np.isfinite(features).all():
                self.variables = variables
            else:
                outcome, features = "diverged", None
        self.history.append(Refit(state.n_answers, outcome, before, after))
        _announce(self.history[-1])
        return features

    def save(self, path: str | Path) -> None:
        """Writes the kept weights to a safetensors file, in one step."""
        checkpoint.write(Path(path), checkpoint.Checkpoint(self.variables, self.depth, self._base))

    def load(self, path: str | Path) -> None:
        """Takes over the weights, and their depth, that `save` wrote for this or other data."""
        saved = checkpoint.read(Path(path))
        if not saved.variables:
            self.variables = {}
        elif saved.base == self._base:
            self.variables, self.depth = saved.variables, saved.depth
        else:
            raise InputError(
                f"The weights in {path} were learned on {saved.base}, but this is {self._base}."
                " Use the same kind of data, encoder and image size as then."
            )

    def _choose_depth(self, wanted: str) -> str:
        if isinstance(self._source, np.ndarray):
            return "off" if wanted in ("off", "auto") else "head"
        if wanted != "auto":
            return wanted
        # Not "head" otherwise: it sees only what the loop sees, and has not been seen to help.
        quick = self._source.encoder.network.top.trains_quickly or jax.default_backend() != "cpu"
        fits = self._source.activation_bytes <= _MOST_ACTIVATION_BYTES
        return "last" if quick and fits else "off"

    def _unlearned(self, items: np.ndarray) -> np.ndarray:
        if isinstance(self._source, np.ndarray):
            return self._source[items]
        return self._source.features(items, keep_activations=self.depth == "last")

    def _learned(self, variables: Variables, items: np.ndarray) -> np.ndarray:
        """Frozen features beside learned ones, so that what training forgot is not lost."""
        frozen_weight, learned_weight = variables["blend"].tolist()
        learned = learned_weight * self._part().features(variables, items)
        if not frozen_weight:
            return learned
        return np.hstack([frozen_weight * self._unlearned(items), learned])

    def _part(self) -> depths.Depth:
        if self.depth == "head" or isinstance(self._source, np.ndarray):
            return depths.Head(self._unlearned)
        return depths.Last(self._source) if self.depth == "last" else depths.Full(self._source)

    def _train(
        self,
        part: depths.Depth,
        variables: Variables,
        centres: np.ndarray,
        examples: Examples,
        rng: np.random.Generator,
        key: jax.Array,
    ) -> Variables:
        settings = self._settings
        recipe = train.Recipe(
            part.layers,
            part.network,
            part.train_mode,
            LOSSES[self._loss],
            settings.margin,
            settings.steps,
            settings.learning_rate,
        )
        state = train.init(recipe, {name: variables[name] for name, _ in part.layers}, centres, key)
        for _ in progress.bar("Learning", range(settings.steps), unit="step"):
            rows, relations = examples.draw(settings.batch_size)
            inputs = part.inputs(variables, self._items[rows], rng.random(len(rows)))
            batch = train.Batch(inputs, relations, examples.labels[rows])
            state, loss = train.step(recipe, state, batch)
            if not math.isfinite(loss):
                break
        return {**variables, **state.variables}


def _centres(features: np.ndarray, labels: np.ndarray, n_labels: int) -> np.ndarray:
    """The direction of each cluster from the middle of them all, padded with zeros."""
    sums = np.zeros((capacity(n_labels), features.shape[1]), np.float32)
    np.add.at(sums, labels, normalise(features)[0])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def _announce(refit: Refit) -> None:
    if refit.outcome in ("collapsed", "diverged"):
        _log.warning(
            "Training %s at %d answers, so the last good weights are back."
            " A lower learn.learning_rate may help.",
            refit.outcome,
            refit.n_answers,
        )
    elif refit.outcome == "worse":
        _log.info(
            "At %d answers, new features predicted held-out answers worse; the old ones stay.",
            refit.n_answers,
        )
    else:
        _log.info("Learned new features from %d answers.", refit.n_answers)
