"""Finding pretrained checkpoints, and reading PyTorch's layout of tensors into Flax's."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

from ccjax.base.errors import InputError

Variables = dict[str, Any]

FILE_NAME = "model.safetensors"
REPOSITORIES = {
    "dinov2_small": "facebook/dinov2-small",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
}
_TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
_TO_FLAX_AXES = {2: (1, 0), 4: (2, 3, 1, 0)}

_log = logging.getLogger(__name__)


def locate(name: str) -> Path:
    """The checkpoint of a named encoder, downloaded once, or the one in the folder `name`."""
    if name in REPOSITORIES:
        return _from_hub(name)
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no encoder {name!r}. Give one of {', '.join(REPOSITORIES)},"
            f" or a folder that holds a {FILE_NAME}."
        )
    if path.is_dir() and not (path / FILE_NAME).is_file():
        raise InputError(f"The encoder folder {path} has no {FILE_NAME}.")
    return path / FILE_NAME if path.is_dir() else path


def _from_hub(name: str) -> Path:
    import huggingface_hub

    repository = REPOSITORIES[name]
    cached = huggingface_hub.try_to_load_from_cache(repository, FILE_NAME)
    if isinstance(cached, str):
        return Path(cached)
    _log.info("Downloading the weights of %s from %s.", name, repository)
    url = huggingface_hub.hf_hub_url(repository, FILE_NAME)
    try:
        # This fails at once without a network, where the download would retry for half a minute.
        huggingface_hub.get_hf_file_metadata(
            url, timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT
        )
        return Path(huggingface_hub.hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # What a dead network raises depends on the client's version.
        raise InputError(
            f"The weights of {name} could not be downloaded ({type(error).__name__}).\n"
            f"Where there is a network, fetch {url}\n"
            "then put it in a folder here and pass --encoder FOLDER."
        ) from error


def torch_name(path: tuple[str, ...]) -> str:
    """The checkpoint's name for the Flax variable at (collection, ..., layer, leaf)."""
    _, *layers, leaf = path
    return ".".join([*layers, _TORCH_NAMES.get(leaf, leaf)])


def from_torch(tensors: Mapping[str, np.ndarray], template: Variables) -> Variables:
    """Fills variables shaped like `template` from a checkpoint.

    Raises:
      KeyError: A tensor is missing.
      ValueError: A tensor has another shape.
    """
    variables = {}
    for path, wanted in traverse_util.flatten_dict(template).items():
        tensor = tensors[torch_name(path)]
        if path[-1] == "kernel":
            tensor = tensor.transpose(_TO_FLAX_AXES[len(wanted.shape)])
        if tensor.shape != wanted.shape:
            raise ValueError(f"{torch_name(path)} has an unexpected shape")
        variables[path] = np.ascontiguousarray(tensor, np.float32)
    return traverse_util.unflatten_dict(variables)
