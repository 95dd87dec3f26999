#!/bin/bash
# Fail if accuracy or diversity on a few real sequences is worse than in tests/baselines/.
# Usage: EDGETRACK_DATA=DIRECTORY [PYTHON=.venv/bin/python] check_baseline.sh [--update]
set -euo pipefail

data=$(realpath -e "${EDGETRACK_DATA:?set it to the directory of sequences}")
cd "$(dirname "$0")/../.."
mode=${1:-}
status=0

check() {
    local baseline=tests/baselines/$1.json scores
    local command=("${PYTHON:-.venv/bin/python}" -m edgetrack "${@:2}")
    if [[ $mode == --update ]]; then
        scores=$("${command[@]}" --json)
        echo "$scores" >"$baseline"
    else
        # Rounding differs between CPUs, and a tracker carries a difference from frame to frame.
        "${command[@]}" --baseline "$baseline" --tolerance 0.05 || status=1
    fi
}

check default replay "$data"/short/{bag,Crossing,Human7,Subway} "$data"/tld/05_pedestrian3
check hidden replay "$data"/short/Human7 --variant hidden
check diversity diversity "$data"/tld/03_pedestrian1 --seeds 1
exit $status
