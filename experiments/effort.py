"""Quality against effort on collections with long tails and junk, beside the best of the peers."""

import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

import ccjax
from experiments import labelled, runner

# In pairs, each of which is taken to need two seconds.
EFFORTS = np.r_[0, np.geomspace(25, 800, 11).round().astype(int)]
BUDGETS = EFFORTS[1::2]
_LARGEST_SCREEN = 24


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=1)
    config.known_count = False
    config.mixed = False  # Whether screens and items alone may be asked too.
    config.peers = placeholder(str)  # JSON: data set -> peer -> effort -> quality, or a list of it.
    return config


def next_reply(
    loop: ccjax.ActiveClusterer, classes: np.ndarray, config: ConfigDict, seed: int
) -> tuple[float, Callable[[], None]]:
    """The effort of the next question, and the call that answers it."""
    question = loop.ask_many(_LARGEST_SCREEN) if config.mixed else loop.ask()
    if question is None:
        return np.inf, lambda: None
    item, others = question[0], np.atleast_1d(question[1]).tolist()
    if not others:
        kinds, rng = np.unique(classes[classes >= 0]), np.random.default_rng([seed, item, item])
        kind = rng.choice(kinds) if rng.random() < config.error_rate else classes[item]
        name = None if kind < 0 else f"kind {kind}"
        return 1 + np.log2(len(kinds)) / 8, lambda: loop.tell_label(item, name)
    oracle = labelled.oracle(classes, config.error_rate, seed)
    answers = [(item, other, oracle(item, other)) for other in others]
    n_same = sum(same for *_, same in answers)
    return (3 + len(others) + min(n_same, len(others) - n_same)) / 4, lambda: loop.tell_many(
        answers
    )


def trial(data: labelled.Labelled, config: ConfigDict, seed: int) -> runner.Run:
    ((loop, classes),) = labelled.pauses(data, config, seed, [0])
    reply = functools.partial(next_reply, loop, classes, config, seed + config.first_seed)
    efforts = EFFORTS[:5] if config.quick else EFFORTS
    rows, (spent, tell) = [], reply()
    for effort in efforts:
        while spent <= effort:
            tell()
            cost, tell = reply()
            spent += cost
        scores = labelled.scores(classes, loop.labels())
        rows.append(scores | {"excess": loop.estimated_accuracy() - scores["accuracy"]})
    return runner.as_run(rows, questions=efforts)


def best_peer(peers: Mapping[str, Mapping[str, float]]) -> np.ndarray:
    """The highest quality that any peer has had, up to each of `BUDGETS`."""
    table = [[np.mean(curve.get(str(budget), 0)) for budget in BUDGETS] for curve in peers.values()]
    return np.maximum.accumulate(np.max(table, axis=0))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    peers = json.loads(Path(config.peers).read_text()) if config.peers else {}
    for name, data in labelled.load_sets(config).items():
        if name in peers or not peers:
            bench.run(name, functools.partial(trial, data, config))
    leads = []
    for name, runs in bench.results.items():
        ours = np.mean([run["quality"][1::2] for run in runs], axis=0)
        theirs = best_peer(peers[name])[: len(ours)] if peers else np.zeros(len(ours))
        leads.append(ours - theirs)
        cells = " | ".join(f"{a:.2f} / {b:.2f}" for a, b in zip(ours, theirs, strict=True))
        print(f"| {name} | {cells} | {np.mean([run['count'][-1] for run in runs]):.2f} |")
    boast = max(run["excess"][3:].max() for runs in bench.results.values() for run in runs)
    print(f"lead {np.mean(leads):+.3f}, worst {np.min(leads):+.3f}, boast {boast:.2f}")
    figure, (axes,) = runner.panels(1, 1)
    bench.plot(axes, "Effort, in pairs", bench.results, "quality")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
