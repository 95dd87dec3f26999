"""The Python client of one daemon."""

import json
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import zmq

from edgetrack.client.connection import Requester, connect_socket, get_context
from edgetrack.client.events import EventReader
from edgetrack.core.box import Box
from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.core.output_paths import check_overwrite
from edgetrack.core.validation import make_number_parser, parse_argument, parse_string
from edgetrack.protocol.detections import parse_detections
from edgetrack.protocol.endpoints import LOOPBACK_HOST, PUBLISH_PORT, Endpoint
from edgetrack.protocol.limits import HEARTBEAT_SECONDS, MAX_TARGET_BYTES, check_target_size
from edgetrack.protocol.messages import JsonObject
from edgetrack.protocol.zones import parse_zone

FilePath = str | os.PathLike[str]
DEFAULT_TIMEOUT_SECONDS = 0.9  # three missed heartbeats
MAX_TIMEOUT_SECONDS = 4e5  # ZeroMQ counts milliseconds in 32 bits, after the multiplier
TIMEOUT_MULTIPLIERS = {"select": 5, "load": 5, "save": 5, "zone": 5, "detections": 5}

parse_timeout = make_number_parser(0, math.inf)


class EncodedScoreMap(NamedTuple):
    """One view's score for each position of a target's center."""

    target: int
    view: str
    region: Box  # the part of the frame that the image covers
    png: bytes  # gray: 0 to 255 represent 0 to 1


class Snapshot(NamedTuple):
    jpeg: bytes
    message: JsonObject  # as published for this frame
    maps: list[EncodedScoreMap]


class Client:
    """Receives a daemon's messages and sends it commands. The daemon may restart at any time.

    `connect` is HOST, HOST:PORT or ipc://PATH of the published stream. Commands go to the next
    port (or PATH-control) unless `control` names another endpoint. With `newest=False` messages
    are queued instead of conflated.

    A silent daemon raises TimeoutError and a rejected command ValueError; the client stays usable
    after both. Any thread may send commands, while one at a time receives.
    """

    subscriber_context_type: Any = zmq.Context  # AsyncClient replaces it

    def __init__(
        self,
        connect: str = LOOPBACK_HOST,
        control: str | None = None,
        *,
        keys: FilePath | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        newest: bool = True,
    ) -> None:
        self.publish = Endpoint.parse(
            parse_argument("connect", connect, parse_string), PUBLISH_PORT
        )
        self.control = (
            Endpoint.parse(control) if control else self.publish.derive_control_endpoint()
        )
        self.timeout = parse_argument("timeout", timeout, parse_timeout)
        self._keys_path = Path(keys) if keys else None
        self._conflate = newest
        self._subscriber: zmq.Socket | None = None
        self._requester = Requester(self.control, self._keys_path)
        self._last_snapshot_frames: dict[object, int] = {}  # for the last options used

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def clone(self) -> "Client":
        """Return a client of the same daemon, with its own sockets."""
        endpoints = str(self.publish), str(self.control)
        return Client(*endpoints, keys=self._keys_path, timeout=self.timeout, newest=self._conflate)

    def close(self) -> None:
        self._requester.close()
        self.close_subscriber()

    def close_subscriber(self) -> None:
        if self._subscriber:
            self._subscriber.close()
        self._subscriber = None

    @property
    def subscriber(self) -> zmq.Socket:
        """The SUB socket, for a poller. It subscribes on first use."""
        if self._subscriber is None:
            options = {zmq.CONFLATE: self._conflate, zmq.SUBSCRIBE: b""}
            host_name = self.publish.host if self.publish.has_host_name else ""
            context = get_context(self.subscriber_context_type, host_name, os.getpid())
            self._subscriber = connect_socket(
                context, zmq.SUB, self.publish, options, self._keys_path
            )
        return self._subscriber

    def receive(self, timeout: float | None = None) -> JsonObject:
        """Return the newest message that has not been received yet."""
        with self.apply_receive_timeout(timeout):
            return self.decode_published_message(self.subscriber.recv())  # faster than a poller

    @contextmanager
    def apply_receive_timeout(self, timeout: float | None) -> Iterator[None]:
        """Make a `recv` on `subscriber` raise TimeoutError after `timeout` seconds."""
        timeout = (
            self.timeout if timeout is None else parse_argument("timeout", timeout, parse_timeout)
        )
        self.subscriber.set(zmq.RCVTIMEO, round(1000 * min(timeout, MAX_TIMEOUT_SECONDS)))
        try:
            yield
        except zmq.Again:
            raise TimeoutError(f"no message from {self.publish} in {timeout:g} s") from None

    def decode_published_message(self, data: bytes) -> JsonObject:
        return decode_message(data, "targets", self.publish, "stream")

    def __iter__(self) -> Iterator[JsonObject]:
        """Yield messages until a video ends."""
        while (message := self.receive())["source"] != "ended":
            yield message

    def follow_events(
        self, after: int | None = None, *, consumer: str | None = None
    ) -> Iterator[JsonObject]:
        """Yield each event once until a video ends, waiting through timeouts and restarts.

        It starts with the next event, or with the backlog's events that follow the number `after`.
        The daemon stores the position of a named `consumer`, which resumes there. An event counts
        as handled when the next one is requested.
        """
        reader = EventReader(self.request, after, consumer)
        while True:
            with suppress(TimeoutError):
                message = self.receive()
                for event in reader.read_events(message):
                    yield event
                    reader.acknowledge(event["number"], reader.run)
                if message["source"] == "ended":
                    return

    def get_status(self) -> JsonObject:
        return self.request("status")[0]

    def select(
        self,
        box: Iterable[float] | None = None,
        *,
        point: Iterable[float] | None = None,
        frame: int | None = None,
        name: str | None = None,
        id: int | None = None,
        add: bool = False,
        jpeg: bytes | None = None,
    ) -> JsonObject:
        """Track the object in `box`, or at `point`, of the newest frame or a recent `frame`.

        It replaces the target with this `id` or `name`; given neither, the unnamed targets,
        unless `add` is set. The reply has the target's "id" and its initial "box".

        For an expired frame, give its snapshot's `jpeg`: the target is then searched for, as
        after `load`.
        """
        box = None if box is None else Box.from_values(box)
        fields = {"box": box, "point": point, "frame": frame, "name": name, "id": id, "add": add}
        return self.request("select", *filter(None, [jpeg]), **fields)[0]

    def submit_detections(
        self,
        boxes: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        labels: Iterable[str | int | None] | None = None,
        *,
        frame: int | None = None,
    ) -> list[int | None]:
        """Correct, revive and start targets from a recent `frame`'s detections, or the newest's.

        Return the id of each detection's target, or None if it has none. Also submit a frame
        that has no detections: it is evidence against false targets.
        """
        detections = parse_detections(boxes, scores, labels)
        return self.request(
            "detections",
            boxes=[each.box for each in detections],
            scores=[each.score for each in detections],
            labels=[each.label for each in detections],
            frame=frame,
        )[0]["ids"]

    def rename(
        self, new_name: str | None, id: int | None = None, *, name: str | None = None
    ) -> JsonObject:
        """Rename the target with this `id` or `name`, keeping its track. None removes the name."""
        return self.request("rename", id=id, name=name, new_name=new_name)[0]

    def clear(self, id: int | None = None, *, name: str | None = None) -> list[int]:
        """Remove one target, or all. Return the removed ids."""
        return self.request("clear", id=id, name=name)[0]["cleared"]

    def set_zone(
        self,
        name: str,
        polygon: Iterable[Iterable[float]],
        *,
        dwell: float = 0,
        cooldown: float = 0,
    ) -> None:
        """Add a zone with these (x, y) vertices, or replace the added zone of this `name`.

        A target enters it after `dwell` seconds inside, and leaves after `cooldown` outside.
        """
        points = list(polygon) if isinstance(polygon, Iterable) else polygon
        zone = parse_zone({"polygon": points, "dwell": dwell, "cooldown": cooldown})
        self.request("zone", name=name, **msgspec.to_builtins(zone))

    def remove_zone(self, name: str) -> None:
        self.request("zone", name=name)

    def report_camera_motion(
        self, *, shift: Iterable[float] | None = None, rotation: Iterable[float] | None = None
    ) -> None:
        """Report the image's `shift` in pixels, or the camera's pan and tilt `rotation` in degrees.

        Either is relative to the last frame, and right and down are positive.
        """
        self.request("camera_motion", shift=shift, rotation=rotation)

    def get_snapshot(
        self,
        *,
        width: int | None = None,
        maps: bool = False,
        boxes: bool = False,
        id: int | None = None,
    ) -> Snapshot:
        """Return the newest frame, at most `width` wide, with `boxes` drawn, or cropped to `id`.

        A repeated call waits for a new frame, up to the timeout or until the source has an error.
        """
        options, deadline = (width, maps, boxes, id), time.monotonic() + self.timeout
        after = self._last_snapshot_frames.get(options)
        while True:
            reply, (jpeg, *pngs) = self.request(
                "picture", width=width, maps=maps, boxes=boxes, id=id, after=after
            )
            message = reply["message"]
            if (
                message["frame"] != after
                or message["source"] != "ok"
                or time.monotonic() > deadline
            ):
                break
        self._last_snapshot_frames = {options: message["frame"]}
        score_maps = [
            EncodedScoreMap(info["target"], info["view"], Box(*info["region"]), png)
            for info, png in zip(reply["maps"], pngs, strict=True)
        ]
        return Snapshot(jpeg, message, score_maps)

    status, picture = get_status, get_snapshot  # deprecated

    def save_bytes(self, id: int | None = None, *, name: str | None = None) -> bytes:
        """Serialize a target. With several targets, `id` or `name` is required."""
        return self.request("save", id=id, name=name)[1][0]

    def load_bytes(
        self, data: bytes, *, name: str | None = None, id: int | None = None, add: bool = False
    ) -> JsonObject:
        """Search for a saved target. It replaces others as in `select`."""
        check_target_size(data)
        return self.request("load", data, name=name, id=id, add=add)[0]

    def save(
        self,
        path: FilePath,
        id: int | None = None,
        *,
        name: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a target to a file on this host."""
        check_overwrite(Path(path), overwrite)
        write_atomically(Path(path), self.save_bytes(id, name=name))

    def load(
        self, path: FilePath, *, name: str | None = None, id: int | None = None, add: bool = False
    ) -> JsonObject:
        data = read_bytes_limited(Path(path), MAX_TARGET_BYTES)
        return self.load_bytes(data, name=name, id=id, add=add)

    def request(self, command: str, *data: bytes, **fields: Any) -> tuple[JsonObject, list[bytes]]:
        """Send any command, at most once. Return the reply and its binary parts."""
        fields = {k: v for k, v in fields.items() if v is not None}
        text = json.dumps({"command": command, **fields}, default=convert_to_json)
        timeout = min(self.timeout, MAX_TIMEOUT_SECONDS)
        reply_timeout = timeout * TIMEOUT_MULTIPLIERS.get(command, 1)
        if "after" in fields:
            reply_timeout += HEARTBEAT_SECONDS  # the daemon may defer the reply
        head, *attachments = self._requester.send_request(
            [text.encode(), *data], timeout, reply_timeout
        )
        reply = decode_message(head, "ok", self.control, "control socket")
        if not reply.pop("ok"):
            raise ValueError(reply["error"])
        return reply, attachments


def convert_to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):  # from NumPy
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise ValueError(f"a command cannot contain a {type(value).__name__}")


def decode_message(data: bytes, expected_key: str, sender: Endpoint, role: str) -> JsonObject:
    with suppress(ValueError):
        message = json.loads(data)
        if isinstance(message, dict) and expected_key in message:
            return message
    raise ValueError(f"{sender} is not a daemon's {role}")
