import numpy as np
import pytest

from edgetrack.kernels.svm import solve_smo
from edgetrack.models.svm import LinearSvm

EXACT_FIT_OPTIONS = {"tolerance": 1e-5, "max_step_count": 1_000_000}


def generate_overlapping_classes(rng, count):
    positive = np.arange(count) % 5 == 0
    return np.float32(rng.normal(size=(count, 6)) + 0.7 * positive[:, None] + 1), positive


def assert_matches_scikit_learn(svm, samples, positive, penalty):
    sklearn_svm = pytest.importorskip("sklearn.svm")
    oracle = sklearn_svm.SVC(kernel="linear", C=penalty, class_weight="balanced", tol=1e-6)
    oracle.fit(samples, positive)
    assert svm.weights == pytest.approx(oracle.coef_[0], abs=2e-3)
    assert svm.bias == pytest.approx(oracle.intercept_[0], abs=1e-2)


@pytest.mark.parametrize("penalty", [0.03, 1, 10])
def test_fit_after_adding_and_removing_samples_matches_scikit_learn(penalty):
    rng = np.random.default_rng(0)
    svm, batches = LinearSvm(6, penalty), []
    for count in 60, 23, 41, 9, 35:
        samples, positive = generate_overlapping_classes(rng, count)
        batches.append((svm.add_samples(samples, positive), samples, positive))
        if len(batches) > 2:
            svm.remove_samples(batches.pop(0)[0])
        svm.fit(**EXACT_FIT_OPTIONS)
        _, samples, positive = map(np.concatenate, zip(*batches, strict=True))
        assert_matches_scikit_learn(svm, samples, positive, penalty)


def test_fit_warm_starts_from_previous_solution():
    samples, positive = generate_overlapping_classes(np.random.default_rng(1), 80)
    svm = LinearSvm(6, 1)
    svm.add_samples(samples, positive)
    svm.fit(1e-5, max_step_count=5)
    with pytest.raises(AssertionError):
        assert_matches_scikit_learn(svm, samples, positive, 1)
    for _ in range(500):
        svm.fit(1e-5, max_step_count=5)
    assert_matches_scikit_learn(svm, samples, positive, 1)


def test_fit_of_identical_classes_gives_zero_weights():
    svm = LinearSvm(3, 10)
    svm.add_samples(np.ones((7, 3), np.float32), np.arange(7) < 2)
    svm.fit()
    assert svm.weights == pytest.approx(0, abs=1e-4) and abs(svm.bias) <= 1


def test_fit_rejects_single_class():
    svm = LinearSvm(3, 1)
    svm.add_samples(np.ones((2, 3), np.float32), np.ones(2, bool))
    with pytest.raises(ValueError, match="not 2 positive and 0 negative"):
        svm.fit()


def test_solve_smo_rejects_wrong_gram_shape():
    with pytest.raises(ValueError, match=r"gram must have shape \(3, 3\), not \(2, 2\)"):
        solve_smo(np.zeros((2, 2), np.float32), *np.zeros((4, 3)), 0.1, 1)
