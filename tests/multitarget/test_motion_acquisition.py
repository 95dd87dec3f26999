import numpy as np
import pytest

from edgetrack import Box, MultiTracker, TrackingConfig
from edgetrack.multitarget.motion.background_model import compute_median
from edgetrack.multitarget.motion.detector import MotionDetector
from edgetrack.sources.source import Frame
from edgetrack.sources.synthetic import SyntheticSequence
from tools.benchmarks.measure_motion import measure_scene
from tools.simulation.outdoors import OutdoorScene


def process_frame(targets, frame):
    targets.locate(frame)
    states = targets.get_target_states(frame.size)
    targets.learn(frame)
    return {state.id: state for state in states}


def compute_iou(state, box):
    return Box(*state.box).iou(Box(*box)) if state.box else 0


def get_moving_box(index):
    return Box(20 + 2 * index, 150 - index, 40, 40)


def test_motion_acquires_the_balloon():
    scene, targets = SyntheticSequence(), MultiTracker(TrackingConfig(acquire="motion"))
    for index in range(105):
        states = process_frame(
            targets, Frame(scene.render_image(index), index, index * 10**9 // 30, 0)
        )
        if states:
            break
    assert compute_iou(states[1], scene.get_ground_truth(index)) > 0.5


def test_motion_ignores_flicker_noise_and_exposure(make_frame):
    rng, targets = np.random.default_rng(0), MultiTracker(TrackingConfig(acquire="motion"))
    for index in range(0, 150, 3):
        frame = make_frame(index, (index, (100, 100, 30, 30)), (1, (200, 50, 40, 40)))
        noisy = frame.image * (1.3 if index > 70 else 1) + rng.normal(0, 6, frame.image.shape)
        frame.image[:] = noisy.clip(0, 255)
        assert not process_frame(targets, frame)


def test_motion_target_expires_and_another_is_acquired(make_frame):
    targets, ids = MultiTracker(TrackingConfig(acquire="motion")), []
    for index in range(0, 390, 2):
        objects = [(1, get_moving_box(index))] * (index < 80) + [
            (2, get_moving_box(index - 290))
        ] * (index > 290)
        states = process_frame(targets, make_frame(index, *objects))
        ids.append(list(states))
    assert [ids[39], ids[140], ids[-1]] == [[1], [], [2]]
    assert compute_iou(states[2], get_moving_box(index - 290)) > 0.5


def get_objects(index):
    """A small object at the top, a large one in the middle and a small one at the bottom."""
    x = 10 + 3 * max(index - 30, 0)
    objects = [(1, Box(x, 10, 24, 24)), (2, Box(x, 70, 56, 56)), (3, Box(x, 200, 24, 24))]
    return objects * (index >= 30)


@pytest.mark.parametrize(
    ("settings", "expected_indices"),
    [
        ({}, {0, 1, 2}),
        ({"acquire_min_size": 40}, {1}),
        ({"acquire_max_size": 40}, {0, 2}),
        ({"acquire_zones": ("top",)}, {0}),
        ({"ignore_zones": ("top",)}, {1, 2}),
        ({"acquire_max_size": 40, "ignore_zones": ("top",), "acquire_count": 1}, {2}),
    ],
)
def test_motion_acquires_several_objects_beside_a_named_target(
    make_frame, settings, expected_indices
):
    zones = {"top": ((0, 0), (320, 0), (320, 50), (0, 50))}
    targets = MultiTracker(TrackingConfig(acquire="motion", zones=zones, **settings))
    cat_box = Box(270, 150, 30, 30)
    for index in range(0, 76, 3):
        states = process_frame(targets, make_frame(index, (4, cat_box), *get_objects(index)))
        if index == 0:
            targets.add_target(cat_box, name="cat")
    assert states.pop(1).name == "cat" and len(states) == len(expected_indices)
    assert expected_indices == {
        index
        for index, (_, box) in enumerate(get_objects(75))
        if any(compute_iou(state, box) > 0.4 for state in states.values())
    }


def test_motion_acquires_at_most_acquire_count(make_frame):
    targets = MultiTracker(TrackingConfig(acquire="motion", acquire_count=2))
    for index in range(0, 76, 3):
        states = process_frame(targets, make_frame(index, *get_objects(index)))
    assert len(states) == 2


def test_returning_named_target_is_not_duplicated_by_motion(make_frame):
    targets = MultiTracker(TrackingConfig(acquire="motion"))
    for index in range(0, 150, 2):
        box = Box(200, 40, 40, 40) if index < 20 else get_moving_box(index - 70)
        states = process_frame(targets, make_frame(index, *[(1, box)] * (not 20 <= index < 70)))
        if index == 0:
            targets.add_target(box, name="cat")
    assert list(states) == [1] and compute_iou(states[1], box) > 0.5


@pytest.mark.parametrize("kind", ["cloud shadows", "rain", "insects"])
@pytest.mark.parametrize("seed", [0, 4])
def test_motion_ignores_weather_and_acquires_the_visitor_within_a_second(kind, seed):
    result = measure_scene(OutdoorScene(kind, seed, entry_time=3), fps=10)
    assert result.false_count == 0 and result.delay <= 1


def test_motion_acquires_nothing_while_the_camera_pans(make_frame):
    targets = MultiTracker(TrackingConfig(acquire="motion"))
    image = make_frame(0, (1, (100, 100, 40, 40)), (2, (200, 50, 30, 60))).image
    for index in range(40):
        assert not targets.update(np.roll(image, 3 * max(index - 10, 0), axis=1), index / 10)


@pytest.mark.parametrize(("size", "expected_id"), [(56, 2), (26, 1)], ids=["larger", "similar"])
def test_motion_candidate_displaces_only_a_much_smaller_target(make_frame, size, expected_id):
    targets = MultiTracker(TrackingConfig(acquire="motion", acquire_count=1))
    for index in range(0, 105, 3):
        boxes = [Box(10 + 2 * index, 10, 24, 24), Box(3 * index - 170, 120, size, size)]
        states = process_frame(targets, make_frame(index, *enumerate(boxes, 1)))
    assert list(states) == [expected_id]
    assert compute_iou(states[expected_id], boxes[expected_id - 1]) > 0.5


def test_motion_candidate_displaces_a_lost_target(make_frame):
    targets = MultiTracker(TrackingConfig(acquire="motion", acquire_count=1))
    for index in range(0, 120, 3):
        box = Box(10 + 3 * index, 10, 50, 50) if index < 60 else Box(3 * index - 170, 180, 30, 30)
        states = process_frame(targets, make_frame(index, (1 + (index >= 60), box)))
    assert list(states) == [2] and compute_iou(states[2], box) > 0.5


def test_motion_detector_accepts_changes_of_shape_and_clock():
    rng, detector = np.random.default_rng(0), MotionDetector()
    for shape in (2, 2), (2, 900, 3), (900, 2), (48, 64, 3), (48, 64):
        for index, time in enumerate([*np.arange(0, 1, 0.1), 1, 1, 0.5, 9]):
            image = rng.integers(256, size=shape, dtype=np.uint8)
            assert detector.detect_objects(Frame(image, index, round(time * 1e9), 0)) == []


@pytest.mark.parametrize("count", [3, 4, 9])
def test_compute_median_matches_sorting(count):
    images = np.random.default_rng(count).integers(256, size=(count, 5, 7, 3), dtype=np.uint8)
    assert (compute_median(images) == np.sort(images, axis=0)[count // 2]).all()
