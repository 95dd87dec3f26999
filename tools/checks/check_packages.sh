#!/bin/bash
# Install a wheel, an sdist and a git URL of HEAD, and run each one's demo outside the checkout.
#
#     make build && tools/checks/check_packages.sh
set -euo pipefail
cd "$(dirname "$0")/../.."
unset PYTHONPATH
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$checkout" clone
"$checkout/.venv/bin/python" -m build --outdir dist clone >build.log 2>&1 || {
    cat build.log
    exit 1
}
"$checkout/.venv/bin/python" -m venv venv

for package in dist/*.whl dist/*.tar.gz "git+file://$work/clone"; do
    echo "== $package"
    venv/bin/pip install --quiet "$package"
    venv/bin/edgetrack demo --fps 100 --output demo.mp4 | tail -n 2
    [[ -s demo.mp4 ]]
    for directory in ui/static offline/static; do
        diff -r "clone/edgetrack/$directory" venv/lib/*/site-packages/edgetrack/"$directory"
    done
    # A cluster compares the digests of its workers' code, however each was installed.
    digest='from edgetrack.replay.cache import compute_code_digest as f; print(f(compiled=False))'
    [[ $(venv/bin/python -c "$digest") == $("$checkout/.venv/bin/python" -c "$digest") ]]
    venv/bin/pip uninstall --quiet --yes edgetrack
    rm demo.mp4
done
