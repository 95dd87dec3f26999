import argparse
from pathlib import Path

from edgetrack.cli.connection import (
    add_connection_arguments,
    add_target_arguments,
    create_client,
)
from edgetrack.cli.output_arguments import add_overwrite_argument, prepare_client_output
from edgetrack.core.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack save cat.target --name cat"
    parser.add_argument("file", type=Path, metavar="FILE", help="on this computer")
    add_overwrite_argument(parser)
    add_target_arguments(parser)
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with create_client(args) as client:
        data = client.save_bytes(args.id, name=args.name)
    prepare_client_output(args.file, args.keys, args.overwrite)
    write_atomically(args.file, data)
    print(f"saved {args.file}")
