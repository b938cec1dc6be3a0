// Package cli runs the built binary through the scripts in testdata, and at a terminal.
package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/wire"
)

func TestMain(m *testing.M) { reintest.Main(m) }

// Each script has a home folder of its own, so the default data folder is its own too.
func TestScripts(t *testing.T) {
	library, _ := engine.Find()
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(reintest.Binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("REIN_ENGINE", library)
			env.Setenv("TESTDATA", filepath.Join(reintest.Root(), "test", "cli", "testdata"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": oneValue, "capture": capture, "ready": ready},
	})
}

// exits CODE PROGRAM ARGS... runs a program, which must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("got %s, want %s", got, args[0])
	}
}

// json checks that standard output is one JSON value.
func oneValue(ts *testscript.TestScript, _ bool, _ []string) {
	if !jsontext.Value(ts.ReadFile("stdout")).IsValid() {
		ts.Fatalf("standard output is not one JSON value")
	}
}

// capture NAME PATTERN sets a variable to the first match in standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
	if match == "" {
		ts.Fatalf("standard output has no %s", args[1])
	}
	ts.Setenv(args[0], match)
}

// ready DIR waits for connection.json, checks its mode, and sets $HTTP and $DSN.
func ready(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	reintest.Eventually(scriptT{ts: ts}, "connection.json is written", func() bool { _, err := wire.Announced(dir); return err == nil })
	connection, err := wire.Announced(dir)
	ts.Check(err)
	info, err := os.Stat(filepath.Join(dir, "connection.json"))
	if ts.Check(err); info.Mode().Perm() != 0o600 {
		ts.Fatalf("connection.json has mode %v", info.Mode())
	}
	ts.Setenv("HTTP", connection.HTTP)
	ts.Setenv("DSN", connection.ClickHouse)
}

// scriptT is as much of a test as Eventually needs.
type scriptT struct {
	testing.TB
	ts *testscript.TestScript
}

func (scriptT) Helper()                             {}
func (t scriptT) Fatalf(format string, args ...any) { t.ts.Fatalf(format, args...) }
