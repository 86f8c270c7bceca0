"""The learner that fine-tunes: a collection's features, and how answers improve them."""

import copy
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
from ccjax.base import hosts, progress
from ccjax.base.errors import InputError
from ccjax.data import kinds
from ccjax.encoders.texts import TextEmbedder
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise
from ccjax.geometry.padding import capacity
from ccjax.learn import checkpoint, depths, effort, hints, sources, stages, train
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
      variables: The weights that it last gave a loop, or loaded; empty until there are any. They
        have each trained layer by name, the views' "shares" of the variance, and the factors that
        "blend" them, and any named "kinds".
      source: Gives the unlearned views.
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
        self.source = kinds.embedder(collection, config)
        self.depth = effort.choose_depth(config.learn.depth, self.source)
        self.variables: Variables = {}
        self.history: list[Refit] = []
        self._loaded: Variables = {}
        # The layers that were last run on all items, and the views that they gave.
        self._last_run: tuple[Variables, list[np.ndarray]] = {}, []

    def on(self, rows: np.ndarray) -> "FineTuner":
        """A tuner for a loop over some of these rows, which shares the encoder and the history."""
        other = copy.copy(self)
        other._items, other._withheld, other._last_run = (
            self._items[rows],
            self._withheld[rows],
            ({}, []),
        )
        return other

    def features(self, rows: ArrayLike | None = None) -> np.ndarray:
        """The (m, d) features of some rows of the loop, by default all, under `variables`."""
        tuner = self if rows is None else self.on(np.asarray(rows, int))
        if self.variables and len(tuner._items):
            return tuner._blended(self.variables)
        return self._unlearned(tuner._items)

    def train(self, state: State, weights: Variables | None) -> Variables | None:
        """Learns from the standing answers. Returns new weights, or None if the old ones stay."""
        if "off" in (self.depth, self._settings.depth):  # Loaded weights bring their own depth.
            return None
        weights = weights or self._loaded
        frozen = self._all_frozen(weights)
        old_shares = weights["shares"] if weights else self._start_shares(frozen)
        shares, old_shares = hosts.decided(lambda: (self._weigh(frozen, state), old_shares))
        retrained = self._retrain(state, _layers(weights), shares)
        if not retrained and np.array_equal(shares, old_shares):
            return None
        return self._balanced(weights | (retrained or {}), frozen, shares)

    def with_kinds(self, state: State, weights: Variables | None, kinds: Variables) -> Variables:
        """The weights with a view of named kinds, from `hints.fit`, in place of any earlier one."""
        weights = {**(weights or {}), "kinds": kinds}
        frozen = self._all_frozen(weights)
        return self._balanced(weights, frozen, self._weigh(frozen, state))

    def transform(self, inputs: np.ndarray, weights: Variables) -> np.ndarray:
        """The features of all rows of the loop under `weights`."""
        self.variables = weights
        return self._blended(weights)

    def __call__(self, state: State) -> np.ndarray | None:
        """Trains on from `variables`. Returns new features, or None if the old ones stay."""
        weights = self.train(state, self.variables)
        return None if weights is None else self.transform(state.features, weights)

    def save(self, path: str | Path) -> None:
        """Writes the kept weights to a safetensors file, in one step."""
        checkpoint.write(Path(path), checkpoint.of(self.variables, self.source.fingerprint))

    def load(self, path: str | Path) -> None:
        """Takes over the weights, and their depth, that `save` wrote for this or other data."""
        saved = checkpoint.read(Path(path))
        if saved.variables and saved.base != self.source.fingerprint:
            raise InputError(
                f"The weights in {path} were learned on {saved.base}, but this is"
                f" {self.source.fingerprint}. Use the same kind of data, encoder and image size."
            )
        self.variables = self._loaded = saved.variables
        if _layers(saved.variables):
            self.depth = saved.depth

    def _frozen(self, items: np.ndarray) -> list[np.ndarray]:
        """The pretrained views. A table of numbers has only one."""
        return self.source.views(items, keep_activations=self.depth == "last")

    def _unlearned(self, items: np.ndarray) -> np.ndarray:
        return _blend(self._frozen(items), self.source.start)

    def _all_frozen(self, weights: Variables) -> list[np.ndarray]:
        """Those views of all items, after the view of named kinds if there is one."""
        frozen = self._frozen(self._items)
        if "kinds" not in weights:
            return frozen
        return [hints.view(weights["kinds"], _blend(frozen, self.source.start)), *frozen]

    def _start_shares(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """Each view's share of the variance before any answer."""
        variances = (self.source.start * [_units(view)[1] for view in views]) ** 2
        return variances / variances.sum()

    def _balanced(
        self, weights: Variables, frozen: Sequence[np.ndarray], shares: np.ndarray
    ) -> Variables:
        """The weights with the factors that give each view its share."""
        tuned = self._tuned(_layers(weights))
        # A trained view takes only part of its share, so that what training forgot is not lost.
        taken = (1 - self._settings.frozen_share) * shares[len(shares) - len(tuned) :]
        left = shares - np.pad(taken, (len(shares) - len(taken), 0))
        blend = np.sqrt([*left, *taken]) / [_units(view)[1] for view in (*frozen, *tuned)]
        return weights | {"shares": shares, "blend": blend}

    def _tuned(self, layers: Variables) -> list[np.ndarray]:
        """The trained views of all items."""
        run, views = self._last_run
        if run.keys() != layers.keys() or any(run[name] is not layers[name] for name in run):
            views = self._part(layers).views(layers, self._items) if layers else []
            self._last_run = layers, views
        return views

    def _blended(self, weights: Variables) -> np.ndarray:
        views = [*self._all_frozen(weights), *self._tuned(_layers(weights))]
        return _blend(views, weights["blend"])

    def _part(self, layers: Variables) -> depths.Depth:
        """The depth that these layers belong to, or without any, the one that is set."""
        depth = checkpoint.depth_of(layers) if layers else self.depth
        if depth != "head" and isinstance(self.source, TextEmbedder):
            return depths.LastOfTexts(self.source)
        if depth != "head" and isinstance(self.source, encoders.Embedder):
            return (depths.Last if depth == "last" else depths.Full)(self.source)
        return depths.Head(self._unlearned)

    def _weigh(self, frozen: Sequence[np.ndarray], state: State) -> np.ndarray:
        """Each view's share. Trained views would flatter themselves, so the frozen ones decide."""
        n_own = len(self.source.start)
        shares = self._weigh_own(frozen[-n_own:], state)
        if len(frozen) == n_own:
            return shares
        share = hints.share(frozen[0], state.constraints.answers)
        return np.append(share, (1 - share) * shares)

    def _weigh_own(self, views: Sequence[np.ndarray], state: State) -> np.ndarray:
        start = self._start_shares(views)
        if len(views) > 1 and not isinstance(self.source, encoders.Embedder):
            return sources.weigh([view / _units(view)[1] for view in views], state, start)
        rows, labels = stages.evidence(state)
        prior = stages.prior(start, self._settings.early_share)
        if len(used := np.flatnonzero(prior)) == 1 or len(set(labels)) < 2:
            return start
        points, shares = (
            [_standardised(views[v], rows) for v in used.tolist()],
            np.zeros(len(views)),
        )
        shares[used] = stages.weigh(points, labels, prior[used], int(np.count_nonzero(start)))
        return shares

    def _retrain(self, state: State, layers: Variables, shares: np.ndarray) -> Variables | None:
        """Trains if it is time to, and returns the new layers if the guard lets them through."""
        settings = self._settings
        # Training on the first beliefs would set their mistakes in the weights.
        is_early = settings.belief_share and state.n_answers < settings.least_answers
        if is_early or (self.depth == "stages" and not layers):
            return None
        (init_key, train_key), rng = jax.random.split(state.key), state.rng
        examples = Examples(state, self._withheld, settings.belief_share, rng)
        probe = Probe(examples, rng)
        can_judge = not settings.held_out_share or probe.n_tests >= _LEAST_TESTS
        rows, can_learn = hosts.decided(
            lambda: (probe.items, examples.has_contrast() and can_judge)
        )
        if not can_learn:
            return None

        part, probed = self._part(layers), self._items[rows]
        shares = (1 - _EVEN_SHARE) * shares[-part.n_views :] + _EVEN_SHARE / part.n_views
        shares /= shares.sum()
        variables = layers or part.initial(self._items, init_key)
        views = part.views(variables, probed)
        factors = np.sqrt(shares) / [_units(view)[1] for view in views]
        old = _blend(views, factors)
        (centres,) = hosts.decided(
            lambda: [_centres(old, examples.labels[rows], examples.labels.max() + 1)]
        )
        variables = self._train(part, variables, centres, shares, examples, rng, train_key)

        new = _blend(part.views(variables, probed), factors)
        marks = hosts.decided(lambda: [probe.mark(each, settings.margin) for each in (old, new)])
        before, after = map(Marks._make, marks)
        outcome = verdict(before, after)
        if outcome == "kept" and hosts.in_any(not _are_finite(self._tuned(variables))):
            outcome = "diverged"
        self.history.append(Refit(state.n_answers, outcome, before, after))
        _announce(self.history[-1])
        return variables if outcome == "kept" else None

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
            part.step_scales, part.forward, loss_fn, settings.margin, steps, settings.learning_rate
        )
        state = train.init(
            recipe, {name: variables[name] for name, _ in part.step_scales}, centres, key
        )

        def draw() -> tuple[np.ndarray, ...]:
            rows, relations = examples.draw(settings.batch_size)
            return self._items[rows], rng.random(len(rows)), relations, examples.labels[rows]

        for _ in progress.bar("Learning", range(steps), unit="step"):
            items, draws, relations, labels = hosts.decided(draw)
            batch = train.Batch(part.inputs(variables, items, draws), relations, labels, shares)
            state, loss = train.step(recipe, state, batch)
            if hosts.in_any(not math.isfinite(loss)):
                break
        return {**variables, **state.variables}


def _layers(variables: Variables) -> Variables:
    return {
        name: layer for name, layer in variables.items() if name not in ("shares", "blend", "kinds")
    }


def _are_finite(views: Sequence[np.ndarray]) -> bool:
    return all(np.isfinite(view).all() for view in views)


def _units(view: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of a view's rows, and their root mean square distance from it."""
    return normalise(view[:: -(-len(view) // _MOST_MEASURED)])[1:]


def _standardised(view: np.ndarray, rows: np.ndarray) -> np.ndarray:
    centre, spread = _units(view)
    return (view[rows] - centre) / spread


def _blend(views: Sequence[np.ndarray], factors: np.ndarray) -> np.ndarray:
    """The views side by side, each times its factor, without those whose factor is zero."""
    pairs = zip(views, factors.tolist(), strict=True)
    return np.hstack([view if factor == 1 else factor * view for view, factor in pairs if factor])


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
