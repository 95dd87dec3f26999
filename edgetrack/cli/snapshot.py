import argparse
from pathlib import Path

from edgetrack.cli.connection import add_connection_arguments, create_client
from edgetrack.cli.output_arguments import add_overwrite_argument, prepare_client_output
from edgetrack.core.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack snapshot now.jpg --boxes"
    parser.add_argument(
        "file", nargs="?", type=Path, default="snapshot.jpg", metavar="FILE", help="snapshot.jpg"
    )
    parser.add_argument("--width", type=int, metavar="PIXELS", help="downscale it to this width")
    parser.add_argument("--boxes", action="store_true", help="draw the targets and zones")
    add_overwrite_argument(parser)
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.file.suffix.lower() not in (".jpg", ".jpeg"):
        raise ValueError(f"a snapshot is a JPEG: end its name with .jpg, unlike {args.file}")
    prepare_client_output(args.file, args.keys, args.overwrite)
    with create_client(args) as client:
        jpeg, message, _ = client.get_snapshot(width=args.width, boxes=args.boxes)
    if message["source"] != "ok":
        raise OSError(f"there is no frame: the source is {message['source']}")
    write_atomically(args.file, jpeg)
    print(f"saved frame {message['frame']} as {args.file}")
