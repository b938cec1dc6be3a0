package workspace

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.RunChild()
	os.Exit(m.Run())
}

// must stands in for reintest's, since that package imports this one.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const coding = `
name: coding
scope:
  allowed_paths: ["src/**", ".gitignore"]
  read_only_paths: [go.mod]
  deny_paths: [".env", "infra/**"]
turn_policy: {max_files_changed: 4}
tools:
  allow: [read_file, list_files, search, write_file, edit_file, delete_file, git_diff, run_tests, run_command]
observability: {trace: src/trace.jsonl}
`

type files = map[string]string

// project is a folder of the user's, with a task at work in it.
type project struct {
	*Tree
	t          testing.TB
	root, data string
	agent      *manifest.Agent
	actions    int
}

// newProject makes a folder with no repository, and does not open it.
func newProject(t testing.TB, text string, content files) *project {
	t.Helper()
	p := attach(t, text, realPath(t.TempDir()), t.TempDir(), "t-1")
	p.put(content)
	return p
}

// attach gives a task in a folder that exists, with a store of its own as another process would have.
func attach(t testing.TB, text, root, data, task string) *project {
	t.Helper()
	agent, err := manifest.Compile(manifest.Bundle{File: "harness.yaml", Text: text})
	must(t, err)
	place := &event.Workspace{Root: root, Exclusive: agent.Workspace.Exclusive, Trace: agent.Workspace.Trace}
	return &project{Tree: NewStore(data).Tree(event.Key{Tenant: "acme", Task: task}, place, agent.Workspace), t: t, root: root, data: data, agent: agent}
}

// opened gives a task that has begun, in a repository where content is committed.
func opened(t testing.TB, text string, content files) *project {
	t.Helper()
	return newProject(t, text, content).committed().start()
}

func (p *project) committed() *project {
	p.sh("git init -q . && git add -A && git commit -q --allow-empty -m first")
	return p
}

func (p *project) start() *project {
	p.t.Helper()
	must(p.t, p.Hold(p.t.Context()))
	p.outcome(p.Open(p.t.Context())).is(event.OK)
	return p
}

// sh runs a line as the user, outside Rein.
func (p *project) sh(line string) {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir = p.root
	cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

func (p *project) put(content files) {
	p.t.Helper()
	for name, text := range content {
		must(p.t, os.MkdirAll(filepath.Dir(filepath.Join(p.root, name)), 0o750))
		must(p.t, os.WriteFile(filepath.Join(p.root, name), []byte(text), 0o600))
	}
}

// none stands for a file that must not exist.
const none = "(none)"

func (p *project) has(content files) {
	p.t.Helper()
	for name, want := range content {
		got, err := os.ReadFile(filepath.Join(p.root, name))
		if _, gone := os.Lstat(filepath.Join(p.root, name)); gone != nil {
			got, err = []byte(none), nil
		}
		if err != nil || string(got) != want {
			p.t.Errorf("%s holds %q (%v), and should hold %q", name, got, err, want)
		}
	}
}

// snapshot describes all that is in the folder, git's own files included.
func (p *project) snapshot() files {
	p.t.Helper()
	all := files{}
	must(p.t, fs.WalkDir(os.DirFS(p.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(filepath.Join(p.root, name))
		if info.Mode().IsRegular() {
			raw, _ := os.ReadFile(filepath.Join(p.root, name))
			content = string(raw)
		}
		all[name] = fmt.Sprint(info.Mode(), describe(info).Owner, content)
		return nil
	}))
	return all
}

func (p *project) isAs(want files) {
	p.t.Helper()
	got := p.snapshot()
	for _, name := range slices.Sorted(maps.Keys(merged(got, want))) {
		if got[name] != want[name] {
			p.t.Errorf("%q is %.80q, and should be %.80q", name, got[name], want[name])
		}
	}
}

// callOf makes a call from a tool's name, and pairs of an argument's name and its value.
func (p *project) callOf(tool string, pairs ...any) Call {
	p.t.Helper()
	args := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0].(string)] = pair[1]
	}
	raw, err := event.Marshal(args)
	must(p.t, err)
	p.actions++
	at := slices.IndexFunc(p.agent.Offered, func(t *manifest.Tool) bool { return t.Name == tool })
	return Call{Action: fmt.Sprint("a-", p.actions), Tool: p.agent.Offered[at], Args: raw, IdempotencyKey: "key-1", Principal: event.Principal{Tenant: "acme", User: "u-1"}}
}

func (p *project) do(tool string, pairs ...any) checked {
	p.t.Helper()
	o := p.outcome(p.Call(p.t.Context(), p.callOf(tool, pairs...)))
	if len(o.Result) > 60_000 {
		p.t.Errorf("the result of %s has %d bytes", tool, len(o.Result))
	}
	return o
}

func (p *project) read(name string) checked {
	p.t.Helper()
	return p.do("read_file", "path", name)
}

func (p *project) write(name, content string) checked {
	p.t.Helper()
	return p.do("write_file", "path", name, "content", content)
}

func (p *project) command(line string) checked {
	p.t.Helper()
	return p.do("run_command", "command", line)
}

// approved runs a command that may delete.
func (p *project) approved(line string) checked {
	p.t.Helper()
	call := p.callOf("run_command", "command", line)
	call.MayDelete = true
	return p.outcome(p.Call(p.t.Context(), call))
}

func (p *project) rollback() checked {
	p.t.Helper()
	return p.outcome(p.Rollback(p.t.Context()))
}

type checked struct {
	*Outcome
	t testing.TB
}

func (p *project) outcome(o *Outcome, err error) checked {
	p.t.Helper()
	must(p.t, err)
	return checked{o, p.t}
}

func (c checked) text() string { return sentences(c.Code, c.Reason, c.Notice, string(c.Result)) }

// is checks the status, and that the outcome says each of some phrases.
func (c checked) is(status event.Outcome, phrases ...string) checked {
	c.t.Helper()
	if c.Status != status {
		c.t.Fatalf("the status is %s, and should be %s: %.2000s", c.Status, status, c.text())
	}
	for _, phrase := range phrases {
		if !strings.Contains(c.text(), phrase) {
			c.t.Errorf("%q is not in: %.2000s", phrase, c.text())
		}
	}
	return c
}

func (c checked) lacks(phrases ...string) checked {
	c.t.Helper()
	for _, phrase := range phrases {
		if all := fmt.Sprint(c.text(), c.Changes); strings.Contains(all, phrase) {
			c.t.Errorf("%q is in: %.2000s", phrase, all)
		}
	}
	return c
}

// changed checks the changes, each written as "kind path".
func (c checked) changed(want ...string) checked {
	c.t.Helper()
	var got []string
	for _, change := range c.Changes {
		got = append(got, string(change.Kind)+" "+change.Path)
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the changes are %q, and should be %q", got, want)
	}
	return c
}

func decoded[T any](c checked) (result T) {
	c.t.Helper()
	must(c.t, json.Unmarshal(c.is(event.OK).Result, &result))
	return result
}
