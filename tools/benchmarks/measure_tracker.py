"""The default tracker on generated scenes: how its time scales, and a long absence."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy loads

import argparse
import math
import time

import cv2
import numpy as np

from edgetrack import Box, Tracker
from tools.simulation.scene import SceneGenerator

SMALL, LARGE = (640, 480), (1920, 1080)
FPS = 30


def time_call(function, *arguments):
    started = time.thread_time()
    return function(*arguments), 1000 * (time.thread_time() - started)


def track_scene(
    scene: SceneGenerator, target_size: int, frames: int
) -> tuple[Tracker, list[float]]:
    """The tracker, and the milliseconds of `init` and of each frame."""
    tracker, times = Tracker(), []
    for index in range(frames):
        box = Box.from_center(300 + 40 * math.sin(index / 15), 240, target_size, target_size)
        frame = scene.render_frame(box)
        times.append(
            (time_call(tracker.update, frame) if index else time_call(tracker.init, frame, box))[1]
        )
    return tracker, times


def count_frames_to_detect(tracker: Tracker, scene: SceneGenerator, box: Box) -> float:
    for index in range(1, 150):
        found = tracker.update(scene.render_frame(box)).box
        if found and found.iou(box) > 0.5:
            return index
    return math.inf


def print_scaling() -> None:
    print(
        "frame, target: init ms, tracking ms, searching ms (mean, p99), frames to find (worst of 8)"
    )
    for size, target_size in (SMALL, 32), (SMALL, 300), (LARGE, 32), (LARGE, 300), (LARGE, 16):
        starts, tracking, searching, finds = [], [], [], []
        for seed in range(4):
            scene = SceneGenerator(seed, size)
            tracker, (start, *times) = track_scene(scene, target_size, 150)
            starts.append(start)
            tracking += times
            for corner in (size[0] - target_size, size[1] - target_size), (0, 0):
                searching += [
                    time_call(tracker.update, scene.render_frame(None))[1] for _ in range(37 + seed)
                ]
                finds.append(
                    count_frames_to_detect(tracker, scene, Box(*corner, target_size, target_size))
                )
        print(
            f"{size[0]}x{size[1]}, {target_size} px:",
            f"{np.median(starts):.1f}, {np.mean(tracking):.2f},",
            f"({np.mean(searching):.2f}, {np.percentile(searching, 99):.2f}), {max(finds)}",
        )


def print_absence(seconds: int, seed: int) -> None:
    """The backdrop drifts, and every ten seconds is another."""
    scene = SceneGenerator(seed)
    tracker, _ = track_scene(scene, 56, 90)
    boxes = 0
    for index in range(seconds * FPS):
        if index % (10 * FPS) == 60:
            scene.background = scene.generate_background()
        boxes += tracker.update(scene.render_frame(None, pan=index // 2)).box is not None
    found = count_frames_to_detect(tracker, scene, Box(540, 60, 56, 56))
    print(f"scene {seed}, away {seconds} s: {boxes} false boxes, found in frame {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "absence"])
    parser.add_argument("--minutes", type=int, default=30, help="of the absence")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    if args.what == "scaling":
        print_scaling()
    else:
        for seed in 0, 1:
            print_absence(3, seed)
            print_absence(60 * args.minutes, seed)
