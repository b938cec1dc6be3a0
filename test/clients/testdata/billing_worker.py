"""The worker of billing.yaml. The other languages' behave alike."""

import os
import urllib.request
from decimal import Decimal
from typing import Any

import rein

worker = rein.Worker("billing.eu", tenant=os.environ["TENANT"])


@worker.tool
def pay(how: str, call: rein.Call, amount: Decimal = Decimal(0)) -> Any:
    if how == "refuse":
        raise rein.Refusal("The account is closed.")
    if how == "raise":
        raise RuntimeError("password hunter2")
    if how == "large":
        return "x" * 1_000_000
    if how == "unencodable":
        return float("nan")
    if how == "bank":
        urllib.request.urlopen(os.environ["BANK"]).close()
    assert isinstance(amount, Decimal)
    return {"amount": amount, "principal": call.principal, "key": call.idempotency_key, "task": call.task}


@worker.tool
async def look(**args: Any) -> Any:
    return args


worker.run()
