"""One seed of the study on one sequence: predict every window, measure, then learn."""

from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.kernels.ferns import fern_lookup
from edgetrack.models.ferns import Codes, FernEnsemble, draw_random_pairs
from edgetrack.replay.diversity.statistics import (
    Mask,
    Metrics,
    average_defined_metrics,
    compute_ensemble_metrics,
)
from edgetrack.replay.sequence import AnnotatedSequence, is_labeled
from edgetrack.tracking.baselines.grid import Tests, WindowGrid

BLUR = 1.8  # pixels; the paper gives none
POSITIVE_IOU = 0.5
MAX_FERN_COUNT = 250  # a window's votes are counted in a byte
# Shares of the ferns by which a right answer must win, or it is a near miss.
TARGET_MARGIN, BACKGROUND_MARGIN = 1 / 5, 1 / 15


@dataclass(frozen=True)
class EnsembleConfig:
    ferns: int = 30  # m
    depth: int = 14  # s
    threshold: float = 0.5  # theta
    locality: float = 0.0  # 1 - sigma
    train_on_low_margin: bool = False  # learn from narrow wins as well as from mistakes

    def __post_init__(self) -> None:
        for name, low, high in [("ferns", 2, MAX_FERN_COUNT), ("depth", 1, 16), ("locality", 0, 1)]:
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"{name} must be from {low} to {high}, not {getattr(self, name)}")
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {self.threshold}")

    @property
    def family(self) -> tuple[int, float]:
        """Settings of one family have the same tests in their first ferns, so share codes."""
        return self.depth, self.locality


class MajorityVoteEnsemble:
    """An ensemble that decides by majority."""

    def __init__(self, config: EnsembleConfig) -> None:
        self.config = config
        self.ensemble = FernEnsemble(config.ferns, config.depth)
        self._votes = np.zeros(self.ensemble.counts.shape[1:], np.int8)  # by fern and code

    def step(self, codes: Codes, ground_truth: Mask) -> Metrics:
        """Measure the prediction for one frame's windows, then learn from it."""
        ferns = self.config.ferns
        codes = codes[:ferns]
        votes = np.empty_like(codes, np.int8, order="C")
        fern_lookup(codes, self._votes, votes)
        vote_counts = votes.view(np.uint8).sum(axis=0, dtype=np.uint8)
        metrics = compute_ensemble_metrics(
            votes.view(np.bool_), vote_counts > ferns // 2, ground_truth
        )

        margin = ferns * self.config.train_on_low_margin
        false_negatives = ground_truth & (vote_counts <= ferns // 2 + round(margin * TARGET_MARGIN))
        false_positives = ~ground_truth & (
            vote_counts > ferns // 2 - round(margin * BACKGROUND_MARGIN)
        )
        for windows, positive in (false_negatives, True), (false_positives, False):
            training_samples = codes.take(np.flatnonzero(windows), axis=1)
            self.ensemble.learn(training_samples, positive)
            changed = self.ensemble.posteriors(training_samples) >= np.float32(
                self.config.threshold
            )
            self._votes.put(self.ensemble.entries(training_samples), changed)
        return metrics


def evaluate_ferns(
    sequence: AnnotatedSequence, settings: list[EnsembleConfig], seed: int
) -> list[Metrics]:
    """Each setting's figures, averaged over the frames after the first, which only teaches."""
    grays = map(_smooth_frame, sequence.read_frames())
    if not is_labeled(sequence.ground_truth).all():
        raise ValueError("the diversity study needs a label for every frame")
    first = next(grays)
    grid = WindowGrid(first.shape[1], first.shape[0], Box(*sequence.ground_truth[0].tolist()))
    largest = {config.family: config for config in sorted(settings, key=lambda s: s.ferns)}
    tests = {family: _draw_tests(config, grid, seed) for family, config in largest.items()}
    history: dict[MajorityVoteEnsemble, list[Metrics]] = {
        MajorityVoteEnsemble(config): [] for config in settings
    }
    for index, gray in enumerate(chain([first], grays)):
        true_box = sequence.get_ground_truth(index)
        ground_truth = (
            grid.compute_iou(true_box) > POSITIVE_IOU if true_box else np.zeros(grid.size, np.bool_)
        )
        pyramid = grid.pyramid(gray)
        for family, offsets in tests.items():
            codes = grid.codes(pyramid, offsets)
            for ensemble, frames in history.items():
                if ensemble.config.family == family:
                    frames.append(ensemble.step(codes, ground_truth))
    return [average_defined_metrics(frames[1:]) for frames in history.values()]


def _smooth_frame(frame: Image) -> Image:
    return cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (0, 0), BLUR).view(np.uint8)


def _draw_tests(config: EnsembleConfig, grid: WindowGrid, seed: int) -> Tests:
    rng = np.random.default_rng(seed)
    return grid.tests(draw_random_pairs(rng, config.ferns, config.depth, reach=1 - config.locality))
