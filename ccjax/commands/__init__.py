"""The commands of the `ccjax` program, a module each.

A module has `run(config, **options)`. `ccjax.main.COMMANDS` says which arguments and flags become
its options; DATA, and the flags that stand for settings, arrive inside `config`.
"""

import functools
import re
from pathlib import Path

from ccjax.base.lazy import submodule

__getattr__ = functools.partial(submodule, __name__)


def default_workdir(source: str) -> Path:
    """`./NAME.ccjax` for the data at `source`, or beside the data when that would be inside it."""
    path = Path(source).expanduser().resolve()
    if not path.exists():
        return Path(re.sub(r"[^\w.-]+", "_", source.split(":", 1)[-1]).strip("_") + ".ccjax")
    if path.is_dir():
        inside = Path.cwd().resolve().is_relative_to(path)
        return (path.parent if inside else Path()) / f"{path.name}.ccjax"
    return Path(f"{path.stem}.ccjax")
