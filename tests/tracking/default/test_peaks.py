import numpy as np
import pytest

from edgetrack import Box
from edgetrack.kernels.descriptors import sample_grid
from edgetrack.tracking.default.peaks import DescriptorMemory
from edgetrack.tracking.default.window import SearchWindow

WINDOW = SearchWindow(np.zeros((50, 50, 3), np.uint8), Box(9, 9, 20, 20), (6, 9))


def compute_descriptor(features, x, y):
    grid, margin = np.empty((3, 3, 48), np.float32), (16 - len(features)) / 2
    sample_grid(features, x / 8 - margin, y / 8 - margin, 3, 4.5, grid)
    return grid.ravel() / np.linalg.norm(grid)


def find_peaks(memory, rng, size=16, previous=None):
    """The peaks of random network outputs, and their expected descriptors."""
    output, features = (rng.random((size, size, count), np.float32) - 0.4 for count in (8, 48))
    peaks = memory.find_peaks(WINDOW, output, features, size < 16, previous)
    return peaks, np.array([compute_descriptor(features, peak.x, peak.y) for peak in peaks])


@pytest.mark.parametrize("size", [8, 16])
@pytest.mark.parametrize("seed", range(3))
def test_similarities_are_the_best_products_of_normalized_grids(seed, size):
    rng, memory = np.random.default_rng(seed), DescriptorMemory()
    features = rng.random((size, size, 48), np.float32) - 0.4
    memory.set_initial(WINDOW, features, size < 16)
    (target, previous, *distractors), stored = find_peaks(memory, rng)
    memory.add_target(target)
    for distractor in distractors:
        memory.add_distractor(distractor)

    for peak, descriptor in zip(*find_peaks(memory, rng, size, previous), strict=True):
        initial, products = compute_descriptor(features, 66, 66) @ descriptor, stored @ descriptor
        assert peak.initial_similarity == pytest.approx(max(initial, 0), abs=1e-5)
        assert peak.target_similarity == pytest.approx(max(initial, products[0], 0), abs=1e-5)
        assert peak.previous_similarity == pytest.approx(products[1], abs=1e-5)
        assert peak.distractor_similarity == pytest.approx(max(*products[2:], 0), abs=1e-5)


@pytest.mark.parametrize(("distinct_count", "is_remembered"), [(31, True), (32, False)])
def test_oldest_distractor_is_replaced_but_not_by_duplicates(distinct_count, is_remembered):
    memory = DescriptorMemory()
    for seed in 0, *range(1, distinct_count + 1), *[distinct_count] * 5:
        memory.add_distractor(find_peaks(memory, np.random.default_rng(seed))[0][0])
    first = find_peaks(memory, np.random.default_rng(0))[0][0]
    assert (first.distractor_similarity > 0.99) == is_remembered
