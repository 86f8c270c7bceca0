"""Reads PyTorch's layout of tensors into Flax's."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import safetensors
from flax import traverse_util

from ccjax.base.errors import InputError
from ccjax.encoders import hub

Variables = dict[str, Any]
Renamings = Sequence[tuple[str, Any]]

_TORCH_NAMES = {
    **{"kernel": "weight", "scale": "weight", "embedding": "weight"},
    **{"mean": "running_mean", "var": "running_var"},
}
_TO_FLAX_AXES = {2: (1, 0), 4: (2, 3, 1, 0)}
# Heads for other tasks, and what only training needs.
_UNUSED = re.compile(
    r"(fc|classifier|pooler|cls|lm_head|vocab_\w+)\.|.*(num_batches_tracked|mask_token|_ids)$"
)


class Tensors:
    """A checkpoint whose tensors are read one at a time, in whatever precision it has.

    Attributes:
      shapes: By name.
    """

    def __init__(self, file: Any) -> None:
        self._file, self._stored = file, {name: name for name in file.keys()}  # noqa: SIM118
        self.shapes = {name: tuple(file.get_slice(name).get_shape()) for name in self._stored}

    def rename(self, renamings: Renamings) -> None:
        """Applies regular expressions to the names, and drops those that become empty."""
        for pattern, replacement in renamings:
            names = {
                name: new for name in self._stored if (new := re.sub(pattern, replacement, name))
            }
            self._stored = {new: self._stored[name] for name, new in names.items()}
            self.shapes = {new: self.shapes[name] for name, new in names.items()}

    def fill(self, templates: dict[str, Variables]) -> dict[str, Variables]:
        """The Flax variables of some modules, from their shapes. They must use every tensor."""
        wanted = traverse_util.flatten_dict(templates)
        names = {
            path: ".".join([*path[2:-1], _TORCH_NAMES.get(path[-1], path[-1])]) for path in wanted
        }
        # A variant with extra layers would otherwise load, and give features that mean nothing.
        for name in sorted(self.shapes.keys() - names.values()):
            if not _UNUSED.match(name):
                raise ValueError(f"it has the unknown tensor {name}")
        variables = {}
        for path, name in names.items():
            tensor = self._file.get_tensor(self._stored[name])
            if path[-1] == "kernel":
                tensor = tensor.transpose(_TO_FLAX_AXES[len(wanted[path].shape)])
            if tensor.shape != wanted[path].shape:
                raise ValueError(f"{name} has an unexpected shape")
            variables[path] = np.ascontiguousarray(tensor, np.float32)
        return traverse_util.unflatten_dict(variables)


@contextlib.contextmanager
def reading(files: hub.Files, purpose: str) -> Iterator[Tensors]:
    """A model's tensors. If the block fails on them, the message says what is supported."""
    path = files.get(hub.WEIGHTS)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield Tensors(file)
    except InputError:
        raise
    except (KeyError, IndexError, ValueError, safetensors.SafetensorError) as error:
        raise unsupported(
            files, purpose, f"it lacks {error}" if isinstance(error, KeyError) else error
        ) from error


def unsupported(files: hub.Files, purpose: str, cause: object) -> InputError:
    return InputError(f"{files.name} is not a checkpoint for {purpose}: {cause}. {hub.SUPPORTED}.")
