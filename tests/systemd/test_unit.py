"""What can be checked without starting the unit. tools/checks/vm runs it under real systemd."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgetrack.daemon.settings import load_settings, parse_settings
from edgetrack.sources.settings import SourceSettings

SYSTEMD_DIRECTORY = Path(__file__).parents[2] / "systemd"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize(
    "check", ["verify --recursive-errors=no", "security --offline=true --threshold=25"]
)
@pytest.mark.parametrize(
    "name", ["edgetrack", "edgetrack-mqtt", "edgetrack-mavlink", "edgetrack-stream"]
)
def test_unit_is_valid_and_sandboxed(tmp_path, check, name):
    unit = (SYSTEMD_DIRECTORY / f"{name}@.service").read_text()
    copy = tmp_path / f"{name}@front.service"
    copy.write_text(unit.replace("/opt/edgetrack/current/bin/edgetrack", sys.executable))
    process = subprocess.run(
        ["systemd-analyze", *check.split(), copy], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_example_settings_are_valid():
    assert load_settings(SYSTEMD_DIRECTORY / "camera.toml").publish.is_local
    uncommented = re.sub(r"(?m)^#(?=\w+ =|\[)", "", (SYSTEMD_DIRECTORY / "camera.toml").read_text())
    examples = parse_settings(uncommented.encode())
    assert examples.keys() >= set(SourceSettings.__struct_fields__)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["a b"], "letters, digits"), (["--wheel"], "needs a wheel"), (["--all"], "unknown option")],
)
def test_install_script_rejects_invalid_arguments(arguments, cause):
    process = subprocess.run(
        [SYSTEMD_DIRECTORY / "install.sh", *arguments], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert cause in process.stderr
