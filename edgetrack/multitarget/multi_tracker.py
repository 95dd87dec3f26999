"""The frame step for several targets.

The same frames and calls give the same boxes, which makes recordings reproducible.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.core.result import Result, State
from edgetrack.core.system_info import get_cpu_count
from edgetrack.core.validation import (
    make_number_parser,
    make_optional_parser,
    parse_argument,
    parse_coordinate,
    parse_index,
    parse_optional_index,
    parse_optional_name,
)
from edgetrack.multitarget.acquisition import DISPLACEMENT_FACTOR, Acquisition, is_box_allowed
from edgetrack.multitarget.association import OcclusionResolver
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.frame_buffer import FrameBuffer
from edgetrack.multitarget.motion.detector import MotionDetector
from edgetrack.multitarget.target import Target
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.messages import TargetState
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker, validate_frame

CATCH_UP_STEP_COUNT = 8  # past frames per new frame: 3 s take under half a second
IMMEDIATE_STEP_COUNT = 2  # frames that may arrive while another thread initializes a tracker
MAX_THREAD_COUNT = 4
DEFAULT_FPS = 30
DUPLICATE_IOU = 0.5

parse_time = make_number_parser(-9e9, 9e9)  # seconds that fit 64 bits as nanoseconds
parse_thread_count = make_optional_parser(make_number_parser(0, 4096, integer=True))


class MultiTracker:
    """Tracks up to 16 targets. Only one thread at a time may use it.

    For each frame call `update`, or `locate` and then `learn`. Change targets between frames.
    A ValueError from any method leaves the targets unchanged.
    """

    def __init__(
        self,
        config: TrackingConfig | None = None,
        *,
        camera_model: CameraModel | None = None,
        thread_count: int | None = None,
    ) -> None:
        if not isinstance(config, TrackingConfig | None):
            raise ValueError(f"config must be a TrackingConfig, not a {type(config).__name__}")
        if not isinstance(camera_model, CameraModel | None):
            raise ValueError(f"camera_model must be a CameraModel, not {camera_model!r:.60}")
        thread_count = parse_argument("thread_count", thread_count, parse_thread_count)
        self.config = config or TrackingConfig()
        self.camera_model = camera_model
        self.frame_buffer = FrameBuffer(self.config.history_mb)
        self.active_targets: dict[int, Target] = {}
        self.pending_targets: dict[int, Target] = {}  # selected on a past frame
        self.next_id = 1
        self._frame_count = 0
        self._occlusion_resolver = OcclusionResolver()
        self._motion_detector = MotionDetector()
        self._thread_count = thread_count or min(get_cpu_count(), MAX_THREAD_COUNT)
        self._pool = ThreadPoolExecutor(MAX_THREAD_COUNT, "tracker")  # starts threads on demand

    def __iter__(self) -> Iterator[Target]:
        """Iterate over the targets. A pending one shadows the active one that it will replace."""
        return iter((self.active_targets | self.pending_targets).values())

    def update(self, image: Image, time: float | None = None) -> list[TargetState]:
        """Track every target in the next image. `time` is in seconds; by default, 30 fps."""
        validate_frame(image)
        if time is None:
            time = self._frame_count / DEFAULT_FPS
        time = parse_argument("time", time, parse_time)
        # The frame buffer retains the image, and the caller may reuse its array.
        frame = Frame(copy_image(image), self._frame_count, round(time * 1e9), time)
        return self.track_frame(frame)

    def track_frame(self, frame: Frame) -> list[TargetState]:
        """`locate` and `learn`, for which the threads synchronize only once."""
        tasks = [partial(target.update, frame) for target in self.active_targets.values()]
        self._run_tasks([*tasks, partial(self._buffer_frame, frame)])
        states = self.get_target_states(frame.size)
        self._update_targets(frame)
        return states

    def locate(self, frame: Frame) -> None:
        if targets := self.active_targets.values():
            self._run_tasks([partial(target.locate, frame) for target in targets])

    def learn(self, frame: Frame) -> None:
        """Do the work that the frame's results do not depend on."""
        if tasks := [target.tracker.learn for target in self.active_targets.values()]:
            self._run_tasks([*tasks, partial(self._buffer_frame, frame)])
        else:
            self._buffer_frame(frame)
        self._update_targets(frame)

    def get_target_states(self, size: tuple[int, int] | None) -> list[TargetState]:
        """Return the active targets in order of id, for a frame of `size`."""
        targets = sorted(self.active_targets.items())
        return [target.get_state(size, self.camera_model) for _, target in targets]

    def add_target(
        self,
        box: Iterable[float],
        *,
        name: str | None = None,
        id: int | None = None,
        frame: int | None = None,
    ) -> TargetState:
        """Track `box` of the newest frame, or of a recent `frame`. See `insert_target`."""
        frame = parse_argument("frame", frame, parse_optional_index)
        source_frame = self.frame_buffer.restore_frame(frame)
        target = create_target(self.config, source_frame, box)
        self.insert_target(target, name=name, id=id)
        return target.get_state(source_frame.size, self.camera_model)

    def load_target(
        self, data: bytes, *, name: str | None = None, id: int | None = None
    ) -> TargetState:
        """Search for a target that `save_target` or `Tracker.to_bytes` serialized."""
        target = Target(Tracker.from_bytes(data))
        self.insert_target(target, name=name, id=id)
        return target.get_state(None)

    def save_target(self, id: int) -> bytes:
        return self.find_target(parse_argument("id", id, parse_index)).tracker.to_bytes()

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
        targets = {each.id: each for each in self}
        if id is None:
            id = next((each.id for each in self if name and each.name == name), self.next_id)
        self._check_name_is_free(name, id)
        replaced_ids = [each.id for each in self if replace_unnamed and not each.name]
        if len(targets.keys() - replaced_ids | {id}) > MAX_TARGET_COUNT:
            raise ValueError(f"at most {MAX_TARGET_COUNT} targets can be tracked: clear one first")
        self.remove_targets(*replaced_ids)
        self.next_id = max(self.next_id, id + 1)
        target.id, target.name = id, name or (targets[id].name if id in targets else None)
        self.pending_targets[id] = target
        if len(self._get_backlog(target)) <= IMMEDIATE_STEP_COUNT:
            self._catch_up(target)

    def rename_target(self, id: int, name: str | None) -> None:
        """A target that was acquired by motion no longer expires once it has been renamed."""
        id = self.find_target(parse_argument("id", id, parse_index)).id
        name = parse_argument("name", name, parse_optional_name)
        self._check_name_is_free(name, id)
        for target in filter(None, [self.active_targets.get(id), self.pending_targets.get(id)]):
            target.name, target.acquisition = name, None

    def remove_targets(self, *ids: int) -> None:
        for id in [parse_argument("id", id, parse_index) for id in ids]:
            self.active_targets.pop(id, None)
            self.pending_targets.pop(id, None)

    def compensate_motion(self, dx: float, dy: float) -> None:
        """Report that camera motion has shifted the image by (dx, dy) since the last frame."""
        dx = parse_argument("dx", dx, parse_coordinate)
        dy = parse_argument("dy", dy, parse_coordinate)
        for target in self.active_targets.values():
            target.compensate_motion(dx, dy)
        self._occlusion_resolver.compensate_motion(dx, dy)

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

    def _buffer_frame(self, frame: Frame) -> None:
        self.frame_buffer = self.frame_buffer.with_frame(frame)

    def _update_targets(self, frame: Frame) -> None:
        """Activate, associate, remove and acquire targets, once `frame` is in the buffer."""
        self._frame_count = frame.index + 1
        for target in list(self.pending_targets.values()):
            self._catch_up(target)
        self._occlusion_resolver.update_associations(
            self.active_targets.values(), frame.captured_ns
        )
        if self.config.acquire == "motion":
            self._remove_expired_targets(frame.captured_ns / 1e9)
            self._acquire_moving_objects(frame)

    def _check_name_is_free(self, name: str | None, id: int) -> None:
        for target in self:
            if name and target.name == name and target.id != id:
                raise ValueError(f"target {target.id} already has the name {name!r}")

    def _get_backlog(self, target: Target) -> list[int]:
        is_loaded = target.frame_index < 0
        return [] if is_loaded else self.frame_buffer.get_indices_after(target.frame_index)

    def _catch_up(self, target: Target) -> None:
        backlog = self._get_backlog(target)
        for index in backlog[:CATCH_UP_STEP_COUNT]:
            target.update(self.frame_buffer.restore_frame(index))
        if len(backlog) <= CATCH_UP_STEP_COUNT:
            self.active_targets[target.id] = self.pending_targets.pop(target.id)

    def _remove_expired_targets(self, time: float) -> None:
        """Remove the acquired targets that have expired, or that duplicate a user's target."""
        user_boxes = [each.result.box for each in self if each.result.box and not each.acquisition]
        for target in self:
            if acquisition := target.acquisition:
                acquisition.record_box(box := target.result.box, time)
                is_duplicate = box and any(box.iou(other) > DUPLICATE_IOU for other in user_boxes)
                if is_duplicate or acquisition.has_expired(time):
                    self.remove_targets(target.id)

    def _acquire_moving_objects(self, frame: Frame) -> None:
        for box in self._motion_detector.detect_objects(frame):
            priority = math.sqrt(box.area / math.prod(frame.size))
            overlapping = [each for each in self if each.result.box and box.iou(each.result.box)]
            for target in overlapping:
                if target.acquisition:
                    target.acquisition.confirm(priority, frame.captured_ns / 1e9)
            if not overlapping:
                self._acquire_target(frame, box, priority)

    def _acquire_target(self, frame: Frame, box: Box, priority: float) -> Target | None:
        """Start a target if the settings allow it, if need be instead of a much worse one."""
        time = frame.captured_ns / 1e9
        priorities = {t.id: t.acquisition.compute_priority(time) for t in self if t.acquisition}
        displaced_ids = []
        if len(priorities) >= self.config.acquire_count or len([*self]) >= MAX_TARGET_COUNT:
            displaced_ids = sorted(priorities, key=priorities.__getitem__)[:1]
            if not displaced_ids or priority < DISPLACEMENT_FACTOR * priorities[displaced_ids[0]]:
                return None
        if not is_box_allowed(self.config, box):
            return None
        try:
            target = create_target(self.config, frame, box)
        except ValueError:  # too little of the box is in the frame
            return None
        target.acquisition = Acquisition(box, priority, time)
        self.remove_targets(*displaced_ids)
        self.insert_target(target)
        return target

    def _run_tasks(self, tasks: list[Callable[[], None]]) -> None:
        """Run on up to a thread for each target, including the calling one.

        Each thread takes the next task when it is free, as a lost target costs several others.
        """
        remaining_tasks = iter(tasks)

        def run_remaining_tasks() -> None:
            for task in remaining_tasks:
                task()

        worker_count = min(self._thread_count, len(self.active_targets)) - 1
        futures = [self._pool.submit(run_remaining_tasks) for _ in range(worker_count)]
        try:
            run_remaining_tasks()
        finally:
            for future in futures:
                if not future.cancel():  # a worker that has not woken yet is not waited for
                    future.result()


def create_target(config: TrackingConfig, frame: Frame, box: Iterable[float]) -> Target:
    """Initialize a target for `MultiTracker.insert_target`. Any thread may call this."""
    target = Target(config.create_tracker())
    target.record_result(Result(State.TRACKING, target.tracker.init(frame.image, box), 1.0), frame)
    return target


def copy_image(image: Image) -> Image:
    """Return a contiguous copy, without the channel axis if the image is gray."""
    return (image[..., 0] if image.shape[2:] == (1,) else image).copy()
