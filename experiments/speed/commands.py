"""Each command from start to exit. Cold is with ccjax's cache empty, and warm with it filled."""

import os
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from experiments.speed.estimators import blobs
from experiments.speed.timing import Row

# Enough answers for a workdir to have something to export, and then "quit".
_TYPED = "y\nn\n" * 5 + "q\n"
_LABEL = "label items.npz --k 10 --terminal --workdir {fresh}"


def prepared(n_items: int, *commands: str) -> tempfile.TemporaryDirectory:
    """A folder with items.npz, pairs.csv, and whatever `commands` leave there."""
    folder, task = tempfile.TemporaryDirectory(), blobs(n_items, 10, n_items // 10, spread=0.3)
    np.savez(Path(folder.name, "items.npz"), X=task.X, y=task.classes)
    lines = [f"{a},{b},yes" for a, b in task.must_link] + [
        f"{a},{b},no" for a, b in task.cannot_link
    ]
    Path(folder.name, "pairs.csv").write_text("\n".join(["id_a,id_b,same", *lines]))
    for command in commands:
        run(command, folder, cache="other cache")
    return folder


def run(command: str, folder: tempfile.TemporaryDirectory, cache: str = "cache") -> str:
    """Runs `ccjax command` in the folder. `{fresh}` stands for a name that is not taken."""
    environment = {key: value for key, value in os.environ.items() if "COMPILATION" not in key}
    words = shlex.split(command.format(fresh=f"out{len(list(Path(folder.name).iterdir()))}"))
    return subprocess.run(
        [sys.executable, "-m", "ccjax.main", *words],
        input=_TYPED,
        cwd=folder.name,
        env=environment | {"CCJAX_CACHE": str(Path(folder.name, cache))},
        text=True,
        check=True,
        capture_output=True,
    ).stdout


def no_quality(folder: tempfile.TemporaryDirectory, output: str) -> str:
    return ""


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """Every command, by name, with 1 / `shrink` of the larger number of items."""

    def row(command: str, n_items: int = 200, needs_work: bool = False) -> Row:
        before = [_LABEL.format(fresh="work")] * needs_work
        return Row(
            partial(prepared, n_items, *before), {"ccjax": partial(run, command)}, no_quality
        )

    found = {"ccjax --help": row("--help")}
    for size in (200, 20_000 // shrink):
        pairs = "cluster items.npz --k 10 --constraints pairs.csv --out {fresh}.csv"
        config = "--config.data.source=items.npz --k 10 --config.budget=100 --workdir {fresh}"
        found |= {
            f"ccjax cluster, {size:,}": row(pairs, size),
            f"ccjax label, ten answers, {size:,}": row(_LABEL, size),
            f"ccjax --config, 100 questions, {size:,}": row(config, size),
            f"ccjax export, {size:,}": row("export work --out {fresh}", size, True),
            f"ccjax predict, {size:,}": row("predict work items.npz --out {fresh}.csv", size, True),
        }
    if (clips := data / "ucf101_originals").is_dir():
        found["ccjax decode, video files"] = row(
            f"decode {shlex.quote(str(clips))} --out {{fresh}}"
        )
        found["ccjax embed, video files"] = row(
            f"embed {shlex.quote(str(clips))} --out {{fresh}}.npz"
        )
    return found
