"""The parts of the loop, by name. Each is imported when it is first chosen."""

import pkgutil
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ccjax.base.errors import InputError

SELECTORS = {
    "default": "ccjax.query.default:most_useful",
    "nearest_furthest": "ccjax.query.nearest_furthest:nearest_furthest",
    "medoids_first": "ccjax.query.nearest_furthest:medoids_first",
    "random": "ccjax.query.random:random_pairs",
    "clk": "ccjax.query.clk:within_clk_limit",
    "informative": "ccjax.query.informative:informative",
    "coherent": "ccjax.query.informative:coherent",
    "npu": "ccjax.query.npu:npu",
    "minmax": "ccjax.query.furthest_first:minmax",
    "explore_consolidate": "ccjax.query.furthest_first:explore_consolidate",
    "margin": "ccjax.query.margin:least_margin",
}

# Each is a `Model`, or a function from a state to labels.
CLUSTERERS = {
    "default": "ccjax.models.default:DefaultModel",
    "kmedoids": "ccjax.models.constrained:swapped_kmedoids",
    "kmedoids_alternate": "ccjax.models.constrained:alternating_kmedoids",
    "kmeans": "ccjax.models.constrained:cop_kmeans",
    "pckmeans": "ccjax.models.constrained:pck_means",
    "mpckmeans": "ccjax.models.constrained:mpck_means",
    "logistic": "ccjax.query.margin:logistic",
    "cosc": "ccjax.models.constrained:cosc_in_objective",
    "cosc_adjacency": "ccjax.models.constrained:cosc_in_adjacency",
    "spectral": "ccjax.models.constrained:wang_davidson",
    "spectral_learning": "ccjax.models.constrained:kamvar",
    "dbscan": "ccjax.models.constrained:density",
    "plain_kmeans": "ccjax.models.baselines:kmeans",
    "plain_spectral": "ccjax.models.baselines:spectral",
    "plain_dbscan": "ccjax.models.baselines:dbscan",
    "agglomerative": "ccjax.models.baselines:agglomerative",
    "divisive": "ccjax.models.baselines:divisive",
}

LEARNERS = {
    "triplet": "ccjax.learn.plain:TripletLearner",
    "contrastive": "ccjax.learn.plain:ContrastiveLearner",
    "centre": "ccjax.learn.plain:HeadLearner",
    "siamese": "ccjax.learn.siamese:SiameseLearner",
}


def find(part: Any, table: Mapping[str, str], kind: str) -> Any:
    """The part that `table` lists under a name, or the user's own. A class gives an instance."""
    if not callable(part) and not any(hasattr(part, name) for name in ("cluster", "train")):
        if not isinstance(part, str) or part not in table:
            raise InputError(f"There is no {kind} {part!r}. Choose from {', '.join(table)}.")
        part = pkgutil.resolve_name(table[part])
    return part() if isinstance(part, type) else part


def is_own(name: Any) -> bool:
    """Whether a name has the form FILE.py:FUNCTION."""
    return isinstance(name, str) and name.rpartition(":")[0].endswith(".py")


def own(name: Any) -> Any:
    """What FILE.py:FUNCTION names, for which the file is run. Anything else comes back as it is."""
    if not is_own(name):
        return name
    file, _, function = name.rpartition(":")
    path = Path(file).expanduser().resolve()
    module = types.ModuleType(f"ccjax_own_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # The file is the user's own code, so anything can come of it.
        raise InputError(f"The file {file} failed: {error}") from error
    if not callable(getattr(module, function, None)):
        raise InputError(f"{file} has no function {function!r}.")
    return getattr(module, function)
