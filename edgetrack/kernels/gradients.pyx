"""Histograms of oriented gradients (HOG), in cells of 4x4 pixels.

Votes are 16-bit integers, so that one vector holds twice as many pixels as with floats.
"""

from libc.math cimport sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.stdlib cimport abs
from libc.string cimport memset

from .vector cimport inlined, vectorized

cdef enum:
    MAX_SIZE = 256  # pixels, of a patch's width or height
    CELL = 4
    MAX_CELLS = MAX_SIZE // CELL
    FEATURE_COUNT = 16
    MAX_GRADIENT = 180  # along x or y; a sum of votes then fits in 16 bits

ctypedef int16_t VoteRow[HISTOGRAM_SIZE][MAX_SIZE + 32]  # padded to use all cache sets

# Variables, as GCC would replace each product with a constant by several shifts and additions.
cdef int16_t COS_0 = 41, COS_1 = 38, COS_2 = 29, COS_3 = 16  # of 0, 22.5, 45 and 67.5 degrees
cdef int16_t THREE = 3, FIVE = 5, SEVEN = 7
cdef float NOISE_ENERGY = 100  # weaker neighborhoods are not amplified


cdef inline int16_t clamp(int16_t value, int16_t limit) noexcept nogil:
    return min(max(value, <int16_t>-limit), limit)


cdef inline int16_t sum_ramp(int16_t a, int16_t b, int16_t c, int16_t d) noexcept nogil:
    """Sum four pixels with bilinear weights in eighths, rising toward the cell's center."""
    return a + THREE * b + FIVE * c + SEVEN * d


cdef inline inlined compute_row_votes(const uint8_t* row, Py_ssize_t plane_size, Py_ssize_t width,
                                      VoteRow votes) noexcept nogil:
    cdef int16_t row_dx[MAX_SIZE]
    cdef int16_t row_dy[MAX_SIZE]
    cdef int16_t projections[AXIS_COUNT]
    cdef int16_t dx, dy, best_x, best_y, strength, best, threshold
    cdef const uint8_t* pixel
    cdef Py_ssize_t x
    cdef int c, k
    # Each pixel takes the strongest gradient of the three planes; chroma has weight 2.
    # Whole rows avoid a scalar remainder loop. The end pixels read adjacent rows, and are zeroed.
    for x in range(width):
        best_x = best_y = best = 0
        for c in range(3):
            pixel = row + c * plane_size + x
            dx = (pixel[1] - (pixel - 1)[0]) * (2 if c else 1)
            dy = (pixel[width] - (pixel - width)[0]) * (2 if c else 1)
            strength = <int16_t>abs(dx) + <int16_t>abs(dy)
            if c == 0 or strength > best:
                best_x, best_y, best = dx, dy, strength
        row_dx[x], row_dy[x] = clamp(best_x, MAX_GRADIENT), clamp(best_y, MAX_GRADIENT)
    row_dx[0] = row_dy[0] = row_dx[width - 1] = row_dy[width - 1] = 0
    # A vote is the part of a projection beyond cos(27 degrees) of the longest one.
    # So a gradient votes for the two or three nearest axes, softly, and no angle is computed.
    for x in range(width):
        dx, dy = row_dx[x], row_dy[x]
        projections[0], projections[4] = COS_0 * dx, COS_0 * dy
        projections[1], projections[7] = COS_3 * dy + COS_1 * dx, COS_3 * dy - COS_1 * dx
        projections[2], projections[6] = COS_2 * dy + COS_2 * dx, COS_2 * dy - COS_2 * dx
        projections[3], projections[5] = COS_1 * dy + COS_3 * dx, COS_1 * dy - COS_3 * dx
        best = 0
        for k in range(AXIS_COUNT):
            best = max(best, <int16_t>abs(projections[k]))
        threshold = best - (best >> 3) + (best >> 6)
        for k in range(AXIS_COUNT):
            projections[k] = <int16_t>(projections[k] - clamp(projections[k], threshold)) >> 1
            votes[k][x] = abs(projections[k])
        for k in range(AXIS_COUNT // 2):
            votes[AXIS_COUNT + k][x] = projections[2 * k] + projections[2 * k + 1]


cdef vectorized write_cell_histograms(const uint8_t* yuv, Py_ssize_t height, Py_ssize_t width,
                                      float* out) noexcept nogil:
    cdef VoteRow ring_buffer[2 * CELL]  # row y is at (y + 2) % 8
    cdef int16_t means[MAX_SIZE]
    cdef int16_t phases[HISTOGRAM_SIZE][CELL][MAX_CELLS + 16]  # each cell's means, zero-padded
    cdef const VoteRow* upper
    cdef const VoteRow* lower
    cdef float* cells
    cdef float gain = 1.0 / COS_0
    cdef int i
    cdef Py_ssize_t x, y, k, row, rows = height // CELL, columns = width // CELL
    memset(ring_buffer, 0, sizeof(ring_buffer))
    memset(phases, 0, sizeof(phases))
    for y in range(1, height + 2):
        if y < height - 1:
            compute_row_votes(yuv + y * width, height * width, width, ring_buffer[(y + 2) % 8])
        else:
            memset(ring_buffer[(y + 2) % 8], 0, sizeof(VoteRow))
        if y == 1 or y % CELL != 1:
            continue
        row = y // CELL - 1
        upper, lower = &ring_buffer[CELL * (row % 2)], &ring_buffer[CELL * (1 - row % 2)]
        for k in range(HISTOGRAM_SIZE):
            for x in range(width):
                means[x] = <int16_t>(16 + sum_ramp(
                    upper[0][k][x] + lower[3][k][x], upper[1][k][x] + lower[2][k][x],
                    upper[2][k][x] + lower[1][k][x], upper[3][k][x] + lower[0][k][x])) >> 5
            for x in range(columns):
                for i in range(CELL):
                    phases[k][i][x + 1] = means[CELL * x + i]
        for k in range(HISTOGRAM_SIZE):  # a separate pass avoids store-forwarding stalls
            cells = out + (k * rows + row) * columns
            for x in range(columns):
                cells[x] = gain * sum_ramp(
                    phases[k][2][x] + phases[k][1][x + 2], phases[k][3][x] + phases[k][0][x + 2],
                    phases[k][0][x + 1] + phases[k][3][x + 1],
                    phases[k][1][x + 1] + phases[k][2][x + 1])


def compute_orientation_histograms(const uint8_t[:, :, ::1] yuv, float[:, :, ::1] out):
    """Write 12 planes: each cell's gradient strength along 8 axes, clockwise from rightward, and
    then its signed strength along each pair of them.
    """
    cdef Py_ssize_t height = CELL * out.shape[1], width = CELL * out.shape[2]
    if out.shape[0] != HISTOGRAM_SIZE or not 0 < width <= MAX_SIZE:
        raise ValueError(f"out must have shape ({HISTOGRAM_SIZE}, rows, 1 to {MAX_CELLS}), "
                         f"not {(<object>out).shape}")
    if (yuv.shape[0], yuv.shape[1], yuv.shape[2]) != (3, height, width):
        raise ValueError(f"yuv must have shape (3, {height}, {width}), not {(<object>yuv).shape}")
    with nogil:
        write_cell_histograms(&yuv[0, 0, 0], height, width, &out[0, 0, 0])


cdef inline inlined compute_gains(const float* cells, Py_ssize_t rows, Py_ssize_t columns,
                                  float* strengths, float* gains) noexcept nogil:
    """Each cell's gradient strength, and the reciprocal of the strength of its neighborhood."""
    cdef float energies[MAX_CELLS * MAX_CELLS]
    cdef float blurred[MAX_CELLS + 2]
    cdef const float* above
    cdef const float* below
    cdef Py_ssize_t i, x, y, count = rows * columns
    cdef float total
    cdef int k
    for i in range(count):
        total = 0
        for k in range(AXIS_COUNT):
            total += cells[k * count + i] * cells[k * count + i]
        energies[i], strengths[i] = total, sqrtf(total)
    for y in range(rows):
        above, below = energies + max(y - 1, 0) * columns, energies + min(y + 1, rows - 1) * columns
        for x in range(columns):
            blurred[x + 1] = above[x] + <float>2 * energies[y * columns + x] + below[x]
        blurred[0], blurred[columns + 1] = blurred[1], blurred[columns]
        for x in range(columns):
            total = (blurred[x] + <float>2 * blurred[x + 1] + blurred[x + 2]) * <float>0.25
            gains[y * columns + x] = <float>1 / sqrtf(total + NOISE_ENERGY)


cdef vectorized write_hog_features(const float* cells, const uint8_t* yuv, const float* window,
                                   Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil:
    cdef float strengths[MAX_CELLS * MAX_CELLS]
    cdef float gains[MAX_CELLS * MAX_CELLS]
    cdef float features[FEATURE_COUNT][MAX_CELLS]  # of one row
    cdef float means[3]
    cdef Py_ssize_t i, x, y, count = rows * columns
    cdef int32_t total, squares = 0
    cdef float u, v, gain, contrast
    cdef int k
    compute_gains(cells, rows, columns, strengths, gains)
    for k in range(3):
        total = 0
        for i in range(count):
            total += yuv[k * count + i]
        means[k] = <float>total / count
    for i in range(count):
        squares += yuv[i] * yuv[i]
    contrast = 0.15 / (sqrtf(max(<float>squares / count - means[0] * means[0], 0)) + 8)
    for y in range(rows):
        for x in range(columns):
            i = y * columns + x
            for k in range(AXIS_COUNT):
                features[k][x] = window[i] * min(cells[k * count + i] * gains[i], <float>0.25)
            for k in range(AXIS_COUNT, HISTOGRAM_SIZE):
                features[k][x] = <float>0.4 * window[i] * gains[i] * cells[k * count + i]
            u, v = yuv[count + i] - means[1], yuv[2 * count + i] - means[2]
            gain = <float>0.25 * window[i] / sqrtf(u * u + v * v + <float>200)
            features[12][x] = window[i] * contrast * (yuv[i] - means[0])
            features[13][x], features[14][x] = gain * u, gain * v
            features[15][x] = <float>0.5 * window[i] * (strengths[i] * gains[i] - <float>0.45)
        for x in range(columns):
            for k in range(FEATURE_COUNT):
                out[FEATURE_COUNT * x + k] = features[k][x]
        out += FEATURE_COUNT * columns


def compute_hog_features(const float[:, :, ::1] cells, const uint8_t[:, :, ::1] yuv,
                         const float[:, ::1] window, float[:, :, ::1] out):
    """Write 16 features for each cell, times `window`. They are nearly invariant to exposure.

    They are 8 undirected and 4 directed orientations, the cell's Y, U and V (one pixel of `yuv`)
    relative to the patch's mean, and its gradient strength relative to its neighbors'.
    """
    cdef Py_ssize_t rows = out.shape[0], columns = out.shape[1]
    if out.shape[2] != FEATURE_COUNT or max(rows, columns) > MAX_CELLS:
        raise ValueError(f"out must have shape (rows, columns, {FEATURE_COUNT}) with at most "
                         f"{MAX_CELLS} rows and columns, not {(<object>out).shape}")
    if (cells.shape[0], cells.shape[1], cells.shape[2]) != (HISTOGRAM_SIZE, rows, columns):
        raise ValueError(f"cells must have shape ({HISTOGRAM_SIZE}, {rows}, {columns}), "
                         f"not {(<object>cells).shape}")
    if (yuv.shape[0], yuv.shape[1], yuv.shape[2]) != (3, rows, columns):
        raise ValueError(f"yuv must have shape (3, {rows}, {columns}), not {(<object>yuv).shape}")
    if (window.shape[0], window.shape[1]) != (rows, columns):
        raise ValueError(f"window must have shape {(rows, columns)}, not {(<object>window).shape}")
    with nogil:
        write_hog_features(&cells[0, 0, 0], &yuv[0, 0, 0], &window[0, 0], rows, columns,
                           &out[0, 0, 0])
