"""Everything that the views read from a search window, in one call that holds no GIL."""

from libc.math cimport M_PI, sin
from libc.stdint cimport uint8_t, uint16_t

from .colors cimport all_bins
from .fourier cimport forward, vectors_in
from .gradients cimport HISTOGRAM_SIZE, describe, vote
from .patches cimport halve_rows, resample_region
from .reductions cimport measure_moments
from .vector cimport floats

cdef enum:
    SIZE = 128  # pixels
    CELLS = SIZE // 4
    CHANNELS = 16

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
    cdef uint8_t halved[3 * (2 * CELLS) * (2 * CELLS)]
    cdef float orientations[HISTOGRAM_SIZE * CELLS * CELLS]
    cdef float features[CELLS * CELLS * CHANNELS]
    cdef double contrast = 0
    cdef Py_ssize_t index, vectors = vectors_in(spectrum, CHANNELS)
    if not (pixels.shape[0] == planes.shape[0] == 3 and planes.shape[1] == planes.shape[2] == CELLS
            and pixels.shape[1] == pixels.shape[2] == bins.shape[0] == bins.shape[1] == SIZE):
        raise ValueError(f"pixels and bins need {SIZE} a side, and planes {CELLS}")
    with nogil:
        resample_region(frame, region, SIZE, SIZE, &pixels[0, 0, 0])
        halve_rows(&pixels[0, 0, 0], 3 * SIZE // 2, SIZE // 2, halved)
        halve_rows(halved, 3 * CELLS, CELLS, &planes[0, 0, 0])
        all_bins(&pixels[0, 0, 0], SIZE * SIZE, &bins[0, 0])
        vote(&pixels[0, 0, 0], SIZE, SIZE, orientations)
        describe(orientations, &planes[0, 0, 0], HANN_WINDOW, CELLS, CELLS, features)
        forward(<const floats*>features, vectors, <floats*>&spectrum[0, 0, 0, 0])
        for index in range(3):
            contrast = max(contrast, measure_moments(&planes[index, 0, 0], CELLS, CELLS, CELLS)[1])
    return contrast
