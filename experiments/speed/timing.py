"""Times contenders in turns on one task, in a fresh process, and prints a Markdown table."""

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

Clock = Callable[[], float]

# Warm turns are repeated until they have taken this long together.
_SECONDS = 4.0
# A first call this long is not repeated: it stands for the warm time too.
_LONGEST_REPEATED = 20.0
_PAUSE = 0.1  # For the idle threads of the contender before to stop spinning.


class Row(NamedTuple):
    """One comparison. Its functions go to other processes, so none may be a lambda.

    Attributes:
      task: makes the input, off the clock.
      contenders: functions of the task, by name. Ratios are to the first.
      quality: describes a contender's result, given the task and that result.
      imports: modules that are loaded off the clock, so that a first call is compilation and work.
      repeats: the most warm calls of each contender.
    """

    task: Callable[[], Any]
    contenders: Mapping[str, Callable[[Any], Any]]
    quality: Callable[[Any, Any], str]
    imports: tuple[str, ...] = ()
    repeats: int = 9


class Timing(NamedTuple):
    """Seconds of the first call and the median later one."""

    first: float
    warm: float
    quality: str


def processor_time() -> float:
    """That of this process and its ended children, which others on the same core do not add to."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def report(
    rows: Mapping[str, Row], clock: Clock = time.perf_counter, share_process: bool = False
) -> list[float]:
    """Prints a line per contender, and returns each row's last ratio."""
    print("| Work | Contender | First, s | Warm, s | Ratio | Quality |")
    print("|---|---|---|---|---|---|")
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    spawn, ratios = multiprocessing.get_context("spawn"), []
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=None if share_process else 1) as pool:
        for work, row in rows.items():
            timings = pool.submit(_measure, row, clock).result()
            base = next(iter(timings.values())).warm
            for at, (name, (first, warm, quality)) in enumerate(timings.items()):
                ratio = f"{warm / base:,.2f}" if at else ""
                cells = ["" if at else work, name, f"{first:.3g}", f"{warm:.3g}", ratio, quality]
                print(f"| {' | '.join(cells)} |", flush=True)
            ratios.append(warm / base)
    return ratios


def peak_memory() -> str:
    unit = 1 if sys.platform == "darwin" else 1024
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB"


def no_quality(task: Any, result: Any) -> str:
    return ""


def _measure(row: Row, clock: Clock) -> dict[str, Timing]:
    task, results = row.task(), {}
    for module in row.imports:
        importlib.import_module(module)

    def run(name: str) -> float:
        time.sleep(_PAUSE)
        start = clock()
        results[name] = row.contenders[name](task)
        return clock() - start

    first = {name: run(name) for name in row.contenders}
    warm: dict[str, list[float]] = {name: [] for name in first if first[name] < _LONGEST_REPEATED}
    for _ in range(row.repeats):
        for name, seconds in warm.items():
            seconds.append(run(name))
        if sum(map(sum, warm.values())) > _SECONDS:
            break
    medians = {name: statistics.median(warm.get(name) or [first[name]]) for name in first}
    return {n: Timing(first[n], medians[n], row.quality(task, results[n])) for n in first}
