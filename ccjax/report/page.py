"""Gathers what the report shows. Its size and cost are bounded, however many items there are."""

import colorsys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ccjax import metrics
from ccjax.base.files import replacing
from ccjax.data import Collection, stills
from ccjax.geometry.distances import normalise
from ccjax.report import figures

_MOST_MAPPED = 1000
_MOST_CLUSTERS = 100
_MOST_IN_LEGEND = 30
_MOST_COLUMNS = 8
_MOST_CANDIDATES = 2000
_N_TYPICAL, _N_DOUBTFUL = 6, 3


def write(
    path: str | Path,
    collection: Collection,
    labels: np.ndarray,
    confidence: np.ndarray,
    *,
    before: np.ndarray,
    after: np.ndarray | None = None,
    names: Mapping[int, str] | None = None,
    curve: Mapping[int, metrics.Scores] | None = None,
    title: str = "Clusters",
    facts: Mapping[str, Any] | None = None,
) -> None:
    """Writes the report. True classes are shown if the collection has them, but are not needed.

    Args:
      path: The HTML file.
      collection: The n items.
      labels: (n,) their clusters.
      confidence: (n,) how sure each label is, from 0 to 1.
      before: (n, d) the features that the work began with.
      after: (n, e) the learned features, if there are any.
      names: What clusters are called, by number.
      curve: Scores by number of questions.
      title: The page's heading.
      facts: More lines for the summary, such as the number of answers.
    """
    numbers, sizes = np.unique(labels, return_counts=True)
    titles = {int(number): (names or {}).get(number) or f"Cluster {number}" for number in numbers}
    features = before if after is None else after
    known = metrics.has_class(collection.classes, len(collection))
    classes = np.where(known, np.asarray(collection.classes, str), "") if known.any() else None

    clusters = [
        _cluster(collection, np.flatnonzero(labels == number), features, confidence, classes)
        | {"title": titles[number]}
        for number in np.sort(numbers[np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]])
    ]
    sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:_MOST_MAPPED])
    kinds = [titles[label] for label in labels[sample]]
    legend = list(titles.values())
    if classes is not None:
        kinds = [name or "(none)" for name in classes[sample].tolist()]
        legend = sorted(set(kinds))
    colours = {kind: _colour(index) for index, kind in enumerate(legend)}
    views = {"Features": before}
    if after is not None:
        views = {"Before learning": before, "After learning": after}
    ids = [collection.ids[item] for item in sample]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ccjax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("report.html").render(
        title=title,
        facts={"Items": f"{len(labels):,}", "Clusters": f"{len(numbers):,}", **(facts or {})},
        scores=None if classes is None else metrics.score(classes[known], labels[known]),
        curve=figures.quality_curve(curve) if curve else None,
        maps={
            caption: zip(figures.tsne(view[sample]).tolist(), ids, kinds, strict=True)
            for caption, view in views.items()
        },
        n_mapped=len(sample),
        n_items=len(labels),
        colours=colours,
        show_legend=len(colours) <= _MOST_IN_LEGEND,
        clusters=clusters,
        n_hidden=len(numbers) - len(clusters),
        has_pictures=stills.any_exist(collection),
        header=(collection.header or [])[:_MOST_COLUMNS],
    )
    with replacing(Path(path)) as draft:
        draft.write_text(html, "utf-8", errors="replace")  # File names need not be valid text.


def _colour(index: int) -> str:
    """Steps of the golden angle keep any number of hues far apart."""
    rgb = colorsys.hls_to_rgb((0.58 + 0.382 * index) % 1, (0.42, 0.6, 0.3)[index % 3], 0.7)
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def _cluster(
    collection: Collection,
    members: np.ndarray,
    features: np.ndarray,
    confidence: np.ndarray,
    classes: np.ndarray | None,
) -> dict[str, Any]:
    """A cluster's members nearest to its mean, its least sure ones, and its commonest class."""
    candidates = members[:: -(-len(members) // _MOST_CANDIDATES)]
    offsets = normalise(features[candidates])[0]
    typical = candidates[np.argsort(np.linalg.norm(offsets, axis=1))[:_N_TYPICAL]]
    others = np.setdiff1d(members, typical)
    doubtful = others[np.argsort(confidence[others], kind="stable")[:_N_DOUBTFUL]]
    commonest = None
    if classes is not None and (named := classes[members][classes[members] != ""]).size:
        kinds, counts = np.unique(named, return_counts=True)
        commonest = {"name": kinds[counts.argmax()], "share": counts.max() / len(named)}

    def shown(item: int) -> dict[str, Any]:
        return {
            "id": collection.ids[item],
            "confidence": confidence[item],
            "picture": figures.thumbnail(collection, item),
            "cells": [] if collection.cells is None else collection.cells[item, :_MOST_COLUMNS],
        }

    return {
        "size": len(members),
        "commonest": commonest,
        "parts": {"Typical": [*map(shown, typical)], "Least sure": [*map(shown, doubtful)]},
    }
