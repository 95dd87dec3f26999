#!/bin/bash
# Install this checkout's aarch64 wheel and the test dependencies into the tree of root.sh, and
# print the wheel's path.
#
#     make build && tools/arm/install.sh bookworm|trixie
set -euo pipefail
cd "$(dirname "$0")/../.."
suite=${1:?name the release: bookworm or trixie}
root=$(tools/arm/root.sh "$suite")
wheel=$(tools/arm/wheel.sh "$suite")
version=$(basename "$root"/usr/include/python3.* | sed s/python//)

opencv='opencv-python-headless'
[[ $suite != bookworm ]] || opencv+='==4.10.0.84'
packages=$root/usr/local/lib/python$version/dist-packages
if [[ ! -e $root/installed ]]; then
    # The pin only picks versions that suit the system's NumPy, which is the one to be tested.
    numpy=$(basename "$root"/usr/lib/python3/dist-packages/numpy-*-info | grep -oE '[0-9]+(\.[0-9]+)+')
    # With --python-version in place of --python, pip would choose dependencies for its own Python.
    .venv/bin/pip --python "$root/usr/bin/python" install --quiet --upgrade --no-compile \
        --only-binary=:all: --target "$packages" --no-warn-conflicts "numpy==$numpy" "$opencv" \
        av jinja2 msgspec pyyaml tomli-w tqdm prometheus-client aiohttp matplotlib \
        paho-mqtt pymavlink pyserial pytest hypothesis jsonschema >&2
    rm -r "$packages"/numpy*
    touch "$root/installed"
fi
rm -rf "$packages"/edgetrack*
.venv/bin/pip install --quiet --no-compile --no-deps --platform linux_aarch64 \
    --python-version "$version" --upgrade --target "$packages" "$wheel" >&2
echo "$wheel"
