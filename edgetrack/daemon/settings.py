"""The daemon's settings: one table for the TOML file, the flags and their help."""

# ruff: noqa: RUF009 (`setting` returns a dataclass field)

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgetrack.core.box import Box
from edgetrack.core.files import read_bytes_limited
from edgetrack.core.toml_files import MAX_TOML_BYTES, parse_toml
from edgetrack.core.validation import (
    Validator,
    format_redacted,
    make_choice_parser,
    make_number_parser,
    make_pair_parser,
    parse_bool,
    parse_box,
    parse_name,
    parse_string,
    suggest_closest_match,
)
from edgetrack.multitarget.camera_model import CameraModel
from edgetrack.multitarget.config import TrackingConfig
from edgetrack.multitarget.zones import parse_zones
from edgetrack.protocol.endpoints import DEFAULT_PUBLISH, LOOPBACK_HOST, Endpoint
from edgetrack.protocol.limits import MAX_TARGET_COUNT
from edgetrack.protocol.messages import Polygon
from edgetrack.sources.settings import SourceSettings, parse_focus, parse_roi, parse_rotation
from edgetrack.tracking.tracker import TRACKER_REGISTRY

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


def setting(parse: Validator, default: Any, metavar: str = "", help: str = "") -> Any:
    """A setting without `help` has no flag."""
    metadata = {"parse": parse, "metavar": metavar, "help": help}
    return dataclasses.field(default_factory=lambda: default, metadata=metadata)


def boolean_setting(help: str) -> Any:
    return setting(parse_bool, False, help=help)


def parse_endpoint(value: Any) -> Endpoint:
    return Endpoint.parse(parse_string(value))


def parse_metrics_address(value: Any) -> Endpoint:
    address = parse_endpoint(f"{LOOPBACK_HOST}:{value}" if str(value).isdigit() else value)
    if address.path:
        raise ValueError("expected PORT or HOST:PORT")
    return address


def parse_path(value: Any) -> Path:
    text = parse_string(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for unknown users)


def parse_boxes(value: Any) -> tuple[Box, ...]:
    """Accept one box, or a list of boxes."""
    is_nested = isinstance(value, list) and all(isinstance(v, list | tuple | str) for v in value)
    boxes = tuple(map(parse_box, value if is_nested else [value]))
    if len(boxes) > MAX_TARGET_COUNT:
        raise ValueError(f"at most {MAX_TARGET_COUNT} targets can be tracked")
    return boxes


def parse_names(value: Any) -> tuple[str, ...]:
    return tuple(map(parse_name, value if isinstance(value, list | tuple) else [value]))


def parse_table(value: Any) -> dict[str, Any]:
    scalar = str | int | float
    if not isinstance(value, dict) or not all(isinstance(v, scalar) for v in value.values()):
        raise ValueError("expected a table of numbers, strings and booleans")
    return value


@dataclass(frozen=True)
class Settings:
    source: str = setting(
        parse_string,
        "",
        "SRC",
        "picamera[:N], /dev/videoN, a URL, a pipe or -, a video, an image directory, or demo",
    )
    size: tuple[int, int] | None = setting(
        make_pair_parser(make_number_parser(16, 8192, integer=True), "640x480"),
        None,
        "WxH",
        "the frame size",
    )
    fps: float | None = setting(make_number_parser(0.1, 1000), None, "N", "the frame rate")
    hflip: bool = boolean_setting("flip the image horizontally")
    vflip: bool = boolean_setting("flip the image vertically")
    rotation: int = setting(parse_rotation, 0, "0|180", "180 for a camera mounted upside down")
    roi: tuple[float, float, float, float] | None = setting(
        parse_roi, None, "X,Y,W,H", "the region of the view to use, as fractions of it"
    )
    focus: float | None = setting(
        parse_focus, None, "METERS", "a Pi camera's focus: a distance, inf or auto (auto)"
    )
    certificate: Path | None = setting(
        parse_path, None, "FILE", "trust this PEM certificate for an https or rtsps source"
    )
    max_exposure_ms: float | None = setting(
        make_number_parser(0.01, 10_000), None, "MS", "the maximum exposure time, to limit blur"
    )
    loop: bool = boolean_setting("restart a video at its end")

    fov: float | None = setting(
        make_number_parser(0.1, 170), None, "DEGREES", "the horizontal field of view, for bearings"
    )
    calibration: Path | None = setting(
        parse_path, None, "FILE", "OpenCV's or ROS's camera calibration in YAML, for bearings"
    )

    box: tuple[Box, ...] = setting(
        parse_boxes, (), "X,Y,W,H", "a target in the first frame; repeat for several"
    )
    tracker: str = setting(
        make_choice_parser(*TRACKER_REGISTRY), "default", "NAME", ", ".join(TRACKER_REGISTRY)
    )
    tracker_settings: dict[str, Any] = setting(parse_table, {})
    history_mb: float | None = setting(
        make_number_parser(1, 4096), None, "MB", "memory for the last 3 s of frames (12 to 36)"
    )
    state_dir: Path | None = setting(
        parse_path, None, "DIR", "save targets here across restarts ($STATE_DIRECTORY)"
    )

    zones: dict[str, Polygon] = setting(parse_zones, {})
    acquire: str = setting(
        make_choice_parser("off", "motion"), "off", "MODE", "motion: select moving objects"
    )
    acquire_count: int = setting(
        make_number_parser(1, MAX_TARGET_COUNT, integer=True), 4, "N", "at most this many (4)"
    )
    acquire_min_size: float = setting(
        make_number_parser(0, 16384), 0, "PIXELS", "the minimum of such an object's longer side"
    )
    acquire_max_size: float | None = setting(
        make_number_parser(1, 16384), None, "PIXELS", "its maximum"
    )
    acquire_zones: tuple[str, ...] = setting(parse_names, ())
    ignore_zones: tuple[str, ...] = setting(parse_names, ())

    camera: str = setting(parse_name, "camera", "NAME", "the name in this daemon's messages")
    publish: Endpoint = setting(
        parse_endpoint, DEFAULT_PUBLISH, "EP", f"the endpoint for messages ({DEFAULT_PUBLISH})"
    )
    control: Endpoint = setting(
        parse_endpoint, None, "EP", "the endpoint for commands (the next port, or PATH-control)"
    )
    keys: Path | None = setting(parse_path, None, "FILE", "accept only this key file's clients")
    insecure: bool = boolean_setting("serve beyond loopback without keys, to anyone who connects")
    metrics: Endpoint | None = setting(
        parse_metrics_address, None, "[HOST:]PORT", "serve Prometheus metrics"
    )

    record: Path | None = setting(parse_path, None, "DIR", "record frames, commands and results")
    record_mb: float = setting(
        make_number_parser(1, 1e7), 1000, "MB", "evict the oldest segments beyond this size (1000)"
    )
    record_lossless: bool = boolean_setting("record exact pixels, so that a replay is identical")

    clips: Path | None = setting(parse_path, None, "DIR", "write an H.264 clip around each event")
    clip_before: float = setting(make_number_parser(0, 30), 3, "S", "seconds before an event (3)")
    clip_after: float = setting(make_number_parser(0, 60), 5, "S", "seconds after an event (5)")
    clips_mb: float = setting(
        make_number_parser(1, 1e7), 500, "MB", "evict the oldest clips beyond this size (500)"
    )

    @property
    def source_settings(self) -> SourceSettings:
        names = (field.name for field in dataclasses.fields(SourceSettings))
        return SourceSettings(**{name: getattr(self, name) for name in names})

    @property
    def tracking_config(self) -> TrackingConfig:
        names = TrackingConfig.__struct_fields__
        return TrackingConfig(**{name: getattr(self, name) for name in names})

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
        values |= parse_values(flags or {})
        control = values.get("publish", DEFAULT_PUBLISH).derive_control_endpoint()
        if values.get("insecure") and not control.is_local:
            control = control._replace(host=LOOPBACK_HOST)  # never exposed implicitly without keys
        settings = Settings(**{"control": control, **values})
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
    settings.tracking_config.create_tracker()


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
    return parse_values(parse_toml(data, FORMAT_VERSION))


def parse_values(values: Mapping[str, Any]) -> dict[str, Any]:
    parsers = {field.name: field.metadata["parse"] for field in dataclasses.fields(Settings)}
    parsed_values = {}
    for key, value in values.items():
        if key not in parsers:
            hint = suggest_closest_match(key, parsers)
            raise ValueError(f"unknown setting {format_redacted(key)}{hint}")
        with wrap_settings_errors(f"{key}: "):
            parsed_values[key] = parsers[key](value)
    return parsed_values
