import argparse
import json

from edgetrack.cli.connection import add_connection_arguments, create_client
from edgetrack.client.formatting import format_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack status --connect pi.local"
    parser.add_argument("--json", action="store_true", help="print the daemon's whole reply")
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with create_client(args) as client:
        status = client.get_status()
    if args.json:
        print(json.dumps(status))
        return
    size = "{}x{}, ".format(*status["size"]) if status["size"] else ""
    rows = [
        ("camera", "{camera}, run {run}, up {uptime:.0f} s".format(**status)),
        ("source", "{source_name}: {source} {source_detail}".format(**status).strip()),
        ("frames", size + "{fps} a second; {frames} done, {dropped} dropped".format(**status)),
        ("latency", "{latency_ms:.2f} ms, at worst {worst_latency_ms:.2f}".format(**status)),
        *(("target", format_target(target)) for target in status["targets"]),
        *(("target", f"#{id} catching up") for id in status["catching_up"]),
        *(
            ("zone", f"{name}: occupancy {'unknown' if count is None else count}")
            for name, count in status.get("occupancy", {}).items()
        ),
    ]
    if status.get("damaged"):
        rows.append(("damaged", "{damaged} frames could not be decoded".format(**status)))
    if not status["targets"]:
        rows.append(("target", "none: choose one with `edgetrack select` or `edgetrack ui`"))
    for title, output in ("record", status["recording"]), ("clips", status.get("clips")):
        if output:
            counts = f"{output['bytes'] / 1e6:.0f} MB, {output['skipped']} entries skipped"
            rows.append((title, f"{counts} {output['error']}".strip()))
    if status.get("save_error"):
        rows.append(("error", f"a target is not saved: {status['save_error']}"))
    rows += (("warning", warning) for warning in status.get("warnings", []))
    for title, text in rows:
        print(f"{title:<9}{text}")
