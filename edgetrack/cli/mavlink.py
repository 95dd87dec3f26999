import argparse
from importlib.util import find_spec

from edgetrack.bridges.pan_tilt import DEFAULT_DELAY_SECONDS, DEFAULT_MAX_RATE
from edgetrack.cli.connection import add_connection_arguments, create_client, make_argument_type
from edgetrack.cli.lifecycle import initialize_service
from edgetrack.core.validation import make_number_parser, parse_name
from edgetrack.stream.destination import Destination

DEFAULT_VIDEO_PORT = 5600  # where QGroundControl and Mission Planner listen
MAX_VIDEO_URL_BYTES = 159  # of VIDEO_STREAM_INFORMATION


def parse_video(text: str) -> Destination | None:
    if text.lower() == "none":
        return None
    destination = Destination.parse(f"udp://0.0.0.0:{text}" if text.isdecimal() else text)
    if destination.user or destination.password:
        raise ValueError("the URL must have no login: everyone on the link receives and logs it")
    if len(destination.url.encode()) > MAX_VIDEO_URL_BYTES:
        raise ValueError(f"the URL exceeds MAVLink's limit of {MAX_VIDEO_URL_BYTES} bytes")
    return destination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack mavlink --link udpout:127.0.0.1:14550 --gimbal"
    parser.add_argument(
        "--link",
        required=True,
        metavar="ADDRESS",
        help="udpout:HOST:PORT, udpin:HOST:PORT, tcp:HOST:PORT, or a serial device",
    )
    parser.add_argument(
        "--name",
        type=make_argument_type(parse_name),
        default="mavlink",
        help="the name of the target that this bridge selects and reports (mavlink)",
    )
    parser.add_argument(
        "--video",
        type=make_argument_type(parse_video),
        default=str(DEFAULT_VIDEO_PORT),
        metavar="PORT|URL",
        help=f"the stream to announce: a UDP port, rtsp://HOST/PATH or none ({DEFAULT_VIDEO_PORT})",
    )
    parser.add_argument("--gimbal", action="store_true", help="keep the target centered")
    for flag, minimum, maximum, default, metavar, description in [
        ("--baud", 1200, 10**7, 57600, "N", "a serial device's baud rate"),
        ("--system", 1, 255, 1, "ID", "the vehicle's system id"),
        ("--component", 7, 255, 100, "ID", "this camera's component id"),
        ("--video-delay", 0, 2, 0.2, "S", "from capture to the arrival of a box drawn on it"),
        ("--gimbal-manager", 1, 255, 1, "ID", "the gimbal manager's component id"),
        ("--gimbal-delay", 0, 1, DEFAULT_DELAY_SECONDS, "S", "from a command to the motors"),
        ("--gimbal-max-rate", 1, 360, DEFAULT_MAX_RATE, "DEG/S", "the limit of each axis"),
    ]:
        parse = make_number_parser(minimum, maximum, integer=isinstance(default, int))
        parser.add_argument(
            flag,
            type=make_argument_type(parse),
            default=default,
            metavar=metavar,
            help=f"{description} ({default:g})",
        )
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not find_spec("pymavlink") or not find_spec("serial"):
        raise ValueError("the bridge needs pymavlink: install edgetrack's `mavlink` extra")
    from edgetrack.bridges.mavlink.bridge import Bridge
    from edgetrack.bridges.mavlink.gimbal import GimbalDriver
    from edgetrack.bridges.mavlink.link import Link

    link, gimbal = Link(args.link, args.baud, args.system, args.component), None
    with create_client(args) as client:
        if args.gimbal:
            if not client.publish.is_local:
                raise ValueError("--gimbal needs a daemon on this host, whose clock dates frames")
            gimbal = GimbalDriver(
                link, args.gimbal_manager, args.gimbal_delay, args.gimbal_max_rate
            )
        bridge = Bridge(client, link, args.name, args.video, args.video_delay, gimbal)
        bridge.run(initialize_service())
