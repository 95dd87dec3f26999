"""The cost of `replay`, `track` and `diversity`.

With sequences as arguments, `python -m tools.benchmarks.measure_replay` prints the time per frame.
Without, it prints CPU time and memory at ten times the frames or the pixels.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2

from edgetrack.cli.main import main
from edgetrack.imaging.drawing import VideoWriter
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.evaluator import track_sequence
from edgetrack.replay.jobs import Job, JobRunner
from edgetrack.replay.tracker_spec import TrackerSpec
from edgetrack.sources.synthetic import SyntheticSequence

CLIPS = (100, (320, 240)), (1000, (320, 240)), (100, (1012, 760))  # frame count and size
# A child's peak memory starts at its parent's, so the parent must be small.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")
"""
REPLAY = "replay . --fresh --jobs=1"
COMMANDS = [
    "track clip.mp4 --box={first_box}",
    "track clip.mp4 --box={last_box}@{last_index}",
    REPLAY,
    f"{REPLAY} --report=report.html",
    *(f"{REPLAY} --tracker={name}" for name in ("colearn", "two-view", "meanshift", "tld")),
    "diversity . --fresh --jobs=1 --seeds=1",
]


def measure_seconds(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    start_time = time.perf_counter()
    return function(*arguments), time.perf_counter() - start_time


def print_frame_times(paths: list[str]) -> None:
    print("ms a frame: decoding, tracking, replay on one core, with a spare core, edgetrack track")
    settings = {"tracker_spec": TrackerSpec.parse("default")}
    for sequence in find_sequences(paths):
        jobs = [Job(track_sequence, sequence, settings, cached=False)]
        frame_count, decoding = measure_seconds(sum, (1 for _ in sequence.read_frames()))
        ((trajectory, _),), serial = measure_seconds(JobRunner(workers=1).run, jobs)
        _, prefetched = measure_seconds(JobRunner().run, jobs)
        options = f"--box={sequence.get_ground_truth(0)}", f"--csv={os.devnull}"
        _, track = measure_seconds(main, ["track", str(sequence.frame_loader.path), *options])
        durations = decoding, trajectory.seconds.sum(), serial, prefetched, track
        print(sequence.name, *(f"{1000 * seconds / frame_count:.2f}" for seconds in durations))


def write_clip(directory: Path, frame_count: int, size: tuple[int, int]) -> dict[str, object]:
    """The built-in scene's first 80 frames, then reversed. Returns the fields of COMMANDS."""
    scene = SyntheticSequence(size)
    indices = [abs((index + 80) % 160 - 80) for index in range(frame_count)]
    with VideoWriter(directory / "clip.mp4", scene.fps) as video:
        for index in indices:
            video.write(scene.render_image(index))
    boxes = [scene.get_ground_truth(index) for index in indices]
    (directory / "clip.txt").write_text("".join(f"{box}\n" for box in boxes))
    return {"first_box": boxes[0], "last_box": boxes[-1], "last_index": frame_count - 1}


def measure_usage(arguments: str, directory: Path) -> str:
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "edgetrack"]
    return subprocess.check_output([*command, *arguments.split()], cwd=directory, text=True).strip()


def print_scaling() -> None:
    print("CPU time, with the start, and peak memory, for (frames, size) of", *CLIPS)
    with tempfile.TemporaryDirectory() as root:
        directories = [Path(tempfile.mkdtemp(dir=root)) for _ in CLIPS]
        clips = {d: write_clip(d, *clip) for d, clip in zip(directories, CLIPS, strict=True)}
        for command in COMMANDS:
            cells = (measure_usage(command.format(**fields), d) for d, fields in clips.items())
            print(*cells, command, sep=" | ", flush=True)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    if sys.argv[1:]:
        print_frame_times(sys.argv[1:])
    else:
        print_scaling()
