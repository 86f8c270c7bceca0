"""Work that several hosts share. Each runs the same program, and must make these calls in step.

Their arithmetic may round differently, so whatever steers a shared network is `decided`.
"""

import io
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ccjax.base.errors import InputError


def join(hosts: str) -> None:
    """Starts `jax.distributed`. `hosts` is "auto" or "COORDINATOR:PORT,COUNT,INDEX"."""
    import jax

    if hosts == "auto":
        try:
            return jax.distributed.initialize()
        except ValueError:
            raise InputError(
                "No cluster was found. Give --hosts COORDINATOR:PORT,COUNT,INDEX."
            ) from None
    parts = re.fullmatch(r"([^,]+:\d+),(\d+),(\d+)", hosts)
    if not parts or int(parts[3]) >= int(parts[2]):
        raise InputError(
            f"--hosts is auto or COORDINATOR:PORT,COUNT,INDEX, with INDEX from 0, not {hosts!r}."
        )
    address, count, index = parts.groups()
    jax.distributed.initialize(
        address,
        int(count),
        int(index),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )


def place() -> tuple[int, int]:
    """This host's index, and how many there are. Only one that has loaded JAX can have company."""
    jax = sys.modules.get("jax")
    if jax is None or not jax.distributed.is_initialized():
        return 0, 1
    return jax.process_index(), jax.process_count()


def gathered(make: Callable[[], Sequence[Any]]) -> list[Sequence[Any]]:
    """The arrays or numbers that each host makes, of any count and shapes."""
    if place()[1] == 1:
        return [make()]
    from jax.experimental.multihost_utils import process_allgather

    # As bytes, float64 survives. Nothing is pickled, since the connection is not authenticated.
    np.savez(packed := io.BytesIO(), *make(), allow_pickle=False)
    own = np.frombuffer(packed.getbuffer(), np.uint8)
    sizes = process_allgather(np.array([len(own)]), tiled=True).tolist()
    room = 1 << max(sizes).bit_length()  # Each size is compiled for.
    parts = process_allgather(np.pad(own, (0, room - len(own))))
    files = (np.load(io.BytesIO(part[:size])) for part, size in zip(parts, sizes, strict=True))
    return [[array[()] for array in file.values()] for file in files]


def decided(decide: Callable[[], Sequence[Any]]) -> Sequence[Any]:
    """The arrays or numbers that `decide` gives on the first host, which alone calls it."""
    return gathered(tuple if place()[0] else decide)[0]


def in_any(flags: Any) -> np.ndarray:
    """Whether a flag, or each of an array of them, is set on some host."""
    return np.any([own for (own,) in gathered(lambda: [flags])], axis=0)
