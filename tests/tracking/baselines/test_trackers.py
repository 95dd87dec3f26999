import numpy as np
import pytest

from edgetrack import Box, State, Tracker
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.metrics import compute_metrics
from edgetrack.replay.trajectory import run_tracker
from edgetrack.tracking.baselines import BASELINE_TRACKERS
from tools.simulation.scene import SceneGenerator

parametrize_trackers = pytest.mark.parametrize("name", BASELINE_TRACKERS)

SCENE = SceneGenerator(0, (200, 150), noise=0)


def render_frame(box):
    frame = SCENE.render_frame(box)
    frame.flags.writeable = False
    return frame


def track_boxes(tracker, boxes, transform=lambda frame: frame):
    tracker.init(transform(render_frame(boxes[0])), boxes[0])
    return [tracker.update(transform(render_frame(box))) for box in boxes[1:]]


TRAJECTORY = [Box(20 + 3 * step, 30 + step, 32, 40) for step in range(25)]


@parametrize_trackers
@pytest.mark.parametrize(
    "transform", [np.asarray, lambda frame: frame[..., 2]], ids=["bgr", "gray"]
)
def test_baseline_with_moving_target_stays_on_target(name, transform):
    results = track_boxes(Tracker(name), TRAJECTORY, transform)
    assert min(r.box.iou(box) for r, box in zip(results, TRAJECTORY[1:], strict=True)) > 0.6
    assert all(0.5 < r.confidence <= 1 for r in results)


@parametrize_trackers
def test_baseline_with_same_seed_gives_same_results(name):
    assert track_boxes(Tracker(name, seed=3), TRAJECTORY[:14]) == track_boxes(
        Tracker(name, seed=3), TRAJECTORY[:14]
    )


@pytest.mark.parametrize("name", ["colearn", "two-view", "tld"])
def test_baseline_with_growing_target_estimates_size(name):
    sizes = [40] * 10 + list(range(40, 64))
    boxes = [Box(100 - size // 2, 75 - size // 2, size, size) for size in sizes]
    assert track_boxes(Tracker(name), boxes)[-1].box.w == pytest.approx(63, rel=0.15)


def test_tld_with_absent_target_reports_loss_and_redetects():
    return_box = Box(140, 90, 32, 40)
    results = track_boxes(Tracker("tld"), TRAJECTORY[:8] + [None] * 5 + [return_box] * 3)
    assert results[-4].state is State.LOST
    assert results[-1].box.iou(return_box) > 0.6


@parametrize_trackers
@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((2, 2), (0, 0, 2, 2)),
        ((90, 60), (0, 0, 90, 60)),
        ((90, 60), (88, 58, 2, 2)),
        ((400, 6), (0, 2, 400, 2)),
        ((1920, 1080), (9, 9, 2, 900)),
    ],
)
def test_baseline_with_degenerate_box_or_frame_gives_valid_results(name, size, box, blank):
    rng = np.random.default_rng(0)
    tracker = Tracker(name, labelled=2) if name in ("colearn", "two-view") else Tracker(name)
    frame = rng.integers(0, 1 if blank else 256, (*size[::-1], 3), np.uint8)
    tracker.init(frame, box)
    for next_frame in frame, frame, frame[::-1], frame * 0, SCENE.background, frame[:2, :2], frame:
        result = tracker.update(next_frame)
        assert 0 <= result.confidence <= 1
        assert result.box is None or Box.from_values(result.box)


@pytest.mark.parametrize("name", ["02_jumping", "05_pedestrian3"])
def test_tld_on_real_video_reaches_min_f_score(data, name):
    [sequence] = find_sequences([data / "tld" / name])
    assert (
        compute_metrics(run_tracker(Tracker("tld"), sequence), sequence.ground_truth)["f25"] > 0.85
    )
