package sandbox_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/sandbox"
)

// probes are programs that the test binary can be, for what a shell cannot do.
var probes = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	sandbox.RunChild()
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		if err := probes[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	m.Run()
}

// files lead from a path to its content. "-> x" is a link, and "#!" begins a program.
type files map[string]string

func (f files) write(t testing.TB, dir string) string {
	t.Helper()
	reintest.Must(t, os.MkdirAll(dir, 0o750))
	for path, text := range f {
		path = filepath.Join(dir, path)
		reintest.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			reintest.Must(t, os.Symlink(target, path))
			continue
		}
		mode := fs.FileMode(0o640)
		if strings.HasPrefix(text, "#!") {
			mode = 0o750
		}
		reintest.Must(t, os.WriteFile(path, []byte(text), mode))
	}
	return dir
}

// project is a workspace, and how to run commands in it.
type project struct {
	sandbox.Spec
	small sandbox.Small
	t     testing.TB
}

func newProject(t testing.TB, f files) *project {
	return projectAt(t, f.write(t, filepath.Join(t.TempDir(), "project")))
}

func projectAt(t testing.TB, root string) *project {
	self, err := os.Executable()
	reintest.Must(t, err)
	return &project{t: t, Spec: sandbox.Spec{Root: root, State: t.TempDir(), Read: []string{self}, Env: map[string]string{"SELF": self}}}
}

// run runs a shell line, in which `probe NAME` is one of probes.
func (p *project) run(line string) *sandbox.Result {
	p.t.Helper()
	spec := p.Spec
	spec.Args = sandbox.Shell(`probe() { "$SELF" probe "$@"; }; ` + line)
	result, err := sandbox.Run(p.t.Context(), spec)
	return p.closing(result, err)
}

func (p *project) runWithin(line string) *sandbox.Result {
	p.t.Helper()
	spec := p.Spec
	spec.Args = sandbox.Shell(line)
	return p.closing(sandbox.RunWithin(p.t.Context(), spec, p.small))
}

func (p *project) closing(result *sandbox.Result, err error) *sandbox.Result {
	p.t.Helper()
	reintest.Must(p.t, err)
	p.t.Cleanup(func() { reintest.Must(p.t, result.Close()) })
	return result
}

// passes runs a line that must succeed, and returns what it printed.
func (p *project) passes(line string) string {
	p.t.Helper()
	result := p.run(line)
	if result.ExitCode != 0 {
		p.t.Fatalf("%s: exit code %d %s\n%s", line, result.ExitCode, result.Killed, result.Output)
	}
	return strings.TrimSpace(result.Output)
}

func (p *project) prints(line, want string) {
	p.t.Helper()
	if got := p.passes(line); got != want {
		p.t.Errorf("%s printed\n%s\nwant\n%s", line, got, want)
	}
}

// fails runs a line that must fail and say why.
func (p *project) fails(line, why string) {
	p.t.Helper()
	if result := p.run(line); result.ExitCode == 0 || !strings.Contains(result.Output, why) {
		p.t.Errorf("%s: exit code %d, want a failure with %q\n%s", line, result.ExitCode, why, result.Output)
	}
}

// outside runs a line as the user would, with no sandbox.
func outside(t testing.TB, dir, line string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", line)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test",
		"GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return strings.TrimSpace(string(out))
}

// fingerprint changes with the name, mode, time or content of anything below dir.
func fingerprint(t testing.TB, dir string) string {
	t.Helper()
	hash := sha256.New()
	reintest.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		data, _ := os.ReadFile(path) //nolint:gosec // the test's own
		_, _ = fmt.Fprintf(hash, "%s %v %x\n", path, info.Mode(), sha256.Sum256(data))
		// Git touches an object that it finds it need not write.
		if !strings.Contains(path, "/.git/objects/") {
			_, _ = fmt.Fprintln(hash, info.ModTime())
		}
		return err
	}))
	return fmt.Sprintf("%x", hash.Sum(nil))
}
