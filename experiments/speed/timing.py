"""Times contenders on a task, each in a fresh process, and prints a Markdown table."""

import collections
import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

# Warm runs are repeated until they have taken this long together.
_SECONDS = 2.0
_MOST_REPEATS = 9
# A first run this long is not repeated: it stands for the warm time too.
_LONGEST_REPEATED = 20.0
_LEAST_AVERAGED = 5


class Row(NamedTuple):
    """One comparison. Its functions go to other processes, so none may be a lambda.

    Attributes:
      task: makes the input, off the clock.
      contenders: functions of the task, by name. Ratios are to the first.
      quality: describes a contender's result, given the task and that result.
      imports: modules that are loaded off the clock, so that cold time is compilation and work.
    """

    task: Callable[[], Any]
    contenders: Mapping[str, Callable[[Any], Any]]
    quality: Callable[[Any, Any], str]
    imports: tuple[str, ...] = ()


class Timing(NamedTuple):
    """Seconds of the first run and the median later one, and the process's peak gigabytes."""

    cold: float
    warm: float
    memory: float
    quality: str


def report(rows: Mapping[str, Row]) -> None:
    """Prints a line per contender. Rows of several data sets also get their geometric mean."""
    if not rows:
        return
    print("\n| Work | Contender | Cold, s | Warm, s | Warm, to the first | Peak GB | Quality |")
    print("|---|---|---|---|---|---|---|")
    ratios = collections.defaultdict(list)
    for work, row in rows.items():
        timings = {name: _in_fresh_process(row, name) for name in row.contenders}
        first = next(iter(timings.values()))
        for name, (cold, warm, memory, quality) in timings.items():
            figures = f"{cold:.3g} | {warm:.3g} | {warm / first.warm:,.2f} | {memory:.2f}"
            print(f"| {work} | {name} | {figures} | {quality} |", flush=True)
            ratios[name].append(warm / first.warm)
    for name, values in ratios.items():
        if name != "ccjax" and len(values) >= _LEAST_AVERAGED:
            print(f"| Geometric mean | {name} | | | {statistics.geometric_mean(values):.2f} | | |")


def _in_fresh_process(row: Row, contender: str) -> Timing:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, row, contender).result()


def _measure(row: Row, contender: str) -> Timing:
    task = row.task()
    for module in row.imports:
        importlib.import_module(module)

    def run() -> tuple[float, Any]:
        start = time.perf_counter()
        result = row.contenders[contender](task)
        return time.perf_counter() - start, result

    cold, result = run()
    warm: list[float] = []
    while cold < _LONGEST_REPEATED and sum(warm) < _SECONDS and len(warm) < _MOST_REPEATS:
        warm.append(run()[0])
    unit = 1 if sys.platform == "darwin" else 1024
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    memory = max(usage.ru_maxrss for usage in usages) * unit / 1e9
    return Timing(cold, statistics.median(warm or [cold]), memory, row.quality(task, result))
