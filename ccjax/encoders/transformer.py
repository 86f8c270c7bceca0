"""The transformer block, written once. Families differ only in options and layers' names."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange

from ccjax.encoders import precision
from ccjax.encoders.weights import Variables

_USUAL_HEAD_WIDTH = 64
_TANH_GELUS = ("gelu_pytorch_tanh", "gelu_new", "gelu_fast")


class Family(NamedTuple):
    """What the checkpoints of `transformers` call a block's layers, and how it is wired.

    Attributes:
      norms_after: Normalise each sum, as BERT does, and not each branch's input.
      epsilon, activation: The usual ones, which a model's config may replace.
    """

    block: str
    projections: tuple[str, str, str]
    output: str
    norms: tuple[str, str]
    mlp: tuple[str, str]
    norms_after: bool = False
    has_layer_scale: bool = False
    epsilon: float = 1e-12
    activation: str = "gelu"


class Shape(NamedTuple):
    """One model's sizes. `factor_type` is what its products multiply in."""

    family: Family
    width: int
    hidden_width: int
    depth: int
    heads: int
    factor_type: Any


def measure(
    family: Family, shapes: Mapping[str, tuple[int, ...]], config: Mapping[str, Any]
) -> Shape:
    """The shape of a checkpoint's blocks."""
    activation = config.get("hidden_act", config.get("activation", family.activation))
    if activation not in ("gelu", *_TANH_GELUS):
        raise ValueError(f"its activation is {activation}")
    family = family._replace(
        epsilon=config.get("layer_norm_eps", family.epsilon),
        activation=family.activation if family.activation == "swiglu" else activation,
    )
    hidden_width, width = shapes[f"{family.block.format(0)}.{family.mlp[0]}.weight"]
    names = (f"{family.block.format(index)}.{family.output}.weight" for index in itertools.count())
    depth = len([*itertools.takewhile(shapes.__contains__, names)])
    heads = config.get("num_attention_heads", config.get("n_heads")) or max(
        1, width // _USUAL_HEAD_WIDTH
    )
    return Shape(family, width, hidden_width, depth, heads, precision.factor_type())


def _as_they_are(*args: Any, dtype: Any = None, inexact: bool = True) -> Any:
    """Keeps Flax from turning a prepared kernel back into float32."""
    return args


class Layers(nn.Module):
    """What every half of every transformer is made of."""

    shape: Shape

    @nn.nowrap
    def prepare(self, variables: Variables) -> Variables:
        """Variables that give the same results sooner, but cannot be trained."""
        return precision.rounded_kernels(variables, self.shape.factor_type)

    def block(self, x: jax.Array, index: int, bias: jax.Array | None = None) -> jax.Array:
        """(b, t, c) tokens through a block. `bias` is added to the attention's logits."""
        y = self.before_attention(x, index)
        query, key, value = (layer(y) for layer in self.projections(index))
        return self.after_attention(x, self.attend(query, key, value, bias), index)

    def attend(
        self, query: jax.Array, key: jax.Array, value: jax.Array, bias: jax.Array | None = None
    ) -> jax.Array:
        """Multi-head attention of (b, q, c) queries to (b, t, c) keys and values."""
        heads, dtype = self.shape.heads, self.shape.factor_type
        # The softmax ignores what keys have in common, and rounding that would cost the most.
        key -= jax.lax.stop_gradient(key.mean(axis=1, keepdims=True))
        # With a second axis of batches, XLA's CPU products would fall back to float32.
        query, key, value = (
            precision.factor(rearrange(x, "b t (h c) -> (b h) t c", h=heads), dtype)
            for x in (query * (query.shape[-1] // heads) ** -0.5, key, value)
        )
        logits = jnp.einsum("nqc,ntc->nqt", query, key, preferred_element_type=jnp.float32)
        if bias is not None:
            logits = (logits.reshape(-1, heads, *logits.shape[1:]) + bias).reshape(logits.shape)
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
        attended = precision.product(weights, value, dtype) / weights.sum(axis=-1, keepdims=True)
        return rearrange(attended, "(b h) t c -> b t (h c)", h=heads)

    def before_attention(self, x: jax.Array, index: int) -> jax.Array:
        family = self.shape.family
        return (
            x
            if family.norms_after
            else self.norm(x, f"{family.block.format(index)}.{family.norms[0]}")
        )

    def projections(self, index: int) -> list[nn.Dense]:
        block, names = self.shape.family.block.format(index), self.shape.family.projections
        return [self.dense(self.shape.width, f"{block}.{name}") for name in names]

    def after_attention(self, x: jax.Array, attended: jax.Array, index: int) -> jax.Array:
        """The attention's output projection and the MLP, each added to `x`."""
        family, block = self.shape.family, self.shape.family.block.format(index)
        first, second = (f"{block}.{name}" for name in family.norms)
        attended = self.dense(self.shape.width, f"{block}.{family.output}")(attended)
        x = x + self._scaled(attended, f"{block}.layer_scale1")
        if family.norms_after:
            x = self.norm(x, first)
            return self.norm(x + self.mlp(x, block), second)
        return x + self._scaled(self.mlp(self.norm(x, second), block), f"{block}.layer_scale2")

    def mlp(self, x: jax.Array, block: str) -> jax.Array:
        family = self.shape.family
        x = self.dense(self.shape.hidden_width, f"{block}.{family.mlp[0]}")(x)
        if family.activation == "swiglu":
            gate, x = jnp.split(x, 2, axis=-1)
            x = nn.silu(gate) * x
        elif self.shape.factor_type == jnp.bfloat16:  # It cannot tell the kinds of GELU apart.
            x = precision.rough_gelu(x)
        else:
            x = nn.gelu(x, approximate=family.activation in _TANH_GELUS)
        return self.dense(self.shape.width, f"{block}.{family.mlp[1]}")(x)

    def dense(self, width: int, name: str) -> nn.Dense:
        def product(x: jax.Array, kernel: jax.Array, *axes: Any, **options: Any) -> jax.Array:
            return precision.product(x, kernel, self.shape.factor_type)

        return nn.Dense(width, dot_general=product, promote_dtype=_as_they_are, name=name)

    def norm(self, x: jax.Array, name: str) -> jax.Array:
        return nn.LayerNorm(self.shape.family.epsilon, name=name)(x)

    def table(self, name: str, *shape: int) -> jax.Array:
        return jnp.asarray(self.param(name, nn.initializers.zeros, shape))

    def _scaled(self, x: jax.Array, name: str) -> jax.Array:
        if not self.shape.family.has_layer_scale:
            return x
        return x * self.table(f"{name}.lambda1", self.shape.width)
