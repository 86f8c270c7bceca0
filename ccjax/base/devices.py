"""What the hardware can do, and the one way in which work is spread over its devices."""

import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ccjax.base import hosts

_WHOLE, _ROWS = PartitionSpec(), PartitionSpec("rows")
# NVIDIA's from compute capability 8.0 on, and AMD's from CDNA 2 and RDNA 3 on.
_GPUS_WITH_BFLOAT16 = re.compile(r"([89]|\d\d)\.\d|gfx(90a|9[45]|1[12]\d\d)")


def is_cpu() -> bool:
    return jax.default_backend() == "cpu"


@functools.cache
def has_bfloat16() -> bool:
    """Whether products of bfloat16 are native everywhere. Emulated ones are slower than float32."""
    return not hosts.in_any(not all(map(is_bfloat16_native, jax.local_devices())))


def is_bfloat16_native(device: Any) -> bool:
    if device.platform == "cpu":
        with contextlib.suppress(OSError):
            return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    generation = str(getattr(device, "compute_capability", ""))
    return device.platform == "tpu" or bool(_GPUS_WITH_BFLOAT16.match(generation))


def _mesh(devices: list[Any]) -> Mesh:
    return Mesh(np.array(devices), ("rows",))


def replicate(tree: Any) -> Any:
    """Puts arrays on every device. All hosts must pass the same values."""
    everywhere = NamedSharding(_mesh(jax.devices()), _WHOLE)
    return jax.device_put(tree, everywhere if jax.device_count() > 1 else None)


def split_rows(
    fn: Callable[[Any, Any], Any], shared: Any, rows: Any, *, between_hosts: bool = False
) -> Any:
    """Within a jitted function, `fn(shared, rows)` with each device taking some of the rows.

    `rows` and the result are trees of arrays, and a row of the result must depend only on the same
    row of `rows`. Rows that do not divide evenly are not split. With `between_hosts`, every host
    must make the call, with the same arguments.
    """
    mesh = _mesh(jax.devices() if between_hosts else jax.local_devices())
    if mesh.size == 1 or len(jax.tree.leaves(rows)[0]) % mesh.size:
        return fn(shared, rows)
    result = jax.shard_map(fn, mesh=mesh, in_specs=(_WHOLE, _ROWS), out_specs=_ROWS)(shared, rows)
    if not mesh.is_multi_process:
        return result
    # Every host runs the whole loop, so each needs all rows.
    return jax.lax.with_sharding_constraint(result, NamedSharding(mesh, _WHOLE))
