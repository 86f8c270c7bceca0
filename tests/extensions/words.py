"""A small kind of item: the words of a `.words` file, embedded by counting their letters."""

import string

import numpy as np

from ccjax.data.collection import Collection, digest, row_numbers
from ccjax.data.kinds import Given, Look

NOUN = "words"


def read(source, options):
    if getattr(source, "suffix", None) != ".words":
        return None
    words = source.read_text().split()
    fingerprints = [digest(word.encode()) for word in words]
    return Collection(row_numbers(len(words)), fingerprints, cells=np.c_[words], kind="word")


def embedder(collection, config):
    words = look(collection).captions
    return Given(np.array([[*map(word.count, string.ascii_lowercase)] for word in words], float))


def look(collection):
    return Look(collection.cells[:, 0].tolist())
