import numpy as np
import pytest

from edgetrack.kernels.bits import pair_counts


@pytest.mark.parametrize("words", [0, 1, 9])
def test_pair_counts_match_a_matrix_product(words):
    bits = np.random.default_rng(words).integers(0, 1 << 64, (5, words), dtype=np.uint64)
    counts = np.full((5, 5), -1, np.int64)
    pair_counts(bits, counts)
    unpacked = np.unpackbits(bits.view(np.uint8), axis=1).astype(int)
    assert np.array_equal(counts, unpacked @ unpacked.T)


def test_an_output_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="each pair"):
        pair_counts(np.zeros((3, 2), np.uint64), np.zeros((3, 2), np.int64))
