import argparse
import os
import re
from importlib.util import find_spec
from pathlib import Path

from edgetrack.cli.connection import add_connection_arguments, create_client, make_argument_type
from edgetrack.cli.lifecycle import initialize_service
from edgetrack.core.validation import make_number_parser


def parse_topic(text: str) -> str:
    if re.search(r"[+#]|^\$", text) or not text.isprintable() or len(text) > 200:
        raise ValueError("expected at most 200 printable characters, without +, # or a leading $")
    return text.rstrip("/")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: MQTT_PASSWORD=... edgetrack mqtt --broker mqtt://user@broker.local"
    add, topic_type = parser.add_argument, make_argument_type(parse_topic)
    add("--broker", required=True, metavar="URL", help="mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT]")
    add("--ca-file", type=Path, metavar="FILE", help="trust these certificates (the system's)")
    add("--topic", type=topic_type, metavar="PREFIX", help="the base topic (edgetrack/CAMERA)")
    add(
        "--rate",
        type=make_argument_type(make_number_parser(0.01, 1000)),
        default=2.0,
        metavar="HZ",
        help="the maximum rate of positions (2)",
    )
    add(
        "--discovery",
        type=topic_type,
        default="homeassistant",
        metavar="PREFIX",
        help="Home Assistant's discovery prefix (homeassistant); '' disables discovery",
    )
    add("--commands", action="store_true", help="accept select, clear and rename from the broker")
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not find_spec("paho"):
        raise ValueError("the bridge needs paho-mqtt: install edgetrack's `mqtt` extra")
    from edgetrack.bridges.mqtt.bridge import BridgeOptions, MqttBridge
    from edgetrack.bridges.mqtt.broker import BrokerConnection, BrokerUrl

    url = BrokerUrl.parse(args.broker, os.environ.get("MQTT_PASSWORD") or None)
    broker, stop_event = BrokerConnection(url, args.ca_file), initialize_service()
    options = BridgeOptions(args.topic or None, args.discovery, 1 / args.rate, args.commands)
    with create_client(args) as client:
        MqttBridge(client, broker, options).run(stop_event)
