"""Reads a workdir without changing it, with or without the data that it sorts."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from ccjax import data, loop
from ccjax.base.errors import InputError
from ccjax.constraints.log import ABSENT
from ccjax.data import kinds
from ccjax.learn import FineTuner
from ccjax.workdir import first_tables, settings, store
from ccjax.workdir.learning import Learning, SavedFeatures, read_features
from ccjax.workdir.overview import Overview
from ccjax.workdir.session import Session
from ccjax.workdir.work import log_of, rows_first

logger = logging.getLogger(__name__)


class Prediction(NamedTuple):
    """New items' ids, (m,) clusters and (m,) confidence, and the clusters' names."""

    ids: Sequence[str]
    labels: np.ndarray
    confidence: np.ndarray
    names: Mapping[int, str]


def inputs(workdir: str | Path) -> list[str | Path]:
    """What the work has been read from, and the files that it is kept in."""
    with _opened(workdir) as opened:
        assert opened.folder
        own = (store.DATABASE, store.FEATURES, store.WEIGHTS, store.HISTORY)
        config = settings.stored(opened)
        read = [config.data.source, config.encoder.name, *opened.fact("inputs", [])]
        return [*filter(None, read), *(opened.folder / name for name in own)]


def last_view(workdir: str | Path) -> tuple[Overview, ConfigDict]:
    """The work and its settings, with the data if that is still there and the same."""
    try:
        with Session.resume(workdir, read_only=True) as session:
            return session.overview(), session.config
    except InputError as error:
        with _opened(workdir) as opened:
            config = settings.stored(opened)
            if (saved := read_features(opened.folder)) is None:
                raise
            if config.data.source:
                logger.warning(
                    "%s\nGoing by the items as they were saved, without pictures.", error
                )
            return _from_features(opened, config, saved), config


def predict(
    workdir: str | Path,
    source: Any,
    *,
    id_column: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    text_encoding: str | None = None,
    encoder: Any = None,
) -> Prediction:
    """Puts new items into a workdir's clusters. The sorted data need not be at hand.

    Args:
      workdir: The saved work, which is left as it is and may be in use.
      source: Data of the same kind, as `ccjax.data.load` reads it.
      id_column: A table's column of ids; by default the sorted table's, if it has that.
      header_row, sheet: As for `ccjax.data.load`.
      text_encoding: Likewise; by default the sorted table's.
      encoder: Your own, if the work was made with it.
    """
    with _opened(workdir) as opened:
        config, kind, folder = settings.stored(opened), opened.fact("kind"), opened.folder
        options = {"image_size": config.encoder.image_size, "n_frames": config.data.n_frames}
        options |= {"header_row": header_row, "sheet": sheet, "encoder": encoder}
        options["text_encoding"] = text_encoding or config.data.text_encoding

        def read(encoding: data.TableEncoding | None, on_demand: bool = False) -> data.Collection:
            return data.load(
                source, id_column=id_column, encoding=encoding, on_demand=on_demand, **options
            )

        encoding = (stored := opened.fact("encoding")) and data.TableEncoding.from_json(stored)
        view = None
        if encoding and encoding.version == 1:  # The sorted table may be read otherwise today.
            view, _ = last_view(workdir)
            encoding = view.collection.encoding or encoding
            if encoding.version == 1 and isinstance(source, str | Path) and Path(source).is_file():
                options["text_encoding"] = text_encoding or first_tables.text_encoding(Path(source))
        if (new := read(encoding, on_demand=True)).kind != kind:
            noun = kinds.named(kind).NOUN
            raise InputError(f"{workdir} sorts {noun}, so the new data must be {noun} too.")
        new = read(encoding) if new.decode else new
        learning = Learning(FineTuner(new, config), config, folder)
        if (saved := read_features(folder)) and saved.base == learning.base:
            view, weights = _from_features(opened, config, saved), saved.weights or None
        else:  # The encoder has changed, so the sorted items need new features too.
            view = view or last_view(workdir)[0]
            if saved and saved.base and view.state.settings.learner is None:
                raise InputError(f"The items in {workdir} have {saved.base}, not {learning.base}.")
            weights = view.state.log.weights
            if view.collection.encoding:
                new = read(view.collection.encoding)
                learning = Learning(FineTuner(new, config), config, folder)
    labels, confidence = view.classify(learning.transform(learning.tuner.features(), weights))
    # An item that was sorted keeps its place, which a person may have chosen.
    sorted_as = {view.collection.fingerprints[item]: item for item in view.items.tolist()}
    twins = np.array([sorted_as.get(fingerprint, ABSENT) for fingerprint in new.fingerprints])
    labels = np.where(twins == ABSENT, labels, view.labels[twins])
    confidence = np.where(twins == ABSENT, confidence, view.confidence[twins])
    return Prediction(new.ids, labels, confidence, view.names)


def _opened(workdir: str | Path) -> contextlib.closing[store.Store]:
    return contextlib.closing(store.Store(store.locate(workdir), read_only=True))


def _from_features(opened: store.Store, config: ConfigDict, saved: SavedFeatures) -> Overview:
    stored = opened.items()
    key_of_row = rows_first(saved.keys, len(stored))
    log = log_of(opened.steps(), key_of_row, len(saved.keys), config.n_clusters, opened.counters())
    parts = replace(settings.of_loop(config), learner=None)  # These features are the learned ones.
    state = loop.resume(saved.features, parts, config.seed, log)
    order = np.argsort(saved.keys)
    items = [stored[key] for key in saved.keys[order]]
    ids, fingerprints = [item.id for item in items], [item.fingerprint for item in items]
    return Overview(
        state, data.Collection(ids, fingerprints, saved.features[order]), np.argsort(order)
    )
