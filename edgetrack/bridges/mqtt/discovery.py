"""Home Assistant's discovery messages."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

from edgetrack.bridges.mqtt import topics
from edgetrack.protocol.messages import EventKind, JsonObject

# "None" makes the state unknown, also for the empty payload that deletes a topic.
OCCUPANCY_TEMPLATE = "{{ 'OFF' if value == '0' else 'ON' if value | int(0) > 0 else 'None' }}"


@dataclass(frozen=True)
class Device:
    """One camera on the broker."""

    base_topic: str
    name: str
    discovery_prefix: str  # empty disables discovery

    @property
    def node_id(self) -> str:
        return f"edgetrack_{topics.compute_digest(self.base_topic)}"

    def get_discovery_filters(self) -> list[str]:
        return [f"{self.discovery_prefix}/+/{self.node_id}/#"] if self.discovery_prefix else []

    def build_discovery(self, targets: list[JsonObject], zones: Iterable[str]) -> dict[str, bytes]:
        """Return each entity's configuration by its absolute topic."""
        if not self.discovery_prefix:
            return {}
        build = self._build_entity
        entities = [
            build("sensor", "Source", topics.SOURCE),
            build("sensor", "Visible targets", topics.VISIBLE),
            build("event", "Event", topics.EVENTS, event_types=get_args(EventKind)),
            build("image", "Snapshot", topics.SNAPSHOT),
        ]
        for zone in zones:
            topic = topics.get_zone_topic(zone)
            fields = {"device_class": "occupancy", "value_template": OCCUPANCY_TEMPLATE}
            entities.append(build("binary_sensor", zone, topic, **fields))
            entities.append(build("image", zone, f"{topic}/{topics.SNAPSHOT}"))
        for target in targets:
            name, topic = (
                target["name"] or f"Target {target['id']}",
                topics.get_target_topic(target),
            )
            entities.append(build("sensor", name, f"{topic}/state"))
            entities.append(build("image", name, f"{topic}/{topics.SNAPSHOT}"))
        return dict(entities)

    def _build_entity(
        self, component: str, name: str, topic: str, **fields: Any
    ) -> tuple[str, bytes]:
        topic = f"{self.base_topic}/{topic}"
        object_id = topics.compute_digest(topic)
        if component == "image":
            fields |= {"image_topic": topic, "content_type": "image/jpeg"}
        else:
            fields["state_topic"] = topic
        # An unavailable entity triggers no automation, and a late event is still valid.
        if component not in ("event", "image"):
            fields["availability_topic"] = f"{self.base_topic}/{topics.AVAILABILITY}"
        config = {
            "name": name,
            "unique_id": f"{self.node_id}_{object_id}",
            "device": {"identifiers": [self.node_id], "name": self.name, "model": "edgetrack"},
            "qos": 1,  # a broker keeps the order of messages only within one level
            **fields,
        }
        config_topic = f"{self.discovery_prefix}/{component}/{self.node_id}/{object_id}/config"
        return config_topic, json.dumps(config).encode()
