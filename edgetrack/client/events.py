"""Reads each event once, across gaps in the messages and restarts of the daemon."""

import time
from collections.abc import Callable

from edgetrack.core.validation import parse_argument, parse_optional_index, parse_optional_name
from edgetrack.protocol.messages import STOPPED, JsonObject

ACKNOWLEDGEMENT_BURST = 50  # for each message; in a longer backlog, one in so many is sent


class EventReader:
    """Starts after the number `after`, else at `consumer`'s position, else at the first message.

    `request` is `Client.request`.
    """

    def __init__(
        self,
        request: Callable[..., tuple[JsonObject, list[bytes]]],
        after: int | None = None,
        consumer: str | None = None,
    ) -> None:
        self.run: str | None = None  # of the last message
        self._request = request
        self._after: int | None = parse_argument("after", after, parse_optional_index)
        self._consumer: str | None = parse_argument("consumer", consumer, parse_optional_name)
        self._entries: dict[tuple[int, str], JsonObject] = {}  # that have no exit yet
        self._unsent_position: JsonObject = {}
        self._acknowledgement_count = 0  # since the last message
        self._has_failed = False  # then only the next message causes a retry

    def read_events(self, message: JsonObject) -> list[JsonObject]:
        """Return the unread events up to `message`. A TimeoutError changes nothing."""
        self._acknowledgement_count, self._has_failed = 0, False
        self._send_position()
        run, offset = message["run"], message.get("event_offset", 0)
        after, reply = self._find_position(message, offset), message
        if message["event_count"] - len(message["events"]) > after:
            try:
                reply = self._request("events", after=after, earlier_runs=after < offset or None)[0]
            except (TimeoutError, ValueError):  # the daemon is gone, or limits the rate
                if message["source"] != "ended":
                    return []  # the next message causes a retry
        if reply["run"] != run:
            return []  # the daemon has restarted since the message
        events = [event for event in reply["events"] if event["number"] > after]
        if events and (missed_count := events[0]["number"] - after - 1):
            log_warning(f"missed {missed_count} events, which have left the daemon's backlog")
        exits = self._build_missing_exits(after)
        self.run, self._after = run, events[-1]["number"] if events else after
        for event in events:
            if event["kind"] == "zone_entered":
                self._entries[event["id"], event["zone"]] = event
            elif event["kind"] == "zone_left":
                self._entries.pop((event["id"], event["zone"]), None)
        return exits + events

    def acknowledge(self, number: int, run: str | None) -> None:
        """Store the consumer's position: `number` was read while `self.run` was `run`."""
        if self._consumer and number:
            self._unsent_position = {"number": number, "run": run}
            self._acknowledgement_count = count = self._acknowledgement_count + 1
            if count < ACKNOWLEDGEMENT_BURST or count % ACKNOWLEDGEMENT_BURST == 0:
                self._send_position()

    def _send_position(self) -> None:
        if self._unsent_position and not self._has_failed:
            try:
                self._request("acknowledge", consumer=self._consumer, **self._unsent_position)
                self._unsent_position = {}
            except (TimeoutError, ValueError):
                self._has_failed = True

    def _find_position(self, message: JsonObject, offset: int) -> int:
        if self._after is None:
            if self._consumer:
                return self._request("acknowledge", consumer=self._consumer)[0]["number"]
            return message["event_count"]
        if self.run not in (None, message["run"]):
            return min(self._after, offset)  # later events were not stored, and numbers are reused
        if (
            self.run is None
            and self._after > message["event_count"]
            and self._after > self._request("status")[0]["event_count"]  # a message may be old
        ):
            log_warning(f"the daemon has no event {self._after}: starting at its first")
            return 0
        return self._after

    def _build_missing_exits(self, after: int) -> list[JsonObject]:
        """A daemon that was killed cannot pair the entries that it had not stored."""
        keys = [key for key, entry in self._entries.items() if entry["number"] > after]
        fields = {"number": 0, "kind": "zone_left", "time": round(time.time(), 3), "frame": None}
        return [self._entries.pop(key) | fields | {"source": STOPPED} for key in keys]


def log_warning(text: str) -> None:
    import logging  # at the top, it would slow the start of every command

    logging.getLogger(__name__).warning("%s", text)
