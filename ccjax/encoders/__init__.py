"""Pretrained Flax encoders, which turn frames into features."""

from ccjax.encoders.embedder import Embedder
from ccjax.encoders.encoder import Encoder, Network, load

__all__ = ["Embedder", "Encoder", "Network", "load"]
