"""Time and memory up to a million items. Each is run once, so compilation is included."""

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
    """Every method at two sizes, with 1 / `shrink` of the items."""
    methods = {name: partial(labels, name) for name in ("ConstrainedKMeans", "ConstrainedKMedoids")}
    return {
        f"{name}, {size:,}": Row(
            partial(blobs, size, 100, size if name in methods else 0, spread=1),
            {"ccjax": method},
            memory_and_agreement,
            repeats=0,
        )
        for name, method in (methods | {"ActiveClusterer, 100 questions": ask}).items()
        for size in (100_000 // shrink, 1_000_000 // shrink)
    }
