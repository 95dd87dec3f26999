import argparse
import itertools
import json
from datetime import datetime

from edgetrack.cli.connection import add_connection_arguments, create_client
from edgetrack.client.formatting import format_event


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack events --json --after 0"
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument(
        "--after", type=int, metavar="N", help="start with the backlog after event N; 0 for all"
    )
    parser.add_argument(
        "--consumer", metavar="NAME", help="resume where the last command with this name stopped"
    )
    parser.add_argument("--count", type=int, metavar="N", help="stop after N events")
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if min(args.after or 0, args.count or 0) < 0:
        raise ValueError("--after and --count must not be negative")
    with create_client(args) as client:
        client.get_status()  # fails at once on a wrong address; later timeouts are retried
        events = client.follow_events(args.after, consumer=args.consumer)
        for count, event in enumerate(itertools.islice(events, args.count), 1):
            line = f"{datetime.fromtimestamp(event['time']):%F %T}  {format_event(event)}"
            print(json.dumps(event) if args.json else line, flush=True)
            if args.consumer and count == args.count:
                client.request("acknowledge", consumer=args.consumer, number=event["number"])
