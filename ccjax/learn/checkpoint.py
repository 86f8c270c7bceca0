"""Learned weights in a safetensors file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from ccjax.base.errors import InputError
from ccjax.base.files import replacing
from ccjax.encoders.weights import Variables

_FORMAT = 1


class Checkpoint(NamedTuple):
    """What has been learned.

    Attributes:
      variables: The weights of the layers that learn; empty if nothing has been learned yet.
      depth: Which layers those are.
      base: Identifies the pretrained encoder, or the width of the features, that they sit on.
    """

    variables: Variables
    depth: str
    base: str


def of(variables: Variables, base: str) -> Checkpoint:
    """The checkpoint of some weights."""
    return Checkpoint(variables, depth_of(variables), base)


def depth_of(variables: Variables) -> str:
    """The depth that has these layers."""
    layers = {"trunk": "full", "top": "last", "head": "head"}
    return next((depth for layer, depth in layers.items() if layer in variables), "stages")


def encode(checkpoint: Checkpoint) -> bytes:
    """The content of a safetensors file."""
    flat = traverse_util.flatten_dict(checkpoint.variables, sep="/")
    metadata = {"format": str(_FORMAT), "depth": checkpoint.depth, "base": checkpoint.base}
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in flat.items()}, metadata)


def write(path: Path, checkpoint: Checkpoint) -> None:
    """Replaces the file in one step, so that a crash leaves the old weights."""
    with replacing(path) as draft:
        draft.write_bytes(encode(checkpoint))


def read(path: Path) -> Checkpoint:
    """Reads what `write` wrote."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if int(metadata["format"]) > _FORMAT:
                raise ValueError("a newer ccjax wrote them")
            flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        variables = traverse_util.unflatten_dict(flat, sep="/")
        return Checkpoint(variables, metadata["depth"], metadata["base"])
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        cause = "ccjax did not write them" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read the learned weights in {path}: {cause}.") from error
