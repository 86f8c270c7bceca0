"""What each part of the default method earns: the mean quality over the data sets without it."""

from ml_collections import ConfigDict

from ccjax.config import Method
from ccjax.models.default import DefaultModel
from experiments import labelled, runner

COUNTS = (0, 25, 50, 100)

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


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    methods = {name: Method(clusterer=model) for name, model in bench.chosen(VARIANTS).items()}
    sets = labelled.load_sets(config)
    results = bench.compare(sets, methods, budget=COUNTS, measure=labelled.measure)
    print(results.pivot_table("quality", "method", "questions", sort=False).round(3).to_string())


if __name__ == "__main__":
    runner.main(get_config, experiment)
