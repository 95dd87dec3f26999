"""`edgetrack ui`: a page in the browser that shows the video and selects targets."""

import argparse
import errno
import socket
import ssl
import sys
from importlib.util import find_spec
from pathlib import Path

from edgetrack.cli.connection import add_connection_arguments, create_client
from edgetrack.protocol.endpoints import LOOPBACK_HOST

DEFAULT_PORT = 8555


def parse_port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"port {text} is not between 0 and 65535")
    return int(text)


def parse_host(text: str) -> str:
    host = text.strip().strip("[]").lower()
    return LOOPBACK_HOST if host == "localhost" else host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: edgetrack ui --connect pi.local"
    parser.add_argument(
        "--port", type=parse_port, help=f"the page's port ({DEFAULT_PORT}, or any that is free)"
    )
    parser.add_argument(
        "--host",
        type=parse_host,
        default=LOOPBACK_HOST,
        metavar="ADDRESS",
        help=f"the address to listen on; 0.0.0.0 for all ({LOOPBACK_HOST})",
    )
    for flag, description in [
        ("--token-file", "require this file's token as the password; it is created if missing"),
        ("--certificate", "serve HTTPS with this PEM certificate chain"),
        ("--private-key", "the certificate's PEM key, unless its file contains it"),
    ]:
        parser.add_argument(flag, type=Path, metavar="FILE", help=description)
    add_connection_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not find_spec("aiohttp"):
        raise ValueError("the page needs aiohttp: install edgetrack's `ui` extra")
    from aiohttp import web

    from edgetrack.ui.access import load_token
    from edgetrack.ui.server import create_application

    if args.host != LOOPBACK_HOST and not args.token_file:
        raise ValueError(f"--host {args.host} needs --token-file FILE, which is created if missing")
    tls_context = create_tls_context(args.certificate, args.private_key)
    token = load_token(args.token_file) if args.token_file else None
    with create_client(args) as client, open_listener(args.port, args.host) as listener:
        client.subscriber.poll(0)  # a bad address or key file is rejected here, not on the page
        line = f"open {format_url(listener, bool(tls_context))} to see {client.publish}"
        if token:
            line += f"; the password is in {args.token_file}"
        if args.host != LOOPBACK_HOST and not tls_context:
            print("without --certificate, the token and the video are unencrypted", file=sys.stderr)
        web.run_app(
            create_application(client, token),
            sock=listener,
            ssl_context=tls_context,
            print=lambda _: print(line, flush=True),
        )


def create_tls_context(certificate: Path | None, private_key: Path | None) -> ssl.SSLContext | None:
    if not certificate:
        if private_key:
            raise ValueError("--private-key needs --certificate")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, private_key, password="")  # never prompt for one
    except OSError as error:
        is_invalid = isinstance(error, ssl.SSLError)
        reason = "expected PEM, and a matching, unencrypted key" if is_invalid else error.strerror
        raise ValueError(
            f"cannot load the certificate {certificate} with the key in "
            f"{private_key or certificate}: {reason}"
        ) from None
    return context


def open_listener(requested_port: int | None, host: str = LOOPBACK_HOST) -> socket.socket:
    port = DEFAULT_PORT if requested_port is None else requested_port
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=is_ipv6)
    except OSError as error:
        # Another camera's page has the port. Other hosts, however, rely on a fixed URL.
        if requested_port is None and host == LOOPBACK_HOST and error.errno == errno.EADDRINUSE:
            return open_listener(0)
        reason = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot serve on port {port} of {host}: {reason}") from None


def format_url(listener: socket.socket, is_secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http{'s' * is_secure}://{f'[{host}]' if ':' in host else host}:{port}/"
