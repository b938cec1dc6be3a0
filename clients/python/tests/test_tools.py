"""How arguments reach a function, and its result leaves it. test/clients runs workers against a real system."""

import asyncio
import enum
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import pydantic

from rein._tools import Tool, answer

CALL = """{"id": "1", "data": {"tool": "f", "args": %s, "principal": {"tenant": "acme", "user": "ann"},
    "agent": "desk", "task": "t", "action": "a", "deadline": "2999-01-01T00:00:00Z"}}"""


class Currency(enum.Enum):
    EUR = "EUR"


@dataclass
class Line:
    price: Decimal
    count: int


class Address(pydantic.BaseModel):
    floor: int


def answered(function: Callable[..., Any], args: str) -> str:
    with ThreadPoolExecutor() as threads:
        return asyncio.run(answer({"f": Tool(function)}, "/test", (CALL % args).encode(), threads)).decode()


def test_arguments_take_the_types_of_their_annotations() -> None:
    def order(lines: list[Line], currency: Currency, due: date | None, to: Address, rate: float) -> Any:
        assert (type(lines[0].count), type(rate), currency, due) == (int, float, Currency.EUR, date(2026, 3, 1))
        return [lines[0].price * lines[0].count, lines, currency, due, to]

    args = """{"lines": [{"price": 19.99, "count": 3.0}], "currency": "EUR", "due": "2026-03-01", "to": {"floor": 2},
        "rate": 0.12345678901234567890}"""
    assert '"result":[59.97,[{"price":19.99,"count":3}],"EUR","2026-03-01",{"floor":2}]' in answered(order, args)
    assert '"status":"failed"' in answered(order, args.replace("EUR", "XXX"))


def test_a_type_error_inside_a_function_is_no_refusal() -> None:
    assert '"status":"unknown"' in answered(lambda n: len(n), '{"n": 1}')
    assert '"status":"failed"' in answered(lambda n: len(n), '{"m": 1}')


def test_an_async_function_behind_a_plain_decorator_is_awaited() -> None:
    async def double(n: Decimal) -> Decimal:
        return n * 2

    assert '"result":0.2' in answered(functools.wraps(double)(lambda **args: double(**args)), '{"n": 0.1}')
