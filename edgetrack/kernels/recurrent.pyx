"""One step of a gated recurrent unit. Each matrix is (inputs + 1, outputs), with the bias last."""

from libc.math cimport expf

cdef enum:
    MAX_SIZE = 128


cdef inline float sigmoid(float logit) noexcept:
    return 1 / (1 + expf(-logit))


cdef int apply_linear(const float* x, Py_ssize_t size, const float[:, ::1] matrix,
                      float* out) except -1:
    cdef Py_ssize_t i, j
    if matrix.shape[0] != size + 1 or matrix.shape[1] > MAX_SIZE:
        raise ValueError(f"a matrix needs {size + 1} rows and at most {MAX_SIZE} columns, "
                         f"not {matrix.shape[0]} and {matrix.shape[1]}")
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
    cdef float proposed
    cdef Py_ssize_t i, size = len(state), count = len(features)
    if max(count, 3 * size) > MAX_SIZE or not gates.shape[1] == recurrent.shape[1] == 3 * size:
        raise ValueError(f"cannot take {count} features and a state of {size} with these gates")
    for i in range(count):
        x[i] = features[i]
    apply_linear(x, count, embedding, hidden)
    for i in range(embedding.shape[1]):
        hidden[i] = 2 * sigmoid(2 * hidden[i]) - 1
    apply_linear(hidden, embedding.shape[1], gates, a)
    for i in range(size):
        x[i] = state[i]
    apply_linear(x, size, recurrent, b)
    for i in range(size):
        proposed = 2 * sigmoid(2 * (a[2 * size + i] + sigmoid(a[i] + b[i]) * b[2 * size + i])) - 1
        x[i] = proposed + sigmoid(a[size + i] + b[size + i]) * (x[i] - proposed)
    apply_linear(x, size, output, a)
    return [x[i] for i in range(size)], [sigmoid(a[i]) for i in range(output.shape[1])]
