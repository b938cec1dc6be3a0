name: desk
model:
  provider: script
  turns:
    - calls: [{tool: refund, args: {order_id: 1, amount: 600}}]
    - answer: Refunded.
tools:
  allow: [refund]
  define:
    refund:
      description: Refund an order.
      risk: low
      input: {type: object, required: [order_id, amount], properties: {order_id: {type: integer}, amount: {type: number}}}
      requires_confirmation: args.amount >= 500
      requires_approval: args.amount > 5000
      result: {order_id: args.order_id, paid: args.amount, user: principal.user}
rules:
  - {id: nothing-negative, tools: [refund], when: args.amount < 0, then: deny, reason: A refund is positive.}
