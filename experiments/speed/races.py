"""Whole runs: COBRAS asks its questions, and ccjax, told no count, runs until it is as good."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import adjusted_rand_score

import ccjax
from experiments.speed.tasks import Task, shuffled
from experiments.speed.timing import Row
from third_party import clusterers as peers

BUDGET = 400
_STRIDE = 10  # Questions between two looks at the ARI, which are on the clock.


class Race(NamedTuple):
    """A labelled set, and the ARI that the peer has on it after `BUDGET` questions."""

    task: Task
    goal: float


class Outcome(NamedTuple):
    labels: np.ndarray
    n_questions: int


def race(path: Path) -> Race:
    task = shuffled(path)
    return Race(task, adjusted_rand_score(task.classes, cobras(Race(task, 1)).labels))


def cobras(race: Race) -> Outcome:
    return Outcome(peers.cobras(race.task.X, race.task.classes, BUDGET), BUDGET)


def catch_up(race: Race) -> Outcome:
    """Gives up at twice the peer's questions."""
    loop = ccjax.ActiveClusterer(race.task.X)
    for _ in range(2 * BUDGET // _STRIDE):
        if adjusted_rand_score(race.task.classes, loop.labels()) >= race.goal:
            break
        loop.run(race.task.oracle, _STRIDE)
    return Outcome(loop.labels(), len(loop.answers))


def finish(race: Race, outcome: Outcome) -> str:
    ari = adjusted_rand_score(race.task.classes, outcome.labels)
    return f"ARI {ari:.3f} at {outcome.n_questions}" + ", **short of the goal**" * (ari < race.goal)


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """A race on each set, or on every `shrink`th."""
    contenders = {"ccjax": catch_up, "COBRAS": cobras}
    return {
        path.stem: Row(partial(race, path), contenders, finish, ("ccjax.loop.active",), repeats=1)
        for path in sorted(data.glob("features/*.npz"))[::-shrink][::-1]
    }
