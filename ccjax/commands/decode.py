"""`ccjax decode`: images or videos to a frame tensor that can be taken to another machine."""

import logging
from pathlib import Path

from ml_collections import ConfigDict

from ccjax import data
from ccjax.workdir import settings

_log = logging.getLogger(__name__)


def run(config: ConfigDict, out: Path) -> None:
    """Writes the frames of the data to the folder `out`."""
    collection = settings.read(config.data.source, config)
    data.save_frames(collection, out)
    _log.info("Wrote the frames of %s items to %s.", f"{len(collection):,}", out)
