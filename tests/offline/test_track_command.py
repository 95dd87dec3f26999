import csv
import json
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgetrack import Box, State, Tracker, TrackingConfig
from edgetrack.cli.main import main
from edgetrack.imaging.codecs import encode_jpeg
from edgetrack.offline.tracking import TrackingPass
from edgetrack.protocol.messages import TargetState
from edgetrack.recording.format import MAGIC, FrameEntry, HeaderEntry, pack_entry
from edgetrack.sources.files import open_frame_reader


def test_every_output_has_every_frame_with_the_files_timestamps(clip, track, get_box, tmp_path):
    paths = {name: tmp_path / f"out.{name}" for name in ("csv", "jsonl", "mot")}
    paths |= {"video": tmp_path / "out.mp4", "plot": tmp_path / "out.png"}
    options = (f"--{name}={path}" for name, path in paths.items())

    track(clip.path, f"--box==$a,b$={clip.boxes[0]}", "--box=250,10,40,40", *options)

    lines = paths["csv"].read_text().splitlines()
    assert lines[0] == "frame,time,id,name,state,x,y,w,h,confidence,label"
    rows = list(csv.DictReader(lines))
    assert [(row["frame"], row["id"]) for row in rows] == [
        (str(index), id) for index in range(60) for id in "12"
    ]
    rows = rows[::2]
    assert [float(row["time"]) for row in rows] == pytest.approx(clip.times)
    assert min(get_box(rows[index]).iou(clip.boxes[index]) for index in range(48)) > 0.6
    assert [rows[-1][key] for key in ("name", "state", *"xywh")] == ["'=$a,b$", "lost", *[""] * 4]
    objects = list(map(json.loads, paths["jsonl"].read_text().splitlines()))[::2]
    assert [each["x"] for each in objects] == [float(r["x"]) if r["x"] else None for r in rows]
    assert objects[0]["name"] == "=$a,b$"
    mot = [line for line in paths["mot"].read_text().splitlines() if line.split(",")[1] == "1"]
    assert mot[0] == "1,1,41.00,81.00,40.00,48.00,1.0,-1,-1,-1"
    assert len(mot) == sum(row["state"] != "lost" for row in rows)
    with av.open(paths["video"]) as video:
        assert [frame.time for frame in video.decode()] == pytest.approx(clip.times, abs=1e-3)
    assert cv2.imread(str(paths["plot"])).std() > 10


def test_target_on_a_later_frame_is_tracked_in_both_directions(clip, track, get_box):
    rows = track(clip.path, f"--box={clip.boxes[30]}@30")
    assert (len(rows), get_box(rows[30])) == (60, clip.boxes[30])
    assert min(get_box(rows[index]).iou(clip.boxes[index]) for index in range(48)) > 0.6


def test_repeated_name_corrects_the_target_from_that_frame(clip, track, get_box):
    rows = track(clip.path, f"--box=a={clip.boxes[20]}@20", "--box=a=250,10,40,40@5")
    assert [row["id"] for row in rows] == ["1"] * 60
    assert min(get_box(row).iou(Box(250, 10, 40, 40)) for row in rows[:20]) > 0.6
    assert min(get_box(rows[index]).iou(clip.boxes[index]) for index in range(20, 48)) > 0.6


def test_point_and_saved_target_are_tracked(clip, track, get_box, tmp_path):
    tracker = Tracker()
    tracker.init(next(iter(open_frame_reader(clip.path))), clip.boxes[0])
    tracker.save(tmp_path / "a=b@1")
    for option in "--point={},{}@10".format(*clip.boxes[10].center), f"--load={tmp_path}/a=b@1":
        assert get_box(track(clip.path, option)[40]).iou(clip.boxes[40]) > 0.5


def test_memory_does_not_grow_with_a_directory_of_images(make_clip, tmp_path):
    peaks = []
    for count in 20, 120:
        box = Box(*make_clip(tmp_path / str(count), count)[-1])
        tracemalloc.start()
        options = f"--box={box}@{count - 1}", f"--csv={tmp_path}/out.csv", "--overwrite"
        assert main(["track", str(tmp_path / str(count)), *options]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 121
    assert peaks[1] - peaks[0] < 40 * 160 * 120 * 3


def test_outputs_are_complete_up_to_an_interrupt(clip, tmp_path, monkeypatch):
    track_frame = TrackingPass.track_frame

    def interrupt(self, index, frame):
        if index == 20:
            assert len(Path("out.csv").read_text().splitlines()) == 21
            raise KeyboardInterrupt
        return track_frame(self, index, frame)

    monkeypatch.setattr(TrackingPass, "track_frame", interrupt)
    monkeypatch.chdir(tmp_path)
    outputs = "--csv=out.csv", "--video=out.mp4", "--plot=out.svg"
    assert main(["track", str(clip.path), f"--box={clip.boxes[0]}", *outputs]) == 130
    with av.open("out.mp4") as video:
        assert len(list(video.decode())) == 20
    assert Path("out.svg").read_text().rstrip().endswith("</svg>")


def test_watch_and_recording_give_the_same_rows(start_daemon, track, tmp_path):
    recording, watched = tmp_path / "recording", tmp_path / "watched.csv"
    daemon = start_daemon("--source=demo", "--box=160,100,60,80", "--loop", "--record", recording)
    daemon.client()
    options = f"--connect={daemon.publish}", "--timeout=60", "--count=20", f"--csv={watched}"
    assert main(["watch", *options]) == 0
    daemon.stop()
    recorded = {row["frame"]: row for row in track(recording)}
    rows = csv.DictReader(watched.read_text().splitlines())
    common = [row for row in rows if row["frame"] in recorded]  # a slow recorder skips frames
    assert common
    assert common == [recorded[row["frame"]] for row in common]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--box=1,2,3", "four numbers"),
        ("--box=900,900,20,20@7", "outside the 320x240 frame"),
        ("--point=900,900", "outside the 320x240 frame"),
        ("--box=1,1,20,20@60", "has frames 0 to 59, not 60"),
        ("--box=1,1,20,20@-1", "must be a frame number"),
        ("--box=a=1,1,20,20 --box=a=9,9,20,20", "twice for frame 0"),
        ("--box=1,1,20,20 " * 17, "at most 16"),
        ("--load=absent.target", "absent.target"),
        ("--load=old.csv", "old.csv is an input"),
        ("--box=1,1,20,20 --video=link.mp4", "link.mp4 is an input"),
        ("--box=1,1,20,20 --mot=old.csv", "two outputs"),
        ("--box=1,1,20,20 --plot=plot.gif", "must end in one of"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(
    clip, tmp_path, monkeypatch, capsys, options, cause
):
    monkeypatch.chdir(tmp_path)
    Path("link.mp4").symlink_to(clip.path)
    Path("old.csv").write_text("earlier rows")
    assert main(["track", str(clip.path), "--csv=old.csv", "--overwrite", *options.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert Path("old.csv").read_text() == "earlier rows"


@pytest.mark.parametrize("command", ["watch --csv", "snapshot"])
def test_client_output_does_not_overwrite_the_key_file(tmp_path, capsys, command):
    (path := tmp_path / "keys.jpg").write_text("keys")
    connection = f"--connect=ipc://{tmp_path}/absent", "--timeout=1", f"--keys={path}"
    assert main([*command.split(), str(path), *connection]) == 1
    assert "is an input" in capsys.readouterr().err


def test_watch_writes_a_frame_once_despite_heartbeats(start_daemon, capsys):
    daemon = start_daemon("--source=demo", "--box=160,100,60,80", "--loop", "--fps=2")
    daemon.client()
    assert main(["watch", f"--connect={daemon.publish}", "--timeout=60", "--count=5", "--csv"]) == 0
    frames = [row["frame"] for row in csv.DictReader(capsys.readouterr().out.splitlines())]
    assert 0 < len(frames) == len(set(frames))


@pytest.mark.parametrize(
    ("fps", "interval", "playback_interval"), [("1/60", 60, 1 / 30), ("5", 0.2, 0.2)]
)
def test_fps_gives_times_of_images(make_clip, track, tmp_path, fps, interval, playback_interval):
    make_clip(tmp_path / "images", 4)
    options = f"--fps={fps}", f"--video={tmp_path}/out.mp4", "--csv=-"
    rows = track(tmp_path / "images", "--box=24,30,24,24@2", *options)
    assert [float(row["time"]) for row in rows] == pytest.approx([interval * i for i in range(4)])
    with av.open(tmp_path / "out.mp4") as video:
        assert list(video.decode())[3].time == pytest.approx(3 * playback_interval)


def test_fps_replaces_timestamps_of_video(clip, track):
    rows = track(clip.path, f"--box={clip.boxes[0]}", "--fps=250")
    assert [float(row["time"]) for row in rows] == [index / 250 for index in range(60)]


@pytest.mark.parametrize("selected_index", [0, 7])
def test_damaged_frame_has_no_box(make_clip, track, tmp_path, selected_index):
    boxes = make_clip(tmp_path, 8)
    (tmp_path / "0004.jpg").write_text("damaged")
    rows = track(tmp_path, f"--box={Box(*boxes[selected_index])}@{selected_index}")
    assert [index for index, row in enumerate(rows) if not row["x"]] == [3]


def test_runs_of_recording_share_no_frame_or_id(track, tmp_path):
    state = TargetState(1, "cat", State.TRACKING, Box(1, 2, 30, 40), 1.0)
    jpeg = encode_jpeg(np.zeros((64, 64, 3), np.uint8))
    for index, run in enumerate("aab"):
        entries = [pack_entry(HeaderEntry("camera", run, False, TrackingConfig()))]
        frame = index % 2
        entry = FrameEntry(frame, 2, frame, 9 * frame * 10**9, 86_400.0 * index, (state,))
        data = b"".join([MAGIC, *entries, pack_entry(entry, jpeg)])
        (tmp_path / f"{index:08d}.edgerec").write_bytes(data)
    rows = track(tmp_path, "--csv=-", f"--video={tmp_path}/out.mp4")
    assert [(row["frame"], row["id"]) for row in rows] == [("0", "1"), ("1", "1"), ("2", "2")]
    with av.open(tmp_path / "out.mp4") as video:
        assert [frame.time for frame in video.decode()] == [0, 9, 11]
