"""Halves a BGR image and converts it to YUV 4:2:0, in one pass over memory."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t

from .vector cimport byte_pair, prefetch, vectorized

cdef enum:
    MAX_WIDTH = 16384


cdef vectorized average_blocks(const uint8_t* top, const uint8_t* bottom, Py_ssize_t byte_count,
                               uint8_t* out) noexcept nogil:
    # The mean of the 2x2 block at every pixel: contiguous bytes cost less than half as many strided.
    cdef Py_ssize_t i
    cdef uint8_t left, right
    for i in range(byte_count - 3):
        left = (top[i] + bottom[i] + 1) >> 1
        right = (top[i + 3] + bottom[i + 3] + 1) >> 1
        out[i] = (left + right + 1) >> 1


cdef inline uint16_t compute_luma(uint32_t pixel) noexcept nogil:
    # BT.601. It rounds down, as the means were rounded up.
    return <uint16_t>(25 * (pixel & 255) + 129 * (pixel >> 8 & 255) + 66 * (pixel >> 16 & 255)
                      + 4096) >> 8


cdef vectorized write_luma(const uint32_t* means, Py_ssize_t pair_count,
                           byte_pair* out) noexcept nogil:
    # Three words are four pixels, of which the first and the third are output.
    cdef Py_ssize_t i
    for i in range(pair_count):
        out[i] = (compute_luma(means[3 * i])
                  | compute_luma(means[3 * i + 1] >> 16 | means[3 * i + 2] << 16) << 8)


cdef vectorized write_chroma(const uint32_t* means, Py_ssize_t count, uint8_t* u,
                             uint8_t* v) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint16_t blue, green, red
    for i in range(count):
        blue, green, red = means[3 * i] & 255, means[3 * i] >> 8 & 255, means[3 * i] >> 16 & 255
        u[i] = <uint16_t>(112 * blue - 74 * green - 38 * red + 32896) >> 8
        v[i] = <uint16_t>(112 * red - 94 * green - 18 * blue + 32896) >> 8


def halve_to_i420(const uint8_t[:, :, ::1] image, uint8_t[:, ::1] out):
    """Write the means of `image`'s 2x2 blocks to `out`, laid out as by cv2.COLOR_BGR2YUV_I420."""
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1], x, y, index
    cdef uint32_t means[MAX_WIDTH]
    if image.shape[2] != 3 or height % 4 or width % 4 or not (height and 0 < width <= MAX_WIDTH):
        raise ValueError(f"image must be BGR, with sides that are multiples of 4 up to {MAX_WIDTH}, "
                         f"not {width}x{height}x{image.shape[2]}")
    if (out.shape[0], out.shape[1]) != (height // 4 * 3, width // 2):
        raise ValueError(f"out must have shape {(height // 4 * 3, width // 2)}, "
                         f"not {(out.shape[0], out.shape[1])}")
    cdef uint8_t* u = &out[height // 2, 0]
    cdef uint8_t* v = u + height * width // 16
    for y in range(0, height, 2):
        for x in range(0, 6 * width, 64):  # the next two rows; an invalid address is harmless
            prefetch(&image[y, 0, 0] + 6 * width + x)
        average_blocks(&image[y, 0, 0], &image[y + 1, 0, 0], 3 * width, <uint8_t*>means)
        write_luma(means, width // 4, <byte_pair*>&out[y // 2, 0])
        if y % 4 == 0:
            index = y // 4 * (width // 4)
            write_chroma(means, width // 4, u + index, v + index)
