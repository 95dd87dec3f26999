import numpy as np
import pytest

from edgetrack import Box, MultiTracker
from edgetrack.multitarget.commands import execute_command
from edgetrack.protocol.commands import ClearCommand, SelectCommand


def process_frame(targets, frame):
    targets.locate(frame)
    states = targets.get_target_states(frame.size)
    targets.learn(frame)
    return {state.id: state for state in states}


def compute_iou(state, box):
    return Box(*state.box).iou(Box(*box)) if state.box else 0


def get_moving_box(index):
    return Box(20 + 2 * index, 150 - index, 40, 40)


def test_velocity_is_in_pixels_per_second_across_dropped_frames(make_frame):
    targets = MultiTracker()
    process_frame(targets, make_frame(0, (1, get_moving_box(0))))
    execute_command(targets, SelectCommand(box=get_moving_box(0)))
    states = [
        process_frame(targets, make_frame(i, (1, get_moving_box(i))))[1]
        for i in range(1, 90)
        if i % 3
    ]
    velocity = np.mean([state.velocity for state in states[10:]], axis=0)
    assert velocity == pytest.approx([60, -30], abs=5)


def test_target_selected_three_seconds_ago_catches_up(make_frame):
    static_box = Box(250, 180, 40, 40)
    frames = [
        make_frame(index, (1, get_moving_box(index)), (2, static_box)) for index in range(115)
    ]
    targets = MultiTracker()
    for frame in frames[:101]:
        process_frame(targets, frame)
    execute_command(targets, SelectCommand(box=static_box, name="static"))
    with pytest.raises(ValueError, match="frame 1 has expired"):
        execute_command(targets, SelectCommand(box=get_moving_box(1), frame=1))

    assert execute_command(targets, SelectCommand(box=get_moving_box(10), frame=10)).id == 2
    states = [process_frame(targets, frame) for frame in frames[101:]]

    assert all(compute_iou(each[1], static_box) > 0.7 for each in states)
    assert [each[2].state for each in (states[0], states[-1])] == ["uncertain", "tracking"]
    assert all(each[2].box for each in states), "it is published while it catches up"
    assert compute_iou(states[-1][2], get_moving_box(114)) > 0.7


def test_select_replacement_rules(make_frame):
    targets = MultiTracker()
    process_frame(targets, make_frame(0, (1, get_moving_box(0))))

    def select_target(**fields):
        execute_command(targets, SelectCommand(box=get_moving_box(0), **fields))
        return {target.id: target.name for target in targets}

    assert select_target() == {1: None}
    assert select_target() == {2: None}
    assert select_target(add=True) == {2: None, 3: None}
    assert select_target(name="cat") == {2: None, 3: None, 4: "cat"}
    assert select_target(name="cat") == select_target(id=4) == {2: None, 3: None, 4: "cat"}
    assert select_target() == {4: "cat", 5: None}
    with pytest.raises(ValueError, match="4 already has the name"):
        select_target(id=5, name="cat")
    assert execute_command(targets, ClearCommand(name="cat")).cleared == [4]
    for _ in range(15):
        full = select_target(add=True)
    with pytest.raises(ValueError, match="at most 16"):
        select_target(add=True)
    assert select_target(id=5) == full
    assert len(execute_command(targets, ClearCommand()).cleared) == 16


def test_results_are_independent_of_thread_count(make_frame):
    def get_objects(index):
        return [(n, Box(10 + 70 * (n % 4) + index, 40 + 110 * (n // 4), 36, 36)) for n in range(8)]

    results = []
    for thread_count in 1, 4:
        targets = MultiTracker(thread_count=thread_count)
        process_frame(targets, make_frame(0, *get_objects(0)))
        for _, box in get_objects(0):
            execute_command(targets, SelectCommand(box=box, add=True))
        results.append(
            [
                process_frame(targets, make_frame(index, *get_objects(index)))
                for index in range(1, 20)
            ]
        )
    assert results[0] == results[1]
    assert all(compute_iou(results[1][-1][n + 1], box) > 0.7 for n, box in get_objects(19))


@pytest.mark.parametrize(
    "velocities",
    [[(3, 0), (-3, 0)], [(3, 2), (-2, 3)], [(0, 0), (4, 1)], [(4, 1), (0, 0)]],
    ids=["head-on", "slanting", "in front of a static one", "behind a static one"],
)
@pytest.mark.parametrize("textures", [(1, 1), (1, 2)], ids=["identical", "distinct"])
def test_crossing_targets_keep_their_ids(make_frame, textures, velocities):
    def get_boxes(index):  # one occludes the other in frame 22
        return [Box(140 + x * (index - 22), 100 + y * (index - 22), 36, 36) for x, y in velocities]

    targets = MultiTracker()
    for index in range(46):
        states = process_frame(
            targets, make_frame(index, *zip(textures, get_boxes(index), strict=True))
        )
        for box in get_boxes(0) * (index == 0):
            execute_command(targets, SelectCommand(box=box, add=True))
    assert [compute_iou(states[id], box) > 0.5 for id, box in enumerate(get_boxes(45), 1)] == [
        True,
        True,
    ]


@pytest.mark.parametrize("x", [110, 200], ids=["near", "far"])
def test_lost_target_is_not_redetected_on_another_target(make_frame, x):
    boxes, targets = [Box(60, 100, 36, 36), Box(x, 110, 36, 36)], MultiTracker()
    for index in range(45):
        states = process_frame(
            targets, make_frame(index, *((1, box) for box in boxes[: 1 + (index < 10)]))
        )
        for box in boxes * (index == 0):
            execute_command(targets, SelectCommand(box=box, add=True))
    assert compute_iou(states[1], boxes[0]) > 0.5 and compute_iou(states[2], boxes[0]) < 0.5


def test_public_interface_with_a_reused_array(make_frame):
    targets, image = MultiTracker(), make_frame(0).image
    for index in range(20):
        image[:] = make_frame(index, (1, get_moving_box(index))).image
        states = targets.update(image)
        if index == 2:
            assert targets.add_target(get_moving_box(0), frame=0, name="cat").id == 1
    assert compute_iou(states[0], get_moving_box(19)) > 0.7
    assert states[0].velocity == pytest.approx((60, -30), abs=15)
    targets.rename_target(1, "dog")
    assert targets.update(image)[0].name == "dog"
    assert MultiTracker().load_target(targets.save_target(1)).state == "lost"


def test_lost_target_has_last_seen_and_a_prediction_for_one_second(make_frame):
    targets, states = MultiTracker(), []
    for index in range(70):
        frame = make_frame(index, *[(1, get_moving_box(index))] * (index < 30))
        states.append(process_frame(targets, frame).get(1))
        if index == 0:
            targets.add_target(get_moving_box(0))
    last_index = max(index for index in range(1, 70) if states[index].box)
    assert states[29].last_seen is None and states[29].predicted_box is None
    assert states[69].last_seen.frame == last_index
    assert states[69].last_seen.box == states[last_index].box
    for index in range(last_index + 1, 70):
        predicted_box = states[index].predicted_box
        assert states[index].box is None and bool(predicted_box) == (index <= last_index + 30)
        assert not predicted_box or predicted_box.iou(get_moving_box(index)) > 0.6


def test_reported_camera_motion_keeps_the_track_between_identical_objects(make_frame):
    """The shift puts a distractor exactly where the target was."""
    targets = MultiTracker()
    for index in range(16):
        x = 60 if index < 10 else 150
        if index == 10:
            targets.compensate_motion(90, 0)
        objects = [(1, Box(x, 100, 36, 36))] + [(1, Box(60, 100, 36, 36))] * (index >= 10)
        states = process_frame(targets, make_frame(index, *objects))
        if index == 0:
            targets.add_target(objects[0][1])
    assert compute_iou(states[1], (150, 100, 36, 36)) > 0.7
