"""The settings of a piece of work: made from a caller's arguments, or read from the store."""

import os
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax import data, loop, methods
from ccjax.base import limits
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count
from ccjax.data.kinds import OWN_ENCODER
from ccjax.encoders import encoder, hub
from ccjax.query.spot_checks import with_spot_checks
from ccjax.state import Settings
from ccjax.workdir.store import Store

_ANY_SIZE = ("auto", OWN_ENCODER)


def for_source(source: Any, config: ConfigDict | None, n_clusters: int | None) -> ConfigDict:
    """A checked copy of `config`, whose paths lead to the data and the encoder from any folder."""
    settings = configs.get_config()
    settings.update(config.to_dict() if config else {})
    if n_clusters is not None:
        settings.n_clusters = as_count(n_clusters, "n_clusters", 1, limits.ITEMS)
    if isinstance(source, str | os.PathLike):
        settings.data.source = str(source)
    elif not isinstance(source, data.Collection):
        settings.data.source = None
    settings.data.source = settings.data.source and _absolute(settings.data.source)
    if settings.encoder.name not in (*hub.NAMED, *_ANY_SIZE):
        settings.encoder.name = _absolute(settings.encoder.name)
    configs.check(settings)
    return settings


def read(source: Any, config: ConfigDict, **options: Any) -> data.Collection:
    """The data under some settings. A model that knows one size of picture sets that size there."""
    if config.encoder.image_size == configs.IMAGE_SIZE and config.encoder.name not in _ANY_SIZE:
        config.encoder.image_size = encoder.own_size(config.encoder.name) or configs.IMAGE_SIZE
    settings = {**config.data.to_dict(), "image_size": config.encoder.image_size, "source": source}
    return data.load(**settings, **options)


def stored(store: Store) -> ConfigDict:
    """The settings that a workdir was last used with, as far as this version has them."""
    if (settings := store.fact("settings")) is None:
        raise InputError("The workdir holds no work yet.")
    config = configs.get_config()
    for key, value in settings.items():
        if key in configs.flatten(config):
            config.update_from_flattened_dict({key: tuple(value) if type(value) is list else value})
    if methods.is_own(config.selector):  # Opening a workdir must never run a file that it names.
        config.selector = None
    return config


def of_loop(config: ConfigDict) -> Settings:
    """The loop's parts. Without a named learner it has none, and the caller may fine-tune."""
    method = configs.method_of(config)
    return loop.settings(
        config.n_clusters,
        selector=with_spot_checks if method.selector == "default" else methods.own(method.selector),
        clusterer=method.clusterer,
        learner=method.learner,
        cycle=method.cycle,
    )


def title(config: ConfigDict, workdir: str | Path | None) -> str:
    """A short name for the data."""
    return Path(config.data.source or workdir or "Clusters").name


def _absolute(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name
