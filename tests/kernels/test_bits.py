import numpy as np
import pytest

from edgetrack.kernels.bits import count_common_bits


@pytest.mark.parametrize("word_count", [0, 1, 9])
def test_count_common_bits_matches_matrix_product(word_count):
    bits = np.random.default_rng(word_count).integers(0, 1 << 64, (5, word_count), dtype=np.uint64)
    counts = np.full((5, 5), -1, np.int64)
    count_common_bits(bits, counts)
    unpacked = np.unpackbits(bits.view(np.uint8), axis=1).astype(int)
    assert np.array_equal(counts, unpacked @ unpacked.T)


def test_count_common_bits_rejects_wrong_output_shape():
    with pytest.raises(ValueError, match=r"out must have shape \(3, 3\).* not \(3, 2\)"):
        count_common_bits(np.zeros((3, 2), np.uint64), np.zeros((3, 2), np.int64))
