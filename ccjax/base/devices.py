"""What the hardware can do, and the one way in which work is spread over its devices."""

import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ccjax.base.errors import InputError

_WHOLE, _ROWS = PartitionSpec(), PartitionSpec("rows")
# NVIDIA's from compute capability 8.0 on, and AMD's from CDNA 2 and RDNA 3 on.
_GPUS_WITH_BFLOAT16 = re.compile(r"([89]|\d\d)\.\d|gfx(90a|9[45]|1[12]\d\d)")


def join(hosts: str) -> None:
    """Starts `jax.distributed`. `hosts` is "auto" or "COORDINATOR:PORT,COUNT,INDEX"."""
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


def is_cpu() -> bool:
    return jax.default_backend() == "cpu"


@functools.cache
def has_bfloat16() -> bool:
    """Whether products of bfloat16 are native everywhere. Emulated ones are slower than float32."""
    is_lacking = not all(map(is_bfloat16_native, jax.local_devices()))
    return not in_any_process(np.array([is_lacking]))[0]


def is_bfloat16_native(device: Any) -> bool:
    if device.platform == "cpu":
        with contextlib.suppress(OSError):
            return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    generation = str(getattr(device, "compute_capability", ""))
    return device.platform == "tpu" or bool(_GPUS_WITH_BFLOAT16.match(generation))


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("rows",))


def replicate(tree: Any) -> Any:
    """Puts arrays on every device. All processes must pass the same values."""
    return jax.device_put(tree, NamedSharding(_mesh(), _WHOLE) if jax.device_count() > 1 else None)


def split_rows(fn: Callable[[Any, Any], Any], shared: Any, rows: Any) -> Any:
    """Within a jitted function, `fn(shared, rows)` with each device taking some of the rows.

    `rows` and the result are trees of arrays, and a row of the result must depend only on the same
    row of `rows`. Rows that do not divide evenly are not split.
    """
    count = jax.device_count()
    if count == 1 or len(jax.tree.leaves(rows)[0]) % count:
        return fn(shared, rows)
    result = jax.shard_map(fn, mesh=_mesh(), in_specs=(_WHOLE, _ROWS), out_specs=_ROWS)(
        shared, rows
    )
    if jax.process_count() == 1:
        return result
    # Every process runs the whole loop, so each needs all rows.
    return jax.lax.with_sharding_constraint(result, NamedSharding(_mesh(), _WHOLE))


def in_any_process(flags: np.ndarray) -> np.ndarray:
    """Whether each flag is set in some process. They must agree on work that they share."""
    if jax.process_count() == 1 or not len(flags):
        return flags
    return multihost_utils.process_allgather(flags).any(axis=0)
