// Package clients tests the clients and the examples against a real `rein up`. Python's and
// TypeScript's are installed as a user installs them, and run their own tests from here.
package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) {
	if os.Getenv(asWorker) != "" {
		os.Exit(billingWorker())
	}
	for _, name := range []string{"REIN_SERVER", "REIN_TOKEN", "REIN_NATS", "REIN_DATA"} {
		_ = os.Unsetenv(name) // the developer's own system is left alone
	}
	reintest.Main(m)
}

func root(path string) string { return filepath.Join(reintest.Root(), path) }

func options() reintest.Options {
	return reintest.Options{Manifests: []string{root("examples/publish/harness.yaml"), "testdata/desk.yaml", "testdata/billing.yaml"}}
}

func up(t *testing.T) *reintest.System { return reintest.Common(t, options()) }

// access is the environment in which a client's own tests find the system, and a token for each role in a tenant.
func access(s *reintest.System, tenant string) []string {
	return []string{
		"REIN_SERVER=" + s.HTTP, "TEST_DATA=" + s.Dir,
		"REIN_TOKEN=" + s.Client(tenant, "alice").Token,
		"TEST_AGENT_TOKEN=" + s.Client(tenant, "alice", api.RoleAgent).Token,
		"TEST_APPROVER_TOKEN=" + s.Client(tenant, "bob", api.RoleApprover).Token,
		"TEST_SERVICE_TOKEN=" + s.Client(tenant, "").Token,
	}
}

// run returns a program's standard output, and fails the test if the program fails.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s\n%s", program, args, err, out, complaints.String())
	}
	return string(out)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// must fails a test by a panic, so that it can take a call's results as they come.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// caught keeps that panic from ending the other tests, and leaving their system running.
func caught(t *testing.T) {
	if cause := recover(); cause != nil {
		t.Fatalf("%v\n%s", cause, debug.Stack())
	}
}

// installation is a copy of what git has of clients/, with one client installed from it.
type installation struct {
	sync.Once
	dir string
}

func (i *installation) get(t *testing.T, install func(dir string)) string {
	t.Helper()
	i.Do(func() {
		dir := reintest.LastingDir(t)
		for file := range strings.Lines(run(t, reintest.Root(), nil, "git", "ls-files", "--cached", "--others", "--exclude-standard", "clients")) {
			file = strings.TrimSpace(file)
			reintest.Must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(file)), 0o700))
			reintest.Must(t, os.WriteFile(filepath.Join(dir, file), must(os.ReadFile(root(file))), 0o600))
		}
		install(dir)
		i.dir = dir
	})
	if i.dir == "" {
		t.Fatal("the client did not install")
	}
	return i.dir
}

var pip, npm installation

// withPip returns a clean copy whose folder env has the Python client, and nothing else.
func withPip(t *testing.T) string {
	return pip.get(t, func(dir string) {
		run(t, dir, nil, "python3", "-m", "venv", "--without-pip", "env")
		run(t, dir, nil, reintest.Tool(t, "pip"), "--python", "env/bin/python", "install", "./clients/python")
	})
}

// withNpm returns a clean copy in which the TypeScript client is installed for a program in its folder app.
func withNpm(t *testing.T) string {
	return npm.get(t, func(dir string) {
		app := filepath.Join(dir, "app")
		reintest.Must(t, os.CopyFS(app, os.DirFS("testdata")))
		reintest.Must(t, os.WriteFile(filepath.Join(app, "package.json"), []byte(`{"type": "module"}`), 0o600))
		run(t, app, nil, "npm", "install", "../clients/typescript")
	})
}
