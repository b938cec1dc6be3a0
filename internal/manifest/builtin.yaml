# The built-in tools, as a manifest would define them. Its own `define` adds to these or replaces a key.
read_file:
  description: Read a text file, or a range of its lines. On a folder, list it.
  read_only: true
  input:
    required: [path]
    properties:
      path: {type: string, description: The path from the workspace's root.}
      start_line: {type: integer, minimum: 1}
      end_line: {type: integer, minimum: 1}
list_files:
  description: List the files below a folder, without those that git ignores.
  read_only: true
  input:
    properties:
      path: {type: string, description: The folder. The default is the workspace's root.}
      glob: {type: string, description: "Only the files that match, such as **/*.go."}
search:
  description: Find the lines that match a regular expression (RE2).
  read_only: true
  input:
    required: [pattern]
    properties:
      pattern: {type: string, minLength: 1, maxLength: 4096}
      path: {type: string, description: A file or a folder. The default is the workspace's root.}
      glob: {type: string, description: "Only in the files that match, such as **/*.go."}
      ignore_case: {type: boolean}
write_file:
  description: Write a whole file, and make it if need be.
  risk: medium
  idempotent: true
  input:
    required: [path, content]
    properties:
      path: {type: string, description: The path from the workspace's root.}
      content: {type: string}
edit_file:
  description: Replace text in a file. old_text must occur exactly once, unless replace_all is set.
  risk: medium
  idempotent: true
  input:
    required: [path, old_text, new_text]
    properties:
      path: {type: string, description: The path from the workspace's root.}
      old_text: {type: string, minLength: 1}
      new_text: {type: string}
      replace_all: {type: boolean}
delete_file:
  description: Delete one file.
  risk: medium
  idempotent: true
  input:
    required: [path]
    properties:
      path: {type: string, description: The path from the workspace's root.}
git_diff:
  description: Show the changes that have not been committed, new files included.
  read_only: true
  input:
    properties:
      path: {type: string, description: Only this file or folder.}
run_tests:
  description: Run the project's tests.
  read_only: true
  timeout: 10m
run_command:
  description: Run a shell line in a sandbox, from the workspace's root. Changes outside the allowed paths are discarded.
  risk: medium
  timeout: 10m
  input:
    required: [command]
    properties:
      command: {type: string, minLength: 1, maxLength: 65536}
network_request:
  description: Make an HTTP request to an allowed host.
  requires_approval: '!(args.?method.orValue("GET") in ["GET", "HEAD"])'
  input:
    required: [url]
    properties:
      url: {type: string, maxLength: 8192}
      method: {enum: [GET, HEAD, POST, PUT, PATCH, DELETE]}
      headers: {type: object, additionalProperties: {type: string}}
      body: {type: string}
update_plan:
  description: Record your plan and the risks that remain. It is kept when the rest of the context is cut.
  read_only: true
  input:
    required: [steps]
    properties:
      steps:
        type: array
        maxItems: 100
        items:
          type: object
          required: [step, status]
          properties:
            step: {type: string, maxLength: 1000}
            status: {enum: [pending, in_progress, done]}
      risks: {type: array, maxItems: 100, items: {type: string, maxLength: 1000}}
