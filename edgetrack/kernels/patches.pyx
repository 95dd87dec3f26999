"""Resampling a region of a frame to a patch, at a cost that depends only on the patch's size."""

from libc.math cimport isfinite
from libc.stdint cimport uint8_t, uint16_t

from .vector cimport byte_pair, inlined, packed, prefetch, vectorized

cdef enum:
    MAX_SIZE = 256  # pixels, of a patch's width or height
    MAX_SPAN = 15 * MAX_SIZE  # bytes of a frame row; beyond 5 pixels a column, gathering is faster
    UNIT_WEIGHT = 128  # a weight of 1 in fixed point
    PREFETCH_ROW_COUNT = 4  # of the patch; a new frame is not in the cache
    GROUP_SIZE = 8  # taps that are gathered in one unrolled step
    CACHE_LINE_BYTES = 64


cdef struct Taps:  # for each patch pixel along one axis, the two frame pixels that it blends
    Py_ssize_t start  # of the first tap, from which the others are offsets
    Py_ssize_t first[MAX_SIZE]
    Py_ssize_t second[MAX_SIZE]
    uint8_t weight[MAX_SIZE]  # of the second


ctypedef uint8_t TapRow[2][4 * MAX_SIZE]  # each column's two taps, as B, G, R and padding


cdef void compute_taps(double start, double step, Py_ssize_t count, Py_ssize_t limit,
                       Py_ssize_t stride, Taps* taps) noexcept nogil:
    # When downscaling, the taps move apart, so that they average instead of aliasing.
    cdef double position, first, second, spread = max(step / 4 - 0.5, 0)
    cdef Py_ssize_t i
    for i in range((count + GROUP_SIZE - 1) // GROUP_SIZE * GROUP_SIZE):
        position = min(max(start + (min(i, count - 1) + 0.5) * step - 0.5, 0), limit - 1)
        first = min(<Py_ssize_t>max(position - spread, 0), limit - 2)
        second = <Py_ssize_t>min(position + spread + 1, limit - 1)
        if i == 0:
            taps.start = <Py_ssize_t>first * stride
        taps.first[i] = <Py_ssize_t>first * stride - taps.start
        taps.second[i] = <Py_ssize_t>second * stride - taps.start
        taps.weight[i] = <uint8_t>(UNIT_WEIGHT * (position - first) / (second - first) + 0.5)


cdef inline uint16_t blend_pair(uint16_t first, uint16_t second, uint16_t weight) noexcept nogil:
    return <uint16_t>(first * (UNIT_WEIGHT - weight) + second * weight + UNIT_WEIGHT // 2) >> 7


cdef inline inlined blend_bytes(const uint8_t* first, const uint8_t* second, uint16_t weight,
                                Py_ssize_t count, uint8_t* out) noexcept nogil:
    """Splitting pairs of bytes is faster than widening each."""
    cdef uint16_t a, b
    cdef Py_ssize_t i
    for i in range(count // 2):
        a, b = (<const byte_pair*>first)[i], (<const byte_pair*>second)[i]
        (<byte_pair*>out)[i] = (blend_pair(a & 255, b & 255, weight)
                                | blend_pair(a >> 8, b >> 8, weight) << 8)
    out[count - 1] = blend_pair(first[count - 1], second[count - 1], weight)


cdef inline inlined gather_words(const uint8_t* row, const Py_ssize_t* offsets, Py_ssize_t count,
                                 int skip, uint8_t* out) noexcept nogil:
    """Each word is read from `skip` bytes earlier. Both arrays are padded to whole groups."""
    cdef const Py_ssize_t* end = offsets + count
    cdef int i
    while offsets < end:
        for i in range(GROUP_SIZE):
            (<packed*>out)[i] = (<const packed*>(row - skip + offsets[i]))[0] >> 8 * skip
        out += 4 * GROUP_SIZE
        offsets += GROUP_SIZE


cdef inline inlined gather_taps(const uint8_t* row, Py_ssize_t channel_stride, bint is_packed,
                                const Taps* columns, Py_ssize_t width, TapRow out) noexcept nogil:
    cdef Py_ssize_t x, c
    if is_packed:  # the padding byte lies between the two taps, so never outside the row
        gather_words(row, columns.first, width, 0, out[0])
        gather_words(row, columns.second, width, 1, out[1])
    else:
        for x in range(width):
            for c in range(3):
                out[0][4 * x + c] = row[columns.first[x] + c * channel_stride]
                out[1][4 * x + c] = row[columns.second[x] + c * channel_stride]


cdef inline inlined blend_taps(TapRow taps, const uint16_t* weights, Py_ssize_t width, uint8_t* y,
                               uint8_t* u, uint8_t* v) noexcept nogil:
    cdef uint16_t blue_red[2 * MAX_SIZE]
    cdef uint16_t greens[2 * MAX_SIZE]
    cdef uint16_t a, b, blue, red, luma
    cdef Py_ssize_t x
    for x in range(2 * width):
        a, b = (<const byte_pair*>taps[0])[x], (<const byte_pair*>taps[1])[x]
        blue_red[x] = blend_pair(a & 255, b & 255, weights[x])
        greens[x] = blend_pair(a >> 8, b >> 8, weights[x])
    for x in range(width):
        blue, red = blue_red[2 * x], blue_red[2 * x + 1]
        y[x] = luma = <uint16_t>(29 * blue + 150 * greens[2 * x] + 77 * red + 128) >> 8
        u[x] = <uint16_t>(143 * (blue - luma) + 32896) >> 8
        v[x] = <uint16_t>(182 * (red - luma) + 32896) >> 8


cdef vectorized blend_rows(const uint8_t* frame, Py_ssize_t pixel_stride, Py_ssize_t channel_stride,
                           const Taps* rows, const Taps* columns, Py_ssize_t height,
                           Py_ssize_t width, uint8_t* out, Py_ssize_t plane_size) noexcept nogil:
    cdef TapRow taps, upper, lower
    cdef uint8_t line[MAX_SPAN + 64]
    cdef uint16_t weights[2 * MAX_SIZE]
    cdef Py_ssize_t x, y, tap
    cdef Py_ssize_t span = columns.second[width - 1] + 3
    cdef Py_ssize_t prefetch_step = max(CACHE_LINE_BYTES * width // max(span, 1), 1)
    cdef bint is_packed = pixel_stride == 3 and channel_stride == 1
    frame += rows.start + columns.start
    for x in range(2 * width):
        weights[x] = columns.weight[x // 2]
    for y in range(-PREFETCH_ROW_COUNT, height):
        x = 0
        while x < width + prefetch_step and y + PREFETCH_ROW_COUNT < height:
            prefetch(frame + rows.first[y + PREFETCH_ROW_COUNT] + columns.first[min(x, width - 1)])
            prefetch(frame + rows.second[y + PREFETCH_ROW_COUNT] + columns.first[min(x, width - 1)])
            x += prefetch_step
        if y < 0:
            continue
        if is_packed and span <= MAX_SPAN // MAX_SIZE * width:
            blend_bytes(frame + rows.first[y], frame + rows.second[y], rows.weight[y],
                        span, line)
            gather_words(line, columns.first, width, 0, taps[0])
            gather_words(line, columns.second, width, 0, taps[1])
        else:
            gather_taps(frame + rows.first[y], channel_stride, is_packed, columns, width, upper)
            gather_taps(frame + rows.second[y], channel_stride, is_packed, columns, width, lower)
            for tap in range(2):
                blend_bytes(upper[tap], lower[tap], rows.weight[y], 4 * width, taps[tap])
        blend_taps(taps, weights, width, out, out + plane_size, out + 2 * plane_size)
        out += width


cdef int resample_region(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                         Py_ssize_t height, Py_ssize_t width, uint8_t* out) except -1 nogil:
    cdef double x, y, w, h
    cdef Taps rows, columns
    x, y, w, h = region
    if not (isfinite(x + y + w + h) and w > 0 and h > 0):
        raise ValueError(f"region must be finite with a positive width and height, not {region}")
    if frame.shape[2] != 3 or min(frame.shape[0], frame.shape[1]) < 2:
        raise ValueError("frame must have shape (height, width, 3) and at least 2x2 pixels, "
                         f"not ({frame.shape[0]}, {frame.shape[1]}, {frame.shape[2]})")
    compute_taps(y, h / height, height, frame.shape[0], frame.strides[0], &rows)
    compute_taps(x, w / width, width, frame.shape[1], frame.strides[1], &columns)
    blend_rows(&frame[0, 0, 0], frame.strides[1], frame.strides[2], &rows, &columns,
               height, width, out, height * width)
    return 0


cpdef resample(const uint8_t[:, :, :] frame, (double, double, double, double) region,
               uint8_t[:, :, ::1] out):
    """Resample the region (x, y, w, h) of a BGR frame to the Y, U and V planes of `out`.

    The frame may have any strides. Beyond its edges, the edge pixels repeat.
    """
    if out.shape[0] != 3 or max(out.shape[1], out.shape[2]) > MAX_SIZE:
        raise ValueError(f"out must have shape (3, rows, columns) with at most {MAX_SIZE} rows and "
                         f"columns, not {(<object>out).shape}")
    resample_region(frame, region, out.shape[1], out.shape[2], &out[0, 0, 0])


cdef vectorized downsample_rows(const uint8_t* pixels, Py_ssize_t rows, Py_ssize_t width,
                                uint8_t* out) noexcept nogil:
    cdef Py_ssize_t x, y
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    for y in range(rows):
        upper = pixels + 4 * y * width
        lower = upper + 2 * width
        for x in range(width):
            out[y * width + x] = <uint16_t>(
                upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2


cpdef sample_cells(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                   uint8_t[:, :, ::1] out):
    """`resample` at twice the size of `out`, and then `downsample_2x`."""
    cdef uint8_t pixels[3 * MAX_SIZE * MAX_SIZE]
    cdef Py_ssize_t rows = out.shape[1], columns = out.shape[2]
    if out.shape[0] != 3 or 2 * max(rows, columns) > MAX_SIZE:
        raise ValueError(f"out must have shape (3, rows, columns) with at most {MAX_SIZE // 2} "
                         f"rows and columns, not {(<object>out).shape}")
    with nogil:
        resample_region(frame, region, 2 * rows, 2 * columns, pixels)
        downsample_rows(pixels, 3 * rows, columns, &out[0, 0, 0])


def downsample_2x(const uint8_t[:, :, ::1] planes, uint8_t[:, :, ::1] out):
    """Write the mean of each 2x2 block."""
    if (planes.shape[0], planes.shape[1], planes.shape[2]) != (
            out.shape[0], 2 * out.shape[1], 2 * out.shape[2]):
        raise ValueError("out must have half the height and width of planes "
                         f"{(<object>planes).shape}, not shape {(<object>out).shape}")
    downsample_rows(&planes[0, 0, 0], out.shape[0] * out.shape[1], out.shape[2], &out[0, 0, 0])
