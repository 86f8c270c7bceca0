"""The field's baselines beside those of active-semi-supervised-clustering: ARI and processor time.

python -m experiments.baselines sklearn:iris sklearn:wine glass.csv
"""

import argparse
import functools
import time
from collections.abc import Sequence

from sklearn.preprocessing import scale

import ccjax
from third_party.clusterers import active_semi

# Each of ours, and the peer's selector and clusterer.
PAIRINGS = {
    "npu+pckmeans": ("NPU", "PCKMeans"),
    "npu": ("NPU", "MPCKMeans"),
    "minmax": ("MinMax", "PCKMeans"),
    "explore_consolidate": ("ExploreConsolidate", "PCKMeans"),
    "random+pckmeans": ("random", "PCKMeans"),
    "mpckmeans": ("random", "MPCKMeans"),
}


def timed(labelled: tuple, method: object, seeds: int, budget: int) -> tuple[float, float]:
    """The mean ARI at the budget, and the processor seconds of one run."""
    began = time.process_time()
    results = ccjax.compare([labelled], [method], seeds=seeds, budget=[budget])
    return results["ari"].mean(), (time.process_time() - began) / seeds


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--methods", nargs="+", default=list(PAIRINGS), choices=PAIRINGS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--budget", type=int, default=40)
    options = parser.parse_args(argv)
    print("| Method | Data | ARI | The peer's | Seconds | The peer's |")
    for name in options.methods:
        for source in options.sources:
            collection = ccjax.data.load(source)
            labelled = scale(collection.features.astype(float)), collection.classes
            timed(labelled, name, 1, options.budget)  # Compiles.
            ours, theirs = (
                timed(labelled, method, options.seeds, options.budget)
                for method in (name, functools.partial(active_semi, *PAIRINGS[name]))
            )
            cells = f"{ours[0]:.3f} | {theirs[0]:.3f} | {ours[1]:.3f} | {theirs[1]:.3f}"
            print(f"| {name} | {source} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
