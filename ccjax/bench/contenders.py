"""The methods of a comparison, from their names or the user's own functions."""

import importlib.util
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ccjax import loop, methods
from ccjax.base.errors import InputError
from ccjax.config import METHODS, Method

# A method that runs its own loop: (X, oracle, budget, n_clusters, seed) -> labels.
Standalone = Callable[..., np.ndarray]

_NAMED = METHODS | {"mixed": Method(mixed=True)}
_ADAPTERS = Path(__file__).parents[2] / "third_party" / "clusterers.py"


def contender(given: Any) -> Method | Standalone:
    """What an entry of `methods` stands for. One that cannot run is refused here."""
    if isinstance(given, str):
        given = _by_name(given)
    if callable(given):
        parameters = inspect.signature(given).parameters
        if "oracle" in parameters:
            return given
        given = Method(selector=given, mixed="most_others" in parameters)
    if not isinstance(given, Method):
        raise InputError(f"A method is a name, a function or a ccjax.config.Method, not {given!r}.")
    loop.settings(
        selector=given.selector, clusterer=given.clusterer, learner=given.learner, cycle=given.cycle
    )
    return given


def _by_name(name: str) -> Any:
    if name in _NAMED:
        return _NAMED[name]
    if name == "cobras":
        return _cobras()
    if "+" in name:
        selector, _, clusterer = name.rpartition("+")
        return Method(methods.own(selector), methods.own(clusterer))
    if name in methods.SELECTORS:
        return Method(selector=name)
    if name in methods.CLUSTERERS:
        return Method(clusterer=name)
    if not methods.is_own(name):
        known = dict.fromkeys([*_NAMED, "cobras", *methods.SELECTORS, *methods.CLUSTERERS])
        raise InputError(
            f"There is no method {name!r}. Give SELECTOR+CLUSTERER, FILE.py:FUNCTION, or one of"
            f" {', '.join(known)}."
        )
    return methods.own(name)


def _cobras() -> Standalone:
    if not importlib.util.find_spec("cobras_ts"):
        raise InputError("COBRAS is not installed. Run: pip install --no-deps cobras-ts")
    if not _ADAPTERS.is_file():
        raise InputError(
            "COBRAS's adapter comes with a clone of ccjax, not with the wheel. Name it as"
            " CLONE/third_party/clusterers.py:cobras_within"
        )
    return methods.own(f"{_ADAPTERS}:cobras_within")
