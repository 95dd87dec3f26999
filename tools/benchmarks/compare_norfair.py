"""HOTA of MultiTracker and of Norfair on the same simulated detections.

Usage: compare_norfair.py PATH... [--rate HZ] [--seed N] [--tune-norfair STEPS]

PATH is as for `edgetrack replay --multi-object`. Norfair 2.3 pins NumPy 1, but runs on 2:
`pip install --no-deps norfair filterpy`, beside SciPy and rich.
"""

import argparse
import random
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import norfair
import numpy as np
from norfair.camera_motion import MotionEstimator, TranslationTransformationGetter
from norfair.distances import VectorizedDistance

from edgetrack import Box, MultiTracker
from edgetrack.replay.multi_object.clips import MAX_OBJECT_COUNT, MultiObjectClip, find_clips
from edgetrack.replay.multi_object.evaluator import ClipResult, combine_results, format_results
from edgetrack.replay.multi_object.metrics import count_matches
from edgetrack.replay.multi_object.tracks import Tracks
from tools.simulation.detector import Detections, simulate_detections

Row = tuple[float, ...]  # of Tracks


class NorfairSettings(NamedTuple):
    """The defaults are the best of `--tune-norfair` on the tuning sequences."""

    uses_iou: bool = False  # or else the corners' distance, in box sizes
    max_distance: float = 0.95
    min_score: float = 0.3
    hit_periods: int = 3  # `hit_counter_max`, in detector periods
    delay_periods: int = 0  # `initialization_delay`, likewise
    max_missed_periods: int = 2  # after which a track is retained but not reported
    process_noise: float = 0.01
    measurement_noise: float = 4
    velocity_variance: float = 16
    compensates_camera: bool = True


NORFAIR_CHOICES = NorfairSettings(
    (False, True),
    (0.5, 0.7, 0.85, 0.95, 0.99, 1.3),
    (0, 0.3, 0.4, 0.5, 0.6),
    (2, 3, 4, 6, 10),
    (0, 1),
    (1, 2, 3, 10),
    (0.001, 0.01, 0.1, 1),
    (0.25, 1, 4, 16, 64),
    (0.1, 1, 4, 16, 64),
    (False, True),
)


class Trial(NamedTuple):
    clip: MultiObjectClip
    period: int  # of the detector, in frames
    detections: dict[int, Detections]
    camera_motions: list[Any]  # Norfair's estimate for each frame


def run_edgetrack(trial: Trial) -> Iterator[Row]:
    targets = MultiTracker(thread_count=1, max_target_count=MAX_OBJECT_COUNT)
    for index, image in enumerate(trial.clip.video.read_frames()):
        states = targets.update(image, index / trial.clip.fps)
        if index in trial.detections:
            targets.submit_detections(*trial.detections[index])
            states = targets.get_target_states(image.shape[1::-1])
        yield from ((index, state.id, *state.box, 1) for state in states if state.box)


def run_norfair(trial: Trial, settings: NorfairSettings) -> Iterator[Row]:
    tracker = norfair.Tracker(
        "iou",
        min(settings.max_distance, 0.99) if settings.uses_iou else settings.max_distance,
        settings.hit_periods * trial.period,
        settings.delay_periods * trial.period,
        filter_factory=norfair.OptimizedKalmanFilterFactory(
            R=settings.measurement_noise,
            Q=settings.process_noise,
            vel_variance=settings.velocity_variance,
        ),
    )
    if not settings.uses_iou:
        tracker.distance_function = VectorizedDistance(compute_corner_distances)
    frame_box = Box(0, 0, *trial.clip.video.frame_loader.read_size())
    for index, motion in enumerate(trial.camera_motions):
        detections = [
            norfair.Detection(np.array([(x, y), (x + w, y + h)]), data=index)
            for (x, y, w, h), score in zip(*trial.detections.get(index, ((), ())), strict=True)
            if score >= settings.min_score
        ]
        motion = motion if settings.compensates_camera else None
        for track in tracker.update(detections, trial.period, motion):
            (left, top), (right, bottom) = track.estimate.tolist()
            box = Box(left, top, right - left, bottom - top)
            is_recent = (
                index - track.last_detection.data < settings.max_missed_periods * trial.period
            )
            if is_recent and box.intersection(frame_box).area > 0.25 * abs(box.area):
                yield index, track.id, *box, 1


def compute_corner_distances(detections: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    sizes = np.sqrt((detections[:, 2:] - detections[:, :2]).prod(axis=1))
    return np.linalg.norm(detections[:, None] - tracks, axis=2) / sizes[:, None] / 2**0.5


def estimate_camera_motions(clip: MultiObjectClip) -> list[Any]:
    estimator = MotionEstimator(transformations_getter=TranslationTransformationGetter())
    return [estimator.update(image) for image in clip.video.read_frames()]


def score_trial(trial: Trial, name: str, run: Any) -> ClipResult:
    start_time = time.process_time()
    tracks = Tracks.from_rows(run(trial))
    seconds, video = time.process_time() - start_time, trial.clip.video
    return ClipResult(video.name, name, count_matches(trial.clip, tracks), seconds, len(video))


def tune_norfair(trials: list[Trial], step_count: int) -> NorfairSettings:
    """A random local search, which changes two settings at a time."""
    rng, best_hota, best = random.Random(0), 0.0, NorfairSettings()
    settings = best
    for _ in range(step_count):
        run = partial(run_norfair, settings=settings)
        counts = [score_trial(trial, "", run).counts for trial in trials]
        if (hota := sum(counts[1:], counts[0]).compute_scores()["hota"]) > best_hota:
            best_hota, best = hota, settings
            print(f"{hota:.3f} {best}", flush=True)
        keys = rng.sample(best._fields, 2)
        settings = best._replace(**{k: rng.choice(getattr(NORFAIR_CHOICES, k)) for k in keys})
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--rate", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tune-norfair", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    trials = []
    for clip in find_clips(args.paths):
        period = max(round(clip.fps / args.rate), 1)
        detections = simulate_detections(clip, period, args.seed)
        trials.append(Trial(clip, period, detections, estimate_camera_motions(clip)))
    run_peer = partial(run_norfair, settings=tune_norfair(trials, args.tune_norfair))
    runs = {"edgetrack": run_edgetrack, "norfair": run_peer}
    results = [score_trial(trial, *run) for trial in trials for run in runs.items()]
    print(format_results(results + combine_results(results)))


if __name__ == "__main__":
    main()
