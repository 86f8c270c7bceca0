"""What a person does with a table and its saved work: in Python, on the page and by command."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ccjax
from experiments.speed import commands
from experiments.speed.timing import Row, no_quality

_SPREAD = 1.0  # Kinds that stand apart keep the model's share of the time small.
_LABEL = "label items.csv --constraints pairs.csv --terminal --workdir work"
_COMMANDS = {
    "label, resumed for ten answers": _LABEL,
    "export": "export work --out {fresh}",
    "predict": "predict work items.csv --out {fresh}.csv",
}
_VIEWS = {
    "progress": "progress",
    "clusters": "clusters",
    "map": "map",
    "find words": "found?words=1.5",
    "more like this": "found?like=0",
    "an item": "items/0",
    "which kind": "kinds/0",
    "review": "review?most=24",
    "answers": "answers",
}


class Work(NamedTuple):
    """An open session with an answer for every tenth item, and its page without a browser."""

    folder: tempfile.TemporaryDirectory
    classes: np.ndarray
    session: Any
    page: Any

    def path(self, name: str) -> Path:
        return Path(self.folder.name, name)

    def largest(self, rank: int = 0) -> int:
        clusters = self.session.overview().clusters
        return sorted(clusters, key=lambda number: -len(clusters[number]))[rank]

    def doubtful(self, count: int) -> list[int]:
        return self.session.overview().doubtful(self.largest())[:count].tolist()


def opened(n_items: int) -> Work:
    from ccjax.web.app import create_app

    folder = commands.prepared(n_items, spread=_SPREAD)
    path = partial(Path, folder.name)
    session = ccjax.Session(path("items.csv"), path("work"), constraints=path("pairs.csv"))
    return Work(folder, np.load(path("items.npz"))["y"], session, create_app(session).test_client())


def read(work: Work) -> None:
    ccjax.data.load(work.path("items.csv"))


def resume(work: Work) -> None:
    with ccjax.Session.resume(work.path("work"), read_only=True) as session:
        session.ask()


def reply(work: Work) -> None:
    item, others = work.session.ask_many()
    if others:
        work.session.tell_many((item, i, work.classes[item] == work.classes[i]) for i in others)
    else:
        work.session.tell_label(item, f"kind {work.classes[item]}")


def name(work: Work) -> None:
    work.session.name(work.largest(), f"name {work.session.revision}")


def confirm(work: Work) -> None:
    work.session.confirm(work.largest(), work.doubtful(24), overrule=True)


def move(work: Work) -> None:
    work.session.move(work.doubtful(3), work.largest(1), overrule=True)


def split(work: Work) -> None:
    work.session.split(*work.session.halves(work.largest()), overrule=True)


def merge(work: Work) -> None:
    work.session.merge(work.largest(1), work.largest(), overrule=True)


def undo(work: Work) -> None:
    work.session.undo()
    work.session.ask_many()


def export(work: Work) -> None:
    ccjax.export(work.session, work.path("out"))


def predict(work: Work) -> None:
    ccjax.predict(work.path("work"), work.path("items.csv"))


def view(path: str, work: Work) -> None:
    if (response := work.page.get(f"/api/{path}")).status_code != 200:
        raise RuntimeError(response.text)


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Each feature on a small table and on 1 / `shrink` of a large one. See also `commands`."""
    # A reply comes first, as the unit of the ratios. The views follow a change, as on the page.
    steps = (reply, name, confirm, move, split, merge, undo)
    calls: dict[str, Any] = {call.__name__: call for call in steps}
    calls |= {f"page: {title}": partial(view, path) for title, path in _VIEWS.items()}
    calls |= {call.__name__: call for call in (read, resume, export, predict)}
    by_command = {title: partial(commands.run, line) for title, line in _COMMANDS.items()}
    size = 20_000 // shrink
    found = {
        f"a session, {n:,} rows": Row(partial(opened, n), calls, no_quality, repeats=1)
        for n in (300, size)
    }
    saved = partial(commands.prepared, size, _LABEL, spread=_SPREAD, cache="cache")
    found[f"commands, {size:,} rows"] = Row(saved, by_command, no_quality, repeats=0)
    return found
