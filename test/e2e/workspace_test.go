package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
)

// coder is green while src/a.txt says "right".
const coder = `
scope: {allowed_paths: ["src/**"], read_only_paths: [README.md], deny_paths: [.env, "infra/**"]}
turn_policy: {max_files_changed: 3, max_same_failure: 20}
tools: {allow: [read_file, write_file, edit_file, delete_file, list_files, search, run_tests, run_command, git_diff]}
quality_gates:
  - {command: "grep -q right src/a.txt || { echo a.txt is wrong; exit 1; }"}
`

// repo is a scene whose agent works in a git repository of its own.
type repo struct {
	*scene
	root string
}

func stageRepo(t *testing.T, policy string) repo {
	t.Helper()
	return inRepo(stage(t, "\n"), policy)
}

func inRepo(s *scene, policy string) repo {
	s.Helper()
	root, err := filepath.EvalSymlinks(s.TempDir())
	reintest.Must(s, err)
	r := repo{s, root}
	for path, text := range map[string]string{
		"src/a.txt": "wrong\n", "src/b.txt": "b\n", "README.md": "readme\n", "NOTES.md": "notes\n", "infra/prod.tf": "infra-secret\n", ".gitignore": ".env\nout/\n",
	} {
		r.put(path, text)
	}
	r.git("init", "-q")
	r.git("add", "-A")
	r.git("commit", "-qm", "Begin")
	r.put(".env", "KEY=env-secret\n")
	model := fmt.Sprintf("model: {provider: openai, name: stand-in, base_url: %q, api_key: '${MODEL_KEY}'}", s.model.URL)
	bundle := manifest.Bundle{File: "harness.yaml", Text: "name: " + s.agent + "\n" + model + strings.ReplaceAll(policy, "$SHOP", s.shop.URL), Place: api.Place{Workspace: root}}
	reintest.Must(s, failure(s.sys.Admin().Apply(s.Context(), bundle, true)))
	return r
}

func (r repo) put(path, text string) {
	r.Helper()
	reintest.Must(r, os.MkdirAll(filepath.Dir(filepath.Join(r.root, path)), 0o750))
	reintest.Must(r, os.WriteFile(filepath.Join(r.root, path), []byte(text), 0o600))
}

func (r repo) has(path, want string) {
	r.Helper()
	text, _ := os.ReadFile(filepath.Join(r.root, path)) // a file that is absent is empty
	equal(r, path, string(text), want)
}

func (r repo) git(args ...string) {
	r.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// snapshot is every name, mode and byte in the folder, git's own included.
func (r repo) snapshot() string {
	r.Helper()
	var all strings.Builder
	reintest.Must(r, filepath.WalkDir(r.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		text, _ := os.ReadFile(path) //nolint:gosec // the test's own folder; a folder has no text
		fmt.Fprintf(&all, "%s %v %s\n", path[len(r.root):], info.Mode(), api.Hash(string(text)))
		return err
	}))
	return all.String()
}

func write(path, content string) turn {
	return call("write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, path, content))
}

func read(path string) turn { return call("read_file", fmt.Sprintf(`{"path":%q}`, path)) }

func sh(line string) turn { return call("run_command", fmt.Sprintf(`{"command":%q}`, line)) }

var mend = write("src/a.txt", "right\n")

func (r result) chores() string {
	var tools []string
	for _, p := range payloads[*event.Proposed](r.events) {
		if p.Purpose == event.ForWorkspace {
			tools = append(tools, strings.TrimPrefix(p.Tool, "workspace."))
		}
	}
	return strings.Join(tools, " ")
}

func TestScopeHoldsForToolsAndCommands(t *testing.T) {
	r := stageRepo(t, coder)
	reintest.Must(t, os.Symlink("../.env", filepath.Join(r.root, "src/link")))
	done := r.run(
		write("README.md", "x"), write("src/../NOTES.md", "x"), write("../x", "x"), write("src/AGENTS.md", "x"), write("src/.GIT/config", "x"),
		read(".ENV"), read(r.root+"/infra/prod.tf"), read("NOTES.md"), read("src/link"), write("src/link", "x"),
		sh("echo x > README.md"), sh("cat .e* infra/*; git show HEAD:infra/prod.tf; git log -p; env; false"),
		read("README.md"), mend,
	).is(event.Completed)
	done.told(
		event.Denied, event.Denied, event.Denied, event.Denied, event.Denied, event.Denied, event.Denied, event.Denied, event.Denied, event.Denied,
		event.Denied, event.Failed, event.OK, event.OK,
	)
	lacks(t, "the trail", encode(t, done.events), "env-secret", "infra-secret", modelKey)
	r.has("README.md", "readme\n")
	r.has(".env", "KEY=env-secret\n")
	equal(t, "the changed files", fmt.Sprint(done.Report.Artifacts), "[src/a.txt]")
	contains(t, "the risks", fmt.Sprint(done.Report.Risks), "README.md may only be read")
	equal(t, "the harness's actions", done.chores(), "open gate gate release")
}

func TestMaxFilesChangedCountsToolsAndCommandsTogether(t *testing.T) {
	r := stageRepo(t, coder)
	r.run(
		together(mend, write("src/1", "1"), write("src/2", "2"), write("src/3", "3")), sh("echo 4 > src/4"),
		sh("mkdir out && echo built > out/log"), write("src/1", "again"),
	).is(event.Completed).told(event.OK, event.OK, event.OK, event.Denied, event.Denied, event.OK, event.OK)
	r.has("src/3", "")
	r.has("src/4", "")
	r.has("out/log", "built\n")
}

func TestARedGateIsEvidenceAndThenTheFixPasses(t *testing.T) {
	r := stageRepo(t, coder)
	done := r.run(write("src/a.txt", "no\n"), call("run_tests", `{}`), say("All green."), mend).is(event.Completed).denied(event.CodeQualityGate)
	done.told(event.OK, event.Failed, event.OK)
	equal(t, "the evidence: after the turn, from run_tests and for the answer", strings.Count(done.prompt().text, `a.txt is wrong`) >= 3, true)
	equal(t, "the gate", done.Report.Gates[0].Passed, true)
	r.has("src/a.txt", "right\n")
}

func TestATaskThatEndsRedLeavesEveryByteAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		last   []turn
		status event.Status
	}{
		"the model gives up": {[]turn{say("Done."), say("Done.")}, event.Incomplete},
		"the model fails":    {[]turn{{status: http.StatusBadRequest}}, event.Escalated},
	} {
		t.Run(name, func(t *testing.T) {
			r := stageRepo(t, coder)
			r.put("src/b.txt", "stashed\n")
			r.git("stash", "-q")
			r.put("src/b.txt", "staged\n")
			r.git("add", "src/b.txt")
			r.put("src/b.txt", "uncommitted\r\n")
			r.put("src/untracked", "mine")
			r.put("out/ignored", "mine")
			before := r.snapshot()
			turns := []turn{write("src/b.txt", "x"), sh("chmod +x src/untracked; echo x | tee src/untracked out/ignored out/new"), write("src/new/deep/file", "x")}
			done := r.run(append(turns, c.last...)...).is(c.status)
			equal(t, "the folder", r.snapshot(), before)
			equal(t, "rolled back", fmt.Sprint(done.Report.RolledBack), "[src/b.txt src/new/deep/file src/untracked]")
			equal(t, "what is said to be done", len(done.Report.Done)+len(done.Report.Artifacts), 0)
			equal(t, "what is not", done.Report.NotDone[0].Tool, event.GateTool)
		})
	}
}

func TestAStopGateLeavesTheFilesForAPerson(t *testing.T) {
	r := stageRepo(t, coder+"  - {command: git diff --check, on_fail: stop}\n")
	left := r.run(write("src/a.txt", "right \n"), say("Done."), say("Done."), read("src/a.txt"), mend).is(event.Escalated, event.CodeQualityGate)
	r.has("src/a.txt", "right \n")

	r.put("src/a.txt", "right, says a person \n")
	done := left.steer(r.sys.Admin(), "resume", api.Resume{}).is(event.Completed)
	contains(t, "what the resumed task noticed", fmt.Sprint(done.Report.Risks), "src/a.txt")
	r.has("src/a.txt", "right\n")
}

// pausing is coder with a tool that waits for the test.
var pausing = strings.Replace(coder, "tools: {allow: [", "tools: {define: {pause: {read_only: true, http: {method: GET, url: $SHOP/pause}}}, allow: [pause, ", 1)

var pause = call("pause", `{}`)

func TestRollbackKeepsAnEditThatTheUserMadeMeanwhile(t *testing.T) {
	r := stageRepo(t, pausing)
	wait := make(gate)
	r.shop.on("pause", wait.answer)
	id := r.alice.Begin(r.ask(write("src/a.txt", "agent"), write("src/b.txt", "agent"), pause, say("Done."), say("Done.")))
	r.shop.await("pause", 1)
	r.put("src/b.txt", "the user's")
	close(wait)
	done := r.rest(r.alice, id)
	r.has("src/a.txt", "wrong\n")
	r.has("src/b.txt", "the user's")
	contains(t, "what needs a person", fmt.Sprint(done.Report.Needs), "src/b.txt")
}

func TestCancelEndsACommandAndRollsBackWhatIsNotGreen(t *testing.T) {
	r := stageRepo(t, coder)
	before := r.snapshot()
	id := r.alice.Begin(r.ask(write("src/b.txt", "x"), sh("echo x > src/c; sleep 3600")))
	reintest.Eventually(t, "the command is allowed", func() bool {
		return strings.Contains(r.rows("SELECT decision FROM rein.actions WHERE $MINE AND tool = 'run_command'"), "allow")
	})
	reintest.Must(t, failure(r.alice.Steer(t.Context(), id, "cancel", api.Cancel{})))
	r.rest(r.alice, id).is(event.Cancelled)
	equal(t, "the folder", r.snapshot(), before)
}

func TestTwoTasksNeverShareATree(t *testing.T) {
	r := stageRepo(t, pausing)
	wait := make(gate)
	r.shop.on("pause", wait.answer)
	first := r.alice.Begin(r.ask(pause, mend))
	r.shop.await("pause", 1)
	second := r.alice.Begin(r.ask(read("src/a.txt")))
	reintest.Eventually(t, "the second has asked for the tree", func() bool { return len(r.sys.Admin().Trail(second)) >= 3 })
	close(wait)
	r.rest(r.alice, first).is(event.Completed)
	contains(t, "what the second read", string(r.rest(r.alice, second).is(event.Completed).told(event.OK)[0].Result), "right")
}

func TestRulesSeeEverySegmentAndGraveActsAsk(t *testing.T) {
	r := stageRepo(t, coder+`rules:
  - {id: known, tools: [run_command], when: '!args.command.matches("^(echo|rm|git|find) ")', then: deny, reason: Not on the list.}
  - {id: not-b, tools: [write_file], when: 'args.path == "src/b.txt"', then: deny, reason: Not that one.}
`)
	held := r.run(
		sh("echo a && touch src/x"), sh("echo $(touch src/x)"), write("./src/x/../b.txt", "x"), sh("echo a; echo b"), mend,
		sh("echo a && git push"), call("delete_file", `{"path":"src/b.txt"}`), sh("echo a; rm src/b.txt"),
	)
	held = held.decide(r.alice, no).decide(r.alice, no)
	r.has("src/b.txt", "b\n")
	done := held.decide(r.alice, yes).is(event.Completed).denied("known", "known", "not-b", event.CodeRejected, event.CodeRejected)
	r.has("src/b.txt", "")
	contains(t, "the risks", fmt.Sprint(done.Report.Risks), "Files were deleted: src/b.txt")
}

func TestACommandCannotDeleteUnasked(t *testing.T) {
	r := stageRepo(t, coder)
	r.run(sh(`perl -e 'unlink "src/b.txt"'`), mend).is(event.Completed).told(event.Denied, event.OK)
	r.has("src/b.txt", "b\n")
}

func TestAKilledTaskRepeatsNothingAndFinishes(t *testing.T) {
	r := inRepo(stageAlone(t, reintest.Options{}, "\n"), coder)
	var turns []turn
	for step := 1; step <= 9; step++ {
		turns = append(turns, sh(fmt.Sprintf("echo %d >> src/steps", step)))
	}
	// The seventh step has written, and is still running, when it is killed.
	turns[6] = sh("echo 7 >> src/steps; sleep 2")
	id := r.alice.Begin(r.ask(append(turns, mend)...))
	reintest.Eventually(t, "the seventh step is allowed", func() bool {
		return strings.Count(encode(t, r.sys.Admin().Trail(id)), `"idempotency_key"`) == 7
	})
	r.sys.Kill()
	r.has("src/steps", "1\n2\n3\n4\n5\n6\n")
	r.sys.Start()
	done := r.rest(r.alice, id).is(event.Completed)
	r.has("src/steps", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	equal(t, "turns", done.Usage.Turns, 11)
}

func TestACommandToolNeedsNoScope(t *testing.T) {
	r := stageRepo(t, `
tools:
  allow: [greet, litter]
  define:
    greet:
      read_only: true
      input: {required: [name], properties: {name: {type: string}}}
      env: {TOKEN: "${SHOP_TOKEN}"}
      command: [sh, -c, 'printf "{\"hello\":\"%s\",\"token\":\"%s\"}" "$1" "$TOKEN"', sh, "{name}"]
    litter: {command: [touch, src/litter]}
`)
	done := r.run(call("greet", `{"name":"$(id); x"}`), call("litter", `{}`)).is(event.Incomplete)
	equal(t, "the result", string(done.told(event.OK, event.Denied)[0].Result), `{"hello":"$(id); x","token":"${SHOP_TOKEN}"}`)
	equal(t, "the harness's actions", done.chores(), "")
}

func TestAWorkspaceThatIsGoneEndsTheTask(t *testing.T) {
	r := stageRepo(t, coder)
	reintest.Must(t, os.RemoveAll(r.root))
	r.run(mend).is(event.Escalated, event.CodeWorkspace)
}

func TestAnOutsideAgentsChangesMeetTheGatesAtItsEnd(t *testing.T) {
	r := stageRepo(t, coder)
	o := r.outsider("")
	wrong := o.gets(event.OK, o.act("write_file", `{"path":"src/b.txt","content":"x"}`))
	r.rest(r.alice, wrong.Task).is(event.Incomplete, event.CodeQualityGate)
	r.has("src/b.txt", "b\n")
	o = r.outsider("c")
	o.gets(event.OK, o.act("write_file", `{"path":"src/a.txt","content":"not yet"}`))
	right := o.gets(event.OK, o.act("write_file", `{"path":"src/a.txt","content":"right"}`))
	reintest.Must(t, failure(o.Steer(t.Context(), right.Task, "cancel", api.Cancel{Finish: true})))
	r.rest(r.alice, right.Task).is(event.Completed)
	r.has("src/a.txt", "right")
}

func TestAHostThatTheSandboxRefusesRaisesAnAlert(t *testing.T) {
	const (
		fetch  = `curl -sf --noproxy '' -x "$HTTP_PROXY" $SHOP/stray; true`
		online = "\nsandbox: {network: [listed.test]}\ntools: {allow: [run_command]}\n"
	)
	alerts := func(r repo, turns ...turn) {
		r.run(turns...).is(event.Completed)
		reintest.Eventually(r, "the alert is listed", func() bool {
			return strings.Contains(r.http(r.audit.Token, "GET", "/v1/tripwires", "").body, event.WireHost)
		})
		r.shop.had("stray", 0)
	}
	t.Run("for a command", func(t *testing.T) {
		r := stageRepo(t, online)
		alerts(r, sh(strings.ReplaceAll(fetch, "$SHOP", r.shop.URL)))
	})
	t.Run("for a gate", func(t *testing.T) { alerts(stageRepo(t, online+"quality_gates:\n  - command: "+fetch)) })
}
