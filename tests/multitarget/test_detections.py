import math

import numpy as np
import pytest

from edgetrack import Box, MultiTracker, TrackingConfig

ZONES = {"left": ((0, 0), (160, 0), (160, 240), (0, 240))}


def get_moving_box(index):
    return Box(20 + 2 * index, 100, 40, 40)


def test_late_detections_keep_one_id_that_is_always_published(make_frame):
    targets = MultiTracker()
    for index in range(76):
        states = targets.update(make_frame(index, (1, get_moving_box(index))).image)
        if index > 30:
            assert [(state.id, state.label) for state in states] == [(1, "person")]
            assert states[0].box
        if index >= 30 and index % 15 == 0:
            box = get_moving_box(index - 30)
            assert targets.submit_detections([box], [0.9], ["person"], frame=index - 30) == [1]
    assert states[0].state == "tracking" and states[0].box.iou(get_moving_box(75)) > 0.7


@pytest.mark.parametrize("dx", [8, 18], ids=["slight", "severe"])
def test_detection_on_a_past_frame_corrects_drift(make_frame, dx):
    targets = MultiTracker()
    for index in range(24):
        states = targets.update(make_frame(index, (1, get_moving_box(index))).image)
        if index == 0:
            targets.add_target(get_moving_box(0).translate(dx, 0), name="cat")
        if index == 14:
            assert targets.submit_detections([get_moving_box(8)], frame=8) == [1]
    assert states[0].name == "cat" and states[0].box.iou(get_moving_box(23)) > 0.8
    assert states[0].velocity == pytest.approx((60, 0), abs=25)


@pytest.mark.parametrize(
    ("texture", "box", "expected_id"),
    [(2, get_moving_box(25), 1), (1, Box(250, 20, 40, 40), 1), (3, Box(250, 20, 40, 40), 2)],
    ids=["changed, on its path", "unchanged, elsewhere", "another object"],
)
def test_detection_revives_only_a_plausible_lost_target(make_frame, texture, box, expected_id):
    targets = MultiTracker()
    for index in range(25):
        states = targets.update(
            make_frame(index, *[(1, get_moving_box(index))] * (index < 10)).image
        )
        if index == 0:
            targets.submit_detections([get_moving_box(0)], labels=["person"])
    assert states[0].state == "lost"
    image = make_frame(25, (texture, box)).image
    targets.update(image)
    assert targets.submit_detections([box], labels=["person"]) == [expected_id]
    assert targets.update(image)[expected_id - 1].box.iou(box) > 0.7


@pytest.mark.parametrize(
    ("settings", "expected_ids"),
    [
        ({}, [2, 1, None]),
        ({"acquire_labels": "Person, traffic light"}, [1, None, None]),
        ({"acquire_min_score": 0.2}, [2, 1, 3]),
        ({"acquire_zones": ["left"]}, [1, None, None]),
        ({"ignore_zones": ["left"]}, [None, 1, None]),
        ({"acquire_min_size": 50}, [1, None, None]),
        ({"acquire_count": 1}, [None, 1, None]),
        ({"acquire_count": 0}, [None, None, None]),
    ],
)
def test_settings_select_the_detections_that_start_targets(make_frame, settings, expected_ids):
    boxes = [(20, 50, 30, 80), (200, 50, 40, 30), (200, 150, 30, 60)]
    targets = MultiTracker(TrackingConfig(zones=ZONES, **settings))
    targets.update(make_frame(0, *enumerate(boxes)).image)
    labels = ["person", "cat", "person"]
    assert targets.submit_detections(boxes, [0.8, 0.9, 0.3], labels) == expected_ids


def test_missed_target_is_suspended_and_expires_unless_a_user_selected_it(make_frame):
    boxes, targets, history = [(20, 50, 40, 40), (200, 50, 40, 40)], MultiTracker(), []
    image = make_frame(0, *enumerate(boxes)).image
    for index in range(18):
        history.append({s.id: bool(s.box) for s in targets.update(image, index / 2)})
        if index == 0:
            targets.add_target(boxes[0])
        targets.submit_detections(boxes * (index < 2))
    assert [history[4], history[5], history[-1]] == [
        {1: True, 2: True},
        {1: True, 2: False},
        {1: True},
    ]


def test_target_continues_while_the_detector_is_silent(make_frame):
    targets, image = MultiTracker(), make_frame(0, (1, get_moving_box(0))).image
    targets.update(image, 0)
    targets.submit_detections([get_moving_box(0)])
    assert all(targets.update(image, time)[0].box for time in range(1, 12))


def test_detected_stationary_target_does_not_expire(make_frame):
    targets, image = MultiTracker(), make_frame(0, (1, get_moving_box(0))).image
    for time in range(0, 80, 4):
        targets.update(image, time)
        assert targets.submit_detections([get_moving_box(0)]) == [1]


def test_label_survives_one_misclassification_and_duplicate_boxes(make_frame):
    targets, box = MultiTracker(), get_moving_box(0)
    image = make_frame(0, (1, box)).image
    for labels in ["cat", "dog"], ["cat"], ["dog"]:
        targets.update(image)
        assert targets.submit_detections([box] * len(labels), None, labels)[0] == 1
    assert [state.label for state in targets.update(image)] == ["cat"]


def test_numpy_results_and_unusable_boxes_are_accepted(make_frame):
    targets = MultiTracker()
    targets.update(make_frame(0).image[..., 0])
    boxes = np.float32([(9, 9, 0, 0), (900, 9, 20, 20), (-10, 220, 40, 40)])
    assert targets.submit_detections(boxes, np.ones(3), np.float32([1, 2, 17])) == [None, None, 1]
    assert targets.get_target_states((320, 240))[0].label == "17"
    assert (
        targets.submit_detections(np.empty((0, 4)), [], []) == targets.submit_detections([]) == []
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"boxes": (1, 2, 30, 40)}, r"boxes\[0\]: expected a list"),
        ({"boxes": [(1, 2, 30, 40, 0.9)]}, "not 5 numbers"),
        ({"boxes": [(1, 2, math.nan, 40)]}, r"boxes\[0\]: nan"),
        ({"boxes": [(1, 2, -30, 40)]}, "negative"),
        ({"boxes": [(0.1, 0.2, 0.3, 0.4)]}, "pixels"),
        ({"boxes": [(1, 2, 30, 40)] * 301}, "at most 300"),
        ({"scores": [87]}, r"scores\[0\]: 87 is not between 0 and 1"),
        ({"scores": []}, "1 boxes but 0 scores"),
        ({"labels": "cat"}, "labels: expected a list"),
        ({"labels": ["a\nb"]}, r"labels\[0\]"),
        ({"frame": 9}, "has not arrived"),
    ],
)
def test_invalid_detections_name_the_cause_and_change_nothing(make_frame, arguments, cause):
    targets = MultiTracker()
    targets.update(make_frame(0).image)
    with pytest.raises(ValueError, match=cause):
        targets.submit_detections(**{"boxes": [(1, 2, 30, 40)]} | arguments)
    assert not targets.targets
