"""The default tracker on generated scenes: how its time scales, and a long absence."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy loads

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from edgetrack import Box, Tracker
from tools.simulation.scene import SceneGenerator

SMALL_SIZE, LARGE_SIZE = (640, 480), (1920, 1080)
FPS = 30


def measure_call_ms(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    start_time = time.thread_time()
    return function(*arguments), 1000 * (time.thread_time() - start_time)


def track_scene(
    scene: SceneGenerator, target_size: int, frame_count: int
) -> tuple[Tracker, list[float]]:
    """The tracker, and the milliseconds of `init` and of each frame."""
    tracker, times = Tracker(), []
    for index in range(frame_count):
        box = Box.from_center(300 + 40 * math.sin(index / 15), 240, target_size, target_size)
        frame = scene.render_frame(box)
        times.append(
            (
                measure_call_ms(tracker.update, frame)
                if index
                else measure_call_ms(tracker.init, frame, box)
            )[1]
        )
    return tracker, times


def count_frames_to_detect(tracker: Tracker, scene: SceneGenerator, box: Box) -> float:
    for index in range(1, 150):
        predicted_box = tracker.update(scene.render_frame(box)).box
        if predicted_box and predicted_box.iou(box) > 0.5:
            return index
    return math.inf


def print_scaling() -> None:
    print(
        "frame, target: init ms, tracking ms, searching ms (mean, p99),",
        "frames to re-detect (max of 8)",
    )
    for size, target_size in (
        (SMALL_SIZE, 32),
        (SMALL_SIZE, 300),
        (LARGE_SIZE, 32),
        (LARGE_SIZE, 300),
        (LARGE_SIZE, 16),
    ):
        init_times, tracking, searching, delays = [], [], [], []
        for seed in range(4):
            scene = SceneGenerator(seed, size)
            tracker, (init_time, *times) = track_scene(scene, target_size, 150)
            init_times.append(init_time)
            tracking += times
            for corner in (size[0] - target_size, size[1] - target_size), (0, 0):
                searching += [
                    measure_call_ms(tracker.update, scene.render_frame(None))[1]
                    for _ in range(37 + seed)
                ]
                delays.append(
                    count_frames_to_detect(tracker, scene, Box(*corner, target_size, target_size))
                )
        print(
            f"{size[0]}x{size[1]}, {target_size} px:",
            f"{np.median(init_times):.1f}, {np.mean(tracking):.2f},",
            f"({np.mean(searching):.2f}, {np.percentile(searching, 99):.2f}), {max(delays)}",
        )


def print_absence(seconds: int, seed: int) -> None:
    """The background pans, and is replaced every ten seconds."""
    scene = SceneGenerator(seed)
    tracker, _ = track_scene(scene, 56, 90)
    false_box_count = 0
    for index in range(seconds * FPS):
        if index % (10 * FPS) == 60:
            scene.background = scene.generate_background()
        false_box_count += tracker.update(scene.render_frame(None, pan=index // 2)).box is not None
    delay = count_frames_to_detect(tracker, scene, Box(540, 60, 56, 56))
    print(
        f"scene {seed}, absent {seconds} s: {false_box_count} false boxes,",
        f"re-detected in frame {delay}",
    )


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
