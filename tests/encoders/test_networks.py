"""The Flax networks against the textbook arithmetic in NumPy, on PyTorch's tensor layout."""

import huggingface_hub.constants
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, softmax

from ccjax.base import devices
from ccjax.base.errors import InputError
from ccjax.encoders import convolution, load, precision, vit
from ccjax.encoders.encoder import activate, pool
from tests.encoders.tiny import dinov2_tensors, resnet_tensors, tinted_clips, write_encoder


def windows(x, size, stride, padding, fill=0.0):
    x = np.pad(x, [(padding, padding)] * 2 + [(0, 0)], constant_values=fill)
    return sliding_window_view(x, (size, size), axis=(0, 1))[::stride, ::stride]


def reference_resnet(w, x):
    def layer(x, conv, norm, stride):
        kernel = w[f"{conv}.weight"]
        size = kernel.shape[-1]
        x = np.einsum("hwcij,ocij->hwo", windows(x, size, stride, size // 2), kernel)
        x = (x - w[f"{norm}.running_mean"]) / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        return x * w[f"{norm}.weight"] + w[f"{norm}.bias"]

    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2, 1, -np.inf).max(axis=(3, 4))
    views = []
    for block, stride in [("layer1.0", 1), ("layer2.0", 2)]:
        strides = [1, stride, 1] if f"{block}.conv3.weight" in w else [stride, 1]
        y = x
        for i, step in enumerate(strides, 1):
            y = layer(y.clip(0) if i > 1 else y, f"{block}.conv{i}", f"{block}.bn{i}", step)
        if stride > 1:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).clip(0)
        views.append(x.mean(axis=(0, 1)))
    return np.hstack(views)


def reference_dinov2(w, x):
    def dense(x, name):
        return x @ w[f"{name}.weight"].reshape(-1, x.shape[-1]).T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    patches = dense(windows(x, 8, 8, 0).reshape(4, -1), "embeddings.patch_embeddings.projection")
    x = np.vstack([w["embeddings.cls_token"][0], patches]) + w["embeddings.position_embeddings"][0]
    patch_means = []
    for block in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (
            np.split(dense(norm(x, f"{block}.norm1"), f"{block}.attention.attention.{role}"), 2, 1)
            for role in ("query", "key", "value")
        )
        heads = np.hstack([softmax(q[h] @ k[h].T / 8, axis=1) @ v[h] for h in range(2)])
        x = x + dense(heads, f"{block}.attention.output.dense") * w[f"{block}.layer_scale1.lambda1"]
        y = dense(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        y = dense(y * (1 + erf(y / 2**0.5)) / 2, f"{block}.mlp.fc2")
        x = x + y * w[f"{block}.layer_scale2.lambda1"]
        patch_means.append(x[1:].mean(axis=0))
    return np.hstack([patch_means[0], norm(x, "layernorm")[0]])


def views(encoder, frames):
    network, variables = encoder.network, encoder.variables
    *earlier, activations = activate(network, variables["trunk"], frames)
    return np.hstack([*earlier, *pool(network, variables["top"], activations)])


@pytest.mark.parametrize(
    ("tensors", "reference"),
    [
        (resnet_tensors(), reference_resnet),
        (resnet_tensors(bottleneck=True), reference_resnet),
        (dinov2_tensors(), reference_dinov2),
    ],
    ids=["basic", "bottleneck", "dinov2"],
)
def test_a_clips_views_are_the_mean_of_its_frames_reference_views(tmp_path, tensors, reference):
    encoder = load(write_encoder(tmp_path, tensors), 16)
    frames = np.random.default_rng(0).integers(256, size=(3, 2, 16, 16, 3), dtype=np.uint8)
    pixels = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = [np.mean([reference(tensors, frame) for frame in clip], axis=0) for clip in pixels]
    np.testing.assert_allclose(views(encoder, frames), expected, atol=5e-3)


@pytest.mark.parametrize("tensors", [dinov2_tensors(), resnet_tensors()], ids=["dinov2", "resnet"])
def test_bfloat16_products_leave_the_features_all_but_unchanged(tmp_path, monkeypatch, tensors):
    name, frames = write_encoder(tmp_path, tensors), tinted_clips(4).frames
    exact = views(load(name, 16), frames)
    monkeypatch.setattr(devices, "has_bfloat16", lambda: True)
    encoder = load(name, 16)
    rounded = views(encoder, frames)
    errors = np.linalg.norm(rounded - exact, axis=1)
    assert (errors > 0).all() and (errors < 0.01 * np.linalg.norm(exact, axis=1)).all()
    prepared = views(encoder._replace(variables=encoder.prepared), frames)
    np.testing.assert_allclose(prepared, rounded, atol=1e-5)


def test_a_factor_is_the_nearest_bfloat16_and_passes_gradients_on():
    rng = np.random.default_rng(0)
    x = np.float32([*rng.normal(size=99) * 10.0 ** rng.integers(-30, 30, 99), 0, np.inf, np.nan])
    found = precision.factor(x, jnp.bfloat16)
    np.testing.assert_array_equal(np.float32(found), np.float32(x.astype(jnp.bfloat16)))
    a, b = np.float32(rng.integers(9, size=(2, 3, 3)))
    slopes = jax.grad(lambda a: precision.product(a, b, jnp.bfloat16).sum())(a)
    np.testing.assert_array_equal(slopes, np.ones((3, 3)) @ b.T)


def test_the_polynomial_is_near_to_gelu_at_any_size():
    x = np.linspace(-50, 50, 10_001)
    np.testing.assert_allclose(precision.rough_gelu(x), x * (1 + erf(x / 2**0.5)) / 2, atol=2e-4)


@pytest.mark.parametrize(("height", "width"), [(1, 3), (8, 4), (9, 7)])
def test_winograd_and_its_gradients_are_those_of_the_direct_convolution(height, width):
    rng = np.random.default_rng(0)
    shapes = (2, height, width, 5), (3, 3, 5, 4), (2, height, width, 4)
    x, kernel, slopes = (rng.normal(size=shape).astype(np.float32) for shape in shapes)

    def correlate(images, kernel):
        return [np.einsum("hwcij,ijco->hwo", windows(image, 3, 1, 1), kernel) for image in images]

    found, pull_back = jax.vjp(
        lambda x, k: convolution.winograd(x, convolution.transform(k, jnp.float32)), x, kernel
    )
    np.testing.assert_allclose(found, correlate(x, kernel), atol=1e-3)
    by_x, by_kernel = pull_back(slopes)
    np.testing.assert_allclose(by_x, correlate(slopes, kernel[::-1, ::-1].mT), atol=1e-3)
    seen = [windows(image, 3, 1, 1) for image in x]
    np.testing.assert_allclose(by_kernel, np.einsum("bhwcij,bhwo->ijco", seen, slopes), atol=1e-3)


def test_positions_stretch_as_in_pytorch():
    # torch.nn.functional.interpolate(squares, size=(1, 3), mode="bicubic") in PyTorch 2.13.
    expected = [0.148149, 4.0, 14.074071]
    np.testing.assert_allclose(vit._bicubic(5, 3) @ np.arange(5) ** 2, expected, atol=1e-5)


def test_frames_of_another_size_are_resized(tmp_path):
    encoder = load(write_encoder(tmp_path), 16)
    flat = np.broadcast_to(tinted_clips(3).frames[:, :, :1, :1], (3, 1, 24, 9, 3))
    square = flat[:, :, :16, :1].repeat(16, axis=3)
    np.testing.assert_allclose(views(encoder, flat), views(encoder, square), atol=1e-2)


def test_a_checkpoint_of_another_architecture_is_refused(tmp_path):
    tensors = resnet_tensors()
    with pytest.raises(InputError, match=r"unknown tensor layer1\.0\.se\.weight"):
        load(write_encoder(tmp_path, tensors | {"layer1.0.se.weight": np.ones(2)}), 16)
    with pytest.raises(InputError, match=r"bn1\.bias has an unexpected shape"):
        load(write_encoder(tmp_path, tensors | {"bn1.bias": np.ones(2)}), 16)
    with pytest.raises(InputError, match=r"lacks 'conv1\.weight'"):
        load(write_encoder(tmp_path, {"other": np.ones(2)}), 16)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(InputError, match="not a checkpoint"):
        load(str(tmp_path), 16)


def test_a_missing_encoder_says_what_to_give(tmp_path):
    with pytest.raises(InputError, match="dinov2_small, resnet18, resnet50"):
        load("resnet19", 16)
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        load(str(tmp_path), 16)


def test_without_a_network_the_message_says_how_to_supply_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"(?s)timm/resnet18.*model\.safetensors.*--encoder"):
        load("resnet18", 16)
