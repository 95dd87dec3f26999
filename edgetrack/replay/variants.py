"""Harder or merely different copies of a sequence, made as its frames stream."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.core.box import Box
from edgetrack.replay.jobs import JobError
from edgetrack.replay.multi_start import make_runs
from edgetrack.replay.sequence import AnnotatedSequence, is_labeled

OCCLUDED_FRAME_COUNT = 45
MIN_OCCLUDED_SEQUENCE_LENGTH, MIN_OCCLUDED_RUN_LENGTH = 150, 60  # frames


@dataclass(frozen=True)
class HorizontalFlip:
    def __call__(self, index: int, frame: Image) -> Image:
        return cv2.flip(frame, 1).astype(np.uint8, copy=False)


@dataclass(frozen=True)
class Occlude:
    """Paints over a box in some frames with what lies half a frame away."""

    boxes: dict[int, Box]

    def __call__(self, index: int, frame: Image) -> Image:
        if index not in self.boxes:
            return frame
        height, width = frame.shape[:2]
        x, y, w, h = self.boxes[index]
        rows = np.arange(max(int(y), 0), min(int(y + h), height))[:, None]
        columns = np.arange(max(int(x), 0), min(int(x + w), width))
        occluded = frame.copy()
        occluded[rows, columns] = frame[
            (rows - height // 2) % height, (columns - width // 2) % width
        ]
        return occluded


@dataclass(frozen=True)
class Translate:
    """Moves the whole image in some frames, repeating its border."""

    indices: range
    dx: int
    dy: int

    def __call__(self, index: int, frame: Image) -> Image:
        if index not in self.indices:
            return frame
        height, width = frame.shape[:2]
        left, right, top, bottom = (max(n, 0) for n in (self.dx, -self.dx, self.dy, -self.dy))
        cropped = frame[bottom : height - top, right : width - left]
        shifted = cv2.copyMakeBorder(cropped, top, bottom, left, right, cv2.BORDER_REPLICATE)
        return shifted.astype(np.uint8, copy=False)


def make_occluded_variant(
    sequence: AnnotatedSequence, min_length: int = MIN_OCCLUDED_SEQUENCE_LENGTH
) -> list[AnnotatedSequence]:
    """The target vanishes a third of the way in, and returns elsewhere.

    Empty for a sequence that is too short, or whose target reaches half the frame.
    """
    if len(sequence) < min_length:
        return []
    size = np.array(sequence.frame_loader.read_size())
    if (np.nanmax(sequence.ground_truth[:, 2:], axis=0) >= size / 2).any():
        return []
    start_index = len(sequence) // 3
    stop_index = start_index + min(OCCLUDED_FRAME_COUNT, start_index)
    occluded_boxes = {
        sequence.frame_indices[index]: true_box.scale_about_center(2, 2)
        for index in range(start_index, stop_index)
        if (true_box := sequence.get_ground_truth(index))
    }
    ground_truth = sequence.ground_truth.copy()
    centers = ground_truth[:, :2] + ground_truth[:, 2:] / 2
    last_visible_index = np.flatnonzero(sequence.visible[: stop_index + 1])[-1]
    shift = np.where(centers[last_visible_index] < size / 2, 1, -1) * (size // 4)
    ground_truth[stop_index:, :2] += shift
    centers[stop_index:] += shift
    ground_truth[start_index:stop_index] = np.nan
    ground_truth[stop_index:][
        ((centers[stop_index:] < 0) | (centers[stop_index:] >= size)).any(axis=1)
    ] = np.nan
    with_transform = sequence.with_transform(Occlude(occluded_boxes)).with_transform(
        Translate(sequence.frame_indices[stop_index:], *shift.tolist())
    )
    return [replace(with_transform, ground_truth=ground_truth)]


def make_occluded_runs(sequence: AnnotatedSequence) -> list[AnnotatedSequence]:
    """Four occlusions in place of one, which is too few to compare trackers by."""
    runs = make_runs(sequence)
    return [copy for run in runs for copy in make_occluded_variant(run, MIN_OCCLUDED_RUN_LENGTH)]


def make_mirrored_variant(sequence: AnnotatedSequence) -> list[AnnotatedSequence]:
    ground_truth = sequence.ground_truth.copy()
    ground_truth[:, 0] = (
        sequence.frame_loader.read_size()[0] - ground_truth[:, 0] - ground_truth[:, 2]
    )
    return [replace(sequence.with_transform(HorizontalFlip()), ground_truth=ground_truth)]


def make_reversed_variant(sequence: AnnotatedSequence) -> list[AnnotatedSequence]:
    return [sequence.slice_frames(slice(None, None, -1))]


def make_late_start_variant(sequence: AnnotatedSequence) -> list[AnnotatedSequence]:
    """From a third of the way in; empty if the target is gone for good by then."""
    start = len(sequence) // 3
    return [sequence.slice_frames(slice(start, None))] if sequence.visible[start:].any() else []


VARIANTS: dict[str, Callable[[AnnotatedSequence], list[AnnotatedSequence]]] = {
    "plain": lambda sequence: [sequence],
    "hidden": make_occluded_variant,
    "hidden-runs": make_occluded_runs,
    "mirrored": make_mirrored_variant,
    "reversed": make_reversed_variant,
    "late": make_late_start_variant,
}


def make_variant(sequence: AnnotatedSequence, kind: str) -> list[AnnotatedSequence]:
    """Its copies of one kind, called NAME@KIND, then NAME@KIND2 and so on."""
    if kind == "plain":
        return [sequence]
    if not sequence.has_ground_truth or (
        kind.startswith("hidden") and not is_labeled(sequence.ground_truth).all()
    ):
        raise ValueError(f"{sequence.name}: the {kind} variant needs a label for every frame")
    return [
        replace(copy, name=f"{sequence.name}@{kind}{number if number > 1 else ''}")
        for number, copy in enumerate(VARIANTS[kind](sequence), 1)
    ]


def make_variants(
    sequences: list[AnnotatedSequence], kinds: Iterable[str], on_error: Callable[[JobError], None]
) -> list[AnnotatedSequence]:
    variants: list[AnnotatedSequence] = []
    for kind, sequence in product(dict.fromkeys(kinds), sequences):
        try:
            variants += make_variant(sequence, kind)
        except (ValueError, OSError) as error:
            on_error(JobError(sequence.name, str(error)))
    return variants


def remove_variant_suffix(name: str) -> str:
    base, separator, kind = name.rpartition("@")
    return base if separator and kind.rstrip("234") in VARIANTS else name
