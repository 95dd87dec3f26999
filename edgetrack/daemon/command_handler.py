"""Executes commands on the control thread, leaving only short steps to the frame thread."""

from collections.abc import Callable

from edgetrack.core.array_types import Float32Array
from edgetrack.core.box import Box
from edgetrack.daemon.frame_loop import FrameLoop, LoopSnapshot
from edgetrack.daemon.jpeg_cache import JpegCache
from edgetrack.daemon.zone_store import ZoneStore
from edgetrack.imaging.codecs import encode_jpeg, encode_score_map
from edgetrack.multitarget.annotation import annotate_targets, crop_around
from edgetrack.multitarget.commands import convert_select_to_load, prepare_command
from edgetrack.protocol.commands import (
    AcknowledgeCommand,
    CameraMotionCommand,
    Command,
    DetectionsCommand,
    EventsCommand,
    SaveCommand,
    SelectCommand,
    SnapshotCommand,
    StatusCommand,
    UpdateCommand,
    ZoneCommand,
)
from edgetrack.protocol.messages import (
    AcknowledgeReply,
    EventsReply,
    Point,
    Reply,
    ScoreMapInfo,
    SnapshotReply,
    StatusReply,
    TargetReply,
)
from edgetrack.sources.source import SourceState

Response = tuple[Reply | StatusReply, list[bytes]]  # the JSON part and the binary parts


class CommandHandler:
    def __init__(
        self, loop: FrameLoop, zone_store: ZoneStore, get_status: Callable[[], StatusReply]
    ) -> None:
        self._loop, self._zone_store, self._get_status = loop, zone_store, get_status
        self._jpeg_cache = JpegCache()

    def should_defer(self, command: Command) -> bool:
        """Whether the command asks for a frame that has not arrived yet."""
        if isinstance(command, DetectionsCommand) and command.frame is not None:
            newest = self._loop.get_snapshot().message.frame  # `Server.push_frame` is ahead of it
            return newest is None or command.frame > newest
        if not isinstance(command, SnapshotCommand) or command.after is None:
            return False
        return command.after == self._loop.get_snapshot().message.frame

    def handle_command(self, command: Command, data: bytes) -> Response:
        loop = self._loop
        match command:
            case StatusCommand():
                return self._get_status(), []
            case SnapshotCommand():
                return self._encode_snapshot(command)
            case SaveCommand():
                return loop.commands.call(lambda: self._serialize_target(command))
            case EventsCommand():
                after = max(command.after, 0 if command.earlier_runs else loop.event_log.offset)
                return EventsReply(loop.run_id, loop.event_log.get_state(after).events), []
            case AcknowledgeCommand(number=number):
                if number and command.run not in (None, loop.run_id):
                    number = min(number, loop.event_log.offset)  # this run reuses later numbers
                return AcknowledgeReply(
                    loop.event_log.acknowledge_events(command.consumer, number)
                ), []
            case ZoneCommand():
                self._zone_store.set_zone(command.name, command.build_zone())
                loop.commands.call(lambda: loop.set_zones(self._zone_store.zones))
                return Reply(), []
        return self._update_targets(command, data), []

    def _update_targets(self, command: UpdateCommand, data: bytes) -> Reply:
        loop, snapshot = self._loop, self._loop.get_snapshot()
        if isinstance(command, SelectCommand) and data:
            config, size = loop.multi_tracker.config, snapshot.frame_buffer.newest.size
            command, data = convert_select_to_load(command, data, config, size)
        elif isinstance(command, SelectCommand):
            if command.frame is None and snapshot.message.source != SourceState.OK:
                raise ValueError(f"there is no frame: the source is {snapshot.message.source}")
            frame = snapshot.frame_buffer.find_nearest_frame(command.frame)
            data = self._jpeg_cache.find_larger_jpeg(frame)
        elif isinstance(command, CameraMotionCommand) and command.rotation:
            command = CameraMotionCommand(shift=self._compute_shift(command.rotation, snapshot))
        prepared = prepare_command(command, data, loop.multi_tracker.config, snapshot.frame_buffer)
        return loop.commands.call(lambda: loop.apply_command(prepared))

    def _compute_shift(self, rotation: Point, snapshot: LoopSnapshot) -> Point:
        if not (camera_model := self._loop.multi_tracker.camera_model):
            raise ValueError("rotation needs the daemon's setting fov or calibration")
        return camera_model.compute_shift(rotation, snapshot.frame_buffer.newest.size)

    def _encode_snapshot(self, command: SnapshotCommand) -> Response:
        snapshot, score_maps = (
            self._loop.commands.call(self._copy_score_maps)
            if command.maps
            else (self._loop.get_snapshot(), [])
        )
        reply = SnapshotReply(snapshot.message, [info for info, _ in score_maps])
        pngs = [encode_score_map(scores) for _, scores in score_maps]
        return reply, [self._encode_image(command, snapshot), *pngs]

    def _encode_image(self, command: SnapshotCommand, snapshot: LoopSnapshot) -> bytes:
        frame, states = snapshot.frame_buffer.newest, snapshot.message.targets
        if not command.boxes and command.id is None:
            return self._jpeg_cache.get_jpeg(frame, command.width)
        image = frame.image
        if command.boxes:
            image = annotate_targets(image, states, self._zone_store.zones)
        if command.id is not None:
            if not (box := next((state.box for state in states if state.id == command.id), None)):
                raise ValueError(f"no target with the id {command.id} is visible")
            image = crop_around(image, box)
        return encode_jpeg(image, command.width)

    # The methods below run on the frame thread.

    def _serialize_target(self, command: SaveCommand) -> Response:
        target = self._loop.multi_tracker.find_target(command.id, command.name)
        return TargetReply(target.id, target.name), [target.tracker.to_bytes()]

    def _copy_score_maps(self) -> tuple[LoopSnapshot, list[tuple[ScoreMapInfo, Float32Array]]]:
        return self._loop.get_snapshot(), [
            (ScoreMapInfo(target.id, view, Box(*map(float, region))), scores.copy())
            for target in self._loop.multi_tracker.targets.values()
            for view, (scores, region) in target.tracker.maps().items()
        ]
