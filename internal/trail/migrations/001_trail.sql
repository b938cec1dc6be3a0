-- The sort key ends in the event's place in the log, so copies of one event collapse in a merge,
-- which keeps the one that says least.
CREATE TABLE IF NOT EXISTS rein.events (
    time DateTime64(6, 'UTC'),
    id String CODEC(NONE),
    type LowCardinality(String),
    source LowCardinality(String),
    specversion LowCardinality(String),
    tenant LowCardinality(String),
    user String,
    task_id String,
    conversation_id String,
    agent LowCardinality(String),
    agent_version LowCardinality(String),
    action_id String,
    data String,
    salt String CODEC(NONE),
    payload_hash FixedString(32) CODEC(NONE),
    problem String,
    -- 1 if data was cut by audit_level and 2 if it was erased. The auditor's seal then vouches for what is left.
    redaction UInt8,
    seal String,
    log LowCardinality(String),
    partition UInt16,
    seq UInt64,
    position UInt32,

    -- Copied from the payload, so that common queries parse no JSON.
    tool LowCardinality(String),
    origin LowCardinality(String),
    decision LowCardinality(String),
    rule LowCardinality(String),
    status LowCardinality(String),
    verdict LowCardinality(String),
    result_sha256 String,
    -- Where the args or the result lie in data. ClickHouse's JSON functions would respell
    -- their numbers, and give up on the whole payload over one that is out of range.
    value_start UInt32,
    value_length UInt32,

    INDEX by_seq seq TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(redaction)
PARTITION BY toYYYYMM(time)
PRIMARY KEY (tenant, task_id)
ORDER BY (tenant, task_id, log, seq, position, partition)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    -- Each pass of merging costs almost as much CPU as the insert, so take more parts in fewer passes.
    merge_selector_base = 16;

CREATE TABLE IF NOT EXISTS rein.packs (
    log LowCardinality(String),
    partition UInt16,
    seq UInt64,
    service LowCardinality(String),
    epoch UInt64,
    number UInt64,
    prev FixedString(32) CODEC(NONE),
    hash FixedString(32) CODEC(NONE),
    certificate LowCardinality(String),
    signature FixedString(64) CODEC(NONE),
    events UInt32,
    -- With these, a fault is traced to its event and not only to its pack.
    event_ids Array(String) CODEC(NONE),
    event_hashes String CODEC(NONE)
)
ENGINE = ReplacingMergeTree
ORDER BY (log, partition, seq)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    merge_selector_base = 16;

-- Rows are large, so a granule is cut by bytes long before it has many.
CREATE TABLE IF NOT EXISTS rein.payloads (
    time DateTime('UTC') DEFAULT now(),
    tenant LowCardinality(String),
    user String,
    task_id String,
    sha256 String,
    -- The place of the last event that names it.
    log LowCardinality(String),
    partition UInt16,
    seq UInt64,
    body String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(seq)
ORDER BY (tenant, task_id, sha256, log)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    index_granularity = 8, merge_max_block_size = 8;

CREATE TABLE IF NOT EXISTS rein.removals (
    id String,
    record String,
    signature String
)
ENGINE = ReplacingMergeTree
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- The next two tables sum up the events, for questions about many tasks. They are in the order of
-- time, so their parts hardly overlap and FINAL costs little.
CREATE TABLE IF NOT EXISTS rein.steps (
    time DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    tenant LowCardinality(String),
    user String,
    agent LowCardinality(String),
    agent_version LowCardinality(String),
    task_id String,
    -- A failed model call has its event's id here.
    action_id String CODEC(NONE),
    revision UInt64,
    is_action Bool,
    tool LowCardinality(String),
    origin LowCardinality(String),
    status LowCardinality(String),
    code LowCardinality(String),
    rule LowCardinality(String),
    verdict LowCardinality(String),
    checks UInt32,
    attempts UInt32,
    -- The tool timed out, answered 5xx or lost the connection.
    fault Bool,
    write Bool,
    in_workspace Bool,
    held Bool,
    -- A step that the action did not take has -1.
    model_ms Float32,
    decide_ms Float32,
    wait_ms Float32,
    tool_ms Float32,
    verify_ms Float32,
    overhead_ms Float32,
    provider LowCardinality(String),
    model LowCardinality(String),
    input_tokens UInt32,
    cached_input_tokens UInt32,
    output_tokens UInt32,
    cost_usd Float64,
    cost_unknown Bool
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMM(time)
PRIMARY KEY time
ORDER BY (time, action_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    merge_selector_base = 16;

CREATE TABLE IF NOT EXISTS rein.task_states (
    started DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    time DateTime64(6, 'UTC'),
    tenant LowCardinality(String),
    user String,
    agent LowCardinality(String),
    agent_version LowCardinality(String),
    task_id String,
    revision UInt64,
    status LowCardinality(String),
    stop_reason LowCardinality(String),
    input String,
    ended Bool,
    outside Bool,
    aided Bool,
    turns UInt32,
    tool_calls UInt32,
    tokens UInt64,
    cost_usd Float64,
    duration_ms Float64,
    worked_ms Float64,

    INDEX by_time time TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMM(started)
PRIMARY KEY started
ORDER BY (started, task_id, tenant)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    merge_selector_base = 16;

CREATE VIEW IF NOT EXISTS rein.closed_actions AS
SELECT * EXCEPT (revision, is_action) FROM rein.steps FINAL WHERE is_action;

CREATE VIEW IF NOT EXISTS rein.ended_tasks AS
SELECT * EXCEPT (revision, ended) FROM rein.task_states FINAL WHERE ended;

CREATE VIEW IF NOT EXISTS rein.model_calls AS
WITH
    e.type = 'rein.model.failed.v1' AS has_failed,
    if(e.value_length = 0, e.data,
       concat(substring(e.data, 1, e.value_start), '0', substring(e.data, e.value_start + e.value_length + 1))) AS fields,
    if(has_failed, fields, JSONExtractRaw(fields, 'turn')) AS reply,
    JSONExtractRaw(reply, 'usage') AS used
SELECT
    e.time AS time,
    e.tenant AS tenant,
    e.user AS user,
    e.task_id AS task_id,
    e.action_id AS action_id,
    e.agent AS agent,
    e.agent_version AS agent_version,
    JSONExtractUInt(reply, if(has_failed, 'turn', 'number')) AS turn,
    JSONExtractString(reply, 'provider') AS provider,
    JSONExtractString(reply, 'asked') AS model,
    JSONExtractString(reply, 'model') AS version,
    JSONExtractRaw(reply, 'params') AS params,
    if(has_failed, 'failed', 'ok') AS status,
    JSONExtractString(reply, 'class') AS error_class,
    JSONExtractString(reply, 'reason') AS error,
    JSONExtractUInt(used, 'input_tokens') AS input_tokens,
    JSONExtractUInt(used, 'cached_input_tokens') AS cached_input_tokens,
    JSONExtractUInt(used, 'output_tokens') AS output_tokens,
    JSONExtractFloat(used, 'cost_usd') AS cost_usd,
    toBool(JSONExtractBool(used, 'cost_unknown')) AS cost_unknown,
    JSONExtractFloat(reply, 'duration_ms') AS duration_ms
FROM rein.events AS e FINAL
WHERE e.type IN ('rein.action.proposed.v1', 'rein.model.failed.v1') AND e.problem = '' AND reply != '';

-- The next views use only aggregates that a second copy of an event cannot change, so they need no FINAL.
CREATE VIEW IF NOT EXISTS rein.actions AS
WITH
    bitShiftLeft(e.seq, 20) + e.position AS place,
    substring(e.data, e.value_start + 1, e.value_length) AS value,
    if(e.value_length = 0, e.data,
       concat(substring(e.data, 1, e.value_start), '0', substring(e.data, e.value_start + e.value_length + 1))) AS fields,
    e.type = 'rein.action.proposed.v1' AS is_proposed,
    e.type = 'rein.action.decided.v1' AS is_decided,
    e.type = 'rein.approval.given.v1' AS is_answer,
    e.type = 'rein.action.reported.v1' AS is_reported,
    e.type = 'rein.action.executed.v1' OR is_reported AS is_executed,
    e.type = 'rein.action.verified.v1' AS is_verified,
    is_decided AND e.decision = 'deny' AS is_denial,
    is_decided AND e.decision IN ('needs_confirmation', 'needs_approval') AS is_hold,
    -- The high bits rank the kinds of event, and among equals the last wins.
    bitShiftLeft(toUInt64(is_hold), 62) + place AS hold_first,
    bitShiftLeft(toUInt64(is_denial), 63) + hold_first AS denial_first,
    bitShiftLeft(toUInt64(is_verified), 62) + place AS verified_first,
    maxIf(place, is_answer) > maxIf(place, is_hold) AS answered,
    argMaxIf(fields, denial_first, is_decided) AS ruling,
    argMaxIf(fields, place, is_proposed) AS proposal,
    argMaxIf(fields, place, is_executed) AS outcome
SELECT
    min(e.time) AS time,
    e.tenant AS tenant,
    any(e.user) AS user,
    e.task_id AS task_id,
    any(e.conversation_id) AS conversation_id,
    e.action_id AS action_id,
    any(e.agent) AS agent,
    any(e.agent_version) AS agent_version,
    anyIf(e.origin, is_proposed) AS origin,
    JSONExtractString(proposal, 'purpose') AS purpose,
    JSONExtractString(proposal, 'parent') AS parent,
    anyIf(e.tool, is_proposed) AS tool,
    -- An allow with no args of its own runs the proposed ones, whatever a hold before it said.
    coalesce(nullIf(argMaxIf(value, place, is_decided AND (e.value_length > 0 OR e.decision = 'allow')), ''),
             anyIf(value, is_proposed)) AS args,
    argMaxIf(e.decision, hold_first, is_decided) AS decision,
    argMaxIf(e.rule, denial_first, is_decided) AS rule,
    JSONExtractString(ruling, 'reason') AS reason,
    JSONExtractString(ruling, 'source') AS source,
    multiIf(NOT max(is_hold), '',
            max(is_denial AND e.rule = 'approval_expired'), 'expired',
            answered, if(argMaxIf(e.decision, place, is_answer) = 'approve', 'approved', 'rejected'),
            max(is_denial), '',
            -- An outside agent that runs its own tool asks at its own prompt, and reports only what has run.
            max(is_reported), if(max(is_reported AND e.status != 'unknown'), 'approved', 'expired'),
            'pending') AS approval_status,
    if(answered, JSONExtractString(argMaxIf(fields, place, is_answer), 'by'), '') AS approver,
    argMaxIf(JSONExtractString(fields, 'effect'), place, is_decided AND position(fields, '"effect":') > 0) AS effect,
    argMaxIf(JSONExtractString(fields, 'idempotency_key'), place, is_decided AND position(fields, '"idempotency_key":') > 0) AS idempotency_key,
    if(max(is_denial), 'denied', argMaxIf(e.status, verified_first, is_executed OR is_verified)) AS status,
    JSONExtractString(outcome, 'code') AS code,
    JSONExtractString(outcome, 'reason') AS error,
    argMaxIf(value, place, is_executed) AS result,
    argMaxIf(e.result_sha256, place, is_executed) AS result_sha256,
    argMaxIf(e.verdict, place, is_verified) AS verdict,
    JSONExtractString(argMaxIf(fields, place, is_verified), 'reason') AS verdict_reason,
    max(if(is_executed, JSONExtractUInt(fields, 'attempts'), 0)) AS attempts,
    max(if(is_executed, JSONExtractFloat(fields, 'duration_ms'), 0)) AS duration_ms,
    dateDiff('microsecond', min(e.time), max(e.time)) / 1000 AS elapsed_ms,
    ['', 'audit_level', 'erased'][max(e.redaction) + 1] AS redacted
FROM rein.events AS e
WHERE e.action_id != '' AND e.problem = ''
GROUP BY e.tenant, e.task_id, e.action_id;

CREATE VIEW IF NOT EXISTS rein.tasks AS
WITH
    bitShiftLeft(e.seq, 20) + e.position AS place,
    e.type = 'rein.task.admitted.v1' AS is_admitted,
    e.type = 'rein.task.finished.v1' AS is_finished,
    argMaxIf(e.status, place, is_finished) AS last_status,
    -- As in the task's fold, a person's word reopens only an escalated task.
    e.type IN ('rein.task.resumed.v1', 'rein.effect.resolved.v1', 'rein.task.stopping.v1') AS reopens,
    reopens OR is_admitted OR e.type IN ('rein.action.decided.v1', 'rein.approval.given.v1') AS wakes,
    maxIf(place, is_finished) > greatest(maxIf(place, is_admitted), if(last_status = 'escalated', maxIf(place, reopens), 0)) AS ended,
    argMaxIf(e.data, place, is_finished) AS last_end,
    if(ended, last_end, '') AS ending
SELECT
    e.tenant AS tenant,
    any(e.user) AS user,
    e.task_id AS task_id,
    any(e.conversation_id) AS conversation_id,
    any(e.agent) AS agent,
    any(e.agent_version) AS agent_version,
    multiIf(ended, last_status,
            maxIf(place, e.type = 'rein.task.waiting.v1') > maxIf(place, wakes), 'waiting',
            'running') AS status,
    JSONExtractString(argMaxIf(e.data, place, is_admitted), 'input') AS input,
    JSONExtractString(ending, 'answer') AS answer,
    JSONExtractString(ending, 'report', 'stop_reason') AS stop_reason,
    JSONExtractRaw(ending, 'report') AS report,
    JSONExtractRaw(last_end, 'usage') AS usage,
    JSONExtractUInt(usage, 'turns') AS turns,
    JSONExtractUInt(usage, 'tool_calls') AS tool_calls,
    JSONExtractUInt(usage, 'input_tokens') AS input_tokens,
    JSONExtractUInt(usage, 'cached_input_tokens') AS cached_input_tokens,
    JSONExtractUInt(usage, 'output_tokens') AS output_tokens,
    JSONExtractFloat(usage, 'cost_usd') AS cost_usd,
    toBool(JSONExtractBool(usage, 'cost_unknown')) AS cost_unknown,
    min(e.time) AS started,
    if(ended, argMaxIf(e.time, place, is_finished), NULL) AS finished,
    dateDiff('microsecond', started, finished) / 1000 AS duration_ms,
    e.log AS log,
    ['', 'audit_level', 'erased'][max(e.redaction) + 1] AS redacted
FROM rein.events AS e
WHERE e.task_id != '' AND e.problem = '' AND e.type NOT IN ('rein.task.restored.v1', 'rein.input.refused.v1', 'rein.feedback.given.v1')
GROUP BY e.tenant, e.task_id, e.log;
