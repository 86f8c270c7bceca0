"""Sort a collection by answering a few same-or-different questions."""

import importlib
from typing import Any

# Names resolve on first use, so that `ccjax --help` does not wait for JAX.
_HOMES = {
    "ActiveClusterer": "ccjax.loop.active",
    "Answer": "ccjax.constraints",
    "COSC": "ccjax.estimators.spectral",
    "ConstrainedDBSCAN": "ccjax.estimators.dbscan",
    "ConstrainedKMeans": "ccjax.estimators.kmeans",
    "ConstrainedKMedoids": "ccjax.estimators.kmedoids",
    "ConstrainedSpectral": "ccjax.estimators.spectral",
    "InconsistentConstraints": "ccjax.base.errors",
    "InputError": "ccjax.base.errors",
    "SearchGaveUp": "ccjax.cluster.assign",
    "Session": "ccjax.workdir",
    "SpectralLearning": "ccjax.estimators.spectral",
    "export": "ccjax.results",
    "predict": "ccjax.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ccjax' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
