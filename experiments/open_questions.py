"""The open questions of Liu's thesis that need only features.

    python -m experiments.open_questions --config.source=DATA --workdir DIR

Wrong answers; all constraints at once; informativeness and coherence; asking for an item's cluster.
"""

import functools
from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

import ccjax
from ccjax.constraints import Log
from ccjax.constraints.utility import coherence, informativeness, mean_overlap
from ccjax.models.constrained import alternating_kmedoids
from experiments import cycles, runner


def get_config(quick: bool) -> ConfigDict:
    config = cycles.base_config(quick)
    config.n_seeds = 1 if quick else 10
    config.n_cycles = 2 if quick else 20
    config.cycle = 6 if quick else 20
    config.error_rate = 0.1
    return config


class Namer(cycles.Expert):
    """Says which class an item is in, out of those seen so far, in place of a yes or no."""

    def __init__(self, classes: np.ndarray, seed: int) -> None:
        super().__init__(classes, seed)
        self._examples: dict[object, int] = {}
        self._named: set[int] = set()

    def answer(self, loop: ccjax.ActiveClusterer, i: int, j: int) -> None:
        item = j if i in self._named else i
        self._named.add(item)
        example = self._examples.setdefault(self._oracle.classes[item], item)
        if example != item:
            loop.tell(item, example, True)
        else:
            loop.tell_many(
                (item, other, False) for other in self._examples.values() if other != item
            )


def utility(loop: ccjax.ActiveClusterer) -> dict[str, float]:
    """The measures of the standing answers, against the same clusterer without any."""
    state = loop.state
    must_link, cannot_link = (
        np.array([a[:2] for a in state.constraints.answers if a.same == same], int).reshape(-1, 2)
        for same in (True, False)
    )
    unaided = replace(state, log=Log(len(state.features), state.n_clusters), fit=None)
    return {
        "informativeness": informativeness(
            alternating_kmedoids(unaided).labels, must_link, cannot_link
        ),
        "coherence": coherence(state.points, must_link, cannot_link),
        "overlap": mean_overlap(state.points, must_link, cannot_link),
    }


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    collection = cycles.collection_of(config)
    budget = config.n_cycles * config.cycle
    checkpoints = range(0, budget + 1, max(config.n_cycles // 5, 1) * config.cycle)
    chosen = cycles.Trial(collection, config, checkpoints, cycle=config.cycle)
    selectors = {
        "chosen": chosen,
        **{name: replace(chosen, selector=name) for name in ("random", "informative", "coherent")},
    }
    fallible = functools.partial(cycles.Expert, error_rate=config.error_rate)
    for name, trial in selectors.items():
        bench.run(name, replace(trial, measure=utility))
        bench.run(f"{name}, wrong answers", replace(trial, expert=fallible))
    at_once = replace(chosen, checkpoints=(0, budget), cycle=budget)
    bench.run("chosen, learning", replace(chosen, learns=True))
    bench.run("at once", at_once)
    # As many steps as the cycles take together, so that only the feedback differs.
    longer = ConfigDict(config.to_dict())
    longer.learn.steps *= config.n_cycles
    bench.run("at once, learning", replace(at_once, config=longer, learns=True))
    for name in ("chosen", "informative"):
        bench.run(f"{name}, naming the cluster", replace(selectors[name], expert=Namer))

    figure, axes = runner.panels(2, 3)
    curves = {
        f"{config.error_rate:.0%} wrong answers": [f"{name}, wrong answers" for name in selectors],
        "At once or in cycles": ["chosen", "at once", "chosen, learning", "at once, learning"],
        "Naming the cluster": [
            f"{name}{kind}"
            for name in ("chosen", "informative")
            for kind in ("", ", naming the cluster")
        ],
        "Selectors": list(selectors),
    }
    for panel, (title, names) in zip(axes, curves.items(), strict=False):
        bench.plot(panel, title, names, "purity")
    for panel, measure in zip(axes[-2:], ("informativeness", "overlap"), strict=True):
        bench.plot(panel, f"{measure.capitalize()} of the answers", selectors, measure)
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
