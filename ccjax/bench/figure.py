"""Curves with bands, in a panel for each data set."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_COLUMNS = 3
_LINES = ("-", "--", ":", "-.")


def panels(n_rows: int, n_columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((4.6 * n_columns, 3.6 * n_rows), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False).ravel().tolist()


def band(axes: Axes, questions: np.ndarray, values: np.ndarray, **style: Any) -> None:
    """The mean of (seeds, questions) values, over a band from the worst seed to the best."""
    (line,) = axes.plot(questions, values.mean(axis=0), marker="o" * (len(questions) == 1), **style)
    low, high = values.min(axis=0), values.max(axis=0)
    axes.fill_between(questions, low, high, color=line.get_color(), alpha=0.12, linewidth=0)


def draw(results: pd.DataFrame, measure: str = "ari") -> Figure:
    """A measure against questions, from what `compare` returns."""
    sets = list(results.groupby("data", sort=False))
    n_columns = min(len(sets), _MOST_COLUMNS)
    figure, places = panels(-(-len(sets) // n_columns), n_columns)
    for axes, (title, rows) in zip(places, sets, strict=False):
        for index, (_, runs) in enumerate(rows.groupby("method", sort=False)):
            curves = runs.pivot(index="seed", columns="questions", values=measure)
            style = {"color": f"C{index}", "linestyle": _LINES[index // 10 % len(_LINES)]}
            band(axes, curves.columns.to_numpy(), curves.to_numpy(), **style)
        axes.set_title(title, parse_math=False)
        axes.set(xlabel="questions", ylabel="ARI" if measure == "ari" else measure)
        axes.grid(alpha=0.3)
    for axes in places[len(sets) :]:
        axes.remove()
    names = [name.replace("$", r"\$") for name in results["method"].unique()]
    figure.legend(
        places[0].lines, names, loc="outside upper center", ncols=2 * n_columns, frameon=False
    )
    return figure
