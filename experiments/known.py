"""No questions: what pairs or labels that were known beforehand give, as in `ccjax cluster`."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from experiments import labelled, runner


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=1)
    config.known_count = False
    return config


def knowledge(classes: np.ndarray, rng: np.random.Generator) -> dict[str, dict[str, Any]]:
    """The arguments of `add_known` for each condition. The rows are in random order."""
    count = len(classes)
    first = rng.integers(count, size=count)
    second = (first + rng.integers(1, count, count)) % count
    same = (classes[first] == classes[second]) & (classes[first] >= 0)
    pairs = [*zip(first, second, same, strict=True)]
    labels = dict(enumerate(classes[: count // 10]))
    return {
        "nothing": {},
        "a pair for every ten items": {"pairs": pairs[: count // 10]},
        "a pair for every item": {"pairs": pairs},
        "a tenth labelled": {"labels": labels},
        "those of half of the classes": {"labels": {i: c for i, c in labels.items() if c % 2}},
    }


def trial(data: labelled.Labelled, config: ConfigDict, seed: int) -> runner.Run:
    rows = {}
    classes = labelled.shuffled(data, seed + config.first_seed)[1]
    for name, known in knowledge(classes, np.random.default_rng(seed)).items():
        loop, _ = next(labelled.pauses(data, config, seed, [0]))
        loop.add_known(**known, certain=True)
        rows[name] = labelled.measure(classes, loop.labels(), loop)
    return runner.as_run([*rows.values()], known=[*rows])


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    for name, data in labelled.load_sets(config).items():
        bench.run(name, functools.partial(trial, data, config))
    results = pd.concat(pd.DataFrame(run) for runs in bench.results.values() for run in runs)
    table = results.groupby("known", sort=False).agg({"ari": "mean", "excess": ["mean", "max"]})
    print(table.round(3).to_string())
    figure, (axes,) = runner.panels(1, 1)
    table["ari", "mean"].plot.barh(ax=axes, xlabel="mean ARI")
    figure.savefig(bench.workdir / "figure.png", dpi=80)


if __name__ == "__main__":
    runner.main(get_config, experiment)
