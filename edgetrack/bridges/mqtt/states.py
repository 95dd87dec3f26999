"""The values of the state topics, which change only when something has happened."""

from edgetrack.bridges.mqtt import topics
from edgetrack.protocol.messages import JsonObject

MIN_STATE_SECONDS = 2.0
UNKNOWN = "unknown"


class StateFilter:
    """A target's state changes with one of its events, or after differing for MIN_STATE_SECONDS."""

    def __init__(self) -> None:
        # By id: the filtered state, and when a message last had it.
        self._targets: dict[int, tuple[str, float]] = {}

    def compute_values(
        self, message: JsonObject, events: list[JsonObject], now: float
    ) -> dict[str, bytes]:
        event_ids = {event["id"] for event in events if not event["zone"]}
        previous_targets, self._targets = self._targets, {}
        values: dict[str, object] = {topics.SOURCE: message["source"]}
        for target in message["targets"]:
            id, state = target["id"], target["state"]
            filtered, seen_time = previous_targets.get(id, (state, now))
            if state == filtered or id in event_ids or now - seen_time >= MIN_STATE_SECONDS:
                filtered, seen_time = state, now
            self._targets[id] = filtered, seen_time
            values[f"{topics.get_target_topic(target)}/state"] = filtered
            if label := target.get("label"):
                values[f"{topics.get_target_topic(target)}/label"] = label
        visible_count = sum(state != "lost" for state, _ in self._targets.values())
        values[topics.VISIBLE] = visible_count if message["source"] == "ok" else UNKNOWN
        for zone, count in message["occupancy"].items():
            values[topics.get_zone_topic(zone)] = UNKNOWN if count is None else count
        return {topic: str(value).encode() for topic, value in values.items()}
