"""Screens, class labels and junk, through both faces of the loop."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from ccjax import ActiveClusterer, InputError, Session
from ccjax.state import Question

X, KINDS = make_blobs(120, 6, centers=3, random_state=0)
OF_KIND = [np.flatnonzero(kind == KINDS).tolist() for kind in range(3)]


@pytest.fixture(params=[ActiveClusterer, Session])
def sorter(request):
    return request.param(X)


def named(sorter):
    return [sorter.names().get(label) for label in sorter.labels().tolist()]


def test_labels_name_and_part_their_clusters_one_undo_each(sorter):
    for name, items in zip(["cat", "dog", 7], OF_KIND, strict=True):
        sorter.tell_label(items[0], name)
    sorter.tell_label(OF_KIND[0][1], " CAT ")
    assert named(sorter) == [["cat", "dog", "7"][kind] for kind in KINDS]
    sorter.tell_label(OF_KIND[0][2], "dog")
    assert named(sorter)[OF_KIND[0][2]] == "dog"
    for _ in range(3):
        sorter.undo()
    assert sorted(sorter.names().values()) == ["cat", "dog"]


def test_a_second_label_for_an_item_replaces_the_first(sorter):
    for name, items in zip("abc", OF_KIND, strict=True):
        for item in items[:4]:
            sorter.tell_label(item, name)
    for item in (OF_KIND[0][0], OF_KIND[0][3]):
        sorter.tell_label(item, "b")
        assert named(sorter)[item] == "b"
    assert [named(sorter)[item] for item in OF_KIND[0][1:3]] == ["a", "a"]


def test_junk_is_of_no_kind_and_its_group_stays_together(sorter):
    junk, *rest = OF_KIND[0][:3]
    sorter.tell_many([(junk, other, True) for other in [*rest, OF_KIND[1][0]]])
    sorter.tell_label(junk, None)
    labels = sorter.labels()
    assert labels[junk] == -1 and labels[rest[0]] == labels[OF_KIND[1][0]] >= 0
    for _ in range(20):
        i, j = sorter.ask()
        assert junk not in (i, j)
        sorter.tell(i, j, KINDS[i] == KINDS[j])
    sorter.tell(junk, OF_KIND[0][5], True)
    assert sorter.labels()[junk] == sorter.labels()[OF_KIND[0][5]] >= 0


def test_a_selector_may_ask_in_all_forms_and_nothing_is_asked_twice():
    def selector(state, most_others=None):
        yield Question(0, ())
        yield Question(1, tuple(range(9)))

    clusterer = ActiveClusterer(X, selector=selector)
    assert (clusterer.ask(), clusterer.ask_many(3)) == ((1, 0), (0, []))
    clusterer.tell_label(0, "")
    assert clusterer.ask_many(3) == (1, [0, 2, 3])
    clusterer.tell_many([(1, 0, None), (1, 2, True)])
    assert clusterer.ask_many(3) == (1, [3, 4, 5])
    with pytest.raises(InputError, match="most"):
        clusterer.ask_many(0)


def test_a_name_stays_with_most_of_what_was_shown():
    with Session(X) as session:
        cluster = int(session.labels()[OF_KIND[0][0]])
        shown = session.overview().typical(cluster)[:5].tolist()
        session.name(cluster, "mine")
        for item in shown[:2]:
            session.tell(item, OF_KIND[1][0], True)
        assert [named(session)[item] for item in shown[2:]] == ["mine"] * 3
