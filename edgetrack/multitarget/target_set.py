"""The targets by id and name, and the recent frames on which they can start."""

from collections.abc import Iterable, Iterator

from edgetrack.core.result import Result, State
from edgetrack.core.validation import (
    parse_argument,
    parse_index,
    parse_optional_index,
    parse_optional_name,
)
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.detection.appearance import compute_descriptor
from edgetrack.multitarget.frame_buffer import FrameBuffer
from edgetrack.multitarget.target import Target
from edgetrack.sources.source import Frame

CATCH_UP_STEP_COUNT = 8  # past frames per new frame: 3 s take under half a second
IMMEDIATE_STEP_COUNT = 2  # frames that may arrive while another thread initializes a tracker


class TargetSet:
    def __init__(self, config: TrackingConfig, max_target_count: int) -> None:
        self.config, self.max_target_count = config, max_target_count
        self.frame_buffer = FrameBuffer(config.history_mb)
        self.targets: dict[int, Target] = {}
        self.next_id = 1

    def __iter__(self) -> Iterator[Target]:
        """Targets may be removed meanwhile."""
        return iter(list(self.targets.values()))

    def insert_target(
        self,
        target: Target,
        *,
        name: str | None = None,
        id: int | None = None,
        replace_unnamed: bool = False,
    ) -> None:
        """Add `target`. It replaces the target with the same `id` or `name`."""
        id = parse_argument("id", id, parse_optional_index)
        name = parse_argument("name", name, parse_optional_name)
        if target.result.box:
            self.frame_buffer.find_nearest_frame(target.frame_index)  # it may have expired since
        if id is None:
            id = next((each.id for each in self if name and each.name == name), self.next_id)
        self._check_name_is_free(name, id)
        replaced_ids = [each.id for each in self if replace_unnamed and not each.name]
        if len(self.targets.keys() - replaced_ids | {id}) > self.max_target_count:
            raise ValueError(
                f"at most {self.max_target_count} targets can be tracked: clear one first"
            )
        target.id, target.name = id, name or (self.targets[id].name if id in self.targets else None)
        self.remove_targets(*replaced_ids)
        self.targets[id], self.next_id = target, max(self.next_id, id + 1)
        self.catch_up_if_recent(target)

    def rename_target(self, id: int, name: str | None) -> None:
        """An acquired target no longer expires once it has been renamed."""
        target = self.find_target(parse_argument("id", id, parse_index))
        name = parse_argument("name", name, parse_optional_name)
        self._check_name_is_free(name, target.id)
        target.name, target.acquisition, target.is_suspended = name, None, False

    def remove_targets(self, *ids: int) -> None:
        for id in [parse_argument("id", id, parse_index) for id in ids]:
            self.targets.pop(id, None)

    def find_targets(self, id: int | None = None, name: str | None = None) -> list[Target]:
        """Return the target with this `id` and `name`, or all targets if both are None."""
        targets = [each for each in self if id in (None, each.id) and name in (None, each.name)]
        if not targets and (id is not None or name):
            criteria = {"id": id, "name": name}
            text = " and ".join(f"{k} {v!r}" for k, v in criteria.items() if v is not None)
            raise ValueError(f"no target has the {text}")
        return targets

    def find_target(self, id: int | None = None, name: str | None = None) -> Target:
        """Return the only match of `find_targets`."""
        if not (targets := self.find_targets(id, name)):
            raise ValueError("there is no target")
        if len(targets) > 1:
            raise ValueError(f"there are {len(targets)} targets: specify an id or a name")
        return targets[0]

    def catch_up_if_recent(self, target: Target) -> None:
        """Call this when a target has started on a past frame. A longer backlog is deferred."""
        target.is_catching_up = True
        if len(self._get_backlog(target)) <= IMMEDIATE_STEP_COUNT:
            self._catch_up(target)

    def _catch_up(self, target: Target) -> None:
        backlog = self._get_backlog(target)
        for index in backlog[:CATCH_UP_STEP_COUNT]:
            target.update(self.frame_buffer.restore_frame(index))
        target.is_catching_up = len(backlog) > CATCH_UP_STEP_COUNT

    def _get_backlog(self, target: Target) -> list[int]:
        is_loaded = target.frame_index < 0
        return [] if is_loaded else self.frame_buffer.get_indices_after(target.frame_index)

    def _check_name_is_free(self, name: str | None, id: int) -> None:
        for target in self:
            if name and target.name == name and target.id != id:
                raise ValueError(f"target {target.id} already has the name {name!r}")


def create_target(config: TrackingConfig, frame: Frame, box: Iterable[float]) -> Target:
    """Initialize a target for `insert_target`. Any thread may call this."""
    target = Target(config.create_tracker())
    clipped_box = target.tracker.init(frame.image, box)
    target.record_result(Result(State.TRACKING, clipped_box, 1.0), frame)
    target.evidence.descriptor = compute_descriptor(frame.image, clipped_box)
    return target
