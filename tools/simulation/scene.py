"""Generated scenes for tests and benchmarks: sprites on a seeded background."""

import cv2
import numpy as np

from edgetrack.core.box import Box

SPRITE_SIZE = 96


class SceneGenerator:
    """Even seeds give a tiled square on smooth noise; odd seeds, a striped disk among polygons."""

    def __init__(self, seed: int, size: tuple[int, int] = (640, 480), noise: float = 2) -> None:
        self.rng, self.size, self._is_cluttered = np.random.default_rng(seed), size, seed % 2
        self.sprite = self.generate_sprite()
        self.background = self.generate_background()
        self._noise = (
            self.rng.normal(0, noise, (size[1] + 64, size[0] + 64, 3)).round().astype(np.int8)
        )

    def generate_background(self) -> np.ndarray:
        rng, (width, height) = self.rng, self.size
        image = np.full((height, width, 3), rng.uniform(90, 150, 3), np.float32)
        for cell, deviation in (160, 22), (40, 14), (10, 9):
            shape = height // cell + 2, width // cell + 2
            brightness = rng.normal(0, deviation, (*shape, 1))
            knots = brightness + rng.normal(0, deviation / 2, (*shape, 3))
            image += cv2.resize(knots.astype(np.float32), self.size, interpolation=cv2.INTER_CUBIC)
        background = image.clip(0, 255).astype(np.uint8)
        for _ in range(self._is_cluttered * width * height // 5000):
            corners = rng.uniform(0, self.size) + rng.normal(0, 18, (4, 2))
            color = rng.uniform(30, 220, 3).tolist()
            cv2.fillPoly(background, [corners.astype(np.int32)], color, cv2.LINE_AA)
        return background

    def generate_sprite(self) -> np.ndarray:
        """BGRA, touching all four edges."""
        rng = self.rng
        sprite = np.full((SPRITE_SIZE, SPRITE_SIZE, 4), 255, np.uint8)
        if self._is_cluttered:
            colors = rng.uniform(0, 255, (3, 3))
            sprite[..., :3] = colors[0]
            for index in range(7):
                start, end = rng.integers(SPRITE_SIZE, size=(2, 2)).tolist()
                cv2.line(
                    sprite, start, end, (*colors[1 + index % 2], 255), int(rng.integers(6, 18))
                )
            x, y = np.meshgrid(*[np.linspace(-1, 1, SPRITE_SIZE)] * 2)
            sprite[..., 3] = 255 * (x * x + y * y <= 1.02)
        else:
            patches = rng.integers(256, size=(6, 6, 3), dtype=np.uint8)
            sprite[..., :3] = patches.repeat(SPRITE_SIZE // 6, 0).repeat(SPRITE_SIZE // 6, 1)
        return sprite

    def make_distractor(self) -> np.ndarray:
        """The sprite rotated by 180 degrees: the same outline and colors."""
        return np.ascontiguousarray(self.sprite[::-1, ::-1])

    def render_frame(
        self,
        box: Box | None,
        *,
        angle: float = 0.0,
        pan: int = 0,
        blur: int = 0,
        front: tuple[np.ndarray, Box] | None = None,
    ) -> np.ndarray:
        """`front` is another sprite and its box. `pan` moves the background right, in pixels."""
        image = np.roll(self.background, pan, axis=1)
        if box:
            draw_sprite(image, self.sprite, box, angle)
        if front:
            draw_sprite(image, *front, 0)
        if blur:
            image = cv2.blur(image, (blur | 1, 1))
        x, y = self.rng.integers(64, size=2)
        noise = self._noise[y : y + self.size[1], x : x + self.size[0]]
        return cv2.add(image, noise, dtype=cv2.CV_8U)


def draw_sprite(image: np.ndarray, sprite: np.ndarray, box: Box, angle: float) -> None:
    """Scale the sprite to the box, then rotate it about its center."""
    bounds = (
        box.scale_about_center(2, 2) if angle else Box(box.x - 2, box.y - 2, box.w + 4, box.h + 4)
    )
    x, y, w, h = map(int, bounds.intersection(Box(0, 0, image.shape[1], image.shape[0])))
    if not (w and h):
        return
    sprite = cv2.GaussianBlur(
        sprite, (0, 0), 0.3 * SPRITE_SIZE / box.w, None, 0.3 * SPRITE_SIZE / box.h
    )
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * (box.w, box.h) / SPRITE_SIZE
    corner = (
        np.subtract(box.center, (x + 0.5, y + 0.5)) - linear.sum(axis=1) * (SPRITE_SIZE - 1) / 2
    )
    warp = np.column_stack([linear, corner])
    colors = cv2.warpAffine(sprite[..., :3], warp, (w, h), borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine((sprite[..., 3] / 255).astype(np.float32), warp, (w, h))
    region = image[y : y + h, x : x + w]
    region[:] = cv2.blendLinear(colors, region, alpha, 1 - alpha)
