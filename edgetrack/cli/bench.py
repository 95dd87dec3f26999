import argparse
import json

import cv2

from edgetrack.core.system_info import describe_cpu, read_cpu_temperature
from edgetrack.replay.profiling import time_stages

SIZES = (640, 480), (1280, 720), (1920, 1080)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack bench --json > board.json"
    parser.add_argument("--json", action="store_true", help="print JSON, not tables")


def run(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    before = read_cpu_temperature()
    sizes = {f"{width}x{height}": time_stages((width, height)) for width, height in SIZES}
    after = read_cpu_temperature()
    if args.json:
        print(json.dumps({"cpu": describe_cpu(), "celsius": [before, after], "ms": sizes}))
        return
    print("CPU:", describe_cpu())
    print(
        "Temperature:",
        f"{before:.0f} C before, {after:.0f} C after" if before and after else "unknown",
    )
    for phase, stages in next(iter(sizes.values())).items():
        print(f"\n{phase + ', ms a frame':24}", *(f"{size:>10}" for size in sizes))
        for stage in stages:
            print(f"  {stage:22}", *(f"{times[phase][stage]:10.3f}" for times in sizes.values()))
