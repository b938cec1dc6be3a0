package hook

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
}

var disk = fstest.MapFS{
	"p/.env": {}, "p/.git/config": {}, "p/README.md": {}, "p/infra/main.tf": {}, "p/src/a.go": {}, "p/src/deep/b.go": {}, "p/lib/c.go": {}, "p/lib/sub/.env": {},
	"p/src/link": link("../.env"), "p/src/out": link("/etc"), "p/src/dangling": link("../new.md"), "p/src/loop": link("loop"), "p/src/far": link("../lib/sub"),
	"p/src/deep/.env": link("b.go"), "p/src/CLAUDE.md": link("a.go"), "alias": link("p"), "h/.claude/plans/trap.md": link("../../../p/.env"),
}

func parse(t *testing.T, name, cwd, call, more string) *Event {
	t.Helper()
	tool, input, _ := strings.Cut(call, " ")
	e, err := Parse(fmt.Appendf(nil, `{"hook_event_name":%q,"session_id":"s","transcript_path":"/h/.claude/projects/x/s.jsonl","cwd":%q,"tool_name":%q,"tool_input":%s%s}`, name, cwd, tool, input, more))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// check maps calls under a manifest with those tools, of which one that starts with "-" is denied.
func check(t *testing.T, tools, cwd string, calls map[string]string) {
	t.Helper()
	b := api.Bounds{Tools: map[string]bool{}, Tests: "go test", Allowed: []string{"src/**", "lib/**"}, Denied: []string{".env", "infra/**"}}
	for tool := range strings.FieldsSeq(tools) {
		b.Tools[strings.TrimPrefix(tool, "-")] = tool[0] != '-'
	}
	p, err := NewProject(disk, Folders{Root: "/alias", Home: "/h", Data: "/h/data"}, b)
	if err != nil {
		t.Fatal(err)
	}
	for call, want := range calls {
		c, err := p.Call("agent", parse(t, before, cwd, call, ""))
		got := fmt.Sprint(c.Act.Tool, " ", c.Act.Args, " ", c.Refusal, c.Hint)
		if err != nil {
			got = "error: " + err.Error()
		}
		if ok, _ := path.Match(strings.ReplaceAll(want, "/", "|"), strings.ReplaceAll(strings.TrimSpace(got), "/", "|")); !ok {
			t.Errorf("%s gives %s, want %s", call, got, want)
		}
	}
}

func TestClaudesToolsAreReins(t *testing.T) {
	const edit = `Edit {"file_path":"/p/src/a.go","old_string":"a","new_string":"b"}`
	check(t, "read_file write_file edit_file list_files search run_command run_tests", "/p", map[string]string{
		`Read {"file_path":"/p/src/a.go","limit":5}`:        `read_file {"path":"src/a.go"}`,
		`Write {"file_path":"/p/src/n/n.go","content":"x"}`: `write_file {"content":"x","path":"src/n/n.go"}`,
		edit: `edit_file {"new_text":"b","old_text":"a","path":"src/a.go","replace_all":false}`,
		`MultiEdit {"file_path":"a","edits":[{"old_string":"a","new_string":"b"},{"old_string":"c","new_string":"d"}]}`: `edit_file {"new_text":"b\\nd",*`,
		`NotebookEdit {"notebook_path":"/p/n.ipynb","file_path":"/p/src/a.go","new_source":"x"}`:                        `edit_file {"new_text":"x",*"path":"n.ipynb",*`,
		`Glob {"pattern":"deep/**","path":"src"}`:                                                                       `list_files {"glob":"\*\*","path":"src/deep"}`,
		`Glob {"pattern":"/etc/*","path":"src"}`:                                                                        `list_files *"path":"../etc"}`,
		`Glob {"pattern":"*/../../*"}`:                                                                                  `error: *`,
		`LS {"path":"/p/src"}`:                                                                                          `list_files *"path":"src"}`,
		`Bash {"command":"go test\n"}`:                                                                                  `run_tests {}`,
		`Monitor {"command":"go test; a"}`:                                                                              `run_command {"command":"go test; a"}`,
		`WebFetch {"url":"https://a.test","prompt":"x"}`:                                                                `network_request {"url":"https://a.test"}`,
		`mcp__a__b {"path":1}`:                                                                                          `mcp__a__b {"path":1}`,
		`Read {"file_path":1}`:                                                                                          `error: *`,
	})
	check(t, "read_file write_file run_tests", "/p/src", map[string]string{
		edit:                         `write_file {"content":"b","path":"src/a.go"}`,
		`Glob {"pattern":"*"}`:       `read_file {"path":"src/"}`,
		`Grep {"pattern":"x"}`:       `read_file {"path":"src/"}`,
		`Bash {"command":"go test"}`: `run_command * Bash may run only this line, from the project's root: go test`,
	})
	check(t, "read_file write_file -edit_file -search", "/p/src", map[string]string{edit: "edit_file *", `Grep {"pattern":"x"}`: "search *"})
}

func TestTheRealTargetIsJudged(t *testing.T) {
	check(t, "read_file write_file run_command", "/alias/src", map[string]string{
		`Read {"file_path":"/alias/src/a.go"}`:        `read_file {"path":"src/a.go"}`,
		`Read {"file_path":"link"}`:                   `read_file {"path":".env"}`,
		`Read {"file_path":"out/hosts"}`:              `read_file {"path":"../etc/hosts"}`,
		`Read {"file_path":"deep/.env"}`:              `read_file {"path":"src/deep/.env"}`,
		`Write {"file_path":"dangling"}`:              `write_file *"path":"new.md"}`,
		`Write {"file_path":"CLAUDE.md"}`:             `write_file *"path":"src/CLAUDE.md"}`,
		`Read {"file_path":"loop"}`:                   `error: *cannot be followed`,
		`Read {"file_path":"far/../a.go"}`:            `error: *after a link`,
		`Read {"file_path":"~/x"}`:                    `error: *absolute path`,
		`Read {}`:                                     `error: *`,
		`Bash {"command":"cat a.go /etc/hosts ~x"}`:   `run_command {"command":"cat a.go /etc/hosts ~x"}`,
		`Bash {"command":"cat link"}`:                 `read_file {"path":".env"} *deny_paths.`,
		`Bash {"command":"cat ../infra/main.tf"}`:     `read_file {"path":"infra/main.tf"} *deny_paths.`,
		`Bash {"command":"a > out/x"}`:                `write_file *outside the workspace.`,
		`Bash {"command":"a > dangling"}`:             `write_file *outside allowed_paths*`,
		`Bash {"command":"cat ~/data/keys/root.key"}`: `error: *own data`,
	})
}

func TestASearchIsRefusedWhileItCouldOpenAForbiddenFile(t *testing.T) {
	check(t, "search", "/p", map[string]string{
		`Grep {"path":"src"}`:                     `search *}`,
		`Grep {"path":"lib/c.go"}`:                `search *}`,
		`Grep {"glob":"**/*.{go,ts} *.c,*.h"}`:    `search *}`,
		`Grep {"glob":"!.env !README.md !infra"}`: `search *}`,
		`Grep {}`:                                   `read_file {"path":".env"} *set glob to "!.env !README.md !infra".`,
		`Grep {"path":"lib"}`:                       `read_file {"path":"lib/sub/.env"} *`,
		`Grep {"path":"src/far"}`:                   `read_file {"path":"lib/sub/.env"} *`,
		`Grep {"path":"README.md","glob":"*.go"}`:   `*"path":"README.md"*`,
		`Grep {"glob":"*.go,*.tf"}`:                 `read_file {"path":"infra/main.tf"} *`,
		`Grep {"path":"lib","glob":"!.env .e*"}`:    `read_file {"path":"lib/sub/.env"} *`,
		`Grep {"path":"lib","glob":"!.env\u0085x"}`: `read_file {"path":"lib/sub/.env"} *`,
		`Grep {"path":"lib","glob":"#x"}`:           `read_file {"path":"lib/sub/.env"} *`,
		`Grep {"glob":"* !.env !README.md !infra"}`: `read_file {"path":".git/config"} *`,
	})
}

func TestOnlyWhatTouchesClaudesOwnStateNeedsNoVerdict(t *testing.T) {
	for call, want := range map[string]bool{
		`TodoWrite {}`: true, `Agent {"prompt":"x"}`: true, `Agent {"isolation":"remote"}`: false, `WebSearch {}`: false, `Read {"file_path":"/p/src/a.go"}`: false,
		`Write {"file_path":"/h/.claude/plans/a.md"}`: true, `Write {"file_path":"/h/.claude/plans/../CLAUDE.md"}`: false, `Read {"file_path":"/h/.claude/plans/trap.md"}`: false,
		`Read {"file_path":"/h/.claude/projects/x/s/tool-results/1.txt"}`: true, `Read {"file_path":"/h/.claude/projects/x/other/tool-results/1.txt"}`: false,
	} {
		if got := parse(t, before, "/p", call, "").Harmless(disk); got != want {
			t.Errorf("%s: got %v", call, got)
		}
	}
}

func TestAnyResultFitsInAReport(t *testing.T) {
	for response, want := range map[string]string{
		`{"n":12345678901234567890,"stdout":"` + strings.Repeat(`é\u0001`, 1<<18) + `"}`: `{"n":12345678901234567890,"stdout":"é`,
		`{"files":[` + strings.Repeat(`"some/file",`, 1<<16) + `"x"]}`:                   `{"files":["some/file",`,
		strings.Repeat("[", 500) + strings.Repeat("]", 500):                              `"[[[`,
		`"cut \ud83d"`: "\"cut \uFFFD\"",
	} {
		act := api.Act{Agent: "a", Tool: "t", Conversation: "c", SelfRun: true, Report: parse(t, after, "/p", "T {}", `,"tool_response":`+response).report()}
		if err := act.Check(); err != nil || !strings.HasPrefix(string(act.Report.Result), want) {
			t.Errorf("%.30s gives %.60s: %v", response, act.Report.Result, err)
		}
	}
}

func TestOnlyAPlainAllowLetsACallThrough(t *testing.T) {
	e, allowed := parse(t, before, "/p", "T {}", ""), task.Telling{Status: task.StatusAllowed}
	for name, c := range map[string]struct {
		Call
		task.Telling
	}{
		"refused on the disk": {Call{Refusal: "No."}, allowed},
		"edited":              {Telling: task.Telling{Status: task.StatusAllowed, Edited: event.JSON("{}")}},
		"a duplicate":         {Telling: task.Telling{Status: event.Duplicate}},
		"closed":              {Telling: task.Telling{Status: event.OK}},
	} {
		if answer, err := e.Answer(c.Call, &task.Outcome{Telling: c.Telling}); err != nil || answer == nil || answer.Specific.Permission != "deny" {
			t.Errorf("%s: %+v, %v", name, answer, err)
		}
	}
	if _, err := e.Answer(Call{}, &task.Outcome{Telling: task.Telling{Status: task.StatusRunning}}); err == nil {
		t.Error("an action that is still running has a verdict")
	}
}
