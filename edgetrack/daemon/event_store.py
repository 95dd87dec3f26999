"""Persists the event log as JSON Lines, on a thread for which the frame loop never waits.

The first line is a Header. Each other line is an Event or a Position, in the order of writing.
"""

import logging
import math
import os
import select
import time
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.daemon.event_log import EventLog, EventLogState
from edgetrack.daemon.state_files import back_up_file
from edgetrack.daemon.wakeup import Wakeup
from edgetrack.protocol.limits import MAX_EVENT_COUNT
from edgetrack.protocol.messages import Event

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 16 << 20  # above the maximum that compaction allows
MAX_LINE_COUNT = 2 * MAX_EVENT_COUNT  # beyond it, the file is compacted
SYNC_SECONDS = 1.0  # a write survives SIGKILL at once, and a power failure after this time
RETRY_SECONDS = 5.0


class Header(Struct):
    version: Literal[1]
    unpaired_events: list[Event]


class Position(Struct):
    consumer: str
    number: int


class EventStore:
    def __init__(self, path: Path) -> None:
        self.error = ""  # why the file is outdated
        self.warnings: list[str] = []
        self._path = path
        self._line_count: int | None = None  # None if the file cannot be appended to
        self._needs_backup = False
        state = self._read_file()
        self.event_log = EventLog(state)
        self._written_number, self._written_positions = self.event_log.offset, state.positions

    def run(self, stop: Wakeup) -> None:
        """`stop` must be set only after the last event has been added."""
        due_time = math.inf  # of the next sync or retry
        with closing(Wakeup()) as change:
            self.event_log.on_change = change.set
            readable = [change]
            while True:
                change.clear()
                is_due = stop in readable or time.monotonic() >= due_time
                if is_due or not self.error:
                    has_written = self.write_changes(sync=is_due)
                    if self.error:
                        due_time = time.monotonic() + RETRY_SECONDS
                    elif is_due:
                        due_time = math.inf
                    elif has_written:
                        due_time = min(due_time, time.monotonic() + SYNC_SECONDS)
                if stop in readable:
                    return
                timeout = None if due_time == math.inf else max(due_time - time.monotonic(), 0)
                readable = select.select([change, stop], [], [], timeout)[0]

    def write_changes(self, sync: bool = False) -> bool:
        """Return whether there were any."""
        state = self.event_log.get_state(self._written_number)
        positions = state.positions.items()
        new_positions = [
            Position(k, v) for k, v in positions if self._written_positions.get(k) != v
        ]
        records = [*state.events, *new_positions]
        if not records and not self.error and (not sync or self._line_count is None):
            return False
        line_count, self._line_count = self._line_count, None
        try:
            if line_count is None or line_count >= MAX_LINE_COUNT or not self._path.exists():
                state, line_count = self._compact_file()
            else:
                self._append_records(records, sync)
                line_count += len(records)
        except OSError as error:
            if not self.error:
                log.warning("events may not survive a restart: %s", error)
            self.error = str(error)
        else:
            self.error, self._line_count, self._written_positions = "", line_count, state.positions
            self._written_number = state.events[-1].number if state.events else self._written_number
        return True

    def _append_records(self, records: list[Struct], sync: bool) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(records))
            file.flush()
            if sync:
                os.fsync(file)

    def _compact_file(self) -> tuple[EventLogState, int]:
        """Return the state that was written, and its number of lines."""
        if self._needs_backup:
            back_up_file(self._path)
            self._needs_backup = False
        state = self.event_log.get_state()
        positions = [Position(*item) for item in state.positions.items()]
        records = [Header(1, state.unpaired_events), *state.events, *positions]
        write_atomically(self._path, msgspec.json.Encoder().encode_lines(records))
        return state, len(records)

    def _read_file(self) -> EventLogState:
        try:
            first_line, *lines = read_bytes_limited(self._path, MAX_FILE_BYTES).split(b"\n")
            header = msgspec.json.decode(first_line, type=Header)
        except FileNotFoundError:
            return EventLogState([], [], {})
        except (ValueError, OSError, RecursionError, msgspec.DecodeError) as error:
            self._add_warning(f"skipping {self._path}: {error}")
            return EventLogState([], [], {})
        state, skipped_count = EventLogState([], header.unpaired_events, {}), 0
        for line in filter(bytes.strip, lines[:-1]):  # the last is empty, or was cut off
            try:
                read_record(line, state)
            except (ValueError, RecursionError, msgspec.DecodeError):
                skipped_count += 1
        if skipped_count:
            self._add_warning(f"skipping {skipped_count} damaged lines of {self._path}")
        elif lines and not lines[-1]:
            self._line_count = len(lines)
        return state

    def _add_warning(self, warning: str) -> None:
        log.warning("%s", warning)
        self.warnings.append(warning)
        self._needs_backup = True


def read_record(line: bytes, state: EventLogState) -> None:
    fields = msgspec.json.decode(line, type=dict)
    if "consumer" in fields:
        position = msgspec.convert(fields, Position)
        state.positions.pop(position.consumer, None)  # the most recent consumers stay last
        state.positions[position.consumer] = position.number
    else:
        event = msgspec.convert(fields, Event)
        if event.number <= (state.events[-1].number if state.events else 0):
            raise ValueError(f"number={event.number} does not increase")
        state.events.append(event)
