"""Persists targets across restarts and power failures, with few writes to the SD card."""

import logging
import operator
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.daemon.frame_loop import FrameLoop
from edgetrack.daemon.rate_limiter import RateLimiter
from edgetrack.multitarget.target import Target
from edgetrack.protocol.commands import LoadCommand
from edgetrack.protocol.limits import MAX_TARGET_BYTES

log = logging.getLogger(__name__)

# The random token keeps a new target from overwriting a file that could not be loaded.
FILE_NAME = re.compile(r"(?P<id>\d{1,16})-[0-9a-f]{6}-?(?P<name>.*)\.target")
INITIAL_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS = 10.0, 3600.0
NEW_TARGET_BURST, NEW_TARGET_INTERVAL_SECONDS = 20, 300.0  # for a client that selects constantly
CHECK_SECONDS = 0.25

Executor = Callable[[Callable[[], Any]], Any]


@dataclass
class StoredTarget:
    """A target's file. The interval between writes grows as the model converges."""

    path: Path
    name: str | None
    tracked_frame_count: int = -1  # at the last successful write
    due_time: float = 0.0
    interval: float = INITIAL_INTERVAL_SECONDS


class TargetStore:
    """One file for each target that a user selected, in the format of `edgetrack save`."""

    def __init__(
        self, directory: Path, loop: FrameLoop, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.error = ""  # why a current target is not saved
        self._directory, self._loop, self._clock = directory, loop, clock
        self._stored: dict[Target, StoredTarget] = {}
        self._errors: dict[Target, str] = {}
        self._rate_limiter = RateLimiter(1 / NEW_TARGET_INTERVAL_SECONDS, NEW_TARGET_BURST)

    def restore_targets(self) -> list[str]:
        """Load the targets before the loop runs. Return a warning for each file that is skipped."""
        warnings = []
        for temporary_path in self._directory.glob(".*.target.*.part"):
            with suppress(OSError):
                temporary_path.unlink()
        for path in sorted(self._directory.glob("*.target")):
            try:
                target = self._load_target(path)
                due_time = self._clock() + INITIAL_INTERVAL_SECONDS
                self._stored[target] = StoredTarget(path, target.name, 0, due_time)
                log.info("searching for the target in %s", path)
            except (ValueError, OSError) as error:
                warnings.append(f"skipping {path}: {error}")
                log.warning("%s", warnings[-1])
        return warnings

    def run(self, stop_event: threading.Event) -> None:
        """`stop_event` must be set only after the frame loop has stopped."""
        while not stop_event.wait(CHECK_SECONDS):
            if self._stored or self._loop.get_snapshot().message.targets:
                with suppress(CancelledError):
                    self.save_due_targets(self._loop.commands.call)
        self.save_due_targets(is_final=True)

    def save_due_targets(self, execute: Executor = operator.call, is_final: bool = False) -> None:
        """`execute` runs a function on the thread that owns the targets."""
        targets: dict[Target, tuple[str | None, int]] = execute(self._list_targets)
        due_targets = [t for t, (_, count) in targets.items() if self._is_due(t, count, is_final)]
        has_new_target = any(target not in self._stored for target in due_targets)
        # While a new target is rate-limited, the file of the one that it replaced stays.
        if has_new_target and not is_final and not self._rate_limiter.try_acquire(self._clock()):
            return
        self._reuse_files(due_targets)
        for target in [*(self._stored.keys() - targets.keys()), *targets]:
            try:
                if target not in targets:
                    self._stored[target].path.unlink(missing_ok=True)
                    del self._stored[target]
                elif target in due_targets:
                    self._write_target(target, *targets[target], execute)
                elif not self._rename_file(target, targets[target][0]):
                    continue
                self._errors.pop(target, None)
            except (ValueError, OSError) as error:
                if not self._errors:
                    log.warning("targets may not survive a restart: %s", error)
                self._errors[target] = str(error)
        self.error = next(iter(self._errors.values()), "")

    def _reuse_files(self, due_targets: list[Target]) -> None:
        """A target that was selected again keeps its file until the new one replaces it."""
        previous_targets = {target.id: target for target in self._stored}
        for target in due_targets:
            if (previous := previous_targets.get(target.id, target)) is not target:
                stored = self._stored.pop(previous)
                self._stored[target] = StoredTarget(stored.path, stored.name)
                self._errors.pop(previous, None)

    def _list_targets(self) -> dict[Target, tuple[str | None, int]]:
        targets = (target for target in self._loop.multi_tracker if not target.acquisition)
        return {target: (target.name, target.tracked_frame_count) for target in targets}

    def _load_target(self, path: Path) -> Target:
        if not (match := FILE_NAME.fullmatch(path.name)):
            raise ValueError("the daemon did not create this file name; use `edgetrack load`")
        id, targets = int(match["id"]), self._loop.multi_tracker.targets
        if id in targets:
            raise ValueError(f"another file has the id {id}")
        command = LoadCommand(id=id, name=unquote(match["name"]) or None)
        self._loop.execute_command(command, read_bytes_limited(path, MAX_TARGET_BYTES))
        return targets[id]

    def _is_due(self, target: Target, tracked_frame_count: int, is_final: bool) -> bool:
        if not (stored := self._stored.get(target)):
            return True
        has_changed = tracked_frame_count > stored.tracked_frame_count
        return has_changed and (is_final or self._clock() >= stored.due_time)

    def _write_target(
        self, target: Target, name: str | None, tracked_frame_count: int, execute: Executor
    ) -> None:
        stored = self._stored.setdefault(target, StoredTarget(self._make_path(target, name), name))
        self._rename_file(target, name)
        stored.due_time = self._clock() + stored.interval
        write_atomically(stored.path, execute(target.tracker.to_bytes))
        stored.interval = min(4 * stored.interval, MAX_INTERVAL_SECONDS)
        stored.tracked_frame_count = tracked_frame_count

    def _rename_file(self, target: Target, name: str | None) -> bool:
        """Return whether a file was renamed."""
        if (stored := self._stored[target]).name == name:
            return False
        path, is_written = self._make_path(target, name), stored.path.exists()
        if is_written:
            stored.path.rename(path)
        stored.path, stored.name = path, name
        return is_written

    def _make_path(self, target: Target, name: str | None) -> Path:
        parts = [str(target.id), os.urandom(3).hex(), quote(name or "", safe="")]
        return self._directory / f"{'-'.join(filter(None, parts))}.target"
