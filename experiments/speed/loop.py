"""The default method: whole runs beside COBRAS, and its cost and quality on large collections."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import adjusted_rand_score

import ccjax
from experiments.speed.estimators import Task, blobs, table
from experiments.speed.timing import Row
from third_party import clusterers as peers

BUDGET = 400
_STRIDE = 10  # Questions between two looks at the ARI, which are on the clock.
_SAMPLE = 3000


class Race(NamedTuple):
    """A labelled set, and the ARI that the peer has on it after `BUDGET` questions."""

    task: Task
    goal: float


class Outcome(NamedTuple):
    """The labels after some questions, and the items that those showed."""

    labels: np.ndarray
    n_questions: int
    asked: np.ndarray = np.empty(0, int)


def shuffled(path: Path, n_items: int | None = None) -> Task:
    with np.load(path) as arrays:
        rows = np.random.default_rng(0).permutation(len(arrays["y"]))[:n_items]
        X, classes = arrays["X"][rows], np.unique(arrays["y"][rows], return_inverse=True)[1]
    return Task(X.reshape(len(X), -1).astype(np.float32), classes)


def race(path: Path) -> Race:
    task = shuffled(path)
    return Race(task, adjusted_rand_score(task.classes, cobras(Race(task, 1)).labels))


def cobras(race: Race) -> Outcome:
    return Outcome(peers.cobras(race.task.X, race.task.classes, BUDGET), BUDGET)


def ask(task: Task, budget: int, goal: float = np.inf) -> Outcome:
    """Runs the default method until it has spent the budget or reached an ARI of `goal`."""
    loop = ccjax.ActiveClusterer(task.X, task.k)
    stride = _STRIDE if goal < np.inf else budget
    for _ in range(budget // stride):
        if goal < np.inf and adjusted_rand_score(task.classes, loop.labels()) >= goal:
            break
        loop.run(lambda i, j: task.classes[i] == task.classes[j], stride)
    asked = np.array([answer[:2] for answer in loop.answers], int)
    return Outcome(loop.labels(), len(loop.answers), np.unique(asked))


def catch_up(race: Race) -> Outcome:
    return ask(race.task, 2 * BUDGET, race.goal)


def finish(race: Race, outcome: Outcome) -> str:
    ari = adjusted_rand_score(race.task.classes, outcome.labels)
    return f"ARI {ari:.3f} at {outcome.n_questions}"


def unasked_agreement(task: Task, outcome: Outcome) -> str:
    classes, labels = (np.delete(array, outcome.asked) for array in (task.classes, outcome.labels))
    return f"ARI {adjusted_rand_score(classes, labels):.3f} on items not asked about"


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every comparison, by name, with 1 / `shrink` of the generated items."""
    found = {
        f"whole run, {path.stem}": Row(
            partial(race, path), {"ccjax": catch_up, "COBRAS": cobras}, finish
        )
        for path in sorted(data.glob("features/*.npz"))
    }
    for size in (100_000 // shrink, 1_000_000 // shrink):
        found[f"scale, 100 questions, {size:,}"] = Row(
            partial(blobs, size, 100, 0, spread=1),
            {"ccjax": partial(ask, budget=100)},
            unasked_agreement,
        )
    letter, fashion = data / "tables/letter.csv", data / "fashion.npz"
    for size, name in ((_SAMPLE, f"{_SAMPLE:,}"), (None, "all")):
        tasks = {letter: partial(table, letter, size, 0), fashion: partial(shuffled, fashion, size)}
        for path in filter(Path.exists, tasks):
            found[f"quality, {path.stem}, {name}"] = Row(
                tasks[path], {"ccjax": partial(ask, budget=BUDGET)}, unasked_agreement
            )
    imports = ("ccjax.loop.active", "ccjax.models.default.questions")
    return {name: row._replace(imports=imports) for name, row in found.items()}
