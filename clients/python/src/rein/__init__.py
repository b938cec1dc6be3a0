"""Rein's client: submit tasks, decide holds, propose actions and serve tools. It holds no policy."""

from ._blocking import Client
from ._client import AsyncClient
from ._errors import (
    ConfigError,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    Problem,
    ReinError,
    StorageFull,
    TooLarge,
    TooManyRequests,
    Unauthorized,
    Unavailable,
    Unreachable,
)
from ._tools import Call, Principal, Refusal
from ._types import ActionStatus, Approval, Event, Gate, Item, Outcome, Report, Status, Summary, Task, Usage
from ._worker import ALL_TENANTS, Worker

__all__ = [
    "ALL_TENANTS",
    "ActionStatus",
    "Approval",
    "AsyncClient",
    "Call",
    "Client",
    "ConfigError",
    "Conflict",
    "Event",
    "Forbidden",
    "Gate",
    "InvalidRequest",
    "Item",
    "NotFound",
    "Outcome",
    "Principal",
    "Problem",
    "Refusal",
    "ReinError",
    "Report",
    "Status",
    "StorageFull",
    "Summary",
    "Task",
    "TooLarge",
    "TooManyRequests",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "Usage",
    "Worker",
]
