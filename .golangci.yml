version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        services-stay-apart:
          files: ["**/services/**", "!**/services/planner/**"]
          deny:
            - {pkg: github.com/rein-harness/rein/services, desc: no service imports another}
        planner-stays-apart:
          files: ["**/services/planner/**"]
          list-mode: lax
          allow: [github.com/rein-harness/rein/services/planner]
          deny:
            - {pkg: github.com/rein-harness/rein/services, desc: no service imports another}
        nats-stays-in-the-bus:
          files: ["!**/internal/bus/**", "!**/internal/broker/**", "!**/client/worker/**", "!**/internal/cli/serve.go", "!**/internal/reintest/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io/nats.go, desc: only the bus talks to NATS}
        the-core-is-pure:
          files: ["**/internal/task/**", "**/internal/policy/**", "**/internal/pack/**", "**/internal/event/**"]
          deny:
            - {pkg: net, desc: the core does no I/O}
            - {pkg: github.com/rein-harness/rein/internal/bus, desc: the core does no I/O}
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    rules:
      # Tests read their own files, start their own programs and draw seeded numbers.
      - {path: _test\.go, linters: [gosec], text: "G(115|204|304|404|702|703|704|705):"}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
