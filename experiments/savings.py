"""ARI against questions for the default method, beside the best of its peers."""

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from experiments import labelled, runner

COUNTS = np.r_[0, np.geomspace(25, 400, 17).round().astype(int)]
BUDGETS = COUNTS[1::4]


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=3)
    config.peers = str(labelled.PEERS / "pairwise.json")
    return config


def saving(curve: np.ndarray, peer: np.ndarray) -> float:
    """How many times sooner `curve` stays at the peer's level of 200 and of 400 questions."""
    kept = np.minimum.accumulate(curve[:0:-1])[::-1]
    needed = np.append(COUNTS[1:], 800)[np.searchsorted(kept, peer[-2:].clip(max=0.99))]
    return float(np.sqrt(np.prod(BUDGETS[-2:] / needed)))


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    results = bench.compare(bench.chosen(labelled.load_sets(config)), "default", budget=COUNTS)
    curves, peers = results.pivot_table("ari", "questions", "data"), labelled.peers_of(config)
    ours = {name: curve.to_numpy() for name, curve in curves.items()}
    theirs = {name: labelled.best_peer(peers[name], BUDGETS) for name in ours if name in peers}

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
    figure.savefig(bench.workdir / "savings.png", dpi=80)


if __name__ == "__main__":
    runner.main(get_config, experiment)
