"""The fraction of clicks on a target that give a box with an IoU of 0.5 or more.

python -m tools.benchmarks.measure_box_proposal PATH... (as for `edgetrack replay`)
"""

import sys

import numpy as np

from edgetrack.core.box import Box
from edgetrack.multitarget.box_proposal import propose_box
from edgetrack.replay.datasets.discovery import find_sequences

FRAME_COUNT = 8  # of each sequence, evenly spaced from the first
MAX_CLICK_OFFSET = 0.2  # of the box's width and height


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for sequence in find_sequences(sys.argv[1:]):
        visible = np.flatnonzero(sequence.visible)
        indices = np.unique(visible[np.arange(FRAME_COUNT) * len(visible) // FRAME_COUNT]).tolist()
        ious = []
        for index, image in zip(indices, sequence.read_frames(indices), strict=False):
            box = Box(*sequence.ground_truth[index].tolist())
            offset = rng.uniform(-MAX_CLICK_OFFSET, MAX_CLICK_OFFSET, 2) * box[2:]
            points = np.clip([box.center, box.center + offset], 0, image.shape[1::-1]).tolist()
            ious.append([propose_box(image, tuple(point)).iou(box) for point in points])
        is_success = np.array(ious) >= 0.5
        rows.append([is_success[0, 0], *is_success.mean(axis=0)])
    first, centered, off_center = np.mean(rows, axis=0)
    print(f"{len(rows)} sequences. At the center of the first frame's box: {first:.0%}")
    print(f"On {FRAME_COUNT} frames each, at the center: {centered:.0%}; off it: {off_center:.0%}")


if __name__ == "__main__":
    main()
