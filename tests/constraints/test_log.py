import numpy as np
import pytest

from ccjax.constraints import Answer, Log, Name, Step
from ccjax.constraints.answers import DOUBTED

N = 12


def random_step(rng, log):
    i, j = rng.choice(N + 1, 2, replace=False).tolist()
    same, purpose = rng.choice([True, False, None]), rng.choice(["", "merge", DOUBTED])
    answers = (Answer(i, j, same, rng.random() < 0.2, rng.random(), str(purpose)),)
    names = (Name(i, -1, str(rng.choice(["", "a", "b"]))),) if rng.random() < 0.2 else ()
    withdrawn = [entry.number for entry in log.entries if rng.random() < 0.01]
    return Step(str(rng.choice(["answer", "known"])), "", answers, withdrawn, names)


@pytest.mark.parametrize("seed", range(5))
def test_a_log_that_grows_step_by_step_is_the_one_made_at_once(seed):
    rng, log = np.random.default_rng(seed), Log(N, 3)
    for _ in range(40):
        log = log.plus(random_step(rng, log))
        whole = Log(N, 3, log.steps, log.counters)
        for name in ("entries", "answers", "set_aside", "names", "labelled", "carriers", "junk"):
            assert getattr(log, name) == getattr(whole, name)
        assert log.constraints.groups == whole.constraints.groups
        np.testing.assert_equal(
            (*log.table, *log.labelled_items), (*whole.table, *whole.labelled_items)
        )
