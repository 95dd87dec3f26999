#!/bin/bash
# Cross-compile a wheel for 64-bit Raspberry Pi OS into dist/, and print its path.
#
#     make build && tools/arm/wheel.sh bookworm|trixie
#
# Needs what root.sh needs, and: apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$(tools/arm/root.sh "${1:?name the release: bookworm or trixie}")
headers=$(echo "$root"/usr/include/python3.*)
minor=${headers##*.}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$work"
CC=aarch64-linux-gnu-gcc LDSHARED='aarch64-linux-gnu-gcc -shared' \
    CFLAGS="-O2 -DNDEBUG -march=armv8-a -I$headers -idirafter $root/usr/include" \
    SETUPTOOLS_EXT_SUFFIX=.cpython-3$minor-aarch64-linux-gnu.so \
    .venv/bin/pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work" "$work" >&2
wheel=$(.venv/bin/wheel tags --python-tag "cp3$minor" --abi-tag "cp3$minor" \
    --platform-tag linux_aarch64 "$work"/*.whl)
install -D -m 644 "$work/$wheel" "dist/$wheel"
echo "dist/$wheel"
