#!/bin/bash
# Fail if a .pyi declares a name or a signature that its compiled module does not have.
# A stub may omit what only other Cython modules use: mypy reports any omission that Python uses.
set -euo pipefail
cd "$(dirname "$0")/../.."
mapfile -t modules < <(find edgetrack -name '*.pyi' | sed 's/\.pyi$//; s|/|.|g')
exec .venv/bin/python -m mypy.stubtest --mypy-config-file tools/checks/stubtest.ini \
    --ignore-missing-stub --ignore-disjoint-bases "$@" "${modules[@]}"
