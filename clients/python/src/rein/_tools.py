"""From a call's CloudEvent, through a plain function, to its answer's."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ._codec import convert, decode, dumps, loads

log = logging.getLogger("rein.worker")

_MAX_ANSWER_BYTES = 1_000_000
_MAX_REASON = 1024


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who asked. It comes from their credential, never from the model."""

    tenant: str
    user: str
    roles: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Call:
    """What Rein says of a call. A function gets it in the parameter that is annotated with this class."""

    tool: str
    principal: Principal
    agent: str
    task: str
    action: str
    deadline: datetime
    """After this, nobody waits for the answer."""
    idempotency_key: str = ""
    """Pass it on to whatever the function writes to. It is empty for a read."""
    read_only: bool = False


class Refusal(Exception):
    """Raise it where a function has surely done nothing. The action is `failed`, and the model gets the reason.

    Any other exception leaves a write `unknown`. `retryable` says that the same call may pass later.
    """

    def __init__(self, reason: str, *, retryable: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.retryable = reason, retryable


class Tool:
    """A function, and how arguments reach it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signature = inspect.signature(function, eval_str=True)
        self.hints = {name: parameter.annotation for name, parameter in self.signature.parameters.items()}

    def bind(self, call: Call, args: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: call for name, hint in self.hints.items() if hint in (Call, Call | None)}
        try:
            named = {name: convert(self.hints.get(name), value) for name, value in args.items() if name not in given}
            # An argument with the name of the call's parameter is an error here, and so cannot pass for it.
            self.signature.bind(**args, **given)
        except (TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise Refusal(f"The arguments do not fit the worker's function: {error}") from None
        return named | given

    async def run(self, call: Call, args: Mapping[str, Any], threads: Executor) -> Any:
        named = self.bind(call, args)

        def start() -> Any:
            if datetime.now(timezone.utc) >= call.deadline:
                raise Refusal("The call was past its deadline, by the worker's clock, before it began.", retryable=True)
            try:
                return self.function(**named)
            except StopIteration as error:  # which no future can carry
                raise RuntimeError("the function raised StopIteration") from error

        if inspect.iscoroutinefunction(self.function):
            result = start()
        else:
            result = await asyncio.get_running_loop().run_in_executor(threads, start)
        return await result if inspect.isawaitable(result) else result


async def answer(tools: Mapping[str, Tool], source: str, message: bytes, threads: Executor) -> bytes:
    """Run the function that a call names, and return the answer to publish."""
    id = "unread"

    def reply(**data: Any) -> bytes:
        event = {"specversion": "1.0", "id": id, "source": source, "type": "rein.tool.answered.v1", "data": data}
        return dumps(event).encode(errors="replace")

    try:
        event = loads(message)
        id, call, args = event["id"], decode(Call, event["data"]), event["data"].get("args") or {}
    except (ValueError, KeyError, TypeError, ArithmeticError):
        return reply(status="failed", reason="The worker cannot read the call.")
    try:
        if call.tool not in tools:
            raise Refusal(f"The worker has no function for {call.tool}.")
        encoded = reply(status="ok", result=await tools[call.tool].run(call, args, threads))
    except Refusal as refusal:
        return reply(status="failed", reason=str(refusal.reason)[:_MAX_REASON], retryable=refusal.retryable)
    except Exception as error:
        # Its text may hold secrets, so it stays in this process's log.
        log.exception("%s failed, in action %s of task %s", call.tool, call.action, call.task)
        return reply(status="unknown", reason=f"The worker's function raised {type(error).__name__}.")
    return encoded if len(encoded) <= _MAX_ANSWER_BYTES else reply(status="too_large")
