import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from edgetrack.cli.connection import add_connection_arguments, parse_timeout
from edgetrack.cli.output_arguments import add_overwrite_argument, prepare_client_output
from edgetrack.client.client import Client
from edgetrack.client.formatting import format_message
from edgetrack.client.polling import watch
from edgetrack.core.output_paths import stage_output
from edgetrack.protocol.messages import JsonObject, TargetState
from edgetrack.protocol.rows import STANDARD_OUTPUT, RunRenumbering, make_rows, open_row_writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack watch --json --connect front.local --connect rear.local"
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print every message, as JSON Lines")
    add(
        "--csv",
        nargs="?",
        type=Path,
        const=STANDARD_OUTPUT,
        metavar="FILE",
        help="write a row for each target in each frame (to stdout)",
    )
    add_overwrite_argument(parser)
    parser.add_argument("--count", type=int, metavar="N", help="stop after N messages")
    parser.add_argument(
        "--timeout",
        type=parse_timeout,
        metavar="S",
        help="fail after this long without a message (never)",
    )
    add_connection_arguments(parser, several=True)


def run(args: argparse.Namespace) -> None:
    """Until every source has ended, which a camera never does."""
    if args.csv:
        if len(args.connect or []) > 1:
            raise ValueError("--csv takes one --connect, as its rows do not name a camera")
        prepare_client_output(args.csv, args.keys, args.overwrite)
    with ExitStack() as stack:
        clients = [
            stack.enter_context(Client(address, keys=args.keys, newest=not (args.json or args.csv)))
            for address in args.connect or ["127.0.0.1"]
        ]
        write_message = stack.enter_context(_open_message_writer(args))
        silent_clients: set[Client] = set()
        running_clients, message_count, received_time = set(clients), 0, time.monotonic()
        for client, message in watch(clients):
            if message:
                write_message(message)
                message_count, received_time = message_count + 1, time.monotonic()
                silent_clients.discard(client)
                if message["source"] == "ended":
                    running_clients.discard(client)
                if not running_clients or (args.count is not None and message_count >= args.count):
                    return
            elif args.timeout and time.monotonic() - received_time >= args.timeout:
                raise TimeoutError(f"no message from {client.publish} in {args.timeout:g} s")
            elif client in running_clients - silent_clients:
                print(f"{client.publish} is silent; waiting for it", file=sys.stderr)
                silent_clients.add(client)


@contextmanager
def _open_message_writer(args: argparse.Namespace) -> Iterator[Callable[[JsonObject], None]]:
    if not args.csv:
        format_line: Callable[[JsonObject], str] = json.dumps if args.json else format_message
        yield lambda message: print(format_line(message), flush=True)
        return
    previous_key, renumbering = None, RunRenumbering()

    def write_message(message: JsonObject) -> None:
        nonlocal previous_key
        key = message["run"], message["frame"]
        if message["frame"] is not None and key != previous_key:  # a heartbeat repeats its frame
            states = msgspec.convert(message["targets"], list[TargetState])
            frame, states = renumbering.renumber_frame(*key, states)
            write_rows(make_rows(frame, message["time"], states))
            previous_key = key

    with ExitStack() as stack:
        path = stack.enter_context(stage_output(args.csv, is_streamed=True, keep_unfinished=True))
        write_rows = stack.enter_context(open_row_writer(path, "csv"))
        try:
            yield write_message
        except (KeyboardInterrupt, SystemExit):
            if previous_key:
                stack.close()  # a signal is how a live log is finished
            raise
