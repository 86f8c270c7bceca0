"""How deep and how long to train, given the hardware and the size of the collection."""

from typing import Any

from ccjax.base import devices
from ccjax.encoders import Embedder, resnet
from ccjax.encoders.texts import TextEmbedder

_MOST_ACTIVATION_BYTES = 2 * 10**9
_MOST_FRAMES_EMBEDDED_AGAIN = 100_000  # Depth "full" embeds everything at each refit.
_LEAST_STEPS, _MOST_STEPS = 60, 120
_ACCELERATOR_EFFORT = 2


def choose_depth(wanted: str, embedder: Any) -> str:
    """The depth that `wanted` means for what gives a collection its features."""
    if isinstance(embedder, TextEmbedder):
        return {"auto": "stages", "full": "last"}.get(wanted, wanted)
    if not isinstance(embedder, Embedder):
        weighed = "stages" if len(embedder.start) > 1 else "off"
        return {"auto": weighed, "stages": weighed, "last": "head", "full": "head"}.get(
            wanted, wanted
        )
    if wanted != "auto":
        return wanted
    n_frames = embedder.frames.shape[0] * embedder.frames.shape[1]
    network = embedder.encoder.network
    # DINOv2 gained nothing from it, at forty times the cost of training its last block.
    gains_from_full = isinstance(network.trunk, resnet.Trunk)
    if gains_from_full and not devices.is_cpu() and n_frames <= _MOST_FRAMES_EMBEDDED_AGAIN:
        return "full"
    quick = (network.top.trains_quickly and not network.sees_motion) or not devices.is_cpu()
    return "last" if quick and embedder.activation_bytes <= _MOST_ACTIVATION_BYTES else "stages"


def choose_steps(n_items: int, batch_size: int) -> int:
    """About one pass over the collection, within bounds."""
    steps = min(max(n_items // batch_size, _LEAST_STEPS), _MOST_STEPS)
    return steps if devices.is_cpu() else _ACCELERATOR_EFFORT * steps
