"""Figures 10 to 12 of Voiron et al., on GTZAN in place of Blip10000, which we could not obtain.

    python -m experiments.genres --config.source=gtzan.csv --workdir DIR

Blues, classical, country, jazz and reggae form one class, and the other five genres the second.
"""

from ml_collections import ConfigDict

from experiments import propagation, runner


def get_config(quick: bool) -> ConfigDict:
    config = propagation.get_config(quick)
    if not quick:
        config.first_class = "blues,classical,country,jazz,reggae"
        config.n_seeds = 5
        config.pairs = (0, 400, 800, 1600, 2400, 3200, 4000, 6000, 8000, 12_000)
        config.questions = (0, 200, 300, 400, 500, 600, 800, 999)
        config.stride = 100
        config.n_batches = (20, 80)
    return config


if __name__ == "__main__":
    runner.main(get_config, propagation.experiment)
