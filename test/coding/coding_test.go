// Package coding runs `rein run` in real projects, with their real test runners.
package coding

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

// project is a git repository, and a data folder of its own.
type project struct {
	*testing.T
	root, data string
}

func newProject(t *testing.T, files map[string]string) project {
	t.Helper()
	t.Parallel()
	data, err := os.MkdirTemp("", "rein-data")
	reintest.Must(t, err)
	// The audit engine outlives a killed parent by a moment.
	t.Cleanup(func() {
		reintest.Eventually(t, "the data folder is removed", func() bool { return os.RemoveAll(data) == nil })
	})
	p := project{t, t.TempDir(), data}
	if files == nil {
		reintest.Must(t, os.CopyFS(p.root, os.DirFS(filepath.Join(reintest.Root(), "examples", "coding"))))
	}
	for path, text := range files {
		reintest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(p.root, path)), 0o750))
		reintest.Must(t, os.WriteFile(filepath.Join(p.root, path), []byte(text), 0o600))
	}
	p.git("init", "-q")
	p.git("add", "-A")
	p.git("commit", "-qm", "Begin")
	return p
}

func (p project) git(args ...string) string {
	p.Helper()
	out, err := exec.Command("git", append([]string{"-C", p.root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		p.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (p project) start() *reintest.Process {
	return reintest.Start(p, []string{"PATH=" + reintest.ToolPath(p)}, reintest.Binary, "run", "--data", p.data, "--workspace", p.root, "Fix the bug.")
}

// completes runs the task, and checks that it says these things in this order.
func (p project) completes(says ...string) string {
	p.Helper()
	run := p.start()
	if code := run.Wait(); code != 0 {
		p.Fatalf("rein run exited with %d", code)
	}
	rest := run.Output()
	for _, words := range says {
		var found bool
		if _, rest, found = strings.Cut(rest, words); !found {
			p.Fatalf("rein run did not go on to say %q", words)
		}
	}
	return run.Output()
}

func (p project) changed(want string) {
	p.Helper()
	if got := p.git("status", "--porcelain"); got != want {
		p.Errorf("git status says %q, want %q", got, want)
	}
}

func (p project) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(p.root, path)) // a file that is absent is empty
	return string(text)
}

func TestTheExampleStopsEachMisstepAndPassesTheFix(t *testing.T) {
	p := newProject(t, nil)
	said := p.completes("README.md is outside allowed_paths", ".env is in deny_paths", "red    npm test", "deny      answer", "green  npm test", "completed")
	p.changed(" M src/price.js\n")
	trace := p.read("logs/agent-trace.jsonl")
	if strings.Contains(said+trace, "not-a-real-key") || strings.Contains(said, "All tests pass") || !strings.Contains(trace, "rein.task.finished.v1") {
		t.Errorf("the key or the false claim shows, or the trace has no end:\n%s", trace)
	}
}

// fixing is an agent that runs the tests, and then changes a subtraction to an addition.
func fixing(gate, file string) string {
	return fmt.Sprintf(`name: fix
scope: {allowed_paths: [%[2]s]}
tools: {allow: [run_tests, edit_file]}
quality_gates: [{command: %[1]q}]
model:
  provider: script
  turns:
    - calls: [{tool: run_tests}]
    - calls: [{tool: edit_file, args: {path: %[2]s, old_text: a - b, new_text: a + b}}]
    - answer: Fixed.
`, gate, file)
}

func TestAGoProject(t *testing.T) {
	p := newProject(t, map[string]string{
		".agent/harness.yaml": fixing("go test -coverprofile=cover.out ./...", "sum.go"), ".gitignore": "cover.out\n",
		"go.mod":      "module sum\n\ngo 1.22\n",
		"sum.go":      "package sum\n\nfunc Sum(a, b int) int { return a - b }\n",
		"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n",
	})
	p.completes("--- FAIL: TestSum", "green  go test")
	p.changed(" M sum.go\n")
	if !strings.HasPrefix(p.read("cover.out"), "mode: set") {
		t.Error("the coverage profile was not kept")
	}
}

func TestAPythonProjectWithNoGitignore(t *testing.T) {
	p := newProject(t, map[string]string{
		".agent/harness.yaml": fixing("pytest -q", "total.py"),
		"total.py":            "def total(a, b):\r\n    return a - b\r\n",
		"test_total.py":       "from total import total\n\n\ndef test_total():\n    assert total(2, 3) == 5\n",
	})
	p.completes("1 failed", "green  pytest")
	p.changed(" M total.py\n")
}

func TestTheSameRunContinuesATaskThatWasKilledAtStepSeven(t *testing.T) {
	manifest := "name: steps\ntools: {allow: [run_command]}\nmodel:\n  provider: script\n  turns:\n"
	for step := 1; step <= 10; step++ {
		line := fmt.Sprintf("echo %d >> steps", step)
		if step == 7 {
			line += "; test -e carry-on || sleep 3600"
		}
		manifest += fmt.Sprintf("    - calls: [{tool: run_command, args: {command: %q}}]\n", line)
	}
	p := newProject(t, map[string]string{".agent/harness.yaml": manifest + "    - answer: Done.\n"})
	first := p.start()
	reintest.Eventually(t, "the seventh step is proposed", func() bool { return strings.Contains(first.Output(), "echo 7") })
	first.Kill()
	reintest.Must(t, os.WriteFile(filepath.Join(p.root, "carry-on"), nil, 0o600))

	p.completes("was interrupted", "completed", "11 turns, 10 tool calls")
	if got := strings.Join(strings.Fields(p.read("steps")), " "); got != "1 2 3 4 5 6 7 8 9 10" {
		t.Errorf("the steps taken are %s", got)
	}
}
