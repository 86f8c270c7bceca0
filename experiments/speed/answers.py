"""How the time of the default method grows with what has been said, and with the items."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import ccjax
from experiments.speed.tasks import Task, shuffled, table
from experiments.speed.timing import Row, no_quality

_TURN = 5  # Answers in one timed call, each with the choice of its question.
_KNOWN_SHARE = 0.8
_LOOKS = [round(25 * 2 ** (step / 2)) for step in range(11)]  # From 25 to 800 questions.

Loops = tuple[Task, dict[Any, Any]]


def with_known(source: Path, n_items: int) -> Loops:
    """Sessions with nothing known, with most items labelled, and with as many confirmed."""
    task = table(source, n_items, 0)
    known = task.classes[: int(_KNOWN_SHARE * len(task.X))]
    sessions = {name: ccjax.Session(task.X) for name in ("none", "labelled", "confirmed")}
    sessions["labelled"].add_known(labels=dict(enumerate(map(str, known))))
    kinds = [np.flatnonzero(known == kind).tolist() for kind in np.unique(known)]
    confirmed = sessions["confirmed"]
    confirmed.add_known(labels={first: str(known[first]) for first, *_ in kinds})
    for items in kinds:
        confirmed.confirm(int(confirmed.labels()[items[0]]), items)
    return task, sessions


def after_answers(path: Path, counts: tuple[int, ...]) -> Loops:
    """Clusterers that were told no count, and have had so many answers."""
    task, loops = shuffled(path), {}
    for count in counts:
        loops[count] = ccjax.ActiveClusterer(task.X)
        loops[count].run(task.oracle, count)
    return task, loops


def go_on(which: Any, prepared: Loops, count: int = _TURN) -> None:
    """The next few answers. The median of several such turns leaves out the rare refit."""
    task, loops = prepared
    loops[which].run(task.oracle, count)


def by_name(paths: list[Path]) -> dict[str, Task]:
    return {path.stem: shuffled(path) for path in paths}


def long_run(name: str, shrink: int, tasks: dict[str, Task]) -> float:
    """The last ARI of a run with no count, whose labels and estimate are read now and then."""
    task = tasks[name]
    loop = ccjax.ActiveClusterer(task.X)
    for look in _LOOKS:
        loop.run(task.oracle, look // shrink - len(loop.answers))
        labels, _ = loop.labels(), loop.estimated_accuracy()
    return adjusted_rand_score(task.classes, labels)


def last_ari(tasks: dict[str, Task], ari: float) -> str:
    return f"ARI {ari:.3f}"


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every comparison, by name, with 1 / `shrink` of the known items and of the answers."""
    letter, shuttle = data / "tables/letter.csv", data / "wild/shuttle.npz"
    banking, found = data / "features/banking77_minilm.npz", {}
    if letter.exists():
        size = 20_000 // shrink
        known = f"{int(_KNOWN_SHARE * size):,}"
        names = {"none": "none", f"{known} labelled": "labelled", f"{known} confirmed": "confirmed"}
        found[f"an answer, of {size:,} items known"] = Row(
            partial(with_known, letter, size),
            # One at a time, so that the session with none stays short of its first refit.
            {name: partial(go_on, which, count=1) for name, which in names.items()},
            no_quality,
        )
    if banking.exists():
        counts = (200 // shrink, 1000 // shrink)
        found[f"{_TURN} answers, late in a run"] = Row(
            partial(after_answers, banking, counts),
            {f"after {count:,}": partial(go_on, count) for count in counts},
            no_quality,
        )
    if banking.exists() and shuttle.exists():
        found[f"{_LOOKS[-1] // shrink} questions"] = Row(
            partial(by_name, [banking, shuttle]),
            {path.stem: partial(long_run, path.stem, shrink) for path in (banking, shuttle)},
            last_ari,
            ("ccjax.loop.active",),
            repeats=1,
        )
    return found
