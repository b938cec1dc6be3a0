"""Submits a task and prints its end, with only nats-py and cloudevents."""

import asyncio
import json
import os
import sys
import uuid

import nats
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent

SENDER = "acme.user-1"  # the token's tenant and user


async def main() -> int:
    task_id = str(uuid.uuid4())
    event = CloudEvent(
        {"id": task_id, "source": "/examples/publish", "type": "rein.task.submitted.v1"},
        {"agent": "greeter", "input": "Say hello."},
    )
    async with await nats.connect(os.environ["REIN_NATS"], token=os.environ["REIN_TOKEN"]) as connection:
        notices = await connection.subscribe(f"rein.out.{SENDER}.{task_id}")  # first, since notices are not stored
        await connection.jetstream().publish(f"rein.in.{SENDER}", JSONFormat().write(event))
        notice = JSONFormat().read(CloudEvent, (await notices.next_msg(timeout=60)).data)
    print(json.dumps(notice.get_data()))
    return 0 if notice.get_type() == "rein.task.finished.v1" else 1  # or it waits for a person, or was refused


sys.exit(asyncio.run(main()))
