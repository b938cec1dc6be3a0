package workspace

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/event"
)

func TestACommandKeepsWhatIsAllowedOrIgnoredAndNothingElse(t *testing.T) {
	p := newProject(t, coding, files{".gitignore": "out/\n*.log\n.env\n", "src/a": "a\n", "README.md": "r", "kept.log": "k", ".env": "TOKEN", "infra/key": "TOKEN"})
	p.sh("git init -q; git add -f kept.log; ln .env hard")
	p.committed().start()
	p.sh("ln .env src/hard; git init -q src/nested; echo TOKEN >>src/nested/.git/description")
	p.command("cat src/nested/.git/description README.md .env infra/key hard").is(event.Failed, "exit status 1", `"exit_code":1`).lacks("TOKEN")
	o := p.command(`echo b >>src/a; mkdir -p out src/__pycache__ .pytest_cache; for i in 1 2 3 4 5; do echo $i >out/$i; done; echo x >:odd.log
		echo x >src/__pycache__/a.pyc; echo x >.pytest_cache/v; touch README.md; git status -s >/dev/null`).is(event.OK).changed("modified src/a")
	if o.Notice != "" || !strings.Contains(o.Changes[0].Diff, "+b") {
		t.Errorf("got %+v", o.Outcome)
	}
	p.has(files{"src/a": "a\nb\n", "out/5": "5\n", ":odd.log": "x\n", "src/__pycache__": none, ".pytest_cache": none})
	before := p.snapshot()
	for line, name := range map[string]string{
		"echo x >README.md": "README.md", "echo x >kept.log": "kept.log", "echo x >out/AGENTS.md": "out/AGENTS.md", "echo x >out/.env": "out/.env",
		"echo x >src/hard": "src/hard", "rm README.md": "README.md", "mkdir lib": "lib", "chmod +x README.md": "README.md", "echo x >src/trace.jsonl": "src/trace.jsonl",
	} {
		p.approved(line+"; echo said; exit 3").is(event.Denied, event.CodeOutOfScope, name, `"exit_code":3`, "said").changed().lacks("TOKEN")
	}
	p.isAs(before)
}

func TestAGitignoreThatTheTaskChangedGrantsNothing(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "out/\n*.log\n!audit.log\n"})
	p.command("echo lib/ >>.gitignore; mkdir lib; echo x >lib/a").is(event.Denied, "lib/a")
	p.command("mkdir lib; echo x >lib/a").is(event.Denied, "lib/a")
	p.write(".gitignore", "out/\n*.log\n").is(event.OK)
	p.command("echo x >audit.log").is(event.Denied, "audit.log")
	p.write("src/.gitignore", "*\n").is(event.OK)
	p.command("mkdir out; echo x >out/a; echo x >src/a").is(event.OK).changed("added src/a")
	p.has(files{"lib": none, "audit.log": none, "out/a": "x\n"})
}

func TestARepositoryAboveTheWorkspaceCountsOnlyIfItTracksSomethingThere(t *testing.T) {
	outer := newProject(t, coding, files{".gitignore": "*.log\n/scratch/\n", "app/src/a": "a\n", "scratch/src/a": "a\n"}).committed()
	app := attach(t, coding, outer.root+"/app", outer.data, "app").start()
	app.command("echo x >run.log; echo b >src/a").is(event.OK).changed("modified src/a")
	app.has(files{"run.log": "x\n"})
	app.do("git_diff").is(event.OK, "a/src/a", "+b")
	attach(t, coding, outer.root+"/scratch", outer.data, "scratch").start().command("echo x >README.md").is(event.Denied)
}

func TestDeletingTheUsersFileNeedsConsentUnlessItMoves(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "out/\n", "src/a": "same", "src/b": "same", "out/db": "db"})
	p.command("rm src/a").is(event.Denied, "src/a", "delete_file")
	p.command("mv src/a src/c; rm src/b").is(event.Denied, "delete_file").changed("added src/c")
	p.approved("mv src/a lib.txt").is(event.Denied, "Not deleted: src/a")
	p.command("mv out/db db").is(event.Denied)
	p.has(files{"src/a": "same", "src/b": "same", "out/db": "db", "lib.txt": none})
	p.command("rm src/c").is(event.OK).changed("restored src/c")
	p.command("mv src/a src/c").is(event.OK).changed("deleted src/a", "added src/c")
	p.command("rm src/c").is(event.Denied, "delete_file")
	p.approved("rm src/b").is(event.OK).changed("deleted src/b")
}

func TestACacheIsDeletedOnlyWithConsent(t *testing.T) {
	p := opened(t, coding, files{"src/__pycache__/a.pyc": "x"})
	p.command("rm -r src/__pycache__").is(event.OK).changed()
	p.approved("rm -r src/__pycache__").is(event.OK).changed("deleted src/__pycache__/a.pyc")
	p.has(files{"src/__pycache__": none})
}

func TestGitRunsNothingThatTheWorkspaceConfigures(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "*.log\n", "src/a": "a"})
	marker := filepath.Join(t.TempDir(), "ran")
	p.put(files{"src/monitor": "#!/bin/sh\ntouch " + marker + "\n"})
	p.sh("chmod +x src/monitor; git config core.fsmonitor $PWD/src/monitor")
	p.command("echo x >run.log").is(event.OK)
	p.do("list_files").is(event.OK).lacks("run.log")
	p.do("git_diff").is(event.OK)
	if _, err := os.Stat(marker); err == nil {
		t.Error("a file that the agent may write was run outside the sandbox")
	}
	p.sh("git status; test -e " + marker)
}

func TestPastTheCountNoCountedChangeIsKept(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "*.log\n", "src/a": "a"})
	p.approved("rm src/a; mkdir src/new; for i in 1 2 3 4; do echo x >src/new/$i; done; echo x >run.log").is(event.Denied, event.CodeMaxFiles).changed()
	p.has(files{"src/a": "a", "src/new": none, "run.log": "x\n"})
}

func TestALinkThatLeavesTheScopeIsDiscarded(t *testing.T) {
	p := opened(t, coding, files{"src/a": "a", "README.md": "r"})
	for _, target := range []string{"../README.md", "../.env", "..", "../..", "/usr", "x/../a", "$PWD/README.md"} {
		p.command("ln -s "+target+" src/l").is(event.Denied, "outside the scope")
	}
	p.command("ln -s ./a src/l").is(event.OK).changed("added src/l")
}

// meanwhile gives a task whose commands can hand over to the user in mid-run, and the line that does so.
func meanwhile(t *testing.T, user func(*project)) (*project, string) {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("skipped: curl is absent")
	}
	var p *project
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { user(p) }))
	t.Cleanup(server.Close)
	p = opened(t, coding+fmt.Sprintf("sandbox: {network: [%q]}\n", server.Listener.Addr()), files{"src/a": "a", "src/b": "b", "src/c": "c"})
	return p, "curl -fsS --noproxy '' " + server.URL
}

func TestACommandsWriteIsNotKeptIfTheFileChangedWhileItRan(t *testing.T) {
	p, handOver := meanwhile(t, func(p *project) { p.sh("printf user >src/a; rm src/b") })
	p.command("for f in a b c; do printf task >src/$f; done; "+handOver).is(event.Failed, "while the command ran: src/a, src/b").changed("modified src/c")
	p.has(files{"src/a": "user", "src/b": none, "src/c": "task"})
}

func TestNothingIsKeptOfACommandThatWasKilled(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	p, handOver := meanwhile(t, func(*project) { stop() })
	if o := p.outcome(p.Call(ctx, p.callOf("run_command", "command", "echo x >src/a; "+handOver+"; sleep 600"))).is(event.Failed, "stopped"); !o.CutShort {
		t.Error("it is not marked as cut short")
	}
	p.has(files{"src/a": "a"})
}

func TestGatesAndTestsKeepOnlyWhatGitIgnores(t *testing.T) {
	text := coding + `quality_gates:
  - command: "echo x >cover.out; echo x >src/a; echo x >stray; seq 20000; test -e src/fixed"
  - {command: "sleep 600", timeout: 100ms, on_fail: stop}
`
	p := opened(t, text, files{".gitignore": "*.out\n", "src/a": "a"})
	before := p.snapshot()
	sensors := attach(t, text, p.root, p.data, "t-1")
	gate, err := sensors.Gate(t.Context(), "g-1", p.spec.Gates[0])
	if must(t, err); gate.Passed || gate.Reason != "exit status 1" || len(gate.Output) > 8192 || !strings.HasPrefix(gate.Output, "1\n") || !strings.HasSuffix(gate.Output, "20000\n") {
		t.Errorf("got %+v", gate)
	}
	p.has(files{"cover.out": "x\n", "src/a": "a", "stray": none})
	p.write("src/fixed", "")
	p.do("run_tests").is(event.OK, "src/a, stray were not kept").changed()
	gate, err = sensors.Gate(t.Context(), "g-2", p.spec.Gates[1])
	if must(t, err); gate.Passed || !strings.Contains(gate.Reason, "time limit") || gate.OnFail != event.OnFailStop {
		t.Errorf("got %+v", gate)
	}
	p.rollback()
	p.isAs(before)
	opened(t, coding, nil).do("run_tests").is(event.Failed, "no quality gate")
}

func TestExecutorAndSensorsShareAJournal(t *testing.T) {
	text := roomy + "quality_gates: [{command: 'mktemp -p . XXXXXX.out'}]\n"
	p := opened(t, text, files{".gitignore": "*.out\n"})
	before := p.snapshot()
	sensors := attach(t, text, p.root, p.data, "t-1")
	var group errgroup.Group
	for i := range 12 {
		call := p.callOf("write_file", "path", fmt.Sprint("src/", i), "content", "x")
		group.Go(func() error { _, err := p.Call(t.Context(), call); return err })
		if i < 3 {
			group.Go(func() error { _, err := sensors.Gate(t.Context(), fmt.Sprint("g-", i), p.spec.Gates[0]); return err })
		}
	}
	must(t, group.Wait())
	if made := len(p.snapshot()) - len(before); made != 1+12+3 {
		t.Errorf("%d paths were made", made)
	}
	p.rollback().is(event.OK)
	p.isAs(before)
}

const commandTools = `
name: tools
sandbox: {env: {SHARED: "${WORKSPACE_TEST_SECRET}"}, read: ["../beside"]}
tools:
  allow: [say, name, relay, scribble, peek]
  define:
    say:
      description: Say a word.
      input: {type: object, required: [word], properties: {word: {type: string}}}
      command: [sh, -c, 'echo noise >&2; printf "%s|" "$@" $REIN_TENANT $REIN_USER $REIN_IDEMPOTENCY_KEY $SHARED', sh, "{word}", "--word={word}"]
    name:
      description: Name a file.
      input: {type: object, required: [file], properties: {file: {type: string}}}
      command: [basename, "--", "{file}"]
    relay:
      description: Give the arguments back.
      command: [cat]
    scribble:
      description: Write a file.
      command: echo x >note; mkdir __pycache__
    peek:
      description: Read beside the workspace.
      command: cat ../beside/a
`

func TestACommandToolTakesItsArgumentsAsText(t *testing.T) {
	t.Setenv("WORKSPACE_TEST_SECRET", "hunter2hunter2")
	outer := newProject(t, commandTools, files{"app/a": "", "beside/a": "[1]"})
	p := attach(t, commandTools, outer.root+"/app", outer.data, "t-1").start()
	const word = "$(id); ${HOME} {word}"
	if got, want := decoded[string](p.do("say", "word", word)), word+"|--word="+word+"|acme|u-1|key-1|${WORKSPACE_TEST_SECRET}|"; got != want {
		t.Errorf("got %q", got)
	}
	p.do("say", "word", "--help").is(event.Failed, event.CodeNotSent, "option")
	p.do("name", "file", "--help").is(event.OK, `"--help\n"`)
	p.do("relay", "n", event.JSON("12345678901234567890")).is(event.OK, `{"n":12345678901234567890}`)
	p.do("peek").is(event.OK, "[1]")
}

func TestAnAgentWithOnlyCommandToolsLocksAndWritesNothing(t *testing.T) {
	t.Setenv("WORKSPACE_TEST_SECRET", "")
	p := newProject(t, commandTools, nil).start()
	attach(t, commandTools, p.root, p.data, "t-2").start()
	p.do("scribble").is(event.Denied, "wrote note,", "needs scope.allowed_paths")
	p.has(files{"note": none})
	if _, err := os.Stat(filepath.Join(p.store.dir, journalsFolder)); err == nil {
		t.Error("there is a journal")
	}
}

func TestOutputAndDiffsAreBoundedAndHoldNoVariable(t *testing.T) {
	t.Setenv("WORKSPACE_TEST_SECRET", "hunter2hunter2")
	p := opened(t, roomy+`sandbox: {env: {KEY: "${WORKSPACE_TEST_SECRET}"}}`, files{"src/a": ""})
	o := p.command(`for i in $(seq 20); do (echo $KEY; seq 5000) >src/$i; done; echo $KEY; head -c 100000 /dev/zero`).is(event.OK).lacks("hunter2")
	p.read("src/1").is(event.OK, "${WORKSPACE_TEST_SECRET}", "write_file would not").lacks("hunter2")
	p.do("search", "pattern", "hunter2").is(event.OK, `"matches":[]`)
	p.do("git_diff").is(event.OK).lacks("hunter2")
	p.do("edit_file", "path", "src/1", "old_text", "\n1\n", "new_text", "\none\n").is(event.OK).lacks("hunter2")
	total := 0
	for _, change := range o.Changes {
		if total += len(change.Diff); len(change.Diff) > maxFileDiff {
			t.Errorf("the diff of %s has %d bytes", change.Path, len(change.Diff))
		}
	}
	if len(o.Changes) != 20 || total == 0 || total > maxActionDiff {
		t.Errorf("%d changes have %d bytes of diff", len(o.Changes), total)
	}
}
