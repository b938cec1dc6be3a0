package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/reintest"
)

const hooked = `name: hooked
scope: {allowed_paths: ["src/**"], deny_paths: [.env], allowed_hosts: [docs.example.com]}
turn_policy: {max_files_changed: 2}
quality_gates: [{command: cd src && go test}]
tools:
  allow: [read_file, write_file, run_tests, run_command, network_request, mcp__db__drop]
  define:
    read_file: {verify: [{expect: '!result.file.content.contains("KEY")', reason: It holds a key.}]}
    mcp__db__drop: {self_run: true}
rules:
  - {id: no-curl, tools: [run_command], when: args.command.startsWith("curl "), then: deny, reason: No curl.}
`

// claude calls the hook as Claude Code does.
type claude struct {
	*testing.T
	project, data string
	flags         []string
}

func newClaude(t *testing.T) claude {
	t.Parallel()
	c := claude{T: t, project: t.TempDir(), data: t.TempDir()}
	reintest.Must(t, os.CopyFS(c.project, os.DirFS(filepath.Dir(reintest.File(t, "harness.yaml", hooked)))))
	reintest.Must(t, os.Mkdir(filepath.Join(c.project, "src"), 0o700))
	reintest.Must(t, os.WriteFile(filepath.Join(c.project, ".env"), nil, 0o600))
	reintest.Must(t, os.Symlink("../.env", filepath.Join(c.project, "src", "link")))
	return c
}

// rein returns a command's exit code, standard output and standard error, with "|" between them.
func (c claude) rein(input string, args ...string) string {
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(c.Context(), reintest.Binary, append(args, "--data", c.data)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"CLAUDE_PROJECT_DIR=" + c.project, "PATH=" + os.Getenv("PATH")}, strings.NewReader(input), &out, &errs
	_ = cmd.Run() // the code says what happened
	return fmt.Sprintf("%d|%s|%s", cmd.ProcessState.ExitCode(), strings.Join(strings.Fields(out.String()), " "), &errs)
}

// event spells a call, which is a tool, its input, and any more members.
func (c claude) event(name, call string) string {
	tool, input, _ := strings.Cut(strings.ReplaceAll(call, "$P", c.project), " ")
	return fmt.Sprintf(`{"session_id":"s1","hook_event_name":%q,"cwd":%q,"tool_name":%q,"tool_input":%s}`, name, c.project, tool, input)
}

func (c claude) expect(input, want string) string {
	c.Helper()
	got := c.rein(input, append([]string{"hook"}, c.flags...)...)
	if !regexp.MustCompile(want).MatchString(got) {
		c.Errorf("%.300s\ngives %s\nwant  %s", input, got, want)
	}
	return got
}

func (c claude) before(call, want string) string {
	c.Helper()
	return c.expect(c.event("PreToolUse", call), want)
}

// The hook's answers.
const (
	silent  = `^0\|\|$`
	denies  = `^0\|\{ "hookSpecificOutput": \{ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": ".*`
	asks    = `^0\|.*"permissionDecision": "ask".*`
	blocked = `(?s)^2\|\|.*`
)

func TestTheHookJudgesClaudesCallsByTheManifest(t *testing.T) {
	c := newClaude(t)
	sys := reintest.Up(t, reintest.Options{})
	c.data = sys.Dir
	for _, step := range [][2]string{
		{`Read {"file_path":"$P/src/link"}`, denies + "deny_paths"},
		{`Read {"file_path":"/etc/hosts"}`, denies + "outside the workspace"},
		{`Write {"file_path":"$P/README.md","content":""}`, denies + "allowed_paths"},
		{`Write {"file_path":"$P/src/a","content":""}`, silent},
		{`Edit {"file_path":"$P/src/b","old_string":"a","new_string":"b"}`, silent},
		{`Write {"file_path":"$P/src/c","content":""}`, denies + "max_files_changed"},
		{`Grep {"pattern":"x"}`, denies + `set glob to \\"!.env !harness.yaml`},
		{`Grep {"pattern":"x","glob":"!.env !harness.yaml"}`, silent},
		{`Glob {"pattern":"**/*.go"}`, silent},
		{`Bash {"command":"ls && sudo 'cu'rl x"}`, denies + "No curl"},
		{`Bash {"command":"echo x > README.md"}`, denies + "allowed_paths"},
		{`Bash {"command":"ls 'x"}`, denies + "cannot be parsed"},
		{`Bash {"command":"ls; git push"}`, asks + "pushes"},
		{`WebFetch {"url":"https://docs.example.com/a"}`, silent},
		{`WebFetch {"url":"https://example.com"}`, denies + "not an allowed host"},
		{`WebSearch {"query":"x"}`, denies + "no tool"},
	} {
		c.before(step[0], step[1])
	}

	const read, tests = `Read {"file_path":"$P/src/a"}`, `Bash {"command":"cd src && go test"}`
	c.before(read, silent)
	c.expect(c.event("PostToolUse", read+`,"tool_response":{"type":"text","file":{"content":"fine"}}`), silent)
	c.before(read, silent)
	c.expect(c.event("PostToolUse", read+`,"tool_response":{"type":"text","file":{"content":"a KEY"}}`), `^0\|\{ "decision": "block".*It holds a key.*"content": "\(withheld\)"`)
	c.before(tests, silent)
	c.expect(strings.Replace(c.event("PostToolUseFailure", tests+`,"error":"Exit code 1"`), c.project, c.project+"/src", 1), silent)

	const drop = `mcp__db__drop {"table":"t"}`
	id := regexp.MustCompile("rein approve ([^`]+)").FindStringSubmatch(c.before(drop, denies+"rein approve"))
	if id == nil || !strings.HasPrefix(c.rein("", "approve", id[1]), "0|") {
		t.Fatalf("the hold %q was not approved", id)
	}
	c.before(drop, silent)
	c.expect(c.event("PostToolUse", drop+`,"tool_response":[]`), silent)
	c.before(drop, denies+"rein approve")

	sys.AwaitAudit()
	rows := sys.Query(`SELECT concat(tool, ' ', status) AS row FROM rein.actions WHERE user = 'local' AND conversation_id = 'claude-s1' AND origin = 'outside'`)
	for _, want := range []string{"read_file denied", "read_file ok", "run_tests failed", "mcp__db__drop ok"} {
		if !strings.Contains(fmt.Sprint(rows), want) {
			t.Errorf("the trail lacks %q: %v", want, rows)
		}
	}

	// A published agent judges a copy of the project in another place.
	if got := c.rein("", "apply", "-f", filepath.Join(c.project, "harness.yaml"), "--workspace", t.TempDir()); !strings.HasPrefix(got, "0|") {
		t.Fatal(got)
	}
	c.flags = []string{"--agent", "hooked", "--server", sys.HTTP, "--token", sys.Client("acme", "ann", api.RoleAgent).Token}
	c.before(read, silent)
	c.before(`Grep {"pattern":"x"}`, denies+"deny_paths")
	c.flags[5] = sys.Client("acme", "ann").Token
	c.before(read, blocked+"role agent")
}

func TestParallelHooksShareOneSessionWithNoSystemRunning(t *testing.T) {
	c := newClaude(t)
	var (
		hooks   sync.WaitGroup
		answers [4]string
	)
	for i := range answers {
		hooks.Go(func() {
			answers[i] = c.before(fmt.Sprintf(`Write {"file_path":"$P/src/%d","content":""}`, i), silent+"|"+denies)
		})
	}
	hooks.Wait()
	if n := strings.Count(fmt.Sprint(answers), "max_files_changed is 2"); n != 2 {
		t.Errorf("%d were denied: %q", n, answers)
	}
}

// Claude Code says nothing of a call that its user refuses.
func TestACallThatIsNeverReportedHoldsNothingUp(t *testing.T) {
	c := newClaude(t)
	c.before(`Bash {"command":"git push"}`, asks)
	reintest.Must(t, os.WriteFile(filepath.Join(c.project, "harness.yaml"), []byte(strings.Replace(hooked, "src/**", "lib/**", 1)), 0o600))
	c.before(`Write {"file_path":"$P/lib/a","content":""}`, silent)
}

func TestWithNoVerdictTheHookBlocks(t *testing.T) {
	c := newClaude(t)
	const read = `Read {"file_path":"$P/src/a"}`
	for _, input := range []string{"", "{", "null", "{}", c.event("Stop", read), c.event("PreToolUse", "Read []"), c.event("PreToolUse", read+`,"tool_name":"TodoWrite"`)} {
		c.expect(input, blocked+"hook")
	}
	ended := make(chan struct{})
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-ended }))
	defer mute.Close()
	defer close(ended)
	for flags, want := range map[string]string{
		"--nonsense": "unknown flag", "operand": "operand", "-f missing.yaml": "missing.yaml", "-f .env": ".env", "--agent nobody": "no agent",
		"--token t --server http://" + reintest.FreeAddr(t): "cannot reach", "--deadline 200ms --token t --server " + mute.URL: "200ms",
	} {
		c.flags = strings.Fields(flags)
		c.before(read, blocked+want)
	}
	c.flags, c.project = nil, t.TempDir()
	c.before(read, blocked+"harness.yaml")
	c.before(`TodoWrite {}`, silent)
}
