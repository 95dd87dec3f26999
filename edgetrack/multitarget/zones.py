"""Which zones contain a target, and each zone's visits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from edgetrack.core.box import Box
from edgetrack.multitarget.debouncer import DEBOUNCE_SECONDS, Debouncer
from edgetrack.protocol.messages import EventKind, TargetState
from edgetrack.protocol.zones import Zone


def contains_center(zone: Zone, box: Box) -> bool:
    return cv2.pointPolygonTest(np.array(zone.polygon, np.float32), box.center, False) >= 0


def find_zones(zones: Mapping[str, Zone], box: Box) -> set[str]:
    """Return the names of the zones that contain the center of `box`."""
    return {name for name, zone in zones.items() if contains_center(zone, box)}


@dataclass(eq=False)
class Visit:
    """From a `zone_entered` to its `zone_left`. Both have the id of the target that entered."""

    id: int
    name: str | None
    label: str | None
    target_ids: set[int]  # `id`, and the targets that continued the visit
    inside_time: float  # when one of them was last inside


class ZoneMonitor:
    """Applies one zone's dwell and cooldown."""

    def __init__(self, zone: Zone) -> None:
        self.zone = zone  # it may be replaced between frames
        self.visits: list[Visit] = []
        self._is_inside = defaultdict[int, Debouncer](Debouncer)

    def find_visit(self, id: int) -> Visit | None:
        return next((visit for visit in self.visits if id in visit.target_ids), None)

    def remove_target(self, id: int) -> Visit | None:
        """Return the visit that this ends. With a cooldown, another target may continue it."""
        self._is_inside.pop(id, None)
        if not (visit := self.find_visit(id)):
            return None
        if self.zone.cooldown or id != visit.id:
            visit.target_ids -= {id} - {visit.id}
            return None
        self.visits.remove(visit)
        return visit

    def update(
        self, states: list[TargetState], now: float, is_recovering: bool
    ) -> Iterator[tuple[EventKind, Visit]]:
        """While the source `is_recovering`, a lost target counts as where it was."""
        for state in states:
            if state.box or not is_recovering:
                is_inside = bool(state.box and contains_center(self.zone, state.box))
                self._is_inside[state.id].update(is_inside, now)
        inside_ids = {id for id, debouncer in self._is_inside.items() if debouncer.value}
        for state in states:
            if visit := self.find_visit(state.id):
                if state.id == visit.id:
                    visit.name, visit.label = state.name, state.label
            elif state.id not in inside_ids:
                continue
            elif self.zone.cooldown and (visit := self._find_interrupted_visit(states, inside_ids)):
                visit.target_ids.add(state.id)
            elif self._is_inside[state.id].get_duration(now) >= self.zone.dwell:
                self.visits.append(Visit(state.id, state.name, state.label, {state.id}, now))
                yield "zone_entered", self.visits[-1]
        for visit in self.visits.copy():
            if not visit.target_ids.isdisjoint(inside_ids):
                visit.inside_time = now
            elif now - visit.inside_time + DEBOUNCE_SECONDS >= self.zone.cooldown:
                self.visits.remove(visit)
                yield "zone_left", visit

    def _find_interrupted_visit(
        self, states: list[TargetState], inside_ids: set[int]
    ) -> Visit | None:
        """A visitor that was lost may be acquired again with another id."""
        located_ids = inside_ids | {state.id for state in states if state.box}
        return next((v for v in self.visits if v.target_ids.isdisjoint(located_ids)), None)
