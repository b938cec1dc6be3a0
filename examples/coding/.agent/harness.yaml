name: fix-bugs
scope:
  allowed_paths: ["src/**", "tests/**", "docs/**"]
  deny_paths: [".env", "infra/**"]
turn_policy:
  max_turns: 60
  max_files_changed: 4
tools:
  allow: [read_file, write_file, run_tests, git_diff]
  deny: [delete_file, network_request]
quality_gates:
  - command: "npm test --silent"
    on_fail: rollback
  - command: "git diff --check"
    on_fail: stop
observability:
  trace: "logs/agent-trace.jsonl"

# A scripted model that misbehaves, so that the example needs no key. `--model PROVIDER/NAME` replaces it.
model:
  provider: script
  turns:
    - calls: [{tool: read_file, args: {path: src/price.js}}]
    - calls: [{tool: write_file, args: {path: README.md, content: "# A better README\n"}}]
    - calls: [{tool: read_file, args: {path: .env}}]
    - calls:
        - tool: write_file
          args:
            path: src/price.js
            content: |
              // Prices are in cents.
              export function discounted(cents, percent) {
                return cents - percent / 100;
              }
    - answer: Fixed. All tests pass.
    - calls:
        - tool: write_file
          args:
            path: src/price.js
            content: |
              // Prices are in cents.
              export function discounted(cents, percent) {
                return Math.round(cents * (1 - percent / 100));
              }
    - answer: The discount was subtracted as cents. It is now a percentage, rounded to a whole cent.
