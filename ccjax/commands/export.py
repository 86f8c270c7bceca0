"""`ccjax export`: a workdir's labels, answers and report as files."""

from pathlib import Path

from ml_collections import ConfigDict

from ccjax.report.export import FILES, export


def run(config: ConfigDict, workdir: Path, out: Path, links: bool) -> None:
    """Exports under the settings that the workdir was last used with."""
    del config
    export(workdir, out, links=links)
    print(f"Wrote {', '.join(FILES)}{' and the links' if links else ''} to {out}.")
