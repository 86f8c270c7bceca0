"""ARI against questions for the default method, beside the best of its peers."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from sklearn.metrics import adjusted_rand_score

from experiments import labelled, runner

COUNTS = np.r_[0, np.geomspace(25, 400, 17).round().astype(int)]
BUDGETS = COUNTS[1::4]


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=3)
    config.peers = placeholder(str)  # JSON: data set -> peer -> questions -> ARI.
    return config


def trial(data: labelled.Labelled, config: ConfigDict, seed: int) -> runner.Run:
    pauses = labelled.pauses(data, config, seed, COUNTS)
    curve = [adjusted_rand_score(classes, loop.labels()) for loop, classes in pauses]
    return {"questions": COUNTS, "ari": np.array(curve)}


def best_peer(peers: Mapping[str, Mapping[str, float]]) -> np.ndarray:
    """The highest ARI that any peer has had, up to each of `BUDGETS`."""
    table = [[curve.get(str(budget), -1) for budget in BUDGETS] for curve in peers.values()]
    return np.maximum.accumulate(np.max(table, axis=0))


def saving(curve: np.ndarray, peer: np.ndarray) -> float:
    """How many times sooner `curve` stays at the peer's level of 200 and of 400 questions."""
    kept = np.minimum.accumulate(curve[:0:-1])[::-1]
    needed = np.append(COUNTS[1:], 800)[np.searchsorted(kept, peer[-2:].clip(max=0.99))]
    return float(np.sqrt(np.prod(BUDGETS[-2:] / needed)))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    peers = json.loads(Path(config.peers).read_text()) if config.peers else {}
    for name, data in labelled.load_sets(config).items():
        bench.run(name, functools.partial(trial, data, config))
    ours = {name: np.mean([r["ari"] for r in runs], axis=0) for name, runs in bench.results.items()}
    theirs = {name: best_peer(peers[name]) for name in ours if name in peers}

    savings = {name: saving(ours[name], peer) for name, peer in theirs.items()}
    for name, peer in theirs.items():
        cells = (f"{a:.3f} / {b:.3f}" for a, b in zip(ours[name][1::4], peer, strict=True))
        print(f"| {name} | {ours[name][0]:.3f} | {' | '.join(cells)} | {savings[name]:.1f} |")
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(COUNTS, np.mean([ours[name] for name in theirs or ours], axis=0), label="ccjax", lw=3)
    if theirs:
        leads = np.array([ours[name][1::4] - peer for name, peer in theirs.items()])
        mean = np.exp(np.log(list(savings.values())).mean())
        print(f"saving {mean:.2f}, lead {leads.mean():+.3f}, worst {leads.min():+.3f}")
        label = "the best peer for each data set and budget"
        axes.plot(BUDGETS, np.mean(list(theirs.values()), axis=0), "o-", color="grey", label=label)
    axes.set(xlabel="questions", ylabel=f"mean ARI over {len(theirs or ours)} data sets")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    bench.finish(figure)


if __name__ == "__main__":
    runner.main(get_config, experiment)
