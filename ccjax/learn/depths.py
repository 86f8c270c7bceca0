"""How much of a network learns. Each depth says what its layers are and what they are fed."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import flax.linen as nn
import jax
import numpy as np

from ccjax.encoders import Embedder, Network
from ccjax.encoders.batches import map_batches
from ccjax.encoders.encoder import activate, pool
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise

_LEAST_FRAMES = 64  # In a batch of stored activations, which are little work each.


class Depth(Protocol):
    """A part of the way from items to features. `items` are rows of the collection.

    Attributes:
      layers: As in `Recipe`.
      network: As in `Recipe`.
      n_views: How many of the views, counted from the last, change as the layers learn.
    """

    layers: tuple[tuple[str, nn.Module], ...]
    network: Network | None
    n_views: int

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        """Variables of the layers under which the features are the unlearned ones."""

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """A training input for each item. Of a video, the frame that its draw in [0, 1) picks."""

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        """Those (m, c) views of `items`, under `variables`."""


class Residual(nn.Module):
    """Adds a small network's output to its input. It starts by adding nothing."""

    hidden_width: int = 256
    dropout: float = 0.2
    step_scale: ClassVar[float] = 2.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        y = nn.Dropout(self.dropout, deterministic=not self.has_rng("dropout"))(x)
        y = nn.gelu(nn.Dense(self.hidden_width, name="hidden")(y))
        return x + nn.Dense(x.shape[-1], kernel_init=nn.initializers.zeros, name="output")(y)


_RESIDUAL = Residual()
_init_residual = jax.jit(_RESIDUAL.init)
_apply_residual = jax.jit(_RESIDUAL.apply)


class Head:
    """A small network on top of fixed features, be they an encoder's or a table's."""

    layers: tuple[tuple[str, nn.Module], ...] = (("head", _RESIDUAL),)
    network: Network | None = None
    n_views = 1

    def __init__(self, fixed_features: Callable[[np.ndarray], np.ndarray]) -> None:
        self._fixed_features = fixed_features

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        points, centre, scale = normalise(self._fixed_features(items))
        # Not a layer's: in float64 on the host, small differences survive a huge offset.
        units = {"centre": centre, "spread": np.full(1, scale / points.shape[1] ** 0.5)}
        return {"head": _init_residual(key, points[:1]), "units": units}

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return self._standardised(variables["units"], items)

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        def embed(batch: np.ndarray) -> list[jax.Array]:
            points = self._standardised(variables["units"], batch)
            return [_apply_residual(variables["head"], points)]

        return _in_batches(embed, items, 512)

    def _standardised(self, units: Variables, items: np.ndarray) -> np.ndarray:
        offsets = self._fixed_features(items) - units["centre"]
        return (offsets / units["spread"]).astype(np.float32)


class Last:
    """The encoder's last stage or block, fed the stored activations of the rest."""

    network: Network | None = None
    n_views = 1

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.layers: tuple[tuple[str, nn.Module], ...] = (("top", embedder.encoder.network.top),)

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        return {"top": self._embedder.encoder.variables["top"]}

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        activations = self._embedder.activations(items)
        return activations[np.arange(len(items)), (draws * activations.shape[1]).astype(int)]

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        embedder = self._embedder

        def embed(batch: np.ndarray) -> list[jax.Array]:
            return [pool(embedder.encoder.network, variables["top"], embedder.activations(batch))]

        embedder.views(items, keep_activations=True)  # Fills in at once what the cache has lost.
        size = _LEAST_FRAMES // embedder.frames.shape[1] * jax.device_count()
        return _in_batches(embed, items, max(size, embedder.batch_size))


class Full:
    """The whole encoder, fed augmented frames."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        network = embedder.encoder.network
        self.network: Network | None = network
        self.n_views = len(embedder.encoder.widths)
        self.layers: tuple[tuple[str, nn.Module], ...] = (
            ("trunk", network.trunk),
            ("top", network.top),
        )

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        return self._embedder.encoder.variables

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        frames = self._embedder.frames
        return frames[items, (draws * frames.shape[1]).astype(int)]

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        def embed(batch: np.ndarray) -> list[jax.Array]:
            frames = self._embedder.frames[batch]
            earlier, activations = activate(self.network, variables["trunk"], frames)
            return [*earlier, pool(self.network, variables["top"], activations)]

        return _in_batches(embed, items, self._embedder.batch_size)


def _in_batches(
    embed: Callable[[np.ndarray], list[jax.Array]], items: np.ndarray, size: int
) -> list[np.ndarray]:
    parts = map_batches(lambda batch: jax.device_get(embed(batch)), items, size)
    return [np.concatenate(view)[: len(items)] for view in zip(*parts, strict=True)]
