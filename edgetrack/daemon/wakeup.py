"""Lets a thread wait for another thread and for sockets at once, without polling."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress


class Wakeup(threading.Event):
    """An event whose descriptor is readable while it is set."""

    def __init__(self) -> None:
        super().__init__()
        self._descriptor = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._lock = threading.Lock()

    def fileno(self) -> int:
        return self._descriptor

    def set(self) -> None:
        with self._lock:
            super().set()
            if self._descriptor >= 0:
                os.eventfd_write(self._descriptor, 1)

    def clear(self) -> None:
        with self._lock, suppress(BlockingIOError):
            super().clear()
            os.eventfd_read(self._descriptor)

    def close(self) -> None:
        with self._lock:
            os.close(self._descriptor)
            self._descriptor = -1


Worker = Callable[[Wakeup], None]  # a thread's function, which runs until its argument is set
