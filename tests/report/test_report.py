import dataclasses
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from ccjax import metrics, report
from ccjax.data import Collection
from ccjax.report import figures
from tests.encoders.tiny import tinted_clips

MARKUP = '<img src=x onerror="document.title=1">$^$'


def table(features, **fields):
    ids = [f"row{i}" for i in range(len(features))]
    return Collection(ids, ids, features=features, **fields)


def written(tmp_path, collection, labels, **options):
    options.setdefault("before", collection.features)
    confidence = np.linspace(1, 0.5, len(labels))
    report.write(tmp_path / "report.html", collection, np.array(labels), confidence, **options)
    return (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_in_a_browser_it_loads_nothing_else_and_text_stays_text(tmp_path):
    clips = tinted_clips(30, n_frames=2)
    clips = dataclasses.replace(
        clips,
        ids=[MARKUP + os.fsdecode(b"\xff"), *clips.ids[1:]],
        classes=np.array(["a", MARKUP, ""])[clips.classes],
    )
    labels, features = np.arange(30) % 3, clips.frames.mean(axis=(1, 2, 3))
    curve = {count: metrics.score(clips.classes, labels) for count in (0, 50)}
    options = {"names": {1: MARKUP}, "title": MARKUP, "curve": curve}
    written(tmp_path, clips, labels, before=features, after=features**2, **options)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.inner_text("h1") == MARKUP
        assert page.locator("h3").nth(1).inner_text().startswith(MARKUP)
        assert page.locator(".maps circle").count() == 60
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 1 + 3 * 9 and min(widths) > 0


def test_without_true_classes_a_table_shows_its_typical_and_least_sure_rows(tmp_path):
    features = np.array([[50.0], [-50], *[[0]] * 6, [40], [-40], [30], [-30]])
    cells = np.array([[f"cell<{i}>"] for i in range(12)])
    html = written(tmp_path, table(features, header=["size"], cells=cells, kind="table"), [0] * 12)
    shown = [int(i) for i in re.findall(r"cell&lt;(\d+)&gt;", html)]
    assert sorted(shown[:6]) == [2, 3, 4, 5, 6, 7] and shown[6:] == [11, 10, 9]
    assert "Purity" not in html and "After learning" not in html


@pytest.mark.parametrize("features", [np.ones((1, 3)), np.eye(2), np.ones((12, 2))])
def test_tiny_and_constant_collections_have_a_map(tmp_path, features):
    html = written(tmp_path, table(features), [0] * len(features))
    assert html.count("<circle") == len(features) and '"nan"' not in html


def test_its_size_does_not_grow_with_the_collection(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "tsne", lambda features: features[:, :2])
    features = np.random.default_rng(0).random((100_000, 4))
    html = written(tmp_path, table(features), np.arange(100_000) % 300)
    assert html.count("<circle") == 1000 and len(html) < 400_000
    assert "200 smallest clusters are left out" in html
