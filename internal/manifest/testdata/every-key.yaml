name: every.key
instructions: Mention ${NOT_RESOLVED} freely.
x-read: &read
  read_only: true
  timeout: 5s
  input: {type: object, required: [id], properties: {id: {type: string}}}
model:
  provider: anthropic
  name: ${MODEL}
  base_url: https://models.test/${REGION}
  api_key: ${MODEL_KEY}
  max_output_tokens: 1000
  timeout: 45s
  stream: true
  structured_output: false
  price: {input: 2, output: 10}
  temperature: 0.10
  params: {metadata: {since: 2026-01-02}}
  fallback:
    provider: script
    price: {input: 0, cached_input: 0, cache_write: 0, output: 0}
    turns:
      - calls: [{tool: order, args: {id: A}}, {tool: ping}]
      - answer: {paid: true}
turn_policy:
  max_turns: 80
  max_tool_calls: 20
  max_duration: 1d12h
  max_task_tokens: 250_000
  max_cost_usd: 0.5
  max_retries: 0
  max_parallel_tools: 1
  max_same_failure: 2
  approval_timeout: 7d
tools:
  allow: [pay, order, ping, wipe]
  deny: [wipe, ping]
  define:
    ping: {result: '"pong"'}
    order:
      <<: *read
      output: {type: object, properties: {owner: {type: string}}}
      rate_limit: 10/m
      concurrency: 4
      http: {method: GET, url: "${SHOP}/orders/{id}"}
    customer:
      <<: *read
      timeout: 2s
      result: {id: args.id, vip: false, orders: [1, 1 + 1]}
    pay:
      description: Pay for an order.
      idempotent: true
      risk: medium
      audit_level: arguments
      input:
        type: object
        required: [id, user, amount]
        properties: {id: {type: string}, user: {type: string}, amount: {type: number}}
      inject: {user: principal.user}
      facts:
        customer: {tool: customer, args: {id: facts.order.owner}}
        order: {tool: order, args: {id: args.id}}
      requires_confirmation: true
      requires_approval: "!facts.customer.vip"
      effect: '"pay:" + args.id'
      effect_lifetime: 30d
      reconcile: {tool: order, args: {id: args.id}, happened: result.paid, settle: 1m}
      preview: {tool: order, args: {id: args.id}}
      verify: [{expect: result.user == args.user, reason: Paid for someone else.}]
      retry: 1
      allowed_roles: [buyer]
      allowed_tenants: [acme]
      rate_limit: {max: 3, every: 1h, per: user}
      concurrency: {max: 1, per: tenant}
      http: {method: POST, url: "${SHOP}/users/{user}/payments", headers: {Authorization: "Bearer ${TOKEN}"}}
rules:
  - {id: large, when: has(args.amount) && args.amount > 100, then: approve, reason: A large amount.}
  - id: look-first
    tools: [pay]
    when: '!history.exists(h, h.tool == "order")'
    then: deny
    reason: Look the order up first.
answer:
  schema: {type: object, required: [paid], properties: {paid: {type: boolean}}}
  checks: [{expect: result.paid, reason: Pay first.}]
limits:
  - {id: daily-total, per: user, tools: [pay], max: 999.5, every: 1d, sum: args.amount}
  - {id: calls, per: task, tools: [pay, order], max: 5}
  - {id: in-flight, per: tenant, concurrent: 8}
  - {id: tasks, per: user, max: 100, every: 1h}
  - {id: spend, per: tenant, max_cost_usd: 50}
webhook: {url: "${HOOK}", secret: "${HOOK_SECRET}"}
