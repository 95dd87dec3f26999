#!/bin/bash
# Build the aarch64 wheel, check its instructions, compare its results with this machine's, and
# run a subset of the tests on an emulated Pi 4 with Raspberry Pi OS's libraries.
#
#     make build && tools/arm/check.sh bookworm|trixie [PYTEST ARGUMENTS]
#
# A test path among the arguments replaces the subset.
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
# The tests whose results depend on the CPU, and one in-process daemon. None has a real-time
# deadline or a long sequence, which emulation is too slow for.
test_paths=(
    tests/{core,imaging,kernels,models}
    tests/daemon/test_server.py
    tests/multitarget/test_box_proposal.py
    tests/replay/diversity
    tests/tracking/baselines/test_{colearn,grid}.py
    tests/tracking/test_serialization.py
)
unset EDGETRACK_DATA # skips the tests on real video
"$root/usr/bin/python" -m pytest --override-ini "testpaths=${test_paths[*]}" "$@" || status=1
exit $status
