"""Lets `ccjax.data.load` and its like work after a plain `import ccjax`."""

import importlib
import importlib.util
from types import ModuleType


def submodule(package: str, name: str) -> ModuleType:
    """Imports a package's module, for that package's `__getattr__`."""
    if not name.isidentifier() or not importlib.util.find_spec(f"{package}.{name}"):
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return importlib.import_module(f"{package}.{name}")
