"""Times ccjax beside its peers on the same cores, with quality and peak memory.

    python -m experiments.speed --data FOLDER [--only PATTERN] [--quick]

docs/speed.md says how to install the peers and what FOLDER holds. Rows whose data is missing are
left out. To add a comparison, add a `Row` to one of the modules here.
"""

import argparse
import re
from pathlib import Path

from experiments.speed import commands, estimators, loop, media
from experiments.speed.timing import report

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of real data")
    parser.add_argument("--only", default="", help="run only the rows that match this")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the items")
    options = parser.parse_args()
    for module in (estimators, loop, media, commands):
        rows = module.rows(options.data.absolute(), 20 if options.quick else 1)
        report({name: row for name, row in rows.items() if re.search(options.only, name)})
