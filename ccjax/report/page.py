"""Gathers what the report shows. Its size and cost are bounded, however many items there are."""

import colorsys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ccjax import metrics
from ccjax.base.files import replacing
from ccjax.data import Collection, kinds
from ccjax.data.compare import telling_columns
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
    items: np.ndarray | None = None,
    scored: bool = True,
    after: np.ndarray | None = None,
    names: Mapping[int, str] | None = None,
    curve: Mapping[int, metrics.Scores] | None = None,
    title: str = "Clusters",
    facts: Mapping[str, Any] | None = None,
) -> None:
    """Writes the report. True classes are shown if the collection has them, but are not needed.

    Args:
      path: The HTML file.
      collection: The items.
      labels: (n,) clusters, or -1 for no kind.
      confidence: (n,) how sure each label is, from 0 to 1.
      before: (n, d) the features that the work began with.
      items: (n,) the items that these are about; by default, all.
      scored: Whether the collection's classes are true ones.
      after: (n, e) the learned features, if there are any.
      names: What clusters are called, by number.
      curve: Scores by number of questions.
      title: The page's heading.
      facts: More lines for the summary, such as the number of answers.
    """
    numbers, sizes = np.unique(labels, return_counts=True)
    titles = {int(number): (names or {}).get(number) or f"Cluster {number}" for number in numbers}
    titles |= {-1: "Of no kind"} if -1 in titles else {}
    items, look = np.arange(len(labels)) if items is None else items, kinds.look(collection)
    true_classes = collection.classes[items] if scored and collection.classes is not None else None
    features = before if after is None else after
    known = metrics.has_class(true_classes, len(items))
    classes = np.where(known, np.asarray(true_classes, str), "") if known.any() else None

    clusters = [
        _cluster(collection, items, np.flatnonzero(labels == number), features, confidence, classes)
        | {"title": titles[number]}
        for number in np.sort(numbers[np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]])
    ]
    sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:_MOST_MAPPED])
    groups = [titles[label] for label in labels[sample]]
    legend = list(titles.values())
    by_class = classes is not None and bool(curve)
    if classes is not None and by_class:
        groups = [name or "(none)" for name in classes[sample].tolist()]
        legend = sorted(set(groups))
    colours = {kind: _colour(index) for index, kind in enumerate(legend)}
    views = {"Features": before}
    if after is not None:
        views = {"Before learning": before, "After learning": after}
    ids = [look.captions[item] for item in items[sample]]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ccjax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("report.html").render(
        title=title,
        facts={
            "Items": f"{len(labels):,}",
            "Clusters": f"{np.sum(numbers >= 0):,}",
            **(facts or {}),
        },
        scores=None if classes is None else metrics.score(classes[known], labels[known]),
        curve=figures.quality_curve(curve) if curve else None,
        maps={
            caption: _map(
                figures.tsne(view[sample]),
                ids,
                groups,
                [] if by_class else [*(names or {}).values()],
            )
            for caption, view in views.items()
        },
        n_mapped=len(sample),
        n_items=len(labels),
        colours=colours,
        by_class=by_class,
        show_legend=len(colours) <= _MOST_IN_LEGEND,
        clusters=clusters,
        n_hidden=len(numbers) - len(clusters),
        has_pictures=look.has_pictures,
        n_columns=len(look.table.header) if look.table and not look.has_pictures else 0,
        most_columns=_MOST_COLUMNS,
    )
    with replacing(Path(path)) as draft:
        draft.write_text(html, "utf-8", errors="replace")  # File names need not be valid text.


def _map(places: np.ndarray, ids: list[str], groups: list[str], named: list[str]) -> dict[str, Any]:
    """The points, and each name at the middle of its own."""
    middles = {
        name: np.median(places[np.equal(groups, name)], axis=0).tolist()
        for name in named[:_MOST_IN_LEGEND]
        if name in groups
    }
    return {"points": zip(places.tolist(), ids, groups, strict=True), "names": middles}


def _colour(index: int) -> str:
    """Steps of the golden angle keep any number of hues far apart."""
    rgb = colorsys.hls_to_rgb((0.58 + 0.382 * index) % 1, (0.42, 0.6, 0.3)[index % 3], 0.7)
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def _cluster(
    collection: Collection,
    items: np.ndarray,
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
    commonest, look = None, kinds.look(collection)
    if classes is not None and (named := classes[members][classes[members] != ""]).size:
        names, counts = np.unique(named, return_counts=True)
        commonest = {"name": names[counts.argmax()], "share": counts.max() / len(named)}

    columns = (
        telling_columns(collection, items[members], items)[:_MOST_COLUMNS] if look.table else []
    )

    def shown(at: int) -> dict[str, Any]:
        return {
            "id": look.captions[items[at]],
            "confidence": confidence[at],
            "picture": figures.thumbnail(collection, items[at]),
            "cells": np.take(look.table.row(items[at]), columns).tolist()
            if look.table and columns
            else [],
        }

    return {
        "header": [look.table.header[at] for at in columns] if look.table else [],
        "size": len(members),
        "commonest": commonest,
        "parts": {"Typical": [*map(shown, typical)], "Least sure": [*map(shown, doubtful)]},
    }
