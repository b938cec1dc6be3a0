from __future__ import annotations

import asyncio
import contextlib
import re
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client as NATS
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from ._connection import Folder, find, find_token
from ._errors import ConfigError, Forbidden, ReinError, Unauthorized, Unreachable
from ._tools import Tool, answer, log

F = TypeVar("F", bound=Callable[..., Any])

ALL_TENANTS = "*"

_NATS_ERRORS = (OSError, asyncio.TimeoutError, nats.errors.Error)


class Worker:
    """Serves plain functions as the tools whose manifest says `worker: NAME`.

    `tenant` is the one that the token is for, or ALL_TENANTS. `token` defaults to REIN_TOKEN. With no `nats`, the
    server is REIN_NATS, or else that of the data folder. Functions that are not async run in `threads` threads.
    """

    def __init__(
        self,
        name: str,
        *,
        tenant: str,
        token: str | None = None,
        nats: str | None = None,
        data: Folder | None = None,
        threads: int = 64,
    ) -> None:
        self._name, self._tenant, self._token, self._nats, self._data = name, tenant, token, nats, data
        self._threads = ThreadPoolExecutor(threads, "rein-worker")
        self._tools: dict[str, Tool] = {}
        self._in_hand: set[asyncio.Task[None]] = set()

    def tool(self, function: F, name: str | None = None) -> F:
        """Serve a function, sync or async, under its own name or another. Use it as a decorator.

        It gets the arguments by name, as the types of its annotations, and a `Call` if it has a parameter for one.
        """
        name = name or function.__name__
        if name in self._tools:
            raise ValueError(f"there is a function for {name} already")
        self._tools[name] = Tool(function)
        return function

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM, and then answer the calls in hand. A second signal ends the process."""

        async def serve() -> None:
            async with self:
                loop, stop, signals = asyncio.get_running_loop(), asyncio.Event(), (signal.SIGINT, signal.SIGTERM)
                for number in signals:
                    signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
                await stop.wait()
                for number in signals:
                    signal.signal(number, signal.SIG_DFL)

        asyncio.run(serve())

    async def __aenter__(self) -> Worker:
        """Start to serve. A server that cannot be reached is an error now, and later is waited for."""
        if not find_token(self._token):
            raise ConfigError("a worker needs a token, or REIN_TOKEN: `rein token create --worker NAME` makes one")
        self._link = await self._listen()
        self._keeper = asyncio.create_task(self._keep_listening())
        return self

    async def __aexit__(self, *_: object) -> None:
        """Take no more calls, and answer those in hand."""
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        connection, subscription, _closed = self._link
        with contextlib.suppress(*_NATS_ERRORS):
            await subscription.drain()  # type: ignore[no-untyped-call]
        await asyncio.gather(*self._in_hand, return_exceptions=True)
        with contextlib.suppress(*_NATS_ERRORS):
            await connection.flush()
        await connection.close()

    async def _listen(self) -> tuple[NATS, Subscription, asyncio.Event]:
        url, token = find(self._nats, self._token, self._data, "REIN_NATS", "nats")
        subject = f"rein.work.{'*' if self._tenant == ALL_TENANTS else _escape(self._tenant)}.{_escape(self._name)}"
        connection, closed, errors = NATS(), asyncio.Event(), []

        async def on_error(error: Exception) -> None:
            errors.append(error)

        async def on_close() -> None:
            closed.set()

        try:
            await connection.connect(
                url,
                token=token,
                name=self._name,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=10,
                ping_interval=10,
                error_cb=on_error,
                closed_cb=on_close,
            )
            errors.clear()
            subscription = await connection.subscribe(subject, "workers", self._take)
            # A refusal comes on its own, ahead of the answer to a ping. nats-py's first ping overtakes the request.
            await connection.flush()
            await connection.flush()
        except BaseException as error:
            await connection.close()
            if not isinstance(error, _NATS_ERRORS):
                raise
            if "authorization violation" in str(error).lower():
                raise Unauthorized(401, "unauthorized", "NATS refused the token") from error
            raise Unreachable(f"cannot reach Rein's NATS server: {errors[-1] if errors else error!r}") from error
        if errors:
            await connection.close()
            raise Forbidden(403, "forbidden", f"the token is not for worker {self._name} of tenant {self._tenant}")
        return connection, subscription, closed

    async def _keep_listening(self) -> None:
        # The library would come back to the same address, but an embedded server's changes with each start.
        while True:
            await self._link[2].wait()
            log.warning("worker %s has lost its connection", self._name)
            said = ""
            while self._link[2].is_set():
                await asyncio.sleep(1)
                try:
                    self._link = await self._listen()
                except ReinError as error:
                    if said != (said := str(error)):
                        log.warning("worker %s keeps trying: %s", self._name, error)

    async def _take(self, message: Msg) -> None:
        if message.reply:
            work = asyncio.create_task(self._handle(message))
            self._in_hand.add(work)
            work.add_done_callback(self._in_hand.discard)

    async def _handle(self, message: Msg) -> None:
        work = asyncio.create_task(answer(self._tools, f"/{_escape(self._name)}", message.data, self._threads))
        while not (await asyncio.wait([work], timeout=1))[0]:
            await self._publish(message.reply, b"")
        await self._publish(message.reply, work.result())

    async def _publish(self, subject: str, body: bytes) -> None:
        with contextlib.suppress(*_NATS_ERRORS):  # Rein takes silence for an unknown outcome
            await self._link[0].publish(subject, body)


def _escape(id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda m: "".join(f"%{byte:02X}" for byte in m[0].encode()), id) or "%"
