"""What each part of the default method earns: the mean quality over the data sets without it."""

import functools

import numpy as np
from ml_collections import ConfigDict

from ccjax.models.default import DefaultModel
from experiments import labelled, runner

COUNTS = np.array([0, 25, 50, 100])

VARIANTS = {
    "default method": DefaultModel(),
    "no neighbour graph": DefaultModel(graph_share=0.0),
    "no learned metric": DefaultModel(learned_share=0.0),
    "no calibration": DefaultModel(calibrates=False),
    "no merge questions": DefaultModel(merge_weight=0.0),
    "no witnesses": DefaultModel(witness_weight=0.0),
}


def get_config(quick: bool) -> ConfigDict:
    return labelled.base_config(quick, n_seeds=2)


def trial(
    sets: list[labelled.Labelled], model: DefaultModel, config: ConfigDict, seed: int
) -> runner.Run:
    runs = (labelled.pauses(data, config, seed, COUNTS, clusterer=model) for data in sets)
    rows = [[labelled.scores(classes, loop.labels()) for loop, classes in run] for run in runs]
    curves = {key: np.mean([[row[key] for row in run] for run in rows], 0) for key in rows[0][0]}
    return {"questions": COUNTS, **curves}


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    sets = list(labelled.load_sets(config).values())
    for name, model in VARIANTS.items():
        bench.run(name, functools.partial(trial, sets, model, config))
    figure, (axes,) = runner.panels(1, 1)
    bench.plot(axes, f"{len(sets)} data sets", VARIANTS, "quality")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
