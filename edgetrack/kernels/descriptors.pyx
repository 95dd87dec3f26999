"""Samples a feature map inside boxes, and compares the samples."""

from .vector cimport LANES, floats, splat, sum_lanes, vectorized


cdef struct Map:  # strides count floats
    const float* data
    Py_ssize_t rows, columns, channels, row, pixel


cdef vectorized interpolate(Map source, double x, double y, double width, double height,
                            Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil:
    cdef Py_ssize_t row, column, channel, top, left
    cdef double dy, dx
    cdef float a, b, c, d
    cdef const float* upper
    cdef const float* lower
    for row in range(rows):
        dy = min(max(y + height * ((row + 0.5) / rows - 0.5) - 0.5, 0), source.rows - 1)
        top = min(<Py_ssize_t>dy, source.rows - 2)
        dy -= top
        for column in range(columns):
            dx = min(max(x + width * ((column + 0.5) / columns - 0.5) - 0.5, 0), source.columns - 1)
            left = min(<Py_ssize_t>dx, source.columns - 2)
            dx -= left
            a, b, c, d = (1 - dy) * (1 - dx), (1 - dy) * dx, dy * (1 - dx), dy * dx
            upper = source.data + top * source.row + left * source.pixel
            lower = upper + source.row
            for channel in range(source.channels):
                out[channel] = (a * upper[channel] + b * upper[source.pixel + channel]
                                + c * lower[channel] + d * lower[source.pixel + channel])
            out += source.channels


cpdef sample_grid(const float[:, :, :] features, double x, double y, double width, double height,
                  float[:, :, ::1] out):
    """Interpolate features on a grid that tiles a box, given by its center and size in cells."""
    if min(features.shape[0], features.shape[1]) < 2 or features.strides[2] != 4:
        raise ValueError("features needs 2x2 cells or more, and contiguous channels")
    if not abs(x) + abs(y) + abs(width) + abs(height) < 1e9:
        raise ValueError(f"the box {x, y, width, height} is not finite")
    if features.shape[2] != out.shape[2]:
        raise ValueError(f"out needs {features.shape[2]} channels, not {out.shape[2]}")
    interpolate(Map(&features[0, 0, 0], features.shape[0], features.shape[1], features.shape[2],
                    features.strides[0] // 4, features.strides[1] // 4),
                x, y, width, height, out.shape[0], out.shape[1], &out[0, 0, 0])


cdef vectorized compute_max_product(const float* x, const float* rows, Py_ssize_t count,
                                    Py_ssize_t length, float* out) noexcept nogil:
    """The highest product of x with a row, or -1. `length` is a multiple of 24."""
    cdef floats sums[3]
    cdef Py_ssize_t row, v, part, third = length // (3 * LANES)
    out[0] = -1
    for row in range(count):
        sums[0] = sums[1] = sums[2] = splat(0)
        for v in range(third):
            for part in range(3):
                sums[part] += (<floats*>x)[3 * v + part] * (<floats*>rows)[3 * v + part]
        out[0] = max(out[0], sum_lanes(sums[0] + sums[1] + sums[2]))
        rows += length
