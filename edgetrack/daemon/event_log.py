"""The backlog of events, and each consumer's position in it."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

import msgspec

from edgetrack.client.formatting import format_event
from edgetrack.protocol.limits import MAX_CONSUMER_COUNT, MAX_EVENT_COUNT
from edgetrack.protocol.messages import Event

log = logging.getLogger(__name__)

REPEAT_SECONDS, MAX_REPEATED_COUNT = 1.0, 8


class EventLogState(NamedTuple):
    events: list[Event]
    unpaired_events: list[Event]  # which may be older than `events`
    positions: dict[str, int]  # the last number that each consumer has acknowledged


class EventLog:
    """The frame thread adds and publishes events. Any thread may call the other methods."""

    def __init__(self, state: EventLogState | None = None) -> None:
        events, unpaired_events, positions = state or ([], [], {})
        self.offset = events[-1].number if events else 0  # the last number of the earlier runs
        self.on_change: Callable[[], None] = lambda: None
        self._backlog = deque(events, maxlen=MAX_EVENT_COUNT)
        self._unpaired: dict[tuple[int | None, str | None], Event] = {}
        self._pair_events([*unpaired_events, *events])
        self._positions = dict(list(positions.items())[-MAX_CONSUMER_COUNT:])
        self._active_consumers: set[str] = set()  # in this run
        self._condition = threading.Condition()
        self._recent: deque[tuple[float, Event]] = deque()
        self._unlogged: list[Event] = []

    @property
    def last_number(self) -> int:
        return self._backlog[-1].number if self._backlog else 0

    def add_events(self, events: list[Event], now: float) -> None:
        with self._condition:
            self._backlog += events
            self._pair_events(events)
        self._recent += ((now, event) for event in events)
        self._unlogged += events
        self.on_change()

    def get_recent_events(self, now: float, is_final: bool) -> tuple[Event, ...]:
        """Messages repeat these, so that a subscriber rarely needs the backlog.

        The final message has all of the last second's, as the backlog is then unreachable.
        """
        while self._recent and now - self._recent[0][0] >= REPEAT_SECONDS:
            self._recent.popleft()
        if not self._recent:
            return ()
        events = tuple(event for _, event in self._recent)
        return events if is_final else events[-MAX_REPEATED_COUNT:]

    def flush(self) -> list[Event]:
        """Log and return the events that were added since the last call."""
        events, self._unlogged = self._unlogged, []
        for event in events:
            log.info("event %s", format_event(msgspec.to_builtins(event)))
        return events

    def get_state(self, after: int = 0) -> EventLogState:
        """Return a consistent copy, with the events whose numbers exceed `after`."""
        with self._condition:
            events = list(takewhile(lambda event: event.number > after, reversed(self._backlog)))
            return EventLogState(events[::-1], [*self._unpaired.values()], self._positions.copy())

    def acknowledge_events(self, consumer: str, number: int | None) -> int:
        """Advance `consumer` to `number`, and return its position.

        A new consumer without a number starts at this run's first event.
        """
        with self._condition:
            position = self._positions.pop(consumer, self.offset if number is None else 0)
            self._positions[consumer] = position = min(max(position, number or 0), self.last_number)
            self._active_consumers.add(consumer)
            if len(self._positions) > MAX_CONSUMER_COUNT:
                del self._positions[oldest := next(iter(self._positions))]
                self._active_consumers.discard(oldest)
                log.warning("more than %d consumers: removed %r", MAX_CONSUMER_COUNT, oldest)
            self._condition.notify_all()
        self.on_change()
        return position

    def wait_for_consumers(self, timeout: float) -> None:
        """Let this run's consumers acknowledge its last events, or they would get them again."""

        def is_acknowledged() -> bool:
            return all(self._positions[each] == self.last_number for each in self._active_consumers)

        with self._condition:
            self._condition.wait_for(is_acknowledged, timeout)

    def _pair_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.kind in ("zone_entered", "source_failed"):
                self._unpaired[event.id, event.zone] = event
            elif event.kind in ("zone_left", "source_recovered"):
                self._unpaired.pop((event.id, event.zone), None)
