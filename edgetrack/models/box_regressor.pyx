"""A small network that compares a crop with the initial template, and corrects the box.

tools/train_network makes its weights; docs/tracker.md describes it.
"""

import threading
from pathlib import Path

import numpy as np

from edgetrack.kernels.layers import Sequential
from edgetrack.models.feature_maps import allocate_aligned, allocate_padded, copy_aligned, crop_border
from edgetrack.models.weights import load_convolution, load_output_layer
from edgetrack.models.winograd import add_winograd_convolution

from libc.math cimport exp, log
from libc.stdint cimport uint8_t

from edgetrack.kernels.colors cimport ALL_BINS
from edgetrack.kernels.inputs cimport write_crop_input
from edgetrack.kernels.patches cimport resample
from edgetrack.kernels.reductions cimport pool_votes

WEIGHTS_PATH = Path(__file__).with_name("box_regressor.npz")
CROP_SIZE = 64  # pixels; the box fills the central half, whatever its shape
CELLS, BOX_CELLS = CROP_SIZE // 4, np.s_[4:12, 4:12]
COLOR_FEATURE_COUNT = 4  # two likelihoods of this crop, the template's own, and the box
FEATURE_COUNT = 32  # for each cell of a crop
TOKEN_COUNT = 64  # the cells inside the template's box

# Each of 8x8 cells votes for the four edges relative to itself, in box sizes from the center.
_ROWS, _COLUMNS = (np.mgrid[:8, :8] * 8 + 0.5) / 32 - 1
_ANCHORS = np.zeros((8, 8, 8), np.float32)
_ANCHORS[..., :4] = np.dstack([_COLUMNS - 0.5, _ROWS - 0.5, _COLUMNS + 0.5, _ROWS + 0.5])
cdef const float[:, :, ::1] ANCHORS = _ANCHORS
cdef double LOG_ERROR_OFFSET = -3


cdef class BoxPrediction:
    """A new one is of a crop that does not show the template's object."""

    def __init__(self):
        self.errors, self.match_logit = [0.1, 0.1, 0.1, 0.1], -3


cdef class Template:
    """What the network retains of the initial crop."""


cdef class Network:
    cdef object layers, features, tokens, scratch
    cdef float[:, :, :] input, colors, votes
    cdef Template template  # that the buffers hold

    def __init__(self):
        backbone, head = (
            [load_convolution(WEIGHTS_PATH, f"{name}.layers.{index}") for index in range(count)]
            for name, count in (("backbone", 3), ("head", 4))
        )
        weights, bias = backbone[0]  # the input has an unused fourth channel
        backbone[0] = copy_aligned(np.pad(weights, ((0, 0), (0, 0), (0, 1), (0, 0)))), bias
        self.scratch = allocate_aligned(17 * (CELLS**2 // 4 + 1) * FEATURE_COUNT)
        self.layers, x = Sequential(), allocate_padded(CROP_SIZE, 4)
        self.input = crop_border(x)
        x = self.add_layer(backbone[1], self.add_layer(backbone[0], x, 2), 2)
        x = crop_border(self.add_layer(backbone[2], x, 1, False))
        # The head reads a crop's features, their similarity to each token, and the color features.
        joined = allocate_padded(CELLS, FEATURE_COUNT + TOKEN_COUNT + 2 * COLOR_FEATURE_COUNT)
        joined = joined[..., :-COLOR_FEATURE_COUNT]  # whole vectors for each cell
        self.features, matches, colors = np.split(
            crop_border(joined), [FEATURE_COUNT, -COLOR_FEATURE_COUNT], axis=2
        )
        colors[..., 3][BOX_CELLS] = 1
        self.colors = colors
        self.tokens = allocate_aligned(1, 1, FEATURE_COUNT, TOKEN_COUNT)
        self.layers.add_normalization(x, self.features)
        self.layers.add_convolution(
            self.features, self.tokens, allocate_aligned(TOKEN_COUNT), matches, relu=True
        )
        x = joined
        for layer, stride in zip(head, (1, 2, 1, 1), strict=True):
            x = self.add_layer(layer, x, stride)
        self.votes = crop_border(self.add_layer(load_output_layer(WEIGHTS_PATH), x, 1, False))

    def encode_template(self, crop):
        cdef Template template = Template()
        template.colors = np.empty((2, ALL_BINS), np.float32)
        write_crop_input(crop, template.colors, True, self.input, self.colors)
        self.layers.run()
        template.tokens = self.features[BOX_CELLS].reshape(TOKEN_COUNT, -1).T.copy()
        template.cells = self.colors.base[..., 0].copy()
        return template

    cpdef list run(self, const uint8_t[:, :, ::1] crop, Template template):
        """Four edges, three log errors and the match logit, each pooled over the cells' votes."""
        if template is not self.template:
            self.template = template
            self.tokens[0, 0], self.colors.base[..., 2] = template.tokens, template.cells
        write_crop_input(crop, template.colors, False, self.input, self.colors)
        self.layers.run()
        return pool_votes(self.votes, ANCHORS)

    cdef add_layer(self, layer, x, stride=1, relu=True):
        weights, bias = layer
        out = allocate_padded(len(crop_border(x)) // stride, len(bias))
        source = crop_border(x, len(weights) // 2)
        if len(weights) == 3 and stride == 1:
            add_winograd_convolution(self.layers, source, layer, crop_border(out), relu, self.scratch)
        else:
            self.layers.add_convolution(source, weights, bias, crop_border(out), stride, relu)
        return out


cdef object thread_state = threading.local()


cpdef Network get_network():
    """All the targets of a thread share its feature maps."""
    try:
        return thread_state.network
    except AttributeError:
        thread_state.network = Network()
        return thread_state.network


cdef class BoxRegressor:
    def __init__(self, frame, box):
        self.crop = np.empty((3, CROP_SIZE, CROP_SIZE), np.uint8)
        self.extract_crop(frame, box)
        self.template = get_network().encode_template(self.crop)
        self.bias = self.predict(frame, box, 0).corrections  # any correction of its own box is wrong

    cdef BoxPrediction predict(self, const uint8_t[:, :, :] frame, box, double bias_weight):
        cdef BoxPrediction prediction = BoxPrediction.__new__(BoxPrediction)
        cdef double left, top, right, bottom, width_error, height_error, shift_error
        cdef int i
        self.extract_crop(frame, box)
        (left, top, right, bottom, width_error, height_error, shift_error,
         prediction.match_logit) = get_network().run(self.crop, self.template)
        prediction.corrections = [(left + right) / 2, (top + bottom) / 2,
                                  log(max(right - left, 0.3)), log(max(bottom - top, 0.3))]
        prediction.errors = [shift_error, shift_error, width_error, height_error]
        for i in range(4):
            prediction.corrections[i] -= bias_weight * self.bias[i]
            prediction.errors[i] = exp(min(prediction.errors[i] + LOG_ERROR_OFFSET, 0))
        return prediction

    cdef extract_crop(self, const uint8_t[:, :, :] frame, box):
        cdef double x, y, w, h
        x, y, w, h = box
        resample(frame, (x - w / 2, y - h / 2, 2 * w, 2 * h), self.crop)
