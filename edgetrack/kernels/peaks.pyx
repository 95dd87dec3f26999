"""Finds the objects in a search window, from the network's output and the other views' maps.

The window is 128 pixels square. A map has 32x32 cells. The network has 16x16, or the central ones.
"""

from libc.math cimport expf, logf

cdef enum:
    NETWORK_SIZE = 16
    MAP_SIZE = 32
    CELL_COUNT = NETWORK_SIZE * NETWORK_SIZE
    COLUMN_COUNT = 12

cdef float POOLING_RADIUS = 12  # pixels, within which the cells' predictions are averaged
cdef float MIN_SEPARATION = 0.5  # of two peaks, in box sizes


cdef inline float interpolate(float before, float at, float after) noexcept nogil:
    return min(max((before - after) / min(2 * (before + after - 2 * at), <float>-1e-9), -0.5), 0.5)


cdef inline bint is_near(float x, float y, const float* peak, float width, float height) noexcept nogil:
    cdef float dx = (x - peak[1]) / width, dy = (y - peak[2]) / height
    return dx * dx + dy * dy < MIN_SEPARATION * MIN_SEPARATION


cdef float find_maximum(const float* scores, float x, float y, int radius,
                        float* position) noexcept nogil:
    cdef int row, column, best = -1
    cdef int left = <int>min(max(x / 4, 1), MAP_SIZE - 2), top = <int>min(max(y / 4, 1), MAP_SIZE - 2)
    for row in range(max(top - radius, 1), min(top + radius + 1, MAP_SIZE - 1)):
        for column in range(max(left - radius, 1), min(left + radius + 1, MAP_SIZE - 1)):
            if best < 0 or scores[row * MAP_SIZE + column] > scores[best]:
                best = row * MAP_SIZE + column
    scores += best
    position[0] = 4 * (best % MAP_SIZE + 0.5 + interpolate((scores - 1)[0], scores[0], scores[1]))
    position[1] = 4 * (
        best // MAP_SIZE + 0.5 + interpolate((scores - MAP_SIZE)[0], scores[0], scores[MAP_SIZE]))
    return scores[0]


cdef const float* validate_map(const float[:, ::1] scores) except NULL:
    if scores.shape[0] != MAP_SIZE or scores.shape[1] != MAP_SIZE:
        raise ValueError(f"a map is {MAP_SIZE}x{MAP_SIZE}, not {scores.shape[0]}x{scores.shape[1]}")
    return &scores[0, 0]


cpdef find_map_peak(const float[:, ::1] scores, float x, float y, int radius):
    """The x, y and score of the maximum within `radius` cells of a pixel, to a fraction of a cell."""
    cdef float position[2]
    cdef float score
    if not (0 <= radius <= MAP_SIZE and x == x and y == y):
        raise ValueError(f"cannot search radius={radius} around {x, y}")
    score = find_maximum(validate_map(scores), x, y, radius, position)
    return position[0], position[1], score


cpdef find_peaks(const float[:, :, ::1] network, const float[:, ::1] gradient,
                 const float[:, ::1] color, const float[:, ::1] ferns, float width, float height,
                 float[:, ::1] out):
    """Fill each row of `out` with a distinct peak. The box size is in pixels.

    They are the network's, but the last is the correlation filter's maximum if no other is. A row
    holds the network's pooled logit, x, y, two size outputs and two error outputs; the filter's nearest
    peak as x, y and score; and the color and fern scores.
    """
    cdef const float* maps[3]
    cdef float xs[CELL_COUNT]
    cdef float ys[CELL_COUNT]
    cdef float odds[CELL_COUNT]
    cdef float filter_peak[2]
    cdef bint has_filter_peak = False
    cdef float seed[2]
    cdef float sums[7]
    cdef const float* cells = &network[0, 0, 0]
    cdef float* peak
    cdef float weight, dx, dy
    cdef int cell, best, column, count, size = network.shape[0], cell_count = size * size
    cdef float offset = (NETWORK_SIZE - size + 1) / 2.0
    maps[0], maps[1], maps[2] = validate_map(gradient), validate_map(color), validate_map(ferns)
    if not 0 < size <= NETWORK_SIZE or network.shape[1] != size or network.shape[2] != 8:
        raise ValueError(f"network must be (size, size, 8), with a size of 1 to {NETWORK_SIZE}")
    if out.shape[1] != COLUMN_COUNT:
        raise ValueError(f"out needs {COLUMN_COUNT} columns, not {out.shape[1]}")
    for cell in range(8 * cell_count):
        if not -1e6 < cells[cell] < 1e6:
            raise ValueError(f"network holds the value {cells[cell]}")
    for cell in range(cell_count):
        xs[cell] = 8 * (cell % size + offset + cells[8 * cell + 1])
        ys[cell] = 8 * (cell // size + offset + cells[8 * cell + 2])
        odds[cell] = expf(min(max(cells[8 * cell], -20), 20))
    find_maximum(maps[0], 64, 64, MAP_SIZE, filter_peak)
    for count in range(out.shape[0]):
        best = 0
        for cell in range(cell_count):
            best = cell if odds[cell] > odds[best] else best
        seed[0], seed[1] = xs[best], ys[best]
        if count == out.shape[0] - 1 and not has_filter_peak:
            seed[0], seed[1] = filter_peak[0], filter_peak[1]
        # A negligible vote for the seed itself keeps the means defined.
        sums[:] = [1e-9, 1e-9 * seed[0], 1e-9 * seed[1], 0, 0, 0, 0]
        for cell in range(cell_count):
            dx, dy = xs[cell] - seed[0], ys[cell] - seed[1]
            weight = 1 - (dx * dx + dy * dy) / (POOLING_RADIUS * POOLING_RADIUS)
            if weight > 0:
                weight *= weight * odds[cell]
                sums[0] += weight
                sums[1] += weight * xs[cell]
                sums[2] += weight * ys[cell]
                for column in range(3, 7):
                    sums[column] += weight * cells[8 * cell + column]
        peak = &out[count, 0]
        peak[0] = logf(sums[0])
        for column in range(1, 7):
            peak[column] = sums[column] / sums[0]
        peak[9] = find_maximum(maps[0], peak[1], peak[2], 1, peak + 7)
        peak[10] = find_maximum(maps[1], peak[1], peak[2], 0, sums)
        peak[11] = find_maximum(maps[2], peak[1], peak[2], 1, sums)
        has_filter_peak |= is_near(filter_peak[0], filter_peak[1], peak, width, height)
        for cell in range(cell_count):
            odds[cell] = 0 if is_near(xs[cell], ys[cell], peak, width, height) else odds[cell]
