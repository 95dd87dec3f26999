"""Correlation filters on a 32x32 grid. Each vector lane transforms a channel of its own.

Features are (32, 32, channels). A spectrum is (32, 17, 2, channels): numpy.fft.rfft2's half,
with the real parts before the imaginary ones. Channels come in multiples of 8.
"""

from libc.math cimport M_PI, cos, sin

from .vector cimport LANES, floats, inlined, splat, sum_lanes, vectorized

cdef enum:
    N = 32
    HALF = N // 2 + 1

cdef float[N] COSINES = [cos(2 * M_PI * k / N) for k in range(N)]
cdef float[N] SINES = [sin(2 * M_PI * k / N) for k in range(N)]
cdef int[N] REVERSED = [int(f"{k:05b}"[::-1], 2) for k in range(N)]


cdef inline inlined butterfly(floats* re, floats* im, int a, int b, int turn) noexcept nogil:
    cdef floats x = re[b], y = im[b]
    if turn:
        x, y = x * COSINES[turn] + y * SINES[turn], y * COSINES[turn] - x * SINES[turn]
    re[a], re[b] = re[a] + x, re[a] - x
    im[a], im[b] = im[a] + y, im[a] - y


cdef inline inlined fft(const floats* real, const floats* imaginary, Py_ssize_t step,
                        floats* re, floats* im) noexcept nogil:
    """Transform N strided values. With the parts swapped on both sides, it is the inverse."""
    # Two passes, of 4 and of 8 points, each small enough to stay in registers.
    cdef floats x[8]
    cdef floats y[8]
    cdef int group, i
    for group in range(8):
        for i in range(4):
            x[i], y[i] = real[REVERSED[4 * group + i] * step], imaginary[REVERSED[4 * group + i] * step]
        for i in range(2):
            butterfly(x, y, 2 * i, 2 * i + 1, 0)
        for i in range(2):
            butterfly(x, y, i, i + 2, 8 * i)
        for i in range(4):
            re[4 * group + i], im[4 * group + i] = x[i], y[i]
    for group in range(4):
        for i in range(8):
            x[i], y[i] = re[group + 4 * i], im[group + 4 * i]
        for i in range(4):
            butterfly(x, y, 2 * i, 2 * i + 1, 4 * group)
        for i in range(4):
            butterfly(x, y, i + (i & 2), i + (i & 2) + 2, 2 * group + 8 * (i & 1))
        for i in range(4):
            butterfly(x, y, i, i + 4, group + 4 * i)
        for i in range(8):
            re[group + 4 * i], im[group + 4 * i] = x[i], y[i]


cdef inline inlined columns(floats* spectrum, Py_ssize_t vectors, bint inverse) noexcept nogil:
    """Transform, in place, one vector of channels down each column."""
    cdef floats re[N]
    cdef floats im[N]
    cdef Py_ssize_t k, i, step = HALF * 2 * vectors
    cdef floats* real
    cdef floats* imaginary
    for k in range(HALF):
        real = spectrum + (2 * k + inverse) * vectors
        imaginary = spectrum + (2 * k + 1 - inverse) * vectors
        fft(real, imaginary, step, re, im)
        for i in range(N):
            real[i * step], imaginary[i * step] = re[i], im[i]


cdef inline inlined rows_forward(const floats* upper, const floats* lower, Py_ssize_t step,
                                 floats* out, Py_ssize_t vectors) noexcept nogil:
    """Two real rows go through one complex transform, and are told apart by their symmetry."""
    cdef floats re[N]
    cdef floats im[N]
    cdef floats* below = out + HALF * 2 * vectors
    cdef Py_ssize_t k, mirror
    fft(upper, lower, step, re, im)
    for k in range(HALF):
        mirror = (N - k) % N
        out[2 * k * vectors] = <float>0.5 * (re[k] + re[mirror])
        out[(2 * k + 1) * vectors] = <float>0.5 * (im[k] - im[mirror])
        below[2 * k * vectors] = <float>0.5 * (im[k] + im[mirror])
        below[(2 * k + 1) * vectors] = <float>0.5 * (re[mirror] - re[k])


cdef inline inlined rows_inverse(const floats* rows, Py_ssize_t vectors, floats* upper,
                                 floats* lower) noexcept nogil:
    cdef floats re[N]
    cdef floats im[N]
    cdef const floats* below = rows + HALF * 2 * vectors
    cdef floats a, b, c, d
    cdef Py_ssize_t k
    cdef float scale = 1.0 / (N * N)
    for k in range(HALF):
        a, b = scale * rows[2 * k * vectors], scale * rows[(2 * k + 1) * vectors]
        c, d = scale * below[2 * k * vectors], scale * below[(2 * k + 1) * vectors]
        re[(N - k) % N], im[(N - k) % N] = a + d, c - b
        re[k], im[k] = a - d, c + b
    fft(im, re, 1, lower, upper)


cdef vectorized forward(const floats* features, Py_ssize_t vectors, floats* out) noexcept nogil:
    cdef Py_ssize_t v, pair
    for v in range(vectors):
        for pair in range(N // 2):
            rows_forward(features + 2 * pair * N * vectors + v,
                         features + (2 * pair + 1) * N * vectors + v, vectors,
                         out + 4 * pair * HALF * vectors + v, vectors)
        columns(out + v, vectors, False)


cdef vectorized mask_in_space(floats* spectrum, Py_ssize_t vectors, const float* mask) noexcept nogil:
    cdef floats upper[N]
    cdef floats lower[N]
    cdef floats* rows
    cdef const float* weights
    cdef Py_ssize_t v, pair, i
    for v in range(vectors):
        columns(spectrum + v, vectors, True)
        for pair in range(N // 2):
            rows, weights = spectrum + 4 * pair * HALF * vectors + v, mask + 2 * pair * N
            if weights[0] == weights[N] == 0:
                for i in range(4 * HALF):
                    rows[i * vectors] = splat(0)
                continue
            rows_inverse(rows, vectors, upper, lower)
            for i in range(N):
                upper[i] *= weights[i]
                lower[i] *= weights[N + i]
            rows_forward(upper, lower, 1, rows, vectors)
        columns(spectrum + v, vectors, False)


cdef inline inlined product(const floats* x, const floats* h, Py_ssize_t vectors,
                            floats* out) noexcept nogil:
    """x times the conjugate of h at one frequency, summed over vectors but not yet over lanes."""
    cdef floats re = splat(0), im = splat(0)
    cdef Py_ssize_t v
    for v in range(vectors):
        re += x[v] * h[v] + x[vectors + v] * h[vectors + v]
        im += x[vectors + v] * h[v] - x[v] * h[vectors + v]
    out[0], out[1] = re, im


cdef vectorized correlate(const floats* x, const floats* h, Py_ssize_t vectors,
                          float* out) noexcept nogil:
    cdef floats sums[N * HALF * 2]
    cdef floats rows[2 * N]
    cdef Py_ssize_t k, pair
    for k in range(N * HALF):
        product(x + 2 * k * vectors, h + 2 * k * vectors, vectors, sums + 2 * k)
    columns(sums, 1, True)
    for pair in range(N // 2):
        rows_inverse(sums + 4 * pair * HALF, 1, rows, rows + N)
        for k in range(2 * N):
            out[2 * pair * N + k] = sum_lanes(rows[k])


cdef vectorized solve(const floats* x, const float* label, float ridge, Py_ssize_t vectors,
                      floats* h) noexcept nogil:
    cdef floats energy
    cdef float re, im, gain
    cdef Py_ssize_t k, v
    for k in range(N * HALF):
        energy = splat(0)
        for v in range(2 * vectors):
            energy += x[v] * x[v]
        gain = <float>1 / (sum_lanes(energy) + ridge)
        re, im = gain * label[2 * k], gain * label[2 * k + 1]
        for v in range(vectors):
            h[v] = x[v] * re + x[vectors + v] * im
            h[vectors + v] = x[vectors + v] * re - x[v] * im
        x += 2 * vectors
        h += 2 * vectors


cdef vectorized blend_shifted(const floats* x, double right, double down, float rate,
                              Py_ssize_t vectors, floats* mean) noexcept nogil:
    cdef float across[HALF][2]
    cdef float re, im, row_re, row_im
    cdef double angle
    cdef Py_ssize_t row, k, v
    for k in range(HALF):
        across[k][0], across[k][1] = cos(2 * M_PI * k * right / N), sin(2 * M_PI * k * right / N)
    for row in range(N):
        angle = 2 * M_PI * (row if 2 * row < N else row - N) * down / N
        row_re, row_im = rate * cos(angle), rate * sin(angle)
        for k in range(HALF):
            re = row_re * across[k][0] - row_im * across[k][1]
            im = row_re * across[k][1] + row_im * across[k][0]
            for v in range(vectors):
                mean[v] += x[v] * re - x[vectors + v] * im - mean[v] * rate
                mean[vectors + v] += x[v] * im + x[vectors + v] * re - mean[vectors + v] * rate
            x += 2 * vectors
            mean += 2 * vectors


cdef Py_ssize_t vectors_in(const float[:, :, :, ::1] spectrum, Py_ssize_t channels) except -1:
    if (spectrum.shape[0] != N or spectrum.shape[1] != HALF or spectrum.shape[2] != 2
            or spectrum.shape[3] != channels or channels % 8):
        raise ValueError(f"a spectrum is ({N}, {HALF}, 2, channels), with channels in eights")
    return channels // LANES


cpdef update_mean_spectrum(const float[:, :, :, ::1] sample, double right, double down, float rate,
                           float[:, :, :, ::1] mean):
    """Move a mean spectrum toward a sample's, with the sample's point (right, down) put at 0."""
    cdef Py_ssize_t vectors = vectors_in(sample, mean.shape[3])
    vectors_in(mean, mean.shape[3])
    blend_shifted(<const floats*>&sample[0, 0, 0, 0], right, down, rate, vectors,
                  <floats*>&mean[0, 0, 0, 0])


cpdef compute_response(const float[:, :, :, ::1] sample, const float[:, :, :, ::1] taps,
                       float[:, ::1] out):
    """From two spectra, write out[s] = the sum over p and channels of taps[p] * sample[p + s]."""
    cdef Py_ssize_t vectors = vectors_in(sample, taps.shape[3])
    vectors_in(taps, taps.shape[3])
    if out.shape[0] != N or out.shape[1] != N:
        raise ValueError(f"a response is {N}x{N}")
    correlate(<const floats*>&sample[0, 0, 0, 0], <const floats*>&taps[0, 0, 0, 0], vectors,
              &out[0, 0])


cpdef solve_ridge_filter(const float[:, :, :, ::1] sample, const float complex[:, ::1] label,
                         float ridge, const float[:, ::1] mask, float[:, :, :, ::1] taps):
    """Write the ridge regression from the sample to the label, cut to the mask in space.

    The mask wraps around its first entry, and is 0 along any row that starts with 0.
    """
    cdef Py_ssize_t vectors = vectors_in(sample, taps.shape[3])
    vectors_in(taps, taps.shape[3])
    if (label.shape[0], label.shape[1], mask.shape[0], mask.shape[1]) != (N, HALF, N, N):
        raise ValueError(f"the label is ({N}, {HALF}) and the mask {N}x{N}")
    with nogil:
        solve(<const floats*>&sample[0, 0, 0, 0], <const float*>&label[0, 0], ridge, vectors,
              <floats*>&taps[0, 0, 0, 0])
        mask_in_space(<floats*>&taps[0, 0, 0, 0], vectors, &mask[0, 0])
