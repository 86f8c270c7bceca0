"""`ccjax embed`: the features that ccjax would cluster, as a file that it and others can read."""

import logging
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from ccjax.base.errors import InputError
from ccjax.base.files import refuse_overwriting, replacing
from ccjax.learn import FineTuner
from ccjax.workdir import settings

_log = logging.getLogger(__name__)


def run(config: ConfigDict, out: Path, weights: Path | None) -> None:
    """Writes the arrays `X`, `ids` and, where classes are known, `y`, to `out`.

    Args:
      config: The settings.
      out: A `.npz` file.
      weights: Learned weights to use on top of the pretrained ones.
    """
    if out.suffix.lower() != ".npz":
        raise InputError(f"--out must end in .npz, and {out} does not.")
    refuse_overwriting(out, config.data.source, weights)
    collection = settings.read(config.data.source, config)
    config.learn.depth = "off"
    tuner = FineTuner(collection, config)
    if weights is not None:
        tuner.load(weights)
    arrays = {"X": tuner.features(), "ids": np.array(collection.ids)}
    if collection.classes is not None:
        arrays["y"] = np.array(collection.classes.tolist())  # Text must not need pickling.
    with replacing(out) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    _log.info(
        "Wrote %s items of %d features to %s.", f"{len(collection):,}", arrays["X"].shape[1], out
    )
