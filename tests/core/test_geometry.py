import numpy as np
import pytest

from edgetrack import Box
from edgetrack.core.geometry import compute_iou, interpolate_peak


def test_compute_iou_matches_box_iou_and_is_zero_for_nan():
    first, second = np.random.default_rng(0).uniform(1, 20, (2, 50, 4))
    expected = [Box(*a).iou(Box(*b)) for a, b in zip(first, second, strict=True)]
    first[0], expected[0] = np.nan, 0
    assert compute_iou(first, second) == pytest.approx(expected)


@pytest.mark.parametrize("vertex", [-0.5, -0.2, 0, 0.4])
def test_interpolate_peak_recovers_parabola_vertex(vertex):
    assert interpolate_peak(*(1 - (x - vertex) ** 2 for x in (-1, 0, 1))) == pytest.approx(vertex)
