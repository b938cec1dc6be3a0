"""Against a real `rein up`, which test/clients starts and names in the environment."""

import asyncio
import os
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

import rein


@pytest.fixture
def me(request: pytest.FixtureRequest) -> Iterator[rein.Client]:
    """A user of the test's own."""
    with rein.Client(token=os.environ["TEST_SERVICE_TOKEN"]) as service:
        yield service.for_user(request.node.name)


def test_a_task_is_followed_through_a_hold(me: rein.Client) -> None:
    held = me.run("desk", "Refund it.", id="a/é ?#%")
    assert (held.status, held.report, held.approvals[0].args["amount"]) == ("waiting", None, 600)
    with pytest.raises(TimeoutError):
        me.wait(held.id, until_end=True, timeout=0.05)

    live = []
    for event in me.stream(held.id):
        live.append(event)
        if event.type == "rein.task.waiting.v1":
            me.approve(held.approvals[0].id, comment="Yes.")
    assert live == me.events(held.id)
    assert list(me.stream(held.id, after=live[-2].id)) == live[-1:]
    assert list(me.stream(held.id, after=live[-1].id)) == []

    done = me.wait("a/é ?#%", until_end=True)
    assert done.report
    assert (done.status, done.answer, done.report.done[0].tool) == ("completed", "Refunded.", "refund")
    assert me.feedback(done.id, rating=5).id == done.id
    with pytest.raises(rein.InvalidRequest) as refused:
        me.feedback(done.id, rating=9)
    assert refused.value.field == "rating"
    with pytest.raises(rein.Conflict):
        me.submit("desk", "Something else.", id=done.id)


def test_every_page_is_listed_and_holds_are_rejected(me: rein.Client) -> None:
    me.run("greeter", "Say hello.")
    made = [me.run("desk", "Refund it.").id for _ in range(3)]
    assert [task.id for task in me.tasks(status="waiting", page_size=2)] == made[::-1]
    me.cancel(made[0], reason="No need.")
    assert me.wait(made[0], until_end=True).status == "cancelled"
    for hold in me.approvals(page_size=1):
        me.reject(hold.id, comment="No.")
    assert [me.wait(id, until_end=True).status for id in made[1:]] == ["incomplete"] * 2


def test_an_action_is_proposed_and_collected() -> None:
    with (
        rein.Client(token=os.environ["TEST_AGENT_TOKEN"]) as agent,
        rein.Client(token=os.environ["TEST_APPROVER_TOKEN"]) as approver,
    ):
        paid = agent.propose("desk", "refund", {"order_id": 2**53 + 1, "amount": Decimal("19.990000000000000001")})
        assert paid.result == {"order_id": 2**53 + 1, "paid": Decimal("19.990000000000000001"), "user": "alice"}
        denied = agent.propose("desk", "refund", {"order_id": 1, "amount": -1})
        assert (denied.status, denied.rule) == ("denied", "nothing-negative")

        held = agent.propose("desk", "refund", {"order_id": 1, "amount": 6000})
        assert held.approval
        assert agent.propose("desk", "refund", held.approval.args).id == held.id
        assert agent.propose("desk", "refund", held.approval.args, again=True).id != held.id
        with pytest.raises(TimeoutError):
            agent.collect(held.id, timeout=0)
        with pytest.raises(rein.Forbidden):
            agent.approve(held.approval.id)
        approver.approve(held.approval.id, args={"order_id": 1, "amount": 5500})
        collected = agent.collect(held.id)
        assert (collected.result["paid"], collected.edited_args) == (5500, {"order_id": 1, "amount": 5500})


def test_a_request_whose_answer_is_lost_is_repeated_and_counts_once() -> None:
    class Lossy(httpx.HTTPTransport):
        posts = 0

        def handle_request(self, request: httpx.Request) -> httpx.Response:
            response = super().handle_request(request)
            self.posts += request.method == "POST"
            if request.method == "POST" and self.posts % 2:
                response.close()
                raise httpx.ReadError("lost")
            return response

    lossy = Lossy()
    with rein.Client(token=os.environ["TEST_AGENT_TOKEN"], http=httpx.Client(transport=lossy)) as agent:
        before = len(list(agent.tasks()))
        assert agent.run("greeter", "Say hello.").status == "completed"
        assert agent.propose("desk", "refund", {"order_id": 2, "amount": 5}).status == "ok"
        assert (lossy.posts, len(list(agent.tasks()))) == (4, before + 2)


def test_a_service_acts_for_exactly_the_user_named(me: rein.Client) -> None:
    task = me.for_user("zoë 山田").run("greeter", "Say hello.")
    assert task.user == "zoë 山田"
    with pytest.raises(rein.NotFound):
        me.task(task.id)
    for user in ("", "zoë 山田 ", "a\nb"):
        with pytest.raises(ValueError, match="cannot name a user"):
            me.for_user(user)
    with pytest.raises(ValueError, match="is no id"):
        me.events(".")


def test_a_folders_token_goes_only_to_its_server(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    def user(data: str | None = None) -> str:
        with rein.Client(data=data) as client:
            return client.run("greeter", "Say hello.").user

    assert user() == "alice"
    monkeypatch.delenv("REIN_TOKEN")
    assert user(os.environ["TEST_DATA"]) == "admin"
    monkeypatch.setenv("REIN_DATA", os.environ["TEST_DATA"])
    with pytest.raises(rein.ConfigError, match="needs a token"):
        rein.Client()
    with pytest.raises(rein.ConfigError, match="empty"):
        rein.Client(token="", data=os.environ["TEST_DATA"])
    with pytest.raises(rein.ConfigError, match="rein up"):
        rein.Client(data=tmp_path)


def test_the_async_client_waits_without_blocking() -> None:
    async def scenario() -> None:
        async with rein.AsyncClient() as client:
            held = await client.run("desk", "Refund it.")

            async def types() -> list[str]:
                return [event.type async for event in client.stream(held.id)]

            async def approve() -> list[rein.Task]:
                return [await client.approve(hold.id) async for hold in client.approvals(task=held.id)]

            seen, done, _ = await asyncio.gather(types(), client.wait(held.id, until_end=True), approve())
            assert (seen[-1], done.status) == ("rein.task.finished.v1", "completed")

    asyncio.run(scenario())


def test_the_blocking_client_works_under_an_event_loop_and_a_stream_can_be_left(me: rein.Client) -> None:
    async def notebook() -> None:
        held = me.run("desk", "Refund it.")
        assert next(me.stream(held.id)).type == "rein.task.admitted.v1"
        assert me.task(held.id).status == "waiting"

    asyncio.run(notebook())
