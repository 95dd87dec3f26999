"""The commands that clients send, and their parser."""

import json
import re
from itertools import accumulate
from typing import Annotated, get_args

import msgspec
from msgspec import Meta, Struct

from edgetrack.core.box import Box
from edgetrack.core.validation import (
    MAX_COORDINATE,
    MAX_INDEX,
    format_redacted,
    parse_argument,
    parse_name,
    parse_optional_name,
    suggest_closest_match,
)
from edgetrack.protocol.detections import parse_detections
from edgetrack.protocol.limits import MAX_COMMAND_BYTES, VERSION, check_target_size
from edgetrack.protocol.zones import Zone, parse_zone

MAX_NESTING_DEPTH = 3
JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?')

Count = Annotated[int, Meta(ge=0, le=MAX_INDEX)]
Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Angle = Annotated[float, Meta(ge=-45, le=45)]


class BaseCommand(Struct, tag_field="command", omit_defaults=True, forbid_unknown_fields=True):
    v: Annotated[int, Meta(ge=VERSION, le=VERSION)] = VERSION


class TargetCommand(BaseCommand):
    id: Count | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        self.name = parse_argument("name", self.name, parse_optional_name)


class SelectCommand(TargetCommand, tag="select"):
    box: Box | None = None
    point: tuple[Coordinate, Coordinate] | None = None
    frame: Count | None = None
    add: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.box is None) == (self.point is None):
            raise ValueError("give either a box or a point")
        self.box = self.box and Box.from_values(self.box)


class LoadCommand(TargetCommand, tag="load"):
    add: bool = False


class ClearCommand(TargetCommand, tag="clear"):
    pass


class SaveCommand(TargetCommand, tag="save"):
    pass


class RenameCommand(TargetCommand, tag="rename"):
    new_name: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.new_name = parse_argument("new_name", self.new_name, parse_optional_name)


class CameraMotionCommand(BaseCommand, tag="camera_motion"):
    shift: tuple[Coordinate, Coordinate] | None = None
    rotation: tuple[Angle, Angle] | None = None

    def __post_init__(self) -> None:
        if (self.shift is None) == (self.rotation is None):
            raise ValueError("give either a shift or a rotation")


class DetectionsCommand(BaseCommand, tag="detections", kw_only=True):
    boxes: tuple[Box, ...]
    scores: tuple[float, ...] | None = None
    labels: tuple[str | int | None, ...] | None = None
    frame: Count | None = None

    def __post_init__(self) -> None:
        parse_detections(self.boxes, self.scores, self.labels)


class ZoneCommand(BaseCommand, tag="zone", kw_only=True):
    name: str
    polygon: tuple[tuple[Coordinate, Coordinate], ...] | None = None
    dwell: float = 0
    cooldown: float = 0

    def __post_init__(self) -> None:
        self.name = parse_argument("name", self.name, parse_name)
        if self.polygon is None and (self.dwell or self.cooldown):
            raise ValueError("dwell and cooldown need a polygon")
        self.build_zone()

    def build_zone(self) -> Zone | None:
        """None means that the zone is to be removed."""
        fields = {"polygon": self.polygon, "dwell": self.dwell, "cooldown": self.cooldown}
        return None if self.polygon is None else parse_zone(fields)


class StatusCommand(BaseCommand, tag="status"):
    pass


class EventsCommand(BaseCommand, tag="events"):
    after: Count = 0
    earlier_runs: bool = False


class AcknowledgeCommand(BaseCommand, tag="acknowledge", kw_only=True):
    consumer: str
    number: Count | None = None
    run: str | None = None

    def __post_init__(self) -> None:
        self.consumer = parse_argument("consumer", self.consumer, parse_name)


class SnapshotCommand(BaseCommand, tag="picture"):
    width: Annotated[int, Meta(ge=16, le=16384)] | None = None
    maps: bool = False
    boxes: bool = False
    id: Count | None = None
    after: Count | None = None


# The commands that change the targets, and are therefore recorded.
UpdateCommand = (
    SelectCommand
    | LoadCommand
    | ClearCommand
    | RenameCommand
    | CameraMotionCommand
    | DetectionsCommand
)
Command = (
    UpdateCommand
    | SaveCommand
    | StatusCommand
    | EventsCommand
    | AcknowledgeCommand
    | SnapshotCommand
    | ZoneCommand
)
COMMAND_TYPES: dict[str, type[Command]] = {
    command_type.__struct_config__.tag: command_type for command_type in get_args(Command)
}


def parse_command(parts: list[bytes]) -> tuple[Command, bytes]:
    """Return the command and its binary part. Invalid input raises only ValueError."""
    head, *attachments = parts or [b""]
    if len(head) > MAX_COMMAND_BYTES:
        raise ValueError(f"a command is at most {MAX_COMMAND_BYTES} bytes of JSON, not {len(head)}")
    if (depth := compute_nesting_depth(head)) > MAX_NESTING_DEPTH:
        raise ValueError(f"a command nests at most {MAX_NESTING_DEPTH} levels deep, not {depth}")
    try:
        request = json.loads(head.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"a command is JSON: {error}") from None
    command = _convert_request(request)
    if len(attachments) > isinstance(command, LoadCommand | SelectCommand):
        raise ValueError("only load and select have a second part, and no command a third")
    data = b"".join(attachments)
    check_target_size(data)
    if isinstance(command, LoadCommand) and not data:
        raise ValueError("load needs a saved target as its second part, which is empty")
    return command, data


def compute_nesting_depth(text: bytes) -> int:
    brackets = re.findall(rb"[][{}]", JSON_STRING.sub(b"", text))
    return max(accumulate(1 if each in b"[{" else -1 for each in brackets), default=0)


def _convert_request(request: object) -> Command:
    if not isinstance(request, dict) or not isinstance(name := request.get("command"), str):
        raise ValueError('a command is a JSON object like {"command": "status"}')
    if name not in COMMAND_TYPES:
        hint = suggest_closest_match(name, COMMAND_TYPES)
        raise ValueError(f"unknown command {format_redacted(name)}{hint}")
    fields = {key: value for key, value in request.items() if value is not None}
    if fields.get("v", VERSION) != VERSION:
        raise ValueError(f"this daemon implements version {VERSION} of the protocol")
    known_keys = COMMAND_TYPES[name].__struct_fields__
    if unknown_keys := fields.keys() - {"command", *known_keys}:
        hint = suggest_closest_match(min(unknown_keys), known_keys)
        raise ValueError(f"unknown {name} field {format_redacted(min(unknown_keys))}{hint}")
    try:
        return msgspec.convert(fields, COMMAND_TYPES[name], strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None
