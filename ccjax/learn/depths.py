"""How much of a network learns. Each depth says what its layers are and what they are fed."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import flax.linen as nn
import jax
import numpy as np

from ccjax.encoders import Embedder, Network
from ccjax.encoders.batches import map_batches
from ccjax.encoders.encoder import activate, pool
from ccjax.encoders.texts import TextEmbedder
from ccjax.encoders.weights import Variables
from ccjax.geometry.distances import normalise
from ccjax.learn.augment import augment

_TRAINED_TOKENS = 64
_LEAST_FRAMES = 64  # In a batch of stored activations, which are little work each.


class Depth(Protocol):
    """A part of the way from items to features. `items` are rows of the collection.

    Attributes:
      step_scales, forward: As in `Recipe`. Equal depths have equal ones, so that they compile once.
      n_views: How many of the views, counted from the last, change as the layers learn.
    """

    step_scales: tuple[tuple[str, float], ...]
    forward: Any
    n_views: int

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        """Variables of the layers under which the features are the unlearned ones."""

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """A training input for each item. Of a long text, the piece that a draw in [0, 1) picks."""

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


def _through_head(
    variables: Variables, x: jax.Array, draws: jax.Array, key: jax.Array
) -> list[Any]:
    return [_RESIDUAL.apply(variables["head"], x, rngs={"dropout": key})]


class Head:
    """A small network on top of fixed features, be they an encoder's or a table's."""

    step_scales: tuple[tuple[str, float], ...] = (("head", Residual.step_scale),)
    n_views = 1

    def __init__(self, fixed_features: Callable[[np.ndarray], np.ndarray]) -> None:
        self._fixed_features, self.forward = fixed_features, _through_head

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


class _Pictures(NamedTuple):
    """The training pass of a picture encoder: from frames if its trunk learns, else activations."""

    network: Network

    def __call__(
        self, variables: Variables, x: jax.Array, draws: jax.Array, key: jax.Array
    ) -> list[jax.Array]:
        earlier: list[jax.Array] = []
        if "trunk" in variables:
            each_frame = jax.vmap(augment, (None, 0, None))  # One draw for all of a clip's frames.
            frames = jax.vmap(each_frame, (0, 0, None))(draws, x, self.network.image_size)
            *earlier, x = self.network.lower(variables["trunk"], frames)
        return [*earlier, *self.network.upper(variables["top"], x)]


class Last:
    """The encoder's last stage or block, fed the stored activations of the rest."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder, network = embedder, embedder.encoder.network
        self.step_scales: tuple[tuple[str, float], ...] = (("top", network.top.step_scale),)
        self.forward, self.n_views = _Pictures(network), int(np.count_nonzero(embedder.start))

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        return {"top": self._embedder.encoder.variables["top"]}

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return self._embedder.activations(items)

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        embedder, network = self._embedder, self.forward.network
        top = network.prepare(variables)["top"]

        def embed(batch: np.ndarray) -> list[jax.Array]:
            return pool(network, top, embedder.activations(batch))

        embedder.views(items, keep_activations=True)  # Fills in at once what the cache has lost.
        size = _LEAST_FRAMES // embedder.frames.shape[1] * jax.device_count()
        return _in_batches(embed, items, max(size, embedder.batch_size))


class Full:
    """The whole encoder, fed augmented frames."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder, network = embedder, embedder.encoder.network
        self.step_scales: tuple[tuple[str, float], ...] = (
            ("trunk", network.trunk.step_scale),
            ("top", network.top.step_scale),
        )
        self.forward, self.n_views = _Pictures(network), len(embedder.start)

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        return self._embedder.encoder.variables

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return self._embedder.frames[items]

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        network, frames = self.forward.network, self._embedder.frames
        variables = network.prepare(variables)

        def embed(batch: np.ndarray) -> list[jax.Array]:
            *earlier, activations = activate(network, variables["trunk"], frames[batch])
            return [*earlier, *pool(network, variables["top"], activations)]

        return _in_batches(embed, items, self._embedder.batch_size)


class _Texts(NamedTuple):
    """The training pass of a sentence encoder's last block, over (b, columns, t, c) activations."""

    top: nn.Module

    def __call__(
        self, variables: Variables, x: jax.Array, draws: jax.Array, key: jax.Array
    ) -> list[Any]:
        return [self.top.apply(variables["top"], x[:, column]) for column in range(x.shape[1])]


class LastOfTexts:
    """A sentence encoder's last block. The rest runs again for each batch, as texts are short."""

    def __init__(self, embedder: TextEmbedder) -> None:
        self._embedder, top = embedder, embedder.encoder.top
        self.step_scales: tuple[tuple[str, float], ...] = (("top", top.step_scale),)
        self.forward, self.n_views = _Texts(top), len(embedder.texts)

    def initial(self, items: np.ndarray, key: jax.Array) -> Variables:
        return {"top": self._embedder.encoder.variables["top"]}

    def inputs(self, variables: Variables, items: np.ndarray, draws: np.ndarray) -> np.ndarray:
        encoder, columns = self._embedder.encoder, self._embedder.texts
        chosen = ([texts[item] for item in items] for texts in columns)
        return np.stack([encoder.activations(texts, draws, _TRAINED_TOKENS) for texts in chosen], 1)

    def views(self, variables: Variables, items: np.ndarray) -> list[np.ndarray]:
        return self._embedder.tuned_views(variables["top"], items)


def _in_batches(
    embed: Callable[[np.ndarray], list[jax.Array]], items: np.ndarray, size: int
) -> list[np.ndarray]:
    parts = map_batches(lambda batch: jax.device_get(embed(batch)), items, size)
    return [np.concatenate(view)[: len(items)] for view in zip(*parts, strict=True)]
