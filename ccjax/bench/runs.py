"""Runs that are kept on disk, so that a comparison resumes."""

import contextlib
import functools
import hashlib
import inspect
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.files import replacing

# One seed's outcome. Arrays as long as "questions" are curves.
Run = dict[str, np.ndarray]


def as_run(rows: Sequence[Mapping[str, Any]], **arrays: np.ndarray) -> Run:
    """Turns a row of measures per checkpoint into a curve per measure."""
    return {key: np.array([row[key] for row in rows]) for key in rows[0]} | arrays


def kept(path: Path | None, compute: Callable[[], Run]) -> Run:
    """The run that is stored at `path`, or else a new one, which is stored there."""
    if path is None:
        return compute()
    damage = (OSError, ValueError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*damage), path.open("rb") as file:
        return dict(np.load(file))
    run = compute()
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **run)
    return run


def in_threads(run_fn: Callable[[Any], Run], jobs: Iterable[Any], workers: int) -> Iterator[Run]:
    """The runs in order. Kernels free the GIL, so threads serve."""
    if workers == 1:  # Here Ctrl-C need not wait for a run to end.
        yield from map(run_fn, jobs)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(run_fn, jobs)


def identity(*parts: Any) -> str:
    """A digest that changes whenever these settings, arrays or functions, or ccjax, do."""
    return _digest(f"{_own_code()} {_describe(parts, set())}".encode())


def _describe(part: Any, seen: set[Any]) -> str:
    if isinstance(part, np.ndarray):
        return f"{part.shape} {part.dtype} {_digest(part.tobytes())}"
    if isinstance(part, functools.partial):
        part = (part.func, part.args, part.keywords)
    if isinstance(part, Mapping):
        part = list(part.items())
    if isinstance(part, tuple | list):
        return repr([_describe(each, seen) for each in part])
    if not callable(part) and not hasattr(part, "cluster"):
        return repr(part)
    code = inspect.unwrap(part if inspect.isroutine(part) or inspect.isclass(part) else type(part))
    if code in seen:
        return code.__qualname__
    seen.add(code)
    try:
        uses = [inspect.getsource(code), Path(inspect.getfile(code)).read_bytes()]
    except (OSError, TypeError):  # Typed at a prompt, so nothing tells whether it has changed.
        return uuid.uuid4().hex
    if not inspect.isfunction(part):
        return _describe([*uses, repr(part)], seen)
    outer = inspect.getclosurevars(part)
    values = {
        name: value
        for name, value in sorted({**outer.globals, **outer.nonlocals}.items())
        if isinstance(value, int | float | str | tuple | dict | np.ndarray | np.generic)
        or inspect.isfunction(value)
    }
    return _describe([*uses, part.__defaults__, part.__kwdefaults__, values], seen)


@functools.cache
def _own_code() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join(path.read_bytes() for path in paths))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
