import numpy as np
import pytest

from edgetrack import Box, Result, State


def test_iou_counts_pixels():
    for a, b in np.random.default_rng(0).integers(1, 12, (200, 2, 4)).tolist():
        masks = np.zeros((2, 24, 24), bool)
        for mask, (x, y, w, h) in zip(masks, (a, b), strict=True):
            mask[y : y + h, x : x + w] = True
        assert Box(*a).iou(Box(*b)) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


@pytest.mark.parametrize(("state", "box"), [(State.LOST, Box(0, 0, 9, 9)), (State.TRACKING, None)])
def test_contradictory_result_cannot_be_built(state, box):
    with pytest.raises(ValueError, match="contradicts"):
        Result(state, box, 0.5)
