"""The frame step for several targets.

The same frames and calls give the same boxes, which makes recordings reproducible.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from edgetrack.core.array_types import Image
from edgetrack.core.system_info import get_cpu_count
from edgetrack.core.validation import (
    make_number_parser,
    make_optional_parser,
    parse_argument,
    parse_coordinate,
    parse_index,
    parse_optional_index,
)
from edgetrack.multitarget.acquirer import acquire_moving_objects, remove_expired_targets
from edgetrack.multitarget.association import OcclusionResolver
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.detection.update import apply_detections
from edgetrack.multitarget.motion.detector import MotionDetector
from edgetrack.multitarget.target import Target
from edgetrack.multitarget.target_set import TargetSet, create_target
from edgetrack.protocol.detections import parse_detections
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.messages import TargetState
from edgetrack.sources.source import Frame
from edgetrack.tracking.tracker import Tracker, validate_frame

MAX_THREAD_COUNT = 4
DEFAULT_FPS = 30

parse_time = make_number_parser(-9e9, 9e9)  # seconds that fit 64 bits as nanoseconds
parse_target_count = make_number_parser(1, 100_000, integer=True)
parse_thread_count = make_optional_parser(make_number_parser(0, 4096, integer=True))


class MultiTracker(TargetSet):
    """Tracks several targets. Only one thread at a time may use it.

    For each frame call `update`, or `locate` and then `learn`. Change targets between frames.
    A ValueError from any method leaves the targets unchanged.
    """

    def __init__(
        self,
        config: TrackingConfig | None = None,
        *,
        camera_model: CameraModel | None = None,
        thread_count: int | None = None,
        max_target_count: int = MAX_TARGET_COUNT,
    ) -> None:
        if not isinstance(config, TrackingConfig | None):
            raise ValueError(f"config must be a TrackingConfig, not a {type(config).__name__}")
        if not isinstance(camera_model, CameraModel | None):
            raise ValueError(f"camera_model must be a CameraModel, not {camera_model!r:.60}")
        thread_count = parse_argument("thread_count", thread_count, parse_thread_count)
        max_target_count = parse_argument("max_target_count", max_target_count, parse_target_count)
        super().__init__(config or TrackingConfig(), max_target_count)
        self.camera_model = camera_model
        self._captured_ns = 0  # of the frame that was located last
        self._frame_count = 0
        self._occlusion_resolver = OcclusionResolver()
        self._motion_detector = MotionDetector()
        self._thread_count = thread_count or min(get_cpu_count(), MAX_THREAD_COUNT)
        self._pool = ThreadPoolExecutor(MAX_THREAD_COUNT, "tracker")  # starts threads on demand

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
        self._captured_ns = frame.captured_ns
        tasks = [partial(target.update, frame) for target in self._get_current_targets()]
        self._run_tasks([*tasks, partial(self._buffer_frame, frame)])
        states = self.get_target_states(frame.size)
        self._update_targets(frame)
        return states

    def locate(self, frame: Frame) -> None:
        self._captured_ns = frame.captured_ns
        if targets := self._get_current_targets():
            self._run_tasks([partial(target.locate, frame) for target in targets])

    def learn(self, frame: Frame) -> None:
        """Do the work that the frame's results do not depend on."""
        if tasks := [target.tracker.learn for target in self._get_current_targets()]:
            self._run_tasks([*tasks, partial(self._buffer_frame, frame)])
        else:
            self._buffer_frame(frame)
        self._update_targets(frame)

    def get_target_states(self, size: tuple[int, int] | None) -> list[TargetState]:
        """Return the targets in order of id, for a frame of `size`."""
        return [
            target.get_state(size, self._captured_ns, self.camera_model)
            for _, target in sorted(self.targets.items())
        ]

    def submit_detections(
        self,
        boxes: Iterable[Iterable[float]],
        scores: Iterable[float] | None = None,
        labels: Iterable[str | int | None] | None = None,
        *,
        frame: int | None = None,
    ) -> list[int | None]:
        """Correct, revive and start targets from the newest frame's detections, or `frame`'s.

        Return the id of each detection's target, or None if it has none.
        """
        detections = parse_detections(boxes, scores, labels)
        frame = parse_argument("frame", frame, parse_optional_index)
        return apply_detections(self, self.frame_buffer.restore_frame(frame), detections)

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
        return target.get_state(source_frame.size, self._captured_ns, self.camera_model)

    def load_target(
        self, data: bytes, *, name: str | None = None, id: int | None = None
    ) -> TargetState:
        """Search for a target that `save_target` or `Tracker.to_bytes` serialized."""
        target = Target(Tracker.from_bytes(data))
        self.insert_target(target, name=name, id=id)
        return target.get_state(None, self._captured_ns, None)

    def save_target(self, id: int) -> bytes:
        return self.find_target(parse_argument("id", id, parse_index)).tracker.to_bytes()

    def compensate_motion(self, dx: float, dy: float) -> None:
        """Report that camera motion has shifted the image by (dx, dy) since the last frame."""
        dx = parse_argument("dx", dx, parse_coordinate)
        dy = parse_argument("dy", dy, parse_coordinate)
        for target in self._get_current_targets():
            target.compensate_motion(dx, dy)
        self._occlusion_resolver.compensate_motion(dx, dy)

    def _buffer_frame(self, frame: Frame) -> None:
        self.frame_buffer = self.frame_buffer.with_frame(frame)

    def _get_current_targets(self) -> list[Target]:
        return [target for target in self.targets.values() if not target.is_catching_up]

    def _update_targets(self, frame: Frame) -> None:
        """Catch up, associate, remove and acquire targets, once `frame` is in the buffer."""
        self._frame_count = frame.index + 1
        if self.targets:
            if tasks := [partial(self._catch_up, each) for each in self if each.is_catching_up]:
                self._run_tasks([*tasks])
            remove_expired_targets(self, frame.captured_ns / 1e9)
        self._occlusion_resolver.update_associations(self._get_current_targets(), frame.captured_ns)
        if self.config.acquire == "motion":
            acquire_moving_objects(self, frame, self._motion_detector.detect_objects(frame))

    def _run_tasks(self, tasks: list[Callable[[], None]]) -> None:
        """Run on up to a thread for each target, including the calling one.

        Each thread takes the next task when it is free, as a lost target costs several others.
        """
        remaining_tasks = iter(tasks)

        def run_remaining_tasks() -> None:
            for task in remaining_tasks:
                task()

        worker_count = min(self._thread_count, len(self.targets), len(tasks)) - 1
        futures = [self._pool.submit(run_remaining_tasks) for _ in range(worker_count)]
        try:
            run_remaining_tasks()
        finally:
            for future in futures:
                if not future.cancel():  # a worker that has not woken yet is not waited for
                    future.result()


def copy_image(image: Image) -> Image:
    """Return a contiguous copy, without the channel axis if the image is gray."""
    return (image[..., 0] if image.shape[2:] == (1,) else image).copy()
