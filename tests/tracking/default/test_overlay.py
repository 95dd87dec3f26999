"""A reticle that is burnt into the image must not hold the box."""

import cv2
import numpy as np
import pytest

from edgetrack import Box, Tracker
from edgetrack.tracking.default.overlay import OverlayFilter
from edgetrack.tracking.default.window import SearchWindow, choose_size_in_cells
from tools.simulation.scene import SceneGenerator

WHITE = 255, 255, 255
OVERLAYS = {
    "cross": lambda frame, x, y: cv2.drawMarker(frame, (x, y), WHITE, cv2.MARKER_CROSS, 26, 2),
    "green circle": lambda frame, x, y: cv2.circle(frame, (x, y), 11, (0, 255, 0), 2),
    "black square": lambda frame, x, y: cv2.drawMarker(frame, (x, y), 0, cv2.MARKER_SQUARE, 20, 2),
}


@pytest.mark.parametrize("overlay", OVERLAYS)
@pytest.mark.parametrize("center", [(160, 120), (20, 20)], ids=["center", "corner"])
def test_target_is_followed_from_under_an_overlay(overlay, center):
    scene, tracker = SceneGenerator(0, (320, 240)), Tracker()
    for index in range(80):
        box = Box.from_center(*center, 36, 32).translate(1.5 * max(index - 10, 0), 0)
        frame = OVERLAYS[overlay](scene.render_frame(box), *center)
        frame.flags.writeable = False
        result = tracker.update(frame) if index else tracker.init(frame, box)
    assert result.box.iou(box) > 0.6


@pytest.mark.parametrize("noise", [3, 6, 12])
def test_noise_on_a_still_target_is_no_overlay(noise):
    scene, box = SceneGenerator(0, noise=noise), Box.from_center(320, 240, 56, 48)
    window = SearchWindow(scene.render_frame(box), box, choose_size_in_cells(box))
    overlay = OverlayFilter(window)
    for _ in range(200):
        overlay.observe(scene.render_frame(box))
        assert not overlay.is_detected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [60, 120])
def test_slightly_swaying_target_is_no_overlay(seed, size):
    scene, box = SceneGenerator(seed), Box.from_center(320, 240, size, size)
    window = SearchWindow(scene.render_frame(box), box, choose_size_in_cells(box))
    overlay = OverlayFilter(window)
    for index in range(50):
        overlay.observe(scene.render_frame(box.translate(0.13 * size * np.sin(index / 7), 0)))
        assert not overlay.is_detected


@pytest.mark.parametrize("is_in_front", [True, False])
def test_only_lines_in_front_of_the_target_are_an_overlay(is_in_front):
    rng, box = np.random.default_rng(0), Box(60, 60, 40, 40)
    texture, frames = rng.integers(120, size=(40, 40, 3), dtype=np.uint8), []
    for x in range(60, 120, 3):
        frame = OVERLAYS["cross"](np.full((160, 200, 3), 60, np.uint8), 80, 80)
        frame[60:100, x : x + 40] = texture
        frames.append(OVERLAYS["cross"](frame, 80, 80) if is_in_front else frame)
    overlay = OverlayFilter(SearchWindow(frames[0], box, choose_size_in_cells(box)))
    for frame in frames[1:]:
        overlay.observe(frame)
    assert overlay.is_detected == is_in_front
    assert (overlay.inpaint_frame(frames[-1]).max() < 150) == is_in_front
