"""Single precision where it serves, and double where some rows lie too far from the others."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial.distance import pdist

from ccjax.geometry.distances import normalise, squared_distances

_SAMPLE = 256
# In float32, dot products blur distances that are so many times shorter than the longest row.
_WIDEST = 1000.0


@contextlib.contextmanager
def points_of(features: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yields what `normalise` returns, in the precision that the block's kernels then have."""
    points, centre, scale = normalise(features)
    sample = features[:: -(-len(features) // _SAMPLE)].astype(float)
    middle = np.median(sample, axis=0)
    gaps = pdist((sample - middle) / scale)
    short = np.quantile(gaps[gaps > 0], 0.02) if gaps.any() else 1.0
    is_wide = bool(np.einsum("nd,nd->n", points, points).max() ** 0.5 > _WIDEST * short)
    if is_wide:
        centre, scale = middle, float(scale * max(short, 1e-100))
        points = (features - centre) / scale
    with jax.enable_x64(is_wide):
        yield points, centre, scale


def squares(x: jax.Array, y: jax.Array) -> jax.Array:
    """(n, m) squared distances. Rows in double precision are too far out for dot products."""
    if x.dtype == jnp.float64:
        return jnp.sum((x[:, None] - y) ** 2, axis=2)
    return squared_distances(x, y)
