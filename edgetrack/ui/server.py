"""The page's files and requests, restricted to its own origin."""

import asyncio
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import zmq
from aiohttp import web
from aiohttp.typedefs import Handler

from edgetrack.client.client import Client
from edgetrack.protocol.limits import MAX_TARGET_BYTES
from edgetrack.ui.access import create_token_middleware, create_user_middleware
from edgetrack.ui.mjpeg import MjpegStream
from edgetrack.ui.preview import PreviewProvider

if TYPE_CHECKING:  # Bookworm's aiohttp lacks it
    from aiohttp.typedefs import Middleware

STATIC = Path(__file__).with_name("static")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@web.middleware
async def enforce_same_origin(request: web.Request, handler: Handler) -> web.StreamResponse:
    """For a server on loopback that has no token."""
    # Another site can point its own name at loopback, but the browser then sends that name.
    if request.url.host not in LOOPBACK:
        raise web.HTTPForbidden(text="open this page as http://127.0.0.1 or http://localhost")
    return await check_origin_header(request, handler)


@web.middleware
async def check_origin_header(request: web.Request, handler: Handler) -> web.StreamResponse:
    # The daemon is reached only by POST, and with a POST a browser says which site sends it.
    origins = f"{request.scheme}://{request.host}", f"https://{request.host}"  # a proxy may add TLS
    if request.method == "POST" and request.headers.get("Origin") not in origins:
        raise web.HTTPForbidden(text="only edgetrack's own page may send this")
    return await handler(request)


@web.middleware
async def convert_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TimeoutError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
    except (ValueError, OSError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def create_access_middlewares(client: Client, token: str | None) -> list["Middleware"]:
    if token:
        return [create_token_middleware(token), check_origin_header]
    if client.publish.path or client.subscriber.mechanism == zmq.CURVE:  # it restricts its clients
        return [create_user_middleware(), enforce_same_origin]
    return [enforce_same_origin]


def create_application(client: Client, token: str | None = None) -> web.Application:
    provider = PreviewProvider(client)

    async def serve_index(request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def get_preview(request: web.Request) -> web.Response:
        width, map_view = _parse_integer(request, "width"), request.query.get("map")
        return web.json_response(await asyncio.to_thread(provider.fetch_preview, width, map_view))

    # The page always adds: a target is replaced only by its id.

    async def select_target(request: web.Request) -> web.Response:
        query = request.query
        fields: dict[str, Any] = {key: _parse_integer(request, key) for key in ("frame", "id")}
        fields |= {key: query[key].split(",") for key in ("box", "point") if key in query}
        jpeg = await read_body(request) or None
        reply = await asyncio.to_thread(client.select, add=True, jpeg=jpeg, **fields)
        return web.json_response(reply)

    async def load_target(request: web.Request) -> web.Response:
        data, id = await read_body(request), _parse_integer(request, "id")
        return web.json_response(await asyncio.to_thread(client.load_bytes, data, id=id, add=True))

    async def rename_target(request: web.Request) -> web.Response:
        name, id = request.query.get("name") or None, _parse_integer(request, "id")
        return web.json_response(await asyncio.to_thread(client.rename, name, id))

    async def clear_targets(request: web.Request) -> web.Response:
        id = _parse_integer(request, "id")
        return web.json_response(await asyncio.to_thread(client.clear, id))

    async def save_target(request: web.Request) -> web.Response:
        id = _parse_integer(request, "id")
        return web.Response(body=await asyncio.to_thread(client.save_bytes, id))

    async def set_zone(request: web.Request) -> web.Response:
        name, body = request.query.get("name"), await read_body(request)
        fields = {"name": name, "polygon": json.loads(body) if body else None}
        fields |= {key: request.query.get(key) for key in ("dwell", "cooldown")}
        return web.json_response((await asyncio.to_thread(client.request, "zone", **fields))[0])

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(
        middlewares=[*create_access_middlewares(client, token), convert_errors],
        client_max_size=MAX_TARGET_BYTES + 1,
    )
    app.on_response_prepare.append(add_headers)
    app.add_routes([web.get("/", serve_index), web.static("/static", STATIC)])
    handlers = {
        "/preview": get_preview,
        "/select": select_target,
        "/load": load_target,
        "/rename": rename_target,
        "/clear": clear_targets,
        "/save": save_target,
        "/zone": set_zone,
    }
    app.add_routes(web.post(path, handler) for path, handler in handlers.items())
    MjpegStream(client).add_routes(app)
    return app


async def read_body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise ValueError(f"the upload exceeds {MAX_TARGET_BYTES >> 20} MB") from None


def _parse_integer(request: web.Request, name: str) -> int | None:
    return int(request.query[name]) if name in request.query else None
