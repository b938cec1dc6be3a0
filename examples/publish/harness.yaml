name: greeter
model:
  provider: script
  turns:
    - answer: Hello from Rein.
