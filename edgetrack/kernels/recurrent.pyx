"""One step of a gated recurrent unit. Each matrix is (inputs + 1, outputs), with the bias last."""

from libc.math cimport expf

cdef enum:
    MAX_SIZE = 128


cdef inline float sigmoid(float logit) noexcept:
    return 1 / (1 + expf(-logit))


cdef int apply_linear(str name, const float[:, ::1] matrix, const float* x, Py_ssize_t size,
                      float* out) except -1:
    cdef Py_ssize_t i, j
    if matrix.shape[0] != size + 1 or matrix.shape[1] > MAX_SIZE:
        raise ValueError(f"{name} must have {size + 1} rows and at most {MAX_SIZE} columns, "
                         f"not shape {(<object>matrix).shape}")
    for j in range(matrix.shape[1]):
        out[j] = matrix[size, j]
    for i in range(size):
        for j in range(matrix.shape[1]):
            out[j] += x[i] * matrix[i, j]
    return 0


cpdef step_gru(features, state, const float[:, ::1] embedding, const float[:, ::1] gates,
               const float[:, ::1] recurrent, const float[:, ::1] output):
    """Returns the next state, and the sigmoids of the output layer, as lists.

    The features pass through `embedding` and a tanh. The gates are in PyTorch's order.
    """
    cdef float x[MAX_SIZE]
    cdef float hidden[MAX_SIZE]
    cdef float a[MAX_SIZE]
    cdef float b[MAX_SIZE]
    cdef float candidate
    cdef Py_ssize_t i, size = len(state), count = len(features)
    if count > MAX_SIZE:
        raise ValueError(f"features must have at most {MAX_SIZE} values, not {count}")
    if 3 * size > MAX_SIZE:
        raise ValueError(f"state must have at most {MAX_SIZE // 3} values, not {size}")
    if not gates.shape[1] == recurrent.shape[1] == 3 * size:
        raise ValueError(f"gates and recurrent must have {3 * size} columns for a state of {size}, "
                         f"not {gates.shape[1]} and {recurrent.shape[1]}")
    for i in range(count):
        x[i] = features[i]
    apply_linear("embedding", embedding, x, count, hidden)
    for i in range(embedding.shape[1]):
        hidden[i] = 2 * sigmoid(2 * hidden[i]) - 1
    apply_linear("gates", gates, hidden, embedding.shape[1], a)
    for i in range(size):
        x[i] = state[i]
    apply_linear("recurrent", recurrent, x, size, b)
    for i in range(size):
        candidate = 2 * sigmoid(2 * (a[2 * size + i] + sigmoid(a[i] + b[i]) * b[2 * size + i])) - 1
        x[i] = candidate + sigmoid(a[size + i] + b[size + i]) * (x[i] - candidate)
    apply_linear("output", output, x, size, a)
    return [x[i] for i in range(size)], [sigmoid(a[i]) for i in range(output.shape[1])]
