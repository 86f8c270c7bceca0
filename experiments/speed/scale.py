"""Time and memory at a million items. Each is run once, so compilation is included."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import ccjax
from experiments.speed.estimators import agreement, labels
from experiments.speed.tasks import Task, blobs
from experiments.speed.timing import Row, peak_memory


def ask(task: Task) -> np.ndarray:
    loop = ccjax.ActiveClusterer(task.X, task.k)
    loop.run(task.oracle, 100)
    return loop.labels()


def memory_and_agreement(task: Task, found: np.ndarray) -> str:
    return f"{peak_memory()}, {agreement(task, found)}"


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every method, with 1 / `shrink` of the items. The estimators get a pair for each."""
    size, estimators = 1_000_000 // shrink, ("ConstrainedKMeans", "ConstrainedKMedoids")

    def row(method: Callable[[Task], np.ndarray], n_pairs: int) -> Row:
        task = partial(blobs, size, 100, n_pairs, spread=1)
        return Row(task, {"ccjax": method}, memory_and_agreement, repeats=0)

    return {
        f"{size:,} items and pairs, {name}": row(partial(labels, name), size) for name in estimators
    } | {f"{size:,} items, 100 questions": row(ask, 0)}
