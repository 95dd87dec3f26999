import shutil
import threading
import time

import av
import numpy as np
import pytest

from edgetrack.protocol.messages import Event
from edgetrack.recording.clips import ClipRecorder
from edgetrack.sources.source import Frame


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


def test_clip_is_playable_after_sigkill(start_daemon, clip, tmp_path):
    directory = tmp_path / "clips"
    daemon = start_daemon(*clip[0], "--clips", directory, "--clip-after", 60)
    client = daemon.client()
    client.select((20, 30, 24, 24))
    daemon.wait_until(client, lambda _: any(p.stat().st_size > 4000 for p in directory.iterdir()))
    daemon.process.kill()
    daemon.wait()
    (path,) = directory.iterdir()
    existing = directory / path.name.removeprefix(".incomplete-")
    existing.write_text("a clip of the same name")
    (directory / ".incomplete-20200101T000000Z-000001-lost.mp4").touch()

    ClipRecorder(directory, 100, 1, 1)

    (recovered,) = set(directory.iterdir()) - {existing}
    assert len(read_clip(recovered)) >= 15 and existing.read_text() == "a clip of the same name"


def test_removed_directory_is_created_again(tmp_path):
    (directory := tmp_path / "clips").mkdir()
    recorder, stop_event = ClipRecorder(directory, 1, 1, 1), threading.Event()
    shutil.rmtree(directory)
    recorder.add_frame(Frame(np.zeros((48, 64, 3), np.uint8), 0, time.monotonic_ns(), 0))
    recorder.add_event(Event(3, "found", 1.8e9, 0))
    stop_event.set()
    recorder.buffer_frames(stop_event)
    recorder.encode_clips(stop_event)
    assert len(read_clip(*directory.iterdir())) == 1
