"""Times ccjax beside its peers on the same cores, with the quality of each result.

    python -m experiments.speed --data FOLDER [SECTION ...] [--only PATTERN] [--quick]

docs/speed.md says how to install the peers and what FOLDER holds. Rows whose data is missing are
left out. To add a comparison, add a `Row` to one of the modules here.
"""

import argparse
import re
import statistics
import time
from pathlib import Path

from experiments.speed import (
    answers,
    commands,
    encoders,
    estimators,
    features,
    races,
    scale,
    timing,
)

SECTIONS = {
    module.__name__.rpartition(".")[2]: module
    for module in (encoders, estimators, answers, races, commands, features, scale)
}
SLOW_TO_START = ("encoders", "answers", "races")  # So their rows share a process.

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default, all")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of real data")
    parser.add_argument("--only", default="", help="run only the rows that match this")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the larger inputs")
    parser.add_argument("--processor-time", action="store_true", help="for one core that is shared")
    options = parser.parse_args()
    if unknown := {*options.sections} - {*SECTIONS}:
        parser.error(f"There is no section {min(unknown)}.")
    clock = timing.processor_time if options.processor_time else time.perf_counter
    for section in options.sections or SECTIONS:
        start = time.perf_counter()
        rows = SECTIONS[section].rows(options.data.absolute(), 20 if options.quick else 1)
        if rows := {name: row for name, row in rows.items() if re.search(options.only, name)}:
            print(f"\n## {section.capitalize()}\n")
            ratios = timing.report(rows, clock, share_process=section in SLOW_TO_START)
            if section == "races":
                mean = statistics.geometric_mean(ratios)
                print(
                    f"\nThe ratios' geometric mean is {mean:.2f}, and the least {min(ratios):.2f}."
                )
            print(f"\nThis section took {time.perf_counter() - start:.0f} s.")
