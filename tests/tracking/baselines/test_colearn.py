import numpy as np
import pytest

from edgetrack import Box, Tracker
from edgetrack.kernels.patches import resample
from edgetrack.tracking.baselines.colearn.constraints import build_constraints
from edgetrack.tracking.baselines.colearn.region import (
    SEARCH_RADIUS,
    WINDOW_COUNT,
    SearchRegion,
    compute_center_ious,
)
from edgetrack.tracking.baselines.colearn.sampling import (
    CENTER_INDEX,
    SampleSelector,
    TrainingSamples,
)
from edgetrack.tracking.baselines.colearn.views import (
    HALF_SHAPES,
    ColorView,
    FernView,
    GradientView,
)
from edgetrack.tracking.baselines.colors import compute_rgb_bins
from tools.simulation.scene import SceneGenerator

SHAPE, BOX = (12, 8), Box(60, 50, 32, 48)  # a cell is four of the frame's pixels


def render_frame(seed):
    scene = SceneGenerator(2 * seed, (160, 160), noise=0)
    return scene.render_frame(BOX)


def make_region(seed):
    return SearchRegion.from_frame(render_frame(seed), [BOX], SHAPE)


def make_selector():
    return SampleSelector(SHAPE, 3, np.random.default_rng(0))


def test_rgb_bins_are_ordered_red_green_blue():
    frame, patch = np.full((4, 4, 3), (48, 112, 208), np.uint8), np.empty((3, 2, 2), np.uint8)
    resample(frame, (0, 0, 4, 4), patch)
    assert (compute_rgb_bins(patch, 3) == 0o631).all()


def test_fern_code_compares_rectangle_halves():
    view, region = FernView(50, SHAPE, 3, np.random.default_rng(0)), make_region(0)
    codes = view._extract_features(region)
    for row, column in (0, 0), (3, 11), (WINDOW_COUNT - 1, WINDOW_COUNT - 1):
        window = region.cells[0, 0, row:, column:][: SHAPE[0], : SHAPE[1]]
        for fern, pattern in np.ndindex(3, 4):
            shape_index, y, x = view._operands[fern, 2 * pattern, 0]
            h, w = HALF_SHAPES[shape_index][0], 2 * HALF_SHAPES[shape_index][1]
            rectangle = window[y : y + h, x : x + w]
            assert rectangle.shape == (h, w)
            for bit, axis in (7 - 2 * pattern, 1), (6 - 2 * pattern, 0):
                first, second = (half.mean() for half in np.split(rectangle, 2, axis))
                if abs(first - second) > 1:  # the means are rounded
                    assert codes[0, row, column, fern] >> bit & 1 == (first > second)


@pytest.mark.parametrize(
    "create_view",
    [
        ColorView,
        lambda memory: GradientView(memory, SHAPE),
        lambda memory: FernView(memory, SHAPE, 20, np.random.default_rng(0)),
    ],
)
def test_view_drops_samples_older_than_memory(create_view):
    old, new = make_region(1), make_region(2)
    training_samples = make_selector().select_initial_samples(1)
    view, fresh_view = create_view(3), create_view(3)
    view.train(old, training_samples)
    assert view.compute_scores(old).argmax() == CENTER_INDEX
    for _ in range(3):
        assert view.compute_scores(old).flat[CENTER_INDEX] > 0.6
        view.train(new, training_samples)
        fresh_view.train(new, training_samples)
    assert view.compute_scores(old) == pytest.approx(fresh_view.compute_scores(old), abs=0.03)


def test_view_error_rises_on_contradictory_samples():
    region, view = make_region(1), GradientView(50, SHAPE)
    training_samples = make_selector().select_initial_samples(1)
    view.train(region, training_samples)
    view.train(region, training_samples)
    assert view.error_rate == 0
    view.train(region, TrainingSamples(*training_samples[::-1]))
    assert view.error_rate > 0.05


def test_cotraining_samples_come_from_other_confident_views():
    scores = np.full((3, WINDOW_COUNT * WINDOW_COUNT), 0.5, np.float32)
    scores[0, [CENTER_INDEX, CENTER_INDEX + 1, 0]] = 0.9  # the last is too distant to be a positive
    scores[1, [5, 6]] = scores[2, 7] = 0.1
    first, second, third = (
        [list(s) for s in each] for each in make_selector().select_cotraining_samples([*scores])
    )
    assert first == [[], [5, 6, 7]]
    assert second == [[CENTER_INDEX, CENTER_INDEX + 1], [7]]
    assert third == [[CENTER_INDEX, CENTER_INDEX + 1], [5, 6]]


def test_two_view_selects_peak_and_sub_peaks():
    y, x = np.indices((WINDOW_COUNT, WINDOW_COUNT))
    cones = [
        top - np.hypot(y - a, x - b) / 9 for top, a, b in [(1, 9, 9), (0.8, 2, 3), (0.9, 15, 16)]
    ]
    positives, negatives = make_selector().select_peak_samples(np.float32(cones).max(axis=0)[None])
    assert (list(positives), list(negatives)) == (
        [CENTER_INDEX],
        [15 * WINDOW_COUNT + 16, 2 * WINDOW_COUNT + 3],
    )


def test_initial_negatives_partly_overlap_target():
    ious = compute_center_ious(SHAPE)[
        make_selector().select_initial_samples(3).negatives % WINDOW_COUNT**2
    ]
    assert ious.min() > 0 and ious.max() < 0.5


def test_constraints_penalize_distant_and_changed_windows():
    region, ones = make_region(1), np.ones((1, WINDOW_COUNT, WINDOW_COUNT), np.float32)
    same = build_constraints(region, region.get_center_template())(ones)[0]
    changed = build_constraints(region, 255 - region.get_center_template())(ones)[0]
    assert same[SEARCH_RADIUS, SEARCH_RADIUS] == 1 and same[0, 0] < 0.5
    assert changed[SEARCH_RADIUS, SEARCH_RADIUS] == 0.5


@pytest.mark.parametrize(
    ("name", "views"),
    [("colearn", ["colour", "gradient", "ferns"]), ("two-view", ["colour", "gradient"])],
)
def test_score_maps_peak_on_target(name, views):
    tracker, frame = Tracker(name, labelled=1), render_frame(0)
    tracker.init(frame, BOX)
    tracker.update(np.roll(frame, (4, -8), (0, 1)))
    assert list(tracker.maps()) == [*views, "fused"]
    for scores, region in tracker.maps().values():
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        position = (
            region.x + (column + 0.5) * region.w / WINDOW_COUNT,
            region.y + (row + 0.5) * region.h / WINDOW_COUNT,
        )
        assert position == pytest.approx(np.add(BOX.center, (-8, 4)), abs=2)


@pytest.mark.parametrize(
    "setting", [{"k": 0}, {"memory": 2.5}, {"ferns": "9"}, {"multiscale": "no"}]
)
def test_invalid_setting_is_named_in_error(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} must be .*, not "):
        Tracker("colearn", **setting)
