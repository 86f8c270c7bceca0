"""Figures 4.3, 4.4 and 4.7 to 4.10 of Liu's thesis: chosen constraints, and feature learning.

    python -m experiments.thesis --config.source=DATA --workdir DIR

DATA is an .npz of features X and classes y, on which a head learns, or a folder of videos per class
such as UCF-101, on which the CNN learns.
"""

from dataclasses import replace

from ml_collections import ConfigDict

from ccjax.models.constrained import alternating_kmedoids
from ccjax.report.figures import tsne
from ccjax.state import Clustering, State
from experiments import cycles, runner


def get_config(quick: bool) -> ConfigDict:
    config = cycles.base_config(quick)
    config.n_seeds = 1 if quick else 10
    config.n_cycles = 2 if quick else 20
    config.cycle_sizes = (6,) if quick else (20, 40)
    return config


def restarted(state: State) -> Clustering:
    """Another reading of the thesis: each cycle's k-medoids starts from new random medoids."""
    return alternating_kmedoids(replace(state, fit=None))


# Ways to read the thesis's loop, as changes to `cycles.Trial`.
READINGS = {
    "chosen": {},
    "random": {"selector": "random"},
    "CLK limit": {"selector": "clk"},
    "restarted": {"clusterer": restarted},
    "medoid pairs": {"selector": "medoids_first"},
    "swaps": {"clusterer": "kmedoids"},
    "medoid pairs and swaps": {"selector": "medoids_first", "clusterer": "kmedoids"},
    "start from true classes": {"start_from_classes": True},
}
PUBLISHED = {400: 0.88, 800: 0.96}


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    collection = cycles.collection_of(config)
    figure, axes = runner.panels(2, len(config.cycle_sizes) + 1)
    rows = axes[: len(axes) // 2], axes[len(axes) // 2 :]
    for row, mode in zip(rows, ("frozen", "learning"), strict=True):
        for panel, size in zip(row, config.cycle_sizes, strict=False):
            budget, title = config.n_cycles * size, f"{mode}, {size} a cycle"
            trial = cycles.Trial(
                collection, config, range(0, budget + 1, size), cycle=size, learns=mode != "frozen"
            )
            for name, changes in READINGS.items():
                bench.run(f"{name}, {title}", replace(trial, **changes))
            bench.plot(
                panel, title.capitalize(), [f"{name}, {title}" for name in READINGS], "purity"
            )
            if budget in PUBLISHED:
                panel.plot(budget, PUBLISHED[budget], "k*", label="published without learning")
            if legend := panel.get_legend():
                legend.remove()
    handles, labels = max((a.get_legend_handles_labels() for a in axes), key=lambda h: len(h[0]))
    labels = [label.split(", ")[0] for label in labels]
    figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False)
    learned = [name for name, runs in bench.results.items() if "after" in runs[0]]
    best = max(learned, key=lambda name: bench.results[name][0]["purity"][-1], default="")
    for row, key in zip(rows, ("before", "after"), strict=True):
        bench.scatter(row[-1], f"t-SNE {key} learning", best, key, tsne)
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
