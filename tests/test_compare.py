import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import ccjax
from ccjax.bench.oracle import JUNK, UNKNOWN, Oracle
from ccjax.config import Method, get_config
from tests.test_main import ccjax as program
from tests.test_main import rows

BLOBS = make_blobs(60, 8, centers=3, cluster_std=5, random_state=0)
CALLS = []
SELECTOR = "def in_order(state):\n    return ((0, i) for i in range(len(state.features)))\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    np.savez("blobs.npz", X=BLOBS[0], y=BLOBS[1])
    CALLS.clear()


def two_sides(X, oracle, budget, n_clusters, seed):
    CALLS.append((budget, n_clusters, seed))
    return np.array([i == 0 or (i <= budget and bool(oracle(0, i))) for i in range(len(X))])


def test_the_command_writes_curves_and_a_figure(capsys):
    Path("mine.py").write_text(SELECTOR)
    names = ["minmax", "labels", "random+mpckmeans", "mine.py:in_order+pckmeans"]
    flags = ["--methods", ",".join(names), "--seeds", "2", "--budget", "15", "--out", "out"]
    assert program("compare", "blobs.npz", "sklearn:iris", *flags) == 0
    table = pd.read_csv("out/results.csv")
    assert ",".join(table.columns) == "data,method,seed,questions,ari,purity,nmi"
    assert table["method"].unique().tolist() == names and len(table) == 2 * 4 * 2 * 3
    assert table["questions"].unique().tolist() == [0, 10, 15]
    assert Path("out/figure.png").read_bytes().startswith(b"\x89PNG")
    assert "Mean ARI after 15 questions" in capsys.readouterr().out


def test_it_resumes_and_runs_again_only_what_has_changed():
    def n_runs(data=BLOBS, **options):
        CALLS.clear()
        ccjax.compare([data], [two_sides], **{"seeds": 2, "budget": [5], "out": "out"} | options)
        return len(CALLS)

    assert n_runs() == 2
    first = Path("out/results.csv").read_text()
    assert n_runs() == 0 and Path("out/results.csv").read_text() == first
    next(Path("out/runs").iterdir()).write_bytes(b"PK")
    assert n_runs() == 1 and n_runs(seeds=3) == 1
    assert n_runs(error_rate=0.1) == n_runs(known_count=False) == 2
    assert n_runs((BLOBS[0] + 1, BLOBS[1])) == n_runs((BLOBS[0], BLOBS[1] % 2)) == 2


def test_a_function_whose_setting_has_changed_runs_again():
    def first_items(count):
        return lambda X, oracle, budget, n_clusters, seed: np.arange(len(X)) < count

    scores = [
        ccjax.compare(BLOBS, {"mine": first_items(count)}, seeds=1, budget=0, out="out")["nmi"][0]
        for count in (0, 30)
    ]
    assert scores[0] == 0 < scores[1]


def test_a_method_gets_shuffled_rows_and_the_count_only_if_it_is_told():
    seen = []

    def spy(state):
        seen.append((state.n_clusters, state.features))
        return [(0, 1)]

    ccjax.compare(BLOBS, Method(spy, "pckmeans"), seeds=1, budget=1)
    assert seen[0][0] == 3 and not np.allclose(seen[0][1], BLOBS[0])
    ccjax.compare(BLOBS, two_sides, seeds=[7], budget=[2], known_count=False)
    assert CALLS == [(2, None, 7)]


def test_junk_is_no_class_and_unlabelled_items_are_not_scored():
    X, y = np.c_[[0, 0.1, 9, 9.1, 5, 7]], ["a", "a", "b", "b", None, "x"]

    def measure(classes, labels, loop):
        return {"n_junk": (classes == JUNK).sum(), "n_unknown": (classes == UNKNOWN).sum()}

    table = ccjax.compare((X, y), two_sides, seeds=1, budget=0, junk="x", measure=measure)
    assert CALLS == [(0, 2, 0)] and table.iloc[0, -2:].tolist() == [1, 1]
    oracle = Oracle(np.array([0, 0, JUNK, JUNK, UNKNOWN]))
    assert [oracle(0, 1), oracle(2, 3), oracle(0, 4)] == [True, False, None]
    assert [oracle.name(item) for item in (0, 2, 4)] == ["kind 0", None, ""]


def test_a_share_of_answers_is_wrong_and_stays_wrong():
    oracle = Oracle(np.zeros(2001, int), error_rate=0.2)
    answers = [oracle(0, i) for i in range(1, 2001)]
    assert np.mean(answers) == pytest.approx(0.8, abs=0.04)
    assert answers == [oracle(i, 0) for i in range(1, 2001)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "DATA... is missing"),
        (["blobs.npz", "--methods", "nup"], "no method 'nup'"),
        (["blobs.npz", "--methods", "npu+nothing"], "no clusterer 'nothing'"),
        (["blobs.npz", "--methods", "gone.py:f"], "gone.py failed"),
        (["blobs.npz", "--methods", "npu,npu"], "more than one method"),
        (["blobs.npz", "--methods", ","], "at least one method"),
        (["blobs.npz", "--seeds", "0"], "seeds must be"),
        (["blobs.npz", "--error_rate", "5"], "share of the answers"),
        (["blobs.npz", "--k", "3", "--no_count"], "not both"),
        (["blobs.npz", "--k", "61"], "n_clusters for 60 items"),
        (["blobs.npz", "bare.npy"], "bare.npy has no true labels"),
    ],
)
def test_a_mistake_is_named_before_any_work(arguments, message, capsys):
    np.save("bare.npy", BLOBS[0])
    assert program("compare", *arguments, "--out", "out") == 1
    assert message in capsys.readouterr().err and not Path("out").exists()


def test_a_file_of_the_users_is_not_replaced():
    Path("results.csv").write_text("mine")
    with pytest.raises(ccjax.InputError, match="not as ccjax wrote it"):
        ccjax.compare(BLOBS, two_sides, out=".")
    assert Path("results.csv").read_text() == "mine" and not CALLS


def test_names_stay_text():
    ccjax.compare({"=1+1 $x^$": BLOBS}, {"_@a $^$": two_sides}, seeds=1, budget=0, out="out")
    assert rows("out/results.csv")[0]["data"] == "'=1+1 $x^$"


def test_a_method_cannot_exceed_its_budget():
    with pytest.raises(ccjax.InputError, match="more than its budget of 0"):
        ccjax.compare(BLOBS, lambda X, oracle, *_: oracle(0, 1), budget=0)


def test_a_selector_in_a_file_goes_through_a_config_run_but_no_workdir_runs_it():
    Path("mine.py").write_text(SELECTOR)
    config = get_config()
    config.selector, config.clusterer, config.n_clusters = "mine.py:in_order", "pckmeans", 3
    with ccjax.Session("blobs.npz", "work", config) as session:
        assert session.ask() == tuple(session.overview().item_of[:2])
    Path("mine.py").write_text("raise SystemExit")
    ccjax.Session.resume("work").close()


def test_cobras_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cobras_ts", None)
    with pytest.raises(ccjax.InputError, match="pip install"):
        ccjax.compare(BLOBS, "cobras")


@pytest.mark.filterwarnings("ignore")
def test_cobras_keeps_to_its_budget():
    pytest.importorskip("cobras_ts")
    scores = ccjax.compare(BLOBS, "cobras", seeds=1, budget=[0, 3, 60])["ari"]
    assert scores[0] == 0 and scores[2] > 0.6
