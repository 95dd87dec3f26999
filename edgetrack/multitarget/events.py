"""Derives debounced, numbered events from the targets' states."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import structs

from edgetrack.multitarget.debouncer import Debouncer
from edgetrack.multitarget.target import Target
from edgetrack.multitarget.zones import Visit, ZoneMonitor
from edgetrack.protocol.messages import STOPPED, Event, EventKind, TargetState
from edgetrack.protocol.zones import Zone
from edgetrack.sources.source import SourceState

RECOVERY_SECONDS = 2.0  # after an outage, for the search for the targets


class Change(NamedTuple):
    """An event without its number and time."""

    kind: EventKind
    id: int | None = None
    name: str | None = None
    zone: str | None = None
    source: str | None = None
    label: str | None = None


class EventDetector:
    """`event_count` and `unpaired_events` continue from an earlier run."""

    def __init__(
        self, zones: Mapping[str, Zone], event_count: int = 0, unpaired_events: Iterable[Event] = ()
    ) -> None:
        self.event_count = event_count
        self._targets: dict[int, tuple[Target, Debouncer]] = {}  # and whether it has a box
        self._zone_monitors: dict[str, ZoneMonitor] = {}
        self._has_source_failed = Debouncer()
        self._pending_changes: list[Change] = []
        # The zones' clock stops during an outage, which is evidence of neither entry nor exit.
        self._zone_time, self._recovery_end_time = 0.0, -math.inf
        self._observed_time: float | None = None  # of the last call; None during an outage
        for event in unpaired_events:
            if event.zone:
                exit = Change("zone_left", event.id, event.name, event.zone, STOPPED, event.label)
                self._pending_changes.append(exit)
            else:
                self._has_source_failed.value = True
        self.set_zones(zones)

    def set_zones(self, zones: Mapping[str, Zone]) -> None:
        for name in sorted(self._zone_monitors.keys() - zones.keys()):
            visits = self._zone_monitors.pop(name).visits
            self._pending_changes += (build_exit(name, visit) for visit in visits)
        for name, zone in zones.items():
            self._zone_monitors.setdefault(name, ZoneMonitor(zone)).zone = zone

    def detect_events(
        self,
        targets: Mapping[int, Target],
        states: list[TargetState],
        source: SourceState,
        *,
        now: float,
        time: float,
        frame: int | None,
        is_final: bool = False,
    ) -> list[Event]:
        """`now` is a monotonic time in seconds. `time` and `frame` are copied to the events.

        The final call of a run ends every visit.
        """
        changes, self._pending_changes = self._pending_changes, []
        has_failed = source not in (SourceState.OK, SourceState.ENDED)
        if source is not SourceState.CONNECTING and self._has_source_failed.update(has_failed, now):
            kind: EventKind = "source_failed" if has_failed else "source_recovered"
            changes.append(Change(kind, source=source.value))
        if targets or self._targets:
            changes += self._update_targets(targets, states, now)
        if has_failed or is_final:
            self._observed_time, self._recovery_end_time = None, self._zone_time + RECOVERY_SECONDS
        elif self._zone_monitors:
            changes += self._update_zones(states, now)
        if is_final:
            for name, monitor in self._zone_monitors.items():
                changes += (build_exit(name, visit, STOPPED) for visit in monitor.visits)
                monitor.visits.clear()
        if not changes:
            return []
        first_number, self.event_count = self.event_count + 1, self.event_count + len(changes)
        return [
            Event(number, change.kind, time, frame, *change[1:])
            for number, change in enumerate(changes, first_number)
        ]

    def add_zones(self, state: TargetState) -> TargetState:
        """Return `state` with the zones that the events have reported."""
        zones = tuple(name for name, m in self._zone_monitors.items() if m.find_visit(state.id))
        return structs.replace(state, zones=zones) if zones else state

    def get_occupancy(self) -> dict[str, int | None]:
        """Return each zone's number of visits, or None while there is no frame."""
        is_known = self._observed_time is not None
        return {
            name: len(m.visits) if is_known else None for name, m in self._zone_monitors.items()
        }

    def _update_targets(
        self, targets: Mapping[int, Target], states: list[TargetState], now: float
    ) -> Iterator[Change]:
        for id in sorted(self._targets.keys() - targets.keys()):
            removed = self._targets.pop(id)[0]
            name, label = removed.name, removed.evidence.label
            for zone, monitor in self._zone_monitors.items():
                if monitor.remove_target(id):
                    yield Change("zone_left", id, name, zone, label=label)
            yield Change("cleared", id, name, label=label)
        for state in states:
            target, has_box = targets[state.id], bool(state.box)
            if state.id not in self._targets or self._targets[state.id][0] is not target:
                self._targets[state.id] = target, Debouncer(has_box)
                yield Change("selected", state.id, state.name, label=state.label)
            if self._targets[state.id][1].update(has_box, now):
                yield Change(
                    "found" if has_box else "lost", state.id, state.name, label=state.label
                )

    def _update_zones(self, states: list[TargetState], now: float) -> Iterator[Change]:
        self._zone_time += 0 if self._observed_time is None else now - self._observed_time
        self._observed_time = now
        is_recovering = self._zone_time < self._recovery_end_time
        for name, monitor in self._zone_monitors.items():
            for kind, visit in monitor.update(states, self._zone_time, is_recovering):
                yield Change(kind, visit.id, visit.name, name, label=visit.label)


def build_exit(zone: str, visit: Visit, source: str | None = None) -> Change:
    return Change("zone_left", visit.id, visit.name, zone, source, visit.label)
