"""The emulated side of model_time.py: track stored frames, with a marker around each call.

Usage: run_tracker.py TRACKER DIRECTORY
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from edgetrack import Box
from edgetrack.replay.tracker_spec import TrackerSpec


def track_frames(tracker_spec: str, directory: Path) -> None:
    cv2.setNumThreads(1)
    first, *frames = np.asarray(np.load(directory / "frames.npy", mmap_mode="r"))
    box, spec = Box(*np.load(directory / "box.npy").tolist()), TrackerSpec.parse(tracker_spec)
    spec.create_tracker().init(first, box)  # loads the weights
    tracker = spec.create_tracker()
    os.getppid()  # the marker of block_counter.pyx
    tracker.init(first, box)
    os.getppid()
    for frame in frames:
        tracker.update(frame)
        os.getppid()
    (directory / "maps").write_text(Path("/proc/self/maps").read_text())


if __name__ == "__main__":
    track_frames(sys.argv[1], Path(sys.argv[2]))
