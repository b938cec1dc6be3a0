"""JSON that loses no digits, and its way into typed values."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints
from uuid import UUID

T = TypeVar("T")


def loads(text: str | bytes) -> Any:
    """Parse JSON. A fraction is a float if that prints as the same number, and a Decimal otherwise."""
    return json.loads(text, parse_float=_fraction)


def _fraction(text: str) -> float | Decimal:
    near, exact = float(text), Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


def dumps(value: Any) -> str:
    """Encode JSON. A Decimal is a number with all its digits, which the json module cannot write."""
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no {value}")
        return str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{dumps(str(key))}:{dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ",".join(map(dumps, value)) + "]"
    if dataclasses.is_dataclass(value):
        return dumps({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if hasattr(value, "model_dump"):  # Pydantic's models, without a dependency on it
        return dumps(value.model_dump())
    if isinstance(value, Enum):
        return dumps(value.value)
    if isinstance(value, date):
        return dumps(value.isoformat())
    return json.dumps(str(value) if isinstance(value, UUID) else value, allow_nan=False, ensure_ascii=False)


def decode(kind: type[T], value: Any) -> T:
    """Build a dataclass from parsed JSON. Fields that it does not have are left out."""
    return cast(T, convert(kind, value))


def convert(hint: Any, value: Any) -> Any:
    """Give parsed JSON the type that an annotation names, where JSON has none like it."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return convert(parts[0], value)
    if origin in (Union, UnionType):
        kinds = [part for part in parts if part is not NoneType]
        return convert(kinds[0], value) if len(kinds) == 1 else value
    if value is None:
        return None
    if origin is list and parts and isinstance(value, list):
        return [convert(parts[0], item) for item in value]
    if origin is dict and parts and isinstance(value, dict):
        return {key: convert(parts[1], item) for key, item in value.items()}
    if hint is Decimal:
        return Decimal(str(value))
    if hint is float and isinstance(value, Decimal):
        return float(value)
    if hint is int and isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))  # to JSON Schema, 2.0 is an integer
    if hint is datetime:
        return _time(value)
    if hint is date:
        return date.fromisoformat(value)
    if origin is None and isinstance(hint, type):
        if issubclass(hint, Enum | UUID):
            return hint(value)
        if hasattr(hint, "model_validate"):
            return hint.model_validate(value)
        if dataclasses.is_dataclass(hint):
            return hint(**{name: convert(kind, value[key]) for name, key, kind in _fields(hint) if key in value})
    return value


@cache
def _fields(kind: Any) -> list[tuple[str, str, Any]]:
    hints = get_type_hints(kind)
    return [(f.name, f.metadata.get("json", f.name), hints[f.name]) for f in dataclasses.fields(kind)]


def _time(text: str) -> datetime:
    # Python 3.10 reads no Z, and no fraction but one of three or six digits.
    return datetime.fromisoformat(re.sub(r"\.\d+", lambda m: m[0].ljust(7, "0")[:7], text).replace("Z", "+00:00"))
