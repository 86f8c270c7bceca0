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
    config.cycle_sizes = (6, 12) if quick else (20, 40)
    return config


def restarted(state: State) -> Clustering:
    """Another reading of the thesis: each cycle's k-medoids starts from new random medoids."""
    return alternating_kmedoids(replace(state, fit=None))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    collection = cycles.collection_of(config)
    small, large = config.cycle_sizes
    for size in (small, large):
        checkpoints = range(0, config.n_cycles * size + 1, size)
        chosen = cycles.Trial(collection, config, checkpoints, cycle=size)
        bench.run(f"random, {size} a cycle", replace(chosen, selector="random"))
        bench.run(f"chosen, {size} a cycle", chosen)
        bench.run(f"CLK limit, {size} a cycle", replace(chosen, selector="clk"))
        bench.run(f"learning, {size} a cycle", replace(chosen, learns=True))
    variations = {
        "learning, CLK limit": replace(chosen, selector="clk", learns=True),
        "chosen, restarted": replace(chosen, clusterer=restarted),
        "chosen, with swaps": replace(chosen, clusterer="kmedoids"),
    }
    for name, trial in variations.items():
        bench.run(name, trial)
    bench.run("default method", chosen.default_method())

    def names(kinds: list[str], *sizes: int) -> list[str]:
        return [f"{kind}, {size} a cycle" for size in sizes for kind in kinds]

    figure, axes = runner.panels(2, 4)
    curves = {
        "4.3": names(["chosen", "random", "CLK limit"], small),
        "4.4": names(["chosen", "random", "CLK limit"], large),
        "4.7": names(["chosen", "learning"], small),
        "4.8": names(["chosen", "learning"], large),
        "4.10": names(["chosen", "learning"], small, large),
        "4.8 varied": [*names(["chosen", "learning"], large), *variations],
    }
    for panel, (number, conditions) in zip(axes, curves.items(), strict=False):
        bench.plot(panel, f"Figure {number}", [*conditions, "default method"], "purity")
    for panel in (axes[0], axes[2]):
        panel.set_xlim(0, config.n_cycles * small)
    for panel, key in zip(axes[-2:], ("before", "after"), strict=True):
        title = f"Figure 4.9: t-SNE {key} learning"
        bench.scatter(panel, title, f"learning, {large} a cycle", key, tsne)
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
