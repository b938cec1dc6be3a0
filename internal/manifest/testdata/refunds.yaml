name: refunds
instructions: Help the signed-in customer with their own orders.
model:
  provider: openai              # openai (any compatible server), anthropic, or script
  name: ${MODEL}
  base_url: ${MODEL_URL}
  api_key: ${MODEL_KEY}
  max_output_tokens: 4096       # also temperature, and other parameters passed through
  price: {input: 1.25, cached_input: 0.125, output: 10}   # USD per million tokens

turn_policy:                    # the defaults; every task is bounded
  max_turns: 60
  max_tool_calls: 50            # when unset, no lower than a stated max_turns
  max_duration: 30m             # time spent waiting for a person is not counted
  max_task_tokens: 100000       # uncached input plus output
  max_cost_usd: 5
  max_retries: 3                # per action, and only where a retry is safe
  max_parallel_tools: 3
  max_same_failure: 3

tools:
  allow: [get_order, submit_refund]       # all that the model sees; anything else is denied
  define:
    get_order:
      description: Look up one of the customer's orders.
      read_only: true
      input: {type: object, required: [order_id], properties: {order_id: {type: string}}}
      http: {method: GET, url: "${SHOP_URL}/orders/{order_id}"}
      verify:
        - {expect: result.user_id == principal.user, reason: That order belongs to someone else.}
    refund_status:                        # not in allow: only the harness calls it
      description: Say whether an order has been refunded.
      read_only: true
      input: {type: object, required: [order_id], properties: {order_id: {type: string}}}
      http: {method: GET, url: "${SHOP_URL}/refunds/{order_id}"}
    submit_refund:
      description: Refund a delivered order.
      risk: high
      input:
        type: object
        required: [order_id, amount]
        properties: {order_id: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      inject: {user_id: principal.user}
      facts:
        order: {tool: get_order, args: {order_id: args.order_id}}
      requires_confirmation: args.amount >= 500
      requires_approval: args.amount > 5000
      effect: '"refund:" + args.order_id'
      reconcile: {tool: refund_status, args: {order_id: args.order_id}, happened: result.refunded}
      timeout: 10s
      http: {method: POST, url: "${SHOP_URL}/refunds", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}

rules:
  - id: refund-within-total
    tools: [submit_refund]
    when: args.amount > facts.order.total
    then: deny                  # deny, confirm or approve
    reason: A refund cannot exceed what was paid.
