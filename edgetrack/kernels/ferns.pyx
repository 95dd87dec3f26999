"""Fern codes for a run of consecutive windows.

The image is flattened, and window i starts at pixel i. A test is two offsets from that start,
so over a run of windows it is one byte-wise comparison of two runs of pixels.
"""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy

from .vector cimport LANES, floats, inlined, splat, sum_lanes, vectorized

cdef enum:
    MAX_RUN_LENGTH = 512  # windows in one pass; their codes stay in the L1 cache
    MAX_SCORED_FERN_COUNT = 32


cdef inline inlined write_byte_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t depth,
                                     Py_ssize_t window_count, uint8_t* codes) noexcept nogil:
    # Padded to eight tests, so that the inner loop unrolls. A pixel compared with itself gives 0.
    cdef const uint8_t* operands[16]
    cdef Py_ssize_t bit, i, padding = 16 - 2 * depth
    cdef uint8_t code
    for i in range(16):
        operands[i] = pixels + (tests[i - padding] if i >= padding else 0)
    for i in range(window_count):
        code = 0
        for bit in range(8):
            code = code + code + (operands[2 * bit][i] > operands[2 * bit + 1][i])
        codes[i] = code


cdef inline inlined write_run_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t depth,
                                    Py_ssize_t window_count, uint16_t* codes) noexcept nogil:
    # Computed one byte at a time, so that twice as many windows fit in a register.
    cdef uint8_t high[MAX_RUN_LENGTH]
    cdef uint8_t low[MAX_RUN_LENGTH]
    cdef Py_ssize_t i, high_depth = max(depth - 8, 0)
    write_byte_codes(pixels, tests, high_depth, window_count, high)
    write_byte_codes(pixels, tests + 2 * high_depth, depth - high_depth, window_count, low)
    for i in range(window_count):
        codes[i] = high[i] << 8 | low[i]


cdef vectorized write_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t fern_count,
                            Py_ssize_t depth, Py_ssize_t window_count, uint16_t* out,
                            Py_ssize_t out_stride) noexcept nogil:
    cdef Py_ssize_t fern, start = 0
    while start < window_count:
        for fern in range(fern_count):
            write_run_codes(pixels + start, tests + 2 * depth * fern, depth,
                            min(window_count - start, MAX_RUN_LENGTH),
                            out + fern * out_stride + start)
        start += MAX_RUN_LENGTH


cdef vectorized write_scores(const uint8_t* pixels, const int32_t* tests, const int8_t* tables,
                             Py_ssize_t fern_count, Py_ssize_t width, Py_ssize_t rows,
                             Py_ssize_t columns, float gain, float* out,
                             Py_ssize_t out_stride) noexcept nogil:
    cdef uint8_t codes[MAX_SCORED_FERN_COUNT][MAX_RUN_LENGTH]
    cdef Py_ssize_t fern, i, x, y, band_height, top = 0
    cdef int32_t total
    while top < rows:
        band_height = min(rows - top, MAX_RUN_LENGTH // width)
        for fern in range(fern_count):
            write_byte_codes(pixels + top * width, tests + 16 * fern, 8,
                             (band_height - 1) * width + columns, codes[fern])
        # Lookups do not vectorize, so iterate by window, which keeps each sum in a register.
        for y in range(band_height):
            for x in range(columns):
                i, total = y * width + x, 0
                for fern in range(0, fern_count, 4):
                    total += (tables[(fern << 8) + codes[fern][i]]
                              + tables[(fern + 1 << 8) + codes[fern + 1][i]]
                              + tables[(fern + 2 << 8) + codes[fern + 2][i]]
                              + tables[(fern + 3 << 8) + codes[fern + 3][i]])
                out[(top + y) * out_stride + x] = gain * total
        top += band_height


cdef validate_tests(const int32_t[:, :, ::1] tests, Py_ssize_t window_count,
                    Py_ssize_t pixel_count):
    cdef const int32_t* offsets = &tests[0, 0, 0]
    cdef Py_ssize_t i
    if tests.shape[1] > 16 or tests.shape[2] != 2:
        raise ValueError("tests must have shape (ferns, depth, 2) with depth at most 16, "
                         f"not {(<object>tests).shape}")
    for i in range(2 * tests.shape[0] * tests.shape[1]):
        if offsets[i] < 0 or offsets[i] + window_count > pixel_count:
            raise ValueError(f"offsets in tests must be from 0 to {pixel_count - window_count} for "
                             f"{window_count} windows in {pixel_count} pixels, not {offsets[i]}")


def compute_fern_codes(const uint8_t[::1] pixels, const int32_t[:, :, ::1] tests,
                       uint16_t[:, :] out):
    """Write out[fern, window], the first test in the highest bit. tests: (ferns, depth, 2)."""
    validate_tests(tests, out.shape[1], pixels.shape[0])
    if out.shape[0] != tests.shape[0] or (out.shape[1] > 1 and out.strides[1] != 2):
        raise ValueError(f"out must have {tests.shape[0]} contiguous rows, not shape "
                         f"{(<object>out).shape} with strides {(<object>out).strides}")
    with nogil:
        write_codes(&pixels[0], &tests[0, 0, 0], tests.shape[0], tests.shape[1], out.shape[1],
                    &out[0, 0], out.strides[0] // 2)


def compute_fern_codes_at(const uint8_t[::1] pixels, const int32_t[:, :, ::1] tests,
                          const Py_ssize_t[::1] starts, uint16_t[:, ::1] out):
    """Like `compute_fern_codes`, for the windows whose first pixel indices are `starts`."""
    cdef Py_ssize_t fern, i, bit, max_start = 0
    cdef const uint8_t* window
    cdef uint16_t code
    for i in range(starts.shape[0]):
        if starts[i] < 0:
            raise ValueError(f"starts[{i}] must be at least 0, not {starts[i]}")
        max_start = max(max_start, starts[i])
    validate_tests(tests, max_start + 1, pixels.shape[0])
    if (out.shape[0], out.shape[1]) != (tests.shape[0], starts.shape[0]):
        raise ValueError(f"out must have shape {(tests.shape[0], starts.shape[0])}, "
                         f"not {(<object>out).shape}")
    for fern in range(tests.shape[0]):
        for i in range(starts.shape[0]):
            window, code = &pixels[starts[i]], 0
            for bit in range(tests.shape[1]):
                code = code + code + (window[tests[fern, bit, 0]] > window[tests[fern, bit, 1]])
            out[fern, i] = code


cpdef compute_fern_scores(const uint8_t[:, :, ::1] planes, const int32_t[:, :, ::1] tests,
                          const int8_t[:, ::1] tables, float gain, float[:, :] out):
    """Write gain times the sum of tables[fern, code], for the window at each row and column."""
    cdef Py_ssize_t rows = out.shape[0], columns = out.shape[1], width = planes.shape[2]
    if width > MAX_RUN_LENGTH:
        raise ValueError(f"planes must have at most {MAX_RUN_LENGTH} columns, not {width}")
    if not 0 < columns <= width or not rows or out.strides[1] != 4:
        raise ValueError(f"out must have contiguous rows of 1 to {width} columns, not shape "
                         f"{(<object>out).shape} with strides {(<object>out).strides}")
    validate_tests(tests, (rows - 1) * width + columns, planes.shape[0] * planes.shape[1] * width)
    if tests.shape[0] % 4 or tests.shape[0] > MAX_SCORED_FERN_COUNT or tests.shape[1] != 8:
        raise ValueError("tests must have shape (ferns, 8, 2) with ferns a multiple of 4 up to "
                         f"{MAX_SCORED_FERN_COUNT}, not {(<object>tests).shape}")
    if tables.shape[0] != tests.shape[0] or tables.shape[1] != 256:
        raise ValueError(f"tables must have shape ({tests.shape[0]}, 256), "
                         f"not {(<object>tables).shape}")
    write_scores(&planes[0, 0, 0], &tests[0, 0, 0], &tables[0, 0], tests.shape[0], width, rows,
                 columns, gain, &out[0, 0], out.strides[0] // 4)


def count_codes(const uint16_t[:, :] codes, float weight, float[:, ::1] counts):
    """Add `weight` to counts[fern, code] for each codes[fern, sample]."""
    cdef Py_ssize_t fern, i, mask = counts.shape[1] - 1
    if codes.shape[0] != counts.shape[0] or mask < 0 or mask & (mask + 1):
        raise ValueError(f"counts must have shape ({codes.shape[0]}, a power of 2), "
                         f"not {(<object>counts).shape}")
    for fern in range(codes.shape[0]):
        for i in range(codes.shape[1]):
            counts[fern, codes[fern, i] & mask] += weight


cdef inline float compute_log(float x) noexcept nogil:
    """The logarithm of a normal float, to within 1e-5. Unlike logf, it vectorizes."""
    cdef int32_t bits, exponent
    memcpy(&bits, &x, 4)
    exponent = (bits - 0x3F3504F3) >> 23  # leaves a mantissa from sqrt(1/2) to sqrt(2)
    bits -= exponent * (1 << 23)
    memcpy(&x, &bits, 4)
    x = (x - <float>1) / (x + <float>1)
    return exponent * <float>0.69314718 + x * (
        <float>2 + x * x * (<float>0.66663 + x * x * <float>0.4092))


cdef vectorized write_log_odds(const float* background, const float* target, Py_ssize_t count,
                               float floor, float* out) noexcept nogil:
    cdef floats background_sums = splat(0), target_sums = splat(0)
    cdef float background_gain, target_gain
    cdef Py_ssize_t i
    for i in range(count // LANES):
        background_sums += (<const floats*>background)[i]
        target_sums += (<const floats*>target)[i]
    background_gain = 1 / (sum_lanes(background_sums) + 1e-12)
    target_gain = 1 / (sum_lanes(target_sums) + 1e-12)
    for i in range(count):
        out[i] = compute_log(
            (target_gain * target[i] + floor) / (background_gain * background[i] + floor))


def compute_log_odds(const float[:, :, ::1] counts, float prior, float[:, ::1] out):
    """See FernEnsemble.compute_log_odds. `counts` is (2, ferns, codes), the background first."""
    cdef Py_ssize_t fern, code_count = out.shape[1]
    if code_count % 8:
        raise ValueError(f"out must have a multiple of 8 columns, not {code_count}")
    if (counts.shape[0], counts.shape[1], counts.shape[2]) != (2, out.shape[0], code_count):
        raise ValueError(f"counts must have shape (2, {out.shape[0]}, {code_count}), "
                         f"not {(<object>counts).shape}")
    for fern in range(out.shape[0]):
        write_log_odds(&counts[0, fern, 0], &counts[1, fern, 0], code_count, prior / code_count,
                       &out[fern, 0])


def look_up_codes(const uint16_t[:, ::1] codes, const int8_t[:, ::1] tables, int8_t[:, ::1] out):
    """Write out[fern, window] = tables[fern, code], ignoring a code's unused high bits."""
    cdef Py_ssize_t fern, i, window_count = codes.shape[1], mask = tables.shape[1] - 1
    cdef const uint16_t* code_row
    cdef const int8_t* table
    cdef int8_t* out_row
    if out.shape[0] != codes.shape[0] or out.shape[1] != window_count:
        raise ValueError(f"out must have shape {(<object>codes).shape}, not {(<object>out).shape}")
    if tables.shape[0] != codes.shape[0] or mask < 0 or mask & (mask + 1):
        raise ValueError(f"tables must have shape ({codes.shape[0]}, a power of 2), "
                         f"not {(<object>tables).shape}")
    with nogil:
        for fern in range(codes.shape[0]):
            code_row, table, out_row = &codes[fern, 0], &tables[fern, 0], &out[fern, 0]
            for i in range(window_count):
                out_row[i] = table[code_row[i] & mask]
