# Guards a coding agent. Choose the model with --model PROVIDER/NAME, or REIN_MODEL.
name: fix-bugs
scope:
  allowed_paths: ["src/**", "tests/**", "docs/**"]   # may be read and written
  read_only_paths: [README.md, package.json]
  deny_paths: [".env", ".env.*", "infra/**"]         # hidden from commands too
turn_policy:
  max_turns: 60
  max_files_changed: 4
tools:
  allow: [read_file, list_files, search, write_file, edit_file, run_tests, git_diff, update_plan]
quality_gates:
  - command: "npm test --silent"                     # put your project's own here
    on_fail: rollback
  - command: "git diff --check"
    on_fail: stop
