"""Generated views of a static outdoor camera: weather or insects, and then one visitor."""

from collections.abc import Callable

import cv2
import numpy as np

from edgetrack.core.box import Box
from tools.simulation.scene import SceneGenerator

WIDTH, HEIGHT = SIZE = 640, 480
Effect = Callable[[np.ndarray, float], np.ndarray]  # applied to an image at a time in seconds


class OutdoorScene:
    """`seed` determines the disturbance's parameters, the visitor, and whether it is night."""

    def __init__(
        self, kind: str, seed: int, entry_time: float, background: np.ndarray | None = None
    ) -> None:
        self._rng = rng = np.random.default_rng([seed, *kind.encode()])
        self.entry_time = entry_time  # when all of the visitor is in the frame
        self.is_night = kind != "cloud shadows" and rng.random() < 0.5
        if background is None:
            background = SceneGenerator(seed).background
        self._background = cv2.resize(background, SIZE, interpolation=cv2.INTER_AREA)
        self._is_person = rng.random() < 0.6
        height = rng.uniform(50, 220) if self._is_person else rng.uniform(25, 110)
        width = height * (0.4 if self._is_person else 2)
        speed = height * (rng.uniform(0.6, 1.3) if self._is_person else rng.uniform(1.2, 3))
        direction = rng.choice((-1, 1))
        x = 0 if direction > 0 else WIDTH - width
        self._entry_box = Box(x, rng.uniform(0.15, 0.85) * (HEIGHT - height), width, height)
        self._velocity = speed * np.array([direction, rng.uniform(-0.15, 0.15)])
        self._colors = rng.uniform(10, 245, (3, 1)) + rng.normal(0, 30, (3, 3))
        self._apply_effect = EFFECT_FACTORIES[kind](rng, self.is_night)
        deviation = 4 if self.is_night else 2
        self._noise = np.int8(rng.normal(0, deviation, (HEIGHT + 64, WIDTH + 64, 3)).round())

    def get_ground_truth(self, time: float) -> Box:
        """Return the visitor's box, which is outside the frame at first."""
        return self._entry_box.translate(*(self._velocity * (time - self.entry_time)).tolist())

    def render_image(self, time: float) -> np.ndarray:
        image = self._background.copy()
        draw_visitor = draw_person if self._is_person else draw_vehicle
        draw_visitor(image, self.get_ground_truth(time), self._colors.clip(0, 255).tolist(), time)
        if self.is_night:  # infrared
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) // 2, cv2.COLOR_GRAY2BGR)
        image = cv2.GaussianBlur(self._apply_effect(image, time), (3, 3), 0)
        x, y = self._rng.integers(64, size=2)
        return cv2.add(image, self._noise[y : y + HEIGHT, x : x + WIDTH], dtype=cv2.CV_8U)


def draw_line(image: np.ndarray, box: Box, points: list, thickness: float, color: list) -> None:
    """`points` are fractions of `box`, and `thickness` is a fraction of its height."""
    pixels = np.int32(np.round(np.multiply(points, box[2:]) + box[:2]))
    cv2.polylines(image, [pixels], False, color, max(round(thickness * box.h), 1), cv2.LINE_AA)


def draw_person(image: np.ndarray, box: Box, colors: list, time: float) -> None:
    for swing in np.sin(6 * time) * np.array([-0.38, 0.38]):
        draw_line(image, box, [(0.5, 0.55), (0.5 + swing, 0.95)], 0.1, colors[0])
        draw_line(image, box, [(0.5, 0.22), (0.5 + swing, 0.5)], 0.06, colors[1])
    draw_line(image, box, [(0.5, 0.26), (0.5, 0.46)], 0.24, colors[1])
    draw_line(image, box, [(0.5, 0.06), (0.5, 0.08)], 0.12, colors[2])


def draw_vehicle(image: np.ndarray, box: Box, colors: list, time: float) -> None:
    draw_line(image, box, [(0.35, 0.25), (0.65, 0.25)], 0.5, colors[0])
    draw_line(image, box, [(0.35, 0.22), (0.65, 0.22)], 0.2, colors[1])
    draw_line(image, box, [(0.12, 0.6), (0.88, 0.6)], 0.48, colors[0])
    for x in 0.22, 0.78:
        draw_line(image, box, [(x, 0.84), (x, 0.84)], 0.32, [25] * 3)


def make_cloud_shadows(rng: np.random.Generator, is_night: bool) -> Effect:
    """Shadows of any size and softness drift over the ground, which ends at a horizon."""
    size, foreshortening = rng.uniform(25, 120), rng.uniform(1, 3)
    field = cv2.GaussianBlur(np.float32(rng.normal(size=(96, 512))), (0, 0), 3)
    field = field / field.std() - rng.uniform(-0.3, 0.8)
    sharpness, speed, horizon = rng.uniform(0.8, 3), rng.uniform(20, 200), rng.integers(-200, 150)
    depths = rng.uniform(0.25, 0.6) * np.array([0.88, 1, 1.06])  # skylight is blue

    def apply_shadows(image: np.ndarray, time: float) -> np.ndarray:
        scale = size / 3
        warp = np.array([[scale, 0, -speed * time], [0, scale / foreshortening, speed * time / 9]])
        flags = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
        shade = np.clip(sharpness * cv2.warpAffine(field, warp, SIZE, **flags), 0, 1)
        shade[: max(horizon, 0)] = 0
        gains = cv2.merge([1 - depth * shade for depth in depths.tolist()])
        return cv2.multiply(image, gains, dtype=cv2.CV_8U)

    return apply_shadows


def make_rain(rng: np.random.Generator, is_night: bool) -> Effect:
    """A drop crosses the view between two frames, so each frame has new streaks."""
    count, length, slant = rng.integers(20, 200), rng.uniform(15, 70), rng.uniform(-0.5, 0.5)
    max_thickness = rng.integers(1, 5)

    def apply_rain(image: np.ndarray, time: float) -> np.ndarray:
        alpha = np.zeros((HEIGHT, WIDTH), np.uint8)
        for x, y, nearness, opacity in rng.uniform(0, (WIDTH, HEIGHT, 1, 1), (count, 4)).tolist():
            dy, thickness = length * (0.5 + nearness), 1 + round(nearness**2 * (max_thickness - 1))
            ends = np.int32([(x, y), (x + slant * dy, y + dy)]).tolist()
            cv2.line(alpha, *ends, (80 + 175 * opacity) / (1 if is_night else 2), thickness, 16)
        return blend_gray(image, alpha, 220)

    return apply_rain


def make_insects(rng: np.random.Generator, is_night: bool) -> Effect:
    """Some fly, and a nearer one is larger and more defocused. One may crawl on the lens."""
    step, insects = 0.01, []
    for index in range(rng.integers(2, 7)):
        is_crawling = index == 0 and rng.random() < 0.6
        size = rng.uniform(60, 150) if is_crawling else rng.uniform(8, 60)
        speed = rng.uniform(20, 80) if is_crawling else rng.uniform(150, 900)
        turn_rates = np.convolve(rng.normal(size=6000), np.hanning(30), "same")
        headings = np.cumsum(turn_rates / turn_rates.std() * (1 if is_crawling else 6) * step)
        path = np.cumsum(speed * step * np.exp(1j * (headings + rng.uniform(0, 7))))
        path = np.column_stack([path.real, path.imag]) + rng.uniform(0, SIZE)
        period = np.add(SIZE, 2 * size)
        path = abs(path % (2 * period) - period) - size  # it returns to the view
        insects.append((path, size, size * rng.uniform(0.08, 0.2), is_crawling))

    def apply_insects(image: np.ndarray, time: float) -> np.ndarray:
        alpha, index = np.zeros((HEIGHT // 2, WIDTH // 2), np.uint8), round(time / step) % 5990
        for path, size, defocus, is_crawling in insects:
            layer, ends = np.zeros_like(alpha), np.int32(path[index : index + 3 : 2] / 2).tolist()
            axes = round(size / 4), round(size / 8 * (1 if is_crawling else rng.uniform(0.3, 1.5)))
            angle = np.degrees(np.arctan2(*(path[index + 1] - path[index])[::-1]))
            cv2.ellipse(layer, ends[0], axes, angle + 90, 0, 360, 255 if is_crawling else 170, -1)
            cv2.line(layer, *ends, 255, max(round(size / 6), 1))
            alpha = cv2.max(alpha, cv2.GaussianBlur(layer, (0, 0), defocus / 2))
        return blend_gray(image, cv2.resize(alpha, SIZE), 250 if is_night else 25)

    return apply_insects


def make_wind(rng: np.random.Generator, is_night: bool) -> Effect:
    """Parts of the view sway like foliage, and the exposure varies."""
    grid = np.float32(np.dstack(np.meshgrid(range(WIDTH), range(HEIGHT))))
    is_foliage = cv2.resize(np.float32(rng.random((5, 6)) < 0.3), SIZE)[..., None]
    fields = [
        is_foliage * cv2.resize(np.float32(rng.normal(0, amplitude, (12, 16, 2))), SIZE)
        for amplitude in rng.uniform(1, 4, 2)
    ]
    rates = rng.uniform(2, 9, 2)

    def apply_wind(image: np.ndarray, time: float) -> np.ndarray:
        first, second = np.sin(rates * time).tolist()
        positions = grid + cv2.addWeighted(fields[0], first, fields[1], second, 0)
        image = cv2.remap(image, positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        return cv2.convertScaleAbs(image, alpha=1 + 0.2 * np.sin(time))

    return apply_wind


def blend_gray(image: np.ndarray, alpha: np.ndarray, gray: int) -> np.ndarray:
    weights = np.divide(alpha, 255, dtype=np.float32)
    return cv2.blendLinear(np.full_like(image, gray), image, weights, 1 - weights)


EFFECT_FACTORIES: dict[str, Callable[[np.random.Generator, bool], Effect]] = {
    "calm": lambda rng, is_night: lambda image, time: image,
    "cloud shadows": make_cloud_shadows,
    "rain": make_rain,
    "insects": make_insects,
    "wind": make_wind,
}
