"""Raspberry Pi camera modules, through picamera2."""

import concurrent.futures
import errno
import logging
import math
import os
import sys
import traceback
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import cv2
import numpy as np

from edgetrack.core.array_types import Image
from edgetrack.sources.settings import CAMERA_SIZE, DEFAULT_FPS, SourceSettings
from edgetrack.sources.source import STARTUP_FRAME_COUNT, CapturedImage, validate_sensor_timestamp
from edgetrack.sources.transform import transform_image

log = logging.getLogger(__name__)

READ_TIMEOUT_SECONDS = 3  # with a loose cable, picamera2 would wait forever
CONFIG_VARIABLE = "LIBCAMERA_RPI_CONFIG_FILE"
# Degrees across the whole sensor, with the lens of Raspberry Pi's own module.
SENSOR_FOVS = {"ov5647": 53.5, "imx219": 62.2, "imx708": 66.0, "imx708_wide": 102.0, "imx500": 66.3}
SensorMode = dict[str, Any]


class PiCamera:
    live = True

    def __init__(self, number: int, settings: SourceSettings) -> None:
        self.name = f"picamera:{number}"
        self.frame_interval = 1 / (settings.fps or DEFAULT_FPS)
        self.fov: float | None = None  # horizontal, in degrees; known from the first frame
        self._number, self._settings = number, settings
        self._is_config_inherited = CONFIG_VARIABLE in os.environ
        self._devices_at_import = list_video_devices()
        self._libcamera, self._picamera2 = import_picamera2()

    def read_images(self) -> Generator[CapturedImage, None, None]:
        try:
            with closing(self._open()) as camera:
                try:
                    yield from self._read_camera(camera)
                finally:
                    camera.cancel_all_and_flush()  # or closing waits behind a timed-out request
        except concurrent.futures.TimeoutError:
            raise TimeoutError(f"{self.name} sends no frames: check its cable") from None
        except (RuntimeError, IndexError) as error:
            cause = str(error.__cause__ or error)
            if "busy" in cause or "acquire" in cause:
                raise OSError(errno.EBUSY, f"{self.name} is in use by another program") from error
            raise OSError(f"{self.name} failed: {cause}") from error

    def _open(self) -> Any:
        if (devices := list_video_devices()) != self._devices_at_import:
            self._reimport_picamera2()
            self._devices_at_import = devices
        cameras = self._picamera2.Picamera2
        if (found := len(cameras.global_camera_info())) > self._number:
            try:
                return cameras(self._number)
            except Exception as error:
                close_failed_camera(error)
                raise
        cameras._cm.reset()  # libcamera looks for camera modules only when it starts
        # To libcamera, a camera that may not be opened is not there.
        if any(not os.access(node, os.R_OK | os.W_OK) for node in Path("/dev").glob("media*")):
            raise PermissionError(f"{self.name} may not be opened by this user")
        raise FileNotFoundError(f"{self.name} is not connected (cameras found: {found})")

    def _reimport_picamera2(self) -> None:
        """picamera2 detects the board on import, and assumes a Pi 4 if the devices are missing."""
        self._picamera2.Picamera2._cm._cms = None  # libcamera reads its configuration at start
        if not self._is_config_inherited:
            os.environ.pop(CONFIG_VARIABLE, None)
        for name in [name for name in sys.modules if name.partition(".")[0] == "picamera2"]:
            del sys.modules[name]
        self._libcamera, self._picamera2 = import_picamera2()

    def _read_camera(self, camera: Any) -> Iterator[CapturedImage]:
        camera.configure(self._create_configuration(camera))
        main, transform = camera.camera_config["main"], camera.camera_config["transform"]
        hflip, vflip = self._settings.flips
        is_cropped = self._apply_roi(camera)
        remaining = SourceSettings(  # not every sensor can flip and crop
            hflip=hflip != transform.hflip,
            vflip=vflip != transform.vflip,
            roi=None if is_cropped else self._settings.roi,
            size=None if is_cropped else tuple(main["size"]),
        )
        limit = self._create_exposure_limit(camera)
        camera.start()
        timeout = READ_TIMEOUT_SECONDS + STARTUP_FRAME_COUNT * self.frame_interval
        while True:
            request = camera.capture_request(wait=timeout)
            timeout = READ_TIMEOUT_SECONDS + self.frame_interval
            try:
                metadata = request.get_metadata()
                with self._picamera2.MappedArray(request, "main", False, write=False) as mapped:
                    image = copy_to_bgr(mapped.array, main["format"], main["size"], main["stride"])
            finally:
                request.release()
            if self.fov is None and not self._settings.roi and "ScalerCrop" in metadata:
                self.fov = compute_fov(camera.camera_properties, metadata["ScalerCrop"][2])
            if limit:
                limit.update(metadata)
            captured_ns = validate_sensor_timestamp(metadata["SensorTimestamp"])
            yield CapturedImage(transform_image(image, remaining), captured_ns)

    def _create_configuration(self, camera: Any) -> Any:
        size, sensor, controls = self._settings.size, {}, self._get_focus_controls(camera)
        if modes := [mode for mode in read_sensor_modes(camera) if "crop_limits" in mode]:
            width, height = size or (CAMERA_SIZE[0], 0)
            roi_width, roi_height = (self._settings.roi or (0, 0, 1, 1))[2:]
            min_size = round(width / roi_width), round(height / roi_height)
            mode = select_sensor_mode(modes, min_size, 1 / self.frame_interval)
            sensor = {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}
            if not size:  # an image of another aspect ratio would be cropped
                width, height = self._settings.compute_crop(*mode["size"])[2:]
                scale = CAMERA_SIZE[0] / max(width, height)
                size = 2 * round(width * scale / 2), 2 * round(height * scale / 2)
        if "FrameDurationLimits" in camera.camera_controls:
            controls["FrameDurationLimits"] = (round(self.frame_interval * 1e6),) * 2
        hflip, vflip = self._settings.flips
        return camera.create_video_configuration(
            main={"format": "RGB888", "size": size or CAMERA_SIZE},  # B, G, R in memory
            raw=None,
            sensor=sensor,
            controls=controls,
            transform=self._libcamera.Transform(hflip=hflip, vflip=vflip),
        )

    def _get_focus_controls(self, camera: Any) -> dict[str, Any]:
        distance = self._settings.focus
        if "AfMode" not in camera.camera_controls:
            if distance is not None:
                log.warning("%s has no motorized lens: focus has no effect", self.name)
            return {}
        modes = self._libcamera.controls.AfModeEnum
        if distance is None:
            return {"AfMode": modes.Continuous}
        return {"AfMode": modes.Manual, "LensPosition": 1 / distance}  # in diopters

    def _apply_roi(self, camera: Any) -> bool:
        """Crop in the image processor, at the sensor's resolution. False if that is not done."""
        if not self._settings.roi or "ScalerCrop" not in camera.camera_controls:
            return False
        left, top, *full_size = camera.camera_controls["ScalerCrop"][1]
        x, y, width, height = self._settings.compute_crop(*full_size)
        crop = left + x, top + y, width, height
        # On a Pi 5, `configure` has set ScalerCrops, which overrides ScalerCrop.
        has_crops = "ScalerCrops" in camera.camera_controls
        camera.set_controls({"ScalerCrops": [crop]} if has_crops else {"ScalerCrop": crop})
        return True

    def _create_exposure_limit(self, camera: Any) -> "ExposureLimit | None":
        if not self._settings.max_exposure_ms:
            return None
        if {"ExposureTime", "AnalogueGain"} <= camera.camera_controls.keys():
            return ExposureLimit(camera, round(1000 * self._settings.max_exposure_ms))
        log.warning("%s has no exposure control: max_exposure_ms has no effect", self.name)
        return None


class ExposureLimit:
    """libcamera has no upper limit, so the exposure is fixed for as long as the light is poor.

    The gain stays automatic. Once it is at its minimum, the exposure is automatic again.
    """

    def __init__(self, camera: Any, microseconds: int) -> None:
        self._camera, self._limit = camera, microseconds
        self._min_gain = camera.camera_controls["AnalogueGain"][0]
        self._fixed = False

    def update(self, metadata: dict[str, Any]) -> None:
        too_long = metadata.get("ExposureTime", 0) > self._limit
        dim = metadata.get("AnalogueGain", 0) > 1.01 * self._min_gain
        fixed = too_long or (self._fixed and dim)
        if fixed != self._fixed:
            self._camera.set_controls({"ExposureTime": self._limit if fixed else 0})  # 0: automatic
            self._fixed = fixed


def import_picamera2() -> tuple[Any, Any]:
    # Or each retry fills the journal.
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
    logging.getLogger("picamera2").setLevel(logging.CRITICAL)
    try:
        import libcamera
        import picamera2
    except ImportError as error:
        raise ValueError(
            f"picamera needs picamera2 ({error}): run `sudo apt install python3-picamera2`, "
            "and create the virtual environment with --system-site-packages"
        ) from None
    except ValueError as error:
        raise ValueError(
            f"picamera2 was built for another NumPy than {np.__version__} ({error}): "
            "run `pip uninstall numpy` in the virtual environment to uncover the system's"
        ) from None
    return libcamera, picamera2


def compute_fov(properties: dict[str, Any], crop_width: int) -> float | None:
    """The horizontal field of view of a centered crop; None if the lens is unknown."""
    if not (sensor_fov := SENSOR_FOVS.get(properties["Model"].removesuffix("_noir"))):
        return None
    fraction = crop_width / properties["PixelArraySize"][0]
    return 2 * math.degrees(math.atan(fraction * math.tan(math.radians(sensor_fov) / 2)))


def list_video_devices() -> set[Path]:
    return {path for path in Path("/dev").glob("video*") if os.access(path, os.R_OK | os.W_OK)}


def close_failed_camera(error: Exception) -> None:
    """Close the pipe that a failed `Picamera2.__init__` opened, and that its `close` skips."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        camera = frame.f_locals.get("self")
        if camera is not None and "notifyme_w" in getattr(camera, "__dict__", ()):
            with suppress(AttributeError, KeyError):  # it is only partly initialized
                camera.close()
            camera.is_open = False
            if not camera.notifymeread.closed:
                camera.notifymeread.close()
                os.close(camera.notifyme_w)
            return


def read_sensor_modes(camera: Any) -> list[SensorMode]:
    """`sensor_modes` configures every mode, which would allocate up to 74 MB of raw buffers."""
    allocator = camera.allocator
    camera.allocator = SimpleNamespace(allocate=lambda configuration, use_case=None: None)
    try:
        return camera.sensor_modes
    finally:
        camera.allocator = allocator


def select_sensor_mode(modes: list[SensorMode], size: tuple[int, int], fps: float) -> SensorMode:
    """Of the modes that reach `fps`: the widest view, in the fewest pixels that cover `size`."""
    fps = min(fps, max(mode["fps"] for mode in modes))
    fast = [mode for mode in modes if mode["fps"] >= 0.99 * fps]

    def get_view_area(mode: SensorMode) -> int:
        return mode["crop_limits"][2] * mode["crop_limits"][3]

    def compute_cost(mode: SensorMode) -> tuple[int, int, int]:
        width, height = mode["size"]
        return max(size[0] - width, size[1] - height, 0), width * height, -mode["bit_depth"]

    widest = max(map(get_view_area, fast))
    return min((mode for mode in fast if get_view_area(mode) > 0.98 * widest), key=compute_cost)


def copy_to_bgr(buffer: Image, pixel_format: str, size: tuple[int, int], stride: int) -> Image:
    """A copy of a camera's buffer without its padding. Only a Pi's own always grants RGB888."""
    width, height = size

    def get_rows(count: int, channels: int) -> Image:
        padded = buffer[: count * stride].reshape(count, stride)
        return padded[:, : width * channels].reshape(count, width, channels)

    match pixel_format:
        case "RGB888":
            return get_rows(height, 3).copy()
        case "NV12":
            image = cv2.cvtColor(get_rows(height * 3 // 2, 1), cv2.COLOR_YUV2BGR_NV12)
        case "YUYV":
            image = cv2.cvtColor(get_rows(height, 2), cv2.COLOR_YUV2BGR_YUYV)
        case _:
            raise RuntimeError(f"its {pixel_format} frames must be read through /dev/videoN")
    return cast(Image, image)
