"""`ccjax cluster`: clusters in one shot, under known pairs or labels."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from ccjax import data
from ccjax.base.errors import InconsistentConstraints
from ccjax.base.files import refuse_overwriting
from ccjax.cluster.assign import SearchGaveUp
from ccjax.constraints import contract
from ccjax.estimators.pairs import Pairs, feasible
from ccjax.loop import known
from ccjax.loop.core import as_cluster_count
from ccjax.report.export import write_view
from ccjax.workdir import Session, settings


def run(config: ConfigDict, out: Path, constraints: Path | None, labels: Path | None) -> None:
    """Writes `id,cluster,name,confidence` to `out`. Constraints that clash are refused."""
    refuse_overwriting(out, config.data.source, config.encoder.name, constraints, labels)
    collection = settings.read(config.data.source, config)
    codec = config.data.text_encoding
    pairs = data.read_pairs(constraints, collection.ids, codec) if constraints else []
    classes = data.read_labels(labels, collection.ids, codec) if labels else {}
    implied = [answer[:3] for answer in known.label_links(classes)]
    _refuse_clashes(collection.ids, [*pairs, *implied], config.n_clusters)
    with Session(collection, None, config) as session:
        session.add_known(pairs, classes, certain=True)
        view = session.overview()
    write_view(out, view)
    note = "" if config.n_clusters else " (an estimate; --k sets the number)"
    if config.n_clusters and len(view.clusters) < config.n_clusters:
        note = f" (they do not fall into the {config.n_clusters} of --k)"
    print(f"Put {len(collection):,} items into {len(view.clusters)} clusters{note}: {out}")


def _refuse_clashes(ids: Sequence[str], pairs: Sequence[tuple], n_clusters: int | None) -> None:
    table = np.array(pairs, int).reshape(-1, 3)
    links = Pairs(table[table[:, 2] == 1, :2], table[table[:, 2] == 0, :2])
    try:
        if n_clusters:
            as_cluster_count(n_clusters, len(ids))
            with contextlib.suppress(SearchGaveUp):  # With the features, the loop may succeed.
                feasible(len(ids), links, n_clusters)
        else:
            contract(len(ids), *links)
    except InconsistentConstraints as clash:
        by_id = re.sub(
            r"link \((\d+), (\d+)\)",
            lambda pair: f"link ({ids[int(pair[1])]}, {ids[int(pair[2])]})",
            str(clash).replace("n_clusters=", "--k "),
        )
        raise InconsistentConstraints(by_id, clash.pairs) from None
