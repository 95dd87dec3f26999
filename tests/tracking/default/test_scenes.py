"""What users need of the default tracker, on generated scenes."""

import math

import cv2
import numpy as np
import pytest

from edgetrack import Box, State, Tracker
from edgetrack.sources.synthetic import SyntheticSequence
from tools.simulation.scene import SceneGenerator

INITIAL_BOX = Box.from_center(320, 240, 56, 48)


@pytest.fixture(params=[0, 1], ids=["block", "blob"])
def seed(request):
    return request.param


def start_tracker(scene, box=INITIAL_BOX, frames=20):
    tracker = Tracker()
    tracker.init(scene.render_frame(box), box)
    for _ in range(frames):
        tracker.update(scene.render_frame(box))
    return tracker


def compute_iou(result, box):
    return result.box.iou(box) if result.box else 0


def count_frames_to_detect(tracker, scene, box, max_count=30):
    hits = (
        compute_iou(tracker.update(scene.render_frame(box)), box) > 0.5 for _ in range(max_count)
    )
    return next((index for index, hit in enumerate(hits) if hit), math.inf)


@pytest.mark.parametrize(
    ("dx", "dy", "scale"), [(1, 0, 0.7), (-1, 0, 1.5), (0, 1, 1.5), (0, -1, 0.7)]
)
def test_leaves_by_an_edge_and_returns_in_the_far_corner(seed, dx, dy, scale):
    scene, box = SceneGenerator(seed), INITIAL_BOX
    tracker = start_tracker(scene)
    while box.intersection(Box(0, 0, *scene.size)).area:
        box = box.translate(8 * dx, 8 * dy)
        tracker.update(scene.render_frame(box))
    results = [tracker.update(scene.render_frame(None)) for _ in range(40)]
    assert all(result.state is State.LOST for result in results[9:])

    far = -(dx or dy)
    corner = Box.from_center(
        320 + 260 * far, 240 + 185 * far, INITIAL_BOX.w * scale, INITIAL_BOX.h * scale
    )
    assert count_frames_to_detect(tracker, scene, corner) < 30


def test_long_absence_over_changing_background(seed):
    scene = SceneGenerator(seed)
    tracker = start_tracker(scene)
    for index in range(600):
        if index % 60 == 0:
            scene.background = scene.generate_background()
        result = tracker.update(scene.render_frame(None, pan=2 * index))
        assert result.box is None or index < 3
    assert count_frames_to_detect(tracker, scene, INITIAL_BOX.translate(200, -150)) < 10


@pytest.mark.parametrize("size", [48, 58], ids=["same size", "hiding it whole"])
def test_a_similar_object_crosses_in_front(size):
    success_count = swap_count = 0
    for seed in range(20):
        scene = SceneGenerator(seed, (400, 240))
        other, speed, lift = scene.make_distractor(), 3 + seed % 3, scene.rng.uniform(-10, 10)
        tracker = Tracker()
        for step in range(-35, 36):
            box = Box.from_center(200 + step * (seed // 10), 120, 48, 48)
            crossing = Box.from_center(200 - step * speed, 120 + lift, size, size)
            frame = scene.render_frame(box, front=(other, crossing))
            result = tracker.update(frame) if step > -35 else tracker.init(frame, box)
        success_count += compute_iou(result, box) > 0.5
        swap_count += result.state is State.TRACKING and compute_iou(result, crossing) > 0.5
    # Which crossings fail depends on rounding, and so on the CPU and the libraries.
    assert success_count >= 17
    assert swap_count <= 1


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (1920, 1080)])
def test_target_that_sinks_behind_an_occluder_is_lost_and_found_again(size):
    scene, tracker = SyntheticSequence(size), Tracker()
    tracker.init(scene.render_image(0), scene.get_ground_truth(0))
    results = [tracker.update(scene.render_image(index)) for index in range(1, 220)]
    assert all(result.state is State.LOST for result in results[125:160])
    assert compute_iou(results[-1], scene.get_ground_truth(219)) > 0.5


def test_grows_from_30_to_180_pixels_and_back(seed):
    scene = SceneGenerator(seed)
    heights = np.geomspace(30, 180, 100).tolist()
    tracker = start_tracker(scene, Box.from_center(320, 240, 24, 30))
    for height in heights + heights[::-1]:
        result = tracker.update(scene.render_frame(Box.from_center(320, 240, 0.8 * height, height)))
        assert result.box.h == pytest.approx(height, rel=0.15)


def test_shape_goes_from_tall_to_wide(seed):
    scene = SceneGenerator(seed)
    tracker = start_tracker(scene, Box.from_center(320, 240, 35, 105))
    for width in np.geomspace(35, 105, 100).tolist():
        box = Box.from_center(320, 240, width, 35 * 105 / width)
        assert compute_iou(tracker.update(scene.render_frame(box)), box) > 0.65


def test_spins_in_the_plane(seed):
    scene, box = SceneGenerator(seed), Box.from_center(150, 240, 56, 56)
    tracker = start_tracker(scene, box)
    for step in range(120):
        box = box.translate(2, 0)
        result = tracker.update(scene.render_frame(box, angle=math.radians(5 * step)))
        assert math.dist(result.box.center, box.center) < 12


def test_still_target_is_steady_and_a_step_is_quick(seed):
    scene = SceneGenerator(seed, noise=6)
    tracker = start_tracker(scene)
    boxes = np.array([tracker.update(scene.render_frame(INITIAL_BOX)).box for _ in range(400)])
    centers = boxes[:, :2] + boxes[:, 2:] / 2
    assert np.hypot(*centers.std(axis=0)) < 0.5
    assert (boxes[:, 2:].std(axis=0) < 0.01 * boxes[:, 2:].mean(axis=0)).all()
    assert math.dist(centers[-50:].mean(axis=0), INITIAL_BOX.center) < 1
    assert boxes[-50:, 2:].mean(axis=0) == pytest.approx(INITIAL_BOX[2:], rel=0.03)

    stepped = INITIAL_BOX.translate(20, 0)
    tracker.update(scene.render_frame(stepped))
    assert math.dist(tracker.update(scene.render_frame(stepped)).box.center, stepped.center) < 2


def test_twelve_pixels_in_1080p(seed):
    scene, box = SceneGenerator(seed, (1920, 1080)), Box(900, 500, 12, 12)
    tracker = start_tracker(scene, box, 0)
    for step in range(80):
        box = box.translate(3, 3 * math.sin(step / 8))
        assert compute_iou(tracker.update(scene.render_frame(box)), box) > 0.5


@pytest.mark.parametrize("blur", [20, 60])
def test_blurred_pan_of_60_pixels_a_frame(seed, blur):
    scene, box = SceneGenerator(seed, (960, 360)), Box.from_center(100, 180, 56, 48)
    tracker = start_tracker(scene, box)
    for pan in range(60, 780, 60):
        result = tracker.update(scene.render_frame(box.translate(pan, 0), pan=pan, blur=blur))
        assert compute_iou(result, box.translate(pan, 0)) > 0.5
    assert (
        compute_iou(
            tracker.update(scene.render_frame(box.translate(pan, 0), pan=pan)),
            box.translate(pan, 0),
        )
        > 0.5
    )


@pytest.mark.parametrize(
    "camera",
    [
        lambda frame: cv2.convertScaleAbs(frame, alpha=0.35),
        lambda frame: cv2.convertScaleAbs(frame, alpha=1.8),
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY),
        lambda frame: cv2.transform(frame, np.outer([1, 0.7, 1.15], [0.11, 0.59, 0.3])),
    ],
    ids=["darker", "brighter", "gray", "magenta"],
)
def test_sudden_change_of_the_camera(seed, camera):
    scene, box = SceneGenerator(seed), INITIAL_BOX
    tracker = start_tracker(scene)
    for _ in range(50):
        box = box.translate(3, 1)
        result = tracker.update(camera(scene.render_frame(box)))
        assert compute_iou(result, box) > 0.6
    assert result.state is State.TRACKING


@pytest.mark.parametrize("levels", [(0, 1), (255, 256), (0, 256)], ids=["black", "white", "noise"])
def test_blank_frames_are_lost_and_not_stored(seed, levels):
    scene = SceneGenerator(seed)
    tracker = start_tracker(scene)
    before = tracker.to_bytes()
    for _ in range(40):
        result = tracker.update(scene.rng.integers(*levels, (480, 640, 3), np.uint8))
        assert (result.state, result.confidence) == (State.LOST, 0)
    assert tracker.to_bytes() == before
    assert count_frames_to_detect(tracker, scene, INITIAL_BOX) < 2
    assert tracker.update(scene.render_frame(INITIAL_BOX)).state is State.TRACKING


def test_box_is_recovered_after_a_pan_that_blurs_the_whole_target(seed):
    scene, box = SceneGenerator(seed, (960, 360)), Box.from_center(100, 180, 56, 48)
    tracker = start_tracker(scene, box)
    for pan in range(60, 780, 60):
        result = tracker.update(scene.render_frame(box.translate(pan, 0), pan=pan, blur=60))
        assert result.state is not State.TRACKING or compute_iou(result, box.translate(pan, 0))
    assert count_frames_to_detect(tracker, scene, box.translate(pan, 0)) < 10


@pytest.mark.parametrize("corner", [(0, 0), (637, 477)])
def test_tiny_box_is_lost_on_black_frames(corner):
    frame, tracker = SceneGenerator(0).render_frame(None), Tracker()
    tracker.init(frame, (*corner, 3, 3))
    assert all(tracker.update(0 * frame).state is State.LOST for _ in range(10))


def test_redetected_object_does_not_replace_stored_templates():
    scene = SceneGenerator(0)
    tracker = Tracker.from_bytes(saved := start_tracker(scene, frames=60).to_bytes())
    results = [tracker.update(scene.render_frame(INITIAL_BOX.translate(100, 0))) for _ in range(80)]
    assert results[-1].state is State.TRACKING
    assert tracker.to_bytes()[40:-4] == saved[40:-4]  # all but the header and the checksum


def test_camera_motion_is_compensated_between_identical_objects():
    scene = SceneGenerator(0)
    tracker, box = start_tracker(scene), INITIAL_BOX.translate(150, 0)
    tracker.compensate_motion(150, 0)
    frame = scene.render_frame(box, pan=150, front=(scene.sprite, INITIAL_BOX))
    assert compute_iou(tracker.update(frame), box) > 0.7


def test_repeated_weak_evidence_does_not_confirm_the_background():
    scene, tracker = SceneGenerator(3, (1920, 1080)), Tracker()
    for index in range(150):
        box = Box.from_center(300 + 40 * np.sin(index / 15), 240, 16, 16)
        frame = scene.render_frame(box)
        tracker.update(frame) if index else tracker.init(frame, box)
    empty_frames = [scene.render_frame(None) for _ in range(4)]
    states = [tracker.update(frame).state for frame in empty_frames * 50]
    assert states[-100:].count(State.LOST) > 20
    assert State.TRACKING not in states
