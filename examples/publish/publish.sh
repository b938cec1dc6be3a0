#!/bin/sh
# Submits a task and prints it once it has ended or waits for a person, with only curl.
# The same id again is the same task, so this is safe to repeat.
set -eu
id=${1:-hello-curl}
rein() { curl --silent --show-error --fail-with-body --header "Authorization: Bearer $REIN_TOKEN" "$@"; }

rein "$REIN_SERVER/v1/tasks" --data '{"id": "'"$id"'", "agent": "greeter", "input": "Say hello."}' >&2
rein "$REIN_SERVER/v1/tasks/$id?wait=60s"
