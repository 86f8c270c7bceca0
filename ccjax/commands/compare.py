"""`ccjax compare`: several methods on several labelled data sets."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ccjax.bench.comparison import FIGURE, RESULTS, compare
from ccjax.config import method_of
from ccjax.methods import own


def run(
    config: ConfigDict,
    sources: list[str],
    out: Path,
    methods: str | None,
    seeds: int | None,
    error_rate: float | None,
    no_count: bool,
    junk: str | None,
) -> None:
    """Writes the curves and their figure to `out`, and prints where the curves end."""
    chosen: Any = [name.strip() for name in (methods or "").split(",") if name.strip()]
    if methods is None:
        method = method_of(config)
        chosen = {config.method: method._replace(selector=own(method.selector))}
    results = compare(
        sources,
        chosen,
        seeds=3 if seeds is None else seeds,
        error_rate=error_rate or 0.0,
        known_count=not no_count,
        junk=junk,
        out=out,
        config=config,
    )
    last = results[results["questions"] == config.budget]
    means = last.pivot_table("ari", "method", "data", sort=False)
    print(f"Mean ARI after {config.budget} questions:")
    print(means.rename_axis(index=None, columns=None).to_string(float_format="%.3f"))
    print(f"See {out / RESULTS} and {out / FIGURE}.")
