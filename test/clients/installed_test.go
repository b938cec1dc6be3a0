package clients

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestThePythonClientInstallsFromACleanCheckoutAndPassesItsTests(t *testing.T) {
	defer caught(t)
	t.Parallel()
	dir := withPip(t)
	// Only pytest comes from the tools: what pip installed is ahead of them on the path.
	installed := must(filepath.Glob(filepath.Join(dir, "env/lib/python*/site-packages")))[0]
	run(t, dir, append(access(up(t), "python"), "PYTHONPATH="+installed), reintest.Tool(t, "pytest"), "-q", "-W", "error", "clients/python/tests")
}

func TestTheTypeScriptClientInstallsFromACleanCheckoutAndPassesItsTests(t *testing.T) {
	defer caught(t)
	t.Parallel()
	dir := withNpm(t)
	files := must(filepath.Glob(filepath.Join(dir, "clients/typescript/test/*.test.js")))
	if len(files) == 0 {
		t.Fatal("there are no tests")
	}
	run(t, dir, access(up(t), "typescript"), "node", append([]string{"--test"}, files...)...)
}

func TestATypeScriptProgramCompilesAgainstTheInstalledClientAndRuns(t *testing.T) {
	defer caught(t)
	t.Parallel()
	app := filepath.Join(withNpm(t), "app")
	run(t, app, nil, reintest.Tool(t, "tsc"), "--ignoreConfig", "--strict", "--module", "nodenext", "--target", "es2022", "consumer.ts")
	equal(t, "its output", run(t, app, access(up(t), "consumer"), "node", "consumer.js"), "completed Hello from Rein.\nnot_found\n")
}

func TestTheGoClientBuildsNothingOfTheServer(t *testing.T) {
	t.Parallel()
	for pkg, allowed := range map[string]string{
		"./client":        "github.com/go-json-experiment/json golang.org/x/text",
		"./client/worker": "github.com/go-json-experiment/json golang.org/x/text github.com/nats-io/nats.go github.com/nats-io/nkeys github.com/nats-io/nuid github.com/klauspost/compress golang.org/x/crypto golang.org/x/sys",
	} {
		for module := range strings.FieldsSeq(run(t, reintest.Root(), nil, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", pkg)) {
			if !strings.Contains(allowed, module) {
				t.Errorf("%s needs %s", pkg, module)
			}
		}
	}
}

func TestTheExamplesGetAResultWithNoClient(t *testing.T) {
	t.Parallel()
	for file, program := range map[string]string{"publish.sh": "sh", "publish.py": reintest.Tool(t, "python"), "publish.mjs": "node"} {
		t.Run(file, func(t *testing.T) {
			s := up(t)
			env := []string{"REIN_SERVER=" + s.HTTP, "REIN_NATS=" + s.NATS, "REIN_TOKEN=" + s.Client("acme", "user-1").Token}
			var task client.Task
			reintest.Must(t, json.Unmarshal([]byte(run(t, root("examples/publish"), env, program, file)), &task))
			equal(t, "the status", task.Status, client.Completed)
			equal(t, "the answer", task.Answer, "Hello from Rein.")
		})
	}
}
