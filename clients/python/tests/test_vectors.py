"""Against the vectors that all clients share."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import httpx
import pytest

import rein

VECTORS = Path(__file__).parents[2] / "vectors"
EVENTS = (VECTORS / "events.jsonl").read_bytes().splitlines()
PROBLEMS = [json.loads(line) for line in (VECTORS / "problems.jsonl").read_bytes().splitlines()]
ARGS = {
    "order_id": 9007199254740993,
    "amount": 19.99,
    "rate": Decimal("0.1234567890123456789012345"),
    "memo": 'café \u2028 😀 "12345678901234567890"\ndata: x',
}


def played(play: Callable[[httpx.Request], httpx.Response]) -> rein.Client:
    return rein.Client("http://rein.test", "token", retries=1, http=httpx.Client(transport=httpx.MockTransport(play)))


def test_the_events_are_read_from_a_stream_that_breaks() -> None:
    def broken() -> Iterator[bytes]:
        for byte in b":\n\ndata: %s\r\n\r\ndata: %s\n\ndata: %s\n" % (EVENTS[0], EVENTS[1], EVENTS[2][:40]):
            yield bytes([byte])
        raise httpx.ReadError("lost")

    asked = []

    def play(request: httpx.Request) -> httpx.Response:
        asked.append(request.headers["Last-Event-ID"])
        return httpx.Response(200, content=b"".join(b"data: %s\n\n" % e for e in EVENTS[2:]) if asked[1:] else broken())

    events = list(played(play).stream("t/1"))
    assert asked == ["", "evt_02"]
    assert events[1].data["args"] == ARGS
    assert [event.time.microsecond for event in events[:3]] == [123456, 500000, 0]
    for event, line in zip(events, EVENTS, strict=True):
        sent = json.loads(line)
        assert (event.id, event.type, event.action) == (sent["id"], sent["type"], sent.get("actionid"))
        assert (event.task, event.agent_version, event.conversation) == ("t/1", "4b1d", "chat-1")
        assert json.dumps(event.data, default=float) == json.dumps(sent["data"])


def test_every_field_of_the_task_is_read() -> None:
    sent = (VECTORS / "task.json").read_bytes()
    task = played(lambda _: httpx.Response(200, content=sent)).task("t/1")
    assert task.approvals[0].args == ARGS
    assert task.approvals[0].expires == datetime(2026, 3, 2, 10, 0, 0, 123456, timezone.utc)

    def comparable(text: str | bytes) -> Any:
        times = ("created", "updated", "expires")
        return json.loads(text, object_hook=lambda o: {k: v for k, v in o.items() if v is not None and k not in times})

    read = json.dumps(dataclasses.asdict(task), default=lambda v: float(v) if isinstance(v, Decimal) else None)
    assert comparable(read) == comparable(sent)


@pytest.mark.parametrize("vector", PROBLEMS, ids=lambda vector: vector["problem"]["code"])
def test_only_what_may_pass_and_is_safe_to_repeat_is_retried(vector: dict[str, Any]) -> None:
    problem, requests = vector["problem"], []

    def play(request: httpx.Request) -> httpx.Response:
        requests.append(request.method)
        return httpx.Response(problem["status"], json=problem)

    with pytest.raises(rein.Problem):
        played(play).feedback("t/1", rating=5)
    with pytest.raises(rein.Problem, match=r"^input is at fault$") as refused:
        played(play).task("t/1")
    assert requests == ["POST", "GET"] + ["GET"] * vector["retried"]
    assert type(refused.value) is getattr(rein, vector["error"])
    assert (refused.value.status, refused.value.code) == (problem["status"], problem["code"])
    assert refused.value.field == problem.get("field")


@pytest.mark.parametrize(("status", "error"), [(200, rein.ReinError), (307, rein.ReinError), (502, rein.Unreachable)])
def test_an_answer_from_something_else_is_an_error_and_is_not_followed(status: int, error: type[Exception]) -> None:
    with pytest.raises(error, match=f"answered {status}"):
        played(lambda _: httpx.Response(status, text="<html>", headers={"Location": "/elsewhere"})).task("t/1")


def test_a_slow_action_is_followed_by_its_handle() -> None:
    asked: list[str] = []

    def play(request: httpx.Request) -> httpx.Response:
        status = ["running", "running", "waiting"][len(asked)]
        asked.append(f"{request.method} {request.url.path}")
        return httpx.Response(202, json={"id": "t.a", "task": "t", "action": "a", "tool": "refund", "status": status})

    assert played(play).propose("desk", "refund").status == "waiting"
    assert asked == ["POST /v1/actions", "GET /v1/actions/t.a", "GET /v1/actions/t.a"]
