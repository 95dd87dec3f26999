import av
import cv2
import numpy as np
import pytest

from edgetrack import Box, Result, State
from edgetrack.imaging.drawing import STATE_COLORS, VideoWriter, annotate_frame
from edgetrack.sources.video_reader import VideoReader


def test_result_is_drawn_on_bgr_copy():
    frame = np.zeros((120, 160), np.uint8)
    image = annotate_frame(frame, Result(State.UNCERTAIN, Box(40, 50, 30, 20), 0.5))
    assert tuple(image[60, 40]) == tuple(image[69, 55]) == STATE_COLORS[State.UNCERTAIN]
    assert not image[60, 55].any()
    assert not frame.any()


@pytest.mark.parametrize("suffix", [".MP4", ".mkv", ".avi", ".webm"])
def test_video_keeps_frames_colors_and_timestamps(tmp_path, suffix):
    path, times, color = tmp_path / f"clip{suffix}", [0, 0.04, 0.4, 0.44], (200, 40, 90)
    with VideoWriter(path, 25) as writer:
        for size, time in zip((63, 63, 48, 63), times, strict=True):
            writer.write(np.full((size, size, 3), color, np.uint8), time)
    assert [frame.time for frame in VideoReader(path).read_frames()] == pytest.approx(times)
    image = cv2.VideoCapture(str(path)).read()[1]
    assert image.shape == (64, 64, 3) and image[9, 9].tolist() == pytest.approx(color, abs=5)
    with av.open(path) as container:
        expected_codec = "vp9" if suffix == ".webm" else "h264"
        assert container.streams.video[0].cctx.name == expected_codec


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/clip.mp4", "No such file"), ("full.mp4", "No space left")]
)
def test_write_error_names_file_and_cause(tmp_path, name, cause):
    (tmp_path / "full.mp4").symlink_to("/dev/full")
    with (
        pytest.raises(OSError, match=f"cannot write .*{name}: {cause}"),
        VideoWriter(tmp_path / name, 25) as writer,
    ):
        writer.write(np.zeros((64, 64, 3), np.uint8))


def test_unclosed_mp4_plays_up_to_last_second(tmp_path):
    with VideoWriter(tmp_path / "clip.mp4", 10) as writer:
        for level in range(35):
            writer.write(np.full((64, 64, 3), level, np.uint8))
        (tmp_path / "killed.mp4").write_bytes((tmp_path / "clip.mp4").read_bytes())
    assert len(list(VideoReader(tmp_path / "killed.mp4"))) == 30
    assert cv2.VideoCapture(str(tmp_path / "clip.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 35


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_video_keeps_gap_of_half_a_day(tmp_path, suffix):
    with VideoWriter(tmp_path / f"clip{suffix}", 5) as writer:
        for time in 0, 1, 43_200:
            writer.write(np.zeros((32, 32, 3), np.uint8), time)
    assert VideoReader(writer.path).read_timestamps()[-1] == pytest.approx(43_200)
