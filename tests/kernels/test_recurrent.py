import numpy as np
import pytest

from edgetrack.kernels.recurrent import step_gru

SHAPES = (8, 5), (6, 12), (5, 12), (5, 2)


def apply_linear(x, matrix):
    return x @ matrix[:-1] + matrix[-1]


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


@pytest.mark.parametrize("seed", range(6))
def test_step_gru_matches_equations(seed):
    rng = np.random.default_rng(seed)
    matrices = [rng.standard_normal(shape, np.float32) for shape in SHAPES]
    embedding, gates, recurrent, output = matrices
    features, state = rng.normal(0, 4.0**seed, 7), rng.uniform(-1, 1, 4)
    a = apply_linear(np.tanh(apply_linear(features, embedding)), gates).reshape(3, -1)
    b = apply_linear(state, recurrent).reshape(3, -1)
    reset, update = sigmoid(a[:2] + b[:2])
    expected = (1 - update) * np.tanh(a[2] + reset * b[2]) + update * state

    next_state, probabilities = step_gru(features.tolist(), state.tolist(), *matrices)
    np.testing.assert_allclose(next_state, expected, atol=1e-4)
    np.testing.assert_allclose(probabilities, sigmoid(apply_linear(expected, output)), atol=1e-4)


@pytest.mark.parametrize(
    ("feature_count", "state_size", "message"),
    [
        (6, 4, r"embedding must have 7 rows .* \(8, 5\)"),
        (7, 3, "9 columns for a state of 3, not 12"),
        (500, 4, "features .* not 500"),
    ],
)
def test_step_gru_rejects_wrong_sizes(feature_count, state_size, message):
    matrices = [np.zeros(shape, np.float32) for shape in SHAPES]
    with pytest.raises(ValueError, match=message):
        step_gru([0] * feature_count, [0] * state_size, *matrices)
