"""A picture encoder in two halves, so that its top can learn from stored activations."""

import functools
import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange

from ccjax.base import devices
from ccjax.encoders import hub, motion, resnet, vit, weights
from ccjax.encoders.weights import Variables

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CENTRED = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
# Their tensors say all that is needed, so they work with that one file at hand.
_SELF_DESCRIBING = ("dinov2_small", "resnet18", "resnet50")
_FAMILIES = ("dinov2", "vit", "siglip", "siglip_vision_model", "resnet")


class Network(NamedTuple):
    """An architecture without its weights. It is hashable, so jitted functions take it as static.

    Attributes:
      trunk: (b, H, W, 3) normalised pixels to a list of views and the activations. A view is a
        (b, c) summary of what one stage sees.
      top: Activations to features, and if it is asked, to (b, h, w, c) patches too. Each half's
        `step_scale` multiplies its learning rate, and the top's `trains_quickly` says whether a
        CPU can refit it in seconds. Each half's `cpu_frames` is how many frames a CPU core should
        take at once: few enough for its caches, but enough to be worth reading the weights for.
      image_size: The side of the square that frames are brought to.
      mean, deviation: Of the pixels that it was trained on.
      sees_motion: Whether a clip gets the views of `motion`, and not only its frames' mean.
    """

    trunk: nn.Module
    top: nn.Module
    image_size: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    sees_motion: bool = False

    def prepare(self, variables: Variables) -> Variables:
        """The variables of either half or both, in a form that runs sooner but cannot learn."""
        halves = [half for half in ("trunk", "top") if half in variables]
        return {half: getattr(self, half).prepare(variables[half]) for half in halves}

    def pixels(self, images: jax.Array) -> jax.Array:
        """Resizes and normalises (b, H, W, 3) values from 0 to 255."""
        shape = (len(images), self.image_size, self.image_size, 3)
        resized = jax.image.resize(images / 255, shape, "bilinear")
        return (resized - jnp.array(self.mean)) / jnp.array(self.deviation)

    def lower(self, trunk: Variables, frames: jax.Array, chunk: int = 0) -> list[jax.Array]:
        """The trunk's (b, c) views of (b, T, H, W, 3) frames, and last its (b, T, ...) activations.

        It takes `chunk` frames at a time, or all. With motion, one more channel holds each patch's
        change of pixels.
        """

        def run(some: jax.Array) -> list[jax.Array]:
            return jax.tree.leaves(self.trunk.apply(trunk, self.pixels(some)))

        n_items, n_frames, *shape = frames.shape
        outputs = jax.lax.map(run, frames.reshape(-1, math.gcd(n_items * n_frames, chunk), *shape))
        *views, activations = (x.reshape(n_items, n_frames, *x.shape[2:]) for x in outputs)
        if self.sees_motion:
            places = activations.shape[2:-1]
            side = math.isqrt(math.prod(places))  # A class token comes before the patches.
            change = motion.pixel_change(frames / 255, side, side).reshape(n_items, n_frames, -1)
            change = jnp.pad(change, ((0, 0), (0, 0), (math.prod(places) - side**2, 0)))
            activations = jnp.concatenate(
                [activations, change.reshape(*activations.shape[:-1], 1)], -1
            )
        return [*(view.mean(axis=1) for view in views), activations]

    def upper(self, top: Variables, activations: jax.Array) -> list[jax.Array]:
        """The top's (b, c) views of (b, T, ...) activations. The last is the usual feature."""
        flat = rearrange(activations, "b t ... -> (b t) ...").astype(jnp.float32)

        def by_item(x: Any) -> jax.Array:
            return rearrange(x, "(b t) ... -> b t ...", b=len(activations))

        if not self.sees_motion:
            return [by_item(self.top.apply(top, flat)).mean(axis=1)]
        features, patches = map(by_item, self.top.apply(top, flat[..., :-1], with_patches=True))
        change = flat[..., -1].reshape(*patches.shape[:2], -1)
        side = math.isqrt(change.shape[-1])
        change = change[..., -(side**2) :].reshape(*change.shape[:2], side, side)
        change = jax.image.resize(change, patches.shape[:-1], "linear")
        return [*motion.views(patches, change), motion.unit(features.mean(axis=1))]


class Encoder(NamedTuple):
    """A network with weights.

    Attributes:
      name: What `load` was given.
      network: The architecture.
      variables: The Flax variables of its halves, under "trunk" and "top".
      prepared: The same, after `Network.prepare`.
      fingerprint: Changes whenever the same frames would get other features.
      activation_shape: The trunk's output for one frame.
      widths: The length of each view, the trunk's and then the top's.
      start: What each view is multiplied by before any answer.
    """

    name: str
    network: Network
    variables: Variables
    prepared: Variables
    fingerprint: str
    activation_shape: tuple[int, ...]
    widths: tuple[int, ...]
    start: tuple[float, ...]


def load(name: str, image_size: int, sees_motion: bool = False) -> Encoder:
    """Loads a picture encoder by its short name, its folder or its Hub id."""
    files = hub.Files(name)
    config, preprocessing = _settings(files)
    with weights.reading(files, "pictures") as tensors:
        is_transformer = any("patch_embedding" in tensor for tensor in tensors.shapes)
        trunk, top = (vit if is_transformer else resnet).build(tensors, config)
        usual = _CENTRED if isinstance(trunk, vit.Trunk) and trunk.centres_pixels else _IMAGENET
        timm = config.get("pretrained_cfg", {})
        mean = preprocessing.get("image_mean", timm.get("mean", usual[0]))
        deviation = preprocessing.get("image_std", timm.get("std", usual[1]))
        network = Network(trunk, top, image_size, tuple(mean), tuple(deviation), sees_motion)

        key = jax.random.key(0)
        image = jax.ShapeDtypeStruct((1, image_size, image_size, 3), jnp.float32)
        (_, activations), template = jax.eval_shape(trunk.init_with_output, key, image)
        variables = tensors.fill(
            {"trunk": template, "top": jax.eval_shape(top.init, key, activations)}
        )
    frames = jax.ShapeDtypeStruct((1, *image.shape), jnp.uint8)
    *earlier, activations = jax.eval_shape(
        functools.partial(activate, network), variables["trunk"], frames
    )
    later = jax.eval_shape(network.upper, variables["top"], activations)
    variables = devices.replicate(variables)
    return Encoder(
        name,
        network,
        variables,
        network.prepare(variables),
        f"{files.digest()}-{image_size}{'-motion' * sees_motion}",
        activations.shape[2:],
        tuple(view.shape[1] for view in (*earlier, *later)),
        (0.0,) * len(earlier) + (motion.START if sees_motion else (1.0,)),
    )


def own_size(name: str) -> int | None:
    """The one size of picture that a model was trained on, if it is of a family that minds."""
    config = {} if name in _SELF_DESCRIBING else hub.Files(name).settings("config.json")
    is_fixed = config.get("model_type") in ("vit", "siglip", "siglip_vision_model")
    return config.get("vision_config", config).get("image_size", 224) if is_fixed else None


def _settings(files: hub.Files) -> tuple[dict[str, Any], dict[str, Any]]:
    if files.name in _SELF_DESCRIBING:
        return {}, {}
    config = files.settings("config.json")
    if config.get("model_type", "resnet") not in _FAMILIES:
        raise weights.unsupported(files, "pictures", f"it is a {config['model_type']}")
    return config, files.settings("preprocessor_config.json")


@functools.partial(jax.jit, static_argnums=0)
def activate(network: Network, trunk: Variables, frames: jax.Array) -> list[jax.Array]:
    """`Network.lower`, over all devices.

    Activations are rounded to half precision, as they are stored, so that a feature does not depend
    on whether they came from the cache.
    """

    def run(trunk: Variables, frames: jax.Array) -> list[jax.Array]:
        *views, activations = network.lower(
            trunk, frames, network.trunk.cpu_frames * devices.is_cpu()
        )
        largest = jnp.finfo(jnp.float16).max
        return [*views, activations.clip(-largest, largest).astype(jnp.float16)]

    return devices.split_rows(run, trunk, frames, between_hosts=True)


@functools.partial(jax.jit, static_argnums=0)
def pool(network: Network, top: Variables, activations: jax.Array) -> list[jax.Array]:
    """`Network.upper`, over all devices."""
    return devices.split_rows(network.upper, top, activations, between_hosts=True)
