"""One installation's lifecycle, in order. ../run.sh runs this inside the virtual machine."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from edgetrack.client.client import Client

TIMEOUT_SECONDS = 120  # emulation is slow
UNIT = "edgetrack@camera"
SETTINGS_PATH = Path("/etc/edgetrack/camera.toml")
VIVID_SETTINGS = 'source = "/dev/video0"\nfps = 5\nhistory_mb = 1\n'
VIRTUAL_CONFIG_PATH = Path("/usr/share/libcamera/pipeline/virtual/virtual.yaml")
VIRTUAL_CAMERA = """\
Virtual{}:
  supported_formats: [{{width: 640, height: 480, frame_rates: [30]}}]
  test_pattern: bars
  location: CameraLocationFront
  model: Virtual camera
"""
KEY_PATTERN = re.compile("[0-9a-f]{64}")
DRIVER_DIRECTORY = "/sys/bus/platform/drivers/vivid"
INSTALL_COMMAND = "systemd/install.sh --wheel dist/*.whl"  # bookworm.sh installs from source

Message = dict[str, Any]


def run_shell(command: str, check: bool = True) -> str:
    process = subprocess.run(command, shell=True, text=True, capture_output=True)
    assert process.returncode == 0 or not check, process.stdout + process.stderr
    return process.stdout.strip()


def get_unit_property(name: str) -> str:
    return run_shell(f"systemctl show --value -p {name} {UNIT}")


@pytest.fixture
def client(request: pytest.FixtureRequest) -> Iterator[Client]:
    failure_count = request.session.testsfailed
    with Client(timeout=30) as client:
        yield client
    if request.session.testsfailed > failure_count:
        print(run_shell(f"journalctl -n 30 -u {UNIT}"))


def wait_until(client: Client, predicate: Callable[[Message], bool]) -> Message:
    deadline, message = time.monotonic() + TIMEOUT_SECONDS, None
    while time.monotonic() < deadline:
        with suppress(TimeoutError):
            if predicate(message := client.receive()):
                return message
    pytest.fail(f"no match in {TIMEOUT_SECONDS} s; the last message was {message}")


def wait_for_source_state(client: Client, *states: str) -> Message:
    return wait_until(client, lambda message: message["source"] in states)


def is_tracking(message: Message) -> bool:
    return [target["state"] for target in message["targets"]] == ["tracking"]


def assert_error_is_reported(client: Client, command: str, *states: str) -> None:
    run_shell(command)
    start_ns = time.monotonic_ns()
    delay = (wait_for_source_state(client, *states)["published_ns"] - start_ns) / 1e9
    print(f"reported after {max(delay, 0):.1f} s ", end="")
    assert delay < 2


def read_bar_colors(client: Client, count: int) -> list[str]:
    """The colors of the vertical bars, as letters: R, G and B for each channel above 100."""
    image = np.asarray(Image.open(BytesIO(client.get_snapshot().jpeg)))
    height, width = image.shape[:2]
    pixels = [image[height * 9 // 10, (2 * bar + 1) * width // (2 * count)] for bar in range(count)]
    return [
        "".join(c for c, level in zip("RGB", rgb, strict=True) if level > 100) for rgb in pixels
    ]


def restart_service(settings: str) -> None:
    SETTINGS_PATH.write_text(settings)
    run_shell(f"systemctl restart {UNIT}")


def test_new_installation_runs_without_camera_or_driver(client: Client) -> None:
    print(run_shell(INSTALL_COMMAND))
    assert get_unit_property("ActiveState") == "active"
    wait_for_source_state(client, "missing")
    assert Path(f"/proc/{get_unit_property('MainPID')}").owner() == "edgetrack"
    assert SETTINGS_PATH.stat().st_mode & 0o777 == 0o640
    assert not list(Path("/opt/edgetrack/current").glob("lib/*/site-packages/numpy"))
    print(run_shell(f"systemd-analyze security --threshold=25 {UNIT}").splitlines()[-1])


def test_hotplugged_camera_has_correct_colors(client: Client) -> None:
    run_shell("modprobe vivid")
    message = wait_for_source_state(client, "ok")
    assert 0 < message["published_ns"] - message["captured_ns"] < 5e9
    assert read_bar_colors(client, 8) == ["RGB", "RG", "GB", "G", "RB", "R", "B", ""]


def test_upgrade_retains_settings(client: Client) -> None:
    settings = (
        VIVID_SETTINGS + 'hflip = true\nsize = "320x180"\nmax_exposure_ms = 5\nmetrics = 9555\n'
    )
    SETTINGS_PATH.write_text(settings)
    run_shell("v4l2-ctl -c percentage_of_dropped_buffers=100")  # reduces the emulator's load
    old = Path("/opt/edgetrack/current").resolve()
    run_shell(INSTALL_COMMAND)
    run_shell("v4l2-ctl -c percentage_of_dropped_buffers=0")
    assert SETTINGS_PATH.read_text() == settings
    assert not old.exists()
    assert wait_for_source_state(client, "ok")["size"] == [320, 180]
    assert read_bar_colors(client, 8) == ["", "B", "R", "RB", "G", "GB", "RG", "RGB"]
    with urlopen("http://127.0.0.1:9555/metrics") as page:
        assert b"edgetrack_" in page.read()


def test_doctor_reports_no_error() -> None:
    print(run_shell("edgetrack doctor"))


def test_clock_step_changes_only_time(client: Client) -> None:
    client.select((10, 5, 100, 60))  # vivid's caption
    before = wait_until(client, is_tracking)
    run_shell("date -s '-1 year'")
    after = wait_until(client, lambda message: message["time"] < before["time"])
    assert (after["run"], after["source"]) == (before["run"], "ok")
    assert 0 < after["captured_ns"] - before["captured_ns"] < 10e9
    assert is_tracking(after)
    run_shell("date -s '+1 year'")


def test_stalled_camera_recovers(client: Client) -> None:
    assert_error_is_reported(client, "v4l2-ctl -c percentage_of_dropped_buffers=100", "stalled")
    assert client.get_status()["source"] == "stalled"
    run_shell("v4l2-ctl -c percentage_of_dropped_buffers=0")
    wait_for_source_state(client, "ok")


def test_target_is_redetected_after_camera_reconnects(client: Client) -> None:
    run = wait_for_source_state(client, "ok")["run"]
    assert_error_is_reported(
        client, f"echo vivid.0 >{DRIVER_DIRECTORY}/unbind", "missing", "stalled"
    )
    wait_for_source_state(client, "missing")
    run_shell("modprobe -r vivid && modprobe vivid")
    assert wait_until(client, is_tracking)["run"] == run


@pytest.mark.parametrize(
    "signal_number", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"]
)
def test_target_is_restored_after_process_restart(client: Client, signal_number: int) -> None:
    run = client.get_status()["run"]
    os.kill(int(get_unit_property("MainPID")), signal_number)
    wait_until(client, lambda message: message["run"] != run and is_tracking(message))
    expected = "'watchdog'" if signal_number == signal.SIGSTOP else "'signal'"
    assert expected in run_shell(f"journalctl -u {UNIT} | grep 'Failed with result' | tail -1")


def test_busy_camera_is_opened_after_release(client: Client) -> None:
    run_shell(f"systemctl stop {UNIT}")
    assert get_unit_property("Result") == "success"
    with subprocess.Popen(
        ["v4l2-ctl", "-p1", "--stream-mmap"], stderr=subprocess.PIPE
    ) as other_process:
        assert other_process.stderr
        other_process.stderr.read(1)
        restart_service(VIVID_SETTINGS)
        wait_for_source_state(client, "busy")
        other_process.terminate()
    wait_for_source_state(client, "ok")


def test_camera_without_permission_is_reported(client: Client) -> None:
    run_shell("chmod 600 /dev/video0 && v4l2-ctl -c inject_fatal_streaming_error=1")
    wait_for_source_state(client, "denied")
    run_shell("chmod 660 /dev/video0")
    wait_for_source_state(client, "ok")


def test_picamera2_opens_initially_missing_camera(client: Client) -> None:
    # The second camera, since libcamera's virtual pipeline fails permanently if it finds none.
    VIRTUAL_CONFIG_PATH.parent.mkdir(parents=True, exist_ok=True)
    VIRTUAL_CONFIG_PATH.write_text(VIRTUAL_CAMERA.format(0))
    restart_service('source = "picamera:1"\nhflip = true\nhistory_mb = 1\n')
    wait_for_source_state(client, "missing")
    VIRTUAL_CONFIG_PATH.write_text(VIRTUAL_CAMERA.format(0) + VIRTUAL_CAMERA.format(1))
    message = wait_for_source_state(client, "ok")
    assert message["size"] == [640, 480]
    assert 0 < message["published_ns"] - message["captured_ns"] < 5e9
    # The pattern scrolls, so only the order of its bars is known.
    bars = " ".join(dict.fromkeys(color or "-" for color in read_bar_colors(client, 8)))
    assert bars in "- B R RB G GB RG RGB - B R RB G GB RG RGB"
    assert len(bars.split()) >= 7
    run_shell(f"systemctl stop {UNIT}")
    assert get_unit_property("Result") == "success"


def test_remote_endpoint_requires_keys() -> None:
    SETTINGS_PATH.write_text('source = "/dev/video9"\npublish = "tcp://*:5555"\n')
    run_shell(f"systemctl restart {UNIT}", check=False)
    assert get_unit_property("ExecMainStatus") == "78"
    client_key = KEY_PATTERN.findall(run_shell("edgetrack keys"))[0]
    output = run_shell(f"sudo -u edgetrack edgetrack keys allow {client_key}")
    run_shell(f"systemctl restart {UNIT}")
    assert "missing" not in run_shell("edgetrack status", check=False)
    run_shell(f"edgetrack keys trust 127.0.0.1 {KEY_PATTERN.findall(output)[0]}")
    assert "missing" in run_shell("edgetrack status")
    run_shell("edgetrack keys forget 127.0.0.1")


def test_sandbox_permits_ipc_sockets_and_recording() -> None:
    endpoint = "ipc:///run/edgetrack/camera/boxes"
    recording = Path("/var/lib/edgetrack/camera/recording")
    restart_service(
        f'{VIVID_SETTINGS}publish = "{endpoint}"\ncontrol = "{endpoint}-control"\n'
        f'record = "{recording}"\n'
    )
    with Client(endpoint) as client:
        wait_until(client, lambda message: (message["frame"] or 0) > 5)
    status = f"edgetrack status --connect {endpoint}"
    assert "/dev/video0" in run_shell(
        f"setpriv --reuid nobody --regid edgetrack --clear-groups {status}"
    )
    run_shell(f"! setpriv --reuid nobody --regid nogroup --clear-groups {status}")
    run_shell(f"systemctl stop {UNIT}")
    assert sum(file.stat().st_size for file in recording.rglob("*")) > 10_000


def test_invalid_settings_are_not_retried() -> None:
    SETTINGS_PATH.write_text('sorce = "demo"\n')
    run_shell(f"systemctl restart {UNIT}", check=False)
    assert get_unit_property("ActiveState") == "failed"
    assert get_unit_property("ExecMainStatus") == "78"
    assert re.search("failed, and last said: .*sorce.*source", run_shell("! edgetrack doctor"))


def test_uninstall_retains_settings_and_purge_removes_them() -> None:
    run_shell("systemd/install.sh --uninstall")
    assert not Path("/opt/edgetrack").exists()
    assert get_unit_property("LoadState") == "not-found"
    assert SETTINGS_PATH.exists()
    run_shell("systemd/install.sh --purge")
    assert not SETTINGS_PATH.parent.exists()
    assert "edgetrack" not in run_shell("getent passwd; getent group; ls /var/lib /usr/local/bin")
