"""Applies the protocol's commands in two phases, of which only the second needs the targets."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from edgetrack.imaging.codecs import decode_image, read_jpeg_size
from edgetrack.multitarget.box_proposal import propose_box
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.frame_buffer import FrameBuffer
from edgetrack.multitarget.multi_tracker import MultiTracker
from edgetrack.multitarget.target import Target, round_box
from edgetrack.multitarget.target_set import create_target
from edgetrack.protocol.commands import (
    CameraMotionCommand,
    ClearCommand,
    DetectionsCommand,
    LoadCommand,
    RenameCommand,
    SelectCommand,
    UpdateCommand,
)
from edgetrack.protocol.messages import ClearReply, DetectionsReply, Reply, SelectReply, TargetReply
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker


class PreparedCommand(NamedTuple):
    command: UpdateCommand
    data: bytes = b""
    target: Target | None = None  # the new target of `select` or `load`
    buffered_frame: Frame | None = None  # the frame buffer's copy that `select` refers to


def prepare_command(
    command: UpdateCommand, data: bytes, config: TrackingConfig, frame_buffer: FrameBuffer
) -> PreparedCommand:
    """Do the slow work: decoding, box proposal and initialization. Any thread may call this.

    `data` is the saved target of `load`, or an encoded image that replaces the frame of `select`.
    """
    if isinstance(command, LoadCommand):
        return PreparedCommand(command, data, Target(Tracker.from_bytes(data)))
    if not isinstance(command, SelectCommand):
        return PreparedCommand(command)
    frame = frame_buffer.restore_frame(command.frame)
    if data:
        frame = replace(frame, image=decode_image(data, frame.size))
    box = propose_box(frame.image, command.point) if command.point else command.box
    assert box
    return PreparedCommand(
        structs.replace(command, box=box, point=None, frame=frame.index),
        data,
        create_target(config, frame, box),
        frame_buffer.find_nearest_frame(frame.index),
    )


def convert_select_to_load(
    command: SelectCommand, jpeg: bytes, config: TrackingConfig, frame_size: tuple[int, int]
) -> tuple[LoadCommand, bytes]:
    """A target selected on an image of unknown age may be anywhere now, like a saved one."""
    if command.frame is not None:
        raise ValueError("give either a frame or a JPEG")
    width, height = read_jpeg_size(jpeg)  # before decoding allocates that much
    if width > frame_size[0] or height > frame_size[1]:
        raise ValueError(f"the {width}x{height} JPEG is larger than the source's frames")
    image, tracker = decode_image(jpeg, frame_size), config.create_tracker()
    box = propose_box(image, command.point) if command.point else command.box
    assert box
    tracker.init(image, box)
    return LoadCommand(id=command.id, name=command.name, add=command.add), tracker.to_bytes()


def apply_command(multi_tracker: MultiTracker, prepared: PreparedCommand) -> Reply:
    match command := prepared.command:
        case SelectCommand() | LoadCommand():
            assert prepared.target
            target = prepared.target
            box, frame_index = target.result.box, target.frame_index
            replace_unnamed = command.id is None and not command.name and not command.add
            multi_tracker.insert_target(
                target, name=command.name, id=command.id, replace_unnamed=replace_unnamed
            )
            if box:
                return SelectReply(target.id, target.name, round_box(box), frame_index)
            return TargetReply(target.id, target.name)
        case RenameCommand():
            target = multi_tracker.find_target(command.id, command.name)
            multi_tracker.rename_target(target.id, command.new_name)
            return TargetReply(target.id, target.name)
        case ClearCommand():
            ids = [target.id for target in multi_tracker.find_targets(command.id, command.name)]
            multi_tracker.remove_targets(*ids)
            return ClearReply(ids)
        case DetectionsCommand(boxes=boxes, scores=scores, labels=labels, frame=frame):
            return DetectionsReply(
                multi_tracker.submit_detections(boxes, scores, labels, frame=frame)
            )
        case CameraMotionCommand():
            assert command.shift, "the control server converts a rotation to a shift"
            multi_tracker.compensate_motion(*command.shift)
            return Reply()


def execute_command(
    multi_tracker: MultiTracker, command: UpdateCommand, data: bytes = b""
) -> Reply:
    """Run both phases on the calling thread."""
    prepared = prepare_command(command, data, multi_tracker.config, multi_tracker.frame_buffer)
    return apply_command(multi_tracker, prepared)
