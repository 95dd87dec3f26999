"""False targets, and the time to acquire a visitor, in generated outdoor scenes.

Usage: measure_motion.py [--seeds FIRST COUNT] [--kind KIND]... [VIDEO]...

Every other scene has a video's first frame as its background, if any is given. The detector's
constants were chosen on the seeds below 200.
"""

import argparse
import time
from statistics import median
from typing import NamedTuple

import cv2

from edgetrack import MultiTracker, TrackingConfig
from tools.simulation.outdoors import EFFECT_FACTORIES, OutdoorScene

ENTRY_SECONDS, VISIT_SECONDS = 10, 2
FRAME_RATES = 30, 10, 15
MIN_IOU = 0.3


class SceneResult(NamedTuple):
    false_count: int  # of targets that start with no part on the visitor
    delay: float  # seconds from when all of the visitor is in the frame; infinite if it is missed
    idle_ms: float  # CPU time per second of video, in the frames that have no target


def measure_scene(scene: OutdoorScene, fps: int) -> SceneResult:
    multi_tracker = MultiTracker(TrackingConfig(acquire="motion"), thread_count=1)
    is_false: dict[int, bool] = {}
    delay, idle_seconds = float("inf"), []
    for index in range(round((scene.entry_time + VISIT_SECONDS) * fps)):
        image, visitor = scene.render_image(index / fps), scene.get_ground_truth(index / fps)
        start_time = time.process_time()
        states = multi_tracker.update(image, index / fps)
        if not states:
            idle_seconds.append(time.process_time() - start_time)
        for state in states:
            iou = state.box.iou(visitor) if state.box else 0
            is_false.setdefault(state.id, not iou)
            if iou > MIN_IOU:
                delay = min(delay, index / fps - scene.entry_time)
    idle_ms = 1000 * fps * sum(idle_seconds) / len(idle_seconds)
    return SceneResult(sum(is_false.values()), delay, idle_ms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*")
    parser.add_argument("--seeds", type=int, nargs=2, default=(200, 20))
    parser.add_argument("--kind", action="append", choices=EFFECT_FACTORIES)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    backgrounds = [cv2.VideoCapture(path).read()[1] for path in args.videos] or [None]
    seeds = range(args.seeds[0], sum(args.seeds))
    for kind in args.kind or EFFECT_FACTORIES:
        results = {}
        for seed in seeds:
            background = backgrounds[seed // 2 % len(backgrounds)] if seed % 2 else None
            scene = OutdoorScene(kind, seed, ENTRY_SECONDS, background)
            results[seed] = measure_scene(scene, FRAME_RATES[seed % len(FRAME_RATES)])
        false_counts, delays, idle_ms = zip(*results.values(), strict=True)
        print(
            f"{kind}: {sum(false_counts)} false targets in {len(seeds)} scenes; the visitor within "
            f"1 s in {sum(delay <= 1 for delay in delays)}, within {VISIT_SECONDS} s in "
            f"{sum(delay <= VISIT_SECONDS for delay in delays)}, median {median(delays):.2f} s; "
            f"{median(idle_ms):.0f} ms of CPU time per idle second. Failing seeds:",
            *(seed for seed, result in results.items() if result.false_count or result.delay > 1),
            flush=True,
        )


if __name__ == "__main__":
    main()
