"""The events that the broker has not acknowledged, with their snapshots."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from edgetrack.bridges.mqtt import topics
from edgetrack.client.client import Client
from edgetrack.client.events import EventReader
from edgetrack.protocol.limits import MAX_EVENT_COUNT
from edgetrack.protocol.messages import JsonObject

log = logging.getLogger(__name__)

SNAPSHOT_WIDTH = 640
SNAPSHOT_EVENTS = "selected", "found", "zone_entered"
MAX_SNAPSHOT_DELAY_SECONDS = 2.0  # a later frame does not show the event
MAX_SNAPSHOT_EVENT_COUNT = 100  # older events wait without theirs


@dataclass(eq=False)
class OutgoingEvent:
    event: JsonObject
    run: str | None
    snapshots: dict[str, bytes] = field(default_factory=dict)  # by topic
    is_delivered: bool = False


class Outbox:
    """It reads events also while the broker is unreachable, as the daemon may restart meanwhile.

    The daemon stores the position of the last delivered one, so a restarted bridge resumes there.
    """

    def __init__(self, client: Client, consumer: str) -> None:
        self.queue: deque[OutgoingEvent] = deque(maxlen=MAX_EVENT_COUNT)
        self._client = client
        self._reader = EventReader(client.request, consumer=consumer)
        self._snapshot_events: deque[OutgoingEvent] = deque()
        self._is_full = False

    def read_events(self, message: JsonObject) -> list[OutgoingEvent]:
        """Queue and return the new events."""
        try:
            events = self._reader.read_events(message)
        except TimeoutError:  # the next message causes a retry
            return []
        jpegs: dict[int | None, bytes] = {}
        entries = [OutgoingEvent(event, self._reader.run) for event in events]
        for entry in entries:
            delay = abs((message["time"] or 0) - entry.event["time"])
            if entry.event["kind"] in SNAPSHOT_EVENTS and delay < MAX_SNAPSHOT_DELAY_SECONDS:
                self._add_snapshots(entry, message, jpegs)
        was_full, self._is_full = self._is_full, len(self.queue) + len(entries) > MAX_EVENT_COUNT
        if self._is_full and not was_full:
            log.warning("%d events await the broker: dropping the oldest", MAX_EVENT_COUNT)
        self.queue += entries
        return entries

    def remove_delivered_events(self) -> None:
        last = None
        while self.queue and self.queue[0].is_delivered:
            entry = self.queue.popleft()
            last = entry if entry.event["number"] else last
        if last:
            self._reader.acknowledge(last.event["number"], last.run)
        if not self.queue:
            self._snapshot_events.clear()

    def fetch_snapshot(self, id: int | None) -> bytes:
        """Return a crop around a target or, without `id`, the annotated frame. Empty on failure."""
        with suppress(ValueError, TimeoutError):  # the target or the daemon has disappeared
            return self._client.request("picture", id=id, boxes=id is None, width=SNAPSHOT_WIDTH)[
                1
            ][0]
        return b""

    def _add_snapshots(
        self, entry: OutgoingEvent, message: JsonObject, jpegs: dict[int | None, bytes]
    ) -> None:
        """The events of one message share `jpegs`."""
        event = entry.event
        if not any(target["id"] == event["id"] and target["box"] for target in message["targets"]):
            return
        ids = {topics.SNAPSHOT: None, f"{topics.get_target_topic(event)}/snapshot": event["id"]}
        if event["zone"]:
            ids[f"{topics.get_zone_topic(event['zone'])}/snapshot"] = None
        for id in set(ids.values()) - jpegs.keys():
            jpegs[id] = self.fetch_snapshot(id)
        entry.snapshots = {topic: jpegs[id] for topic, id in ids.items() if jpegs[id]}
        self._snapshot_events.append(entry)
        if len(self._snapshot_events) > MAX_SNAPSHOT_EVENT_COUNT:
            self._snapshot_events.popleft().snapshots = {}
