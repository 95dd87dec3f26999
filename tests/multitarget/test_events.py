import json
import threading
import time

import av
import numpy as np
import pytest

from edgetrack import Box, Client, State
from edgetrack.daemon import event_log
from edgetrack.multitarget.events import EventDetector
from edgetrack.multitarget.target import Target
from edgetrack.protocol.messages import Event, TargetState
from edgetrack.protocol.zones import Zone
from edgetrack.recording.clips import ClipRecorder
from edgetrack.sources.source import Frame, SourceState

BOX = (100, 80, 40, 40)
L_SHAPE = ((0, 0), (100, 0), (100, 50), (50, 50), (50, 100), (0, 100))


def detect_events(timeline):
    """Each character is 0.1 s: i inside the zone, o outside, l lost, f source failed, - cleared."""
    detector, target, events = EventDetector({"door": Zone(L_SHAPE)}), Target(None, 1, "cat"), []
    for index, code in enumerate(timeline):
        box = {"i": Box(20, 70, 10, 10), "o": Box(70, 70, 10, 10)}.get(code)
        state = TargetState(1, "cat", State.TRACKING if box else State.LOST, box)
        targets, states = ({}, []) if code == "-" else ({1: target}, [state])
        source = SourceState.MISSING if code == "f" else SourceState.OK
        events += detector.detect_events(
            targets, states, source, now=index / 9, time=0, frame=index
        )
    assert [event.number for event in events] == list(range(1, len(events) + 1))
    return " ".join(event.kind for event in events)


@pytest.mark.parametrize(
    ("timeline", "expected"),
    [
        ("oollooloiioioffoo", "selected"),
        ("oolllloooo", "selected lost found"),
        ("lllloooo", "selected found"),
        ("oiiiioiilioooo", "selected zone_entered zone_left"),
        ("iiiillll", "selected zone_entered lost zone_left"),
        ("iiii-", "selected zone_entered zone_left cleared"),
        ("offffoooo", "selected source_failed lost source_recovered found"),
    ],
)
def test_events_are_debounced(timeline, expected):
    assert detect_events(timeline) == expected


def test_late_subscriber_gets_the_backlog_and_survives_a_restart(
    start_server, make_frame, edgetrack, caplog
):
    caplog.set_level("INFO")
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    with Client(server.publish, timeout=60) as follower:
        events = follower.follow_events(after=0)
        client.select(BOX, name="cat")
        assert next(events)["name"] == "cat"
        for _ in range(10):  # more than a message repeats
            client.clear(client.select(BOX)["id"])
        assert [next(events)["number"] for _ in range(20)] == list(range(2, 22))
        flags = "--connect", server.publish, "--timeout", 60, "--after", 19, "--count", 2
        lines = edgetrack("events", "--json", *flags)[1].splitlines()
        assert [json.loads(line)["kind"] for line in lines] == ["selected", "cleared"]
        assert edgetrack("events", *flags)[1].endswith("21: cleared #11\n")

        server, client = start_server()
        server.process_frame(make_frame(0, (1, BOX)).image)
        client.select(BOX, name="dog")
        assert (event := next(events))["number"] == 1 and event["name"] == "dog"
    assert caplog.messages.count("event 1: selected #1 cat") == 1


def test_overflow_of_the_backlog_is_logged(start_server, make_frame, monkeypatch, caplog):
    monkeypatch.setattr(event_log, "MAX_EVENT_COUNT", 10)
    server, client = start_server()
    server.process_frame(make_frame(0, (1, BOX)).image)
    for _ in range(12):
        client.select(BOX, name="cat")
    server.process_frame(make_frame(0, (1, BOX)).image)
    assert next(client.follow_events(after=0))["number"] == 3
    assert "missed 2 events" in caplog.text


def read_clip(path):
    """Return each frame's time and mean gray level."""
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = container.decode(video=0)
        return np.array([(each.time, each.to_ndarray(format="bgr24").mean()) for each in frames])


def record_clips(directory, monkeypatch, max_mb, event_indices, make_image):
    """Feed 200 frames at 10 fps on a simulated clock, with 1 s before and 2 s after an event."""
    monkeypatch.setattr("edgetrack.recording.clips.MAX_RAW_FRAME_COUNT", 1000)
    recorder, stop_event = ClipRecorder(directory, max_mb, 1.01, 2.01), threading.Event()
    for index in range(200):
        recorder.add_frame(Frame(make_image(index), index, (index + 1) * 10**8, 0))
        if index in event_indices:
            with monkeypatch.context() as patch:
                patch.setattr(time, "monotonic", lambda index=index: (index + 1) / 10)
                recorder.add_event(Event(index, "found", 1.8e9 + index, index))
    stop_event.set()
    recorder.buffer_frames(stop_event)
    recorder.encode_clips(stop_event)
    return recorder.get_status()


@pytest.mark.parametrize("shape", [(48, 64, 3), (48, 64)], ids=["color", "gray"])
def test_clips_cover_the_time_around_events_and_merge(tmp_path, monkeypatch, shape):
    def make_image(index):
        return np.full(shape, 20 + index, np.uint8)

    assert not record_clips(tmp_path, monkeypatch, 100, [30, 100, 115], make_image).error
    first, second = map(read_clip, sorted(tmp_path.iterdir()))
    for clip, indices in (first, np.arange(20, 51)), (second, np.arange(90, 136)):
        assert clip[:, 0] == pytest.approx((indices - indices[0]) / 10, abs=0.01)
        assert clip[:, 1] == pytest.approx(20 + indices, abs=4)


def test_oldest_clips_are_evicted_and_other_files_are_kept(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    (tmp_path / "holiday.mp4").write_text("not a clip")

    def make_image(index):
        return rng.integers(0, 256, (96, 128, 3), np.uint8)

    status = record_clips(tmp_path, monkeypatch, 0.9, range(15, 200, 40), make_image)
    clips = sorted(tmp_path.glob("*-found.mp4"))
    assert sum(path.stat().st_size for path in clips) == status.bytes <= 0.9e6
    assert 0 < len(clips) < 5 and "000175" in clips[-1].name
    assert (tmp_path / "holiday.mp4").exists()


def test_clip_that_a_user_removed_causes_no_eviction(tmp_path):
    oldest, removed = (tmp_path / f"20200101T000000Z-00000{n}-lost.mp4" for n in (1, 2))
    oldest.write_bytes(bytes(1000))
    removed.write_bytes(bytes(990_000))
    recorder, stop_event = ClipRecorder(tmp_path, 1, 1, 1), threading.Event()
    removed.unlink()
    recorder.add_frame(Frame(np.zeros((48, 64, 3), np.uint8), 0, time.monotonic_ns(), 0))
    recorder.add_event(Event(3, "found", 1.8e9, 0))
    stop_event.set()
    recorder.buffer_frames(stop_event)
    recorder.encode_clips(stop_event)
    assert oldest.exists() and len(list(tmp_path.iterdir())) == 2


def test_daemon_writes_a_clip_for_an_event(start_daemon, clip, tmp_path):
    daemon = start_daemon(*clip[0], "--clips", tmp_path / "clips", "--clip-after", 0.3)
    client = daemon.client()
    daemon.wait_until(client, lambda message: message["frame"] > 10)
    client.select((20, 30, 24, 24))
    daemon.wait_until(client, lambda _: client.get_status()["clips"]["bytes"])
    assert len(read_clip(next(tmp_path.glob("clips/*-000001-selected.mp4")))) > 2
