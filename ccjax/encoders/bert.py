"""Text networks: BERT (Devlin et al. 2019) with its relatives, and SigLIP's text tower."""

from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ccjax.encoders import transformer, vit
from ccjax.encoders.transformer import Family, Layers
from ccjax.encoders.weights import Tensors

_BERT = Family(
    "encoder.layer.{}",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    ("attention.output.LayerNorm", "output.LayerNorm"),
    ("intermediate.dense", "output.dense"),
    norms_after=True,
)
FAMILIES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta"), _BERT),
    "mpnet": _BERT._replace(
        projections=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        output="attention.attn.o",
        norms=("attention.LayerNorm", "output.LayerNorm"),
    ),
    "distilbert": Family(
        "transformer.layer.{}",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_lin",
        ("sa_layer_norm", "output_layer_norm"),
        ("ffn.lin1", "ffn.lin2"),
        norms_after=True,
    ),
}
_RENAMINGS = [
    (r"^(bert|roberta|mpnet|distilbert)\.", ""),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
]
_RELATIVE_BIAS = "encoder.relative_attention_bias"
_FURTHEST_TOLD_APART = 128


def _buckets(length: int, count: int) -> np.ndarray:
    """(length, length) MPNet's classes of offsets: exact for near tokens, logarithmic for far."""
    offsets = np.arange(length)[:, None] - np.arange(length)
    distance, half, exact = np.abs(offsets), count // 2, count // 4
    far = np.log(np.maximum(distance, 1) / exact) / np.log(_FURTHEST_TOLD_APART / exact)
    far = np.minimum(exact + (far * (half - exact)).astype(int), half - 1)
    return half * (offsets < 0) + np.where(distance < exact, distance, far)


class _Layers(Layers):
    n_buckets: int

    def attention_bias(self, mask: jax.Array) -> jax.Array:
        """Hides the padding of a (b, t) mask, and adds any relative positions."""
        bias = jnp.where(mask > 0, 0.0, -1e9)[:, None, None]
        if not self.n_buckets:
            return bias
        table = self.table(f"{_RELATIVE_BIAS}.weight", self.n_buckets, self.shape.heads)
        return bias + table[_buckets(mask.shape[1], self.n_buckets)].transpose(2, 0, 1)


class Trunk(_Layers):
    """All but the last block: (b, t) ids, -1 for padding, to (b, t, c + 1) tokens and mask."""

    n_words: int
    n_positions: int
    n_types: int
    first_position: int

    @nn.compact
    def __call__(self, ids: jax.Array) -> jax.Array:
        width, mask = self.shape.width, (ids >= 0).astype(jnp.float32)
        x = self.table("embeddings.word_embeddings.weight", self.n_words, width)[ids]
        positions = self.table("embeddings.position_embeddings.weight", self.n_positions, width)
        x += positions[jnp.arange(ids.shape[1]) + self.first_position]
        if self.n_types:
            x += self.table("embeddings.token_type_embeddings.weight", self.n_types, width)[0]
        x, bias = self.norm(x, "embeddings.LayerNorm"), self.attention_bias(mask)
        for index in range(self.shape.depth - 1):
            x = self.block(x, index, bias)
        return jnp.concatenate([x, mask[..., None]], axis=-1)


class Top(_Layers):
    """The last block, pooled to (b, c) features of unit length."""

    takes_first_token: bool
    step_scale: ClassVar[float] = 0.2

    @nn.compact
    def __call__(self, activations: jax.Array) -> jax.Array:
        x, mask = activations[..., :-1], activations[..., -1]
        x = self.block(x, self.shape.depth - 1, self.attention_bias(mask))
        pooled = x[:, 0] if self.takes_first_token else (x * mask[..., None]).sum(axis=1)
        return pooled * jax.lax.rsqrt((pooled**2).sum(axis=1, keepdims=True) + 1e-12)


def build(
    tensors: Tensors, config: Mapping[str, Any], pooling: Mapping[str, Any]
) -> tuple[Trunk, Top]:
    """The network that a checkpoint belongs to."""
    tensors.rename(_RENAMINGS)
    kind, shapes = config.get("model_type", "bert"), tensors.shapes
    shape = transformer.measure(FAMILIES[kind], shapes, config)
    words, positions, types = (
        shapes.get(f"embeddings.{name}_embeddings.weight", (0,))[0]
        for name in ("word", "position", "token_type")
    )
    # RoBERTa and its heirs count positions on from the padding token's id.
    first_position = 0 if kind in ("bert", "distilbert") else config.get("pad_token_id", 1) + 1
    n_buckets = shapes.get(f"{_RELATIVE_BIAS}.weight", (0,))[0]
    trunk = Trunk(shape, n_buckets, words, positions, types, first_position)
    takes_first_token = (
        pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    )
    return trunk, Top(shape, n_buckets, bool(takes_first_token))


class SiglipText(Layers):
    """(b, t) token ids, padded to the full length, to (b, d) features like its pictures'."""

    n_words: int
    n_outputs: int

    @nn.compact
    def __call__(self, ids: jax.Array) -> jax.Array:
        x = self.table("embeddings.token_embedding.weight", self.n_words, self.shape.width)[ids]
        x += self.table("embeddings.position_embedding.weight", ids.shape[1], self.shape.width)
        for index in range(self.shape.depth):
            x = self.block(x, index)
        return self.dense(self.n_outputs, "head")(self.norm(x[:, -1], "final_layer_norm"))


def build_siglip(tensors: Tensors, config: Mapping[str, Any]) -> SiglipText:
    tensors.rename([(r"^(?!text_model\.).*", ""), (r"^text_model\.", "")])
    shape = transformer.measure(vit.SIGLIP, tensors.shapes, config.get("text_config", {}))
    n_words = tensors.shapes["embeddings.token_embedding.weight"][0]
    return SiglipText(shape, n_words, tensors.shapes["head.weight"][0])
