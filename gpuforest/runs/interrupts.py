"""Ctrl-C while libraries are being imported."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exiting_on_ctrl_c() -> Iterator[None]:
    """Within the block, Ctrl-C ends the process at once and quietly, with the usual status.

    An exception would not do: some libraries turn it into an ImportError as they load.
    """
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
