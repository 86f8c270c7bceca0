"""Finding rows that are exactly equal."""

import hashlib

import numpy as np


def first_copies(features: np.ndarray) -> np.ndarray:
    """(n,) for each row, the first row that equals it."""
    first: dict[bytes, int] = {}
    # Adding zero turns -0.0 into 0.0. Digests keep a second copy of the rows out of memory.
    digests = (hashlib.blake2b((row + 0).tobytes(), digest_size=16).digest() for row in features)
    return np.array([first.setdefault(digest, row) for row, digest in enumerate(digests)])
