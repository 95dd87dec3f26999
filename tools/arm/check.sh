#!/bin/bash
# Build the aarch64 wheel, check its instructions, compare its results with this machine's, and
# run the tests against it on an emulated Pi 4 with Raspberry Pi OS's libraries.
#
#     make build && tools/arm/check.sh bookworm|trixie [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/../.."
suite=${1:?name the release: bookworm or trixie}
shift
root=$(tools/arm/root.sh "$suite")
wheel=$(tools/arm/install.sh "$suite")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

status=0
.venv/bin/python tools/arm/neon.py "$wheel" || status=1
.venv/bin/python tools/arm/compare_results.py record "$work"

# A copy without the package's source, so that only the wheel can be imported.
git ls-files -z --cached --others --exclude-standard ':!edgetrack' | xargs -0 cp --parents -t "$work"
cd "$work"
unset PYTHONPATH
unset PYTHONDONTWRITEBYTECODE # or every daemon that a test starts compiles NumPy's sources again
"$root/usr/bin/python" tools/arm/compare_results.py compare . || status=1
# These need a tracker that keeps up with a video, or would count the emulator's thread.
excluded=(test_published_boxes test_cli_commands test_snapshot_includes test_opencv_starts_no)
"$root/usr/bin/python" -m pytest "${excluded[@]/#/--deselect=tests/daemon/test_service.py::}" "$@" ||
    status=1
exit $status
