"""Exits while daemon threads are in every kind of call. The status must be 0."""

import threading
import time
import uuid

import numpy as np
import tile
from common import PROGRAMS, programs, randn
from test_interrupts import ENDLESS, slow_to_compile


class Lingers:
    """Gives the threads time to ask for the GIL once Python is exiting."""

    def __del__(self, sleep=time.sleep):
        sleep(0.5)


def repeat(work):
    while True:
        work()


def exit_during(*works):
    for work in works:
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    time.lingers = Lingers()
    time.sleep(1)


if __name__ == "__main__":
    x, count, negate = randn(8), np.zeros(1, np.int32), programs().negate
    exit_during(
        lambda: negate(x),
        lambda: negate(x[:0]),
        lambda: tile.compile(f"{PROGRAMS}# {uuid.uuid4()}\n").affine(x),
        lambda: tile.compile(slow_to_compile()).slow(randn(8)),
        lambda: tile.compile(ENDLESS).spin(0, count),
        lambda: tile.compile(ENDLESS, host="interp").spin(0, count),
    )
