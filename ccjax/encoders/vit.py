"""Vision transformers: ViT (Dosovitskiy et al. 2021), DINOv2 (Oquab et al. 2023) and SigLIP's."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import einsum, rearrange, repeat

from ccjax.encoders import precision, transformer
from ccjax.encoders.transformer import Family, Layers
from ccjax.encoders.weights import Tensors

_VIT = Family(
    "encoder.layer.{}",
    ("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    "attention.output.dense",
    ("layernorm_before", "layernorm_after"),
    ("intermediate.dense", "output.dense"),
)
_DINOV2 = _VIT._replace(
    norms=("norm1", "norm2"), mlp=("mlp.fc1", "mlp.fc2"), has_layer_scale=True, epsilon=1e-6
)
_DINOV2_GIANT = _DINOV2._replace(mlp=("mlp.weights_in", "mlp.weights_out"), activation="swiglu")
SIGLIP = Family(
    "encoder.layers.{}",
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "self_attn.out_proj",
    ("layer_norm1", "layer_norm2"),
    ("mlp.fc1", "mlp.fc2"),
    epsilon=1e-6,
    activation="gelu_pytorch_tanh",
)
_PATCHES, _POSITIONS = "embeddings.patch_embeddings.projection", "embeddings.position_embeddings"
_RENAMINGS = [
    (r"^(text_model\.|logit_).*", ""),
    (r"^(vit|dinov2|vision_model)\.", ""),
    (r"^embeddings\.patch_embedding\.", f"{_PATCHES}."),
    (r"^embeddings\.position_embedding\.weight", _POSITIONS),
]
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


class Trunk(Layers):
    """All but the last block: pixels to some blocks' mean patch, and (b, tokens, c) activations."""

    patch_size: int
    grid: int
    has_class_token: bool
    step_scale: ClassVar[float] = 0.02  # The rate that suits a ResNet wipes these weights out.
    cpu_frames: ClassVar[int] = 2

    @property
    def centres_pixels(self) -> bool:
        """Whether its family scales pixels from -1 to 1, and not by ImageNet's statistics."""
        return not self.shape.family.has_layer_scale

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        x, views, depth = self.tokens(x), [], self.shape.depth
        for index in range(depth - 1):
            x = self.block(x, index)
            if any(index + 1 == round(share * depth) for share in _VIEWS_AT):
                views.append(x[:, int(self.has_class_token) :].mean(axis=1))
        return views, x

    def tokens(self, pixels: jax.Array) -> jax.Array:
        width, patch = self.shape.width, (self.patch_size, self.patch_size)
        patches = nn.Conv(width, patch, patch, "VALID", name=_PATCHES)(pixels)
        size = (1, 1 + self.grid**2) if self.has_class_token else (self.grid**2,)
        positions = self.table(_POSITIONS, *size, width).reshape(-1, width)
        batch, rows, columns, _ = patches.shape
        stretched: Any = einsum(
            rearrange(positions[-(self.grid**2) :], "(i j) c -> i j c", i=self.grid),
            _bicubic(self.grid, rows),
            _bicubic(self.grid, columns),
            "i j c, h i, w j -> h w c",
        )
        tokens = rearrange(patches + stretched, "b h w c -> b (h w) c")
        if not self.has_class_token:
            return tokens
        summary = self.table("embeddings.cls_token", 1, 1, width) + positions[0]
        return jnp.concatenate([repeat(summary, "1 1 c -> b 1 c", b=batch), tokens], axis=1)


class Top(Layers):
    """The last block and norm: the trunk's tokens to the (b, width) class token.

    Without patches, only the class token asks. So the key projection can be applied to its query
    and the value projection to its one weighted mean, in place of both to every token. The result
    is the same for a hundredth of the arithmetic, which is what makes this block cheap to train.
    """

    step_scale: ClassVar[float] = 0.4
    trains_quickly: ClassVar[bool] = True
    cpu_frames: ClassVar[int] = 8

    @nn.compact
    def __call__(self, x: jax.Array, with_patches: bool = False) -> Any:
        index, heads, width = self.shape.depth - 1, self.shape.heads, self.shape.width
        if with_patches:
            x = self.norm(self.block(x, index), "layernorm")
            return x[:, 0], _as_grid(x[:, 1:])
        y, (query, key, value) = self.before_attention(x, index), self.projections(index)
        own = np.eye(heads, dtype=np.float32).repeat(width // heads, axis=1)
        queries = query(y[:, :1]) * own  # (b, heads, width)
        key(y[:, :1])  # Declares the weights; the compiler drops the unused result.
        # The key's bias adds the same to every logit of a head, so the softmax does not see it.
        kernel: jax.Array = key.get_variable("params", "kernel")
        probes = precision.product(queries, kernel.T, self.shape.factor_type)
        logits = einsum(probes, y, "b h c, b t c -> b h t")
        means = einsum(nn.softmax(logits * (width // heads) ** -0.5), y, "b h t, b t c -> b h c")
        attended = (value(means) * own).sum(axis=1)
        return self.norm(self.after_attention(x[:, 0], attended, index), "layernorm")


class SiglipTop(Layers):
    """The last block, and a learned query that pools its patches to (b, width) features."""

    step_scale: ClassVar[float] = 0.1
    trains_quickly: ClassVar[bool] = False
    cpu_frames: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array, with_patches: bool = False) -> Any:
        width = self.shape.width
        x = self.norm(self.block(x, self.shape.depth - 1), "post_layernorm")
        probe = repeat(self.table("head.probe", 1, 1, width), "1 1 c -> b 1 c", b=len(x))
        kernels = jnp.split(self.table("head.attention.in_proj_weight", 3 * width, width), 3)
        biases = jnp.split(self.table("head.attention.in_proj_bias", 3 * width), 3)
        query, key, value = (
            y @ w.T + b for y, w, b in zip((probe, x, x), kernels, biases, strict=True)
        )
        pooled = self.attend(query, key, value)[:, 0]
        pooled = self.dense(width, "head.attention.out_proj")(pooled)
        pooled += self.mlp(self.norm(pooled, "head.layernorm"), "head")
        return (pooled, _as_grid(x)) if with_patches else pooled


def _as_grid(patches: jax.Array) -> jax.Array:
    return rearrange(patches, "b (h w) c -> b h w c", h=math.isqrt(patches.shape[1]))


def build(tensors: Tensors, config: Mapping[str, Any]) -> tuple[Trunk, Layers]:
    """The network that a checkpoint belongs to."""
    tensors.rename(_RENAMINGS)
    shapes = tensors.shapes
    families = (_DINOV2, _DINOV2_GIANT, SIGLIP)
    family = next((f for f in families if f"{f.block.format(0)}.{f.mlp[0]}.weight" in shapes), _VIT)
    shape = transformer.measure(family, shapes, config.get("vision_config", config))
    patch_size, grid = shapes[f"{_PATCHES}.weight"][-1], math.isqrt(shapes[_POSITIONS][-2])
    trunk = Trunk(shape, patch_size, grid, has_class_token=family is not SIGLIP)
    return trunk, (SiglipTop if family is SIGLIP else Top)(shape)
