"""One seed of the study on one sequence: predict every window, measure, then train."""

from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.kernels.ferns import look_up_codes
from edgetrack.models.ferns import Codes, FernEnsemble, generate_pixel_pairs
from edgetrack.replay.diversity.statistics import (
    Mask,
    Metrics,
    average_defined_metrics,
    compute_ensemble_metrics,
)
from edgetrack.replay.sequence import AnnotatedSequence, is_labeled
from edgetrack.tracking.baselines.grid import PixelTests, WindowGrid

BLUR_SIGMA = 1.8  # pixels; the paper gives none
POSITIVE_IOU = 0.5
MAX_FERN_COUNT = 250  # a window's votes are counted in a byte
# A correct vote has a low margin if it wins by less than this fraction of the ferns.
TARGET_MARGIN, BACKGROUND_MARGIN = 1 / 5, 1 / 15


@dataclass(frozen=True)
class EnsembleConfig:
    ferns: int = 30  # m
    depth: int = 14  # s
    threshold: float = 0.5  # theta
    locality: float = 0.0  # 1 - sigma
    train_on_low_margin: bool = False  # in addition to the misclassified windows

    def __post_init__(self) -> None:
        for name, low, high in [("ferns", 2, MAX_FERN_COUNT), ("depth", 1, 16), ("locality", 0, 1)]:
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"{name} must be from {low} to {high}, not {getattr(self, name)}")
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {self.threshold}")

    @property
    def pixel_test_key(self) -> tuple[int, float]:
        """Configs with equal keys have the same tests in their first ferns, so share codes."""
        return self.depth, self.locality


class MajorityVoteEnsemble:
    """An ensemble that decides by majority."""

    def __init__(self, config: EnsembleConfig) -> None:
        self.config = config
        self.ensemble = FernEnsemble(config.ferns, config.depth)
        self._votes = np.zeros(self.ensemble.counts.shape[1:], np.int8)  # by fern and code

    def evaluate_and_train(self, codes: Codes, ground_truth: Mask) -> Metrics:
        """Measure the prediction for one frame's windows, then train on the errors."""
        fern_count = self.config.ferns
        codes = codes[:fern_count]
        votes = np.empty_like(codes, np.int8, order="C")
        look_up_codes(codes, self._votes, votes)
        vote_counts = votes.view(np.uint8).sum(axis=0, dtype=np.uint8)
        metrics = compute_ensemble_metrics(
            votes.view(np.bool_), vote_counts > fern_count // 2, ground_truth
        )

        margin = fern_count * self.config.train_on_low_margin
        false_negatives = ground_truth & (
            vote_counts <= fern_count // 2 + round(margin * TARGET_MARGIN)
        )
        false_positives = ~ground_truth & (
            vote_counts > fern_count // 2 - round(margin * BACKGROUND_MARGIN)
        )
        for windows, is_positive in (false_negatives, True), (false_positives, False):
            training_samples = codes.take(np.flatnonzero(windows), axis=1)
            self.ensemble.add_samples(training_samples, is_positive)
            posteriors = self.ensemble.compute_posteriors(training_samples)
            indices = self.ensemble.compute_table_indices(training_samples)
            self._votes.put(indices, posteriors >= np.float32(self.config.threshold))
        return metrics


def evaluate_ferns(
    sequence: AnnotatedSequence, configs: list[EnsembleConfig], seed: int
) -> list[Metrics]:
    """Each config's metrics, averaged over all frames but the first, which only trains."""
    gray_images = map(_smooth_frame, sequence.read_frames())
    if missing := np.flatnonzero(~is_labeled(sequence.ground_truth)).tolist():
        raise ValueError(
            f"diversity needs ground truth for every frame, but {len(missing)} of "
            f"{len(sequence)} have none, the first at frame {sequence.get_frame_number(missing[0])}"
        )
    first = next(gray_images)
    grid = WindowGrid(first.shape[1], first.shape[0], Box(*sequence.ground_truth[0].tolist()))
    largest_configs = {
        config.pixel_test_key: config for config in sorted(configs, key=lambda c: c.ferns)
    }
    tests = {key: _generate_tests(config, grid, seed) for key, config in largest_configs.items()}
    history: dict[MajorityVoteEnsemble, list[Metrics]] = {
        MajorityVoteEnsemble(config): [] for config in configs
    }
    for index, gray in enumerate(chain([first], gray_images)):
        true_box = sequence.get_ground_truth(index)
        ground_truth = (
            grid.compute_iou(true_box) > POSITIVE_IOU
            if true_box
            else np.zeros(grid.window_count, np.bool_)
        )
        pyramid = grid.build_pyramid(gray)
        for key, offsets in tests.items():
            codes = grid.compute_codes(pyramid, offsets)
            for ensemble, frame_metrics in history.items():
                if ensemble.config.pixel_test_key == key:
                    frame_metrics.append(ensemble.evaluate_and_train(codes, ground_truth))
    return [average_defined_metrics(frame_metrics[1:]) for frame_metrics in history.values()]


def _smooth_frame(frame: Image) -> Image:
    gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return cv2.GaussianBlur(gray, (0, 0), BLUR_SIGMA).view(np.uint8)


def _generate_tests(config: EnsembleConfig, grid: WindowGrid, seed: int) -> PixelTests:
    rng = np.random.default_rng(seed)
    pairs = generate_pixel_pairs(rng, config.ferns, config.depth, radius=1 - config.locality)
    return grid.generate_pixel_tests(pairs)
