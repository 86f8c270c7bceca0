"""Views of what moves in a clip, and how, from the last block's patches in each frame."""

import jax
import jax.numpy as jnp
from einops import einsum, rearrange

# What each of `views`, and then the scene, is multiplied by before any answer.
START = (1.0, 0.66, 0.95, 0.13, 0.77)
# How much each figure of a path varies from clip to clip.
_PATH_SPREADS = (0.52, 0.12, 0.036, 0.044, 0.065)
_TINY = 1e-6


def pixel_change(frames: jax.Array, rows: int, columns: int) -> jax.Array:
    """(b, T, rows, columns) how far each patch of (b, T, H, W, 3) frames is from their median."""
    squares = ((frames - jnp.median(frames, axis=1, keepdims=True)) ** 2).mean(axis=-1)
    patches = jax.image.resize(squares, (*squares.shape[:2], rows, columns), "linear")
    return jnp.sqrt(patches)


def views(patches: jax.Array, change: jax.Array) -> list[jax.Array]:
    """The moving thing, its layout from top to bottom, its spread over time, and its path.

    A patch counts if both its pixels and its meaning change, which a flicker or a shaking camera
    does not do. It counts more if it resembles the other such patches, as the actor's body does.

    Args:
      patches: (b, T, h, w, c) tokens.
      change: (b, T, h, w) from `pixel_change`.
    """
    side = patches.shape[2]
    places = jnp.stack(jnp.divmod(jnp.arange(side**2), side), axis=1)
    patches = rearrange(patches, "b t h w c -> b t (h w) c")
    fixed = jax.lax.stop_gradient(patches)
    shift = ((fixed - fixed.mean(axis=1, keepdims=True)) ** 2).mean(axis=-1)
    moving = _shares(shift * rearrange(change, "b t h w -> b t (h w)"))
    offsets = fixed - fixed.mean(axis=(1, 2), keepdims=True)
    actor = einsum(moving, offsets, "b t p, b t p c -> b c")
    likeness = einsum(unit(offsets), unit(actor), "b t p c, b c -> b t p")
    weights = _shares(jnp.maximum(likeness, 0.01) ** 2 * moving**0.75)

    middles = weights @ places
    from_middle = places - middles[:, :, None]
    extents = jnp.sqrt(einsum(weights, from_middle**2, "b t p, b t p a -> b t a")) + 0.1
    heights = from_middle[..., 0] / extents[..., :1]
    pooled = einsum(weights, patches, "b t p, b t p c -> b t c")
    layout = einsum(weights * heights, patches, "b t p, b t p c -> b c")
    spread = jnp.sqrt(pooled.var(axis=1) + _TINY)
    return [unit(pooled.mean(axis=1)), unit(layout), unit(spread), _path(middles / side, extents)]


def _path(middles: jax.Array, extents: jax.Array) -> jax.Array:
    """(b, 5) how upright the moving thing is, and how its shape, place and height vary."""
    height, width = jnp.log(extents[..., 0]), jnp.log(extents[..., 1])
    varying = (height - width, middles[..., 0], middles[..., 1], height)
    figures = [(height - width).mean(axis=1), *(series.std(axis=1) for series in varying)]
    return jnp.stack(figures, axis=1) / jnp.array(_PATH_SPREADS)


def unit(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt((x**2).sum(axis=-1, keepdims=True) + _TINY)


def _shares(amounts: jax.Array) -> jax.Array:
    """Where nothing moves, all patches count alike."""
    amounts += _TINY**2
    return amounts / amounts.sum(axis=-1, keepdims=True)
