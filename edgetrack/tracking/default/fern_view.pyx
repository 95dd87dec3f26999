"""Ferns that compare cells of the Y, U and V planes. The detector scans with the same ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgetrack.kernels.ferns import compute_fern_codes_at
from edgetrack.models.ferns import FernEnsemble, quantize_int8, select_uncorrelated_tests

from libc.stdint cimport int32_t, uint8_t

from edgetrack.kernels.ferns cimport compute_fern_scores
from edgetrack.kernels.patches cimport sample_cells

from .window cimport CELLS, FERN_MAP, CenteredBox, SearchWindow, pack_box, unpack_box

cdef enum:
    FERN_COUNT = 20
    FERN_DEPTH = 8
    QUANTIZATION_STEPS = 16  # per unit of log-odds
    FULL_SCORE_LOGIT = 3  # the log-odds that give a score of 1
    HARD_NEGATIVE_COUNT = 12
    RANDOM_NEGATIVE_COUNT = 20
    NEGATIVE_COUNT = HARD_NEGATIVE_COUNT + RANDOM_NEGATIVE_COUNT

UNSCORED = -8  # log-odds where a test is out of bounds
DECAY = 0.97  # the fraction of the counts that each update retains


cdef class FernView:
    def __init__(self, SearchWindow window not None, rng):
        self.cells, self.rng = window.cells, rng
        dx, dy = round(window.cells[0] / 2), round(window.cells[1] / 2)
        self.radius, self.ensemble = (dx, dy), FernEnsemble(FERN_COUNT, FERN_DEPTH)
        self.tables = np.zeros((FERN_COUNT, 1 << FERN_DEPTH), np.int8)
        tests = rng.integers(0, (1, 2 * dy + 1, 2 * dx + 1), (2 * FERN_COUNT * FERN_DEPTH, 2, 3))
        tests[..., 0] = rng.choice(3, (len(tests), 1), p=(0.7, 0.15, 0.15))
        shifted = sliding_window_view(window.planes, (CELLS - 2 * dy, CELLS - 2 * dx), (1, 2))
        operands = shifted[tuple(np.moveaxis(tests, 2, 0))].reshape(len(tests), 2, -1)
        outcomes = operands[:, 0] > operands[:, 1]
        selected = select_uncorrelated_tests(outcomes, FERN_COUNT, FERN_DEPTH)
        self.tests = tests[selected].astype(np.int32)
        self.offsets = np.empty((FERN_COUNT, FERN_DEPTH, 2), np.int32)

    cdef score(self, SearchWindow window):
        cdef float[:, ::1] scores = window.buffers.maps[FERN_MAP]
        cdef int x, y
        scores[...] = 0
        self.write_logits(window.buffers.planes, 1.0 / FULL_SCORE_LOGIT, scores)
        for y in range(CELLS):
            for x in range(CELLS):
                scores[y, x] = max(scores[y, x], 0)

    def compute_logits(self, const uint8_t[:, :, ::1] planes):
        """The ferns' mean log-odds, for a target centered on each cell."""
        logits = np.empty((planes.shape[1], planes.shape[2]), np.float32)
        logits.fill(UNSCORED)
        self.write_logits(planes, 1, logits)
        return logits

    cdef update(self, SearchWindow window):
        """Train on the window's background, around the position that the other views gave."""
        column, row = [CELLS // 2 + round(offset) for offset in <object>window.offset]
        self.add_negatives(window.planes, (column, row), 0.7)

    cdef add_positives(self, const uint8_t[:, :, :] frame, box, Py_ssize_t count):
        """Train on `count` copies of the box, jittered by the detector's quantization error."""
        cdef int index, columns = 2 * self.radius[0] + 1, rows = 2 * self.radius[1] + 1
        cdef uint8_t[:, :, :, ::1] copies = np.empty((count, 3, rows, columns), np.uint8)
        cdef CenteredBox region, target = unpack_box(box)
        cdef double shift_x, shift_y, scale, aspect
        cdef double dx = target.w / self.cells[0], dy = target.h / self.cells[1]
        jitters = self.rng.uniform(-1, 1, (count, 4)).tolist()
        for index, (shift_x, shift_y, scale, aspect) in enumerate(jitters):
            region.x, region.y = target.x + 0.55 * shift_x * dx, target.y + 0.55 * shift_y * dy
            region.w = columns * dx * 1.2**scale * 1.05**aspect
            region.h = rows * dy * 1.2**scale / 1.05**aspect
            sample_cells(frame, pack_box(region), copies[index])
        self.count_codes(copies.base, np.arange(count) * (3 * rows * columns), True)

    def add_negatives(self, planes, target, margin):
        """Train on the highest-scoring and some random windows beyond `margin` of `target`."""
        cdef Py_ssize_t[::1] corners = np.empty(planes.size + NEGATIVE_COUNT, np.intp)
        cdef Py_ssize_t[::1] cells = corners[NEGATIVE_COUNT:]
        cdef float top_logits[HARD_NEGATIVE_COUNT]
        cdef Py_ssize_t cell, rank, count = 0
        cdef Py_ssize_t center = self.radius[1] * planes.shape[2] + self.radius[0]
        logits = self.compute_logits(planes)
        logits[self.get_neighborhood(*target, margin)] = UNSCORED
        cdef float[::1] flat_logits = logits.ravel()
        cdef float unscored = UNSCORED
        for cell in range(flat_logits.shape[0]):
            if flat_logits[cell] > unscored:
                cells[count], rank = cell - center, min(count, HARD_NEGATIVE_COUNT)
                count += 1
                while rank and flat_logits[cell] > top_logits[rank - 1]:  # an insertion sort
                    if rank < HARD_NEGATIVE_COUNT:
                        top_logits[rank], corners[rank] = top_logits[rank - 1], corners[rank - 1]
                    rank -= 1
                if rank < HARD_NEGATIVE_COUNT:
                    top_logits[rank], corners[rank] = flat_logits[cell], cell - center
        if count > HARD_NEGATIVE_COUNT:
            for rank, fraction in enumerate(self.rng.random(RANDOM_NEGATIVE_COUNT).tolist()):
                corners[HARD_NEGATIVE_COUNT + rank] = cells[<Py_ssize_t>(count * <double>fraction)]
            self.count_codes(planes, corners[:NEGATIVE_COUNT], False)
        self.ensemble.decay_counts(DECAY)
        self.tables = quantize_int8(self.ensemble.compute_log_odds(prior=0.3), QUANTIZATION_STEPS)

    def get_neighborhood(self, int column, int row, double fraction=1.0):
        """The cells within a fraction of the target's half size from one cell."""
        cdef int dx = <int>(fraction * self.radius[0]), dy = <int>(fraction * self.radius[1])
        return (slice(max(row - dy, 0), max(row + dy + 1, 0)),
                slice(max(column - dx, 0), max(column + dx + 1, 0)))

    cdef write_logits(self, const uint8_t[:, :, ::1] planes, double gain, float[:, ::1] out):
        """Write gain times the mean log-odds, only at cells where all tests are in bounds."""
        cdef int dx = self.radius[0], dy = self.radius[1]
        self.set_offsets(planes.shape[1], planes.shape[2])
        compute_fern_scores(planes, self.offsets, self.tables,
                            gain / (QUANTIZATION_STEPS * FERN_COUNT),
                            out[dy:out.shape[0] - dy, dx:out.shape[1] - dx])

    cdef count_codes(self, planes, corners, bint is_positive):
        codes = np.empty((FERN_COUNT, len(corners)), np.uint16)
        self.set_offsets(planes.shape[planes.ndim - 2], planes.shape[planes.ndim - 1])
        compute_fern_codes_at(planes.ravel(), self.offsets, corners, codes)
        self.ensemble.add_samples(codes, is_positive)

    cdef void set_offsets(self, int rows, int columns) noexcept:
        """Convert the tests to offsets in flattened planes of `rows` by `columns`."""
        cdef const int32_t* cell = &self.tests[0, 0, 0, 0]
        cdef int32_t* offsets = &self.offsets[0, 0, 0]
        cdef int i
        for i in range(2 * FERN_COUNT * FERN_DEPTH):
            offsets[i] = (cell[3 * i] * rows + cell[3 * i + 1]) * columns + cell[3 * i + 2]
