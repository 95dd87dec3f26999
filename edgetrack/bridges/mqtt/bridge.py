"""Mirrors a daemon's state to retained topics, and forwards its events."""

import json
import queue
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import msgspec
from paho.mqtt.client import MQTTMessage

from edgetrack.bridges.mqtt.broker import BrokerConnection
from edgetrack.bridges.mqtt.topics import Topics, compute_digest
from edgetrack.client.client import Client
from edgetrack.client.events import EventCursor
from edgetrack.protocol.commands import ClearCommand, RenameCommand, SelectCommand, parse_command
from edgetrack.protocol.messages import JsonObject

SNAPSHOT_WIDTH = 640
SNAPSHOT_EVENTS = "selected", "found", "zone_entered"
EXIT_TIMEOUT_SECONDS = 2.0


class MqttBridge:
    def __init__(
        self,
        client: Client,
        broker: BrokerConnection,
        topics: Topics,
        *,
        interval: float,
        accept_commands: bool,
    ) -> None:
        self._client, self._broker, self._topics = client, broker, topics
        self._interval, self._accept_commands = interval, accept_commands
        self._availability_topic = f"{topics.base}/availability"
        self._command_topic = f"{topics.base}/command"
        # A constant id makes the broker send a dead session's will before this session starts.
        self._mqtt = broker.create_client(
            f"edgetrack-{compute_digest(socket.gethostname() + topics.base)}"
        )
        self._mqtt.will_set(self._availability_topic, "offline", qos=1, retain=True)
        self._mqtt.on_connect, self._mqtt.on_message = self._on_connect, self._on_message
        # From paho's thread: None for a new connection, then the broker's retained topics.
        self._notifications: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._retained: dict[str, bytes] = {}  # what the broker has, as far as is known
        self._snapshots: dict[str, bytes] = {}
        self._discovery: tuple[object, dict[str, bytes]] = None, {}  # its inputs, and the result
        self._cursor = EventCursor()
        self._zones: list[str] = []
        self._zone_key: object = None  # the run and zone revision of `_zones`
        self._due_time = 0.0

    def run(self, first_message: JsonObject, stop_event: threading.Event) -> None:
        self._cursor.needs_backlog(first_message)  # events are kept from here until a connection
        self._mqtt.loop_start()
        try:
            while not stop_event.is_set():
                try:
                    message = self._client.receive()
                    self._process_notifications()
                    if self._mqtt.is_connected():
                        self._forward_message(message)
                except TimeoutError:
                    self._process_notifications()
                    self._publish_retained(self._availability_topic, b"offline")
        finally:
            info = self._mqtt.publish(self._availability_topic, "offline", qos=1, retain=True)
            with suppress(RuntimeError):  # there is no connection, so the will applies
                info.wait_for_publish(EXIT_TIMEOUT_SECONDS)
            self._mqtt.disconnect()
            self._mqtt.loop_stop()

    def _process_notifications(self) -> None:
        while not self._notifications.empty():
            if topic := self._notifications.get():
                self._retained.setdefault(topic, b"")
            else:  # the broker may have lost everything
                self._retained = dict.fromkeys(self._retained, b"")

    def _forward_message(self, message: JsonObject) -> None:
        # Positions go first: the rest may need a round trip to the daemon.
        if is_due := (now := time.monotonic()) >= self._due_time:
            self._due_time = max(self._due_time + self._interval, now + self._interval / 2)
            timing = {key: message[key] for key in ("frame", "time", "captured_ns", "published_ns")}
            for target in message["targets"]:
                topic = f"{self._topics.get_target_topic(target)}/position"
                self._mqtt.publish(topic, json.dumps(target | timing))
        zone_key = message["run"], message["zone_revision"]
        if zone_key != self._zone_key and message["source"] != "ended":
            self._zones, self._zone_key = list(self._client.get_status()["zones"]), zone_key
        events = self._client.get_new_events(message, self._cursor)
        for event in events:
            payload = json.dumps({"event_type": event["kind"], **event})
            self._mqtt.publish(f"{self._topics.base}/events", payload, qos=1)
        if is_due or events:
            self._update_snapshots(message["targets"], events)
            state = self._build_state(message)
            for topic in self._retained.keys() - state.keys():
                self._mqtt.publish(topic, b"", qos=1, retain=True)  # deletes it
                del self._retained[topic]
            for topic, value in state.items():
                self._publish_retained(topic, value)

    def _update_snapshots(self, targets: list[JsonObject], events: list[JsonObject]) -> None:
        event_ids = {event["id"] for event in events if event["kind"] in SNAPSHOT_EVENTS}
        previous_snapshots, snapshots = self._snapshots, {}
        for target in targets:
            topic = f"{self._topics.get_target_topic(target)}/snapshot"
            # After a restart of the bridge, a lost target keeps the broker's snapshot.
            snapshots[topic] = previous_snapshots.get(topic, b"")
            if target["box"] and (target["id"] in event_ids or not snapshots[topic]):
                with suppress(ValueError):  # the target has disappeared since the message
                    snapshot = self._client.request(
                        "picture", id=target["id"], width=SNAPSHOT_WIDTH
                    )
                    snapshots[topic] = snapshot[1][0]
        self._snapshots = snapshots

    def _build_state(self, message: JsonObject) -> dict[str, bytes]:
        topics, targets = self._topics, message["targets"]
        discovery_key = [(target["id"], target["name"]) for target in targets], self._zones
        if discovery_key != self._discovery[0]:
            self._discovery = discovery_key, topics.build_discovery(targets, self._zones)
        values = {
            f"{topics.base}/source": message["source"],
            f"{topics.base}/visible": sum(target["box"] is not None for target in targets),
            **{f"{topics.get_target_topic(t)}/state": t["state"] for t in targets},
            **{
                topics.get_zone_topic(z): sum(z in t["zones"] for t in targets) for z in self._zones
            },
            self._availability_topic: "online",
        }
        state = {topic: str(value).encode() for topic, value in values.items()}
        return self._discovery[1] | self._snapshots | state

    def _publish_retained(self, topic: str, value: bytes) -> None:
        if value and self._retained.get(topic) != value and self._mqtt.is_connected():
            self._mqtt.publish(topic, value, retain=True)
            self._retained[topic] = value

    # The methods below run on paho's thread.

    def _on_connect(
        self, mqtt: Any, userdata: object, flags: object, reason: Any, _: object
    ) -> None:
        if reason.is_failure:
            self._broker.log_error(str(reason))
            return
        self._broker.log_connection()
        self._notifications.put(None)
        # Subscribing delivers the retained topics, so that outdated ones can be deleted.
        mqtt.subscribe([(topic, 0) for topic in self._topics.get_retained_filters()])
        mqtt.unsubscribe(self._topics.get_retained_filters())
        if self._accept_commands:
            mqtt.subscribe(self._command_topic)

    def _on_message(self, mqtt: Any, userdata: object, message: MQTTMessage) -> None:
        if message.topic == self._command_topic:
            if not message.retain:  # or it would be executed again at each connection
                reply = self._execute_command(bytes(message.payload))
                mqtt.publish(f"{self._topics.base}/reply", json.dumps(reply))
        elif message.retain:
            self._notifications.put(message.topic)

    def _execute_command(self, payload: bytes) -> JsonObject:
        try:
            command, _ = parse_command([payload])
            if not isinstance(command, SelectCommand | ClearCommand | RenameCommand):
                raise ValueError("only select, clear and rename are accepted over MQTT")
            return {"ok": True, **self._client.request(**msgspec.to_builtins(command))[0]}
        except (ValueError, OSError) as error:
            return {"ok": False, "error": str(error)}
