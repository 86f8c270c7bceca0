"""The report's pictures: the quality curve, t-SNE maps and thumbnails."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from ccjax.base.errors import InputError
from ccjax.data import Collection, stills
from ccjax.metrics import Scores

_THUMBNAIL_SIDE = 112


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def quality_curve(curve: Mapping[int, Scores]) -> str:
    """An image URL of the scores against the number of questions."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    for field, name in {"ari": "Adjusted Rand", "purity": "Purity", "nmi": "NMI"}.items():
        values = [getattr(scores, field) for scores in curve.values()]
        axes.plot(list(curve), values, marker="o", markersize=3, label=name)
    axes.set(xlabel="Questions", ylabel="Agreement with the true classes")
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return _data_url(svg.getvalue(), "svg+xml")


def tsne(features: np.ndarray) -> np.ndarray:
    """(m, 2) places in the unit square for the (m, d) features of a sample of items."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    points = features - features.mean(axis=0, dtype=np.float64)
    if not points.any():
        return np.full((len(points), 2), 0.5)
    points /= np.abs(points).max()
    points = PCA(min(50, *points.shape), random_state=0).fit_transform(points)
    points = np.pad(points, [(0, 0), (0, 1)])  # A map needs two columns.
    if len(points) >= 10:
        perplexity = min(30, (len(points) - 1) / 3)
        model = TSNE(perplexity=perplexity, max_iter=500, angle=0.7, random_state=0)
        # Its threads meet at every step, which takes minutes when another job has the cores.
        with threadpool_limits(1):
            points = model.fit_transform(points)
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    return 0.5 + (points[:, :2] - (low + high) / 2) / (high - low).max()


def thumbnail(collection: Collection, item: int) -> str | None:
    """An image URL of an item, if it has a picture that can be read."""
    if not stills.exists(collection, item):
        return None
    try:
        image = stills.still(collection, item, _THUMBNAIL_SIDE)
    except InputError:
        return None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    kind = "png" if max(image.size) <= 32 else "jpeg"  # JPEG would blur a few big pixels.
    content = io.BytesIO()
    image.save(content, kind)
    return _data_url(content.getvalue(), kind)
