"""A new model, and a new kind of item, each take one file and one line that registers it."""

import numpy as np
import pytest

import ccjax
import ccjax.config
from ccjax import methods
from ccjax.data import kinds
from ccjax.web import create_app
from tests import piles


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_model_sorts_resumes_and_predicts(monkeypatch):
    monkeypatch.setitem(methods.CLUSTERERS, "means", "tests.extensions.nearest_mean:NearestMean")
    config = ccjax.config.get_config()
    config.update(method="means", n_clusters=3, cycle=5)
    X = np.loadtxt(piles.rows(42), delimiter=",")
    with ccjax.Session(X[:36], "work", config) as session:
        piles.answer(session, 12)
        labels, means = session.labels(), session.overview().state.fit.parameters["means"]
    assert len({*labels}) == len({*zip(labels, np.arange(36) % 3, strict=True)}) == 3
    with ccjax.Session(X[:36], "work", config) as session:
        np.testing.assert_array_equal(session.overview().state.fit.parameters["means"], means)
        assert session.labels().tolist() == labels.tolist()
    assert ccjax.predict("work", X[36:]).labels.tolist() == labels[:6].tolist()


def test_a_new_kind_is_read_embedded_shown_and_predicted(tmp_path, monkeypatch):
    monkeypatch.setitem(kinds.KINDS, "word", "tests.extensions.words")
    words = [stem + end for end in "klmnpqrs" for stem in ("abab", "cdcd", "efef")]
    (tmp_path / "some.words").write_text(" ".join(words))
    (tmp_path / "more.words").write_text("ababz cdcdz efefz")
    with ccjax.Session("some.words", "work", n_clusters=3) as session:
        piles.answer(session, 5)
        shown = create_app(session).test_client().get("/api/state").json["question"]
        assert [shown[side]["id"] for side in "ab"] == [words[item] for item in session.ask()]
        labels = session.labels()
    assert len({*labels}) == len({*zip(labels, np.arange(24) % 3, strict=True)}) == 3
    assert ccjax.predict("work", "more.words").labels.tolist() == labels[:3].tolist()
    ccjax.export("work", "out")
    assert "abab" in (tmp_path / "out/report.html").read_text()
