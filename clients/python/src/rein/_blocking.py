from __future__ import annotations

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Concatenate, ParamSpec, TypeVar, cast

import httpx

from ._client import RETRIES, Connected, Operations
from ._connection import Folder
from ._line import LIMITS, BlockingIO

P = ParamSpec("P")
T = TypeVar("T")


def _finish(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("blocking I/O never suspends")


def _operations(client: Connected) -> Operations:
    operations = Operations()
    operations._line = client._line
    return operations


def _call(operation: Callable[Concatenate[Operations, P], Awaitable[T]]) -> Callable[Concatenate[Connected, P], T]:
    @functools.wraps(operation)
    def method(client: Connected, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(operation(_operations(client), *args, **kwargs))

    return method


def _iterate(
    operation: Callable[Concatenate[Operations, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Connected, P], Generator[T, None, None]]:
    @functools.wraps(operation)
    def method(client: Connected, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = operation(_operations(client), *args, **kwargs)
        try:
            while True:
                yield _finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    return method


class Client(Connected):
    """One credential at one server. Threads may share it.

    With no `url`, the server is REIN_SERVER, or else the system that has the folder `data`: by default REIN_DATA, and
    then the command line's. `token` defaults to REIN_TOKEN, and for a folder's system then to the administrator's.
    A request that is safe to repeat is sent again up to `retries` times. `http` brings other TLS or proxy settings.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data: Folder | None = None,
        retries: int = RETRIES,
        http: httpx.Client | None = None,
    ) -> None:
        self._connect(BlockingIO(http or httpx.Client(limits=LIMITS)), url, token, data, retries)

    submit = _call(Operations.submit)
    run = _call(Operations.run)
    task = _call(Operations.task)
    wait = _call(Operations.wait)
    tasks = _iterate(Operations.tasks)
    events = _call(Operations.events)
    stream = _iterate(Operations.stream)
    cancel = _call(Operations.cancel)
    feedback = _call(Operations.feedback)
    approvals = _iterate(Operations.approvals)
    approve = _call(Operations.approve)
    reject = _call(Operations.reject)
    propose = _call(Operations.propose)
    collect = _call(Operations.collect)

    def close(self) -> None:
        """Close the connections, which the clients from `for_user` share."""
        _finish(self._line.io.close())

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
