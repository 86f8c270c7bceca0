"""Checkpoints of the real architectures, but tiny and with random weights."""

import numpy as np
import safetensors.numpy

from ccjax.data import Collection


def resnet_tensors(bottleneck=False):
    rng, tensors = np.random.default_rng(0), {}

    def layer(conv, norm, inputs, outputs, size):
        deviation = (2 / (inputs * size * size)) ** 0.5
        tensors[f"{conv}.weight"] = rng.normal(0, deviation, (outputs, inputs, size, size))
        for name in ("weight", "running_var"):
            tensors[f"{norm}.{name}"] = rng.uniform(0.8, 1.2, outputs)
        for name in ("bias", "running_mean"):
            tensors[f"{norm}.{name}"] = rng.normal(0, 0.1, outputs)
        return outputs

    width = layer("conv1", "bn1", 3, 8, 7)
    for stage, wanted in [(1, 8), (2, 16)]:
        block, inputs = f"layer{stage}.0", width
        shapes = [(4, 1), (4, 3), (wanted, 1)] if bottleneck else [(wanted, 3)] * 2
        for i, (outputs, size) in enumerate(shapes, 1):
            width = layer(f"{block}.conv{i}", f"{block}.bn{i}", width, outputs, size)
        if stage > 1:
            layer(f"{block}.downsample.0", f"{block}.downsample.1", inputs, width, 1)
    tensors["fc.weight"] = np.zeros((10, width))
    return tensors


def dinov2_tensors(width=128, depth=2, patch=8, grid=2):
    rng, tensors = np.random.default_rng(0), {}

    def layer(name, outputs, *inputs):
        weight = rng.normal(0, np.prod(inputs) ** -0.5, (outputs, *inputs))
        tensors[f"{name}.weight"] = weight if inputs else 1 + 0.1 * weight
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, outputs)

    tensors["embeddings.cls_token"] = rng.normal(0, 0.1, (1, 1, width))
    tensors["embeddings.position_embeddings"] = rng.normal(0, 0.1, (1, 1 + grid**2, width))
    layer("embeddings.patch_embeddings.projection", width, 3, patch, patch)
    for block in (f"encoder.layer.{i}" for i in range(depth)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layer(f"{block}.attention.{name}", width, width)
        layer(f"{block}.mlp.fc1", 32, width)
        layer(f"{block}.mlp.fc2", width, 32)
        for i in (1, 2):
            layer(f"{block}.norm{i}", width)
            tensors[f"{block}.layer_scale{i}.lambda1"] = rng.uniform(0.5, 1, width)
    layer("layernorm", width)
    return tensors


def write_encoder(folder, tensors=None):
    """Writes a folder that `--encoder` takes, by default a ResNet, and returns its name."""
    folder.mkdir(exist_ok=True)
    tensors = {k: v.astype(np.float32) for k, v in (tensors or resnet_tensors()).items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


def tinted_clips(n=90, n_frames=1, seed=0):
    """16 px frames in three classes, told apart by a faint tint under strong changes of light."""
    rng = np.random.default_rng(seed)
    classes = np.arange(n) % 3
    light = rng.uniform(60, 190, (n, 1, 1, 1, 1))
    tint = 16 * np.eye(3)[classes].reshape(n, 1, 1, 1, 3)
    frames = (light + tint + rng.normal(0, 10, (n, n_frames, 16, 16, 3))).clip(0, 255)
    ids = [f"{seed}-{i}" for i in range(n)]
    return Collection(ids, ids, frames=frames.astype(np.uint8), classes=classes, kind="media")
