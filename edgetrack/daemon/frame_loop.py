"""The frame loop: get the newest frame, locate, publish, learn, and run pending commands."""

import logging
import os
import select
import threading
import time
from array import array
from collections.abc import Callable, Sequence

import msgspec
import zmq

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.daemon.command_queue import CommandQueue
from edgetrack.daemon.event_log import EventLog
from edgetrack.daemon.settings import check_frame_size
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.multitarget.commands import PreparedCommand, apply_command, prepare_command
from edgetrack.multitarget.events import EventDetector
from edgetrack.multitarget.frame_buffer import FrameBuffer
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.protocol.commands import SelectCommand, UpdateCommand
from edgetrack.protocol.limits import HEARTBEAT_SECONDS
from edgetrack.protocol.messages import STOPPED, FrameMessage, Reply
from edgetrack.protocol.zones import Zone
from edgetrack.recording.clips import ClipRecorder
from edgetrack.recording.recorder import Recorder
from edgetrack.sources.capture import CaptureThread
from edgetrack.sources.source import Frame, SourceState, SourceStatus

log = logging.getLogger(__name__)

DELIVERY_SECONDS = 0.0003
TIMING_COUNT = 300
HEALTH_CHECK_SECONDS = 0.2
ACKNOWLEDGE_TIMEOUT_SECONDS = 0.5
OK_STATUS = SourceStatus(SourceState.OK)


class LoopSnapshot(msgspec.Struct, frozen=True):
    """The frame loop's state between two frames. Any thread may read it."""

    message: FrameMessage
    source_detail: str
    frame_buffer: FrameBuffer
    catching_up_ids: tuple[int, ...]
    frame_count: int
    timings: Sequence[int]  # captured_ns and published_ns of the last frames, alternating


class FrameLoop:
    """Owns the targets. Other threads use only `get_snapshot` and `commands.call`."""

    def __init__(
        self,
        camera: str,
        capture: CaptureThread,
        multi_tracker: MultiTracker,
        publisher: zmq.Socket,
        zones: dict[str, Zone],
        event_log: EventLog,
    ) -> None:
        self.camera, self.capture, self.multi_tracker = camera, capture, multi_tracker
        self.run_id = os.urandom(3).hex()
        self.commands = CommandQueue()
        self.event_log = event_log
        self.initial_boxes: Sequence[Box] = ()
        self.recorder: Recorder | None = None
        self.clip_recorder: ClipRecorder | None = None
        self._publisher = publisher
        self._event_detector = EventDetector(
            zones, event_log.offset, event_log.get_state().unpaired_events
        )
        self._zone_revision = 0
        self._is_final = False  # whether the next message is the run's last
        self._frame: Frame | None = None
        self._frame_count = 0
        self._source_status = SourceStatus(SourceState.CONNECTING)
        self._timings = array("q")  # unlike a tuple, it is copied without reading each element
        self._is_snapshot_current = threading.Event()
        self._update_snapshot()

    def run(self, stop_event: threading.Event, check_health: Callable[[], None]) -> None:
        """Run until a video ends, `stop_event` is set, or `check_health` raises."""
        heartbeat_time = time.monotonic() + HEARTBEAT_SECONDS
        health_check_time = 0.0
        descriptors = self.capture.fileno(), self.commands.fileno()
        try:
            while not stop_event.is_set() and not self._is_final:
                timeout = max(heartbeat_time - time.monotonic(), 0)
                readable = select.select(descriptors, [], [], timeout)[0]
                if descriptors[0] in readable or time.monotonic() >= heartbeat_time:
                    heartbeat_time = time.monotonic() + HEARTBEAT_SECONDS
                    self._run_step(self.capture.get_latest_frame())
                if descriptors[1] in readable:
                    self.commands.run_pending()
                if time.monotonic() >= health_check_time:
                    health_check_time = time.monotonic() + HEALTH_CHECK_SECONDS
                    check_health()
        finally:
            self._is_snapshot_current.set()
            if not self._is_final:
                self._is_final = True
                self._update_snapshot(self._publish_message())
            self.event_log.wait_for_consumers(ACKNOWLEDGE_TIMEOUT_SECONDS)

    def get_snapshot(self) -> LoopSnapshot:
        """Return a snapshot that includes every published frame."""
        self._is_snapshot_current.wait()
        return self._snapshot

    def apply_command(self, prepared: PreparedCommand) -> Reply:
        next_id = self.multi_tracker.next_id
        reply = apply_command(self.multi_tracker, prepared)
        if self.recorder:
            self.recorder.add_command(prepared.command, self._get_content(prepared), next_id)
        self._update_snapshot()
        return reply

    def set_zones(self, zones: dict[str, Zone]) -> None:
        self._event_detector.set_zones(zones)
        self._zone_revision += 1
        self._update_snapshot()

    def execute_command(self, command: UpdateCommand, data: bytes = b"") -> Reply:
        """Prepare and apply a command on the frame thread: only for use at startup."""
        config, frame_buffer = self.multi_tracker.config, self.multi_tracker.frame_buffer
        return self.apply_command(prepare_command(command, data, config, frame_buffer))

    def _get_content(self, prepared: PreparedCommand) -> Image | bytes:
        """Return the binary part that a replay needs to initialize an identical tracker."""
        frame, frame_buffer = prepared.buffered_frame, self.multi_tracker.frame_buffer
        if prepared.data or not frame or frame is frame_buffer.find_nearest_frame(frame.index):
            return prepared.data
        return frame.image  # the buffer has evicted its full-size copy since the preparation

    def _run_step(self, frame: Frame | None) -> None:
        self._is_snapshot_current.clear()
        self._source_status = OK_STATUS if frame else self.capture.status
        self._is_final = self._source_status.state is SourceState.ENDED
        if not frame:
            self._update_snapshot(self._publish_message())
        elif self._frame:
            self._process_frame(frame)
        else:
            self._process_first_frame(frame)
            self._update_snapshot()

    def _process_frame(self, frame: Frame) -> None:
        self._frame = frame
        self.multi_tracker.locate(frame)
        message = self._publish_message()
        self._timings.extend((frame.captured_ns, message.published_ns))
        del self._timings[: -2 * TIMING_COUNT]
        published_targets = self.multi_tracker.targets.copy()
        if published_targets:
            # ZeroMQ's I/O thread and the subscriber may need this core, and have priority.
            select.select([self.capture], [], [], DELIVERY_SECONDS)
        self._learn_frame(frame, message)
        is_current = self.multi_tracker.targets == published_targets
        self._update_snapshot(message if is_current else None)

    def _process_first_frame(self, frame: Frame) -> None:
        check_frame_size(frame.size, self.initial_boxes, self.multi_tracker.camera_model)
        fov = getattr(self.capture.source, "fov", None)  # only a Pi camera has one
        if fov and not self.multi_tracker.camera_model:
            log.info("assuming the module's standard lens: fov = %.1f", fov)
            self.multi_tracker.camera_model = CameraModel.from_fov(fov)
        self._frame = frame
        self.multi_tracker.locate(frame)
        self._learn_frame(frame, self._build_message())
        for box in self.initial_boxes:
            self.execute_command(SelectCommand(box=box, add=True))
        self._publish_message()

    def _learn_frame(self, frame: Frame, message: FrameMessage) -> None:
        self._frame_count += 1
        next_id = self.multi_tracker.next_id
        self.multi_tracker.learn(frame)
        if self.recorder:
            self.recorder.add_frame(frame, message.targets, next_id)
        if self.clip_recorder:
            self.clip_recorder.add_frame(frame)

    def _publish_message(self) -> FrameMessage:
        message = self._build_message()
        self._publisher.send(msgspec.json.encode(message))
        return message

    def _update_snapshot(self, current_message: FrameMessage | None = None) -> None:
        self._snapshot = LoopSnapshot(
            current_message or self._build_message(),
            self._source_status.detail,
            self.multi_tracker.frame_buffer,
            tuple(t.id for t in self.multi_tracker.targets.values() if t.is_catching_up),
            self._frame_count,
            self._timings[:],
        )
        self._is_snapshot_current.set()
        for event in self.event_log.flush():
            if self.clip_recorder and event.source != STOPPED:
                self.clip_recorder.add_event(event)

    def _build_message(self) -> FrameMessage:
        frame, source, now = self._frame, self._source_status.state, time.monotonic()
        size = frame.size if frame and source in (SourceState.OK, SourceState.ENDED) else None
        states = self.multi_tracker.get_target_states(size)
        events = self._event_detector.detect_events(
            self.multi_tracker.targets,
            states,
            source,
            now=now,
            time=round(time.time(), 3),
            frame=frame.index if frame else None,
            is_final=self._is_final,
        )
        if events:
            self.event_log.add_events(events, now)
        return FrameMessage(
            camera=self.camera,
            run=self.run_id,
            frame=frame.index if frame else None,
            size=frame.size if frame else None,
            source=source,
            captured_ns=frame.captured_ns if frame else None,
            time=round(frame.time, 4) if frame else None,
            targets=tuple(map(self._event_detector.add_zones, states)),
            occupancy=self._event_detector.get_occupancy(),
            event_offset=self.event_log.offset,
            event_count=self._event_detector.event_count,
            events=self.event_log.get_recent_events(now, self._is_final),
            zone_revision=self._zone_revision,
            published_ns=time.monotonic_ns(),
        )
