"""Geometry, against what the ffmpeg command shows."""

import shutil
import struct
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from edgetrack.sources.files import open_frame_reader

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8), np.uint8), (64, 48))


def write_video(path, configure=lambda stream: None, image=TEXTURE):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "5"})
        stream.cctx.height, stream.cctx.width = image.shape
        configure(stream)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode(None))
    return path


def run_ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg on PATH")
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


def assert_similar(image, expected):
    assert image.shape[:2] == expected.shape
    assert cv2.absdiff(image[..., 1], np.ascontiguousarray(expected)).mean() < 6


@pytest.mark.parametrize("hflip", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 30])
def test_display_matrix_gives_image_of_ffmpeg(tmp_path, degrees, hflip):
    hflip &= degrees != 30  # FFmpeg ignores a reflection at an oblique angle
    path = write_video(tmp_path / "a.mp4", lambda s: s.set_display_rotation(degrees, hflip=hflip))
    run_ffmpeg("-i", path, tmp_path / "shown.png")
    (image,) = open_frame_reader(path)
    assert_similar(image, cv2.imread(str(tmp_path / "shown.png"))[..., 1])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi", ".h264"])
@pytest.mark.parametrize(("ratio", "width"), [(Fraction(2), 128), (Fraction(3, 4), 48)])
def test_pixel_aspect_ratio_scales_width(tmp_path, suffix, ratio, width):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = ratio

    (image,) = open_frame_reader(write_video(tmp_path / f"a{suffix}", configure))
    assert_similar(image, cv2.resize(TEXTURE, (width, 48)))


def test_container_aspect_ratio_overrides_codec_and_precedes_rotation(tmp_path):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(1)
        stream.set_display_rotation(90)

    path = write_video(tmp_path / "a.mp4", configure)
    run_ffmpeg("-i", path, "-c", "copy", "-aspect", "8:3", tmp_path / "b.mp4")
    (image,) = open_frame_reader(tmp_path / "b.mp4")
    assert_similar(image, np.rot90(cv2.resize(TEXTURE, (128, 48))))


def test_clean_aperture_is_cropped(tmp_path):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(1)

    data = bytearray(write_video(tmp_path / "a.mov", configure).read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", 48, 1, 32, 1, 0, 1, 0, 1)
    for name in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":  # its parents
        start = data.rindex(name) - 4
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + len(box))
    start = data.rindex(b"avcC") - 4
    (tmp_path / "a.mov").write_bytes(data[:start] + box + data[start:])
    (image,) = open_frame_reader(tmp_path / "a.mov")
    assert_similar(image, TEXTURE[8:40, 8:56])


def test_resolution_change_keeps_first_size(tmp_path):
    images = TEXTURE, TEXTURE.repeat(2, 0).repeat(2, 1)
    parts = [write_video(tmp_path / "a.h264", image=image).read_bytes() for image in images]
    (tmp_path / "a.h264").write_bytes(b"".join(parts))
    _, second = open_frame_reader(tmp_path / "a.h264")
    assert_similar(second, TEXTURE)


@pytest.mark.parametrize("is_directory", [False, True])
def test_exif_orientation_mirrors_image(tmp_path, is_directory):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 5, 0, 0)
    jpeg = cv2.imencode(".jpg", TEXTURE)[1].tobytes()
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    (tmp_path / "1.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    (image,) = open_frame_reader(tmp_path if is_directory else tmp_path / "1.jpg")
    assert_similar(image, TEXTURE.T)
