"""`ccjax predict`: new items into a workdir's clusters."""

from pathlib import Path

from ml_collections import ConfigDict

from ccjax.base.files import refuse_overwriting
from ccjax.report.export import write_labels
from ccjax.workdir import reading


def run(config: ConfigDict, workdir: Path, out: Path) -> None:
    """Writes `id,cluster,name,confidence` for the new data, with the workdir's own encoder."""
    refuse_overwriting(out, config.data.source, *reading.inputs(workdir))
    keys = ("id_column", "header_row", "sheet", "text_encoding")
    prediction = reading.predict(workdir, config.data.source, **{k: config.data[k] for k in keys})
    write_labels(out, *prediction)
    print(f"Put {len(prediction.ids):,} items into the clusters of {workdir}: {out}")
