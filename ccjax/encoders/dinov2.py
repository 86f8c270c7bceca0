"""DINOv2 (Oquab et al. 2023), with layers named as in the checkpoints of `transformers`."""

import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import einsum, rearrange, repeat

from ccjax.base import devices

_HEAD_WIDTH = 64  # The same in every size of DINOv2.
_VIEWS_AT = (4 / 12, 7 / 12, 10 / 12)  # Of the depth.


def _bicubic(source: int, target: int) -> np.ndarray:
    """The (target, source) matrix of PyTorch's bicubic resizing, whose kernel is not JAX's."""
    a = -0.75
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    t = np.abs(taps - centres[:, None])
    weights = np.where(t <= 1, ((a + 2) * t - a - 3) * t**2 + 1, a * (((t - 5) * t + 8) * t - 4))
    matrix = np.zeros((target, source), np.float32)
    np.add.at(matrix, (np.arange(target)[:, None], taps.clip(0, source - 1)), weights)
    return matrix


def _product(dtype: Any, x: jax.Array, kernel: jax.Array, *axes: Any, **options: Any) -> jax.Array:
    """A dense layer's product with factors of `dtype`. Sums and all else stay in float32."""
    options["preferred_element_type"] = jnp.float32
    return jax.lax.dot_general(x.astype(dtype), kernel.astype(dtype), *axes, **options)


class _Layers(nn.Module):
    """The layers that both halves of the network are made of."""

    width: int
    hidden_width: int
    depth: int
    factor_type: Any

    @property
    def heads(self) -> int:
        return max(1, self.width // _HEAD_WIDTH)

    def dense(self, width: int, name: str) -> nn.Dense:
        return nn.Dense(width, dot_general=functools.partial(_product, self.factor_type), name=name)

    def projection(self, block: str, role: str) -> nn.Dense:
        return self.dense(self.width, f"{block}.attention.attention.{role}")

    def scaled(self, x: jax.Array, name: str) -> jax.Array:
        return x * self.param(f"{name}.lambda1", nn.initializers.ones, (self.width,))

    def finish_block(self, x: jax.Array, attended: jax.Array, block: str) -> jax.Array:
        """What follows attention: its output projection and the MLP, each added to `x`."""
        attended = self.dense(self.width, f"{block}.attention.output.dense")(attended)
        x = x + self.scaled(attended, f"{block}.layer_scale1")
        y = nn.LayerNorm(name=f"{block}.norm2")(x)
        y = nn.gelu(self.dense(self.hidden_width, f"{block}.mlp.fc1")(y), approximate=False)
        y = self.dense(self.width, f"{block}.mlp.fc2")(y)
        return x + self.scaled(y, f"{block}.layer_scale2")


class Trunk(_Layers):
    """All but the last block: pixels to some blocks' mean patch and (b, 1 + patches, c) tokens."""

    patch_size: int
    grid: int
    step_scale: ClassVar[float] = 0.02  # The rate that suits a ResNet wipes these weights out.
    cpu_frames: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        x, views = self.tokens(x), []
        for index in range(self.depth - 1):
            block = f"encoder.layer.{index}"
            y = nn.LayerNorm(name=f"{block}.norm1")(x)
            query, key, value = (
                rearrange(self.projection(block, role)(y), "b t (h c) -> b h t c", h=self.heads)
                for role in ("query", "key", "value")
            )
            logits = einsum(query * query.shape[-1] ** -0.5, key, "b h q c, b h t c -> b h q t")
            attended = einsum(nn.softmax(logits), value, "b h q t, b h t c -> b h q c")
            x = self.finish_block(x, rearrange(attended, "b h t c -> b t (h c)"), block)
            if any(index + 1 == round(share * self.depth) for share in _VIEWS_AT):
                views.append(x[:, 1:].mean(axis=1))
        return views, x

    def tokens(self, pixels: jax.Array) -> jax.Array:
        patch = (self.patch_size, self.patch_size)
        name = "embeddings.patch_embeddings.projection"
        patches = nn.Conv(self.width, patch, patch, "VALID", name=name)(pixels)
        noise = nn.initializers.normal()
        summary = self.param("embeddings.cls_token", noise, (1, 1, self.width))
        positions = self.param(
            "embeddings.position_embeddings", noise, (1, 1 + self.grid**2, self.width)
        )
        batch, rows, columns, _ = patches.shape
        stretched: Any = einsum(
            rearrange(jnp.asarray(positions[0, 1:]), "(i j) c -> i j c", i=self.grid),
            _bicubic(self.grid, rows),
            _bicubic(self.grid, columns),
            "i j c, h i, w j -> h w c",
        )
        patches += stretched
        summary = repeat(summary + positions[:, :1], "1 1 c -> b 1 c", b=batch)
        return jnp.concatenate([summary, rearrange(patches, "b h w c -> b (h w) c")], axis=1)


class Top(_Layers):
    """The last block and norm: the trunk's tokens to the (b, width) class token.

    Only the class token asks, so the key projection can be applied to its one query and the value
    projection to its one weighted mean, in place of both to every token. The result is the same
    for about a hundredth of the arithmetic, which is what makes this block cheap to train.
    """

    step_scale: ClassVar[float] = 0.4
    trains_quickly: ClassVar[bool] = True
    cpu_frames: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        block = f"encoder.layer.{self.depth - 1}"
        y = nn.LayerNorm(name=f"{block}.norm1")(x)
        own = np.eye(self.heads, dtype=np.float32).repeat(self.width // self.heads, axis=1)
        query = self.projection(block, "query")(y[:, :1]) * own  # (b, heads, width)
        key = self.projection(block, "key")
        key(y[:, :1])  # Declares the weights; the compiler drops the unused result.
        # The key's bias adds the same to every logit of a head, so the softmax does not see it.
        kernel: jax.Array = key.get_variable("params", "kernel")
        logits = einsum(query @ kernel.T, y, "b h c, b t c -> b h t")
        weights = nn.softmax(logits * (self.width // self.heads) ** -0.5)
        means = einsum(weights, y, "b h t, b t c -> b h c")
        attended = (self.projection(block, "value")(means) * own).sum(axis=1)
        return nn.LayerNorm(name="layernorm")(self.finish_block(x[:, 0], attended, block))


def build(shapes: Mapping[str, tuple[int, ...]]) -> tuple[Trunk, Top]:
    """The network that a checkpoint with tensors of these shapes belongs to."""
    hidden_width, width = shapes["encoder.layer.0.mlp.fc1.weight"]
    depth = sum(name.endswith(".norm1.weight") for name in shapes)
    patch_size = shapes["embeddings.patch_embeddings.projection.weight"][-1]
    grid = math.isqrt(shapes["embeddings.position_embeddings"][1] - 1)
    factor_type = jnp.bfloat16 if devices.has_bfloat16() else jnp.float32
    trunk = Trunk(width, hidden_width, depth, factor_type, patch_size, grid)
    return trunk, Top(width, hidden_width, depth, jnp.float32)
