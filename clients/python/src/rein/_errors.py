from __future__ import annotations

import json


class ReinError(Exception):
    """What every error of this package is."""


class ConfigError(ReinError):
    """There is no server, or no token for it."""


class Unreachable(ReinError):
    """A request got no answer. It may have arrived all the same."""


class Problem(ReinError):
    """Rein's refusal. `code` is stable, `detail` names the cause, and `field` the part of the request at fault."""

    def __init__(self, status: int, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(status, code, detail, field)
        self.status, self.code, self.detail, self.field = status, code, detail, field

    def __str__(self) -> str:
        return self.detail


class InvalidRequest(Problem):
    """A field is missing, unknown or wrong."""


class Unauthorized(Problem):
    """The token is unknown or revoked."""


class Forbidden(Problem):
    """The caller is not the one to do this."""


class NotFound(Problem):
    """There is no such agent, or no such task or hold that the caller may see."""


class Conflict(Problem):
    """The id is taken, the hold is decided, or the task's state rules this out."""


class TooLarge(Problem):
    """The request is over a limit."""


class TooManyRequests(Problem):
    """A rate or a queue is full."""


class Unavailable(Problem):
    """Rein cannot do this just now."""


class StorageFull(Problem):
    """No new task is taken until there is room."""


_BY_CODE: dict[str, type[Problem]] = {
    "invalid_request": InvalidRequest,
    "unauthorized": Unauthorized,
    "forbidden": Forbidden,
    "not_found": NotFound,
    "conflict": Conflict,
    "too_large": TooLarge,
    "too_many_requests": TooManyRequests,
    "unavailable": Unavailable,
    "storage_full": StorageFull,
}


def refusal(host: str, status: int, body: bytes) -> ReinError:
    """Return the error that an answer other than 2xx stands for."""
    try:
        problem = json.loads(body)
        return _BY_CODE.get(problem["code"], Problem)(status, problem["code"], problem["detail"], problem.get("field"))
    except (ValueError, KeyError, TypeError):
        if status in (502, 503, 504):
            return Unreachable(f"cannot reach Rein at {host}: a proxy answered {status}")
        return ReinError(f"{host} answered {status}, and not as Rein does")
