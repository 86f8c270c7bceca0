"""The settings of a piece of work: made from a caller's arguments, or read from the store."""

import os
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax.base import limits
from ccjax.base.validation import as_count
from ccjax.workdir.store import Store


def for_source(source: Any, config: ConfigDict | None, n_clusters: int | None) -> ConfigDict:
    """A checked copy of `config`, whose `data.source` finds the data from any folder."""
    settings = configs.get_config()
    settings.update(config.to_dict() if config else {})
    if n_clusters is not None:
        settings.n_clusters = as_count(n_clusters, "n_clusters", 1, limits.ITEMS)
    settings.data.source = None  # As it stays for data in memory.
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        settings.data.source = str(path.resolve() if path.exists() else source)
    configs.check(settings)
    return settings


def stored(store: Store) -> ConfigDict:
    """The settings that a workdir was last used with, as far as this version has them."""
    config = configs.get_config()
    for key, value in store.fact("settings", {}).items():
        if key in configs.flatten(config):
            config.update_from_flattened_dict({key: tuple(value) if type(value) is list else value})
    return config
