"""Extracts all features of a search window, in one call that releases the GIL."""

from libc.math cimport M_PI, sin
from libc.stdint cimport uint8_t, uint16_t

from .colors cimport all_bins
from .fourier cimport count_vectors, transform_features
from .gradients cimport HISTOGRAM_SIZE, write_cell_histograms, write_hog_features
from .patches cimport downsample_rows, resample_region
from .reductions cimport measure_moments
from .vector cimport floats

cdef enum:
    SIZE = 128  # pixels
    CELLS = SIZE // 4
    CHANNEL_COUNT = 16

cdef float[CELLS * CELLS] HANN_WINDOW = [
    (sin(M_PI * (y + 0.5) / (CELLS + 1)) * sin(M_PI * (x + 0.5) / (CELLS + 1))) ** 2
    for y in range(CELLS) for x in range(CELLS)
]


cpdef extract_window(const uint8_t[:, :, :] frame, (double, double, double, double) region,
                     uint8_t[:, :, ::1] pixels, uint16_t[:, ::1] bins, uint8_t[:, :, ::1] planes,
                     float[:, :, :, ::1] spectrum):
    """Write a region's YUV pixels, their color bins, their means in cells of 4x4, and the spectrum
    of its HOG features. Returns the highest standard deviation among the planes.
    """
    cdef uint8_t half_size[3 * (2 * CELLS) * (2 * CELLS)]
    cdef float orientations[HISTOGRAM_SIZE * CELLS * CELLS]
    cdef float features[CELLS * CELLS * CHANNEL_COUNT]
    cdef double contrast = 0
    cdef Py_ssize_t index, vector_count = count_vectors("spectrum", spectrum, CHANNEL_COUNT)
    if not (pixels.shape[0] == 3 and pixels.shape[1] == pixels.shape[2] == SIZE):
        raise ValueError(f"pixels must have shape (3, {SIZE}, {SIZE}), "
                         f"not {(<object>pixels).shape}")
    if not bins.shape[0] == bins.shape[1] == SIZE:
        raise ValueError(f"bins must have shape ({SIZE}, {SIZE}), not {(<object>bins).shape}")
    if not (planes.shape[0] == 3 and planes.shape[1] == planes.shape[2] == CELLS):
        raise ValueError(f"planes must have shape (3, {CELLS}, {CELLS}), "
                         f"not {(<object>planes).shape}")
    with nogil:
        resample_region(frame, region, SIZE, SIZE, &pixels[0, 0, 0])
        downsample_rows(&pixels[0, 0, 0], 3 * SIZE // 2, SIZE // 2, half_size)
        downsample_rows(half_size, 3 * CELLS, CELLS, &planes[0, 0, 0])
        all_bins(&pixels[0, 0, 0], SIZE * SIZE, &bins[0, 0])
        write_cell_histograms(&pixels[0, 0, 0], SIZE, SIZE, orientations)
        write_hog_features(orientations, &planes[0, 0, 0], HANN_WINDOW, CELLS, CELLS, features)
        transform_features(<const floats*>features, vector_count, <floats*>&spectrum[0, 0, 0, 0])
        for index in range(3):
            contrast = max(contrast, measure_moments(&planes[index, 0, 0], CELLS, CELLS, CELLS)[1])
    return contrast
