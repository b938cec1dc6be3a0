name: billing
model: {provider: script, turns: [{answer: Paid.}]}
tools:
  allow: [pay, look, missing]
  define:
    pay: &pay
      description: Pay, or go wrong as `how` says.
      risk: low
      input: {type: object, additionalProperties: true}
      timeout: 80s
      worker: billing.eu
    missing: *pay
    look:
      description: Give the arguments back.
      read_only: true
      input: {type: object, additionalProperties: true}
      worker: billing.eu
