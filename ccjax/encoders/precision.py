"""Products whose factors are bfloat16 where that is native. Sums and all else stay in float32."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base import devices
from ccjax.encoders.weights import Variables

_GELU_REACH, _GELU_TERMS = 4.0, 8


def factor_type() -> Any:
    return jnp.bfloat16 if devices.has_bfloat16() else jnp.float32


@jax.custom_jvp
def _halved(x: jax.Array) -> jax.Array:
    """The nearest bfloat16. XLA's own conversion takes a CPU several times as long."""
    bits = (jax.lax.bitcast_convert_type(x, jnp.uint32) + 0x8000) >> 16
    return jax.lax.bitcast_convert_type(bits.astype(jnp.uint16), jnp.bfloat16)


_halved.defjvps(lambda tangent, value, x: tangent.astype(value.dtype))


def factor(x: jax.Array, dtype: Any) -> jax.Array:
    """Float32 values, or ones that were rounded before, as `dtype`."""
    return x if x.dtype == dtype else _halved(x)


def product(a: jax.Array, b: jax.Array, dtype: Any) -> jax.Array:
    """The float32 `a @ b`, with factors of `dtype`."""
    return jnp.matmul(factor(a, dtype), factor(b, dtype), preferred_element_type=jnp.float32)


def rounded_kernels(variables: Variables, dtype: Any) -> Variables:
    """The variables with each dense kernel as `dtype`, which saves rounding it for every batch."""

    def rounded(path: tuple[Any, ...], leaf: jax.Array) -> jax.Array:
        is_dense = path[-1].key == "kernel" and leaf.ndim == 2
        return jax.jit(_halved)(leaf) if is_dense and leaf.dtype != dtype else leaf

    return jax.tree.map_with_path(rounded, variables)


def rough_gelu(x: jax.Array) -> jax.Array:
    """GELU to within 0.0002, by a polynomial. That serves a result that is bound for bfloat16."""
    nodes = _GELU_REACH * np.cos(np.linspace(0, np.pi / 2, _GELU_TERMS, endpoint=False))
    # At the first node the gate is made quite open, and so quite shut at its mirror image.
    gate = [0.5, *(math.erf(node / 2**0.5) / 2 for node in nodes[1:])]
    terms = np.polyfit(nodes**2, gate / nodes, _GELU_TERMS - 1).tolist()
    near = jnp.clip(x, -_GELU_REACH, _GELU_REACH)
    square = near * near
    return x * (0.5 + near * functools.reduce(lambda total, term: total * square + term, terms))
