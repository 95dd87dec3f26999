"""Runs the tracker over episodes, and records what it saw beside the ground truth."""

import argparse
import pickle
import time
from pathlib import Path

import cv2
import numpy as np
from episodes import Episode, load_clip
from step import Step

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.models.siamese import SEARCH_SIZE
from edgetrack.tracking.default.fusion import compute_fusion_features
from edgetrack.tracking.default.hypothesis import Hypothesis
from edgetrack.tracking.default.tracker import DefaultTracker
from edgetrack.tracking.tracker import validate_frame


class RecordingTracker(DefaultTracker):
    def __init__(self, seed: int, chains: dict[Hypothesis, list[Step]]) -> None:
        super().__init__(seed)
        self.chains, self.ground_truth = chains, np.full(4, np.nan)

    def _track(self, frame: Image, hypothesis: Hypothesis, *args) -> None:
        previous, truth = hypothesis.candidate, Box(*self.ground_truth.tolist())
        super()._track(frame, hypothesis, *args)
        if (candidate := hypothesis.candidate) is previous:
            return
        region = candidate.window.region
        in_window = (
            np.r_[np.subtract(truth.center, region[:2]), truth[2:]]
            * SEARCH_SIZE
            / np.tile(region[2:], 2)
        )
        step = Step(
            np.float32(hypothesis.estimate.features),
            truth.iou(hypothesis.box) if truth.w > 0 else np.nan if truth.w < 0 else 0.0,
            np.float32([(peak.x, peak.y) for peak in candidate.peaks]),
            np.float32(
                [compute_fusion_features(peak, candidate.window) for peak in candidate.peaks]
            ),
            in_window if truth.w > 0 else in_window * np.nan,
            previous is None,
        )
        self.chains.setdefault(hypothesis, []).append(step)


def record_episode(episode: Episode, seed: int) -> list[list[Step]]:
    """The steps of each hypothesis. Half of the cuts to another scene also save and load."""
    chains: dict[Hypothesis, list] = {}
    tracker, needs_reload = RecordingTracker(seed, chains), episode.event == "cut" and seed % 2
    for index, (image, box) in enumerate(episode):
        frame = validate_frame(image)
        if index == 0:
            tracker.initialize(frame, Box(*box.tolist()).clip_to_frame(*frame.shape[1::-1]))
            continue
        if needs_reload and np.isnan(box[0]):
            saved, tracker, needs_reload = tracker.export(), RecordingTracker(seed, chains), False
            tracker.restore(saved)
        tracker.ground_truth = box
        tracker.predict_box(frame)
        tracker.update_model(frame)
    return list(chains.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the file to write")
    parser.add_argument("directories", type=Path, nargs="+", help="sequences")
    parser.add_argument("--seconds", type=float, default=300, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    rng, clips = np.random.default_rng(args.seed), list(map(load_clip, args.directories))
    episodes, started = [], time.process_time()
    while time.process_time() - started < args.seconds:
        episode = Episode(clips, rng)
        try:
            episodes.append((episode.clip.name, record_episode(episode, len(episodes))))
        except ValueError as error:  # scaling left the first box too small
            print(f"{episode.clip.name}: {error}")
    args.output.write_bytes(pickle.dumps(episodes))
    print(
        len(episodes),
        "episodes,",
        sum(len(chain) for _, chains in episodes for chain in chains),
        "steps",
    )


if __name__ == "__main__":
    main()
