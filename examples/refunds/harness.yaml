name: refunds
instructions: Help the signed-in customer with their own orders.

model:
  provider: openai              # openai (any compatible server), anthropic, or script
  name: ${MODEL}
  base_url: ${MODEL_URL}
  api_key: ${MODEL_KEY}
  price: {input: 1.25, cached_input: 0.125, output: 10}   # USD per million tokens

turn_policy:
  max_turns: 12
  max_cost_usd: 1

tools:
  allow: [get_order, submit_refund]       # all that the model sees
  define:
    get_order:
      description: Look up one of the customer's orders.
      read_only: true
      input: &order {type: object, required: [order_id], properties: {order_id: {type: string}}}
      http: {method: GET, url: "${SHOP_URL}/orders/{order_id}"}
      verify:
        - {expect: result.user_id == principal.user, reason: That order belongs to someone else.}

    refund_status:                        # not in allow: only the harness calls it
      description: Say whether an order has been refunded.
      read_only: true
      input: *order
      http: {method: GET, url: "${SHOP_URL}/refunds/{order_id}"}

    submit_refund:
      description: Refund a delivered order, in whole or in part. An order can be refunded once.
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
      # The key is the shop's own id, so no other spelling of it can pay twice.
      effect: '"refund:" + facts.order.id'
      reconcile: {tool: refund_status, args: {order_id: args.order_id}, happened: result.refunded}
      timeout: 10s
      http: {method: POST, url: "${SHOP_URL}/refunds", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
      verify:
        - {expect: result.order_id == facts.order.id, reason: The shop refunded another order.}

rules:
  - id: refund-within-total
    tools: [submit_refund]
    when: args.amount > facts.order.total
    then: deny
    reason: A refund cannot exceed what was paid.
  - id: refund-after-delivery
    tools: [submit_refund]
    when: facts.order.status != "delivered"
    then: deny
    reason: Only a delivered order can be refunded.
