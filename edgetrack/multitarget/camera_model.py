"""The camera's intrinsics, which convert pixels to angles."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from edgetrack.core.files import read_bytes_limited
from edgetrack.core.validation import make_number_parser, parse_argument, parse_path
from edgetrack.protocol.messages import Point

MAX_CALIBRATION_BYTES = 1 << 20  # OpenCV's sample program can append every detected corner
MAX_ASPECT_RATIO_ERROR = 0.01
COEFFICIENT_COUNTS = {
    "plumb_bob": (4, 5, 8, 12, 14),
    "rational_polynomial": (8,),
    "equidistant": (4,),
}

parse_fov = make_number_parser(0.1, 170)


@dataclass(frozen=True)
class CameraModel:
    """A pinhole camera with distortion. It applies to any frame size of the same aspect ratio."""

    focal_length: Point  # in frame widths
    principal_point: Point = (0.5, 0.5)  # in frame widths and heights
    distortion: tuple[float, ...] = (0.0,) * 4
    is_fisheye: bool = False
    calibrated_size: tuple[int, int] | None = None

    @classmethod
    def from_fov(cls, horizontal_degrees: float) -> Self:
        fov = parse_argument("fov", horizontal_degrees, parse_fov)
        focal_length = 0.5 / math.tan(math.radians(fov) / 2)
        return cls((focal_length, focal_length))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a calibration in OpenCV's or ROS's YAML format."""
        import yaml  # only needed here, and slow to import

        data = read_bytes_limited(parse_argument("path", path, parse_path), MAX_CALIBRATION_BYTES)
        try:
            if len(data) > MAX_CALIBRATION_BYTES:
                raise ValueError(f"the file is larger than {MAX_CALIBRATION_BYTES >> 20} MB")
            # OpenCV's "%YAML:1.0" is not YAML. BaseLoader ignores its tags, and builds only text.
            return cls._from_document(yaml.load(re.sub(rb"%YAML.*", b"", data), yaml.BaseLoader))
        except KeyError as error:
            raise ValueError(f"{path} is not a camera calibration: it has no {error}") from None
        except (ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
            reason = " ".join(str(error).split())[:200]
            raise ValueError(f"{path} is not a camera calibration: {reason}") from None

    @classmethod
    def _from_document(cls, document: Any) -> Self:
        if not isinstance(document, dict):
            raise KeyError("camera_matrix")
        matrix, distortion = (
            tuple(map(float, document[key]["data"]))
            for key in ("camera_matrix", "distortion_coefficients")
        )
        width, height = int(document["image_width"]), int(document["image_height"])
        default_model = "equidistant" if document.get("fisheye_model") == "1" else "plumb_bob"
        model = document.get("distortion_model", default_model)
        if len(distortion) not in COEFFICIENT_COUNTS.get(model, ()):
            raise ValueError(
                f"distortion_model={model!r} with {len(distortion)} coefficients is not supported"
            )
        if len(matrix) != 9 or not all(map(math.isfinite, matrix + distortion)):
            raise ValueError("camera_matrix must be 3x3, and every coefficient finite")
        fx, _, cx, _, fy, cy = matrix[:6]
        if min(fx, fy, width, height) <= 0:
            raise ValueError("the focal lengths and the image size must be positive")
        return cls(
            (fx / width, fy / width),
            (cx / width, cy / height),
            distortion,
            model == "equidistant",
            (width, height),
        )

    def supports_size(self, size: tuple[int, int]) -> bool:
        """Another aspect ratio means an unknown crop, so the calibration does not apply."""
        width, height = self.calibrated_size or size
        return abs(size[0] * height / (size[1] * width) - 1) <= MAX_ASPECT_RATIO_ERROR

    def compute_bearings(self, points: list[Point], size: tuple[int, int]) -> list[Point]:
        """Return each pixel's azimuth and elevation in degrees; right and down are positive."""
        (fx, fy), (cx, cy), (width, height) = self.focal_length, self.principal_point, size
        matrix = np.array([[fx * width, 0, cx * width], [0, fy * width, cy * height], [0, 0, 1]])
        undistort = cv2.fisheye.undistortPoints if self.is_fisheye else cv2.undistortPoints
        rays = undistort(np.array([points], float), matrix, np.array(self.distortion))
        return [
            (math.degrees(math.atan(x)), math.degrees(math.atan2(y, math.hypot(1, x))))
            for x, y in rays.reshape(-1, 2).tolist()
        ]

    def compute_fov(self, size: tuple[int, int]) -> Point:
        """Return the horizontal and vertical field of view in degrees."""
        x, y = self.principal_point[0] * size[0], self.principal_point[1] * size[1]
        edges: list[Point] = [(0, y), (size[0], y), (x, 0), (x, size[1])]
        left, right, top, bottom = self.compute_bearings(edges, size)
        return round(right[0] - left[0], 2), round(bottom[1] - top[1], 2)

    def compute_shift(self, rotation: Point, size: tuple[int, int]) -> Point:
        """Return the image center's displacement in pixels for a pan and tilt in degrees."""
        (fx, fy), (pan, tilt) = self.focal_length, map(math.radians, rotation)
        return -fx * size[0] * math.tan(pan), -fy * size[0] * math.tan(tilt)
