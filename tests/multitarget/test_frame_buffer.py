import tracemalloc

import numpy as np
import pytest

from edgetrack.multitarget.frame_buffer import FrameBuffer


@pytest.mark.parametrize("size", [(320, 240), (641, 479), (1920, 1080)])
def test_three_seconds_fit_the_capacity_at_any_size(make_frame, size):
    frame = make_frame(0, (1, (100, 100, 90, 90)), size=size)
    frame_buffer = FrameBuffer(capacity_mb=36)
    tracemalloc.start()
    for index in range(130):
        frame_buffer = frame_buffer.with_frame(
            type(frame)(frame.image, index, index * 10**9 // 30, 0)
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 37e6
    old = frame_buffer.restore_frame(129 - 90)
    assert old.size == size
    assert abs(old.image.astype(int) - frame.image)[100:190, 100:190].mean() < 20
    assert np.array_equal(frame_buffer.restore_frame(128).image, frame.image)


@pytest.mark.parametrize("fps", [30, 120])
def test_memory_is_independent_of_frame_rate(make_frame, fps):
    frame, frame_buffer = make_frame(0, size=(640, 480)), FrameBuffer()
    tracemalloc.start()
    for index in range(5 * fps):
        frame_buffer = frame_buffer.with_frame(
            type(frame)(frame.image, index, index * 10**9 // fps, 0)
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 13e6 and frame_buffer.restore_frame(2 * fps).index == 2 * fps


def test_dropped_frame_resolves_to_its_nearest_neighbor(make_frame):
    frame_buffer = FrameBuffer(36)
    for index in 0, 4, 5:
        frame_buffer = frame_buffer.with_frame(make_frame(index))
    assert [frame_buffer.restore_frame(index).index for index in range(6)] == [0, 0, 0, 4, 4, 5]
    assert frame_buffer.get_indices_after(0) == [4, 5]


def test_size_change_discards_older_frames(make_frame):
    frame_buffer = FrameBuffer(36)
    frame_buffer = frame_buffer.with_frame(make_frame(0))
    frame_buffer = frame_buffer.with_frame(make_frame(1, size=(160, 120)))
    with pytest.raises(ValueError, match="expired"):
        frame_buffer.restore_frame(0)
