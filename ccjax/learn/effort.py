"""How deep and how long to train, given the hardware and the size of the collection."""

from ccjax.base import devices
from ccjax.encoders import Embedder

_MOST_ACTIVATION_BYTES = 2 * 10**9
_MOST_FRAMES_EMBEDDED_AGAIN = 100_000  # Depth "full" embeds everything at each refit.
_LEAST_STEPS, _MOST_STEPS = 60, 120
_ACCELERATOR_EFFORT = 2


def choose_depth(wanted: str, embedder: Embedder | None) -> str:
    """The depth that `wanted` means for a collection's encoder, or for one that has none."""
    if embedder is None:
        return "off" if wanted in ("off", "stages", "auto") else "head"
    if wanted != "auto":
        return wanted
    n_frames = embedder.frames.shape[0] * embedder.frames.shape[1]
    if not devices.is_cpu() and n_frames <= _MOST_FRAMES_EMBEDDED_AGAIN:
        return "full"
    quick = embedder.encoder.network.top.trains_quickly or not devices.is_cpu()
    return "last" if quick and embedder.activation_bytes <= _MOST_ACTIVATION_BYTES else "stages"


def choose_steps(n_items: int, batch_size: int) -> int:
    """About one pass over the collection, within bounds."""
    steps = min(max(n_items // batch_size, _LEAST_STEPS), _MOST_STEPS)
    return steps if devices.is_cpu() else _ACCELERATOR_EFFORT * steps
