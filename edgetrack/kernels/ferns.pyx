"""Fern codes for a run of windows at once.

The picture is flat, and window i starts at pixel i. A test is two offsets from that start,
so over a run of windows it is one byte-wise comparison of two runs of pixels.
"""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy

from .vector cimport LANES, floats, inlined, splat, sum_lanes, vectorized

cdef enum:
    RUN = 512  # windows in one pass; their codes stay in the first-level cache
    MOST_SCORED = 32  # ferns


cdef inline inlined byte_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t depth,
                               Py_ssize_t count, uint8_t* codes) noexcept nogil:
    # Always eight tests, so that the inner loop unrolls; a pixel against itself gives 0.
    cdef const uint8_t* ends[16]
    cdef Py_ssize_t bit, i, unused = 16 - 2 * depth
    cdef uint8_t code
    for i in range(16):
        ends[i] = pixels + (tests[i - unused] if i >= unused else 0)
    for i in range(count):
        code = 0
        for bit in range(8):
            code = code + code + (ends[2 * bit][i] > ends[2 * bit + 1][i])
        codes[i] = code


cdef inline inlined run_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t depth,
                              Py_ssize_t count, uint16_t* codes) noexcept nogil:
    # Built a byte at a time: twice as many windows fit in a register.
    cdef uint8_t high[RUN]
    cdef uint8_t low[RUN]
    cdef Py_ssize_t i, high_depth = max(depth - 8, 0)
    byte_codes(pixels, tests, high_depth, count, high)
    byte_codes(pixels, tests + 2 * high_depth, depth - high_depth, count, low)
    for i in range(count):
        codes[i] = high[i] << 8 | low[i]


cdef vectorized all_codes(const uint8_t* pixels, const int32_t* tests, Py_ssize_t ferns,
                          Py_ssize_t depth, Py_ssize_t count, uint16_t* out,
                          Py_ssize_t out_stride) noexcept nogil:
    cdef Py_ssize_t fern, start = 0
    while start < count:
        for fern in range(ferns):
            run_codes(pixels + start, tests + 2 * depth * fern, depth, min(count - start, RUN),
                      out + fern * out_stride + start)
        start += RUN


cdef vectorized all_scores(const uint8_t* pixels, const int32_t* tests, const int8_t* tables,
                           Py_ssize_t ferns, Py_ssize_t width, Py_ssize_t rows, Py_ssize_t columns,
                           float gain, float* out, Py_ssize_t out_row) noexcept nogil:
    cdef uint8_t codes[MOST_SCORED][RUN]
    cdef Py_ssize_t fern, i, x, y, band, top = 0
    cdef int32_t total
    while top < rows:
        band = min(rows - top, RUN // width)
        for fern in range(ferns):
            byte_codes(pixels + top * width, tests + 16 * fern, 8, (band - 1) * width + columns,
                       codes[fern])
        # Window by window: lookups do not vectorise, and this way each sum stays in a register.
        for y in range(band):
            for x in range(columns):
                i, total = y * width + x, 0
                for fern in range(0, ferns, 4):
                    total += (tables[(fern << 8) + codes[fern][i]]
                              + tables[(fern + 1 << 8) + codes[fern + 1][i]]
                              + tables[(fern + 2 << 8) + codes[fern + 2][i]]
                              + tables[(fern + 3 << 8) + codes[fern + 3][i]])
                out[(top + y) * out_row + x] = gain * total
        top += band


cdef check_reach(const int32_t[:, :, ::1] tests, Py_ssize_t windows, Py_ssize_t pixels):
    cdef const int32_t* offsets = &tests[0, 0, 0]
    cdef Py_ssize_t i
    if tests.shape[1] > 16 or tests.shape[2] != 2:
        raise ValueError("a fern has at most 16 tests, of two offsets each")
    for i in range(2 * tests.shape[0] * tests.shape[1]):
        if offsets[i] < 0 or offsets[i] + windows > pixels:
            raise ValueError("a fern's test reaches outside the picture")


def compute_fern_codes(const uint8_t[::1] pixels, const int32_t[:, :, ::1] tests, uint16_t[:, :] out):
    """Write out[fern, window], the first test in the highest bit. tests: (ferns, depth, 2)."""
    check_reach(tests, out.shape[1], pixels.shape[0])
    if out.shape[0] != tests.shape[0] or (out.shape[1] > 1 and out.strides[1] != 2):
        raise ValueError("out needs one contiguous row for each fern")
    with nogil:
        all_codes(&pixels[0], &tests[0, 0, 0], tests.shape[0], tests.shape[1], out.shape[1],
                  &out[0, 0], out.strides[0] // 2)


def compute_fern_codes_at(const uint8_t[::1] pixels, const int32_t[:, :, ::1] tests,
                  const Py_ssize_t[::1] starts, uint16_t[:, ::1] out):
    """Like `compute_fern_codes`, for a few scattered windows."""
    cdef Py_ssize_t fern, i, bit, last = 0
    cdef const uint8_t* window
    cdef uint16_t code
    for i in range(starts.shape[0]):
        if starts[i] < 0:
            raise ValueError("a window starts outside the picture")
        last = max(last, starts[i])
    check_reach(tests, last + 1, pixels.shape[0])
    if (out.shape[0], out.shape[1]) != (tests.shape[0], starts.shape[0]):
        raise ValueError("out needs an entry for each fern and window")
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
    if not 0 < columns <= width <= RUN or not rows or out.strides[1] != 4:
        raise ValueError(f"out needs contiguous rows, no longer than the planes' or than {RUN}")
    check_reach(tests, (rows - 1) * width + columns, planes.shape[0] * planes.shape[1] * width)
    if tests.shape[0] % 4 or tests.shape[0] > MOST_SCORED or tests.shape[1] != 8:
        raise ValueError(f"ferns are scored in fours, up to {MOST_SCORED}, and have 8 tests")
    if tables.shape[0] != tests.shape[0] or tables.shape[1] != 256:
        raise ValueError("tables needs one entry for each fern and code")
    all_scores(&planes[0, 0, 0], &tests[0, 0, 0], &tables[0, 0], tests.shape[0], width, rows,
               columns, gain, &out[0, 0], out.strides[0] // 4)


def count_codes(const uint16_t[:, :] codes, float weight, float[:, ::1] counts):
    """Add `weight` to counts[fern, code] for each codes[fern, sample]."""
    cdef Py_ssize_t fern, i, mask = counts.shape[1] - 1
    if codes.shape[0] != counts.shape[0] or mask < 0 or mask & (mask + 1):
        raise ValueError("counts needs one entry for each fern and code")
    for fern in range(codes.shape[0]):
        for i in range(codes.shape[1]):
            counts[fern, codes[fern, i] & mask] += weight


cdef inline float compute_log(float x) noexcept nogil:
    """To within 1e-5 of a normal x's logarithm. Unlike logf, it vectorizes."""
    cdef int32_t bits, exponent
    memcpy(&bits, &x, 4)
    exponent = (bits - 0x3F3504F3) >> 23  # which leaves a factor between the roots of 1/2 and 2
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
    """See FernEnsemble.log_odds. `counts` is (2, ferns, codes), with the background first."""
    cdef Py_ssize_t fern, count = out.shape[1]
    if (counts.shape[0], counts.shape[1], counts.shape[2]) != (2, out.shape[0], count) or count % 8:
        raise ValueError("counts needs two classes of the shape of out, with codes in eights")
    for fern in range(out.shape[0]):
        write_log_odds(&counts[0, fern, 0], &counts[1, fern, 0], count, prior / count, &out[fern, 0])


def fern_lookup(const uint16_t[:, ::1] codes, const int8_t[:, ::1] tables, int8_t[:, ::1] out):
    """Write out[fern, window] = tables[fern, code], ignoring a code's spare high bits."""
    cdef Py_ssize_t fern, i, windows = codes.shape[1], mask = tables.shape[1] - 1
    cdef const uint16_t* row
    cdef const int8_t* table
    cdef int8_t* read
    if not codes.shape[0] == tables.shape[0] == out.shape[0] or out.shape[1] != windows:
        raise ValueError("codes, tables and out need a row for each fern, and out each window")
    if mask < 0 or mask & (mask + 1):
        raise ValueError("tables needs one entry for each fern and code")
    with nogil:
        for fern in range(codes.shape[0]):
            row, table, read = &codes[fern, 0], &tables[fern, 0], &out[fern, 0]
            for i in range(windows):
                read[i] = table[row[i] & mask]
