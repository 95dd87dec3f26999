#!/bin/bash
# Run the install script in a bare Debian Bookworm, then the tests on what it installed: the
# system's NumPy 1.24 and pyzmq 24, with OpenCV 4.10. This is a chroot, so no service starts.
#
#     sudo tools/checks/vm/bookworm.sh [PYTEST ARGUMENTS]
#
# Needs: apt install mmdebstrap
set -euo pipefail
cd "$(dirname "$0")/../../.."

if [[ ${1-} == --inside ]]; then
    shift
    unset EDGETRACK_DATA PYTHONPATH # their directories are outside
    SYSTEMD_OFFLINE=1 systemd/install.sh
    python=/opt/edgetrack/current/bin/python
    rm -r edgetrack # so that only the installed package can be imported
    $python -m pip install --quiet pytest hypothesis jsonschema matplotlib scikit-learn 'numpy==1.24.*'
    $python -c 'import cv2, numpy
assert numpy.__file__.startswith("/usr/lib/") and cv2.__version__ == "4.10.0"'
    exec $python -m pytest "$@"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf "$work/clone.tar"
# shellcheck disable=SC2016 # mmdebstrap sets $1
mmdebstrap --variant=apt --include=ca-certificates,systemd \
    --customize-hook='upload /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt' \
    --customize-hook='mkdir "$1/clone"' --customize-hook="tar-in $work/clone.tar /clone" \
    --customize-hook="chroot \"\$1\" /clone/tools/checks/vm/bookworm.sh --inside ${*@Q}" \
    bookworm /dev/null
