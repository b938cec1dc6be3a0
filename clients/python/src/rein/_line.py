"""One credential at one server: requests, retries and streams.

All of it is written once, as coroutines over an IO. BlockingIO's never suspend, so they need no event loop.
"""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import httpx

from ._codec import dumps, loads
from ._errors import ReinError, TooManyRequests, Unavailable, Unreachable, refusal

FIRST_DELAY = 0.25
# A server that sends nothing for this long is taken for lost.
_TIMEOUT = httpx.Timeout(60, connect=10)
# Each wait holds a connection, so a bound on them would make other calls queue behind people.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


@dataclass
class AsyncIO:
    http: httpx.AsyncClient

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request, stream=True, follow_redirects=False)

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self.http.aclose()


@dataclass
class BlockingIO:
    http: httpx.Client

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request, stream=True, follow_redirects=False)

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def close(self) -> None:
        self.http.close()


@dataclass(frozen=True, repr=False)
class Line:
    io: AsyncIO | BlockingIO
    url: str
    token: str
    retries: int
    user: str | None = None

    async def call(self, path: str, body: Mapping[str, Any] | None = None, *, once: bool = False) -> tuple[Any, str]:
        """GET a path or POST to it, and return the answer and the path of the next page, if any."""
        content = None if body is None else dumps({k: v for k, v in body.items() if v is not None}).encode()
        failures = 0
        while True:
            try:
                response = await self._open(path, content, {})
                text = await self._read(response)
                break
            except ReinError as error:
                if once:
                    raise
                failures = await self.pause(error, failures)
        # Only a path is followed, so that the token goes to no other host.
        link = response.links.get("next", {}).get("url", "")
        try:
            return loads(text), link if link.startswith("/") else ""
        except ValueError:
            raise refusal(self._host, response.status_code, b"") from None

    async def events(self, path: str, after: str | None) -> AsyncGenerator[bytes | None, None]:
        """Yield None once a stream is open, and then the data of each server-sent event that arrives whole."""
        response = await self._open(path, None, {"Accept": "text/event-stream", "Last-Event-ID": after or ""})
        data: list[bytes] = []
        # httpx's own lines also end at U+2028, which JSON may hold.
        line = bytearray()
        try:
            yield None
            async with aclosing(self._chunks(response)) as chunks:
                async for chunk in chunks:
                    for piece in chunk.splitlines(keepends=True):
                        line += piece
                        if not line.endswith(b"\n"):
                            continue
                        if line.startswith(b"data:"):
                            data.append(bytes(line[5:]))
                        elif data and not line.strip():
                            yield b"".join(data)
                            data = []
                        line.clear()
        finally:
            await self.io.release(response)

    async def pause(self, error: ReinError, failures: int) -> int:
        """Wait before another try and count the failure, or raise the error to give up with."""
        if failures >= self.retries or not isinstance(error, Unreachable | Unavailable | TooManyRequests):
            raise error
        delay = FIRST_DELAY * 2 ** min(failures, 4)
        if not isinstance(error, Unreachable):
            delay = max(delay, 1)  # Rein's Retry-After
        await self.io.sleep(delay * random.uniform(1, 1.5))
        return failures + 1

    async def _open(self, path: str, content: bytes | None, more: Mapping[str, str]) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **more}
        if self.user is not None:
            headers["Rein-User"] = self.user
        request = self.io.http.build_request(
            "GET" if content is None else "POST",
            self.url + path,
            content=content,
            headers=httpx.Headers(headers, encoding="utf-8"),
            timeout=_TIMEOUT,
        )
        try:
            response = await self.io.send(request)
        except httpx.LocalProtocolError:
            raise ReinError("the token or the event's id cannot stand in a header") from None  # httpx would quote it
        except httpx.RequestError as error:
            raise self._lost(error) from error
        if not response.is_success:
            raise refusal(self._host, response.status_code, await self._read(response))
        return response

    async def _chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(self.io.chunks(response)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except httpx.RequestError as error:
            raise self._lost(error) from error

    async def _read(self, response: httpx.Response) -> bytes:
        try:
            return b"".join([chunk async for chunk in self._chunks(response)])
        finally:
            await self.io.release(response)

    def _lost(self, error: Exception) -> Unreachable:
        return Unreachable(f"cannot reach Rein at {self._host}: {str(error) or type(error).__name__}")

    @property
    def _host(self) -> str:
        return httpx.URL(self.url).netloc.decode()
