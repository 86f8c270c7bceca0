import numpy as np

from ccjax.models.default import merging

LOGITS = np.array([[0, 5, 1, 0], [5, 0, 0, 2], [1, 0, 0, 0], [0, 2, 0, 0]], float)
NONE = np.zeros((4, 4))


def refused(a, b, times=1):
    refusals = NONE.copy()
    refusals[a, b] = refusals[b, a] = times
    return refusals


def test_a_refusal_passes_the_due_merge_on_to_the_next_pair():
    before = merging.merge_chances(LOGITS, NONE, 0.001, 1, 0)
    after = merging.merge_chances(LOGITS, refused(0, 1), 0.001, 1, 0)
    assert (before.argmax(), after.argmax()) == (1, 7)
    np.testing.assert_allclose(before.sum(), after.sum(), rtol=1e-2)


def test_a_refusal_is_doubted_more_when_answers_are_often_wrong():
    careful, careless = (merging.merge_chances(LOGITS, refused(0, 1), e, 1, 0) for e in (1e-3, 0.1))
    assert careless[0, 1] > 5 * careful[0, 1]


def test_without_a_count_accepted_merges_encourage_and_refused_ones_discourage():
    def chance(refusals, n_merged):
        return merging.merge_chances(LOGITS, refusals, 0.01, None, n_merged)[0, 2]

    assert chance(refused(0, 1), 0) < chance(refused(0, 1), 2)
    assert chance(refused(0, 1), 0) < chance(NONE, 0)


def test_fusing_reaches_the_count_but_never_joins_rivals():
    chances, sizes = 0.9 * (LOGITS > 0), np.array([10, 10, 5, 5])
    joined = merging.fuse(chances, refused(0, 1) > 0, sizes, 2)
    assert joined[0] == joined[2] != joined[1] == joined[3]
    assert len(set(merging.fuse(chances, refused(0, 1) > 0, sizes, 1))) == 2
    assert len(set(merging.fuse(chances / 2, NONE > 0, sizes, None))) == 4
