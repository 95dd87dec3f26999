"""`edgetrack stream`: the daemon's video as H.264, for a ground station or a video server."""

import argparse
import dataclasses
import os

import av

from edgetrack.cli.connection import add_connection_arguments, create_client, make_argument_type
from edgetrack.cli.lifecycle import initialize_service
from edgetrack.core.validation import make_choice_parser, make_number_parser
from edgetrack.stream.destination import Destination
from edgetrack.stream.encoder import HARDWARE_CODEC, SOFTWARE_CODEC, StreamEncoder
from edgetrack.stream.pipeline import fetch_snapshots, run_stream
from edgetrack.stream.sender import StreamSender

DEFAULT_KILOBIT_RATE = 2000
CODEC_NAMES = {"auto": None, "hardware": HARDWARE_CODEC, "software": SOFTWARE_CODEC}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack stream udp://192.168.1.20:5600"
    parser.add_argument(
        "destination",
        type=make_argument_type(Destination.parse),
        help="udp://HOST:PORT for RTP, or rtsp://[USER@]HOST[:PORT]/PATH with $RTSP_PASSWORD",
    )
    parser.add_argument("--boxes", action="store_true", help="draw the targets and zones")
    parser.add_argument(
        "--width",
        type=make_argument_type(make_number_parser(16, 16384, integer=True)),
        metavar="PIXELS",
        help="downscale wider frames to this",
    )
    parser.add_argument(
        "--bitrate",
        type=make_argument_type(make_number_parser(50, 100_000, integer=True)),
        default=DEFAULT_KILOBIT_RATE,
        metavar="KBIT/S",
        help=f"the video's bit rate ({DEFAULT_KILOBIT_RATE})",
    )
    parser.add_argument(
        "--encoder",
        type=make_argument_type(make_choice_parser(*CODEC_NAMES)),
        default="auto",
        metavar="|".join(CODEC_NAMES),
        help="auto uses the hardware if it works (auto)",
    )
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    password = args.destination.password or os.environ.get("RTSP_PASSWORD", "")
    sender = StreamSender(dataclasses.replace(args.destination, password=password))
    encoder = StreamEncoder(CODEC_NAMES[args.encoder], 1000 * args.bitrate)
    with create_client(args) as client:
        client.subscriber.poll(0)  # a bad address or key file is rejected here, not retried
        snapshots = fetch_snapshots(client, args.width, args.boxes, initialize_service())
        try:
            run_stream(snapshots, encoder, sender)
        except av.FFmpegError as error:
            raise OSError(f"--encoder {args.encoder} failed: {error.strerror}") from None
