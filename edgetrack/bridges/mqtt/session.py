"""One connection to the broker, with the right to one base topic."""

import json
import logging
import math
import queue
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

from paho.mqtt.client import MQTTMessage

from edgetrack.bridges.mqtt import topics
from edgetrack.bridges.mqtt.broker import BrokerConnection
from edgetrack.bridges.mqtt.discovery import Device
from edgetrack.bridges.mqtt.outbox import OutgoingEvent
from edgetrack.protocol.messages import JsonObject

log = logging.getLogger(__name__)

SETTLING_SECONDS = 0.3  # MQTT does not mark the end of the retained messages
EXIT_TIMEOUT_SECONDS = 2.0
# Home Assistant retries every 10 s with a clean session, so it would miss earlier events.
BIRTH_TIMEOUT_SECONDS = 15.0


class Phase(Enum):
    READING = auto()  # connecting, and receiving the retained topics
    CLAIMING = auto()  # of two simultaneous claims, the broker's last one holds
    READY = auto()
    DISPLACED = auto()  # the base topic is another camera's
    DISCONNECTED = auto()


class Session:
    """The retained topic `owner` names the bridge that may write and delete below the base topic.

    A session is DISPLACED only if there is a `fallback` device for it to use instead.
    """

    def __init__(
        self,
        broker: BrokerConnection,
        device: Device,
        fallback: Device | None,
        owner_id: str,
        execute_command: Callable[[bytes], JsonObject] | None,
    ) -> None:
        self.device, self.phase = device, Phase.READING
        self._broker, self._owner_id = broker, owner_id.encode()
        self._execute_command = execute_command
        self._owner_topic = self.get_topic(topics.OWNER)
        self._fallback_topic = f"{fallback.base_topic}/{topics.OWNER}" if fallback else None
        self._filters = [*map(self.get_topic, topics.RETAINED_FILTERS)]
        self._filters += [*device.get_discovery_filters(), *filter(None, [self._fallback_topic])]
        self._retained: dict[str, bytes] = {}  # what the broker has
        self._unacknowledged: dict[int, OutgoingEvent] = {}  # by MQTT's packet id
        self._callbacks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()  # from paho
        self._deadline = math.inf  # of the phase
        self._was_connected = self._is_closed = False
        self._birth_topic = f"{device.discovery_prefix}/status"
        self._events_time = 0.0  # until which events are withheld
        # A constant id makes the broker send a dead session's will before this session starts.
        client_id = f"edgetrack-{topics.compute_digest(owner_id + device.base_topic)}"
        self._mqtt = mqtt = broker.create_client(client_id)
        mqtt.will_set(self.get_topic(topics.AVAILABILITY), "offline", qos=1, retain=True)
        mqtt.on_connect, mqtt.on_disconnect = self._on_connect, self._on_disconnect
        mqtt.on_message, mqtt.on_subscribe = self._on_message, self._on_subscribe
        mqtt.on_publish = self._on_publish
        mqtt.loop_start()

    def get_topic(self, relative_topic: str) -> str:
        return f"{self.device.base_topic}/{relative_topic}"

    @property
    def accepts_events(self) -> bool:
        """After a broker's outage, not before Home Assistant has had time to reconnect."""
        return time.monotonic() >= self._events_time

    def has_value(self, relative_topic: str) -> bool:
        return bool(self._retained.get(self.get_topic(relative_topic)))

    def update(self) -> None:
        """Handle what paho's thread has received, and advance `phase`."""
        while not self._callbacks.empty():
            self._callbacks.get()()
        if time.monotonic() >= self._deadline:
            self._deadline = math.inf
            if self.phase is Phase.READING:
                self._claim_base_topic()
            elif self.phase is Phase.CLAIMING:
                self._finish_claim()

    def close(self) -> None:
        self._is_closed = True
        if self.phase is Phase.READY:
            topic = self.get_topic(topics.AVAILABILITY)
            with suppress(RuntimeError):  # there is no connection, so the will applies
                self._mqtt.publish(topic, "offline", 1, True).wait_for_publish(EXIT_TIMEOUT_SECONDS)
        if self._mqtt.is_connected():
            self._mqtt.disconnect()
            self._mqtt.loop_stop()
        else:
            self._mqtt.disconnect()  # its thread ends after the current attempt or delay

    def publish_position(self, relative_topic: str, position: JsonObject) -> None:
        self._mqtt.publish(self.get_topic(relative_topic), json.dumps(position))

    def publish_event(self, entry: OutgoingEvent) -> None:
        """Publish its snapshots first, so that an automation on the event reads them."""
        self.publish_values(entry.snapshots)
        event, has_snapshot = entry.event, topics.SNAPSHOT in entry.snapshots
        payload = json.dumps({"event_type": event["kind"], **event, "has_snapshot": has_snapshot})
        info = self._mqtt.publish(self.get_topic(topics.EVENTS), payload, qos=1)
        self._unacknowledged[info.mid] = entry

    def publish_values(self, values: Mapping[str, bytes]) -> None:
        """Retain each value that is new. An empty one leaves its topic unchanged."""
        for topic, value in values.items():
            self._publish_retained(self.get_topic(topic), value)

    def publish_discovery(self, configs: Mapping[str, bytes]) -> None:
        for topic, config in configs.items():
            self._publish_retained(topic, config)

    def delete_other_topics(
        self, values: Mapping[str, bytes], configs: Mapping[str, bytes]
    ) -> None:
        """An entity is deleted before its state, whose empty payload it would otherwise show."""
        current_topics = {self._owner_topic, *map(self.get_topic, values), *configs}
        outdated_topics = self._retained.keys() - current_topics
        for topic in sorted(outdated_topics, key=lambda topic: self.device.node_id not in topic):
            self._mqtt.publish(topic, b"", qos=1, retain=True)
            del self._retained[topic]

    def _publish_retained(self, topic: str, value: bytes) -> None:
        if value and self._retained.get(topic) != value:
            self._mqtt.publish(topic, value, qos=1, retain=True)
            self._retained[topic] = value

    def _claim_base_topic(self) -> None:
        owner = self._retained.get(self._owner_topic)
        is_online = self._retained.get(self.get_topic(topics.AVAILABILITY)) == b"online"
        has_moved = self._retained.pop(self._fallback_topic or "", None) == self._owner_id
        if self._fallback_topic and (has_moved or (is_online and self._has_other_owner())):
            self.phase = Phase.DISPLACED
            return
        self._mqtt.unsubscribe([topic for topic in self._filters if topic != self._owner_topic])
        if owner == self._owner_id:
            self._finish_claim()
            return
        if owner:
            log.warning("taking over %s from a bridge that is offline", self.device.base_topic)
        self._publish_retained(self._owner_topic, self._owner_id)
        self.phase, self._deadline = Phase.CLAIMING, time.monotonic() + SETTLING_SECONDS

    def _finish_claim(self) -> None:
        if self._fallback_topic and self._has_other_owner():
            self.phase = Phase.DISPLACED
            return
        self.phase = Phase.READY
        log.info("publishing below %s", self.device.base_topic)
        if self._execute_command:
            self._mqtt.subscribe(self.get_topic(topics.COMMAND))

    def _has_other_owner(self) -> bool:
        return self._retained.get(self._owner_topic, b"") not in (b"", self._owner_id)

    def _handle_message(self, topic: str, payload: bytes, is_retained: bool) -> None:
        is_claim = topic == self._owner_topic
        if (
            is_claim
            or (is_retained and topic != self._fallback_topic)
            or self.phase is Phase.READING
        ):
            self._retained[topic] = payload
        is_new_claim = is_claim and not is_retained and self._has_other_owner()
        if is_new_claim and self._fallback_topic and self.phase in (Phase.READING, Phase.READY):
            self.phase = Phase.DISPLACED

    def _handle_subscription(self) -> None:
        if self.phase is Phase.READING:
            self._deadline = time.monotonic() + SETTLING_SECONDS

    def _handle_acknowledgement(self, packet_id: int) -> None:
        if entry := self._unacknowledged.pop(packet_id, None):
            entry.is_delivered = True

    def _handle_disconnection(self) -> None:
        self.phase = Phase.DISCONNECTED

    # The methods below run on paho's thread.

    def _on_connect(
        self, mqtt: Any, _: object, flags: object, reason: Any, *unused: object
    ) -> None:
        if reason.is_failure:
            self._broker.log_error(str(reason))
            return
        self._was_connected = True
        filters = self._filters.copy()
        if self._broker.log_connection() and self.device.discovery_prefix:
            self._events_time = time.monotonic() + BIRTH_TIMEOUT_SECONDS
            filters.append(self._birth_topic)
        mqtt.subscribe([(topic, 0) for topic in filters])

    def _on_disconnect(self, mqtt: Any, *unused: object) -> None:
        if self._was_connected and not self._is_closed:  # the next session reads the state again
            self._broker.log_error("the connection was lost")
            self._callbacks.put(self._handle_disconnection)
            mqtt.disconnect()

    def _on_subscribe(self, *unused: object) -> None:
        self._callbacks.put(self._handle_subscription)

    def _on_publish(self, mqtt: Any, _: object, packet_id: int, *unused: object) -> None:
        self._callbacks.put(partial(self._handle_acknowledgement, packet_id))

    def _on_message(self, mqtt: Any, _: object, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        if topic == self._birth_topic:
            if payload == b"online" and not message.retain:
                self._events_time = 0.0
        elif topic != self.get_topic(topics.COMMAND):
            self._callbacks.put(partial(self._handle_message, topic, payload, message.retain))
        elif self._execute_command and not message.retain:  # or each connection would repeat it
            mqtt.publish(self.get_topic(topics.REPLY), json.dumps(self._execute_command(payload)))
