from itertools import groupby

import numpy as np
import pytest

from edgetrack.core.box import Box
from edgetrack.sources.synthetic import SyntheticSequence


def test_target_scales_is_occluded_and_reappears():
    scene = SyntheticSequence()
    labels = map(scene.get_ground_truth, range(len(scene)))
    before, hidden, after = (list(run) for _, run in groupby(labels, lambda box: box is None))
    assert len(hidden) > 45
    assert after[0].x - before[-1].x > 200
    assert max(box.h for box in before) > 1.3 * before[0].h


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1280, 720), (240, 320)])
def test_ground_truth_bounds_changed_pixels(size):
    scene = SyntheticSequence(size)
    for index in (0, 50, 230):
        rows, columns = np.nonzero(
            (scene.render_image(index) != scene.render_image(140)).any(axis=2)
        )
        drawn = Box(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
        assert drawn.iou(scene.get_ground_truth(index)) > 0.85


def test_frames_repeat_exactly():
    assert np.array_equal(
        SyntheticSequence().render_image(7), SyntheticSequence().render_image(307)
    )
