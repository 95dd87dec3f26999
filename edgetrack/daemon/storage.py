"""Opens what a daemon writes to disk. Tracking does not depend on any of it."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edgetrack.core.files import acquire_file_lock
from edgetrack.daemon.event_log import EventLog
from edgetrack.daemon.event_store import EventStore
from edgetrack.daemon.frame_loop import FrameLoop
from edgetrack.daemon.settings import Settings
from edgetrack.daemon.target_store import TargetStore
from edgetrack.daemon.wakeup import Worker
from edgetrack.daemon.zone_store import ZoneStore
from edgetrack.recording.clips import ClipRecorder
from edgetrack.recording.format import HeaderEntry
from edgetrack.recording.recorder import Recorder

log = logging.getLogger(__name__)


class Storage:
    """An unusable directory is skipped with a warning. One that another daemon uses is an error."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._warnings: list[str] = []
        state = settings.state_dir
        self._targets_directory = self._lock_directory(state and state / "targets", "save targets")
        self._record_directory = self._lock_directory(settings.record, "record")
        self._clips_directory = self._lock_directory(settings.clips, "write clips")
        state = state if state and os.path.isdir(state) else None  # noqa: PTH112 (Path's can raise)
        self.zone_store = ZoneStore(settings.tracking_config.zones, state and state / "zones.json")
        self._event_store = EventStore(state / "events.jsonl") if state else None
        self.event_log = self._event_store.event_log if self._event_store else EventLog()
        self.target_store: TargetStore | None = None

    def attach(self, loop: FrameLoop) -> dict[str, Worker]:
        """Restore `loop`'s targets and give it its recorders. Return the threads to start."""
        settings = self._settings
        workers: dict[str, Worker] = {}
        if self._event_store:
            workers["event store"] = self._event_store.run
        if self._record_directory:
            header = HeaderEntry(
                loop.camera, loop.run_id, settings.record_lossless, settings.tracking_config
            )
            loop.recorder = Recorder(self._record_directory, settings.record_mb, header)
            workers["recorder"] = loop.recorder.run
        if self._clips_directory:
            loop.clip_recorder = clips = ClipRecorder(
                self._clips_directory, settings.clips_mb, settings.clip_before, settings.clip_after
            )
            # Workers stop in reverse order, so the encoder receives the last clip.
            workers |= {"clip encoder": clips.encode_clips, "clip buffer": clips.buffer_frames}
        if self._targets_directory:
            self.target_store = TargetStore(self._targets_directory, loop)
            self._warnings += self.target_store.restore_targets()
            workers["target store"] = self.target_store.run
        return workers

    def get_warnings(self) -> tuple[str, ...]:
        warnings = self._warnings + self.zone_store.warnings
        if store := self._event_store:
            warnings += store.warnings + [f"events are not stored: {store.error}"] * bool(
                store.error
            )
        return tuple(warnings)

    def _lock_directory(self, directory: Path | None, purpose: str) -> Path | None:
        if not directory:
            return None
        try:
            directory.mkdir(parents=True, exist_ok=True)
            os.scandir(directory).close()
        except OSError as error:
            self._warnings.append(f"cannot {purpose} in {directory}: {error.strerror}")
            log.warning("%s; continuing without it", self._warnings[-1])
            return None
        lock = acquire_file_lock(directory, f"{purpose} in {directory}", is_directory=True)
        self._stack.enter_context(lock)
        return directory


@contextmanager
def open_storage(settings: Settings) -> Iterator[Storage]:
    with ExitStack() as stack:
        yield Storage(settings, stack)
