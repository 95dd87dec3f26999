import argparse

from edgetrack.cli.connection import add_connection_arguments, add_target_arguments, create_client
from edgetrack.client.formatting import format_box, format_target_name
from edgetrack.core.validation import parse_box, parse_point


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack select 165,101,59,82 --name balloon"
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("box_text", nargs="?", metavar="X,Y,W,H", help="the target's box, in pixels")
    group.add_argument("--box", metavar="X,Y,W,H", help="the same")
    group.add_argument("--point", metavar="X,Y", help="propose a box around this point")
    parser.add_argument("--frame", type=int, metavar="N", help="on this frame, up to 3 s old")
    add_target_arguments(parser, new=True)
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    point = None if args.point is None else parse_point(args.point)
    box = None if point else parse_box(args.box_text or args.box or "")
    with create_client(args) as client:
        reply = client.select(
            box, point=point, frame=args.frame, name=args.name, id=args.id, add=args.add
        )
    box_text = format_box(reply["box"])
    print(f"following {format_target_name(reply)} from {box_text} in frame {reply['frame']}")
