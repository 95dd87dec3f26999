"""A daemon inside a program that owns the camera."""

import queue
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

from edgetrack.core.array_types import Image
from edgetrack.core.validation import parse_argument, parse_float
from edgetrack.daemon.service import open_daemon
from edgetrack.daemon.settings import SettingsError, load_settings
from edgetrack.multitarget.multi_tracker import copy_image
from edgetrack.sources.settings import DEFAULT_FPS, SourceSettings
from edgetrack.sources.source import CapturedImage
from edgetrack.tracking.tracker import validate_frame

MAX_FRAME_AGE_SECONDS = 60


class PushSource:
    name, live = "push_frame", True

    def __init__(self, fps: float) -> None:
        self.frame_interval = 1 / fps
        self.images: queue.Queue[CapturedImage | None] = queue.Queue(maxsize=2)

    def read_images(self) -> Generator[CapturedImage, None, None]:
        while image := self.images.get():
            yield image
        raise EOFError  # or the capture thread would reopen this live source, and wait forever


class Server:
    """Tracks and publishes the frames that `push_frame` supplies, as `edgetrack run` would.

    The keywords are the keys of the settings file, which override the file `config`. Of the
    source's settings only `fps` applies: the expected rate, below which the source is "stalled".
    """

    def __init__(self, *, config: str | PathLike[str] | None = None, **settings: Any) -> None:
        settings = {key: value for key, value in settings.items() if value is not None}
        if "source" in settings:
            raise SettingsError("source does not apply to Server, whose source is push_frame")
        flags = {"source": PushSource.name, **settings}
        self._settings = load_settings(Path(config) if config else None, flags)
        self._fps = self._settings.source_settings.fps
        if self._settings.source_settings != SourceSettings(fps=self._fps):
            raise SettingsError(
                "Server takes frames as they are: no source setting but fps applies"
            )
        self.publish, self.control = str(self._settings.publish), str(self._settings.control)
        self._stack: ExitStack | None = None

    def __enter__(self) -> Self:
        self._source, self._frame_count = PushSource(self._fps or DEFAULT_FPS), 0
        with ExitStack() as stack:
            daemon = stack.enter_context(open_daemon(self._settings, self._source))
            stack.callback(self._source.images.put, None)
            stop_event = threading.Event()
            executor = stack.enter_context(ThreadPoolExecutor(1, "frame loop"))
            stack.callback(stop_event.set)
            self._loop_result = executor.submit(daemon.run, stop_event)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        stack, self._stack = self._stack, None
        if stack:
            stack.close()
            if not exception_type:
                self._loop_result.result()

    def push_frame(self, image: Image, captured_ns: int | None = None) -> int:
        """Copy a uint8 BGR or gray image, and return its frame number without waiting for results.

        `captured_ns` is on the clock of `time.monotonic_ns`; by default, now. If frames arrive
        faster than they are tracked, only the newest is. Raises the error that stopped the daemon.
        """
        if not self._stack:
            raise RuntimeError("the server is not running: use `with Server(...) as server:`")
        if self._loop_result.done():
            self._loop_result.result()
        validate_frame(image)
        now = time.monotonic_ns()
        captured_ns = now if captured_ns is None else captured_ns
        age_ns = float(now) - parse_argument("captured_ns", captured_ns, parse_float)
        if not 0 <= age_ns <= MAX_FRAME_AGE_SECONDS * 1e9:
            raise ValueError(
                f"captured_ns={captured_ns} is not within {MAX_FRAME_AGE_SECONDS} s before "
                f"time.monotonic_ns()={now}"
            )
        self._source.images.put(CapturedImage(copy_image(image), int(captured_ns)))
        self._frame_count += 1
        return self._frame_count - 1
