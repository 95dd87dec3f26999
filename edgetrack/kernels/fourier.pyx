"""Correlation filters on a 32x32 grid. Each vector lane transforms one channel.

Features are (32, 32, channels). A spectrum is (32, 17, 2, channels): numpy.fft.rfft2's half,
with the real parts before the imaginary ones. The channel count is a multiple of 8.
"""

from libc.math cimport M_PI, cos, sin

from .vector cimport LANES, floats, inlined, splat, sum_lanes, vectorized

cdef enum:
    N = 32
    HALF = N // 2 + 1

cdef float[N] COSINES = [cos(2 * M_PI * k / N) for k in range(N)]
cdef float[N] SINES = [sin(2 * M_PI * k / N) for k in range(N)]
cdef int[N] BIT_REVERSED = [int(f"{k:05b}"[::-1], 2) for k in range(N)]


cdef inline inlined apply_butterfly(floats* re, floats* im, int a, int b,
                                    int twiddle) noexcept nogil:
    cdef floats x = re[b], y = im[b]
    if twiddle:
        x, y = x * COSINES[twiddle] + y * SINES[twiddle], y * COSINES[twiddle] - x * SINES[twiddle]
    re[a], re[b] = re[a] + x, re[a] - x
    im[a], im[b] = im[a] + y, im[a] - y


cdef inline inlined compute_fft(const floats* real, const floats* imaginary, Py_ssize_t step,
                                floats* re, floats* im) noexcept nogil:
    """Transform N strided values. With the parts swapped on both sides, it is the inverse."""
    # Two passes, of 4 and of 8 points, each small enough to stay in registers.
    cdef floats x[8]
    cdef floats y[8]
    cdef int group, i, index
    for group in range(8):
        for i in range(4):
            index = BIT_REVERSED[4 * group + i]
            x[i], y[i] = real[index * step], imaginary[index * step]
        for i in range(2):
            apply_butterfly(x, y, 2 * i, 2 * i + 1, 0)
        for i in range(2):
            apply_butterfly(x, y, i, i + 2, 8 * i)
        for i in range(4):
            re[4 * group + i], im[4 * group + i] = x[i], y[i]
    for group in range(4):
        for i in range(8):
            x[i], y[i] = re[group + 4 * i], im[group + 4 * i]
        for i in range(4):
            apply_butterfly(x, y, 2 * i, 2 * i + 1, 4 * group)
        for i in range(4):
            apply_butterfly(x, y, i + (i & 2), i + (i & 2) + 2, 2 * group + 8 * (i & 1))
        for i in range(4):
            apply_butterfly(x, y, i, i + 4, group + 4 * i)
        for i in range(8):
            re[group + 4 * i], im[group + 4 * i] = x[i], y[i]


cdef inline inlined transform_columns(floats* spectrum, Py_ssize_t vector_count,
                                      bint inverse) noexcept nogil:
    """Transform, in place, one vector of channels along each column."""
    cdef floats re[N]
    cdef floats im[N]
    cdef Py_ssize_t k, i, step = HALF * 2 * vector_count
    cdef floats* real
    cdef floats* imaginary
    for k in range(HALF):
        real = spectrum + (2 * k + inverse) * vector_count
        imaginary = spectrum + (2 * k + 1 - inverse) * vector_count
        compute_fft(real, imaginary, step, re, im)
        for i in range(N):
            real[i * step], imaginary[i * step] = re[i], im[i]


cdef inline inlined transform_rows(const floats* upper, const floats* lower, Py_ssize_t step,
                                   floats* out, Py_ssize_t vector_count) noexcept nogil:
    """Two real rows share one complex transform, and are separated by conjugate symmetry."""
    cdef floats re[N]
    cdef floats im[N]
    cdef floats* next_row = out + HALF * 2 * vector_count
    cdef Py_ssize_t k, mirror
    compute_fft(upper, lower, step, re, im)
    for k in range(HALF):
        mirror = (N - k) % N
        out[2 * k * vector_count] = <float>0.5 * (re[k] + re[mirror])
        out[(2 * k + 1) * vector_count] = <float>0.5 * (im[k] - im[mirror])
        next_row[2 * k * vector_count] = <float>0.5 * (im[k] + im[mirror])
        next_row[(2 * k + 1) * vector_count] = <float>0.5 * (re[mirror] - re[k])


cdef inline inlined invert_rows(const floats* rows, Py_ssize_t vector_count, floats* upper,
                                floats* lower) noexcept nogil:
    cdef floats re[N]
    cdef floats im[N]
    cdef const floats* next_row = rows + HALF * 2 * vector_count
    cdef floats a, b, c, d
    cdef Py_ssize_t k
    cdef float scale = 1.0 / (N * N)
    for k in range(HALF):
        a, b = scale * rows[2 * k * vector_count], scale * rows[(2 * k + 1) * vector_count]
        c, d = scale * next_row[2 * k * vector_count], scale * next_row[(2 * k + 1) * vector_count]
        re[(N - k) % N], im[(N - k) % N] = a + d, c - b
        re[k], im[k] = a - d, c + b
    compute_fft(im, re, 1, lower, upper)


cdef vectorized transform_features(const floats* features, Py_ssize_t vector_count,
                                   floats* out) noexcept nogil:
    cdef Py_ssize_t v, pair
    for v in range(vector_count):
        for pair in range(N // 2):
            transform_rows(features + 2 * pair * N * vector_count + v,
                           features + (2 * pair + 1) * N * vector_count + v, vector_count,
                           out + 4 * pair * HALF * vector_count + v, vector_count)
        transform_columns(out + v, vector_count, False)


cdef vectorized apply_spatial_mask(floats* spectrum, Py_ssize_t vector_count,
                                   const float* mask) noexcept nogil:
    cdef floats upper[N]
    cdef floats lower[N]
    cdef floats* rows
    cdef const float* weights
    cdef Py_ssize_t v, pair, i
    for v in range(vector_count):
        transform_columns(spectrum + v, vector_count, True)
        for pair in range(N // 2):
            rows, weights = spectrum + 4 * pair * HALF * vector_count + v, mask + 2 * pair * N
            if weights[0] == weights[N] == 0:
                for i in range(4 * HALF):
                    rows[i * vector_count] = splat(0)
                continue
            invert_rows(rows, vector_count, upper, lower)
            for i in range(N):
                upper[i] *= weights[i]
                lower[i] *= weights[N + i]
            transform_rows(upper, lower, 1, rows, vector_count)
        transform_columns(spectrum + v, vector_count, False)


cdef inline inlined multiply_conjugate(const floats* x, const floats* h, Py_ssize_t vector_count,
                                       floats* out) noexcept nogil:
    """x times the conjugate of h at one frequency, summed over all but the lanes."""
    cdef floats re = splat(0), im = splat(0)
    cdef Py_ssize_t v
    for v in range(vector_count):
        re += x[v] * h[v] + x[vector_count + v] * h[vector_count + v]
        im += x[vector_count + v] * h[v] - x[v] * h[vector_count + v]
    out[0], out[1] = re, im


cdef vectorized correlate_spectra(const floats* x, const floats* h, Py_ssize_t vector_count,
                                  float* out) noexcept nogil:
    cdef floats sums[N * HALF * 2]
    cdef floats rows[2 * N]
    cdef Py_ssize_t k, pair
    for k in range(N * HALF):
        multiply_conjugate(x + 2 * k * vector_count, h + 2 * k * vector_count, vector_count,
                           sums + 2 * k)
    transform_columns(sums, 1, True)
    for pair in range(N // 2):
        invert_rows(sums + 4 * pair * HALF, 1, rows, rows + N)
        for k in range(2 * N):
            out[2 * pair * N + k] = sum_lanes(rows[k])


cdef vectorized solve_frequencies(const floats* x, const float* label, float ridge,
                                  Py_ssize_t vector_count, floats* h) noexcept nogil:
    cdef floats energy
    cdef float re, im, gain
    cdef Py_ssize_t k, v
    for k in range(N * HALF):
        energy = splat(0)
        for v in range(2 * vector_count):
            energy += x[v] * x[v]
        gain = <float>1 / (sum_lanes(energy) + ridge)
        re, im = gain * label[2 * k], gain * label[2 * k + 1]
        for v in range(vector_count):
            h[v] = x[v] * re + x[vector_count + v] * im
            h[vector_count + v] = x[vector_count + v] * re - x[v] * im
        x += 2 * vector_count
        h += 2 * vector_count


cdef vectorized blend_shifted(const floats* x, double dx, double dy, float rate,
                              Py_ssize_t vector_count, floats* mean) noexcept nogil:
    cdef float x_phasors[HALF][2]
    cdef float re, im, row_re, row_im
    cdef double angle
    cdef Py_ssize_t row, k, v
    for k in range(HALF):
        angle = 2 * M_PI * k * dx / N
        x_phasors[k][0], x_phasors[k][1] = cos(angle), sin(angle)
    for row in range(N):
        angle = 2 * M_PI * (row if 2 * row < N else row - N) * dy / N
        row_re, row_im = rate * cos(angle), rate * sin(angle)
        for k in range(HALF):
            re = row_re * x_phasors[k][0] - row_im * x_phasors[k][1]
            im = row_re * x_phasors[k][1] + row_im * x_phasors[k][0]
            for v in range(vector_count):
                mean[v] += x[v] * re - x[vector_count + v] * im - mean[v] * rate
                mean[vector_count + v] += (
                    x[v] * im + x[vector_count + v] * re - mean[vector_count + v] * rate)
            x += 2 * vector_count
            mean += 2 * vector_count


cdef Py_ssize_t count_vectors(str name, const float[:, :, :, ::1] spectrum,
                              Py_ssize_t channel_count) except -1:
    """Validate the shape of the argument `name`, and return its vector count per frequency."""
    if (spectrum.shape[0] != N or spectrum.shape[1] != HALF or spectrum.shape[2] != 2
            or spectrum.shape[3] != channel_count):
        raise ValueError(f"{name} must have shape ({N}, {HALF}, 2, {channel_count}), "
                         f"not {(<object>spectrum).shape}")
    if channel_count % 8:
        raise ValueError(f"{name} must have a multiple of 8 channels, not {channel_count}")
    return channel_count // LANES


cpdef update_mean_spectrum(const float[:, :, :, ::1] sample, double dx, double dy, float rate,
                           float[:, :, :, ::1] mean):
    """Blend `sample` into `mean` at `rate`, with the sample's point (dx, dy) shifted to 0."""
    cdef Py_ssize_t vector_count = count_vectors("sample", sample, mean.shape[3])
    count_vectors("mean", mean, mean.shape[3])
    blend_shifted(<const floats*>&sample[0, 0, 0, 0], dx, dy, rate, vector_count,
                  <floats*>&mean[0, 0, 0, 0])


cpdef compute_response(const float[:, :, :, ::1] sample, const float[:, :, :, ::1] taps,
                       float[:, ::1] out):
    """From two spectra, write out[s] = the sum over p and channels of taps[p] * sample[p + s]."""
    cdef Py_ssize_t vector_count = count_vectors("sample", sample, taps.shape[3])
    count_vectors("taps", taps, taps.shape[3])
    if out.shape[0] != N or out.shape[1] != N:
        raise ValueError(f"out must have shape ({N}, {N}), not {(<object>out).shape}")
    correlate_spectra(<const floats*>&sample[0, 0, 0, 0], <const floats*>&taps[0, 0, 0, 0],
                      vector_count, &out[0, 0])


cpdef solve_ridge_filter(const float[:, :, :, ::1] sample, const float complex[:, ::1] label,
                         float ridge, const float[:, ::1] mask, float[:, :, :, ::1] taps):
    """Write the ridge regression from `sample` to `label`, times `mask` in the spatial domain.

    The mask wraps around its first entry, and is 0 along any row that starts with 0.
    """
    cdef Py_ssize_t vector_count = count_vectors("sample", sample, taps.shape[3])
    count_vectors("taps", taps, taps.shape[3])
    if label.shape[0] != N or label.shape[1] != HALF:
        raise ValueError(f"label must have shape ({N}, {HALF}), not {(<object>label).shape}")
    if mask.shape[0] != N or mask.shape[1] != N:
        raise ValueError(f"mask must have shape ({N}, {N}), not {(<object>mask).shape}")
    with nogil:
        solve_frequencies(<const floats*>&sample[0, 0, 0, 0], <const float*>&label[0, 0], ridge,
                          vector_count, <floats*>&taps[0, 0, 0, 0])
        apply_spatial_mask(<floats*>&taps[0, 0, 0, 0], vector_count, &mask[0, 0])
