"""What each part of the default method earns: the mean ARI over the data sets without it."""

import contextlib
import functools
import pkgutil
from typing import Any
from unittest import mock

import jax
import numpy as np
from ml_collections import ConfigDict
from sklearn.metrics import adjusted_rand_score

from experiments import labelled, runner

COUNTS = np.array([0, 25, 50, 100])

# What replaces which name in the package.
WITHOUT: dict[str, dict[str, Any]] = {
    "default method": {},
    "no neighbour graph": {"geometry.similarity:_GRAPH_SHARE": 0.0},
    "no learned metric": {"loop.core:_FIRST_REFIT": np.inf},
    "no centroids": {"models.default.posterior:_CENTROID_WEIGHT": 0.0},
    "random items": {"models.default.questions:question_scores": lambda k, f, p, favour, s: favour},
    "no merge questions": {"models.default.questions:_merges": lambda beliefs: []},
    "no checks": {"models.default.questions:_checks": lambda beliefs: []},
    "no shared questions": {"models.default.questions:_two_at_once": lambda beliefs, rows: []},
}


def get_config(quick: bool) -> ConfigDict:
    return labelled.base_config(quick, n_seeds=2)


def trial(sets: list[labelled.Labelled], config: ConfigDict, seed: int) -> runner.Run:
    runs = (labelled.pauses(data, config, seed, COUNTS) for data in sets)
    curves = [[adjusted_rand_score(y, loop.labels()) for loop, y in pauses] for pauses in runs]
    return {"questions": COUNTS, "ari": np.mean(curves, axis=0)}


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    sets = list(labelled.load_sets(config).values())
    for name, changes in WITHOUT.items():
        with contextlib.ExitStack() as stack:
            for target, value in changes.items():
                module, attribute = target.split(":")
                owner = pkgutil.resolve_name(f"ccjax.{module}")
                stack.enter_context(mock.patch.object(owner, attribute, value))
                if value == 0:  # Compiled kernels hold the constants that they were traced with.
                    jax.clear_caches()
                    stack.callback(jax.clear_caches)
            bench.run(name, functools.partial(trial, sets, config))
    figure, (axes,) = runner.panels(1, 1)
    bench.plot(axes, f"{len(sets)} data sets", WITHOUT, "ari")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
