name: held
model:
  provider: script
  turns:
    - calls: [{tool: pay, args: {amount: 600}}]
    - calls: [{tool: pay, args: {amount: 6000}}]
    - answer: Both are paid.
tools:
  allow: [pay]
  define:
    pay:
      input: {required: [amount], properties: {amount: {type: number}}}
      requires_confirmation: true
      requires_approval: args.amount > 5000
      effect: '"pay:" + task.id + ":" + string(args.amount)'
      result: {paid: args.amount}
