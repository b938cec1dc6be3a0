from __future__ import annotations

import copy
import dataclasses
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import httpx

from ._codec import decode, loads
from ._connection import Folder, find
from ._errors import ConfigError, ReinError
from ._line import FIRST_DELAY, LIMITS, AsyncIO, BlockingIO, Line
from ._types import Approval, Event, Outcome, Status, Summary, Task

T = TypeVar("T")
C = TypeVar("C", bound="Connected")
Pending = TypeVar("Pending", Task, Outcome)

RETRIES = 6
# How long the server is asked to wait, in seconds.
_POLL = 30.0


class Connected:
    """What the blocking client and the asynchronous one share."""

    _line: Line

    def _connect(
        self, io: AsyncIO | BlockingIO, url: str | None, token: str | None, data: Folder | None, retries: int
    ) -> None:
        url, token = find(url, token, data, "REIN_SERVER", "http")
        if not url.startswith(("http://", "https://")):
            raise ConfigError("the server must be a URL, such as http://127.0.0.1:7420")
        self._line = Line(io, url.rstrip("/"), token, retries)

    def for_user(self: C, user: str) -> C:
        """Return a client that acts for a user, on the same connections. It takes a service's token."""
        # HTTP drops the spaces around a header's value, which would name another user.
        if not user or user != user.strip(" ") or any(c < " " or c == "\x7f" for c in user):
            raise ValueError(f"{user!r} cannot name a user")
        acting = copy.copy(self)
        acting._line = dataclasses.replace(self._line, user=user)
        return acting


class Operations(Connected):
    """Every operation, as a coroutine. Client has them too, blocking."""

    async def submit(self, agent: str, input: str, *, id: str | None = None, conversation: str | None = None) -> Task:
        """Open a task, and return once it is on disk. The same `id` again is the same task, from any process."""
        body = {"agent": agent, "input": input, "id": id or _new_id("tsk_"), "conversation": conversation}
        return await self._one(Task, "/v1/tasks", body)

    async def run(
        self,
        agent: str,
        input: str,
        *,
        id: str | None = None,
        conversation: str | None = None,
        timeout: float | None = None,
    ) -> Task:
        """Submit a task, and wait until it ends or a person must decide."""
        task = await self.submit(agent, input, id=id, conversation=conversation)
        return await self.wait(task.id, timeout=timeout)

    async def task(self, id: str) -> Task:
        """Return a task as it stands."""
        return await self._one(Task, _path("tasks", id))

    async def wait(self, id: str, *, until_end: bool = False, timeout: float | None = None) -> Task:
        """Return a task once it has ended or, unless `until_end`, once a person must decide.

        After `timeout` seconds it raises TimeoutError, and the task goes on.
        """
        path = _path("tasks", id) + ("?until=end&" if until_end else "?")
        return await self._until(
            Task, path, lambda t: t.ended or (t.status == "waiting" and not until_end), _deadline(timeout)
        )

    def tasks(
        self,
        *,
        status: Status | None = None,
        agent: str | None = None,
        user: str | None = None,
        conversation: str | None = None,
        page_size: int | None = None,
    ) -> AsyncGenerator[Summary, None]:
        """List the open and recent tasks that the caller may see, newest first. Pages are fetched as needed."""
        filters = {"status": status, "agent": agent, "user": user, "conversation": conversation, "limit": page_size}
        return self._pages(Summary, "/v1/tasks", filters)

    async def events(self, id: str) -> list[Event]:
        """Return a task's events so far."""
        events, _ = await self._line.call(_path("tasks", id) + "/events")
        return [decode(Event, event) for event in events]

    async def stream(self, id: str, *, after: str | None = None) -> AsyncGenerator[Event, None]:
        """Yield a task's events as they happen, until it ends: all, or those after the event named.

        It goes on where a lost connection left off.
        """
        failures, ended, finished = 0, False, False
        while True:
            try:
                async with aclosing(self._line.events(_path("tasks", id) + "/events", after)) as stream:
                    async for data in stream:
                        failures = 0
                        if data is not None:
                            event = decode(Event, loads(data))
                            after, finished = event.id, event.type == "rein.task.finished.v1"
                            yield event
            except ReinError as error:
                failures, finished = await self._line.pause(error, failures), False
                continue
            if finished or ended:
                return
            # A server that stops closes its streams too. Only one that began after the end has surely said all.
            if not (ended := (await self.task(id)).ended):
                await self._line.io.sleep(FIRST_DELAY)

    async def cancel(self, id: str, *, reason: str | None = None) -> Task:
        """Stop a task. A write that has been sent is waited for, so the task may not have ended yet."""
        return await self._one(Task, _path("tasks", id) + "/cancel", {"reason": reason})

    async def feedback(
        self, id: str, *, rating: int | None = None, comment: str | None = None, correction: str | None = None
    ) -> Task:
        """Record how a task went, with a rating from 1 to 5. It is not retried, since a repeat would count twice."""
        body = {"rating": rating, "comment": comment, "correction": correction}
        return await self._one(Task, _path("tasks", id) + "/feedback", body, once=True)

    def approvals(self, *, task: str | None = None, page_size: int | None = None) -> AsyncGenerator[Approval, None]:
        """List the holds that the caller may decide, soonest to expire first."""
        return self._pages(Approval, "/v1/approvals", {"task": task, "limit": page_size})

    async def approve(self, id: str, *, comment: str | None = None, args: Mapping[str, Any] | None = None) -> Task:
        """Confirm or approve a held action. `args` replace the proposed ones, and pass the rules again."""
        return await self._one(Task, _path("approvals", id), {"decision": "approve", "comment": comment, "args": args})

    async def reject(self, id: str, *, comment: str | None = None) -> Task:
        """Deny a held action."""
        return await self._one(Task, _path("approvals", id), {"decision": "reject", "comment": comment})

    async def propose(
        self,
        agent: str,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        conversation: str | None = None,
        again: bool = False,
        timeout: float | None = None,
    ) -> Outcome:
        """Have Rein decide a tool call and run it. It takes the role `agent`.

        It returns once the action has an outcome or is waiting for a person. A denial is an outcome, not an error.
        The same `id` again is the same action. So is the same call as a held one, unless `again` is set.
        """
        body = {"agent": agent, "tool": tool, "args": args, "id": id or _new_id("call_"), "conversation": conversation}
        deadline = _deadline(timeout)
        outcome = await self._one(Outcome, f"/v1/actions?{_wait(deadline, _POLL)}", body | {"again": again})
        if outcome.status != "running":
            return outcome
        # Rein would wait through a hold, so each wait is short.
        return await self._until(
            Outcome, _path("actions", outcome.id) + "?", lambda o: o.status != "running", deadline, 1
        )

    async def collect(self, id: str, *, timeout: float | None = None) -> Outcome:
        """Return the outcome with that `id` once it is final, or raise TimeoutError after `timeout` seconds."""
        path = _path("actions", id) + "?"
        return await self._until(Outcome, path, lambda o: o.status not in ("running", "waiting"), _deadline(timeout))

    async def _one(self, kind: type[T], path: str, body: Mapping[str, Any] | None = None, *, once: bool = False) -> T:
        answer, _ = await self._line.call(path, body, once=once)
        return decode(kind, answer)

    async def _pages(self, kind: type[T], path: str, query: Mapping[str, object]) -> AsyncGenerator[T, None]:
        path += "?" + urlencode({name: value for name, value in query.items() if value is not None})
        while path:
            page, path = await self._line.call(path)
            for item in page:
                yield decode(kind, item)

    async def _until(
        self,
        kind: type[Pending],
        path: str,
        enough: Callable[[Pending], bool],
        deadline: float,
        poll: float = _POLL,
    ) -> Pending:
        """Repeat a long poll until its answer is enough."""
        while True:
            answer = await self._one(kind, path + _wait(deadline, poll))
            if enough(answer):
                return answer
            if time.monotonic() + 0.001 >= deadline:
                raise TimeoutError(f"{answer.id} is still {answer.status}")
            await self._line.io.sleep(FIRST_DELAY)  # a server that is stopping answers at once


class AsyncClient(Operations):
    """Client, for asyncio."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data: Folder | None = None,
        retries: int = RETRIES,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self._connect(AsyncIO(http or httpx.AsyncClient(limits=LIMITS)), url, token, data, retries)

    async def close(self) -> None:
        """Close the connections, which the clients from `for_user` share."""
        await self._line.io.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _deadline(timeout: float | None) -> float:
    return time.monotonic() + (float("inf") if timeout is None else timeout)


def _wait(deadline: float, poll: float) -> str:
    return f"wait={max(0, min(poll, deadline - time.monotonic())):.3f}s"


def _new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(13)


def _path(kind: str, id: str) -> str:
    if id in ("", ".", ".."):  # a URL would lose it, and name something else
        raise ValueError(f"{id!r} is no id")
    return f"/v1/{kind}/{quote(id, safe='')}"
