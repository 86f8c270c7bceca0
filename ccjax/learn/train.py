"""One jitted step of training: augment, embed, mine, and update with optax."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ccjax.base import devices
from ccjax.encoders.weights import Variables
from ccjax.learn.augment import N_DRAWS
from ccjax.learn.losses import Loss, Targets, standardise


class Recipe(NamedTuple):
    """What stays the same for a whole run, and is compiled in.

    Attributes:
      step_scales: The layers that learn, by name, each with its factor on the learning rate.
      forward: From their variables, a batch's inputs, (b, N_DRAWS) draws and a key to its views.
      loss: What is minimised.
      margin: As in `Targets`.
      steps: The length of the learning rate's schedule.
      learning_rate: Its peak.
    """

    step_scales: tuple[tuple[str, float], ...]
    forward: Callable[[Variables, jax.Array, jax.Array, jax.Array], list[jax.Array]]
    loss: Loss
    margin: float
    steps: int
    learning_rate: float


class Batch(NamedTuple):
    """What one step learns from.

    Attributes:
      inputs: (b, ...) for the first layer.
      relations: As in `Targets`.
      labels: As in `Targets`.
      shares: (v,) how much of the variance each view that the layers give has in the loss.
    """

    inputs: Any
    relations: Any
    labels: Any
    shares: Any


class TrainState(NamedTuple):
    """The Flax variables of each layer, the clusters' (c, d) centres, and the optimiser's state."""

    variables: Variables
    centres: jax.Array
    optimiser: optax.OptState
    key: jax.Array


def _optimiser(recipe: Recipe) -> optax.GradientTransformation:
    # Adam's first steps move every weight by the full rate, hence the warm-up.
    warm_up = recipe.steps // 6 + 1
    schedule = optax.warmup_cosine_decay_schedule(
        recipe.learning_rate / warm_up, recipe.learning_rate, warm_up, recipe.steps + warm_up
    )
    scales = {name: optax.scale(scale) for name, scale in recipe.step_scales}
    by_layer = optax.partition(
        {**scales, "centres": optax.identity()}, {name: name for name in [*scales, "centres"]}
    )
    return optax.chain(optax.adam(schedule), by_layer)


def _trained(variables: Variables, centres: jax.Array) -> dict[str, Any]:
    return {"centres": centres, **{name: layer["params"] for name, layer in variables.items()}}


@functools.partial(jax.jit, static_argnums=0)
def init(recipe: Recipe, variables: Variables, centres: jax.Array, key: jax.Array) -> TrainState:
    """The state before the first step. It holds copies, since `step` consumes its state."""
    optimiser = _optimiser(recipe).init(_trained(variables, centres))
    return jax.tree.map(jnp.copy, TrainState(variables, centres, optimiser, key))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def step(recipe: Recipe, state: TrainState, batch: Batch) -> tuple[TrainState, jax.Array]:
    """Takes one step, and returns the new state and the loss before it."""
    key, augment_key, dropout_key = jax.random.split(state.key, 3)
    rows = batch.inputs, jax.random.uniform(augment_key, (len(batch.inputs), N_DRAWS))

    def forward(variables: Variables, rows: tuple[jax.Array, jax.Array]) -> list[jax.Array]:
        # Inputs bring their own draws, so that their device does not matter.
        return recipe.forward(variables, rows[0].astype(jnp.float32), rows[1], dropout_key)

    def loss_fn(trained: dict[str, Any]) -> jax.Array:
        variables = _with_params(state.variables, trained)
        # Rows of features are too little work to be worth splitting.
        is_small = batch.inputs.ndim == 2
        split = functools.partial(devices.split_rows, forward, between_hosts=True)
        views = (forward if is_small else split)(variables, rows)
        points = [standardise(view) * batch.shares[i] ** 0.5 for i, view in enumerate(views)]
        targets = Targets(batch.relations, batch.labels, trained["centres"], recipe.margin)
        return recipe.loss(jnp.hstack(points), targets)

    trained = _trained(state.variables, state.centres)
    loss, gradients = jax.value_and_grad(loss_fn)(trained)
    updates, optimiser = _optimiser(recipe).update(gradients, state.optimiser, trained)
    trained = optax.apply_updates(trained, updates)
    variables = _with_params(state.variables, trained)
    return TrainState(variables, trained["centres"], optimiser, key), loss


def _with_params(variables: Variables, trained: dict[str, Any]) -> Variables:
    return {name: {**layer, "params": trained[name]} for name, layer in variables.items()}
