"""The networks' inputs, from YUV patches. Outputs are (rows, columns, channels)."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from .colors cimport ALL_BINS, all_bins, average_cells, compute_likelihood
from .reductions cimport measure_moments
from .vector cimport vectorized

cdef enum:
    MAX_SIZE = 256
    CROP_SIZE = 64  # of the box regressor; the box fills the central half
    CROP_CELLS = CROP_SIZE // 4
    INNER_SIZE = 28  # the part of that box whose colors are the target's

cdef float[ALL_BINS] ZEROS


cdef int validate_image(float[:, :, :] out) except -1:
    if out.shape[0] != out.shape[1] or out.shape[2] != 4 or out.strides[1] != 16 or out.strides[2] != 4:
        raise ValueError("out must be square, with contiguous rows of 4 channels")
    return 0


cdef vectorized interleave(const uint8_t* yuv, const uint16_t* bins, Py_ssize_t size,
                           Py_ssize_t luma_size, const float* table, float* out, Py_ssize_t out_size,
                           Py_ssize_t out_row) noexcept nogil:
    """The central `luma_size` pixels standardize Y, and the central `out_size` are written."""
    cdef Py_ssize_t x, y, count = size * size, start = (size - out_size) // 2 * (size + 1)
    cdef float likelihoods[MAX_SIZE]
    cdef (double, double) moments = measure_moments(
        yuv + (size - luma_size) // 2 * (size + 1), luma_size, luma_size, size)
    cdef float mean = moments[0], gain = 1 / (moments[1] + 10)  # flat patches are not amplified
    yuv += start
    bins += start
    for y in range(out_size):
        for x in range(out_size):
            likelihoods[x] = table[bins[x] & (ALL_BINS - 1)]
        for x in range(out_size):
            out[4 * x] = (yuv[x] - mean) * gain
            out[4 * x + 1] = (yuv[count + x] - 128) * <float>0.0625
            out[4 * x + 2] = (yuv[2 * count + x] - 128) * <float>0.0625
            out[4 * x + 3] = likelihoods[x]
        yuv += size
        bins += size
        out += out_row


def write_input(const uint8_t[:, :, ::1] yuv, const uint16_t[:, ::1] bins, const float[::1] table,
                float[:, :, :] out):
    """Four channels: standardized Y, U and V over 16, and table[bin]. A smaller `out` gets the center."""
    cdef Py_ssize_t size = yuv.shape[1]
    validate_image(out)
    if (not 2 <= out.shape[0] <= size <= MAX_SIZE or yuv.shape[0] != 3
            or not yuv.shape[2] == bins.shape[0] == bins.shape[1] == size):
        raise ValueError(f"yuv and bins must be squares of one size, from out's to {MAX_SIZE}")
    if table.shape[0] != ALL_BINS:
        raise ValueError(f"table needs {ALL_BINS} entries, not {table.shape[0]}")
    interleave(&yuv[0, 0, 0], &bins[0, 0], size, size, &table[0], &out[0, 0, 0], out.shape[0],
               out.strides[0] // 4)


cdef void count_center(const uint16_t* bins, Py_ssize_t size, float* histogram) noexcept nogil:
    cdef Py_ssize_t x, y, start = (CROP_SIZE - size) // 2 * (CROP_SIZE + 1)
    # Neighbors often share a bin; counting them apart keeps one from waiting on the other.
    cdef uint16_t counts[2][ALL_BINS]
    cdef float weight = 1.0 / (size * size)
    memset(counts, 0, sizeof(counts))
    for y in range(size):
        for x in range(size):
            counts[x & 1][bins[start + y * CROP_SIZE + x]] += 1
    for x in range(ALL_BINS):
        histogram[x] = weight * (counts[0][x] + counts[1][x])


cpdef write_crop_input(const uint8_t[:, :, ::1] yuv, float[:, ::1] colors, bint is_template,
                       float[:, :, :] image, float[:, :, :] cells):
    """The box regressor's input: `image` as by `write_input` with a table of zeros, and two
    channels of `cells`: the target's color likelihood against its first crop, and against this one.

    `colors` is the target's histogram and that first likelihood. A template writes it.
    """
    cdef uint16_t bins[CROP_SIZE * CROP_SIZE]
    cdef float histogram[ALL_BINS]
    cdef float table[ALL_BINS]
    cdef Py_ssize_t index
    validate_image(image)
    if not (yuv.shape[0] == 3 and yuv.shape[1] == yuv.shape[2] == image.shape[0] == CROP_SIZE
            and cells.shape[0] == cells.shape[1] == CROP_CELLS and cells.shape[2] >= 2
            and colors.shape[0] == 2 and colors.shape[1] == ALL_BINS):
        raise ValueError(f"yuv and image need {CROP_SIZE} a side, cells {CROP_CELLS} and two "
                         f"channels, and colors two rows of {ALL_BINS}")
    all_bins(&yuv[0, 0, 0], CROP_SIZE * CROP_SIZE, bins)
    count_center(bins, CROP_SIZE, histogram)
    if is_template:
        count_center(bins, INNER_SIZE, &colors[0, 0])
        compute_likelihood(&colors[0, 0], histogram, &colors[1, 0])
    compute_likelihood(&colors[0, 0], histogram, table)
    for index in range(2):
        average_cells(bins, &table[0] if index else &colors[1, 0], CROP_CELLS, CROP_CELLS,
                      &cells[0, 0, index], cells.strides[0] // 4, cells.strides[1] // 4)
    interleave(&yuv[0, 0, 0], bins, CROP_SIZE, CROP_SIZE // 2, ZEROS, &image[0, 0, 0], CROP_SIZE,
               image.strides[0] // 4)
