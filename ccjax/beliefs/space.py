"""The similarities between representative items."""

from typing import NamedTuple

import jax
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from ccjax.geometry import similarity
from ccjax.geometry.distances import nearest, normalise
from ccjax.geometry.padding import capacity, pad

_MOST_REPRESENTATIVES = 3072


class Space(NamedTuple):
    items: np.ndarray
    home: np.ndarray
    kernel: jax.Array
    factor: np.ndarray
    seeds: list[int]


def start(features: np.ndarray, original: np.ndarray, n_clusters: int | None, seed: int) -> Space:
    items = np.random.default_rng(seed).permutation(np.unique(original))[:_MOST_REPRESENTATIVES]
    k = min(n_clusters or max(round(0.35 * len(items) ** 0.5), 2), len(items))
    space = build(features, items, k)
    embedding = space.factor[:, : k + 5]
    embedding = embedding / np.linalg.norm(embedding, axis=1, keepdims=True)
    with threadpool_limits(1):
        members = np.eye(k)[KMeans(k, n_init=5, random_state=seed).fit_predict(embedding)]
    typical = np.where(members > 0, space.factor @ (space.factor.T @ members), -1).argmax(axis=0)
    return space._replace(seeds=items[typical].tolist())


def build(features: np.ndarray, items: np.ndarray, k: int) -> Space:
    points = normalise(features)[0]
    size = -(-len(items) // 256) * 256
    kernel = similarity.kernel(pad(points[items], size), np.arange(size) < len(items))
    factor = similarity.leading_factor(jax.random.key(0), kernel, min(capacity(k + 25, 64), size))
    home = np.array(nearest(points, points[items], 1)[1])[:, 0]
    home[items] = np.arange(len(items))
    return Space(items, home, kernel, np.asarray(factor)[: len(items)], [])
