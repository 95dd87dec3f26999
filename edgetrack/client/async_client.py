"""The client for asyncio."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import zmq.asyncio

from edgetrack.client.client import Client
from edgetrack.client.events import EventReader
from edgetrack.protocol.messages import JsonObject

P = ParamSpec("P")
T = TypeVar("T")


def wrap_command(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def run_command(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self.client, *args, **kwargs)

    return run_command


class AsyncClient:
    """Takes Client's arguments, and has its methods as coroutines.

    Messages arrive on the event loop. Commands run on its default executor, and one that has
    started still completes if its task is cancelled.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.client = Client(*args, **kwargs)
        self.client.subscriber_context_type = zmq.asyncio.Context

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        self.client.close_subscriber()  # on the event loop, with which it is registered
        await asyncio.to_thread(self.client.close)

    async def receive(self, timeout: float | None = None) -> JsonObject:
        """Return the newest message that has not been received yet."""
        subscriber = cast(zmq.asyncio.Socket, self.client.subscriber)
        with self.client.apply_receive_timeout(timeout):
            return self.client.decode_published_message(await subscriber.recv())

    async def __aiter__(self) -> AsyncIterator[JsonObject]:
        """Yield messages until a video ends."""
        while (message := await self.receive())["source"] != "ended":
            yield message

    async def follow_events(
        self, after: int | None = None, *, consumer: str | None = None
    ) -> AsyncIterator[JsonObject]:
        """See Client.follow_events."""
        reader = EventReader(self.client.request, after, consumer)
        while True:
            with suppress(TimeoutError):
                message = await self.receive()
                for event in await asyncio.to_thread(reader.read_events, message):
                    yield event
                    await asyncio.to_thread(reader.acknowledge, event["number"], reader.run)
                if message["source"] == "ended":
                    return

    get_status = wrap_command(Client.get_status)
    get_snapshot = wrap_command(Client.get_snapshot)
    select = wrap_command(Client.select)
    submit_detections = wrap_command(Client.submit_detections)
    rename = wrap_command(Client.rename)
    clear = wrap_command(Client.clear)
    set_zone = wrap_command(Client.set_zone)
    remove_zone = wrap_command(Client.remove_zone)
    report_camera_motion = wrap_command(Client.report_camera_motion)
    save = wrap_command(Client.save)
    save_bytes = wrap_command(Client.save_bytes)
    load = wrap_command(Client.load)
    load_bytes = wrap_command(Client.load_bytes)
    request = wrap_command(Client.request)
    status, picture = get_status, get_snapshot  # deprecated
