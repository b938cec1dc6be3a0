# A starter that runs as it is: rein run "What is in stock?"
name: stockroom
instructions: Answer questions about stock, and reorder what has run low.

# The script plays fixed turns. For a real model, pass --model openai/NAME or
# --model anthropic/NAME, or name one here.
model:
  provider: script
  turns:
    - calls: [{tool: check_stock, args: {item: bolts}}]
    - calls: [{tool: reorder, args: {item: bolts, quantity: 5000}}]
    - calls: [{tool: reorder, args: {item: bolts, quantity: 200}}]
    - answer: There were 12 bolts left, so I ordered 200 more.

tools:
  allow: [check_stock, reorder]
  define:
    check_stock:
      description: Say how many of an item are in stock.
      read_only: true
      input: {type: object, required: [item], properties: {item: {type: string}}}
      # `result` stands in for a backend. With a real one:
      #   http: {method: GET, url: "${STOCK_URL}/items/{item}"}
      result: '{"item": args.item, "in_stock": 12}'
    reorder:
      description: Order more of an item.
      risk: medium
      input:
        type: object
        required: [item, quantity]
        properties: {item: {type: string}, quantity: {type: integer, minimum: 1}}
      inject: {ordered_by: principal.user}
      requires_confirmation: args.quantity > 500
      result: '{"ordered": args.quantity}'
      verify:
        - {expect: result.ordered == args.quantity, reason: Another quantity was ordered.}

rules:
  - id: order-size
    tools: [reorder]
    when: args.quantity > 1000
    then: deny
    reason: An order is at most 1,000 pieces.
