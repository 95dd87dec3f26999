"""The published message and the replies. docs/protocol.md describes each key."""

from typing import Any, Literal

from msgspec import Struct

from edgetrack.core.box import Box
from edgetrack.core.result import State
from edgetrack.protocol.limits import VERSION

Point = tuple[float, float]
Polygon = tuple[Point, ...]
JsonObject = dict[str, Any]  # a message or a reply, as clients return it
EventKind = Literal[
    "selected",
    "lost",
    "found",
    "cleared",
    "zone_entered",
    "zone_left",
    "source_failed",
    "source_recovered",
]
STOPPED = "stopped"  # the `source` of a `zone_left` whose cause is the end of a run


class LastSeen(Struct, frozen=True):
    frame: int
    time: float
    box: Box


class TargetState(Struct, frozen=True):
    """One target in one frame."""

    id: int
    name: str | None
    state: State
    box: Box | None
    confidence: float = 0.0
    velocity: Point | None = None
    offset: Point | None = None
    bearing: Point | None = None
    bearing_rate: Point | None = None
    last_seen: LastSeen | None = None
    predicted_box: Box | None = None
    zones: tuple[str, ...] = ()
    acquired: bool = False
    label: str | None = None


class Event(Struct, frozen=True):
    number: int
    kind: EventKind
    time: float
    frame: int | None
    id: int | None = None
    name: str | None = None
    zone: str | None = None
    source: str | None = None
    label: str | None = None


class FrameMessage(Struct, frozen=True, kw_only=True):
    """Published for each frame, and as a heartbeat."""

    v: int = VERSION
    camera: str
    run: str
    frame: int | None
    size: tuple[int, int] | None
    source: str
    captured_ns: int | None
    time: float | None
    targets: tuple[TargetState, ...]
    occupancy: dict[str, int | None]
    event_offset: int
    event_count: int
    events: tuple[Event, ...]
    zone_revision: int
    published_ns: int


class Reply(Struct, frozen=True, kw_only=True):
    ok: bool = True


class ErrorReply(Reply, frozen=True, kw_only=True):
    ok: bool = False
    error: str


class TargetReply(Reply, frozen=True):
    """The reply to `load`, `save` and `rename`."""

    id: int
    name: str | None


class SelectReply(TargetReply, frozen=True):
    box: Box
    frame: int


class DetectionsReply(Reply, frozen=True):
    ids: list[int | None]


class ClearReply(Reply, frozen=True):
    cleared: list[int]


class EventsReply(Reply, frozen=True):
    run: str
    events: list[Event]


class AcknowledgeReply(Reply, frozen=True):
    number: int


class ScoreMapInfo(Struct, frozen=True):
    target: int
    view: str
    region: Box


class SnapshotReply(Reply, frozen=True):
    message: FrameMessage
    maps: list[ScoreMapInfo]


class RecordingStatus(Struct, frozen=True):
    bytes: int
    skipped: int
    error: str


class ZoneTiming(Struct, frozen=True):
    dwell: float
    cooldown: float


class StatusReply(FrameMessage, frozen=True, kw_only=True):
    ok: bool = True
    source_name: str
    source_detail: str
    tracker: str
    catching_up: tuple[int, ...]
    uptime: float
    fps: float
    frames: int
    dropped: int
    damaged: int
    reconnects: int
    latency_ms: float
    worst_latency_ms: float
    fov: Point | None
    zones: dict[str, Polygon]
    zone_timing: dict[str, ZoneTiming]
    added_zones: tuple[str, ...]
    saves_zones: bool
    recording: RecordingStatus | None
    clips: RecordingStatus | None
    save_error: str
    warnings: tuple[str, ...]
