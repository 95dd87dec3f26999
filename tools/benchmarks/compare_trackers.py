"""Accuracy and speed of trackers side by side, from one run of `edgetrack replay` on one thread.

    python -m tools.benchmarks.compare_trackers PATH... --tracker default --tracker PEER

Other options go to `edgetrack replay`.
"""

import json
import subprocess
import sys

from edgetrack.replay.tables import format_table

METRICS = (
    *("auc", "multi_start_auc", "f50", "f25", "ghost", "false_tracking", "recovered", "roc"),
    *("roc_all", "ms", "p99_ms", "init_ms"),
)


def main() -> int:
    command = [sys.executable, "-m", "edgetrack", "replay", "--jobs=1", "--fresh", "--json"]
    replay = subprocess.run([*command, *sys.argv[1:]], stdout=subprocess.PIPE, text=True)
    if replay.returncode or not replay.stdout.startswith("{"):
        print(__doc__, file=sys.stderr)
        return replay.returncode
    summary = json.loads(replay.stdout)
    rows = [["tracker", *METRICS, "ms / first"]]
    for tracker, means in summary["means"].items():
        values = [*(means[name] for name in METRICS), means["ms"] / summary["mean"]["ms"]]
        rows.append([tracker, *("-" if value is None else f"{value:.3f}" for value in values)])
    print(format_table(rows, 1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
