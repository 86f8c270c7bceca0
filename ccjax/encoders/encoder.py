"""An image encoder in two halves, so that the top can learn from the trunk's stored activations."""

import functools
import hashlib
import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy
from einops import rearrange, reduce
from flax import traverse_util

from ccjax.base import devices
from ccjax.base.errors import InputError
from ccjax.encoders import dinov2, resnet, weights
from ccjax.encoders.weights import Variables

# ImageNet's pixel statistics, with which all of these networks were trained.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_UNUSED_TENSORS = ("fc.weight", "fc.bias", ".num_batches_tracked", ".mask_token")


class Network(NamedTuple):
    """An architecture without its weights. It is hashable, so jitted functions take it as static.

    Attributes:
      trunk: (b, H, W, 3) normalised pixels to a list of views and the activations. A view is a
        (b, c) summary of what one stage sees.
      top: Activations to features. Each half's `step_scale` multiplies its learning rate, and the
        top's `trains_quickly` says whether a CPU can refit it in seconds. Its `cpu_frames` is how
        many frames a CPU core should take at once: few enough for its caches, but enough to be
        worth reading the weights for.
      image_size: The side of the square that frames are brought to.
    """

    trunk: nn.Module
    top: nn.Module
    image_size: int

    def pixels(self, images: jax.Array) -> jax.Array:
        """Resizes and normalises (b, H, W, 3) values from 0 to 255."""
        shape = (len(images), self.image_size, self.image_size, 3)
        return (jax.image.resize(images / 255, shape, "bilinear") - _MEAN) / _DEVIATION


class Encoder(NamedTuple):
    """A network with weights.

    Attributes:
      network: The architecture.
      variables: The Flax variables of its halves, under "trunk" and "top".
      fingerprint: Changes whenever the weights or the image size do.
      activation_shape: The trunk's output for one frame.
      widths: The length of each view. The last view is the top's output, the usual feature.
    """

    network: Network
    variables: Variables
    fingerprint: str
    activation_shape: tuple[int, ...]
    widths: tuple[int, ...]


def load(name: str, image_size: int) -> Encoder:
    """Loads a named encoder, or any ResNet or DINOv2 whose checkpoint is in the folder `name`."""
    path = weights.locate(name)
    content = path.read_bytes()
    fingerprint = f"{hashlib.sha256(content).hexdigest()[:16]}-{image_size}"
    try:
        return _assemble(safetensors.numpy.load(content), image_size, fingerprint)
    except (KeyError, IndexError, ValueError, safetensors.SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a checkpoint of a plain ResNet (as timm saves it) or DINOv2"
            f" (as transformers does): {cause}."
        ) from error


def _assemble(tensors: dict[str, np.ndarray], image_size: int, fingerprint: str) -> Encoder:
    family = dinov2 if "embeddings.cls_token" in tensors else resnet
    trunk, top = family.build({name: tensor.shape for name, tensor in tensors.items()})
    key = jax.random.key(0)
    image = jax.ShapeDtypeStruct((1, image_size, image_size, 3), jnp.float32)
    (views, activations), trunk_template = jax.eval_shape(trunk.init_with_output, key, image)
    features, top_template = jax.eval_shape(top.init_with_output, key, activations)
    templates = {"trunk": trunk_template, "top": top_template}

    # A variant with extra layers would otherwise load, and give features that mean nothing.
    paths = traverse_util.flatten_dict(templates)
    for name in sorted(set(tensors) - {weights.torch_name(path[1:]) for path in paths}):
        if not name.endswith(_UNUSED_TENSORS):
            raise ValueError(f"it has the unknown tensor {name}")
    variables = {half: weights.from_torch(tensors, templates[half]) for half in templates}
    network = Network(trunk, top, image_size)
    widths = tuple(view.shape[1] for view in (*views, features))
    return Encoder(
        network, devices.replicate(variables), fingerprint, activations.shape[1:], widths
    )


@functools.partial(jax.jit, static_argnums=0)
def activate(
    network: Network, trunk: Variables, frames: jax.Array
) -> tuple[list[jax.Array], jax.Array]:
    """The trunk's (b, c) views and (b, T, ...) activations for (b, T, H, W, 3) uint8 frames.

    Activations are rounded to half precision, as they are stored, so that a feature does not depend
    on whether they came from the cache.
    """

    def run(trunk: Variables, frames: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        def run_chunk(chunk: jax.Array) -> list[jax.Array]:
            *views, activations = jax.tree.leaves(network.trunk.apply(trunk, network.pixels(chunk)))
            largest = jnp.finfo(jnp.float16).max
            return [*views, activations.clip(-largest, largest).astype(jnp.float16)]

        n_items, n_frames, *shape = frames.shape
        total = n_items * n_frames
        size = math.gcd(total, network.trunk.cpu_frames) if devices.is_cpu() else total
        outputs = jax.lax.map(run_chunk, frames.reshape(-1, size, *shape))
        *views, activations = (x.reshape(n_items, n_frames, *x.shape[2:]) for x in outputs)
        return [view.mean(axis=1) for view in views], activations

    return devices.split_rows(run, trunk, frames)


@functools.partial(jax.jit, static_argnums=0)
def pool(network: Network, top: Variables, activations: jax.Array) -> jax.Array:
    """The (b, d) features of (b, T, ...) activations: the mean of each item's frames."""

    def run(top: Variables, activations: jax.Array) -> jax.Array:
        flat = rearrange(activations, "b t ... -> (b t) ...").astype(jnp.float32)
        features = jnp.asarray(network.top.apply(top, flat))
        return reduce(features, "(b t) d -> b d", "mean", b=len(activations))

    return devices.split_rows(run, top, activations)
