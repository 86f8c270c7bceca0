"""Random changes to images that leave their kind alone, made on the device."""

import jax
import jax.numpy as jnp

_LEAST_CROP = 0.7  # Of the side.
_MOST_BRIGHTENING = 0.2


def augment(key: jax.Array, images: jax.Array) -> jax.Array:
    """Crops, mirrors and brightens each of (b, H, W, 3) images, whose values run from 0 to 255."""
    return jax.vmap(_augment_one)(jax.random.uniform(key, (len(images), 5)), images)


def _augment_one(draws: jax.Array, image: jax.Array) -> jax.Array:
    zoom = 1 / (_LEAST_CROP + (1 - _LEAST_CROP) * draws[0])
    shift = -draws[1:3] * (zoom - 1) * jnp.array(image.shape[:2])
    image = jax.image.scale_and_translate(
        image.astype(jnp.float32), image.shape, (0, 1), jnp.full(2, zoom), shift, "linear"
    )
    image = jnp.where(draws[3] < 0.5, image[:, ::-1], image)
    return jnp.minimum(image * (1 + _MOST_BRIGHTENING * (2 * draws[4] - 1)), 255)
