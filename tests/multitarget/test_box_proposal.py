import numpy as np
import pytest

from edgetrack import Box
from edgetrack.multitarget.box_proposal import propose_box
from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.sources.synthetic import SyntheticSequence


@pytest.mark.parametrize("box", [(100, 100, 20, 20), (150, 60, 30, 80), (40, 90, 110, 70)])
def test_box_fits_a_uniform_object(make_frame, box):
    image = make_frame(0).image
    x, y, w, h = box
    image[y : y + h, x : x + w] = (30, 40, 220)
    assert propose_box(image, (x + 0.4 * w, y + 0.6 * h)).iou(Box(*box)) > 0.7


@pytest.mark.parametrize("index", [0, 60, 220])
def test_box_fits_the_striped_balloon(index):
    scene = SyntheticSequence()
    label = scene.get_ground_truth(index)
    assert propose_box(scene.render_image(index), label.center).iou(label) > 0.5


@pytest.mark.parametrize("point", [(0, 0), (160, 120), (320, 240)])
def test_uniform_image_gives_a_valid_box(make_frame, point):
    box = propose_box(make_frame(0).image * 0, point)
    assert box.clip_to_frame(320, 240) == pytest.approx(box)


@pytest.mark.parametrize("shape", [(2, 2, 3), (3, 4000), (2160, 3840)])
def test_extreme_and_gray_images_give_a_valid_box(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    box = propose_box(image, (1, 1))
    assert box.clip_to_frame(shape[1], shape[0]) == pytest.approx(box)


def test_most_clicks_on_real_targets_reach_half_iou(data):
    hits = []
    for sequence in find_sequences([data / "short"]):
        box = sequence.get_ground_truth(0)
        hits.append(propose_box(next(sequence.read_frames()), box.center).iou(box) >= 0.5)
    assert np.mean(hits) >= 0.7
