"""The layers of a small convolutional network. Arrays are (rows, columns, channels)."""

from libc.math cimport sqrtf

from .vector cimport (
    HAS_LANE_MULTIPLY, LANES, add_lane_product, floats, inlined, positive_part, prefetch, splat,
    sum_lanes, vectorized,
)

cdef enum:
    MAX_LAYER_COUNT = 96
    MAX_PIXELS = 8  # of the block of outputs that stays in registers
    MAX_VECTORS = 6
    MAX_BLOCK_FLOATS = 96  # of a dense layer
    LINE_FLOATS = 16  # in a cache line

cdef enum Kind:
    DENSE, DEPTHWISE, NORMALIZATION, WINOGRAD_INPUT, WINOGRAD_OUTPUT


cdef struct Tensor:  # strides count floats
    float* data
    Py_ssize_t row, pixel


cdef struct Prefetcher:  # spreads the cache misses of an array over many calls
    const float* position
    const float* end
    Py_ssize_t lines_per_call


cdef struct Layer:
    Kind kind
    Tensor source, out, residual
    const float* weights
    const float* bias
    Prefetcher prefetcher  # of the next dense layer's weights, which a new frame has evicted
    Py_ssize_t rows, columns, channels, size, inputs, stride
    bint relu


cdef inline inlined prefetch_lines(Prefetcher* prefetcher) noexcept nogil:
    if prefetcher.position < prefetcher.end:
        for _ in range(prefetcher.lines_per_call):
            prefetch(prefetcher.position)
            prefetcher.position += LINE_FLOATS


cdef inline inlined store(const Layer* layer, floats* sums, Py_ssize_t y, Py_ssize_t x,
                          Py_ssize_t channel, int pixels, int vectors) noexcept nogil:
    """Activate a block of sums, add the residual, and write it."""
    cdef Tensor out = layer.out, residual = layer.residual
    cdef int p, v
    if layer.relu:
        for p in range(pixels):
            for v in range(vectors):
                sums[p * vectors + v] = positive_part(sums[p * vectors + v])
    if residual.data:
        residual.data += y * residual.row + x * residual.pixel + channel
        for p in range(pixels):
            for v in range(vectors):
                sums[p * vectors + v] += (<floats*>residual.data)[v]
            residual.data += residual.pixel
    out.data += y * out.row + x * out.pixel + channel
    for p in range(pixels):
        for v in range(vectors):
            (<floats*>out.data)[v] = sums[p * vectors + v]
        out.data += out.pixel


cdef inline inlined convolve_block(const Layer* layer, Py_ssize_t y, Py_ssize_t x,
                                   Py_ssize_t channel, int pixels, int vectors) noexcept nogil:
    cdef floats sums[MAX_PIXELS * MAX_VECTORS]
    cdef floats values[MAX_PIXELS]
    cdef floats factors[MAX_VECTORS]
    cdef const float* weights = layer.weights + channel
    cdef const float* source = (
        layer.source.data + layer.stride * (y * layer.source.row + x * layer.source.pixel))
    cdef Py_ssize_t row, i, step = layer.stride * layer.source.pixel
    cdef Py_ssize_t length = layer.size * layer.inputs
    cdef Py_ssize_t vector_count = length // LANES if HAS_LANE_MULTIPLY else 0
    cdef int p, v, lane
    for p in range(pixels):
        for v in range(vectors):
            sums[p * vectors + v] = (<const floats*>(layer.bias + channel))[v]
    for row in range(layer.size):
        for i in range(vector_count):
            for p in range(pixels):
                values[p] = (<const floats*>(source + p * step))[i]
            for lane in range(LANES):
                for v in range(vectors):
                    factors[v] = (<const floats*>weights)[v]
                for v in range(vectors):
                    for p in range(pixels):
                        sums[p * vectors + v] = add_lane_product(
                            sums[p * vectors + v], factors[v], values[p], lane)
                weights += layer.channels
        for i in range(vector_count * LANES, length):
            for p in range(pixels):
                for v in range(vectors):
                    sums[p * vectors + v] += source[p * step + i] * (<const floats*>weights)[v]
            weights += layer.channels
        source += layer.source.row
    store(layer, sums, y, x, channel, pixels, vectors)


cdef inline inlined convolve_row(const Layer* layer, Py_ssize_t y, Py_ssize_t channel, int channels,
                                 Prefetcher* prefetcher) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < layer.columns:
        prefetch_lines(prefetcher)
        # Two AVX2 vectors need 6 pixels to hide the latency of a multiply-add.
        if channels == 16 and LANES == 8 and layer.columns - x not in (4, 8):
            convolve_block(layer, y, x, channel, 6, 2)
            x += 6
        else:
            convolve_block(layer, y, x, channel, 4, channels // LANES)
            x += 4


cdef vectorized convolve_dense(const Layer* layer) noexcept nogil:
    # A band of rows shares each group of weights while both are in the first-level cache.
    cdef Py_ssize_t channel, channels, y, top = 0, band = max(32 // layer.columns, 1)
    cdef Prefetcher prefetcher = layer.prefetcher
    while top < layer.rows:
        channel = 0
        while channel < layer.channels:
            # The sums fill 12 of AVX2's 16 registers, or 16 of NEON's 32.
            channels = layer.channels - channel
            channels = min(channels, 24 if LANES == 8 and channels != 32 else 16)
            for y in range(top, min(top + band, layer.rows)):
                if channels == 24 and LANES == 8:
                    convolve_row(layer, y, channel, 24, &prefetcher)
                elif channels == 16:
                    convolve_row(layer, y, channel, 16, &prefetcher)
                else:
                    convolve_row(layer, y, channel, 8, &prefetcher)
            channel += channels
        top += band


cdef inline inlined convolve_channels(const Layer* layer, int pixels, int size,
                                      int stride) noexcept nogil:
    cdef floats sums[MAX_PIXELS]
    cdef floats weights[5]
    cdef floats value
    cdef const float* source
    cdef Py_ssize_t y, block, vector, channel, row
    cdef int p, tap, i
    for y in range(layer.rows):
        for block in range(layer.columns // pixels):
            for vector in range(layer.channels // LANES):
                channel = vector * LANES
                source = layer.source.data + channel + stride * (
                    y * layer.source.row + block * pixels * layer.source.pixel)
                for p in range(pixels):
                    sums[p] = (<const floats*>layer.bias)[vector]
                for row in range(size):
                    for tap in range(size):
                        weights[tap] = (
                            <const floats*>(layer.weights + (row * size + tap) * layer.channels))[vector]
                    for i in range((pixels - 1) * stride + size):
                        value = (<const floats*>(source + i * layer.source.pixel))[0]
                        for tap in range(size):
                            if 0 <= i - tap < pixels * stride and (i - tap) % stride == 0:
                                sums[(i - tap) // stride] += value * weights[tap]
                    source += layer.source.row
                store(layer, sums, y, block * pixels, channel, pixels, 1)


cdef vectorized convolve_depthwise(const Layer* layer) noexcept nogil:
    if layer.size == 1:
        convolve_channels(layer, 4, 1, 1)
    elif layer.stride == 2:
        convolve_channels(layer, 4, 3, 2)
    elif layer.size == 3:
        convolve_channels(layer, 4, 3, 1)
    elif layer.columns % 8:
        convolve_channels(layer, 4, 5, 1)
    else:
        convolve_channels(layer, 8, 5, 1)


cdef vectorized normalize_l2(const Layer* layer) noexcept nogil:
    cdef const floats* source
    cdef floats* out
    cdef floats squares
    cdef float gain
    cdef Py_ssize_t y, x, v
    for y in range(layer.rows):
        for x in range(layer.columns):
            source = <floats*>(layer.source.data + y * layer.source.row + x * layer.source.pixel)
            out = <floats*>(layer.out.data + y * layer.out.row + x * layer.out.pixel)
            squares = splat(1e-12)
            for v in range(layer.channels // LANES):
                squares += source[v] * source[v]
            gain = <float>1 / sqrtf(sum_lanes(squares))
            for v in range(layer.channels // LANES):
                out[v] = source[v] * gain


cdef vectorized transform_input(const Layer* layer) noexcept nogil:
    """From each tile's 4x4 pixels of `source`, to that tile's column of the 16 rows of `out`."""
    cdef floats down[4][4]
    cdef floats d[4]
    cdef const float* source
    cdef float* out
    cdef Tensor pixels = layer.source, terms = layer.out
    cdef Py_ssize_t y, x, v, rows = layer.rows // 2, columns = layer.columns // 2
    cdef int i, j
    for y in range(rows):
        for x in range(columns):
            for v in range(layer.inputs // LANES):
                source = pixels.data + 2 * (y * pixels.row + x * pixels.pixel) + v * LANES
                out = terms.data + (y * columns + x) * terms.pixel + v * LANES
                for j in range(4):
                    for i in range(4):
                        d[i] = (<const floats*>(source + i * pixels.row + j * pixels.pixel))[0]
                    down[0][j], down[1][j] = d[0] - d[2], d[1] + d[2]
                    down[2][j], down[3][j] = d[2] - d[1], d[1] - d[3]
                for i in range(4):
                    d[0], d[1] = down[i][0] - down[i][2], down[i][1] + down[i][2]
                    d[2], d[3] = down[i][2] - down[i][1], down[i][1] - down[i][3]
                    for j in range(4):
                        (<floats*>out)[0] = d[j]
                        out += terms.row


cdef vectorized transform_output(const Layer* layer) noexcept nogil:
    """From each tile's column of the 16 rows of `source`, to that tile's 2x2 pixels of `out`."""
    cdef floats sums[2][2]
    cdef floats across[4][2]
    cdef floats m[4]
    cdef const float* source
    cdef Tensor terms = layer.source
    cdef Py_ssize_t y, x, v, rows = layer.rows // 2, columns = layer.columns // 2
    cdef int i, j
    for y in range(rows):
        for x in range(columns):
            for v in range(layer.channels // LANES):
                source = terms.data + (y * columns + x) * terms.pixel + v * LANES
                for i in range(4):
                    for j in range(4):
                        m[j] = (<const floats*>source)[0]
                        source += terms.row
                    across[i][0], across[i][1] = m[0] + m[1] + m[2], m[1] - m[2] - m[3]
                for j in range(2):
                    m[1] = across[1][j] + (<const floats*>layer.bias)[v]
                    sums[0][j] = across[0][j] + m[1] + across[2][j]
                    sums[1][j] = m[1] - across[2][j] - across[3][j]
                for i in range(2):
                    store(layer, sums[i], 2 * y + i, 2 * x, v * LANES, 2, 1)


cdef Tensor describe_tensor(float[:, :, :] array) except *:
    if array.strides[2] != 4:
        raise ValueError(f"channels must be contiguous, not {array.strides[2]} bytes apart")
    return Tensor(&array[0, 0, 0], array.strides[0] // 4, array.strides[1] // 4)


cdef validate_terms(float[:, :, :] terms, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t channels):
    if (min(rows, columns) < 2 or rows % 2 or columns % 2
            or (terms.shape[0], 4 * terms.shape[1], terms.shape[2]) != (16, rows * columns, channels)):
        raise ValueError(f"terms must be (16, tiles, {channels}), for tiles of 2x2 pixels that cover "
                         f"{rows}x{columns}")


cdef Prefetcher create_prefetcher(const Layer* layer, const Layer* next_layer) noexcept:
    """Fetches the weights of `next_layer` in one call for each block of `layer`."""
    cdef Py_ssize_t count = next_layer.size * next_layer.size * next_layer.inputs * next_layer.channels
    cdef Py_ssize_t block_count = max(layer.rows * layer.columns * layer.channels // MAX_BLOCK_FLOATS, 1)
    return Prefetcher(next_layer.weights, next_layer.weights + count,
                      count // (LINE_FLOATS * block_count) + 1)


cdef class Sequential:
    """Layers bound to the caller's arrays. They are validated once, and run in one call."""

    cdef Layer layers[MAX_LAYER_COUNT]
    cdef Py_ssize_t count
    cdef Layer* last_dense
    cdef list arrays  # keeps the layers' memory alive

    def __cinit__(self):
        self.arrays = []

    def add_convolution(self, float[:, :, :] source, const float[:, :, :, ::1] weights,
                        const float[::1] bias, float[:, :, :] out, Py_ssize_t stride=1,
                        bint relu=False, float[:, :, :] residual=None):
        """An unpadded convolution. `residual` is added after the activation.

        `weights` is (size, size, inputs, outputs), or (size, size, 1, channels) for a depthwise
        convolution. `out` has a multiple of 4 columns and of 8 channels.
        """
        cdef Py_ssize_t axis, size = weights.shape[0]
        cdef bint is_depthwise = weights.shape[2] == 1
        cdef Layer layer = self.describe_layer(DEPTHWISE if is_depthwise else DENSE, source, out)
        for axis in range(2):
            if stride < 1 or (out.shape[axis] - 1) * stride + size > source.shape[axis]:
                raise ValueError(f"source is too small for out at size={size}, stride={stride}")
        if (weights.shape[1] != size or weights.shape[3] != layer.channels
                or bias.shape[0] != layer.channels
                or weights.shape[3 if is_depthwise else 2] != source.shape[2]):
            raise ValueError(f"weights and bias must map {source.shape[2]} channels to "
                             f"{layer.channels} with a square kernel")
        if is_depthwise and (size, stride) not in ((1, 1), (3, 1), (3, 2), (5, 1)):
            raise ValueError(f"there is no depthwise kernel for size={size}, stride={stride}")
        if not is_depthwise and size > 1 and layer.source.pixel != source.shape[2]:
            raise ValueError("the pixels of a row of source must be contiguous")
        if residual is not None:
            if any([residual.shape[axis] != out.shape[axis] for axis in range(3)]):
                raise ValueError("residual must have the shape of out")
            layer.residual = describe_tensor(residual)
        layer.weights, layer.bias = &weights[0, 0, 0, 0], &bias[0]
        layer.size, layer.inputs, layer.stride, layer.relu = size, source.shape[2], stride, relu
        self.append_layer(layer, (source, weights, bias, out, residual))
        if not is_depthwise:
            if self.last_dense:
                self.last_dense.prefetcher = create_prefetcher(self.last_dense, &layer)
            self.last_dense = &self.layers[self.count - 1]

    def add_winograd_transform(self, float[:, :, :] source, float[:, :, :] terms):
        """The first step of a 3x3 convolution by Winograd's F(2x2, 3x3) (Lavin and Gray).

        `terms` is (16, tiles, channels), with a tile for each 2x2 pixels of the output.
        """
        cdef Layer layer = self.describe_layer(WINOGRAD_INPUT, source, terms)
        layer.rows, layer.columns = source.shape[0] - 2, source.shape[1] - 2
        layer.inputs = source.shape[2]
        validate_terms(terms, layer.rows, layer.columns, layer.inputs)
        self.append_layer(layer, (source, terms))

    def add_inverse_winograd_transform(self, float[:, :, :] terms, const float[::1] bias,
                                       float[:, :, :] out, bint relu):
        """The last step, after each row of `terms` has gone through its own 1x1 convolution."""
        cdef Layer layer = self.describe_layer(WINOGRAD_OUTPUT, terms, out)
        validate_terms(terms, layer.rows, layer.columns, layer.channels)
        if bias.shape[0] != layer.channels:
            raise ValueError(f"bias needs {layer.channels} channels, not {bias.shape[0]}")
        layer.bias, layer.relu = &bias[0], relu
        self.append_layer(layer, (terms, bias, out))

    def add_normalization(self, float[:, :, :] source, float[:, :, :] out):
        """Scale each pixel's channels to length 1."""
        if any([source.shape[axis] != out.shape[axis] for axis in range(3)]):
            raise ValueError("source must have the shape of out")
        self.append_layer(self.describe_layer(NORMALIZATION, source, out), (source, out))

    def run(self):
        cdef Py_ssize_t index
        with nogil:
            for index in range(self.count):
                if self.layers[index].kind == DENSE:
                    convolve_dense(&self.layers[index])
                elif self.layers[index].kind == DEPTHWISE:
                    convolve_depthwise(&self.layers[index])
                elif self.layers[index].kind == WINOGRAD_INPUT:
                    transform_input(&self.layers[index])
                elif self.layers[index].kind == WINOGRAD_OUTPUT:
                    transform_output(&self.layers[index])
                else:
                    normalize_l2(&self.layers[index])

    cdef Layer describe_layer(self, Kind kind, float[:, :, :] source, float[:, :, :] out) except *:
        cdef Layer layer
        if not out.shape[1] or out.shape[1] % 4 or out.shape[2] % 8:
            raise ValueError(f"out needs columns in fours and channels in eights, "
                             f"not {out.shape[1]} and {out.shape[2]}")
        layer.kind, layer.source, layer.out = kind, describe_tensor(source), describe_tensor(out)
        layer.rows, layer.columns, layer.channels = out.shape[0], out.shape[1], out.shape[2]
        layer.residual.data, layer.prefetcher = NULL, Prefetcher(NULL, NULL, 0)
        return layer

    cdef append_layer(self, Layer layer, tuple arrays):
        if self.count == MAX_LAYER_COUNT:
            raise ValueError(f"a network has at most {MAX_LAYER_COUNT} layers")
        self.arrays.append(arrays)
        self.layers[self.count] = layer
        self.count += 1
