import copy
import gc
import math
import pickle
import tracemalloc

import numpy as np
import pytest

from edgetrack import Box, State, Tracker
from tools.simulation.scene import SceneGenerator

PATH = [Box(100 + 3 * step, 80 + step, 40, 50) for step in range(25)]


@pytest.fixture(scope="module")
def frames():
    scene = SceneGenerator(1, (320, 240))
    return [scene.render_frame(box) for box in PATH]


def track_frames(frames):
    tracker = Tracker()
    tracker.init(frames[0], PATH[0])
    return [tracker.update(frame) for frame in frames[1:]]


def make_read_only(frame):
    return np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.copy,
        make_read_only,
        np.asfortranarray,
        lambda frame: np.pad(frame, ((0, 0), (0, 9), (0, 1)))[:, :-9, :3],
        lambda frame: frame[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    ],
)
def test_same_pixels_give_the_same_boxes(frames, layout):
    results = track_frames([layout(frame) for frame in frames])
    assert results == track_frames(frames)
    assert results[-1].box.iou(PATH[-1]) > 0.8


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copy_gives_the_same_boxes(frames, copier):
    tracker = Tracker()
    tracker.init(frames[0], PATH[0])
    for frame in frames[1:12]:
        tracker.update(frame)
    duplicate, rest = copier(tracker), [*frames[12:], 0 * frames[0], *frames[:9]]
    assert list(map(duplicate.update, rest)) == list(map(tracker.update, rest))


def test_gray_is_followed_like_three_equal_channels(frames):
    gray = [frame[..., 1] for frame in frames]
    assert track_frames(gray) == track_frames([np.dstack([plane] * 3) for plane in gray])
    assert track_frames(gray)[-1].box.iou(PATH[-1]) > 0.8


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((10, 10, 0, 5), "empty"),
        ((10, 10, 5, -5), "empty"),
        ((math.nan, 10, 5, 5), "NaN"),
        ((400, 10, 50, 50), "outside the 320x240 frame"),
        ((319, 10, 50, 50), "too small"),
        ((1, 2, 3), "four numbers"),
        ("1234", "four numbers"),
        (None, "four numbers"),
    ],
)
def test_bad_box_is_named_and_the_track_goes_on(frames, box, cause):
    tracker = Tracker()
    tracker.init(frames[0], PATH[0])
    with pytest.raises(ValueError, match=cause):
        tracker.init(frames[1], box)
    assert tracker.update(frames[1]) == track_frames(frames)[0]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NumPy array"),
        (np.zeros((9, 9, 3)), "uint8"),
        (np.zeros((9, 9, 4), np.uint8), "shape"),
        (np.zeros((0, 9), np.uint8), "pixels a side"),
    ],
)
def test_bad_frame_is_named_and_the_track_goes_on(frames, frame, cause):
    tracker = Tracker()
    tracker.init(frames[0], PATH[0])
    with pytest.raises(ValueError, match=cause):
        tracker.update(frame)
    assert tracker.update(frames[1]) == track_frames(frames)[0]


def test_misuse_is_named(frames):
    with pytest.raises(RuntimeError, match="init"):
        Tracker().update(frames[0])
    with pytest.raises(ValueError, match="choose from default"):
        Tracker("best")
    with pytest.raises(ValueError, match="no setting 'speed'"):
        Tracker(speed=11)


def test_box_partly_outside_is_clipped(frames):
    assert Tracker().init(frames[0], (-10, 200, 50, 60)) == (0, 200, 40, 40)


@pytest.mark.parametrize("seed", range(30))
def test_any_frame_and_box_give_sound_results(seed):
    rng = np.random.default_rng(seed)
    size = np.exp(rng.uniform(np.log(2), np.log(900), 2)).astype(int)
    sides = np.exp(rng.uniform(np.log(2), np.log(size)))
    first = rng.integers(rng.choice([1, 256]), size=(*size[::-1], 3), dtype=np.uint8)
    tracker = Tracker()
    tracker.init(first, (*np.floor(rng.uniform(0, 1, 2) * (size - sides)), *sides))
    for step in range(12):
        result = tracker.update(np.roll(first, step, 1) if step % 6 < 3 else ~first)
        assert 0 <= result.confidence <= 1
        assert result.box is None or result.box.intersection(Box(0, 0, *size)).area > 0
    Tracker.from_bytes(tracker.to_bytes()).update(first)


def test_memory_is_bounded(frames):
    tracker = Tracker()
    tracemalloc.start()
    tracker.init(frames[0], PATH[0])
    sizes = []
    for _ in range(16):
        for frame in [*frames, *frames[::-1], *[np.zeros_like(frames[0])] * 5]:
            tracker.update(frame)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[8:]) - max(sizes[:8]) < 60_000  # one stored template may come and go


def test_maps_peak_on_the_target(frames):
    tracker = Tracker()
    tracker.init(frames[0], PATH[0])
    tracker.update(frames[3])
    assert list(tracker.maps()) == ["network", "gradient", "colour", "ferns", "fused"]
    for scores, region in tracker.maps().values():
        cell = np.unravel_index(scores.argmax(), scores.shape)[::-1]
        peak = region[:2] + (np.add(cell, 0.5) / scores.shape[::-1]) * region[2:]
        assert math.dist(peak, PATH[3].center) < 8
        assert 0.3 < scores.max() < 1.5


def test_expect_and_avoid_choose_between_twins():
    scene, left, right = SceneGenerator(0), Box(100, 200, 50, 50), Box(400, 200, 50, 50)
    twins = scene.render_frame(left, front=(scene.sprite, right))
    tracker = Tracker()
    tracker.init(scene.render_frame(left), left)
    tracker.expect((250, 20, 50, 50))
    assert tracker.update(twins).box.iou(left) > 0.8
    tracker.expect(right)
    assert tracker.update(twins).box.iou(right) > 0.8
    tracker.avoid([left])
    assert [tracker.update(scene.render_frame(left)) for _ in range(20)][-1].state is State.LOST
    tracker.avoid([])
    assert [tracker.update(scene.render_frame(left)) for _ in range(20)][-1].box.iou(left) > 0.8
