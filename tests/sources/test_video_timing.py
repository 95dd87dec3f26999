"""Times, frame numbers and damage, against ffprobe and against the undamaged file."""

import json
import shutil
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from edgetrack.sources import seekable_reader
from edgetrack.sources.files import open_frame_reader
from edgetrack.sources.seekable_reader import SeekableReader

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8), (96, 64))
CODEC_OPTIONS = {
    "libx264": {"g": "10", "bf": "2", "preset": "superfast"},
    "libx265": {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"},
    "mpeg2video": {"g": "10", "bf": "2"},
}


def write_video(path, timestamps, codec="libx264", rate=10, muxer_options=None):
    """`timestamps` are in frame intervals."""
    with av.open(path, "w", container_options=muxer_options or {}) as container:
        stream = container.add_stream(codec, rate, CODEC_OPTIONS.get(codec, {}))
        stream.cctx.width, stream.cctx.height = 96, 64
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index, timestamp in enumerate(timestamps):
            frame = av.VideoFrame.from_ndarray(
                np.roll(TEXTURE, 3 * index, 1) // 2 + index % 99, "bgr24"
            )
            frame.pts, frame.time_base = timestamp, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_times(path, **options):
    return [frame.time for frame in open_frame_reader(path, **options).read_frames()]


def probe_times(path):
    if not shutil.which("ffprobe"):
        pytest.skip("needs ffprobe on PATH")
    command = ["ffprobe", "-v", "quiet", "-of", "json", "-show_entries", "frame=pts_time", path]
    frames = json.loads(subprocess.check_output(command))["frames"]
    return [float(frame["pts_time"]) - float(frames[0]["pts_time"]) for frame in frames]


@pytest.mark.parametrize("gap", [150, 36_000])
@pytest.mark.parametrize("suffix", [".ts", ".m2ts", ".mkv", ".mp4"])
def test_read_frames_with_outage_agrees_with_ffprobe(tmp_path, caplog, suffix, gap):
    path = write_video(tmp_path / f"a{suffix}", [*range(20), *range(gap, gap + 20)])
    times = read_times(path)
    assert times == pytest.approx(probe_times(path), abs=1e-4)
    assert times[-1] == pytest.approx((gap + 19) / 10)
    assert not caplog.text


def test_joined_ts_files_keep_forward_gap_and_report_restart(tmp_path, caplog):
    first, later = (write_video(tmp_path / f"{n}.ts", range(n, n + 10)) for n in (2, 162))
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + later.read_bytes() + first.read_bytes())
    expected = [*range(10), *range(160, 180)]
    assert read_times(tmp_path / "a.ts") == pytest.approx(np.divide(expected, 10))
    assert "timestamps restart near frame 20" in caplog.text


def test_ts_clock_wraparound_keeps_times(tmp_path):
    start = 2**33 // 9000 - 10
    path = write_video(tmp_path / "a.ts", range(start, start + 20))
    assert read_times(path) == pytest.approx(np.arange(20) / 10)


def test_one_wrong_ts_timestamp_shifts_no_other_frame(tmp_path):
    data = bytearray(write_video(tmp_path / "a.ts", range(30), "mpeg4").read_bytes())
    header = data.index(b"\0\0\1\xe0", len(data) // 2)
    data[header + 10] ^= 0x10  # adds 746 s
    (tmp_path / "a.ts").write_bytes(data)
    assert read_times(tmp_path / "a.ts") == pytest.approx(np.arange(30) / 10)


@pytest.mark.parametrize("rate", [12, Fraction(30_000, 1001), 120])
@pytest.mark.parametrize(
    ("suffix", "codec"), [(".h264", "libx264"), (".hevc", "libx265"), (".m2v", "mpeg2video")]
)
def test_raw_stream_has_its_stated_rate(tmp_path, suffix, codec, rate):
    path = write_video(tmp_path / f"a{suffix}", range(12), codec, rate)
    assert open_frame_reader(path).fps == pytest.approx(rate)
    assert read_times(path) == pytest.approx(np.arange(12) / float(rate))


DAMAGED_FORMATS = [
    (".ts", "libx264"),
    (".m2ts", "libx264"),
    (".mkv", "libx264"),
    (".flv", "libx264"),
    (".avi", "libx264"),
    (".avi", "mjpeg"),
    (".mp4", "libx264"),
]


@pytest.mark.parametrize(("suffix", "codec"), DAMAGED_FORMATS)
def test_zeroed_range_keeps_later_frame_numbers(tmp_path, caplog, monkeypatch, suffix, codec):
    options = {"cluster_time_limit": "500"} if suffix == ".mkv" else {}
    path = write_video(tmp_path / f"a{suffix}", range(60), codec, muxer_options=options)
    expected = list(open_frame_reader(path).read_frames())
    data = bytearray(path.read_bytes())
    start, stop = len(data) * 4 // 10, len(data) * 6 // 10
    data[start:stop] = bytes(stop - start)
    path.write_bytes(data)

    reader = SeekableReader(path)
    frames = list(reader.index_frames())

    assert [frame.time for frame in frames] == pytest.approx([frame.time for frame in expected])
    assert np.array_equal(frames[55].image, expected[55].image)
    assert any(frame.is_damaged for frame in frames) and "damaged frame(s)" in caplog.text
    monkeypatch.setattr(seekable_reader, "MAX_SPOOL_BYTES", 12 * TEXTURE.nbytes)
    for frame, other in zip(reader.read_frames(59, -1), reversed(frames), strict=True):
        assert np.array_equal(frame.image, other.image) and frame[1:] == other[1:]


def test_ts_is_read_past_megabyte_of_zeros(tmp_path, caplog):
    data = write_video(tmp_path / "a.ts", range(400), "mpeg2video").read_bytes()
    middle = len(data) // 188 * 3 // 4 * 188
    (tmp_path / "a.ts").write_bytes(data[:middle] + bytes(1 << 20) + data[middle:])
    assert read_times(tmp_path / "a.ts") == pytest.approx(np.arange(400) / 10)
    assert "damaged or missing" in caplog.text


@pytest.mark.parametrize(("suffix", "codec"), DAMAGED_FORMATS)
def test_truncated_file_is_reported(tmp_path, caplog, suffix, codec):
    options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = write_video(tmp_path / f"a{suffix}", range(60), codec, muxer_options=options)
    assert len(read_times(path)) == 60 and not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    assert 10 < len(read_times(path)) < 60
    assert "truncated" in caplog.text


def test_missing_numbered_image_is_reported(tmp_path, caplog):
    for number in 1, 2, 3, 6, 7:
        cv2.imwrite(str(tmp_path / f"{number}.png"), TEXTURE)
    assert read_times(tmp_path, capture_fps=0.5) == [0, 2, 4, 6, 8]
    assert "2 image(s) are missing between 3.png and 6.png" in caplog.text
