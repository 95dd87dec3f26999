"""Checks of one daemon's settings, ports and camera, whether or not it is running."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgetrack.client.client import Client
from edgetrack.daemon.settings import Settings, SettingsError, check_frame_size, load_settings
from edgetrack.daemon.sockets import bind_sockets, get_required_keys_path
from edgetrack.doctor.camera import (
    FIXES,
    list_attached_cameras,
    probe_source,
    report_camera_error,
    report_camera_ok,
)
from edgetrack.doctor.check_result import CheckResult
from edgetrack.protocol.endpoints import LOOPBACK_HOST
from edgetrack.protocol.keys import KeyStore
from edgetrack.protocol.messages import JsonObject
from edgetrack.sources.factory import open_source
from edgetrack.sources.source import SourceState

SETTINGS_FIX = "correct that, and restart the daemon"


def check_daemon(file: Path | None, flags: Mapping[str, Any]) -> Iterator[CheckResult]:
    try:
        settings = load_settings(file, flags)
        status = get_running_status(settings)
    except (ValueError, OSError) as error:
        yield CheckResult("settings", str(error), SETTINGS_FIX)
        return
    if file:
        yield CheckResult("settings", str(file))
    directories = filter(None, [settings.state_dir, settings.record, settings.clips])
    yield from map(check_directory, directories)
    if status and status["camera"] == settings.camera and "source" not in flags:
        yield from report_running_daemon(settings, status)
    else:
        status = None
        yield check_ports(settings)
    yield from check_source(settings.source, settings, status)


def check_unconfigured(flags: Mapping[str, Any]) -> Iterator[CheckResult]:
    """Without a source, check the daemon on these ports, or else every attached camera."""
    settings = load_settings(None, {"source": "any", **flags})
    if status := get_running_status(settings):
        yield from report_running_daemon(settings, status)
        yield report_running_source(status)
        return
    yield check_ports(settings)
    if not (cameras := list_attached_cameras()):
        yield CheckResult("camera", "none is attached", "connect one, or specify --source")
    for camera in cameras:
        yield from check_source(camera, settings, None)


def check_source(text: str, settings: Settings, status: JsonObject | None) -> Iterator[CheckResult]:
    """`status` is from a running daemon, which may have been started with other settings."""
    try:
        source = open_source(text, settings.source_settings)
    except (ValueError, OSError) as error:
        yield report_camera_error(SourceState.FAILED, str(error))
        return
    if status and source.live and status["source_name"] == source.name:
        # The daemon has the camera open, so it cannot be probed.
        result = report_running_source(status)
        size = settings.source_settings.size or status["size"]
    else:
        result, size = probe_source(source)
    yield result
    try:
        if size:
            check_frame_size(size, settings.box, settings.camera_model)
    except SettingsError as error:
        yield CheckResult("settings", str(error), SETTINGS_FIX)


def get_running_status(settings: Settings) -> JsonObject | None:
    control = settings.control
    if control.host in ("*", "0.0.0.0"):
        control = control._replace(host=LOOPBACK_HOST)
    if keys_path := get_required_keys_path(settings):
        KeyStore.read(keys_path)  # an invalid file is an error in the settings
    try:
        with Client(str(control), str(control), keys=keys_path) as client:
            return client.get_status()
    except (ValueError, OSError):
        return None


def report_running_daemon(settings: Settings, status: JsonObject) -> Iterator[CheckResult]:
    yield CheckResult("ports", f"the daemon {status['camera']!r} answers on {settings.control}")
    for warning in status.get("warnings", []):
        yield CheckResult("storage", warning, SETTINGS_FIX)


def report_running_source(status: JsonObject) -> CheckResult:
    if (state := SourceState(status["source"])) in FIXES:
        return report_camera_error(state, status["source_detail"])
    return report_camera_ok(status["source_name"], status["size"], status["fps"])


def check_directory(directory: Path) -> CheckResult:
    """The daemon creates missing directories, so the nearest existing ancestor decides."""
    nearest = next(each for each in (directory, *directory.parents) if os.access(each, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return CheckResult("directory", f"{directory} is writable")
    fix = "choose another; a service can write only below /var/lib/edgetrack/NAME"
    return CheckResult("directory", f"{directory} is not writable", fix)


def check_ports(settings: Settings) -> CheckResult:
    try:
        with ExitStack() as stack:
            stack.enter_context(bind_sockets(settings))
            if settings.metrics:
                from edgetrack.daemon.metrics import serve_metrics

                stack.enter_context(serve_metrics(settings.metrics, None))
    except SettingsError as error:
        return CheckResult("ports", str(error), SETTINGS_FIX)
    except OSError as error:
        fix = "choose another in the settings, or stop its process; `sudo ss -ltnp` names it"
        return CheckResult("ports", str(error), fix)
    return CheckResult("ports", f"{settings.publish} and {settings.control} are free")
