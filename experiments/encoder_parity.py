"""Compares each Flax encoder with the same checkpoint run by PyTorch and `transformers`.

PyTorch can live in an environment of its own, so the comparison has two halves:

    TORCH_PYTHON experiments/encoder_parity.py torch reference.npz IMAGE_FOLDER
    python experiments/encoder_parity.py flax reference.npz

The first needs torch, transformers and pillow. The second fails below a cosine of 0.999.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2_small": "facebook/dinov2-small",
}
SIZES = (96, 168)  # DINOv2 stretches its position table to each, and 14 divides only one.

# timm's layer names, and what the ResNet of `transformers` calls the same layers.
RENAMINGS = [
    (r"^conv1\.", "embedder.embedder.convolution."),
    (r"^bn1\.", "embedder.embedder.normalization."),
    (r"^layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
]


def torch_model(name):
    import huggingface_hub
    import safetensors.torch
    import transformers

    if name == "dinov2_small":
        return transformers.Dinov2Model.from_pretrained(REPOSITORIES[name]).eval()
    basic = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    config = transformers.ResNetConfig(**(basic if name == "resnet18" else {}))
    path = huggingface_hub.hf_hub_download(REPOSITORIES[name], "model.safetensors")
    tensors = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        for pattern, replacement in RENAMINGS:
            key = re.sub(pattern, replacement, key)
        if not key.startswith("fc."):
            tensors[key] = tensor
    model = transformers.ResNetModel(config)
    model.load_state_dict(tensors, strict=True)
    return model.eval()


def write_reference(path, folder):
    import torch
    from PIL import Image

    files = sorted(folder.rglob("*.jpg"))
    images = [Image.open(file).convert("RGB") for file in files[:: max(1, len(files) // 8)][:8]]
    arrays = {f"images{size}": np.stack([i.resize((size, size)) for i in images]) for size in SIZES}
    for name in REPOSITORIES:
        model = torch_model(name)
        for size in SIZES:
            pixels = (arrays[f"images{size}"] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            with torch.no_grad():
                output = model(torch.tensor(pixels).float().permute(0, 3, 1, 2))
            arrays[f"{name}{size}"] = output.pooler_output.flatten(1).numpy()
    np.savez(path, **arrays)


def compare(path):
    from ccjax.encoders.encoder import activate, load, pool

    reference = np.load(path)
    worst = 1.0
    for name in REPOSITORIES:
        for size in SIZES:
            network, variables, *_ = load(name, size)
            activations = activate(network, variables["trunk"], reference[f"images{size}"][:, None])
            ours = np.asarray(pool(network, variables["top"], activations), np.float64)
            theirs = reference[f"{name}{size}"].astype(np.float64)
            lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
            cosine = ((ours * theirs).sum(axis=1) / lengths[0] / lengths[1]).min()
            error = (np.linalg.norm(ours - theirs, axis=1) / lengths[1]).max()
            print(f"{name:<13}{size:>4} px  least cosine {cosine:.7f}  relative error {error:.1e}")
            worst = min(worst, cosine)
    return worst >= 0.999


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("half", choices=["torch", "flax"])
    parser.add_argument("reference", type=Path)
    parser.add_argument("images", type=Path, nargs="?", help="a folder of JPEG files")
    arguments = parser.parse_args()
    if arguments.half == "flax":
        sys.exit(0 if compare(arguments.reference) else 1)
    if arguments.images is None:
        parser.error("the torch half needs a folder of images")
    write_reference(arguments.reference, arguments.images)
