"""Color histograms over YUV patches."""

from libc.math cimport floor, sqrtf
from libc.stdint cimport int16_t, uint8_t, uint16_t
from libc.string cimport memset

from .reductions cimport divide
from .vector cimport LANES, floats, splat, vectorized

cdef enum:
    CELL = 4
    CONTEXT_SIZE = 64
    LONGEST = 256  # a side of a map


cdef inline uint16_t chroma_level(uint8_t chroma) noexcept nogil:
    # Real colors crowd around gray, so the levels cover only the middle third.
    return min(max(<int16_t>(3 * chroma - 248), 0), 255) >> 4


cdef inline uint8_t find_region(double radius) noexcept nogil:
    """0 inside the box, 1 on its edge, and 2 outside."""
    return (radius >= 0.85) + (radius > 1)


cdef vectorized all_bins(const uint8_t* yuv, Py_ssize_t count, uint16_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = (yuv[i] >> 4 << 8 | chroma_level(yuv[count + i]) << 4
                  | chroma_level(yuv[2 * count + i]))


cpdef compute_color_bins(const uint8_t[:, :, ::1] yuv, uint16_t[:, ::1] out):
    """Write each pixel's histogram bin."""
    if (yuv.shape[0], yuv.shape[1], yuv.shape[2]) != (3, out.shape[0], out.shape[1]):
        raise ValueError("out must have the size of each of three planes")
    all_bins(&yuv[0, 0, 0], out.shape[0] * out.shape[1], &out[0, 0])


cdef void compute_likelihood(const float* target, const float* other, float* out) noexcept nogil:
    """For each color, 1 if only the target has it; 0 if only the other does, or neither."""
    divide(target, other, ALL_BINS, 1, 0, 3e-4, out)  # a color with a smaller fraction says little


cdef struct Counts:  # of the pixels inside a box, on its edge and outside it
    uint16_t bins[3][ALL_BINS]
    float gains[3]  # that normalize them


cdef int count_regions(const uint16_t[:, ::1] bins, double x, double y, double width, double height,
                       const float[:, ::1] histograms, Counts* counts) except -1:
    cdef Py_ssize_t row, column, left, top, region
    cdef uint16_t total
    cdef uint8_t regions[CONTEXT_SIZE]
    if histograms.shape[0] != 2 or histograms.shape[1] != ALL_BINS:
        raise ValueError(f"histograms must be (2, {ALL_BINS})")
    if not abs(x) + abs(y) < 1e6:
        raise ValueError(f"the center {x, y} is out of range")
    left, top = <Py_ssize_t>floor(x - 33.5), <Py_ssize_t>floor(y - 33.5)
    memset(counts, 0, sizeof(Counts))
    for column in range(CONTEXT_SIZE):
        regions[column] = find_region(2 * abs(left + column + 0.5 - x) / width)
    for row in range(max(top, 0), min(top + CONTEXT_SIZE, bins.shape[0])):
        region = find_region(2 * abs(row + 0.5 - y) / height)
        for column in range(max(left, 0), min(left + CONTEXT_SIZE, bins.shape[1])):
            counts.bins[max(region, regions[column - left])][bins[row, column] % ALL_BINS] += 1
    for region in range(0, 3, 2):
        total = 0
        for column in range(ALL_BINS):
            total += counts.bins[region][column]
        counts.gains[region] = 1.0 / max(total, 1)
    return 0


cdef vectorized blend_counts(const uint16_t* counts, float gain, float rate,
                             float* histogram) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(ALL_BINS):  # the offset keeps unused bins from decaying into slow subnormals
        histogram[i] += rate * (gain * counts[i] + <float>1e-12 - histogram[i])


cpdef blend_box_histograms(const uint16_t[:, ::1] bins, double x, double y, double width,
                           double height, float rate, float[:, ::1] histograms):
    """Move two histograms toward those of a box, given by its center and size, and of its context.

    The first covers 0.85 of the box. The second covers what is outside the box, but inside the
    64x64 pixels whose point (34, 34) is the box's center.
    """
    cdef Counts counts
    cdef Py_ssize_t row
    count_regions(bins, x, y, width, height, histograms, &counts)
    for row in range(2):
        blend_counts(counts.bins[2 * row], counts.gains[2 * row], rate, &histograms[row, 0])


cdef float sum_roots(const uint16_t* counts, const float* histogram) noexcept:
    cdef Py_ssize_t block, i
    cdef uint16_t is_used
    cdef float total = 0
    for block in range(0, ALL_BINS, 16):  # a patch has few of the colors
        is_used = 0
        for i in range(16):
            is_used |= counts[block + i]
        if is_used:
            for i in range(block, block + 16):
                if counts[i]:
                    total += sqrtf(counts[i] * histogram[i])
    return total


cpdef compare_box_histograms(const uint16_t[:, ::1] bins, double x, double y, double width,
                             double height, const float[:, ::1] histograms):
    """The Bhattacharyya coefficients of the two that `blend_box_histograms` would blend in."""
    cdef Counts counts
    count_regions(bins, x, y, width, height, histograms, &counts)
    return [sqrtf(counts.gains[0]) * sum_roots(counts.bins[0], &histograms[0, 0]),
            sqrtf(counts.gains[2]) * sum_roots(counts.bins[2], &histograms[1, 0])]


cdef void average_cells(const uint16_t* bins, const float* table, Py_ssize_t rows, Py_ssize_t columns,
                        float* out, Py_ssize_t out_row, Py_ssize_t out_pixel) noexcept nogil:
    cdef Py_ssize_t x, y, row
    cdef const uint16_t* at
    cdef float total
    for y in range(rows):
        for x in range(columns):
            total = 0
            for row in range(CELL):
                at = bins + CELL * ((CELL * y + row) * columns + x)
                total += ((table[at[0] % ALL_BINS] + table[at[1] % ALL_BINS])
                          + (table[at[2] % ALL_BINS] + table[at[3] % ALL_BINS]))
            out[y * out_row + x * out_pixel] = total / (CELL * CELL)


cpdef compute_cell_means(const uint16_t[:, ::1] bins, const float[::1] table, float[:, :] out):
    """Write the mean of table[bin] over each 4x4 cell."""
    if table.shape[0] != ALL_BINS:
        raise ValueError(f"the table needs {ALL_BINS} entries")
    if bins.shape[0] != CELL * out.shape[0] or bins.shape[1] != CELL * out.shape[1]:
        raise ValueError("out needs one entry for each cell")
    average_cells(&bins[0, 0], &table[0], out.shape[0], out.shape[1], &out[0, 0],
                  out.strides[0] // 4, out.strides[1] // 4)


cdef vectorized box_rows(const float* cells, Py_ssize_t rows, Py_ssize_t columns,
                         Py_ssize_t across, Py_ssize_t down, float weight,
                         float* out) noexcept nogil:
    cdef float padded[3 * LONGEST]
    cdef float line[LONGEST]
    cdef float* sums = padded + LONGEST  # down each column of the box
    cdef const float* entering
    cdef const float* leaving
    cdef floats total
    cdef Py_ssize_t x, y, v
    for x in range(columns):
        sums[x] = weight * (2 * down + 1) * cells[x]
    for y in range(-down, rows):
        entering = cells + min(y + down, rows - 1) * columns
        leaving = cells + max(y - down - 1, 0) * columns
        for x in range(columns):
            sums[x] += weight * (entering[x] - leaving[x])
        if y < 0:
            continue
        for x in range(across + LANES):
            padded[LONGEST - 1 - x], sums[columns + x] = sums[0], sums[columns - 1]
        for v in range((columns + LANES - 1) // LANES):
            total = splat(0)
            for x in range(v * LANES - across, v * LANES + across + 1):
                total += (<floats*>(sums + x))[0]
            (<floats*>line)[v] = total
        for x in range(columns):
            out[y * columns + x] += line[x]


cpdef add_box_means(const float[:, ::1] cells, Py_ssize_t across, Py_ssize_t down, float weight,
                    float[:, ::1] out):
    """Add `weight` times the mean of the cells within this reach of each. Edge cells repeat."""
    cdef Py_ssize_t rows = out.shape[0], columns = out.shape[1]
    if (cells.shape[0], cells.shape[1]) != (rows, columns) or not rows or not 0 < columns <= LONGEST:
        raise ValueError(f"cells and out must be alike, with 1 to {LONGEST} columns")
    if min(across, down) < 0 or max(across, down) > LONGEST // 2:
        raise ValueError(f"a box reaches 0 to {LONGEST // 2} cells")
    box_rows(&cells[0, 0], rows, columns, across, down,
             weight / ((2 * across + 1) * (2 * down + 1)), &out[0, 0])
