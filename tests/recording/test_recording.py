import json
import resource
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from edgetrack import Box, State, Tracker, TrackingConfig
from edgetrack.protocol.messages import TargetState
from edgetrack.recording import recorder
from edgetrack.recording.format import (
    MAGIC,
    FrameEntry,
    HeaderEntry,
    list_segments,
    pack_entry,
    read_entries,
)
from edgetrack.recording.player import replay_recording
from edgetrack.recording.quota import DiskQuota
from edgetrack.recording.recorder import Recorder
from edgetrack.sources.video_reader import VideoReader

SAMPLES = Path(__file__).parent / "samples"


def make_header(lossless, run="abc"):
    return HeaderEntry("test", run, lossless, TrackingConfig())


def flush_recorder(writer):
    stop_event = threading.Event()
    stop_event.set()
    writer.run(stop_event)


def get_moving_box(index):
    return Box(20 + 2 * index, 100, 40, 40)


def add_frames(writer, make_frame, indices):
    for index in indices:
        state = TargetState(1, None, State.TRACKING, get_moving_box(index))
        writer.add_frame(make_frame(index, (1, get_moving_box(index))), (state,), next_id=2)


def test_lossless_recording_replays_identically(start_daemon, clip, edgetrack, tmp_path):
    flags, get_box = clip
    directory = tmp_path / "field"
    daemon = start_daemon(
        *flags, "--box", Box(*get_box(0)), "--record", directory, "--record-lossless"
    )
    client = daemon.client()
    snapshot_index = client.get_snapshot().message["frame"]
    daemon.wait_until(client, lambda message: message["frame"] > snapshot_index + 12)
    client.select(get_box(snapshot_index), frame=snapshot_index, name="late")
    daemon.wait_until(client, lambda message: len(message["targets"]) == 2)
    client.select(point=(100, 90), add=True)
    client.clear(1)
    client.rename("renamed", name="late")
    client.report_camera_motion(shift=(1, 0))
    cleared = client.get_status()["frame"]
    published = daemon.wait_until(client, lambda message: message["frame"] > cleared + 5)
    assert daemon.stop() == 0

    steps = {step.frame.index: step for step in replay_recording(directory)}
    assert (
        json.loads(msgspec.json.encode(steps[published["frame"]].replayed)) == published["targets"]
    )
    assert [target["id"] for target in published["targets"]] == [2, 3]
    video = tmp_path / "seen.avi"
    (row,) = json.loads(edgetrack("replay", directory, "--json", "--video", video)[1])["recordings"]
    assert row["identical_frames"] == row["frames"] == len(steps) == len(list(VideoReader(video)))
    assert (row["overlap"], row["gaps"]) == (1, 0)

    other = edgetrack("replay", directory, "--json", "--tracker", "default:seed=5")[1]
    (row,) = json.loads(other)["recordings"]
    assert row["tracker"] == "default:seed=5" and row["overlap"] > 0


def test_oldest_segments_are_evicted_and_the_rest_replays(make_frame, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for run in "first", "second":
        writer = Recorder(tmp_path, 0.3, make_header(False, run))
        add_frames(writer, make_frame, range(100))
        flush_recorder(writer)
        assert 0.2e6 < sum(path.stat().st_size for path in list_segments(tmp_path)) <= 0.3e6

    steps = list(replay_recording(tmp_path))
    assert steps[0].frame.index > 0 and {step.run.header.run for step in steps} == {"second"}
    assert steps[-1].replayed[0].box.iou(get_moving_box(99)) > 0.7
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("padding", [b"", b"\0" * 40_000], ids=["cut", "zeroed"])
def test_truncated_segment_yields_its_complete_entries(tmp_path, padding):
    parts = [
        MAGIC,
        pack_entry(make_header(False)),
        pack_entry(FrameEntry(0, 1, 0, 0, 0, ()), b"one"),
        pack_entry(FrameEntry(1, 1, 1, 0, 0, ()), b"two"),
    ]
    content, segment = b"".join(parts), tmp_path / "cut"
    for length in range(len(content) + 1):
        segment.write_bytes(content[:length] + padding)
        complete = sum(len(b"".join(parts[:count])) <= length for count in (2, 3, 4))
        assert len(list(read_entries(segment))) == complete


def test_slow_disk_skips_frames_with_bounded_memory(make_frame, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_QUEUE_BYTES", 1e6)
    writer = Recorder(tmp_path, 100, make_header(True))
    for indices in range(10), range(10, 12):
        add_frames(writer, make_frame, indices)
        flush_recorder(writer)
    steps = list(replay_recording(tmp_path))
    assert [step.frame.index for step in steps] == [0, 1, 2, 3, 4, 10, 11]
    assert (writer.get_status().skipped, steps[-1].run.gap_count) == (5, 1)


def test_recording_resumes_after_a_write_error(make_frame, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    writer = Recorder(tmp_path, 100, make_header(False))
    add_frames(writer, make_frame, range(3))
    flush_recorder(writer)
    add_frames(writer, make_frame, range(3, 6))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with caplog.at_level("ERROR"):  # the test runner's own files are as full
            flush_recorder(writer)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "too large" in writer.get_status().error
    add_frames(writer, make_frame, range(6, 9))
    flush_recorder(writer)
    assert [step.frame.index for step in replay_recording(tmp_path)] == [0, 1, 2, 6, 7, 8]
    assert len(list_segments(tmp_path)) == 2 and not writer.get_status().error


def test_version_1_replays(edgetrack):
    (row,) = json.loads(edgetrack("replay", SAMPLES / "recording-1", "--json")[1])["recordings"]
    assert row["frames"] == 8 and row["overlap"] > 0.6


def test_version_2_sample_replays_its_detections():
    *_, last = replay_recording(SAMPLES / "recording-2")
    assert [(state.id, state.label) for state in last.replayed] == [(1, "cat")]
    assert last.replayed[0].box.iou(last.recorded[0].box) > 0.6


def test_recording_with_detections_replays_identically(start_server, make_frame, tmp_path):
    server, client = start_server(record=tmp_path, record_lossless=True, acquire_labels=["cat"])
    for index in range(30):
        server.process_frame(make_frame(index, (1, get_moving_box(index))).image)
        if index in (12, 18, 24):
            boxes = get_moving_box(index - 12).translate(index % 5, 0), (200, 20, 30, 30)
            ids = client.submit_detections(boxes, labels=["cat", "dog"], frame=index - 12)
            assert ids == [1, None]
    start_server()  # stops the first
    frames = list(replay_recording(tmp_path))
    assert len(frames) == 30 and frames[-1].replayed[0].label == "cat"
    assert all(frame.recorded == frame.replayed for frame in frames)


def test_truncated_segment_logs_a_warning(tmp_path, caplog):
    data = (SAMPLES / "recording-1/00000001.edgerec").read_bytes()
    (tmp_path / "00000001.edgerec").write_bytes(data[:-5])
    assert list(replay_recording(tmp_path)) and "cut off or damaged" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"something else altogether", "not an edgetrack recording"),
        (MAGIC + pack_entry({"version": 3}), "newer edgetrack"),
        (MAGIC + pack_entry({"version": 1}), "invalid entry"),
        (MAGIC, "no complete frame"),
    ],
)
def test_invalid_recording_error_names_the_cause(edgetrack, tmp_path, content, cause):
    (tmp_path / "00000001.edgerec").write_bytes(content)
    status, _, errors = edgetrack("replay", tmp_path)
    assert status == 1 and cause in errors


def test_selection_that_outlasts_the_full_size_frames_replays_identically(
    start_server, make_frame, tmp_path, monkeypatch
):
    server, client = start_server(record=tmp_path, record_lossless=True, history_mb=1)
    images, init = [make_frame(i, (1, get_moving_box(i))).image for i in range(12)], Tracker.init

    def init_during_five_frames(*args):
        for image in images[1:6]:
            server.process_frame(image)
        return init(*args)

    server.process_frame(images[0])
    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "init", init_during_five_frames)
        client.select(get_moving_box(0))
    for image in images[6:]:
        server.process_frame(image)
    start_server()  # stops the first
    frames = list(replay_recording(tmp_path))
    assert frames[-1].recorded and all(frame.recorded == frame.replayed for frame in frames)


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """Report `tmp_path` as a file system of 1 MB."""

    def get_disk_usage(_):
        used = sum(path.stat().st_size for path in tmp_path.iterdir())
        return SimpleNamespace(total=10**6, free=10**6 - used)

    monkeypatch.setattr(shutil, "disk_usage", get_disk_usage)
    return tmp_path


def test_recording_leaves_free_space_on_a_disk_smaller_than_its_quota(make_frame, small_disk):
    writer = Recorder(small_disk, 1000, make_header(False))
    add_frames(writer, make_frame, range(120))
    flush_recorder(writer)
    assert 0.5e6 <= shutil.disk_usage(small_disk).free < 0.6e6
    assert [frame.frame.index for frame in replay_recording(small_disk)][-1] == 119


def test_nothing_is_evicted_if_other_files_fill_the_disk(small_disk):
    (small_disk / "other").write_bytes(bytes(600_000))
    (segment := small_disk / "segment").write_bytes(bytes(1000))
    with pytest.raises(OSError, match="must stay free"):
        DiskQuota(small_disk, [segment], 10**9).reserve_space(1000)
    assert segment.exists()


@pytest.mark.parametrize(
    "flags",
    [("--start", 0.49, "--end", 0.99), ("--start", "2027-01-15T08:00:00.49Z", "--end", 0.99)],
)
def test_replay_of_a_time_range(make_frame, tmp_path, edgetrack, flags):
    writer = Recorder(tmp_path, 100, make_header(False))
    add_frames(writer, make_frame, range(40))
    flush_recorder(writer)
    (row,) = json.loads(edgetrack("replay", tmp_path, "--json", *flags)[1])["recordings"]
    assert row["frames"] == 15 and row["overlap"] > 0.7
    assert "between --start and --end" in edgetrack("replay", tmp_path, "--start", 9)[2]


def test_file_with_the_next_segments_name_is_kept(make_frame, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    writer = Recorder(tmp_path, 100, make_header(False))
    (path := tmp_path / "00000001.edgerec").write_text("copied here")
    add_frames(writer, make_frame, range(2))
    flush_recorder(writer)
    assert path.read_text() == "copied here" and len(list_segments(tmp_path)) == 2
