"""Each command from start to exit. The first call finds ccjax's cache empty."""

import os
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.speed.tasks import blobs
from experiments.speed.timing import Row, no_quality

# Enough answers for a workdir to have something to export, and then "quit".
_TYPED = "y\nn\n" * 5 + "q\n"
_LABEL = "label items.npz --k 10 --terminal --workdir {fresh}"
_CLUSTER = "cluster items.csv --k 10 --constraints pairs.csv --out {fresh}.csv"
_SCRIPT = """
import pandas, sklearn.cluster
table = pandas.read_csv("items.csv")
table.assign(cluster=sklearn.cluster.KMeans(10).fit_predict(table)).to_csv("script.csv")
"""


def prepared(
    n_items: int, *commands: str, spread: float = 0.3, cache: str = "other cache"
) -> tempfile.TemporaryDirectory:
    """A folder with items.npz, items.csv, pairs.csv, and whatever `commands` leave there."""
    folder, task = tempfile.TemporaryDirectory(), blobs(n_items, 10, n_items // 10, spread)
    np.savez(Path(folder.name, "items.npz"), X=task.X, y=task.classes)
    table = pd.DataFrame(task.X).add_prefix("x")
    table.to_csv(Path(folder.name, "items.csv"), index=False, float_format="%.3f")
    lines = [f"{a},{b},yes" for a, b in task.must_link] + [
        f"{a},{b},no" for a, b in task.cannot_link
    ]
    Path(folder.name, "pairs.csv").write_text("\n".join(["id_a,id_b,same", *lines]))
    for command in commands:
        run(command, folder, cache)
    return folder


def run(command: str, folder: tempfile.TemporaryDirectory, cache: str = "cache") -> None:
    """Runs `ccjax command` in the folder. `{fresh}` stands for a name that is not taken."""
    words = shlex.split(command.format(fresh=f"out{len(list(Path(folder.name).iterdir()))}"))
    python(["-m", "ccjax.main", *words], folder, cache)


def python(arguments: list[str], folder: tempfile.TemporaryDirectory, cache: str = "cache") -> None:
    # An installed program keeps its bytecode, and chooses where its kernels go.
    usual = {k: v for k, v in os.environ.items() if "COMPIL" not in k and "BYTECODE" not in k}
    subprocess.run(
        [sys.executable, *arguments],
        input=_TYPED,
        cwd=folder.name,
        env=usual | {"CCJAX_CACHE": str(Path(folder.name, cache))},
        text=True,
        check=True,
        capture_output=True,
    )


def rows(data: Path, shrink: int) -> dict[str, Row]:
    """The commands, by name, with 1 / `shrink` of the larger number of items."""

    def alone(command: str, *before: str) -> Row:
        contenders = {"ccjax": partial(run, command)}
        return Row(partial(prepared, 200, *before), contenders, no_quality, repeats=1)

    both = {"pandas and KMeans": partial(python, ["-c", _SCRIPT]), "ccjax": partial(run, _CLUSTER)}
    size = 20_000 // shrink
    return {
        "cluster, 200 rows": Row(partial(prepared, 200), both, no_quality),
        f"cluster, {size:,} rows": Row(partial(prepared, size), both, no_quality, repeats=0),
        "label, ten answers": alone(_LABEL),
        "export": alone("export work --out {fresh}", _LABEL.format(fresh="work")),
    }
