"""An existing file is replaced only with --overwrite, and only by a finished one."""

import csv
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgetrack.offline.tracking import TrackingPass

OLD_TEXT = "earlier result"
TRACK = "track clip.avi --box=20,30,24,24"


@pytest.fixture(autouse=True)
def labeled_clip(tmp_path, make_clip, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("clip.txt", make_clip(tmp_path / "clip.avi", 6), "%d", ",")


def write_old_file(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(OLD_TEXT)
    return Path(name)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{TRACK} --csv=old.csv", "old.csv"),
        (f"{TRACK} --mot=old.txt --jsonl=new.jsonl", "old.txt"),
        (f"{TRACK} --video=old.mp4", "old.mp4"),
        (f"{TRACK} --plot=old.svg", "old.svg"),
        ("replay clip.avi --csv=old.csv", "old.csv"),
        ("replay clip.avi --report=old.html", "old.html"),
        ("replay clip.avi --video=out", "out/default/clip.mp4"),
        ("replay clip.avi --output=out", "out/default/lost/clip_lost.txt"),
        ("diversity clip.avi --seeds=1 --out=out", "out/diversity.json"),
    ],
)
def test_existing_output_is_replaced_only_with_overwrite(edgetrack, command, name):
    path = write_old_file(name)
    path.chmod(0o640)
    files = read_all_files()

    status, _, errors = edgetrack(*command.split())
    assert (status, read_all_files()) == (1, files)
    assert f"{name} exists" in errors and "--overwrite" in errors

    assert edgetrack(*command.split(), "--overwrite")[0] == 0
    assert path.read_bytes() != files[path] and path.stat().st_mode & 0o777 == 0o640
    assert not list(Path().rglob("*.part*"))


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_unfinished_track_replaces_no_file(edgetrack, monkeypatch, error):
    track_frame = TrackingPass.track_frame

    def fail_at_third_frame(self, index, frame):
        if index == 3:
            raise error
        return track_frame(self, index, frame)

    monkeypatch.setattr(TrackingPass, "track_frame", fail_at_third_frame)
    options = [
        f"--{kind}={write_old_file(name)}" for kind, name in [("csv", "a"), ("video", "a.mp4")]
    ]
    files = read_all_files()
    assert edgetrack(*TRACK.split(), *options, "--overwrite")[0] != 0
    assert read_all_files() == files


def test_client_commands_replace_file_only_with_overwrite(edgetrack, start_daemon):
    daemon = start_daemon("--source=demo", "--box=160,100,60,80", "--loop")
    daemon.client()
    options = f"--connect={daemon.publish}", "--timeout=60"
    for command in "save", "snapshot", "watch --count=3 --csv":
        path = write_old_file("old.jpg")
        assert edgetrack(*command.split(), path, *options)[0] == 1
        assert path.read_text() == OLD_TEXT
        assert edgetrack(*command.split(), path, *options, "--overwrite")[0] == 0
        assert path.read_bytes() != OLD_TEXT.encode()
    assert edgetrack("demo", "--output", write_old_file("old.mp4"))[0] == 1

    def start_watch(timeout):
        """Returns once it has written a row."""
        command = [sys.executable, "-m", "edgetrack", "watch", options[0], f"--timeout={timeout}"]
        process = subprocess.Popen([*command, "--overwrite", "--csv", write_old_file("log.csv")])
        daemon.wait_until(
            daemon.clients[0], lambda _: any(p.stat().st_size for p in Path().glob("*.part.csv"))
        )
        return process

    process = start_watch(60)
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert Path("log.csv").read_text().startswith("frame,time")

    process = start_watch(2)
    daemon.process.kill()
    assert process.wait(60) == 1
    (unfinished_path,) = Path().glob("log.*.part.csv")
    assert Path("log.csv").read_text() == OLD_TEXT
    assert next(csv.DictReader(unfinished_path.read_text().splitlines()))["id"] == "1"


def test_watch_without_daemon_changes_no_file(edgetrack, tmp_path):
    command = "watch", f"--connect=ipc://{tmp_path}/absent", "--timeout=0.1", "--overwrite"
    path = write_old_file("old.csv")
    files = read_all_files()
    assert edgetrack(*command, "--csv", path)[0] == 1
    assert read_all_files() == files


def test_track_rejects_plot_among_its_frames(edgetrack, make_clip, tmp_path):
    make_clip(tmp_path / "images", 2)
    status, _, errors = edgetrack("track", "images", "--box=20,30,24,24", "--plot=images/a.png")
    assert status == 1 and "would become a frame" in errors
