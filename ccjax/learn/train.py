"""One jitted step of training: augment, embed, mine, and update with optax."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ccjax.encoders import Network
from ccjax.encoders.weights import Variables
from ccjax.learn.augment import augment
from ccjax.learn.losses import Loss, Targets, standardise


class Recipe(NamedTuple):
    """What stays the same for a whole run, and is compiled in.

    Attributes:
      layers: The modules that learn, by name, in the order that they are applied.
      network: Set when the inputs are images, which it normalises after augmentation.
      train_mode: Whether dropout is on and batch statistics are updated.
      loss: What is minimised.
      margin: As in `Targets`.
      steps: The length of the learning rate's schedule.
      learning_rate: Its peak, which each module multiplies by its own `step_scale`.
    """

    layers: tuple[tuple[str, nn.Module], ...]
    network: Network | None
    train_mode: bool
    loss: Loss
    margin: float
    steps: int
    learning_rate: float


class Batch(NamedTuple):
    """The (b, ...) inputs of the first layer, with the relations and labels of `Targets`."""

    inputs: Any
    relations: Any
    labels: Any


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
    scales = {name: optax.scale(module.step_scale) for name, module in recipe.layers}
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
    inputs = batch.inputs.astype(jnp.float32)
    if recipe.network is not None:
        inputs = recipe.network.pixels(augment(augment_key, inputs))

    def loss_fn(trained: dict[str, Any]) -> tuple[jax.Array, Variables]:
        x, statistics = inputs, {}
        for name, module in recipe.layers:
            variables = {**state.variables[name], "params": trained[name]}
            x, statistics[name] = module.apply(
                variables,
                x,
                recipe.train_mode,
                mutable=["batch_stats"],
                rngs={"dropout": dropout_key},
            )
        targets = Targets(batch.relations, batch.labels, trained["centres"], recipe.margin)
        return recipe.loss(standardise(x), targets), statistics

    trained = _trained(state.variables, state.centres)
    (loss, statistics), gradients = jax.value_and_grad(loss_fn, has_aux=True)(trained)
    updates, optimiser = _optimiser(recipe).update(gradients, state.optimiser, trained)
    trained = optax.apply_updates(trained, updates)
    variables = {
        name: {**layer, **statistics[name], "params": trained[name]}
        for name, layer in state.variables.items()
    }
    return TrainState(variables, trained["centres"], optimiser, key), loss
