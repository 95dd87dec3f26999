"""Population counts over packed bits."""

from libc.stdint cimport int64_t, uint64_t

from .vector cimport vectorized

cdef extern from * nogil:
    int popcount "__builtin_popcountll" (uint64_t)


cdef vectorized count_pairs(const uint64_t* bits, Py_ssize_t row_count, Py_ssize_t word_count,
                            int64_t* out) noexcept nogil:
    cdef Py_ssize_t i, j, word
    cdef int64_t count
    for i in range(row_count):
        for j in range(i + 1):
            count = 0
            for word in range(word_count):
                count += popcount(bits[i * word_count + word] & bits[j * word_count + word])
            out[i * row_count + j] = out[j * row_count + i] = count


def count_common_bits(const uint64_t[:, ::1] bits, int64_t[:, ::1] out):
    """Write out[i, j], the number of bits set in both row i and row j."""
    if not bits.shape[0] == out.shape[0] == out.shape[1]:
        raise ValueError(f"out must have shape {(bits.shape[0], bits.shape[0])} for the rows of "
                         f"bits, not {(<object>out).shape}")
    with nogil:
        count_pairs(&bits[0, 0], bits.shape[0], bits.shape[1], &out[0, 0])
