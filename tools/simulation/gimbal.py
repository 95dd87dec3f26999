"""A pinhole camera on a pan-tilt gimbal that looks at a balloon in front of a landscape."""

import math

import cv2
import numpy as np

from edgetrack import Box
from edgetrack.sources.synthetic import render_background, render_balloon

SIZE, FOV = (320, 240), 62.2
FOCAL_LENGTH = SIZE[0] / 2 / math.tan(math.radians(FOV / 2))
BACKGROUND, BALLOON = render_background((1200, 600))[0], render_balloon(44)
BALLOON_SIZE = np.array(BALLOON.shape[1::-1])


def compute_rotation(angles: np.ndarray) -> np.ndarray:
    """Return the camera-to-world matrix for a pan and a tilt in degrees; x right, y down."""
    pan, tilt = np.radians(angles)
    return cv2.Rodrigues(np.array([0, pan, 0]))[0] @ cv2.Rodrigues(np.array([-tilt, 0, 0]))[0]


def translate_image(image: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(image, np.column_stack([np.eye(2), offset]), SIZE)


def render_view(
    gimbal_angles: np.ndarray, target_angles: np.ndarray | None
) -> tuple[np.ndarray, Box | None]:
    """Return the camera's image, and the target's box in it."""
    image = translate_image(BACKGROUND, -np.radians(gimbal_angles) * FOCAL_LENGTH - (200, 180))
    if target_angles is None:
        return image, None
    ray = compute_rotation(gimbal_angles).T @ compute_rotation(target_angles)[:, 2]
    corner = FOCAL_LENGTH * ray[:2] / ray[2] + (SIZE - BALLOON_SIZE) / 2
    balloon = translate_image(BALLOON, corner)
    alpha = balloon[..., 3] / np.float32(255)
    return cv2.blendLinear(balloon[..., :3], image, alpha, 1 - alpha), Box(*corner, *BALLOON_SIZE)


def integrate_rates(commands: list[tuple[float, float, float]], time: float) -> np.ndarray:
    """Return the gimbal's angles at `time`, from (effective time, pan rate, tilt rate) rows."""
    rows = np.array(commands).reshape(-1, 3)
    return np.diff(np.minimum([*rows[:, 0], time], time)) @ rows[:, 1:]
