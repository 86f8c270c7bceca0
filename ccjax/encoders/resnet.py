"""ResNet (He et al. 2016), with layers named as in timm's and torchvision's checkpoints."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from ccjax.base import devices
from ccjax.encoders import convolution, precision
from ccjax.encoders.weights import Tensors, Variables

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
    factor_type: Any

    @nn.nowrap
    def prepare(self, variables: Variables) -> Variables:
        """Variables that give the same results sooner, but cannot be trained."""
        if not devices.is_cpu():
            return variables
        kernels = {name: layer.get("kernel") for name, layer in variables["params"].items()}
        transformed = {
            name: convolution.transform(kernel, self.type_of(name))
            for name, kernel in kernels.items()
            if kernel is not None and len(kernel) == 3
        }
        return variables | {"winograd": transformed}

    @nn.nowrap
    def type_of(self, name: str) -> Any:
        """Early layers take small differences of large values, which rounding would drown."""
        is_basic = len(self.stages[0][0]) == 2
        exact = ("layer1.", "layer2.0.conv2" if is_basic else "layer2.")
        return jnp.float32 if name.startswith(exact) else self.factor_type

    def conv(self, x: jax.Array, name: str, width: int, size: int, stride: int) -> jax.Array:
        conv = nn.Conv(width, (size, size), stride, size // 2, use_bias=False, name=name)
        # The stem has too few channels to gain, and its kernel does not bear rounding.
        if size > 3 or not devices.is_cpu() or self.is_initializing():
            return conv(x)
        kernel: jax.Array = conv.get_variable("params", "kernel")
        if (size, stride) != (3, 1):
            return convolution.direct(x, kernel, stride, self.type_of(name))
        if self.has_variable("winograd", name):
            return convolution.winograd(x, self.get_variable("winograd", name))
        return convolution.winograd(x, convolution.transform(kernel, self.type_of(name)))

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
    cpu_frames: ClassVar[int] = 4

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        x = self.first_stage_by_frame(x)
        views = [x.mean(axis=(1, 2))]
        for index in range(1, len(self.stages) - 1):
            x = self.stage(x, index)
            views.append(x.mean(axis=(1, 2)))
        return views, x

    @nn.compact
    def first_stage(self, x: jax.Array) -> jax.Array:
        x = nn.relu(self.norm(self.conv(x, "conv1", self.stem_width, 7, 2), "bn1"))
        x = functools.reduce(jnp.maximum, convolution.taps(x, 3, 2))  # Quicker than `max_pool`.
        # The stem has a thousandth of the weights, and its gradient would take a fifth of a step.
        return self.stage(jax.lax.stop_gradient(x), 0)

    def first_stage_by_frame(self, x: jax.Array) -> jax.Array:
        """Its activations are large and its weights few, so a CPU's caches hold only one frame."""
        if self.is_initializing() or not devices.is_cpu():
            return self.first_stage(x)
        module, variables = self.unbind()

        def run(frame: jax.Array) -> Any:
            return module.apply(variables, frame[None], method=Trunk.first_stage)[0]

        return jax.lax.map(run, x)


class Top(_Layers):
    """The last stage, averaged over positions: the trunk's activations to (b, d) features."""

    step_scale: ClassVar[float] = 1.0
    trains_quickly: ClassVar[bool] = False  # It is a quarter of the network's arithmetic.
    cpu_frames: ClassVar[int] = 16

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
    dtype = precision.factor_type()
    return Trunk(stages, dtype, shapes["conv1.weight"][0]), Top(stages, dtype)
