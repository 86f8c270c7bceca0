"""What the experiments share: the command line, and conditions that run for every seed."""

import argparse
import functools
import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import threadpoolctl
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from ml_collections import ConfigDict, config_flags

import ccjax
from ccjax import data
from ccjax.base import progress
from ccjax.base.errors import InputError
from ccjax.bench.figure import band, panels
from ccjax.bench.runs import Run, as_run, in_threads, kept

__all__ = ["Bench", "Run", "as_run", "main", "panels"]


class Bench:
    """Runs conditions for every seed, once. A later command reads what an earlier one finished.

    Attributes:
      results: the runs of each condition so far.
      workdir: where they are kept.
    """

    def __init__(self, config: ConfigDict, workdir: Path, only: str = "", workers: int = 1) -> None:
        self.results: dict[str, list[Run]] = {}
        self.workdir, self._config, self._only, self._workers = workdir, config, only, workers
        settings = {key: value for key, value in config.to_dict().items() if key != "n_seeds"}
        self._folder = workdir / f"runs-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"
        workdir.mkdir(parents=True, exist_ok=True)

    def chosen(self, conditions: Mapping[str, Any]) -> dict[str, Any]:
        """Those that `--only` names."""
        return {name: each for name, each in conditions.items() if re.search(self._only, name)}

    def compare(self, sets: Mapping[str, Any], methods: Any, **options: Any) -> pd.DataFrame:
        """`ccjax.compare` under the settings of `labelled.base_config`."""
        config = self._config
        return ccjax.compare(
            sets,
            methods,
            seeds=range(config.first_seed, config.first_seed + config.n_seeds),
            error_rate=config.error_rate,
            known_count=config.known_count,
            junk=-1,
            out=self.workdir,
            workers=self._workers,
            **options,
        )

    def run(self, name: str, trial: Callable[[int], Run]) -> None:
        """Adds `trial(seed)` for each seed to the results, for a protocol of its own."""
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower())
        paths = [self._folder / f"{stem}-{seed}.npz" for seed in range(self._config.n_seeds)]
        is_chosen = re.search(self._only, name)
        if seeds := [seed for seed, path in enumerate(paths) if is_chosen or path.exists()]:
            runs = in_threads(
                lambda seed: kept(paths[seed], functools.partial(trial, seed)), seeds, self._workers
            )
            self.results[name] = list(progress.bar(name, runs, total=len(seeds), unit="seed"))

    def plot(self, axes: Axes, title: str, names: Iterable[str], measure: str) -> None:
        """Each condition's mean, over a band from its worst seed to its best."""
        for index, name in enumerate(names):
            if runs := self.results.get(name):
                questions, values = runs[0]["questions"], np.array([run[measure] for run in runs])
                colour = "black" if name.startswith("default") else f"C{index}"
                is_repeat = "wrong" in name if colour == "black" else index >= 10  # Of a colour.
                style = "--" if is_repeat else "-"
                band(axes, questions, values, linestyle=style, color=colour, label=name)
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
        figure.savefig(self.workdir / "figure.png", dpi=80)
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
        data.write_csv(self.workdir / "results.csv", header, rows)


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
