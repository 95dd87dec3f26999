"""The built-in scene: a balloon sinks behind a ridge and rises somewhere else."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array, Image
from edgetrack.core.box import Box
from edgetrack.sources.frame_reader import FileFrame, FrameReader

# Frame, center x, center y and height, the last three as fractions of the image. It closes, so
# that a loop has no jump. The ridge's crest is at about 0.66.
TRAJECTORY_KEYFRAMES = np.array(
    [
        (0, 0.30, 0.30, 0.17),
        (45, 0.16, 0.24, 0.21),
        (85, 0.25, 0.38, 0.25),
        (105, 0.29, 0.58, 0.22),
        (120, 0.32, 0.88, 0.19),
        (160, 0.76, 0.88, 0.18),
        (175, 0.80, 0.58, 0.18),
        (205, 0.80, 0.34, 0.20),
        (255, 0.54, 0.27, 0.15),
    ]
)
FRAME_COUNT = 300
ASPECT_RATIO = 0.72  # the balloon's width over its height
GORE_COLORS = np.array([(40, 40, 215), (60, 205, 250), (150, 60, 30), (240, 245, 250)], float)


class SyntheticSequence(FrameReader):
    """The same frames on every run, each with its true box. Any frame can be drawn on its own."""

    SIZE = (640, 480)
    fps = 30.0

    def __init__(self, size: tuple[int, int] = SIZE) -> None:
        self.size = size
        self._background, self._visibility = render_background(size)
        self._boxes = compute_trajectory(size)
        self._balloon = render_balloon(round(max(box.h for box in self._boxes)) + 2)

    def __len__(self) -> int:
        return FRAME_COUNT

    def read_frames(self) -> Iterator[FileFrame]:
        return (FileFrame(self.render_image(i), i / self.fps) for i in range(FRAME_COUNT))

    def render_image(self, index: int) -> Image:
        image = self._background.copy()
        window, colors, alpha = self._warp_balloon(index)
        alpha *= self._visibility[window]
        image[window] = cv2.blendLinear(colors, image[window], alpha, 1 - alpha)
        return image

    def get_ground_truth(self, index: int) -> Box | None:
        """The balloon's whole box, or None while more than half of it is occluded."""
        window, _, alpha = self._warp_balloon(index)
        visible_area = (alpha * self._visibility[window]).sum()
        return self._boxes[index % FRAME_COUNT] if visible_area > alpha.sum() / 2 else None

    def _warp_balloon(self, index: int) -> tuple[tuple[slice, slice], Image, Float32Array]:
        box = self._boxes[index % FRAME_COUNT]
        left, top = int(box.x), int(box.y)
        window = np.s_[top : int(box.y + box.h) + 1, left : int(box.x + box.w) + 1]
        x_scale, y_scale = box.w / self._balloon.shape[1], box.h / self._balloon.shape[0]
        matrix = np.array(
            [
                (x_scale, 0, box.x - left + (x_scale - 1) / 2),
                (0, y_scale, box.y - top + (y_scale - 1) / 2),
            ]
        )
        warped = cv2.warpAffine(self._balloon, matrix, self._visibility[window].shape[::-1])
        colors = cast(Image, cv2.cvtColor(warped, cv2.COLOR_BGRA2BGR))
        return window, colors, np.divide(warped[..., 3], 255, dtype=np.float32)


def compute_trajectory(size: tuple[int, int]) -> list[Box]:
    """TRAJECTORY_KEYFRAMES, interpolated and smoothed."""
    frames = np.arange(FRAME_COUNT)[:, None] + np.arange(-7, 8)
    xs, ys, heights = (
        np.interp(frames, TRAJECTORY_KEYFRAMES[:, 0], values, period=FRAME_COUNT)
        .mean(axis=1)
        .tolist()
        for values in TRAJECTORY_KEYFRAMES.T[1:]
    )
    reference_size = min(size[1], 0.75 * size[0])
    return [
        Box.from_center(
            x * size[0],
            y * size[1],
            ASPECT_RATIO * height * reference_size,
            height * reference_size,
        )
        for x, y, height in zip(xs, ys, heights, strict=True)
    ]


def generate_fractal_noise(
    rng: np.random.RandomState, size: tuple[int, int], cells: tuple[int, int]
) -> Float32Array:
    """Noise of about -1 to 1: blobs on a grid of `cells`, with ever finer detail on top."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(5):
        grid = rng.uniform(-1, 1, (cells[1] << octave, cells[0] << octave)).astype(np.float32)
        total += cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC) * 0.55**octave
    return total


def render_background(size: tuple[int, int]) -> tuple[Image, Float32Array]:
    """The image, and for each pixel the fraction not occluded by the nearest ridge."""
    rng = np.random.RandomState(4)  # unlike Generator's, its numbers are the same in every NumPy
    y = np.linspace(0, 1, size[1], dtype=np.float32)[:, None]
    image = np.empty((size[1], size[0], 3), np.uint8)
    image[:] = ((200, 125, 60) + np.minimum(y * 1.7, 1) * (25, 90, 175))[:, None]

    def blend_layer(alpha: Float32Array, color: tuple[int, int, int], shade: Float32Array) -> None:
        layer = cv2.merge([cv2.convertScaleAbs(shade, alpha=value) for value in color])
        image[:] = cv2.blendLinear(layer, image, alpha, 1 - alpha)

    cloud = generate_fractal_noise(rng, size, (4, 7))
    blend_layer(np.clip(cloud * 1.2 - 0.1, 0, 0.9), (250, 248, 250), 1 - 0.08 * cloud)
    for crest, peaks, color, cells in [
        (0.47, 0.09, (190, 160, 145), (14, 6)),
        (0.57, 0.06, (135, 125, 95), (18, 10)),
        (0.66, 0.03, (55, 105, 65), (24, 26)),
    ]:
        skyline = crest + peaks * generate_fractal_noise(rng, (size[0], 1), (6, 1))
        ridge = np.clip((y - skyline) * size[1], 0, 1)
        blend_layer(ridge, color, 1 + (crest - 0.4) * generate_fractal_noise(rng, size, cells))
    return image, 1 - ridge


def render_balloon(height: int) -> Image:
    """BGRA, touching all four edges."""
    width = max(round(height * ASPECT_RATIO), 1)
    y, x = np.meshgrid(np.linspace(0, 1, 3 * height), np.linspace(-1, 1, 3 * width), indexing="ij")
    dome = np.sqrt(np.maximum(1 - (1 - y / 0.36) ** 2, 1e-6))
    taper = 0.2 + 0.8 * np.cos(np.clip((y - 0.36) / 0.46, 0, 1) * np.pi / 2)
    longitude_sine = x / np.where(y < 0.36, dome, taper)
    longitude = np.arcsin(np.clip(longitude_sine, -1, 1))
    gore = longitude / np.pi * 7 + 3.5
    band = abs(y - 0.4 + 0.05 * abs(gore % 1 - 0.5)) < 0.07
    colors = GORE_COLORS[gore.astype(int) % 2 + 2 * band]
    colors *= (0.6 + 0.4 * np.cos(longitude + 0.5) - 0.15 * y)[..., None]
    envelope = (abs(longitude_sine) <= 1) & (y < 0.82)
    ropes = (y >= 0.82) & (abs(abs(x) - 0.15) < 0.025)
    basket = (y > 0.9) & (abs(x) < 0.17)
    colors[y >= 0.82] = (35, 70, 115)
    balloon = np.dstack([colors, 255 * (envelope | ropes | basket)]).astype(np.uint8)
    return cast(Image, cv2.resize(balloon, (width, height), interpolation=cv2.INTER_AREA))
