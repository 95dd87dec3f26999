"""The histogram of every sliding window."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint16_t

from .vector cimport vectorized

cdef enum:
    BIN_COUNT = 512


cdef vectorized write_row_histograms(const uint16_t* bins, Py_ssize_t stride, Py_ssize_t height,
                                     Py_ssize_t width, Py_ssize_t step, Py_ssize_t window_count,
                                     float* out) noexcept nogil:
    # Along a row of windows, only the columns that enter and leave are counted.
    cdef int32_t counts[BIN_COUNT]
    cdef Py_ssize_t window, i, x, y, next_column = 0
    cdef float pixel_weight = <float>1 / (height * width)
    for i in range(BIN_COUNT):
        counts[i] = 0
    for window in range(window_count):
        for x in range(next_column, window * step + width):
            for y in range(height):
                counts[bins[y * stride + x] % BIN_COUNT] += 1
                if x >= width:
                    counts[bins[y * stride + x - width] % BIN_COUNT] -= 1
        next_column = window * step + width
        for i in range(BIN_COUNT):
            out[window * BIN_COUNT + i] = sqrtf(pixel_weight * counts[i])


def compute_sqrt_histograms(const uint16_t[:, ::1] bins, Py_ssize_t step, float[:, :, ::1] out):
    """Write the square root of each window's normalized histogram, as out[row, column, bin].

    The windows lie `step` pixels apart, and the last ones end at the edges of `bins`.
    """
    cdef Py_ssize_t row, height = bins.shape[0] - step * (out.shape[0] - 1)
    cdef Py_ssize_t width = bins.shape[1] - step * (out.shape[1] - 1)
    if out.shape[2] != BIN_COUNT:
        raise ValueError(f"out must have {BIN_COUNT} bins for each window, not {out.shape[2]}")
    if step < 1:
        raise ValueError(f"step must be at least 1, not {step}")
    if min(height, width) < 1:
        raise ValueError(f"out of shape {(<object>out).shape} has more windows than fit in bins "
                         f"of shape {(<object>bins).shape} at step={step}")
    with nogil:
        for row in range(out.shape[0]):
            write_row_histograms(&bins[row * step, 0], bins.shape[1], height, width, step,
                                 out.shape[1], &out[row, 0, 0])
