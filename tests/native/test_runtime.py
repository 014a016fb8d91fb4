import signal
import threading
import time

import numpy as np
import pytest
from kernels import Signals, copy_one, spin_until_cancelled

from dbscan_cli.threads import in_parallel, limit, submit


def test_ctrl_c_inside_a_kernel_stops_it_and_frees_the_pool():
    flags = np.zeros(2, np.int32)

    def interrupt_once_started():
        while not flags[0]:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    with limit(1):
        submit(int).result()  # starts the pool's one thread
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_once_started, daemon=True).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                spin_until_cancelled(5, Signals(flags))
        finally:
            signal.signal(signal.SIGINT, previous)
        assert submit(lambda: flags[1]).result(timeout=60) == 1


def test_a_kernel_may_be_called_from_the_pool():
    def copied(index):
        target = np.zeros(1)
        copy_one(1, np.arange(9.0), index, target)
        return target[0]

    with limit(1):
        assert list(in_parallel(copied, [3, 4])) == [3, 4]
