from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Status = Literal["running", "waiting", "completed", "incomplete", "escalated", "rejected", "cancelled"]
ActionStatus = Literal["ok", "failed", "unknown", "denied", "duplicate", "waiting", "running"]


@dataclass(frozen=True, kw_only=True)
class Item:
    """One action in a report."""

    action: str
    tool: str
    status: ActionStatus
    effect: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Gate:
    """The last run of a quality gate."""

    command: str
    on_fail: Literal["rollback", "stop"]
    passed: bool
    reason: str | None = None
    output: str | None = None
    duration_ms: float = 0


@dataclass(frozen=True, kw_only=True)
class Report:
    """What happened, built from the log and not from the model's words."""

    done: list[Item]
    not_done: list[Item]
    artifacts: list[str]
    stop_reason: str
    message: str
    needs: list[str]
    notes: list[str] = field(default_factory=list)
    rolled_back: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a task has consumed so far."""

    turns: int
    tool_calls: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float
    cost_unknown: bool = False


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A held action. A confirmation is for the task's own user, and an approval for another."""

    id: str
    level: Literal["confirmation", "approval"]
    tool: str
    args: dict[str, Any]
    reason: str
    expires: datetime
    task: str
    tenant: str
    user: str
    agent: str
    preview: Any = None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A task as a list shows it."""

    id: str
    status: Status
    tenant: str
    user: str
    agent: str
    agent_version: str
    created: datetime
    updated: datetime
    conversation: str | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("running", "waiting")


@dataclass(frozen=True, kw_only=True)
class Task(Summary):
    """One request and its checked answer. Show `report.not_done` with `answer`. `report` is None until the end."""

    answer: str
    report: Report | None
    usage: Usage
    approvals: list[Approval]
    ticket: str | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What has come of a proposed action. `id` is the handle that `collect` takes."""

    id: str
    task: str
    action: str
    tool: str
    status: ActionStatus
    result: Any = None
    reason: str | None = None
    rule: str | None = None
    retryable: bool = False
    next_action: str | None = None
    approval: Approval | None = None
    result_preview: str | None = None
    notice: str | None = None
    edited_args: dict[str, Any] | None = field(default=None, metadata={"json": "arguments_changed_by_a_person"})


@dataclass(frozen=True, kw_only=True)
class Event:
    """One CloudEvent of a task. Its type's schema describes `data`."""

    id: str
    source: str
    type: str
    time: datetime
    task: str = field(metadata={"json": "subject"})
    tenant: str
    user: str
    agent: str
    agent_version: str = field(metadata={"json": "agentversion"})
    data: dict[str, Any]
    conversation: str | None = None
    action: str | None = field(default=None, metadata={"json": "actionid"})
