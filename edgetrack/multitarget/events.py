"""Derives debounced, numbered events from the targets' states."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from edgetrack.core.box import Box
from edgetrack.multitarget.target import Target
from edgetrack.multitarget.zones import find_zones
from edgetrack.protocol.messages import Event, EventKind, TargetState
from edgetrack.protocol.zones import Zone
from edgetrack.sources.source import SourceState

DEBOUNCE_SECONDS = 0.3
HEALTHY_STATES = SourceState.OK, SourceState.CONNECTING, SourceState.ENDED


@dataclass
class Debouncer:
    """A boolean that changes once its input has differed for DEBOUNCE_SECONDS."""

    value: bool = False
    _differs_since: float | None = None

    def update(self, value: bool, now: float) -> bool:
        """Return whether `self.value` changed."""
        if value == self.value:
            self._differs_since = None
        elif self._differs_since is None:
            self._differs_since = now
        elif now - self._differs_since >= DEBOUNCE_SECONDS:
            self.value, self._differs_since = value, None
            return True
        return False


@dataclass
class TargetMonitor:
    target: Target
    is_visible: Debouncer
    zones: defaultdict[str, Debouncer]

    def get_zones(self) -> tuple[str, ...]:
        return tuple(name for name, is_inside in self.zones.items() if is_inside.value)


class EventDetector:
    def __init__(self, zones: Mapping[str, Zone]) -> None:
        self.event_count = 0
        self.zones = zones  # it may be replaced between frames
        self._monitors: dict[int, TargetMonitor] = {}
        self._has_source_failed = Debouncer()

    def detect_events(
        self,
        targets: Mapping[int, Target],
        states: list[TargetState],
        source: SourceState,
        *,
        now: float,
        time: float,
        frame: int | None,
    ) -> list[Event]:
        """`now` is a monotonic time in seconds. `time` and `frame` are copied to the events."""
        events: list[Event] = []

        def add_event(kind: EventKind, *fields: Any, **keywords: Any) -> None:
            self.event_count += 1
            events.append(Event(self.event_count, kind, time, frame, *fields, **keywords))

        has_failed = source not in HEALTHY_STATES
        if self._has_source_failed.update(has_failed, now):
            add_event("source_failed" if has_failed else "source_recovered", source=source.value)
        for id in sorted(self._monitors.keys() - targets.keys()):
            monitor = self._monitors.pop(id)
            for zone in monitor.get_zones():
                add_event("zone_left", id, monitor.target.name, zone)
            add_event("cleared", id, monitor.target.name)
        for state in states:
            for kind, zone_name in self._update_monitor(targets[state.id], state.box, now):
                add_event(kind, state.id, state.name, zone_name)
        return events

    def add_zones(self, state: TargetState) -> TargetState:
        """Return `state` with the zones that the events have reported."""
        zones = self._monitors[state.id].get_zones()
        return structs.replace(state, zones=zones) if zones else state

    def _update_monitor(
        self, target: Target, box: Box | None, now: float
    ) -> Iterator[tuple[EventKind, str | None]]:
        """Yield each change, with its zone."""
        monitor = self._monitors.get(target.id)
        if not monitor or monitor.target is not target:
            zones = monitor.zones if monitor else defaultdict(Debouncer)
            monitor = self._monitors[target.id] = TargetMonitor(target, Debouncer(bool(box)), zones)
            yield "selected", None
        if monitor.is_visible.update(bool(box), now):
            yield "found" if box else "lost", None
        for zone in sorted(monitor.zones.keys() - self.zones.keys()):
            if monitor.zones.pop(zone).value:
                yield "zone_left", zone
        current_zones = find_zones(self.zones, box) if box else set()
        for zone in self.zones:
            is_inside = monitor.zones[zone]
            if is_inside.update(zone in current_zones, now):
                yield "zone_entered" if is_inside.value else "zone_left", zone
