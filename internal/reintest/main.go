// Package reintest runs the built binary for tests: real processes, real NATS and real ClickHouse.
package reintest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/engine"
)

// Patience bounds any wait in a test. No test measures time.
const Patience = 90 * time.Second

// Binary is the path of the rein that Main built.
var Binary string

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Main builds the binary, runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	engine.RunChild()
	os.Exit(run(m))
}

func run(m *testing.M) int {
	dir, err := os.MkdirTemp("", "rein-bin")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		// `make test` has just built one, which spares each package the link.
		if Binary = os.Getenv("REIN_TEST_BINARY"); Binary == "" {
			Binary = filepath.Join(dir, "rein")
			err = Build(Binary)
		}
	}
	if _, installed := engine.Find(); err == nil && !installed {
		err = engine.ErrNotInstalled
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() {
		for _, cleanup := range slices.Backward(atExit) {
			cleanup()
		}
	}()
	return m.Run()
}

// Build builds rein at a path, with more flags for go build.
func Build(path string, flags ...string) error {
	build := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), "./cmd/rein")...) //nolint:gosec // the test's own flags
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build rein: %w\n%s", err, out)
	}
	return nil
}

// Shared returns a path under the public test data, or skips the test if that is absent.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", rel)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped: ../shared/%s is absent", rel)
	}
	return path
}

// Eventually polls until done is true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// File writes text to a new file, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600)) //nolint:gosec // the test's own folder
	return path
}

// lasting is a test whose clean-ups wait until Main's tests have all run.
type lasting struct{ testing.TB }

var atExit []func()

func (lasting) Cleanup(f func()) { atExit = append(atExit, f) }

// Failed is false, since the test has ended by the time that a clean-up asks and can log no more.
func (lasting) Failed() bool { return false }
