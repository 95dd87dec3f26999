import time
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from edgetrack.sources.bit_depth import BitDepthConverter
from edgetrack.sources.capture import CaptureThread
from edgetrack.sources.factory import open_source
from edgetrack.sources.files import open_frame_reader
from edgetrack.sources.settings import SourceSettings

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8), np.uint8), (64, 48))


def make_image(level):
    return np.full((48, 64, 3), 10 * level, np.uint8)


def get_levels(images):
    return [round(image.mean() / 10) for image in images]


def write_video(path, codec, timestamps, rate=25, damaged=(), **options):
    """Frame i has level i. The packets at the `damaged` indices are overwritten with zeros."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options)
        stream.cctx.width, stream.cctx.height = 64, 48
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for level, timestamp in enumerate(timestamps):
            frame = av.VideoFrame.from_ndarray(make_image(level), "bgr24")
            frame.pts, frame.time_base = timestamp, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    with av.open(path) as container:
        packets = sorted((p.pts or 0, p.pos, p.size) for p in container.demux() if p.size)
    with path.open("r+b") as file:
        for _, position, size in (packets[index] for index in damaged):
            file.seek(position)
            file.write(bytes(size))
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("12:30 é.avi", "mjpeg"),
        ("b_frames.avi", "libx264"),
        ("clip.mp4", "libx264"),
        ("clip.ts", "libx264"),
        ("raw.h264", "libx264"),
        ("av1.mkv", "libsvtav1"),
    ],
)
def test_video_gives_every_frame_with_its_time_on_each_read(tmp_path, monkeypatch, name, codec):
    write_video(tmp_path / name, codec, range(12))
    monkeypatch.chdir(tmp_path)
    reader = open_frame_reader((tmp_path / name).relative_to(tmp_path))
    assert reader.fps == 25
    assert get_levels(reader) == get_levels(reader) == list(range(12))
    assert [frame.time for frame in reader.read_frames()] == pytest.approx(np.arange(12) / 25)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_variable_frame_rate_keeps_timestamps(tmp_path, name, codec):
    ticks = [0, 120, 240, 360, 380, 900, 1020]
    reader = open_frame_reader(write_video(tmp_path / name, codec, ticks, rate=600))
    assert [frame.time for frame in reader.read_frames()] == pytest.approx(np.divide(ticks, 600))
    assert 4 <= reader.fps <= 7


def test_concatenated_streams_keep_increasing_times(tmp_path):
    data = write_video(tmp_path / "a.ts", "libx264", range(6)).read_bytes()
    (tmp_path / "b.ts").write_bytes(2 * data)
    times = [frame.time for frame in open_frame_reader(tmp_path / "b.ts").read_frames()]
    assert times == pytest.approx(np.arange(12) / 25)


def test_rotation_metadata_is_applied(tmp_path):
    path = tmp_path / "phone.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25)
        stream.cctx.width, stream.cctx.height = 64, 48
        stream.set_display_rotation(-90)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(TEXTURE, "gray")))
        container.mux(stream.encode(None))
    (image,) = open_frame_reader(path)
    assert cv2.absdiff(image[..., 1], cv2.rotate(TEXTURE, cv2.ROTATE_90_CLOCKWISE)).mean() < 6


@pytest.mark.parametrize("damaged_index", [0, 5, 11])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "mjpeg", {}),
        ("a.mov", "mjpeg", {}),
        ("a.mp4", "libx264", {"g": "1"}),
    ],
)
def test_damaged_frame_is_counted_and_indices_stay_aligned(
    tmp_path, caplog, name, codec, options, damaged_index
):
    path = write_video(tmp_path / name, codec, range(12), damaged=[damaged_index], **options)
    frames = list(open_frame_reader(path).read_frames())
    expected = list(range(12))
    expected[damaged_index] = abs(damaged_index - 1)
    assert get_levels(frame.image for frame in frames) == expected
    assert [index for index, frame in enumerate(frames) if frame.is_damaged] == [damaged_index]
    assert f"skipped 1 damaged frame(s), the first at index {damaged_index}" in caplog.text


@pytest.mark.parametrize("damaged_index", [0, 3, 4, 8])
def test_damage_among_reordered_frames_keeps_later_indices(tmp_path, damaged_index):
    options = {"x264-params": "keyint=8:scenecut=0:bframes=3:b-adapt=0"}
    path = write_video(tmp_path / "a.mp4", "libx264", range(24), damaged=[damaged_index], **options)
    frames = list(open_frame_reader(path).read_frames())
    assert frames[damaged_index].is_damaged
    assert get_levels(frame.image for frame in frames)[16:] == list(range(16, 24))


def test_capture_skips_damaged_frame_and_keeps_frame_numbers(tmp_path):
    path = write_video(tmp_path / "a.avi", "mjpeg", range(6), rate=100, damaged=[2])
    frames = []
    with CaptureThread(open_source(str(path), SourceSettings())) as capture:
        while frame := capture.get_latest_frame(20):
            frames.append(frame)
    assert [frame.index for frame in frames] == get_levels(frame.image for frame in frames)
    assert (frames[-1].index, capture.damaged) == (5, 1)


def test_directory_is_read_in_natural_order_in_any_case(tmp_path):
    for index, name in enumerate(["f1.png", "F2.JPG", "f10.Jpeg", "f011.bmp"]):
        cv2.imwrite(str(tmp_path / name), make_image(index))
    (tmp_path / "._f1.png").write_text("left by macOS")
    (tmp_path / "groundtruth.txt").write_text("1,2,3,4")
    (tmp_path / "f3.png").write_text("damaged")
    assert get_levels(open_frame_reader(tmp_path)) == [0, 1, 1, 2, 3]


def test_every_tiff_page_is_a_frame(tmp_path):
    cv2.imwritemulti(str(tmp_path / "1.tif"), [make_image(level) for level in range(19)])
    cv2.imwrite(str(tmp_path / "2.tif"), make_image(19))
    assert get_levels(open_frame_reader(tmp_path / "1.tif")) == list(range(19))
    assert get_levels(open_frame_reader(tmp_path)) == list(range(20))


@pytest.mark.parametrize("name", ["uint16.png", "uint16.tif", "float32.tif", "uint16.mkv"])
def test_deep_image_is_mapped_from_its_own_range(tmp_path, name):
    values = (TEXTURE.astype(int) + 7800).astype(name.split(".")[0])
    values[5, 5], values[20, 20] = 0, 65535  # dead pixels
    if name.endswith(".mkv"):
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream("ffv1", 9)
            stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 64, 48, "gray16le"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(values, "gray16le")))
    else:
        cv2.imwrite(str(tmp_path / name), values)
    (image,) = open_frame_reader(tmp_path / name)
    assert image.shape == (48, 64, 3)
    assert cv2.absdiff(image[..., 0], TEXTURE).mean() < 12


def test_range_mapping_changes_gradually_when_hot_object_enters():
    converter, values = BitDepthConverter(), TEXTURE.astype(np.uint16) + 7800
    means = [converter.convert_to_bgr(values)[10:].mean()]
    values[:8, :8] = 8300
    means += [converter.convert_to_bgr(values)[10:].mean() for _ in range(100)]
    assert np.abs(np.diff(means)).max() < 10 and means[-1] < 0.6 * means[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("clip.mp4", None, "does not exist"),
        ("clip.mp4", b"", "not a video"),
        ("clip.mp4", b"garbage" * 999, "not a video"),
        ("clip.mp4", b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat", "truncated"),
        ("stack.tif", b"garbage" * 999, "no frame that can be decoded"),
        ("labels.txt", b"10,20,30,40\n" * 999, "not a video"),
    ],
    ids=["missing", "empty", "garbage", "no index", "tiff", "text"],
)
def test_invalid_file_gives_one_error(tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises((ValueError, OSError), match=f"{name} .*{cause}"):
        list(open_frame_reader(tmp_path / name))
    assert capfd.readouterr() == ("", "")


def test_directory_without_images_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="contains no images"):
        open_frame_reader(tmp_path)


@pytest.mark.parametrize(
    ("fps", "expected"), [(None, [0, 0.2, 0.4, 1.5, 1.7, 1.9]), (10, np.arange(6) / 10)]
)
def test_playback_follows_timestamps_and_loops(tmp_path, monkeypatch, fps, expected):
    path = write_video(tmp_path / "a.avi", "mjpeg", [0, 120, 240, 900], rate=600)
    sleeps = [100]
    monkeypatch.setattr(time, "sleep", sleeps.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(sleeps))
    images = open_source(str(path), SourceSettings(loop=True, fps=fps)).read_images()
    played = [(captured.image, sum(sleeps) - 100) for captured in islice(images, 6)]
    assert get_levels(image for image, _ in played) == [0, 1, 2, 3, 0, 1]
    assert [seconds for _, seconds in played] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"hflip": True}, np.s_[:, ::-1]),
        ({"vflip": True}, np.s_[::-1]),
        ({"rotation": 180}, np.s_[::-1, ::-1]),
        ({"rotation": 180, "hflip": True}, np.s_[::-1]),
        ({"roi": (0.25, 0.5, 0.5, 0.5), "size": (4, 3)}, np.s_[3:, 2:6]),
    ],
)
def test_playback_resizes_flips_and_crops(tmp_path, settings, expected):
    image = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "1.png"), image.repeat(2, axis=0).repeat(2, axis=1))
    source = open_source(str(tmp_path), SourceSettings(**{"size": (8, 6)} | settings))
    (captured,) = source.read_images()
    assert np.array_equal(captured.image, image[expected])
