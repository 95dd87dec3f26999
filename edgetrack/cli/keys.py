import argparse
import os
import socket
from pathlib import Path

from edgetrack.core.files import acquire_file_lock
from edgetrack.protocol.endpoints import LOOPBACK_HOST, PUBLISH_PORT, Endpoint
from edgetrack.protocol.keys import KeyStore, get_default_keys_path, parse_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With no action, it prints this host's key, and creates it if it is missing. "
        "example: edgetrack keys allow KEY laptop"
    )
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    allow = actions.add_parser("allow", help="on a camera: authorize the client with this key")
    allow.add_argument("key")
    allow.add_argument("note", nargs="?", default="", help="the key's owner")
    revoke = actions.add_parser("revoke", help="on a camera: remove an authorized key")
    revoke.add_argument("key", help="the key, or its note")
    trust = actions.add_parser("trust", help="on a client: expect this key from a host's daemon")
    trust.add_argument("host")
    trust.add_argument("key")
    forget = actions.add_parser("forget", help="on a client: connect to a host without keys again")
    forget.add_argument("host")
    for each in parser, *actions.choices.values():
        each.add_argument(
            "--keys",
            type=Path,
            default=get_default_keys_path() if each is parser else argparse.SUPPRESS,
            metavar="FILE",
            help=f"the key file ({get_default_keys_path()})".replace("%", "%%"),
        )


def run(args: argparse.Namespace) -> None:
    # The directory is locked, since each write replaces the file.
    directory = Path(os.path.realpath(args.keys)).parent
    with acquire_file_lock(directory, f"update {args.keys}", is_directory=True, blocking=True):
        file_exists = args.keys.exists()
        keys = KeyStore.read(args.keys) if file_exists else KeyStore.generate()
        output = apply_key_action(keys, args) if args.action else format_keys(keys, args.keys)
        if args.action or not file_exists:
            keys.write(args.keys)
    print(output)


def apply_key_action(keys: KeyStore, args: argparse.Namespace) -> str:
    authorized_keys = keys.authorized_keys
    if args.action == "allow":
        if not args.note.isprintable():
            raise ValueError("a note is one line of text")
        authorized_keys[parse_key(args.key)] = args.note
        command = f"edgetrack keys trust {socket.gethostname()}.local {keys.public_key}"
        return f"Allowed. On that client, with the name that it uses for this host:\n  {command}"
    if args.action == "revoke":
        matches = [key for key, note in authorized_keys.items() if args.key in (key, note or key)]
        for key in matches or [parse_key(args.key)]:
            if authorized_keys.pop(key, None) is None:
                raise ValueError(f"{args.key} is not an authorized key")
        return "Revoked. A running daemon disconnects that client within a second."
    host = Endpoint.parse(args.host, PUBLISH_PORT).host or LOOPBACK_HOST
    if args.action == "trust":
        keys.known_hosts[host] = parse_key(args.key)
        return f"Trusted. Try:\n  edgetrack status --connect {args.host}"
    if not keys.known_hosts.pop(host, None):
        raise ValueError(f"{host} is not a trusted host")
    return f"Removed {host}."


def format_keys(keys: KeyStore, path: Path) -> str:
    return "\n".join(
        [
            f"This host's keys are in {path}. To authorize it, run this on the camera:",
            f"  edgetrack keys allow {keys.public_key} {socket.gethostname()}",
            *(f"allowed  {key}  {note}" for key, note in keys.authorized_keys.items()),
            *(f"trusted  {key}  {host}" for host, key in keys.known_hosts.items()),
        ]
    )
