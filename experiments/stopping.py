"""Whether the sign to stop can be trusted: the true accuracy when a session says "settled"."""

import functools

import numpy as np
from ml_collections import ConfigDict

import ccjax
from ccjax.bench.oracle import Oracle
from experiments import labelled, runner

_BUDGET, _PATIENCE, _MOST_ITEMS = 400, 100, 3100
# The share of wrong answers, and whether the first "different" after four questions is a "same".
CONDITIONS = {"right": (0.0, False), "3% wrong": (0.03, False), "one slip": (0.0, True)}


def get_config(quick: bool) -> ConfigDict:
    return labelled.base_config(quick, n_seeds=1)


def trial(data: labelled.Labelled, error_rate: float, slips: bool, seed: int) -> runner.Run:
    """The figures at the stop or the budget's end, and when 97% were first right."""
    features, classes = labelled.shuffled(data, seed)
    oracle, good_at = Oracle(classes, error_rate, seed), np.inf
    with ccjax.Session(features) as session:
        for asked in range(1, _BUDGET + 1):
            if pair := session.ask():
                slipped = slips and asked > 4 and not oracle(*pair)
                session.tell(*pair, slipped or oracle(*pair))
                slips &= not slipped
            progress, scores = session.progress(), labelled.scores(classes, session.labels())
            good_at = min(good_at, asked if scores["accuracy"] >= 0.97 else np.inf)
            if progress.settled or not pair:
                break
    row = {"shown": progress.accuracy, "settled": progress.settled, "good_at": good_at}
    return runner.as_run([scores | row | {"asked": asked}], questions=np.array([_BUDGET]))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    def shifted(data: labelled.Labelled, condition: tuple[float, bool], seed: int) -> runner.Run:
        return trial(data, *condition, seed + config.first_seed)

    for name, data in labelled.load_sets(config).items():
        for title, condition in CONDITIONS.items() if len(data[1]) <= _MOST_ITEMS else ():
            bench.run(f"{name}, {title}", functools.partial(shifted, data, condition))
    runs = [run for runs in bench.results.values() for run in runs]
    settled, right, shown, asked, good_at = (
        np.concatenate([run[key] for run in runs])
        for key in ("settled", "accuracy", "shown", "asked", "good_at")
    )
    is_false = settled & ((right < 0.9) | (shown - right > 0.05))
    is_due = good_at <= _BUDGET - _PATIENCE
    is_late = is_due & (~settled | (asked > good_at + _PATIENCE))
    print(f"{settled.sum()} of {len(runs)} runs stop, {is_false.sum()} of them falsely")
    print(f"{is_late.sum()} of {is_due.sum()} stop late")
    figure, (axes,) = runner.panels(1, 1)
    axes.plot([0.8, 1], [0.8, 1], "grey", shown[settled], right[settled], "o")
    axes.set(xlabel="accuracy shown at the stop", ylabel="true accuracy")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
