"""Mirrors a daemon's state to retained topics, and forwards its events."""

import logging
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import msgspec

from edgetrack.bridges.mqtt import topics
from edgetrack.bridges.mqtt.broker import BrokerConnection
from edgetrack.bridges.mqtt.discovery import Device
from edgetrack.bridges.mqtt.outbox import Outbox, OutgoingEvent
from edgetrack.bridges.mqtt.session import EXIT_TIMEOUT_SECONDS, Phase, Session
from edgetrack.bridges.mqtt.states import StateFilter
from edgetrack.client.client import Client
from edgetrack.protocol.commands import ClearCommand, RenameCommand, SelectCommand, parse_command
from edgetrack.protocol.messages import JsonObject

log = logging.getLogger(__name__)

POLL_MS = 100
# A cloned SD card has the original's host name and machine id, but not its board's serial number.
HOST_ID_PATHS = "/etc/machine-id", "/sys/firmware/devicetree/base/serial-number"


@dataclass(frozen=True)
class BridgeOptions:
    base_topic: str | None  # None derives it from the camera's name
    discovery_prefix: str
    position_interval: float
    accepts_commands: bool


class MqttBridge:
    def __init__(self, client: Client, broker: BrokerConnection, options: BridgeOptions) -> None:
        self._client, self._broker, self._options = client, broker, options
        self._owner_id = compute_owner_id(client)
        # Bridges of one daemon to different brokers or topics each have a position.
        consumer = topics.compute_digest(f"{broker.url} {options.base_topic}")
        self._outbox = Outbox(client, f"mqtt-{consumer}")
        self._state_filter = StateFilter()
        self._session: Session | None = None
        self._last_sent: OutgoingEvent | None = None  # in this session
        self._camera = ""
        self._is_displaced = False
        self._snapshots: dict[str, bytes] = {}  # the newest, by topic
        self._discovery: tuple[object, dict[str, bytes]] = None, {}  # its inputs, and the result
        self._position_time = 0.0  # when the next is due

    def run(self, stop_event: threading.Event) -> None:
        log.info("waiting for %s", self._client.publish)  # its messages have the camera's name
        message_time = time.monotonic()
        try:
            while not stop_event.is_set():
                if self._client.subscriber.poll(POLL_MS):
                    self._forward_message(self._client.receive())
                    message_time = time.monotonic()
                if session := self._get_ready_session():
                    if time.monotonic() - message_time > self._client.timeout:
                        session.publish_values({topics.AVAILABILITY: b"offline"})
                    if session.accepts_events:
                        self._send_events(session)
            self._wait_for_delivery()
        finally:
            if self._session:
                self._session.close()

    def _get_ready_session(self) -> Session | None:
        if not self._session:
            return None
        self._session.update()
        self._outbox.remove_delivered_events()
        if self._session.phase is Phase.DISPLACED:
            self._is_displaced = True
            log.warning(
                "another camera uses %s: give each its own `camera` setting",
                self._session.device.base_topic,
            )
        if self._session.phase in (Phase.DISPLACED, Phase.DISCONNECTED):
            self._start_session()
        return self._session if self._session.phase is Phase.READY else None

    def _start_session(self) -> None:
        if self._session:
            self._session.close()
        options, suffix = self._options, self._owner_id[:6]
        base_topic = options.base_topic or f"edgetrack/{topics.escape_level(self._camera)}"
        device = Device(base_topic, self._camera, options.discovery_prefix)
        fallback = replace(
            device, base_topic=f"{base_topic}-{suffix}", name=f"{device.name} {suffix}"
        )
        self._session = Session(
            self._broker,
            fallback if self._is_displaced else device,
            None if self._is_displaced else fallback,
            self._owner_id,
            self._execute_command if options.accepts_commands else None,
        )
        self._last_sent = None

    def _forward_message(self, message: JsonObject) -> None:
        if message["camera"] != self._camera:
            self._camera, self._is_displaced = message["camera"], False
            self._start_session()
        # Positions go first: the rest may need a round trip to the daemon.
        if session := self._get_ready_session():
            self._publish_positions(session, message)
        entries = self._outbox.read_events(message)
        for entry in entries:
            self._snapshots |= entry.snapshots
        snapshot_topics = list_snapshot_topics(message)
        self._snapshots = {topic: self._snapshots.get(topic, b"") for topic in snapshot_topics}
        events = [entry.event for entry in entries]
        states = self._state_filter.compute_values(message, events, time.monotonic())
        if session:
            self._publish_state(session, message, states)

    def _publish_positions(self, session: Session, message: JsonObject) -> None:
        if (now := time.monotonic()) >= self._position_time:
            interval = self._options.position_interval
            self._position_time = max(self._position_time + interval, now + interval / 2)
            timing = {key: message[key] for key in ("frame", "time", "captured_ns", "published_ns")}
            for target in message["targets"]:
                topic = f"{topics.get_target_topic(target)}/position"
                session.publish_position(topic, target | timing)

    def _publish_state(
        self, session: Session, message: JsonObject, states: dict[str, bytes]
    ) -> None:
        targets = [target for target in message["targets"] if not target["acquired"]]
        zones = list(message["occupancy"])
        key = session.device, [(target["id"], target["name"]) for target in targets], zones
        if key != self._discovery[0]:
            self._discovery = key, session.device.build_discovery(targets, zones)
        for target in message["targets"]:  # one that was renamed, or selected before this bridge
            topic = f"{topics.get_target_topic(target)}/snapshot"
            if target["box"] and not self._snapshots[topic] and not session.has_value(topic):
                self._snapshots[topic] = self._outbox.fetch_snapshot(target["id"])
        # Snapshots precede states, so that an automation on a state reads them.
        values = self._snapshots | states | {topics.AVAILABILITY: b"online"}
        session.publish_discovery(self._discovery[1])
        session.publish_values(values)
        if message["frame"] is not None:  # the setting `box` has no target before that
            session.delete_other_topics(values, self._discovery[1])

    def _send_events(self, session: Session) -> None:
        queue = reversed(self._outbox.queue)
        for entry in reversed(list(takewhile(lambda each: each is not self._last_sent, queue))):
            session.publish_event(entry)
            self._last_sent = entry

    def _wait_for_delivery(self) -> None:
        """An event whose delivery the daemon has not stored would be sent again."""
        if session := self._get_ready_session():
            self._send_events(session)
        deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
        while self._get_ready_session() and self._outbox.queue and time.monotonic() < deadline:
            time.sleep(0.01)

    def _execute_command(self, payload: bytes) -> JsonObject:
        """Runs on paho's thread."""
        try:
            command, _ = parse_command([payload])
            if not isinstance(command, SelectCommand | ClearCommand | RenameCommand):
                raise ValueError("only select, clear and rename are accepted over MQTT")
            return {"ok": True, **self._client.request(**msgspec.to_builtins(command))[0]}
        except (ValueError, OSError) as error:
            return {"ok": False, "error": str(error)}


def list_snapshot_topics(message: JsonObject) -> list[str]:
    parents = [
        *map(topics.get_zone_topic, message["occupancy"]),
        *map(topics.get_target_topic, message["targets"]),
    ]
    return [topics.SNAPSHOT, *(f"{parent}/{topics.SNAPSHOT}" for parent in parents)]


def compute_owner_id(client: Client) -> str:
    """Identify this host's bridge of this daemon, across restarts of both."""
    parts = [socket.gethostname(), str(client.publish)]
    for path in HOST_ID_PATHS:
        with suppress(OSError):
            parts.append(Path(path).read_text())
    return topics.compute_digest(" ".join(parts))
