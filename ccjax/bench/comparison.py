"""Every method on every data set with every seed."""

import contextlib
import dataclasses
import functools
import logging
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from ccjax import config as configs
from ccjax import data as readers
from ccjax import metrics
from ccjax.base import files
from ccjax.base.errors import InputError
from ccjax.base.validation import as_count
from ccjax.bench import figure, runs
from ccjax.bench.contenders import contender
from ccjax.bench.oracle import JUNK, UNKNOWN
from ccjax.bench.trial import Measure, Trial
from ccjax.data.kinds import embedder
from ccjax.loop.core import as_cluster_count
from ccjax.workdir import settings

logger = logging.getLogger(__name__)

RESULTS, FIGURE, _RUNS = "results.csv", "figure.png", "runs"


def compare(
    data: Any,
    methods: Any = ("default",),
    *,
    seeds: int | Iterable[int] = 3,
    budget: int | Iterable[int] | None = None,
    error_rate: float = 0.0,
    known_count: bool = True,
    junk: object = None,
    out: str | Path | None = None,
    config: ConfigDict | None = None,
    measure: Measure | None = None,
    workers: int = 1,
) -> pd.DataFrame:
    """Runs methods on labelled data, with the true classes answering, and scores them.

    Args:
      data: A list of data sets, or a dict of them by name. Each is what `ccjax.data.load` reads,
        or a pair `(X, y)`.
      methods: A list of methods, or a dict of them by name. Each is a name, a selector, a
        `ccjax.config.Method`, or a function `(X, oracle, budget, n_clusters, seed)` to labels.
      seeds: How many, counted from `config.seed`; or the seeds themselves.
      budget: The most questions, by default `config.budget`; or the counts at which to score.
      error_rate: The share of answers that are wrong.
      known_count: Whether methods are told the number of classes, or else `config.n_clusters`.
      junk: The class of items that are of no kind, and differ even from each other.
      out: A folder for `results.csv`, `figure.png` and the finished runs, which are not run again.
      config: How data is read and embedded, and how features learn.
      measure: Further columns, from `(classes, labels, clusterer)`.
      workers: How many runs go on at once.

    Returns:
      The columns `data`, `method`, `seed`, `questions`, `ari`, `purity` and `nmi`.
    """
    config = settings.for_source(None, config, None)
    sources = _by_name(data, "data set")
    contenders = {name: contender(each) for name, each in _by_name(methods, "method").items()}
    seeds, checkpoints = _seeds(seeds, config.seed), _checkpoints(budget, config.budget)
    if not (isinstance(error_rate, numbers.Real) and 0 <= error_rate <= 1):
        raise InputError(f"error_rate is a share of the answers, such as 0.05, not {error_rate!r}.")
    if config.n_clusters and not known_count:
        raise InputError("Either give a count or withhold it, not both.")
    workers = as_count(workers, "workers", 1, 1024)
    folder = None if out is None else Path(out).expanduser()

    with contextlib.ExitStack() as stack:
        if folder:
            paths = (source for source in sources.values() if isinstance(source, str | Path))
            stack.enter_context(files.claiming(folder, (RESULTS, FIGURE), *paths))
        jobs: dict[tuple[str, str, int], Any] = {}
        for title, source in sources.items():
            own = ConfigDict(config.to_dict())  # Reading may set the size of pictures.
            collection, classes = _labelled(title, source, own, junk)
            count = (config.n_clusters or int(classes.max()) + 1) if known_count else None
            shared = (as_cluster_count(count, len(classes)), checkpoints, error_rate)
            basis = runs.identity(_content(collection, own), classes, shared, measure)
            for name, method in contenders.items():
                trial = Trial(collection, classes, method, *shared, own, measure)
                key = runs.identity(basis, method)
                for seed in seeds:
                    path = folder and folder / _RUNS / f"{key}-{seed}.npz"
                    jobs[title, name, seed] = path, functools.partial(trial, seed)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)  # If this fails, it should before the work.
        results = _run(jobs, workers)
        if folder:
            rounded = results.round(4).itertuples(index=False)
            readers.write_csv(folder / RESULTS, list(results.columns), rounded)
            with files.replacing(folder / FIGURE) as draft:
                figure.draw(results).savefig(draft, dpi=100)
    return results


def _run(jobs: Mapping[tuple[str, str, int], Any], workers: int) -> pd.DataFrame:
    finished = runs.in_threads(lambda job: runs.kept(*job), jobs.values(), workers)
    tables: list[pd.DataFrame] = []
    for (title, name, seed), run in zip(jobs, finished, strict=True):
        tables.append(pd.DataFrame({"data": title, "method": name, "seed": seed, **run}))
        place = f"{len(tables)}/{len(jobs)}"
        logger.info("%s  %s, %s, seed %d: ARI %.3f", place, title, name, seed, run["ari"][-1])
    return pd.concat(tables, ignore_index=True)


def _by_name(given: Any, what: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        named = {str(name): each for name, each in given.items()}
    else:
        is_several = isinstance(given, list) or (
            type(given) is tuple and all(isinstance(e, str | Path) or callable(e) for e in given)
        )
        named = {}
        for at, each in enumerate(given if is_several else [given], 1):
            is_text = isinstance(each, str | os.PathLike)
            name = str(each) if is_text else getattr(each, "__name__", f"{what} {at}")
            if name in named:
                raise InputError(f"There is more than one {what} called {name}.")
            named[name] = each
    if not named:
        raise InputError(f"Give at least one {what}.")
    return named


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        seeds = range(first, first + as_count(seeds, "seeds", 1, 2**16))
    if not (checked := [as_count(seed, "A seed", 0, 2**32 - 1) for seed in seeds]):
        raise InputError("Give at least one seed.")
    return checked


def _checkpoints(budget: int | Iterable[int] | None, default: int) -> Sequence[int]:
    if not isinstance(budget, Iterable):
        return metrics.checkpoints(
            as_count(default if budget is None else budget, "budget", 0, 10**6)
        )
    return sorted({as_count(count, "budget", 0, 10**6) for count in budget}) or [0]


def _labelled(
    title: str, source: Any, config: ConfigDict, junk: object
) -> tuple[readers.Collection, np.ndarray]:
    """The items without their classes, and those apart, numbered as `Oracle` takes them."""
    collection, given = source, None
    if type(source) is tuple and len(source) == 2:
        collection, given = source
    if not isinstance(collection, readers.Collection):
        collection = settings.read(collection, config)
    if given is None:
        given = collection.classes
    elif np.shape(given) != (len(collection),):
        raise InputError(
            f"{title} has {len(collection):,} items, and y the shape {np.shape(given)}."
        )
    else:
        given = np.array(["" if pd.isna(label) else label for label in given])
    known = metrics.has_class(given, len(collection))
    if given is None or not known.any():
        raise InputError(f"{title} has no true labels to answer from. {metrics.HOW_TO_LABEL}")
    is_junk = np.isin(given.astype(str), [] if junk is None else [f"{junk}", f"{junk}.0"])
    if not (sorted_ := known & ~is_junk).any():
        raise InputError(f"{title} holds nothing but junk.")
    classes = np.where(is_junk, JUNK, UNKNOWN)
    classes[sorted_] = np.unique(given[sorted_], return_inverse=True)[1]
    return dataclasses.replace(collection, classes=None), classes


def _content(collection: readers.Collection, config: ConfigDict) -> list[Any]:
    """What a data set's features depend on."""
    used = {
        key: value
        for key, value in configs.flatten(config).items()
        if key.startswith(("data.", "encoder.", "learn.", "cycle"))
    }
    encoder = embedder(collection, config).fingerprint
    return ["".join(collection.fingerprints), collection.features, used, encoder]
