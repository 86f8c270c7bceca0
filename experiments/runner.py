"""What the experiments share: the command line, runs that are kept on disk, and the figures."""

import argparse
import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from ml_collections import ConfigDict, config_flags

from ccjax import data
from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.base.files import replacing

# One seed's outcome. Arrays as long as "questions" are curves.
Run = dict[str, np.ndarray]


class Bench:
    """Runs conditions for every seed, once. A later command reads what an earlier one finished.

    Attributes:
      results: the runs of each condition so far.
    """

    def __init__(self, config: ConfigDict, workdir: Path, only: str = "", workers: int = 1) -> None:
        self.results: dict[str, list[Run]] = {}
        self._workdir, self._only, self._workers = workdir, only, workers
        self._n_seeds = config.n_seeds
        settings = {key: value for key, value in config.to_dict().items() if key != "n_seeds"}
        self._folder = workdir / f"runs-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"
        self._folder.mkdir(parents=True, exist_ok=True)

    def run(self, name: str, trial: Callable[[int], Run]) -> None:
        """Adds `trial(seed)` for each seed to the results. Kernels free the GIL, so threads do."""

        def one(seed: int) -> Run | None:
            path = self._folder / f"{re.sub(r'[^a-z0-9]+', '_', name.lower())}-{seed}.npz"
            if not path.exists():
                if not re.search(self._only, name):
                    return None
                outcome = trial(seed)
                with replacing(path) as draft:
                    np.savez(draft, **outcome)
            with np.load(path) as stored:
                return dict(stored)

        with ThreadPoolExecutor(self._workers) as pool:
            runs = pool.map(one, range(self._n_seeds))
            runs = progress.bar(name, runs, total=self._n_seeds, unit="seed")
            if finished := [run for run in runs if run is not None]:
                self.results[name] = finished

    def plot(self, axes: Axes, title: str, names: Iterable[str], measure: str) -> None:
        """Each condition's mean, over a band from its worst seed to its best."""
        for index, name in enumerate(names):
            if runs := self.results.get(name):
                questions, values = runs[0]["questions"], np.array([run[measure] for run in runs])
                colour = "black" if name.startswith("default") else f"C{index}"
                is_repeat = "wrong" in name if colour == "black" else index >= 10  # Of a colour.
                style = "--" if is_repeat else "-"
                axes.plot(questions, values.mean(axis=0), style, color=colour, label=name)
                axes.fill_between(questions, values.min(0), values.max(0), color=colour, alpha=0.1)
        axes.set(title=title, xlabel="questions", ylabel="ARI" if measure == "ari" else measure)
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(fontsize="x-small")

    def scatter(self, axes: Axes, title: str, name: str, key: str, place: Callable = np.asarray):
        """The first seed's points `key`, coloured by true class."""
        if runs := self.results.get(name):
            classes = np.unique(runs[0]["classes"], return_inverse=True)[1]
            axes.scatter(*place(runs[0][key]).T, c=classes, s=4, cmap="tab10", vmin=0, vmax=9)
        axes.set(title=title, xticks=[], yticks=[])

    def finish(self, figure: Figure) -> None:
        """Writes figure.png and results.csv, and prints where each curve ends."""
        figure.savefig(self._workdir / "figure.png", dpi=80)
        rows = []
        for name, runs in self.results.items():
            questions = runs[0]["questions"]
            for measure in (key for key in runs[0] if runs[0][key].shape == questions.shape):
                values = np.array([run[measure] for run in runs]).T
                rows += [
                    (name, measure, count, f"{value.mean():.4f}", f"{value.std():.4f}", len(runs))
                    for count, value in zip(questions, values, strict=True)
                    if measure != "questions"
                ]
            ari = np.mean([run["ari"][-1] for run in runs])
            print(f"{name}: ARI {ari:.3f} after {questions[-1]} questions, {len(runs)} seed(s)")
        header = ["condition", "measure", "questions", "mean", "deviation", "seeds"]
        data.write_csv(self._workdir / "results.csv", header, rows)


def panels(n_rows: int, n_columns: int) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure((4.6 * n_columns, 3.6 * n_rows), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False).ravel().tolist()


def as_run(rows: Sequence[Mapping[str, Any]], **arrays: np.ndarray) -> Run:
    """Turns a row of measures per checkpoint into a curve per measure."""
    return {key: np.array([row[key] for row in rows]) for key in rows[0]} | arrays


def main(
    get_config: Callable[[bool], ConfigDict],
    experiment: Callable[[ConfigDict, Bench], None],
    argv: Sequence[str] | None = None,
) -> None:
    """Reads the command line and runs `experiment`."""
    parser = argparse.ArgumentParser(
        description=sys.modules[experiment.__module__].__doc__,
        epilog=f"Settings, each changed by --config.KEY=VALUE:\n{get_config(False)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--workdir", type=Path, required=True, help="where results go and resume")
    parser.add_argument("--quick", action="store_true", help="a variant that takes seconds")
    parser.add_argument("--only", default="", help="run only the conditions that match this")
    parser.add_argument("--workers", type=int, default=2, help="seeds that run at once")
    options, overrides = parser.parse_known_args(argv)
    values = flags.FlagValues()
    config = get_config(options.quick).lock()
    config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=overrides)
    try:
        values([parser.prog, *overrides])
        # Seeds share the cores better than the threads of small matrix products do.
        with threadpoolctl.threadpool_limits(1):
            bench = Bench(values.config, options.workdir, options.only, options.workers)
            experiment(values.config, bench)
    except (InputError, flags.Error) as error:
        parser.error(str(error))
