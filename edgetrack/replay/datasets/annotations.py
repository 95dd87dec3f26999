"""The ground truth that every label format is reduced to."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.replay.sequence import UNLABELED, Boxes

MAX_BOX_COUNT = 20_000_000  # targets times frames

Region = tuple[float, ...]  # x, y, w, h; NaN if the target is absent


@dataclass(frozen=True)
class Annotations:
    boxes_by_target: dict[str, Boxes]  # a row for each frame from the first; "" is an unnamed id
    has_frame_numbers: bool = False  # if so, the video may continue after the last row
    origin: int | None = None  # the first pixel's coordinate, if the format defines it
    frame_size: tuple[int, int] | None = None  # that the boxes were drawn on, if it is stated
    mot_rows: NDArray[np.float64] | None = None  # a MOTChallenge file, with its unscored rows


class Label(NamedTuple):
    frame_index: int
    target: str
    region: Region


def stack_regions(regions: Sequence[Region] | Boxes, path: Path) -> Boxes:
    """An empty box, as some benchmarks have at their end, also marks absence."""
    if not len(regions):
        raise ValueError(f"{path} contains no boxes")
    boxes = np.array(regions, np.float64)
    boxes[~((boxes[:, 2:] > 0).all(axis=1) & np.isfinite(boxes).all(axis=1))] = np.nan
    return boxes


def group_labels(
    labels: Iterable[Label], labeled_indices: Collection[int], path: Path, origin: int | None = None
) -> Annotations:
    """A target without a label in one of `labeled_indices` is absent from that frame."""
    regions: dict[str, dict[int, Region]] = {}
    for frame_index, target, region in labels:
        if frame_index in regions.setdefault(target, {}):
            raise ValueError(
                f"{path} has two boxes for one target at frame index {frame_index}; "
                "give each target its own id"
            )
        regions[target][frame_index] = region
    if not regions:
        raise ValueError(f"{path} contains no boxes")
    last_index = labeled_indices[-1] if isinstance(labeled_indices, range) else max(labeled_indices)
    frame_count = 1 + max(last_index, *map(max, regions.values()))
    if frame_count * len(regions) > MAX_BOX_COUNT:
        raise ValueError(
            f"{path} has {len(regions)} targets in {frame_count} frames; "
            f"their product must be at most {MAX_BOX_COUNT:,}"
        )
    boxes_by_target, indices = {}, list(labeled_indices)
    for target, by_index in regions.items():
        boxes_by_target[target] = np.tile(UNLABELED, (frame_count, 1))
        boxes_by_target[target][indices] = np.nan
        boxes_by_target[target][list(by_index)] = stack_regions(list(by_index.values()), path)
    return Annotations(boxes_by_target, True, origin)
