"""Sort a collection by answering a few same-or-different questions."""

import importlib
from typing import Any

from ccjax.base.lazy import submodule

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
    "compare": "ccjax.bench.comparison",
    "export": "ccjax.report.export",
    "predict": "ccjax.workdir.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    return submodule(__name__, name)


def __dir__() -> list[str]:
    return __all__
