"""ResNet (He et al. 2016), with layers named as in timm's and torchvision's checkpoints."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax

from ccjax.base import devices
from ccjax.encoders import winograd
from ccjax.encoders.weights import Tensors

Block = tuple[tuple[int, int], ...]  # The width and kernel size of each of its convolutions.
Stage = tuple[Block, ...]

# From the layout of `transformers`.
_RENAMINGS = [
    (r"^resnet\.", ""),
    (r"^embedder\.embedder\.", "layer.0."),
    (r"^encoder\.stages\.(\d+)\.layers\.", lambda match: f"layer{int(match[1]) + 1}."),
    (r"\blayer\.(\d)\.convolution", lambda match: f"conv{int(match[1]) + 1}"),
    (r"\blayer\.(\d)\.normalization", lambda match: f"bn{int(match[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
]


class _Layers(nn.Module):
    """The layers that both halves of the network are made of."""

    stages: tuple[Stage, ...]

    def conv(self, x: jax.Array, name: str, width: int, size: int, stride: int) -> jax.Array:
        conv = nn.Conv(width, (size, size), stride, size // 2, use_bias=False, name=name)
        suits = (size, stride) == (3, 1) and devices.is_cpu() and not self.is_initializing()
        if suits and (tile := winograd.cheapest_tile(*x.shape)):
            return winograd.convolve(x, conv.get_variable("params", "kernel"), tile)
        return conv(x)

    def norm(self, x: jax.Array, name: str) -> jax.Array:
        # Also in training: statistics of small batches of hard items spoil the pretrained features.
        return nn.BatchNorm(use_running_average=True, name=name)(x)

    def block(self, x: jax.Array, name: str, block: Block, stride: int) -> jax.Array:
        strided = [size for _, size in block].index(3)
        y = x
        for i, (width, size) in enumerate(block):
            y = nn.relu(y) if i else y
            y = self.conv(y, f"{name}.conv{i + 1}", width, size, stride if i == strided else 1)
            y = self.norm(y, f"{name}.bn{i + 1}")
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = self.conv(x, f"{name}.downsample.0", y.shape[-1], 1, stride)
            x = self.norm(x, f"{name}.downsample.1")
        return nn.relu(x + y)

    def stage(self, x: jax.Array, index: int) -> jax.Array:
        for i, block in enumerate(self.stages[index]):
            x = self.block(x, f"layer{index + 1}.{i}", block, 2 if index > 0 and i == 0 else 1)
        return x


class Trunk(_Layers):
    """All but the last stage: pixels to each stage's mean and (b, H/16, W/16, c) activations."""

    stem_width: int
    step_scale: ClassVar[float] = 0.4
    cpu_frames: ClassVar[int] = 16

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        x = nn.relu(self.norm(self.conv(x, "conv1", self.stem_width, 7, 2), "bn1"))
        x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        # The stem has a thousandth of the weights, and its gradient would take a fifth of a step.
        x = jax.lax.stop_gradient(x)
        views = []
        for index in range(len(self.stages) - 1):
            x = self.stage(x, index)
            views.append(x.mean(axis=(1, 2)))
        return views, x


class Top(_Layers):
    """The last stage, averaged over positions: the trunk's activations to (b, d) features."""

    step_scale: ClassVar[float] = 1.0
    trains_quickly: ClassVar[bool] = False  # It is a quarter of the network's arithmetic.
    cpu_frames: ClassVar[int] = 64

    @nn.compact
    def __call__(self, x: jax.Array, with_patches: bool = False) -> Any:
        x = self.stage(x, len(self.stages) - 1)
        return (x.mean(axis=(1, 2)), x) if with_patches else x.mean(axis=(1, 2))


def build(tensors: Tensors, config: Mapping[str, Any]) -> tuple[Trunk, Top]:
    """The network that a checkpoint belongs to."""
    if config.get("downsample_in_bottleneck") or config.get("downsample_in_first_stage"):
        raise ValueError("it strides in other places")
    tensors.rename(_RENAMINGS)
    shapes = tensors.shapes

    def numbered(pattern: str, start: int) -> list[int]:
        numbers = itertools.count(start)
        return list(itertools.takewhile(lambda i: pattern.format(i) in shapes, numbers))

    def block(name: str) -> Block:
        kernels = [shapes[f"{name}.conv{i}.weight"] for i in numbered(name + ".conv{}.weight", 1)]
        return tuple((kernel[0], kernel[-1]) for kernel in kernels)

    stages = tuple(
        tuple(block(f"layer{s}.{b}") for b in numbered(f"layer{s}.{{}}.conv1.weight", 0))
        for s in numbered("layer{}.0.conv1.weight", 1)
    )
    return Trunk(stages, shapes["conv1.weight"][0]), Top(stages)
