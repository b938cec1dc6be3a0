openapi: 3.1.0
info:
  title: Rein over HTTP
  version: "1"
  description: >-
    Tasks, approvals and outside agents' actions, under Rein's policy. Tenant, user and roles come from the
    credential. docs/api.md says who may do what, and asyncapi.yaml describes NATS. Lengths are in bytes of UTF-8.
servers:
  - url: http://127.0.0.1:7420
security:
  - token: []

paths:
  /v1/tasks:
    parameters: &principal
      - $ref: "#/components/parameters/User"
      - $ref: "#/components/parameters/ActingTenant"
      - $ref: "#/components/parameters/Role"
    post:
      operationId: submitTask
      summary: Open a task. The same request again gives the same task.
      parameters: [{name: traceparent, in: header, description: The W3C trace that the task continues. A malformed one is ignored., schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses:
        "202": {$ref: "#/components/responses/Task"}
        4XX: &problem {$ref: "#/components/responses/Problem"}
        5XX: *problem
    get:
      operationId: listTasks
      summary: List open and recent tasks, newest first.
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: conversation, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Tenant"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          headers: {Link: {$ref: "#/components/headers/Link"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Summary"}}}}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}:
    parameters: &ofTask
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/Tenant"
      - $ref: "#/components/parameters/User"
      - $ref: "#/components/parameters/ActingTenant"
      - $ref: "#/components/parameters/Role"
    get:
      operationId: getTask
      summary: Read a task, at once or as soon as it is not running.
      parameters:
        - $ref: "#/components/parameters/Wait"
        - {name: until, in: query, description: Wait through holds too., schema: {enum: [end]}}
      responses: &task
        "200": {$ref: "#/components/responses/Task"}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}/events:
    parameters: *ofTask
    get:
      operationId: getTaskEvents
      summary: Read a task's events, or follow them until it ends.
      parameters:
        - {name: Last-Event-ID, in: header, description: A stream goes on after this event., schema: {type: string}}
      responses:
        "200":
          description: The events. In a stream, each has its `id`, and as `data` one Event.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Event"}}}
            text/event-stream: {schema: {type: string}}
        "204": {description: "The task has ended, and Last-Event-ID names its last event."}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}/cancel:
    parameters: *ofTask
    post:
      operationId: cancelTask
      summary: Stop a task. A write that has been sent is waited for.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Cancel"}}}}
      responses: *task

  /v1/tasks/{id}/resume:
    parameters: *ofTask
    post:
      operationId: resumeTask
      summary: Continue an escalated task.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Resume"}}}}
      responses: *task

  /v1/tasks/{id}/resolve:
    parameters: *ofTask
    post:
      operationId: resolveEffect
      summary: Record what became of a write whose outcome is unknown.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Resolve"}}}}
      responses: *task

  /v1/tasks/{id}/feedback:
    parameters: *ofTask
    post:
      operationId: giveFeedback
      summary: Rate or correct a task, open or ended.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}}
      responses: *task

  /v1/approvals:
    parameters: *principal
    get:
      operationId: listApprovals
      summary: List the holds that the caller may decide, soonest to expire first.
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: task, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          headers: {Link: {$ref: "#/components/headers/Link"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Approval"}}}}
        4XX: *problem
        5XX: *problem

  /v1/approvals/{id}:
    parameters: &ofOne
      - $ref: "#/components/parameters/ID"
      - $ref: "#/components/parameters/User"
      - $ref: "#/components/parameters/ActingTenant"
      - $ref: "#/components/parameters/Role"
    post:
      operationId: decideApproval
      summary: Confirm, approve or reject a held action.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
      responses: *task

  /v1/tripwires:
    parameters: *principal
    get:
      operationId: listTrips
      summary: List the active trips and freezes, and then the recent ones. For approvers and auditors.
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: tenant, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: active, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          headers: {Link: {$ref: "#/components/headers/Link"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Trip"}}}}
        4XX: *problem
        5XX: *problem

  /v1/tripwires/{id}/reset:
    parameters: *ofOne
    post:
      operationId: resetTrip
      summary: Lift a trip or a freeze, in the caller's name. For approvers.
      requestBody: {content: {application/json: {schema: {type: object, properties: {note: {type: string}}, additionalProperties: false}}}}
      responses: &trip
        "200":
          description: The trip, once every partition has logged the change.
          content: {application/json: {schema: {$ref: "#/components/schemas/Trip"}}}
        4XX: *problem
        5XX: *problem

  /v1/freezes:
    parameters: *principal
    post:
      operationId: freeze
      summary: Stop an agent, a tool or a tenant at once. An approver's freeze holds in their own tenant.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              anyOf: [{required: [agent]}, {required: [tool]}, {required: [tenant]}]
              properties: {agent: {type: string}, tool: {type: string}, tenant: {type: string}, reason: {type: string}}
              additionalProperties: false
      responses: *trip

  /v1/actions:
    parameters: *principal
    post:
      operationId: proposeAction
      summary: Propose one action of an outside agent. It needs the role agent, and waits 60s unless told otherwise.
      parameters:
        - $ref: "#/components/parameters/Wait"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Act"}}}}
      responses: &outcome
        "200": {$ref: "#/components/responses/Outcome"}
        "202": {$ref: "#/components/responses/Outcome"}
        4XX: *problem
        5XX: *problem

  /v1/actions/{id}:
    parameters: *ofOne
    get:
      operationId: getAction
      summary: Read an outside action. A wait lasts through a hold.
      parameters:
        - $ref: "#/components/parameters/Wait"
      responses: *outcome

  /v1/events:
    parameters: *principal
    post:
      operationId: postEvent
      summary: Send one CloudEvent, of any type that the NATS inbox takes.
      description: In binary mode the attributes are percent-encoded `ce-` headers, and the body is the data.
      parameters:
        - $ref: "#/components/parameters/Tenant"
        - {name: ce-specversion, in: header, schema: {const: "1.0"}}
        - {name: ce-id, in: header, schema: {type: string}}
        - {name: ce-source, in: header, schema: {type: string}}
        - {name: ce-type, in: header, schema: {type: string}}
        - {name: ce-subject, in: header, schema: {type: string}}
      requestBody:
        content:
          application/cloudevents+json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/TaskSubmitted"
                - $ref: "#/components/schemas/ApprovalGiven"
                - $ref: "#/components/schemas/StateRequested"
                - $ref: "#/components/schemas/CancelRequested"
                - $ref: "#/components/schemas/ResumeRequested"
                - $ref: "#/components/schemas/ResolveRequested"
                - $ref: "#/components/schemas/FeedbackGiven"
          application/json: {schema: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "202": {$ref: "#/components/responses/Task"}
        4XX: *problem
        5XX: *problem

  /v1/inbound/{agent}/{name}:
    parameters:
      - $ref: "#/components/parameters/Agent"
      - {name: name, in: path, required: true, description: A key under the manifest's `inbound`., schema: {type: string}}
    post:
      operationId: receiveWebhook
      summary: Take a signed delivery from a chat or ticket system.
      security: [{slack: []}, {github: []}, {standardWebhooks: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {type: [object, array]}}
          application/x-www-form-urlencoded: {schema: {type: object}}
      responses:
        "200":
          description: It is on disk, or needs nothing done. The answer to a form from Slack has no body.
          content:
            application/json:
              schema:
                type: object
                properties:
                  task: {type: string, description: "The task that it opened, or whose hold it answered."}
                  ignored: {type: string, description: Why there was nothing to do.}
                  challenge: {type: string, description: The echo of Slack's url_verification.}
                minProperties: 1
                maxProperties: 1
                additionalProperties: false
        4XX: *problem
        5XX: *problem

  /mcp/{agent}:
    parameters:
      - $ref: "#/components/parameters/Agent"
      - $ref: "#/components/parameters/User"
      - {name: conversation, in: query, description: The conversation of the calls., schema: {type: string}}
      - {name: Rein-Conversation, in: header, description: "The same, as a header.", schema: {type: string}}
    post:
      operationId: callMCP
      summary: Use an agent's tools over MCP's streamable HTTP. It needs the role agent. See docs/mcp.md.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/JSONRPC"}}}}
      responses:
        "200":
          description: The answer to a request.
          content:
            application/json: {schema: {$ref: "#/components/schemas/JSONRPC"}}
            text/event-stream: {schema: {type: string}}
        "202": {description: A notification was taken.}
        4XX:
          description: A problem document from Rein, or MCP's own refusal.
          content:
            application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
            application/json: {schema: {$ref: "#/components/schemas/JSONRPC"}}
            text/plain: {schema: {type: string}}
        5XX: *problem

  /v1/agents:
    post:
      operationId: applyAgent
      summary: Publish a version of an agent, as the administrator. `rein apply` builds this request.
      parameters:
        - {name: current, in: query, description: "With false, only tasks that name the version run on it.", schema: {type: boolean, default: true}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Bundle"}}}}
      responses:
        "200": {description: The version., content: {application/json: {schema: {$ref: "#/components/schemas/Applied"}}}}
        4XX: *problem
        5XX: *problem

  /v1/agents/{agent}/bounds:
    parameters:
      - $ref: "#/components/parameters/Agent"
      - $ref: "#/components/parameters/User"
    get:
      operationId: getBounds
      summary: Read what an agent that runs its own tools must check on its own disk. It needs the role agent.
      responses:
        "200": {description: The bounds., content: {application/json: {schema: {$ref: "#/components/schemas/Bounds"}}}}
        4XX: *problem
        5XX: *problem

  /v1/tokens:
    post:
      operationId: createToken
      summary: Make a token, as the administrator.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}}
      responses:
        "201": {description: "The token, with its secret.", content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        4XX: *problem
        5XX: *problem
    get:
      operationId: listTokens
      summary: List the tokens, as the administrator.
      responses:
        "200":
          description: The tokens, without their secrets.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
        4XX: *problem
        5XX: *problem

  /v1/tokens/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    delete:
      operationId: revokeToken
      summary: Revoke a token, as the administrator.
      responses:
        "200":
          description: It is revoked.
          content: {application/json: {schema: {type: object, required: [revoked], properties: {revoked: {type: string}}, additionalProperties: false}}}
        4XX: *problem
        5XX: *problem

  /v1/stats:
    parameters: *principal
    get:
      operationId: getStats
      summary: Sum up the tasks that the caller may see. With no `from`, those of the last 24 hours.
      parameters:
        - &from {name: from, in: query, description: "An RFC 3339 time, or an age such as 90m, 24h or 7d.", schema: {type: string}}
        - &to {name: to, in: query, description: The same. The default is now., schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Tenant"
      responses:
        "200": {description: The figures. See docs/audit.md., content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}}
        4XX: *problem
        5XX: *problem

  /v1/search:
    parameters: *principal
    get:
      operationId: searchTasks
      summary: Find tasks of any age, newest first.
      parameters:
        - {name: q, in: query, description: "Words that must all be in the request, id, user or agent, in any letter case.", schema: {type: string, maxLength: 500}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - *from
        - *to
        - $ref: "#/components/parameters/Tenant"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 100}}
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          headers: {Link: {$ref: "#/components/headers/Link"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Hit"}}}}
        4XX: *problem
        5XX: *problem

  /v1/audit/heads:
    get:
      operationId: getAuditHeads
      summary: Read how far the log goes and where its chains end, as the administrator.
      responses:
        "200":
          description: For each partition, its last sequence, the last that ClickHouse has, and each service's head there.
          content:
            application/json:
              schema:
                type: object
                required: [log, partitions]
                properties:
                  log: {type: string}
                  partitions:
                    type: array
                    items: {type: object, required: [audited, chain, last], properties: {audited: {type: integer}, chain: {type: object}, last: {type: integer}}}
        4XX: *problem
        5XX: *problem

  /v1/audit/erasures:
    post:
      operationId: eraseUser
      summary: Erase one user's payloads from ClickHouse, as the administrator.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [tenant, user], properties: {tenant: {$ref: "#/components/schemas/Name"}, user: {$ref: "#/components/schemas/Name"}}}
      responses:
        "200":
          description: The id of the signed record, and how many events and large results were erased.
          content:
            application/json:
              schema: {type: object, required: [id, events, payloads], properties: {id: {type: string}, events: {type: integer}, payloads: {type: integer}}}
        4XX: *problem
        5XX: *problem

  /v1/audit/sync:
    post:
      operationId: syncAudit
      summary: Wait until ClickHouse has every event so far, as the administrator.
      responses:
        "200": {description: It has., content: {application/json: {schema: {type: object, additionalProperties: false}}}}
        4XX: *problem
        5XX: *problem

  /debug/pprof/{profile}:
    parameters:
      - {name: profile, in: path, required: true, schema: {enum: [allocs, block, goroutine, heap, mutex, profile, threadcreate]}}
    get:
      operationId: getProfile
      summary: Read a profile of the Go runtime, as the administrator.
      responses:
        "200": {description: The profile., content: {application/octet-stream: {}, text/plain: {}}}
        4XX:
          description: A problem document from Rein, or the profiler's own refusal.
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}, text/plain: {}}

  /healthz:
    get:
      operationId: getHealth
      summary: Ask whether the process is alive.
      security: []
      responses:
        "200": {description: It is., content: &text {text/plain: {schema: {type: string}}}}

  /readyz:
    get:
      operationId: getReadiness
      summary: Ask whether the process can take requests.
      security: []
      responses:
        "200": {description: It can., content: *text}
        "503": {description: Why it cannot., content: *text}

  /metrics:
    get:
      operationId: getMetrics
      summary: Read the Prometheus metrics.
      security: []
      responses:
        "200": {description: The metrics., content: *text}

webhooks:
  notice:
    post:
      operationId: sendNotice
      summary: What an agent's `webhook` gets, at least once, signed as Standard Webhooks specifies.
      security: [{standardWebhooks: []}]
      requestBody:
        required: true
        content:
          application/cloudevents+json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/ApprovalRequested"
                - $ref: "#/components/schemas/TaskEscalated"
                - $ref: "#/components/schemas/TripChanged"
      responses:
        2XX: {description: Any other answer has it sent again.}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "From `rein token create`, or an OIDC token. See docs/identity.md."}
    slack: {type: apiKey, in: header, name: X-Slack-Signature, description: With X-Slack-Request-Timestamp.}
    github: {type: apiKey, in: header, name: X-Hub-Signature-256}
    standardWebhooks: {type: apiKey, in: header, name: webhook-signature, description: With webhook-id and webhook-timestamp.}

  parameters:
    ID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    Agent: {name: agent, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    User: {name: Rein-User, in: header, description: The user that a service or the administrator acts for., schema: {type: string}}
    ActingTenant: {name: Rein-Tenant, in: header, description: The tenant that the administrator acts in., schema: {type: string}}
    Role: {name: Rein-Role, in: header, description: A role that the administrator acts with. It may repeat., schema: {type: string}}
    Tenant: {name: tenant, in: query, description: "For the administrator, the tenant of the task.", schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    Cursor: {name: cursor, in: query, description: From the Link header of the page before., schema: {type: string}}
    Wait:
      name: wait
      in: query
      description: How long to wait, up to 10m.
      schema: {type: string, examples: [500ms, 30s, 5m]}

  headers:
    Link: {description: 'If more follow, `<PATH?QUERY>; rel="next"`.', schema: {type: string}}
    Location: {description: The path at which it can be read again., schema: {type: string}}

  responses:
    Task:
      description: The task. Whatever the request changed is on disk.
      headers: {Location: {$ref: "#/components/headers/Location"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
    Outcome:
      description: The action, with 202 while it is `running` or `waiting`.
      headers: {Location: {$ref: "#/components/headers/Location"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
    Problem:
      description: Why the request was refused. After 429 or 503 it is safe to ask again.
      headers: {Retry-After: {description: "Seconds, with 429 and 503.", schema: {type: integer}}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Name: {type: string, minLength: 1, maxLength: 128, description: "An id or a name: no control characters, and not . or .. alone."}
    Note: {type: string, maxLength: 8192}
    Counts:
      type: object
      properties:
        tasks: {type: integer}
        ended: {type: integer}
        completed: {type: integer}
        unaided: {type: integer}
        escalated: {type: integer}
        actions: {type: integer}
        denied: {type: integer}
        failed: {type: integer}
        held: {type: integer}
        tokens: {type: integer}
        cost_usd: {type: number}
    Latency:
      type: object
      properties:
        count: {type: integer}
        total_ms: {type: number}
        p50_ms: {type: number}
        p95_ms: {type: number}
        p99_ms: {type: number}
    Stats:
      type: object
      additionalProperties: false
      required: [from, to, headline, totals, bucket_seconds, series, steps, failures, denials, tools, overhead, models, agents]
      properties:
        from: {$ref: "#/components/schemas/Time"}
        to: {$ref: "#/components/schemas/Time"}
        headline:
          type: object
          properties:
            unaided: {type: integer}
            ended: {type: integer}
            share: {type: [number, "null"]}
        totals:
          $ref: "#/components/schemas/Counts"
          type: object
          properties:
            success_rate: {type: [number, "null"]}
            duration: {$ref: "#/components/schemas/Latency"}
        bucket_seconds: {type: integer}
        series:
          type: array
          items:
            $ref: "#/components/schemas/Counts"
            type: object
            properties:
              time: {$ref: "#/components/schemas/Time"}
        steps:
          type: array
          items:
            $ref: "#/components/schemas/Latency"
            type: object
            properties:
              cost_usd: {type: number}
              step: {enum: [model, decide, wait, tool, verify]}
        failures:
          type: array
          items:
            type: object
            properties:
              status: {type: string}
              reason: {type: string}
              tool: {type: string}
              count: {type: integer}
              of: {enum: [task, action, model]}
        denials:
          type: array
          items:
            type: object
            properties:
              rule: {type: string}
              agent: {type: string}
              tool: {type: string}
              count: {type: integer}
        tools:
          type: array
          items:
            type: object
            properties:
              tool: {type: string}
              calls: {type: integer}
              denied: {type: integer}
              failed: {type: integer}
              p50_ms: {type: number}
              p95_ms: {type: number}
        overhead: {$ref: "#/components/schemas/Latency"}
        models:
          type: array
          items:
            type: object
            properties:
              provider: {type: string}
              model: {type: string}
              calls: {type: integer}
              failed: {type: integer}
              input_tokens: {type: integer}
              cached_input_tokens: {type: integer}
              output_tokens: {type: integer}
              cost_usd: {type: number}
              p50_ms: {type: number}
              p95_ms: {type: number}
              cost_unknown: {type: boolean}
        agents:
          type: array
          items:
            type: object
            properties:
              agent: {type: string}
              tasks: {type: integer}
              ended: {type: integer}
              completed: {type: integer}
              unaided: {type: integer}
              cost_usd: {type: number}
    Hit:
      additionalProperties: false
      type: object
      properties:
        id: {type: string}
        tenant: {type: string}
        user: {type: string}
        agent: {type: string}
        agent_version: {type: string}
        input: {type: string}
        stop_reason: {type: string}
        turns: {type: integer}
        tool_calls: {type: integer}
        tokens: {type: integer}
        cost_usd: {type: number}
        duration_ms: {type: number}
        status: {$ref: "#/components/schemas/Status"}
        created: {$ref: "#/components/schemas/Time"}
        updated: {$ref: "#/components/schemas/Time"}
        aided: {type: boolean, description: A person stepped in.}
    Time: {type: string, format: date-time}
    Arguments: {type: object, description: A tool's arguments. They nest at most 64 deep.}
    Status:
      anyOf:
        - enum: [running, waiting]
        - $ref: events/definitions.json#/$defs/end

    Problem:
      description: An RFC 9457 problem document.
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {enum: [invalid_request, unauthorized, forbidden, not_found, method_not_allowed, conflict, too_large, unsupported_media_type, too_many_requests, unavailable, storage_full]}
        detail: {type: string, description: The cause in plain words.}
        field: {type: string, description: "What is at fault: a dotted path into the body, a parameter or a header."}
      additionalProperties: false

    Submission:
      type: object
      required: [agent, input]
      properties:
        agent: &name {$ref: "#/components/schemas/Name"}
        input: {type: string, minLength: 1, maxLength: 65536}
        id: &optionalName {type: string, maxLength: 128}
        conversation: *optionalName
      additionalProperties: false

    Answer:
      type: object
      required: [decision]
      properties: &answer
        id: {type: string, description: The hold. Over HTTP the path names it.}
        decision: {enum: [approve, reject]}
        comment: &note {$ref: "#/components/schemas/Note"}
        args: &arguments {$ref: "#/components/schemas/Arguments"}
      additionalProperties: false

    Cancel:
      type: object
      properties: &cancel
        reason: *note
        finish: {description: "Ends an outside agent's session as if it had gone idle.", type: boolean}
      additionalProperties: false

    Resume:
      description: A limit above zero is the task's new total.
      type: object
      properties: &resume
        note: *note
        max_turns: &count {type: integer, minimum: 0}
        max_tool_calls: *count
        max_duration_ms: {type: integer, minimum: 0, maximum: 31536000000}
        max_task_tokens: *count
        max_cost_usd: {type: number, minimum: 0}
      additionalProperties: false

    Resolve:
      type: object
      required: [action, happened]
      properties: &resolve {action: *name, happened: {type: boolean}, note: *note}
      additionalProperties: false

    Feedback:
      type: object
      minProperties: 1
      properties: &feedback
        rating: {type: integer, minimum: 0, maximum: 5, description: "From 1 (bad) to 5 (good), or 0 for none."}
        comment: *note
        correction: *note
      additionalProperties: false

    Act:
      type: object
      required: [agent, tool]
      properties:
        agent: *name
        tool: *name
        args: *arguments
        id: *optionalName
        conversation: *optionalName
        self_run: {type: boolean, description: "Only judge the call, which the agent runs itself. It needs a conversation."}
        again: {type: boolean, description: "Make a new action of a call that would otherwise collect the result of a held one."}
        report: {$ref: events/rein.action.reported.v1.json#/properties/data}
      additionalProperties: false

    Summary:
      type: object
      required: [id, status, tenant, user, agent, agent_version, created, updated]
      properties: &summary
        id: *name
        status: {$ref: "#/components/schemas/Status"}
        tenant: *name
        user: *name
        agent: *name
        agent_version: {type: string}
        conversation: *name
        workspace: {type: string, description: The folder that the task works in.}
        created: &time {$ref: "#/components/schemas/Time"}
        updated: *time
      additionalProperties: false

    Task:
      type: object
      required: [id, status, tenant, user, agent, agent_version, created, updated, answer, report, usage, approvals]
      properties:
        <<: *summary
        answer: {type: string, description: "The model's words, if they passed their checks. Show report.not_done with them."}
        report:
          description: Null until the end.
          oneOf:
            - type: "null"
            - $ref: events/definitions.json#/$defs/report
        usage: {$ref: events/definitions.json#/$defs/spend}
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        ticket: {type: string, description: The id of an escalation.}
        truncated: {type: boolean, description: "On NATS, all but the summary was left out for its size."}
      additionalProperties: false

    Approval:
      description: A held action.
      type: object
      required: [id, level, tool, args, reason, expires, task, tenant, user, agent]
      properties:
        id: *name
        level: {enum: [confirmation, approval]}
        tool: {type: string}
        args: {type: [object, "null"], description: Null in a notice that they would not fit in.}
        reason: {type: string}
        preview: {description: The result of the tool's preview.}
        expires: *time
        task: *name
        tenant: *name
        user: *name
        agent: *name
      additionalProperties: false

    Outcome:
      description: An outside agent's action. See docs/outside.md.
      type: object
      required: [id, task, action, tool, status]
      properties:
        id: {type: string, description: The handle by which it can be read again.}
        task: *name
        action: *name
        tool: {type: string}
        status:
          anyOf:
            - enum: [running, waiting, allowed]
            - $ref: events/definitions.json#/$defs/outcome
        result: {description: The tool's result.}
        result_preview: {type: string, description: The start of a large result that is no longer stored.}
        result_bytes: {type: integer}
        reason: {type: string}
        rule: {type: string, description: What denied or held it.}
        retryable: {type: boolean}
        next_action: {type: string}
        notice: {type: string}
        arguments_changed_by_a_person: *arguments
        confirm: {type: boolean, description: The agent must ask its user before it runs the tool.}
        approval: {$ref: "#/components/schemas/Approval"}
      additionalProperties: false

    Bundle:
      type: object
      required: [text]
      properties:
        file: {type: string, description: "The manifest's name, for messages."}
        text: {type: string, description: "The manifest, as manifest.schema.json describes it."}
        model: {type: string, description: "PROVIDER/NAME, in place of the manifest's."}
        workspace: {type: string, description: The absolute path of the agent's folder.}
        manifest: {type: string, description: The manifest's path from there.}
        guides: &objects {type: array, items: {type: object}}
        skills: *objects
        imported: *objects
      additionalProperties: false

    Applied:
      type: object
      required: [name, version, pin]
      properties:
        name: *name
        version: {type: string}
        workspace: {type: string}
        manifest: {type: string}
        pin: {type: string, description: "The administrator can name this version, in this place, as NAME@PIN."}
      additionalProperties: false

    Bounds:
      type: object
      required: [tools, allowed_paths, read_only_paths, deny_paths, guides, protected, hidden]
      properties:
        tools: {type: object, description: Whether each tool is allowed., additionalProperties: {type: boolean}}
        tests: {type: string, description: The shell line that run_tests stands for.}
        allowed_paths: &patterns {type: array, items: {type: string}}
        read_only_paths: *patterns
        deny_paths: *patterns
        guides: {<<: *patterns, description: Paths that may be read.}
        protected: {<<: *patterns, description: Paths that are never written.}
        hidden: {<<: *patterns, description: Paths that are not even read.}
      additionalProperties: false

    TokenRequest:
      description: A user's token, a service's or a worker's.
      type: object
      properties: &holder
        tenant: *optionalName
        user: *optionalName
        service: {type: boolean, description: It acts for any user of the tenant.}
        roles: &names {type: array, items: *name}
        workers: *names
        all_tenants: {type: boolean, description: A worker serves every tenant.}
      additionalProperties: false

    Token:
      type: object
      required: [id, created]
      properties:
        <<: *holder
        id: *name
        created: *time
        token: {type: string, description: The secret. It is given once.}
      additionalProperties: false

    JSONRPC:
      description: A message, or in older revisions a list of them.
      type: [object, array]
      required: [jsonrpc]
      properties: {jsonrpc: {const: "2.0"}}

    Event:
      description: An event of a task in the log.
      oneOf:
        - $ref: events/rein.task.admitted.v1.json
        - $ref: events/rein.task.waiting.v1.json
        - $ref: events/rein.task.stopping.v1.json
        - $ref: events/rein.task.escalated.v1.json
        - $ref: events/rein.task.finished.v1.json
        - $ref: events/rein.task.restored.v1.json
        - $ref: events/rein.task.resumed.v1.json
        - $ref: events/rein.model.failed.v1.json
        - $ref: events/rein.action.proposed.v1.json
        - $ref: events/rein.action.decided.v1.json
        - $ref: events/rein.action.started.v1.json
        - $ref: events/rein.action.executed.v1.json
        - $ref: events/rein.action.reported.v1.json
        - $ref: events/rein.action.verified.v1.json
        - $ref: events/rein.approval.given.v1.json
        - $ref: events/rein.effect.resolved.v1.json
        - $ref: events/rein.feedback.given.v1.json

    CloudEvent:
      description: A CloudEvent at an edge, in the structured JSON format. It may have extensions.
      type: object
      required: [specversion, id, source, type]
      properties:
        specversion: {const: "1.0"}
        id: {type: string, minLength: 1}
        source: {type: string, minLength: 1, format: uri-reference}
        type: {type: string}
        subject: {type: string, description: "The task, unless data.task names it."}
        time: *time
        datacontenttype: {type: string}
        data_base64: {type: string, description: "In place of data, its JSON in base64."}

    TaskSubmitted:
      description: With no data.id, the event's id names the task.
      allOf: &cloudEvent [{$ref: "#/components/schemas/CloudEvent"}]
      properties:
        type: {const: rein.task.submitted.v1}
        data: {$ref: "#/components/schemas/Submission"}

    ApprovalGiven:
      allOf: *cloudEvent
      properties:
        type: {const: rein.approval.given.v1}
        data: {type: object, required: [id, decision], properties: *answer, additionalProperties: false}

    StateRequested:
      allOf: *cloudEvent
      properties:
        type: {const: rein.task.state.requested.v1}
        data: {type: object, properties: {task: *name}, additionalProperties: false}

    CancelRequested:
      allOf: *cloudEvent
      properties:
        type: {const: rein.task.cancel.requested.v1}
        data: {type: object, properties: {<<: *cancel, task: *name}, additionalProperties: false}

    ResumeRequested:
      allOf: *cloudEvent
      properties:
        type: {const: rein.task.resume.requested.v1}
        data: {type: object, properties: {<<: *resume, task: *name}, additionalProperties: false}

    ResolveRequested:
      allOf: *cloudEvent
      properties:
        type: {const: rein.effect.resolve.requested.v1}
        data: {type: object, required: [action, happened], properties: {<<: *resolve, task: *name}, additionalProperties: false}

    FeedbackGiven:
      allOf: *cloudEvent
      properties:
        type: {const: rein.feedback.given.v1}
        data: {type: object, properties: {<<: *feedback, task: *name}, additionalProperties: false}

    ApprovalRequested:
      allOf: *cloudEvent
      required: [data]
      properties:
        type: {const: rein.approval.requested.v1}
        data: {$ref: "#/components/schemas/Approval"}

    Trip:
      type: object
      required: [id, wire, response, reason, time, active]
      properties:
        id: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/id"}
        wire: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/wire"}
        response: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/response"}
        tenant: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/tenant"}
        agent: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/agent"}
        tool: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/tool"}
        task: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/task"}
        version: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/version"}
        reason: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/reason"}
        evidence: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/evidence"}
        by: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/by"}
        agent_version: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/agent_version"}
        probe_ms: {$ref: "events/rein.tripwire.tripped.v1.json#/properties/data/properties/probe_ms"}
        time: {type: string, format: date-time}
        active: {type: boolean, description: It has not been reset.}
        reset:
          type: object
          required: [time]
          properties: {by: {type: string}, note: {type: string}, time: {type: string, format: date-time}}
          additionalProperties: false
      additionalProperties: false

    TripChanged:
      allOf: [{$ref: "#/components/schemas/CloudEvent"}]
      required: [data]
      properties:
        type: {enum: [rein.tripwire.tripped.v1, rein.tripwire.reset.v1]}
        data: {$ref: "#/components/schemas/Trip"}

    TaskEscalated:
      allOf: *cloudEvent
      required: [data]
      properties:
        type: {const: rein.task.escalated.v1}
        data: {$ref: events/rein.task.escalated.v1.json#/properties/data}
