import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from edgetrack import Tracker
from edgetrack.sources.synthetic import SyntheticSequence

SAMPLES = sorted(Path(__file__).with_name("samples").glob("target-*"))


@pytest.fixture(scope="module")
def tracker():
    scene, tracker = SyntheticSequence(), Tracker()
    tracker.init(scene.render_image(0), scene.get_ground_truth(0))
    for index in range(1, 90):
        tracker.update(scene.render_image(index))
    return tracker


def is_balloon_detected(tracker, size):
    scene = SyntheticSequence(size)
    assert all(tracker.update(scene.render_image(index)).box is None for index in range(130, 150))
    box = [tracker.update(scene.render_image(index)) for index in range(200, 215)][-1].box
    return box.iou(scene.get_ground_truth(214)) > 0.7


@pytest.mark.parametrize("size", [(640, 480), (320, 240), (1280, 720)])
def test_loaded_target_is_detected_without_box(tracker, size, tmp_path):
    tracker.save(tmp_path / "balloon")
    assert is_balloon_detected(Tracker.load(str(tmp_path / "balloon")), size)


def test_load_of_each_format_version_detects_target():
    assert [sample.name for sample in SAMPLES] == ["target-1"]
    assert all(is_balloon_detected(Tracker.load(sample), (640, 480)) for sample in SAMPLES)


def test_repeated_round_trip_preserves_bytes(tracker):
    data = reloaded_data = tracker.to_bytes()
    for _ in range(5):
        reloaded_data = Tracker.from_bytes(reloaded_data).to_bytes()
    assert reloaded_data == data


def recompute_checksum(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda data: b"", "not a saved"),
        (lambda data: b"\x89PNG" + data, "not a saved"),
        (lambda data: data[:7], "truncated: it has 7 bytes"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\0", "damaged"),
        (lambda data: data[:900] + bytes(100) + data[1000:], "checksum"),
        (lambda data: data + bytes(1 << 21), "at most 1 MB"),
        (lambda data: data[:16] + b"\2" + data[17:], "newer edgetrack, in format 2"),
        (
            lambda data: recompute_checksum(data[:24] + b"\xff" * 4 + data[28:]),
            "box nan,.* out of range",
        ),
        (lambda data: recompute_checksum(data[:20] + bytes(2) + data[22:]), "frame size of 0x480"),
    ],
)
def test_load_rejects_corrupt_file_without_modifying_it(tracker, corrupt, cause, tmp_path):
    path, data = tmp_path / "corrupted", corrupt(tracker.to_bytes())
    path.write_bytes(data)
    with pytest.raises(ValueError, match=f"corrupted: .*{cause}"):
        Tracker.load(path)
    assert path.read_bytes() == data


def test_from_bytes_with_mutated_header_rejects_or_tracks(tracker):
    rng, frame = np.random.default_rng(0), SyntheticSequence().render_image(0)
    rejected_count = 0
    for _ in range(60):
        data = bytearray(tracker.to_bytes())
        data[rng.integers(16, 72)] = rng.integers(256)
        try:
            loaded = Tracker.from_bytes(recompute_checksum(bytes(data)))
        except ValueError:
            rejected_count += 1
        else:
            assert 0 <= loaded.update(frame).confidence <= 1
    assert 0 < rejected_count < 60
