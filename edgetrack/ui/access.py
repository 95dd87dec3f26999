"""Authorizes requests: by a token, or on loopback by the local user that sends them."""

import asyncio
import os
import re
import secrets
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler

from edgetrack.core.files import read_bytes_limited, write_atomically

if TYPE_CHECKING:  # Bookworm's aiohttp lacks it
    from aiohttp.typedefs import Middleware

MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH = 16, 256
TCP_ESTABLISHED = "01"


def load_token(path: Path) -> str:
    """Create the file with a random token if it does not exist."""
    if not path.exists():
        write_atomically(path, f"{secrets.token_hex(16)}\n".encode(), 0o600)
    token = read_bytes_limited(path, 4 * MAX_TOKEN_LENGTH).decode("utf-8-sig", "replace").strip()
    if not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},{MAX_TOKEN_LENGTH}}}", token):
        raise ValueError(
            f"{path} must contain only a token of {MIN_TOKEN_LENGTH} to {MAX_TOKEN_LENGTH} ASCII "
            "characters without spaces; delete it to have one generated"
        )
    return token


def create_token_middleware(token: str) -> "Middleware":
    @web.middleware
    async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        credential = parse_authorization(request.headers.get("Authorization", ""))
        if not secrets.compare_digest(credential.encode(errors="replace"), token.encode()):
            raise web.HTTPUnauthorized(
                headers={"WWW-Authenticate": 'Basic realm="edgetrack"'},
                text="log in with any user name, and the token as the password",
            )
        return await handler(request)

    return require_token


def parse_authorization(header: str) -> str:
    """Return a bearer token or a Basic password, or "" if the header has neither."""
    scheme, _, value = header.partition(" ")
    try:
        return value.strip() if scheme.lower() == "bearer" else BasicAuth.decode(header).password
    except ValueError:
        return ""


def create_user_middleware() -> "Middleware":
    """Every local user can connect to loopback, including those that the daemon rejects."""
    authorized_connections: WeakSet[asyncio.Task[None]] = WeakSet()

    @web.middleware
    async def require_same_user(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.task not in authorized_connections:
            addresses = request.get_extra_info("peername"), request.get_extra_info("sockname")
            if not all(addresses) or find_socket_owner(*addresses) not in (0, os.getuid()):
                raise web.HTTPForbidden(
                    text="only the user that runs edgetrack ui has access, without --token-file"
                )
            authorized_connections.add(request.task)
        return await handler(request)

    return require_same_user


def find_socket_owner(local: tuple[str, int], remote: tuple[str, int]) -> int | None:
    """Return the user id of this host's IPv4 socket with these addresses."""
    expected = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (local, remote)
    ]
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    # The kernel lists a closed socket as root's.
    return next((int(row[7]) for row in rows if row[1:4] == [*expected, TCP_ESTABLISHED]), None)
