"""Small reductions and ratios, each of which would take NumPy several calls in every frame."""

from libc.math cimport expf, sqrt
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from .vector cimport vectorized


cdef vectorized add_moments(const uint8_t* pixels, Py_ssize_t rows, Py_ssize_t columns,
                            Py_ssize_t stride, uint64_t* moments) noexcept nogil:
    cdef uint32_t total, squares
    cdef Py_ssize_t x, y
    for y in range(rows):
        total = squares = 0
        for x in range(columns):
            total += pixels[y * stride + x]
            squares += pixels[y * stride + x] * pixels[y * stride + x]
        moments[0] += total
        moments[1] += squares


cdef (double, double) measure_moments(const uint8_t* pixels, Py_ssize_t rows, Py_ssize_t columns,
                                      Py_ssize_t stride) noexcept nogil:
    cdef uint64_t[2] moments = [0, 0]
    cdef double mean, count = rows * columns
    add_moments(pixels, rows, columns, stride, moments)
    mean = moments[0] / count
    return mean, sqrt(max(moments[1] / count - mean * mean, 0))


cdef vectorized divide(const float* a, const float* b, Py_ssize_t count, float a_gain, float b_gain,
                       float epsilon, float* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = (a_gain * a[i] + b_gain * b[i]) / (a[i] + b[i] + epsilon)


cpdef compute_ratios(const float[::1] a, const float[::1] b, float a_gain, float b_gain,
                     float epsilon, float[::1] out):
    """Write (a_gain * a + b_gain * b) / (a + b + epsilon)."""
    if not a.shape[0] == b.shape[0] == out.shape[0]:
        raise ValueError("a, b and out must have one length")
    divide(&a[0], &b[0], out.shape[0], a_gain, b_gain, epsilon, &out[0])


cpdef pool_votes(const float[:, :, :] votes, const float[:, :, ::1] anchors):
    """Each cell has n logits, then n values. Returns the softmax-weighted means of value + anchor."""
    cdef Py_ssize_t x, y, k, count = anchors.shape[2]
    cdef float highest, weight, total, weights
    cdef list means = []
    if (votes.shape[0] != anchors.shape[0] or votes.shape[1] != anchors.shape[1]
            or votes.shape[2] != 2 * count or not votes.shape[0] * votes.shape[1]):
        raise ValueError("votes needs the cells of anchors, and twice its channels")
    for k in range(count):
        highest, total, weights = votes[0, 0, k], 0, 0
        for y in range(votes.shape[0]):
            for x in range(votes.shape[1]):
                highest = max(highest, votes[y, x, k])
        for y in range(votes.shape[0]):
            for x in range(votes.shape[1]):
                weight = expf(max(votes[y, x, k] - highest, -30))
                weights += weight
                total += weight * (votes[y, x, count + k] + anchors[y, x, k])
        means.append(total / weights)
    return means
