"""`ccjax export`: a workdir's labels, answers and report as files."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax.report.export import export


def run(config: ConfigDict, workdir: Path, out: Path, **options: Any) -> None:
    """Exports under the settings that the workdir was last used with."""
    del config
    print(f"Wrote {', '.join(export(workdir, out, **options))} to {out}.")
