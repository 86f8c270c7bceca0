"""Features of texts, from a pretrained sentence encoder."""

import functools
import logging
import re
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base import devices
from ccjax.base.errors import InputError
from ccjax.encoders import bert, hub, weights
from ccjax.encoders.batches import map_batches
from ccjax.encoders.weights import Variables
from ccjax.geometry.padding import snug_capacity

ENGLISH, MULTILINGUAL = "minilm", "multilingual_minilm"

_USUAL_LENGTH = 256
_SHORTEST = 12  # Padding a text to this costs less than compiling for another length.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 16384  # In a batch.
_MOST_JUDGED = 1000
_WORD = re.compile(r"[^\W\d_]{3,}")
# A text is foreign if an English vocabulary must cut up more than this share of its words.
_CUT_SHARE, _FOREIGN_SHARE = 0.5, 0.03

_log = logging.getLogger(__name__)


class SentenceEncoder:
    """A network, its weights and its tokenizer.

    Attributes:
      variables: The Flax variables of its halves, under "trunk" and "top".
      fingerprint: Changes whenever the weights do.
    """

    def __init__(self, name: str) -> None:
        self.name, files = name, hub.Files(name)
        files.get("config.json")  # The tensors do not say how many heads there are.
        config, pooling = files.settings("config.json"), files.settings("1_Pooling/config.json")
        if config.get("model_type", "bert") not in bert.FAMILIES:
            raise weights.unsupported(files, "texts", f"it is a {config['model_type']}")
        with weights.reading(files, "texts") as tensors:
            self.trunk, self.top = bert.build(tensors, config, pooling)
            key, ids = jax.random.key(0), jnp.zeros((1, 2), int)
            activations, trunk = jax.eval_shape(self.trunk.init_with_output, key, ids)
            templates = {"trunk": trunk, "top": jax.eval_shape(self.top.init, key, activations)}
            self.variables = devices.replicate(tensors.fill(templates))
        self._prepared = self.trunk.prepare(self.variables)
        self.fingerprint, self.width = files.digest(), self.top.shape.width
        self._tokenizer = tokenizer(files)
        longest = files.settings("sentence_bert_config.json").get("max_seq_length", _USUAL_LENGTH)
        self._length = min(longest, self.trunk.n_positions - self.trunk.first_position)

    def pieces(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Each text's token ids, in as many pieces as the network needs."""
        clean = [text.encode(errors="replace").decode() for text in texts]
        pieces = []
        for first, *ids, last in (each.ids for each in self._tokenizer.encode_batch_fast(clean)):
            # Pieces of equal length, so that none is a stub without context.
            count = max(-(-len(ids) // (self._length - 2)), 1)
            parts = np.array_split(np.array(ids, int), count)
            pieces.append([[first, *part.tolist(), last] for part in parts])
        return pieces

    def embed(self, texts: Sequence[str], top: Variables | None = None) -> np.ndarray:
        """(m, c) features of unit length. A long text's is the mean of its pieces'."""
        variables = self._prepared | ({"top": self.top.prepare(top)} if top else {})
        by_text = self.pieces(texts)
        pieces = [piece for own in by_text for piece in own]
        features = np.empty((len(pieces), self.width), np.float32)
        lengths = np.array([snug_capacity(max(len(piece), _SHORTEST), 4) for piece in pieces], int)
        lengths = np.minimum(lengths, self._length)
        tokens = _CPU_TOKENS if devices.is_cpu() else _ACCELERATOR_TOKENS
        for length in np.unique(lengths).tolist():

            def run(batch: np.ndarray, length: int = length) -> None:
                ids = padded([pieces[at] for at in batch], length)
                features[batch] = _run(self.trunk, self.top, variables, ids)

            map_batches(
                run,
                np.flatnonzero(lengths == length),
                max(tokens // length, 1) * jax.device_count(),
            )
        starts = np.cumsum([0, *map(len, by_text)])[:-1]
        sums = np.add.reduceat(features, starts) if len(texts) else features
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def activations(self, texts: Sequence[str], draws: np.ndarray, length: int) -> np.ndarray:
        """What the last block is fed for one piece of each text, which a draw in [0, 1) picks."""
        picked = (
            own[int(draw * len(own))] for own, draw in zip(self.pieces(texts), draws, strict=True)
        )
        ids = padded([piece[:length] for piece in picked], min(length, self._length))
        return np.asarray(_run(self.trunk, None, self._prepared, ids))


def tokenizer(files: hub.Files) -> Any:
    """A model's tokenizer, which neither pads nor cuts."""
    import tokenizers

    path = files.get("tokenizer.json")
    try:
        found = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing more particular.
        raise InputError(f"{path} cannot be read: {error}.") from error
    found.no_padding()
    found.no_truncation()
    return found


def padded(pieces: Sequence[Sequence[int]], length: int, fill: int = -1) -> np.ndarray:
    return np.array([[*piece, *[fill] * (length - len(piece))] for piece in pieces], np.int32)


def suited_to(texts: Sequence[str], wanted: str | None) -> str:
    """The encoder that is wanted, or else the default for the texts' language."""
    if wanted not in (None, ENGLISH) or not _are_foreign(texts):
        return wanted or ENGLISH
    if wanted:
        _log.warning("Many of these texts are not English, and %s knows only that.", wanted)
    return wanted or MULTILINGUAL


def _are_foreign(texts: Sequence[str]) -> bool:
    vocabulary = tokenizer(hub.Files(ENGLISH)).get_vocab()
    # The order by length and spelling does not depend on that of the rows.
    sample = sorted(set(texts), key=lambda text: (len(text), text))
    words = [
        _WORD.findall(text[:2000].lower()) for text in sample[:: 1 + len(sample) // _MOST_JUDGED]
    ]
    cut = [np.mean([word not in vocabulary for word in own]) for own in words if own]
    return bool(cut and np.mean(np.greater(cut, _CUT_SHARE)) > _FOREIGN_SHARE)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run(
    trunk: nn.Module, top: nn.Module | None, variables: Variables, ids: jax.Array
) -> jax.Array:
    def run(variables: Variables, ids: jax.Array) -> Any:
        activations = trunk.apply(variables["trunk"], ids)
        return top.apply(variables["top"], activations) if top else activations

    return devices.split_rows(run, variables, ids, between_hosts=True)
