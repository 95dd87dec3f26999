"""The patch around a box that the views score and learn from."""

import copyreg

import numpy as np

from edgetrack.core.box import Box

cimport cython
from libc.math cimport hypot

from edgetrack.kernels.reductions cimport measure_moments
from edgetrack.kernels.windows cimport extract_window

MAP_SIZE, CELL_SIZE = CELLS, CELL
SPECTRUM_SHAPE = MAP_SIZE, MAP_SIZE // 2 + 1, 2, 16
MIN_CELLS, MAX_CELLS = 5.5, 8.8  # along the target's side
MIN_CELL_SIZE = 2.5  # pixels of the frame

cdef double MAX_OFFSET = 2.0, MAX_SCALE_CHANGE = 0.04  # in cells, and as a fraction
cdef int MAX_FREE_BUFFERS = 8
cdef int BOX_START = 11, BOX_CELLS = 11  # the cells around the box, along each axis
cdef double MAX_STILL_DIFFERENCE = 0.1  # as a fraction of their standard deviation

BOX_SLICES = (slice(BOX_START, BOX_START + BOX_CELLS),) * 2

# Cython pickles an extension type attribute by attribute, but not a typed memoryview.
cdef float[:] _memoryview = np.empty(1, np.float32)
copyreg.pickle(type(_memoryview), lambda view: (np.array, (np.asarray(view),)))


cdef CenteredBox unpack_box(box) except *:
    cdef double x, y, w, h
    x, y, w, h = <tuple>box if isinstance(box, tuple) else tuple(box)
    return CenteredBox(x + w / 2, y + h / 2, w, h)


cdef pack_box(CenteredBox box):
    return tuple.__new__(Box, (box.x - box.w / 2, box.y - box.h / 2, box.w, box.h))


def choose_size_in_cells(box):
    """Small targets get fewer cells, as they have less detail and move further for their size."""
    size = min(max(box.area**0.5 / MIN_CELL_SIZE, MIN_CELLS), MAX_CELLS)
    stretch = min(max((box.w / box.h) ** 0.25, 0.6), 1 / 0.6)
    return size * stretch, size / stretch


cpdef compute_region(box, Pair cells, double size, double center):
    """The part of the frame behind a square patch that has the box's center at this pixel."""
    cdef CenteredBox target = unpack_box(box)
    cdef double dx = target.w / (CELL * cells[0]), dy = target.h / (CELL * cells[1])
    return tuple.__new__(Box, (target.x - center * dx, target.y - center * dy, size * dx, size * dy))


cdef class WindowBuffers:
    def __init__(self):
        self.pixels = np.empty((3, SIZE, SIZE), np.uint8)
        self.bins = np.empty((SIZE, SIZE), np.uint16)
        self.planes = np.empty((3, CELLS, CELLS), np.uint8)
        self.spectrum = np.empty(SPECTRUM_SHAPE, np.float32)
        self.maps = np.zeros((3, CELLS, CELLS), np.float32)


cdef list free_buffers = []  # the last is the likeliest to be in the cache


@cython.no_gc
cdef class SearchWindow:
    """Always 128 pixels square, so that its cost depends on neither the target nor the frame.

    `box_size` is the target's in the window's pixels, and `offset` its distance in cells from the
    central one. `contrast` is the highest standard deviation among the planes, which have a pixel
    for each cell. The online views write their maps, and the gradient view its filter's peak.

    Its arrays go to a later window, so copy any that is to outlive it.
    """

    def __init__(self, frame, box, Pair cells):
        cdef WindowBuffers buffers
        self.box, self.cells, self.box_size = box, cells, (CELL * cells[0], CELL * cells[1])
        self.region = compute_region(box, cells, SIZE, CENTER)
        buffers = self.buffers = free_buffers.pop() if free_buffers else WindowBuffers()
        self.contrast = extract_window(
            frame, self.region, buffers.pixels, buffers.bins, buffers.planes, buffers.spectrum)

    def __dealloc__(self):
        if self.buffers is not None and len(free_buffers) < MAX_FREE_BUFFERS:
            free_buffers.append(self.buffers)

    @property
    def pixels(self):
        return self.buffers.pixels.base

    @property
    def planes(self):
        return self.buffers.planes.base

    @property
    def maps(self):
        return self.buffers.maps.base

    cdef double get_displacement(self) noexcept:
        """Of the filter's peak from the center, in the window's pixels."""
        return hypot(self.filter_position[0] - CENTER, self.filter_position[1] - CENTER)

    cdef SearchWindow recenter(self, frame, box):
        """A window for a box of the same frame. If that has barely changed, this one, offset."""
        cdef CenteredBox new = unpack_box(box), old = unpack_box(self.box)
        cdef double dx = (new.x - old.x) / old.w * self.cells[0]
        cdef double dy = (new.y - old.y) / old.h * self.cells[1]
        if (max(abs(dx), abs(dy)) > MAX_OFFSET
                or max(abs(new.w / old.w - 1), abs(new.h / old.h - 1)) > MAX_SCALE_CHANGE):
            return SearchWindow(frame, box, self.cells)
        self.offset = dx, dy
        return self

    cdef bint is_unchanged(self, SearchWindow before) noexcept:
        """Whether the brightness around the box is that of an earlier window."""
        cdef int x, y, difference, total = 0
        cdef double deviation = measure_moments(
            &before.buffers.planes[0, BOX_START, BOX_START], BOX_CELLS, BOX_CELLS, CELLS)[1]
        for y in range(BOX_START, BOX_START + BOX_CELLS):
            for x in range(BOX_START, BOX_START + BOX_CELLS):
                difference = self.buffers.planes[0, y, x] - before.buffers.planes[0, y, x]
                total += difference * difference
        return total < (MAX_STILL_DIFFERENCE * deviation * BOX_CELLS) ** 2

    cpdef Pair get_target_center(self):
        """In the window's pixels."""
        return CENTER + CELL * self.offset[0], CENTER + CELL * self.offset[1]

    def move_box(self, box, double x, double y):
        """A box of the frame, centered on a pixel of the window."""
        cdef CenteredBox moved = unpack_box(box)
        moved.x, moved.y = self.map_to_frame(x, y)
        return pack_box(moved)

    cdef Pair map_to_frame(self, double x, double y) except *:
        cdef double left, top, width, height
        left, top, width, height = <tuple>self.region
        return left + x * width / SIZE, top + y * height / SIZE
