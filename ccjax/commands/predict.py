"""`ccjax predict`: new items into a workdir's clusters."""

from pathlib import Path

from ml_collections import ConfigDict

from ccjax import results


def run(config: ConfigDict, workdir: Path, out: Path) -> None:
    """Writes `id,cluster,name,confidence` for the new data, with the workdir's own encoder."""
    results.refuse_overwriting(out, config.data.source, workdir / "work.db")
    prediction = results.predict(workdir, config.data.source, id_column=config.data.id_column)
    results.write_labels(out, *prediction)
    print(f"Put {len(prediction.ids):,} items into the clusters of {workdir}: {out}")
