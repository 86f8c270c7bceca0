import contextlib
import http.client
import itertools
import os
import signal
import threading

import numpy as np

from ccjax.workdir.store import Store
from tests import piles
from tests.web.running import Label

N_KILLS = int(os.environ.get("CCJAX_TEST_KILLS", "5"))


def stored(workdir):
    with contextlib.closing(Store(workdir, read_only=True)) as store:
        return [answer[:3] for step in store.steps() for answer in step.answers]


def test_sigkill_loses_no_acknowledged_answer(tmp_path):
    server = Label(tmp_path, piles.write_table(tmp_path / "table.csv", piles.rows(120)))
    rng, known = np.random.default_rng(0), []
    pairs = iter(rng.permutation([*itertools.combinations(range(120), 2)]).tolist())
    for _ in range(N_KILLS):
        with server:
            killer = threading.Timer(rng.uniform(0, 0.25), server.process.kill)
            with contextlib.suppress(OSError, http.client.HTTPException):
                for i, j in pairs:
                    told = (i, j, i % 3 == j % 3)
                    server.call("answer", dict(zip(("a", "b", "same"), told, strict=True)))
                    known.append(told)
                    if not killer.ident:
                        killer.start()
            server.process.join(30)
            assert server.process.exitcode == -signal.SIGKILL
        # The answer that was under way may have been stored without being acknowledged.
        assert stored(server.workdir) in (known, [*known, told])
        known = stored(server.workdir)
    print(f"{len(known)} answers over {N_KILLS} kills")
    assert len(known) >= N_KILLS


def test_ctrl_c_ends_normally(tmp_path):
    with Label(tmp_path, piles.write_table(tmp_path / "table.csv")) as server:
        server.call("answer", {"a": 0, "b": 1, "same": False})
        server.process.terminate()
        server.process.join(60)
        assert server.process.exitcode == 0
    assert stored(server.workdir) == [(0, 1, False)]
