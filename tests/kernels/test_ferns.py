import numpy as np
import pytest

from edgetrack.kernels.ferns import (
    compute_fern_codes,
    compute_fern_codes_at,
    compute_fern_scores,
    count_codes,
    look_up_codes,
)

MAX_OFFSET = 40


def generate_case(depth, window_count):
    rng = np.random.default_rng([depth, window_count])
    pixels = rng.choice(np.uint8([0, 127, 128, 255]), size=window_count + MAX_OFFSET)
    pixels.flags.writeable = False
    tests = rng.integers(0, MAX_OFFSET + 1, size=(4, depth, 2), dtype=np.int32)
    codes = [
        [
            int("".join("01"[int(pixels[i + a] > pixels[i + b])] for a, b in fern), 2)
            for i in range(window_count)
        ]
        for fern in tests.tolist()
    ]
    return pixels, tests, np.uint16(codes)


@pytest.mark.parametrize("window_count", [1, 33, 512, 1100])
@pytest.mark.parametrize("depth", [1, 8, 9, 16])
def test_compute_fern_codes_matches_definition(depth, window_count):
    pixels, tests, expected = generate_case(depth, window_count)
    codes = np.zeros((4, window_count + 2), np.uint16)

    compute_fern_codes(pixels, tests, codes[:, 1:-1])

    assert np.array_equal(codes[:, 1:-1], expected)
    assert not codes[:, [0, -1]].any()


@pytest.mark.parametrize("depth", [1, 9, 16])
def test_compute_fern_codes_at_matches_definition(depth):
    pixels, tests, expected = generate_case(depth, 70)
    starts, codes = np.intp([69, 0, 5, 5]), np.empty((4, 4), np.uint16)
    compute_fern_codes_at(pixels, tests, starts, codes)
    assert np.array_equal(codes, expected[:, starts])


@pytest.mark.parametrize(
    ("start", "message"), [(-1, r"starts\[0\] .* not -1"), (70 + MAX_OFFSET, "in 110 pixels")]
)
def test_compute_fern_codes_at_rejects_out_of_bounds_start(start, message):
    pixels, tests, _ = generate_case(9, 70)
    with pytest.raises(ValueError, match=message):
        compute_fern_codes_at(pixels, tests, np.intp([start]), np.empty((4, 1), np.uint16))


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 33), (30, 40), (26, 7)])
def test_compute_fern_scores_matches_definition(rows, columns):
    pixels, tests, codes = generate_case(8, rows * MAX_OFFSET)
    tables = np.random.default_rng(0).integers(-128, 128, (4, 256), dtype=np.int8)
    scores = np.zeros((rows, MAX_OFFSET + 1), np.float32)

    compute_fern_scores(pixels.reshape(1, -1, MAX_OFFSET), tests, tables, 0.5, scores[:, :columns])

    expected = np.take_along_axis(tables, codes, axis=1).sum(axis=0).reshape(rows, MAX_OFFSET) / 2
    assert np.array_equal(scores[:, :columns], expected[:, :columns])
    assert not scores[:, columns:].any()


def test_count_codes_matches_bincount():
    _, _, codes = generate_case(3, 70)
    counts = np.ones((4, 8), np.float32)
    count_codes(codes[:, ::2], -0.5, counts)
    assert np.array_equal(counts, [1 - np.bincount(row[::2], minlength=8) / 2 for row in codes])


@pytest.mark.parametrize("offset", [-1, MAX_OFFSET + 1])
def test_compute_fern_codes_rejects_out_of_bounds_offset(offset):
    pixels, tests, codes = generate_case(4, 10)
    tests[2, 3, 1] = offset
    with pytest.raises(ValueError, match=f"offsets in tests must be from 0 to 40 .* not {offset}"):
        compute_fern_codes(pixels, tests, codes)


def test_compute_fern_scores_rejects_wrong_table_shape():
    pixels, tests, _ = generate_case(8, 10)
    scores = np.empty((1, 10), np.float32)
    with pytest.raises(ValueError, match=r"tables must have shape \(4, 256\), not \(4, 8\)"):
        compute_fern_scores(pixels[None, None], tests, np.zeros((4, 8), np.int8), 1, scores)


def test_look_up_codes_with_unused_high_bit_matches_take():
    _, _, codes = generate_case(9, 70)
    tables = np.random.default_rng(0).integers(-128, 128, (4, 512), dtype=np.int8)
    values = np.empty(codes.shape, np.int8)
    look_up_codes(codes | 0x8000, tables, values)
    assert np.array_equal(values, np.take_along_axis(tables, codes, axis=1))
