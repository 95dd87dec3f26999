"""The daemon's settings, from the TOML file and the flags."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct, field

from edgetrack.core.box import Box
from edgetrack.core.files import read_bytes_limited
from edgetrack.core.options import Option, build_struct, parse_options
from edgetrack.core.toml_files import MAX_TOML_BYTES, parse_toml
from edgetrack.core.validation import (
    convert_numpy_value,
    make_number_parser,
    parse_bool,
    parse_box,
    parse_name,
    parse_path,
    parse_string,
)
from edgetrack.multitarget.camera_model import CameraModel, parse_fov
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.protocol.endpoints import DEFAULT_PUBLISH, LOOPBACK_HOST, Endpoint
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.sources.settings import SourceSettings

FORMAT_VERSION = 1


class SettingsError(ValueError):
    """A restart will not help, and the exit status tells systemd so."""

    exit_status = os.EX_CONFIG


@contextmanager
def wrap_settings_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise SettingsError(f"{prefix}{error}") from None


def parse_endpoint(value: Any) -> Endpoint:
    return Endpoint.parse(parse_string(value))


def parse_metrics_address(value: Any) -> Endpoint:
    address = parse_endpoint(f"{LOOPBACK_HOST}:{value}" if str(value).isdigit() else value)
    if address.path:
        raise ValueError("expected PORT or HOST:PORT")
    return address


def parse_boxes(value: Any) -> tuple[Box, ...]:
    """Accept one box, or a list of boxes."""
    value = convert_numpy_value(value)
    is_nested = isinstance(value, list | tuple) and all(hasattr(v, "__len__") for v in value)
    boxes = tuple(map(parse_box, value if is_nested else [value]))
    if len(boxes) > MAX_TARGET_COUNT:
        raise ValueError(f"at most {MAX_TARGET_COUNT} targets can be tracked, not {len(boxes)}")
    return boxes


parse_megabytes = make_number_parser(1, 1e7)


class Settings(Struct, frozen=True, dict=True):
    source: Annotated[
        str,
        Option(
            parse_string,
            "SRC",
            "picamera[:N], /dev/videoN, a URL, a pipe or -, a video, an image directory, or demo",
        ),
    ] = ""
    source_settings: SourceSettings = field(default_factory=SourceSettings)
    fov: Annotated[
        float | None, Option(parse_fov, "DEGREES", "the horizontal field of view, for bearings")
    ] = None
    calibration: Annotated[
        Path | None,
        Option(parse_path, "FILE", "OpenCV's or ROS's camera calibration in YAML, for bearings"),
    ] = None

    box: Annotated[
        tuple[Box, ...],
        Option(parse_boxes, "X,Y,W,H", "a target in the first frame; repeat for several"),
    ] = ()
    tracking_config: TrackingConfig = field(default_factory=TrackingConfig)
    state_dir: Annotated[
        Path | None,
        Option(parse_path, "DIR", "store targets, zones and events here ($STATE_DIRECTORY)"),
    ] = None

    camera: Annotated[str, Option(parse_name, "NAME", "the name in this daemon's messages")] = (
        "camera"
    )
    publish: Annotated[
        Endpoint, Option(parse_endpoint, "EP", f"the endpoint for messages ({DEFAULT_PUBLISH})")
    ] = DEFAULT_PUBLISH
    control: Annotated[
        Endpoint,
        Option(parse_endpoint, "EP", "the endpoint for commands (the next port, or PATH-control)"),
    ] = DEFAULT_PUBLISH.derive_control_endpoint()
    keys: Annotated[
        Path | None, Option(parse_path, "FILE", "accept only this key file's clients")
    ] = None
    insecure: Annotated[
        bool, Option(parse_bool, help="serve beyond loopback without keys, to anyone who connects")
    ] = False
    metrics: Annotated[
        Endpoint | None, Option(parse_metrics_address, "[HOST:]PORT", "serve Prometheus metrics")
    ] = None

    record: Annotated[
        Path | None, Option(parse_path, "DIR", "record frames, commands and results")
    ] = None
    record_mb: Annotated[
        float, Option(parse_megabytes, "MB", "evict the oldest segments beyond this size (1000)")
    ] = 1000
    record_lossless: Annotated[
        bool, Option(parse_bool, help="record exact pixels, so that a replay is identical")
    ] = False

    clips: Annotated[
        Path | None, Option(parse_path, "DIR", "write an H.264 clip around each event")
    ] = None
    clip_before: Annotated[
        float, Option(make_number_parser(0, 30), "S", "seconds before an event (3)")
    ] = 3
    clip_after: Annotated[
        float, Option(make_number_parser(0, 60), "S", "seconds after an event (5)")
    ] = 5
    clips_mb: Annotated[
        float, Option(parse_megabytes, "MB", "evict the oldest clips beyond this size (500)")
    ] = 500

    @cached_property
    def camera_model(self) -> CameraModel | None:
        if self.calibration:
            return CameraModel.read(self.calibration)
        return CameraModel.from_fov(self.fov) if self.fov else None


def load_settings(file: Path | None, flags: Mapping[str, Any] | None = None) -> Settings:
    """Override the defaults with `file` and then with `flags`. Raises SettingsError."""
    values: dict[str, Any] = {}
    if state_directory := os.environ.get("STATE_DIRECTORY"):
        values["state_dir"] = Path(state_directory.split(":")[0])
    if file:
        with wrap_settings_errors(f"{file}: "):
            values |= read_settings(file)
    with wrap_settings_errors():
        values |= parse_options(Settings, flags or {})
        control = values.get("publish", DEFAULT_PUBLISH).derive_control_endpoint()
        if values.get("insecure") and not control.is_local:
            control = control._replace(host=LOOPBACK_HOST)  # never exposed implicitly without keys
        settings = build_struct(Settings, {"control": control, **values})
        with wrap_settings_errors("control: "):
            Endpoint.parse(str(settings.control))  # a derived port or path may exceed its limit
        check_settings(settings)
    return settings


def check_settings(settings: Settings) -> None:
    """Check what no single value's parser can."""
    if not settings.source:
        raise ValueError("no source: give --source, or `source` in the file of --config")
    if settings.publish == settings.control:
        raise ValueError(f"publish and control are both {settings.publish}; they must differ")
    if settings.metrics and not find_spec("prometheus_client"):
        raise ValueError("metrics need prometheus_client: install edgetrack's `metrics` extra")
    if settings.clips and settings.clips == settings.record:
        raise ValueError(f"clips and record are both {settings.clips}; they must differ")
    if settings.camera_model and settings.fov and settings.calibration:
        raise ValueError("give either fov or calibration, not both")


def check_frame_size(
    size: tuple[int, int], boxes: Iterable[Box], camera_model: CameraModel | None
) -> None:
    """Check the settings that depend on the first frame. Raises SettingsError."""
    with wrap_settings_errors():
        for box in boxes:
            box.clip_to_frame(*size)
    if camera_model and camera_model.calibrated_size and not camera_model.supports_size(size):
        raise SettingsError(
            "calibration is for {}x{} frames, whose aspect ratio differs from {}x{}".format(
                *camera_model.calibrated_size, *size
            )
        )


def read_settings(file: Path) -> dict[str, Any]:
    try:
        values = parse_settings(read_bytes_limited(file, MAX_TOML_BYTES))
    except OSError as error:
        raise OSError(error.strerror) from None
    # Relative paths are resolved against the file's directory, not the working directory.
    values |= {key: file.parent / value for key, value in values.items() if isinstance(value, Path)}
    if "source" in values and values["source"] != "demo":
        source_path = file.parent / values["source"]
        if os.path.exists(source_path):  # noqa: PTH110 (Path's raises for a long URL)
            values["source"] = str(source_path)
    return values


def parse_settings(data: bytes) -> dict[str, Any]:
    return parse_options(Settings, parse_toml(data, FORMAT_VERSION))
