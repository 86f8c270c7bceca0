import time

import numpy as np

from ccjax.encoders.batches import map_batches


def test_results_keep_their_order_when_a_later_batch_ends_first():
    def slow_start(batch):
        time.sleep(0.05 * (batch[0] == 0))
        return batch.tolist()

    assert map_batches(slow_start, np.arange(8), 3) == [[0, 1, 2], [3, 4, 5], [6, 7, 6]]
    assert map_batches(slow_start, np.arange(0), 3) == []
