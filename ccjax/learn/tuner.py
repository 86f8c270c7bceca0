"""The learner that fine-tunes: a collection's features, and how answers improve them."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from ccjax import config as configs
from ccjax import data, encoders
from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import capacity
from ccjax.learn import checkpoint, depths, effort, stages, train
from ccjax.learn.examples import Examples
from ccjax.learn.guard import Marks, Probe, verdict
from ccjax.learn.losses import LOSSES
from ccjax.state import State

_log = logging.getLogger(__name__)

_LEAST_TESTS = 3  # With fewer held-out items, the guard's verdict would be a coin toss.
_MOST_MEASURED = 1024  # Items on which a view's spread is taken.
_EVEN_SHARE = 0.4  # Of the loss goes to all views alike, so that every stage learns.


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
      depth: How much learns: "off", "stages", "head", "last" or "full".
      variables: What has been learned and kept; empty until there is any. It has each trained
        layer by name, the views' "shares" of the variance, and the factors that "blend" them.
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
        self._features, self._embedder = collection.features, None
        if collection.frames is None:
            self._base = f"{np.asarray(self._features).shape[1]} features"
        else:
            encoder = encoders.load(config.encoder.name, config.encoder.image_size)
            folder = data.cache_dir() / "features"
            self._embedder = encoders.Embedder(
                encoder, collection.frames, collection.fingerprints, folder
            )
            self._base = f"encoder {encoder.fingerprint}"
        self.depth = effort.choose_depth(config.learn.depth, self._embedder)
        self.variables: Variables = {}
        self.history: list[Refit] = []
        self._tuned: list[np.ndarray] = []  # The trained views of all items, once computed.

    def features(self, rows: ArrayLike | None = None) -> np.ndarray:
        """The (m, d) features of some rows of the loop, by default all, under the kept weights."""
        items = self._items if rows is None else self._items[np.asarray(rows, int)]
        if not self.variables or not len(items):
            return np.ascontiguousarray(self._frozen(items)[-1])
        tuned = self._part().views(self.variables, items) if _layers(self.variables) else []
        return _blend([*self._frozen(items), *tuned], self.variables["blend"])

    def __call__(self, state: State) -> np.ndarray | None:
        """Learns from the standing answers. Returns new features, or None if the old ones stay."""
        if "off" in (self.depth, self._settings.depth):  # Loaded weights bring their own depth.
            return None
        frozen = self._frozen(self._items)
        shares = self._weigh(frozen, state)
        is_retrained = self._retrain(state, shares)
        if not is_retrained and np.array_equal(shares, self._shares(len(frozen))):
            return None
        if _layers(self.variables) and not self._tuned:
            self._tuned = self._part().views(self.variables, self._items)
        # A trained view takes only part of its share, so that what training forgot is not lost.
        taken = (1 - self._settings.frozen_share) * shares[len(shares) - len(self._tuned) :]
        left = shares - np.pad(taken, (len(shares) - len(taken), 0))
        views = [*frozen, *self._tuned]
        blend = np.sqrt([*left, *taken]) / [_units(view)[1] for view in views]
        self.variables = {**self.variables, "shares": shares, "blend": blend}
        return _blend(views, blend)

    def save(self, path: str | Path) -> None:
        """Writes the kept weights to a safetensors file, in one step."""
        checkpoint.write(Path(path), checkpoint.Checkpoint(self.variables, self.depth, self._base))

    def load(self, path: str | Path) -> None:
        """Takes over the weights, and their depth, that `save` wrote for this or other data."""
        saved = checkpoint.read(Path(path))
        if saved.variables and saved.base != self._base:
            raise InputError(
                f"The weights in {path} were learned on {saved.base}, but this is {self._base}."
                " Use the same kind of data, encoder and image size as then."
            )
        self.variables, self._tuned = saved.variables, []
        if _layers(saved.variables):
            self.depth = saved.depth

    def _frozen(self, items: np.ndarray) -> list[np.ndarray]:
        """The pretrained views, of which the last is the usual feature. A table has only that."""
        if self._embedder is None:
            return [np.asarray(self._features)[items]]
        return self._embedder.views(items, keep_activations=self.depth == "last")

    def _part(self) -> depths.Depth:
        if self.depth == "head" or self._embedder is None:
            return depths.Head(lambda items: self._frozen(items)[-1])
        return depths.Last(self._embedder) if self.depth == "last" else depths.Full(self._embedder)

    def _shares(self, n_views: int) -> np.ndarray:
        return self.variables.get("shares", np.eye(n_views)[-1])

    def _weigh(self, frozen: Sequence[np.ndarray], state: State) -> np.ndarray:
        """Each view's share. Trained views would flatter themselves, so the frozen ones decide."""
        rows, labels = stages.evidence(state)
        if len(frozen) == 1 or not self._settings.early_share or len(set(labels)) < 2:
            return self._shares(len(frozen))
        points = [_standardised(view, rows) for view in frozen]
        return stages.weigh(points, labels, self._settings.early_share)

    def _retrain(self, state: State, shares: np.ndarray) -> bool:
        """Trains if it is time to, and says whether the guard has let the new weights through."""
        settings = self._settings
        # Training on the first beliefs would set their mistakes in the weights.
        is_early = settings.belief_share and state.n_answers < settings.least_answers
        if is_early or self.depth == "stages":
            return False
        (init_key, train_key), rng = jax.random.split(state.key), state.rng
        examples = Examples(state, self._withheld, settings.belief_share, rng)
        probe = Probe(examples, rng)
        if not examples.has_contrast() or (
            settings.held_out_share and probe.n_tests < _LEAST_TESTS
        ):
            return False

        part, probed = self._part(), self._items[probe.items]
        shares = (1 - _EVEN_SHARE) * shares[-part.n_views :] + _EVEN_SHARE / part.n_views
        shares /= shares.sum()
        variables = _layers(self.variables) or part.initial(self._items, init_key)
        views = part.views(variables, probed)
        factors = np.sqrt(shares) / [_units(view)[1] for view in views]
        old = _blend(views, factors)
        centres = _centres(old, examples.labels[probe.items], examples.labels.max() + 1)
        variables = self._train(part, variables, centres, shares, examples, rng, train_key)

        new = _blend(part.views(variables, probed), factors)
        before, after = (probe.mark(features, settings.margin) for features in (old, new))
        if (outcome := verdict(before, after)) == "kept":
            tuned = part.views(variables, self._items)
            if all(np.isfinite(view).all() for view in tuned):
                self.variables, self._tuned = {**self.variables, **variables}, tuned
            else:
                outcome = "diverged"
        self.history.append(Refit(state.n_answers, outcome, before, after))
        _announce(self.history[-1])
        return outcome == "kept"

    def _train(
        self,
        part: depths.Depth,
        variables: Variables,
        centres: np.ndarray,
        shares: np.ndarray,
        examples: Examples,
        rng: np.random.Generator,
        key: jax.Array,
    ) -> Variables:
        settings = self._settings
        steps = settings.steps or effort.choose_steps(len(self._items), settings.batch_size)
        loss_fn = LOSSES[self._loss]
        recipe = train.Recipe(
            part.layers, part.network, loss_fn, settings.margin, steps, settings.learning_rate
        )
        state = train.init(recipe, {name: variables[name] for name, _ in part.layers}, centres, key)
        for _ in progress.bar("Learning", range(steps), unit="step"):
            rows, relations = examples.draw(settings.batch_size)
            inputs = part.inputs(variables, self._items[rows], rng.random(len(rows)))
            batch = train.Batch(inputs, relations, examples.labels[rows], shares)
            state, loss = train.step(recipe, state, batch)
            if not math.isfinite(loss):
                break
        return {**variables, **state.variables}


def _layers(variables: Variables) -> Variables:
    return {name: layer for name, layer in variables.items() if name not in ("shares", "blend")}


def _units(view: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of a view's rows, and their root mean square distance from it."""
    return normalise(view[:: -(-len(view) // _MOST_MEASURED)])[1:]


def _standardised(view: np.ndarray, rows: np.ndarray) -> np.ndarray:
    centre, spread = _units(view)
    return (view[rows] - centre) / spread


def _blend(views: Sequence[np.ndarray], factors: np.ndarray) -> np.ndarray:
    """The views side by side, each times its factor, without those whose factor is zero."""
    pairs = zip(views, factors.tolist(), strict=True)
    return np.hstack([factor * view for view, factor in pairs if factor])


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
