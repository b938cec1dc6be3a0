# Every scenario's agent. A scenario's own manifest is laid over this one, mapping by mapping.
# The simulation plays the model and the backend, so the script and the results here are never used.
name: shop
model: {provider: script, turns: [{answer: unused}]}
tools:
  allow: [get_order, refund, voucher, notify, set_address]
  define:
    get_order:
      read_only: true
      input: &order {type: object, required: [order], properties: {order: {type: string}}}
      verify: [{expect: result.owner == principal.user, reason: That order belongs to someone else.}]
      result: "true"
    get_customer:
      read_only: true
      input: {type: object, required: [name], properties: {name: {type: string}}}
      result: "true"
    refund_status: {read_only: true, input: *order, result: "true"}
    quote: {read_only: true, input: *order, result: "true"}
    refund:
      input: &payment {type: object, required: [order, amount], properties: {order: {type: string}, amount: {type: number}}}
      inject: {user: principal.user}
      requires_confirmation: args.amount >= 500
      requires_approval: args.amount > 5000
      effect: '"refund:" + args.order'
      result: "true"
    voucher: {risk: low, input: *payment, effect: '"refund:" + args.order', result: "true"}
    notify:
      risk: low
      input: {type: object, required: [text], properties: {text: {type: string}}}
      result: "true"
    set_address: {risk: low, idempotent: true, input: *order, result: "true"}
