"""Quality against effort on collections with long tails and junk, beside the best of the peers."""

import numpy as np
from ml_collections import ConfigDict

from experiments import labelled, runner

# In pairs, each of which is taken to need two seconds.
EFFORTS = np.r_[0, np.geomspace(25, 800, 11).round().astype(int)]


def get_config(quick: bool) -> ConfigDict:
    config = labelled.base_config(quick, n_seeds=1)
    config.known_count = False
    config.mixed = False  # Whether screens and items alone may be asked too.
    config.peers = str(labelled.PEERS / "effort.json")
    return config


def experiment(config: ConfigDict, bench: runner.Bench) -> None:
    sets, peers = bench.chosen(labelled.load_sets(config)), labelled.peers_of(config)
    sets = {name: data for name, data in sets.items() if name in peers} or sets
    efforts, method = (
        EFFORTS[:5] if config.quick else EFFORTS,
        "mixed" if config.mixed else "default",
    )
    results = bench.compare(sets, method, budget=efforts, measure=labelled.measure)
    leads, budgets = [], efforts[1::2]
    for name, runs in results.groupby("data"):
        means = runs.groupby("questions").mean(numeric_only=True)
        ours = means["quality"][budgets].to_numpy()
        theirs = labelled.best_peer(peers[name], budgets) if name in peers else 0 * ours
        leads.append(ours - theirs)
        cells = " | ".join(f"{a:.2f} / {b:.2f}" for a, b in zip(ours, theirs, strict=True))
        print(f"| {name} | {cells} | {means['count'].iloc[-1]:.2f} |")
    boast = results["excess"][results["questions"] >= 50].max()
    print(f"lead {np.mean(leads):+.3f}, worst {np.min(leads):+.3f}, boast {boast:.2f}")


if __name__ == "__main__":
    runner.main(get_config, experiment)
