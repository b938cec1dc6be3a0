asyncapi: 3.0.0
info:
  title: Rein over NATS
  version: "1"
  description: >-
    The subjects that clients and workers use, as Rein sees them: it receives what they publish. In a subject, each
    byte of an id outside A-Za-z0-9_- is percent-encoded. docs/api.md and docs/workers.md give the rules.
defaultContentType: application/cloudevents+json

servers:
  rein:
    host: "{host}"
    protocol: nats
    variables:
      host: {description: "For `rein up`, the `nats` of connection.json."}
    security:
      - $ref: "#/components/securitySchemes/token"

channels:
  inbox:
    address: rein.in.{tenant}.{user}
    description: >-
      A token may publish only under its own tenant and user, so the subject is the identity. A message with a
      ce-specversion header is in binary mode: its attributes are percent-encoded headers, and its body is the data.
    parameters:
      tenant: &tenant {description: The tenant.}
      user: &user {description: The user.}
    messages:
      submitted: {name: rein.task.submitted.v1, payload: {$ref: "openapi.yaml#/components/schemas/TaskSubmitted"}}
      approvalGiven: {name: rein.approval.given.v1, payload: {$ref: "openapi.yaml#/components/schemas/ApprovalGiven"}}
      stateRequested: {name: rein.task.state.requested.v1, payload: {$ref: "openapi.yaml#/components/schemas/StateRequested"}}
      cancelRequested: {name: rein.task.cancel.requested.v1, payload: {$ref: "openapi.yaml#/components/schemas/CancelRequested"}}
      resumeRequested: {name: rein.task.resume.requested.v1, payload: {$ref: "openapi.yaml#/components/schemas/ResumeRequested"}}
      resolveRequested: {name: rein.effect.resolve.requested.v1, payload: {$ref: "openapi.yaml#/components/schemas/ResolveRequested"}}
      feedbackGiven: {name: rein.feedback.given.v1, payload: {$ref: "openapi.yaml#/components/schemas/FeedbackGiven"}}

  acknowledgement:
    address: null
    description: The reply subject of a message to the inbox, under _INBOX or _ACK.<tenant>.<user>.
    messages:
      ack:
        contentType: application/json
        payload: {$ref: "#/components/schemas/Acknowledgement"}

  outbox:
    address: rein.out.{tenant}.{user}.{task}
    description: Notices can repeat, and are not stored. Whoever was away asks for the task's state.
    parameters:
      tenant: *tenant
      user: *user
      task: {description: "The task. For a refusal that names none, the event's id, or % if it had none."}
    messages:
      running: {name: rein.task.running.v1, payload: {$ref: "#/components/schemas/TaskRunning"}}
      waiting: {name: rein.task.waiting.v1, payload: {$ref: "#/components/schemas/TaskWaiting"}}
      finished: {name: rein.task.finished.v1, payload: {$ref: "#/components/schemas/TaskFinished"}}
      refused: {name: rein.input.refused.v1, payload: {$ref: "#/components/schemas/InputRefused"}}

  desk:
    address: rein.desk.{tenant}.{task}
    description: For tokens with the role approver.
    parameters:
      tenant: *tenant
      task: {description: The task.}
    messages:
      approvalRequested: {name: rein.approval.requested.v1, payload: {$ref: "openapi.yaml#/components/schemas/ApprovalRequested"}}
      escalated: {name: rein.task.escalated.v1, payload: {$ref: "openapi.yaml#/components/schemas/TaskEscalated"}}

  work:
    address: rein.work.{tenant}.{worker}
    description: For workers' tokens, in the queue group `workers`.
    parameters:
      tenant: *tenant
      worker: &worker {description: The name that the tool's `worker` gives.}
    messages:
      called: {name: rein.tool.called.v1, payload: {$ref: "#/components/schemas/ToolCalled"}}

  answer:
    address: rein.done.{tenant}.{worker}.{executor}.{call}
    description: The reply subject of a call. Until it answers, a worker also sends an empty message there each second.
    parameters:
      tenant: *tenant
      worker: *worker
      executor: {description: The process that waits for the answer.}
      call: {description: The call.}
    messages:
      answered: {name: rein.tool.answered.v1, payload: {$ref: "#/components/schemas/ToolAnswered"}}

operations:
  takeRequest:
    summary: Store a client's request, and acknowledge it as JetStream does.
    action: receive
    channel: {$ref: "#/channels/inbox"}
    reply: {channel: {$ref: "#/channels/acknowledgement"}}
  tellUser:
    summary: Tell a user that their task is held or has ended, how a task that they asked about stands, or why a request was refused.
    action: send
    channel: {$ref: "#/channels/outbox"}
  tellApprovers:
    summary: Tell a tenant's approvers of a hold or an escalation.
    action: send
    channel: {$ref: "#/channels/desk"}
  callWorker:
    summary: Call a tool on one worker, once.
    action: send
    channel: {$ref: "#/channels/work"}
    bindings: {nats: {queue: workers}}
    reply: {channel: {$ref: "#/channels/answer"}}

components:
  securitySchemes:
    token: {type: apiKey, in: user, description: "The token of `rein token create`, as the connection's auth_token."}

  schemas:
    Acknowledgement:
      description: With no error, the message is on disk.
      type: object
      anyOf: [{required: [stream, seq]}, {required: [error]}]
      properties:
        stream: {type: string}
        seq: {type: integer}
        error:
          type: object
          required: [code, description]
          properties: {code: {type: integer, description: An HTTP status.}, description: {type: string}}

    TaskRunning:
      allOf: &cloudEvent [{$ref: "openapi.yaml#/components/schemas/CloudEvent"}]
      required: [data]
      properties:
        type: {const: rein.task.running.v1}
        data: &task {$ref: "openapi.yaml#/components/schemas/Task"}

    TaskWaiting:
      allOf: *cloudEvent
      required: [data]
      properties: {type: {const: rein.task.waiting.v1}, data: *task}

    TaskFinished:
      allOf: *cloudEvent
      required: [data]
      properties: {type: {const: rein.task.finished.v1}, data: *task}

    InputRefused:
      allOf: *cloudEvent
      required: [data]
      properties:
        type: {const: rein.input.refused.v1}
        data: {$ref: "events/rein.input.refused.v1.json#/properties/data"}

    ToolCalled:
      allOf: *cloudEvent
      required: [data]
      properties:
        type: {const: rein.tool.called.v1}
        data:
          type: object
          required: [tool, args, read_only, principal, agent, task, action, idempotency_key, deadline]
          properties:
            tool: {type: string}
            args: {type: object, description: With what the manifest injects.}
            read_only: {type: boolean}
            principal:
              type: object
              required: [tenant, user, roles]
              properties: {tenant: {type: string}, user: {type: string}, roles: {type: array, items: {type: string}}}
              additionalProperties: false
            agent: {type: string}
            task: {type: string}
            action: {type: string}
            idempotency_key: {type: string, description: Empty for a read.}
            deadline: {type: string, format: date-time, description: "After it, nobody waits for the answer."}
          additionalProperties: false

    ToolAnswered:
      allOf: *cloudEvent
      required: [data]
      properties:
        type: {const: rein.tool.answered.v1}
        data:
          type: object
          required: [status]
          properties:
            status: {enum: [ok, failed, unknown, too_large]}
            result: {description: Any JSON.}
            reason: {type: string}
            retryable: {type: boolean, description: The same call may pass later.}
