"""Random changes to images that leave their kind alone, made on the device."""

import jax
import jax.numpy as jnp

N_DRAWS = 5
_LEAST_CROP = 0.8  # Of the side.
_MOST_BRIGHTENING = 0.15


def augment(draws: jax.Array, image: jax.Array, size: int) -> jax.Array:
    """Crops, mirrors and brightens an (H, W, 3) image, whose values run from 0 to 255.

    Args:
      draws: (N_DRAWS,) uniform from 0 to 1.
      image: The image.
      size: The side of the result. Resizing later would blur it a second time.
    """
    zoom = 1 / (_LEAST_CROP + (1 - _LEAST_CROP) * draws[0])
    scale, shift = zoom * size / jnp.array(image.shape[:2]), -draws[1:3] * (zoom - 1) * size
    image = jax.image.scale_and_translate(
        image.astype(jnp.float32), (size, size, 3), (0, 1), scale, shift, "linear"
    )
    image = jnp.where(draws[3] < 0.5, image[:, ::-1], image)
    return jnp.minimum(image * (1 + _MOST_BRIGHTENING * (2 * draws[4] - 1)), 255)
