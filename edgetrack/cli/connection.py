"""The options that every client command shares."""

import argparse

from edgetrack.client.client import DEFAULT_TIMEOUT_SECONDS, Client
from edgetrack.core.validation import Validator, make_number_parser
from edgetrack.protocol.endpoints import DEFAULT_PUBLISH, LOOPBACK_HOST


def add_connection_arguments(parser: argparse.ArgumentParser, several: bool = False) -> None:
    group = parser.add_argument_group("the daemon")
    group.add_argument(
        "--connect",
        "--publish",
        action="append" if several else "store",
        metavar="HOST[:PORT]",
        help=f"its endpoint for messages ({DEFAULT_PUBLISH})" + "; repeat for several" * several,
    )
    if not several:
        group.add_argument(
            "--control", metavar="EP", help="its endpoint for commands (the next port)"
        )
        group.add_argument(
            "--timeout",
            type=parse_timeout,
            default=DEFAULT_TIMEOUT_SECONDS,
            metavar="S",
            help=f"seconds to wait for it ({DEFAULT_TIMEOUT_SECONDS})",
        )
    group.add_argument("--keys", metavar="FILE", help="the key file (that of `edgetrack keys`)")


def create_client(args: argparse.Namespace) -> Client:
    return Client(args.connect or LOOPBACK_HOST, args.control, keys=args.keys, timeout=args.timeout)


def add_target_arguments(parser: argparse.ArgumentParser, new: bool = False) -> None:
    if new:
        parser.add_argument("--name", help="name it; it replaces only a target of that name")
        parser.add_argument("--id", type=int, help="replace the target with this id")
        parser.add_argument("--add", action="store_true", help="keep the other unnamed targets")
    else:
        parser.add_argument("--name", help="the target with this name")
        parser.add_argument("--id", type=int, help="the target with this id")


def make_argument_type(parse: Validator) -> Validator:
    """argparse shows only an ArgumentTypeError's message."""

    def parse_argument(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_argument


parse_timeout = make_argument_type(make_number_parser(0.001, 1e5))
