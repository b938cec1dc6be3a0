package workspace

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestTheScopeHoldsThroughDotsAndLinks(t *testing.T) {
	p := newProject(t, coding, files{".env": "TOKEN", "infra/key": "TOKEN", "README.md": "TOKEN", "go.mod": "m", "src/a": "a", "src/trace.jsonl": "TOKEN"})
	outside := newProject(t, coding, files{"x": "TOKEN"})
	p.sh(`cd src; ln -s ../.env env; ln -s ../infra in; ln -s .. up; ln -s ../.. far; ln -s ../new dangling; ln ../.env hard; ln ../infra/key hard2
		ln -s ` + outside.root + ` abs; ln -s a ../alias; ln -s src/a ../inward`)
	p.committed().start()
	before := p.snapshot()
	for _, name := range []string{
		".env", "src/../.env", "src/.ENV", "README.md", "../x", outside.root + "/x", ".git/config", "src/trace.jsonl", "inward",
		"src/env", "src/in/key", "src/up/README.md", "src/up/.git/config", "src/far/x", "src/abs/x", "src/dangling", "src/hard", "src/hard2",
	} {
		p.read(name).is(event.Denied, event.CodeOutOfScope).lacks("TOKEN")
		p.write(name, "x").is(event.Denied, event.CodeOutOfScope)
		p.do("edit_file", "path", name, "old_text", "T", "new_text", "x").is(event.Denied)
		p.do("search", "path", name, "pattern", "T").is(event.Denied)
	}
	for _, name := range []string{"go.mod", "src/up/go.mod", "src/AGENTS.md", "src/.git/hooks/pre-commit"} {
		p.write(name, "x").is(event.Denied)
		p.do("delete_file", "path", name).is(event.Denied)
	}
	p.do("search", "pattern", "TOKEN").is(event.OK, `"matches":[]`)
	p.isAs(before)
	outside.has(files{"x": "TOKEN"})
}

func TestALinkInsideTheScopeIsFollowedAndStaysALink(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "old"})
	p.sh("ln -s a src/rel; ln -s $PWD/src/a src/abs; ln -s loop src/loop; mkfifo src/pipe")
	p.start().write("src/rel", "new").is(event.OK).changed("modified src/a")
	p.read(p.root+"/src/abs").is(event.OK, `"content":"new"`)
	p.do("delete_file", "path", "src/abs").is(event.OK).changed("deleted src/abs")
	p.has(files{"src/a": "new", "src/rel": "new", "src/abs": none})
	p.read("src/loop").is(event.Failed, "loop")
	p.read("src/pipe").is(event.Failed, "not a regular file")
	p.write("src/pipe", "x").is(event.Failed, "not a regular file")
	p.write("src/a/b", "x").is(event.Failed, "not a directory")
	p.write("src/"+strings.Repeat("n", 300), "x").is(event.Failed, "too long")
	p.do("search", "pattern", "new").is(event.OK, "src/a")
}

func TestAWriteKeepsTheModeAndSparesOtherNamesOfTheFile(t *testing.T) {
	p := newProject(t, coding, files{"src/run": "old"})
	p.sh("chmod 751 src/run; ln src/run README.md; chown 12:34 src/run 2>/dev/null || true")
	before := p.snapshot()
	o := p.start().write("src/run", "new").is(event.OK)
	before["src/run"] = strings.Replace(before["src/run"], "old", "new", 1)
	p.isAs(before)
	if diff := o.Changes[0].Diff; !strings.HasPrefix(diff, "@@ -1 +1 @@\n-old\n") {
		t.Errorf("the diff is %q", diff)
	}
}

func TestWhatTheUserMayNotDoFailsAndLeavesTheJournalUsable(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("skipped: root may do anything")
	}
	p := newProject(t, coding, files{"src/fixed/a": "a", "src/private": "p", "src/blind/.env": "TOKEN"})
	p.sh("chmod 500 src/fixed; chmod 0 src/private; chmod 100 src/blind")
	defer p.sh("chmod 700 src/fixed src/blind")
	p.start().write("src/fixed/a", "x").is(event.Failed, "permission denied").changed()
	p.read("src/private").is(event.Failed, "permission denied")
	p.write("src/private", "x").is(event.Failed, "permission denied")
	p.do("search", "pattern", "p").is(event.OK, "Not searched: src/private")
	p.command("cat src/blind/.env").is(event.Failed).lacks("TOKEN")
	p.write("src/b", "x").is(event.OK)
	p.rollback().is(event.OK).changed()
	p.has(files{"src/fixed/a": "a", "src/b": none})
}

func TestWhereCaseIsIgnoredAFileCountsOnce(t *testing.T) {
	p := newProject(t, coding, files{"src/Main.go": "old"})
	d, err := p.openDisk()
	must(t, err)
	info, err := d.root.Lstat("src/Main.go")
	must(t, err)
	if got := d.spelling("src/MAIN.go", info); got != "src/Main.go" {
		t.Errorf("the file is spelt %s", got)
	}
	must(t, d.root.Close())
	if _, err := os.Stat(p.root + "/src/main.go"); err != nil {
		t.Skip("skipped the rest: the temporary folder tells letter case apart")
	}
	before := p.snapshot()
	p.start().write("src/main.go", "one").changed("modified src/Main.go")
	p.write("src/MAIN.GO", "two").changed("modified src/Main.go")
	p.write("src/New.go", "one").changed("added src/New.go")
	p.write("src/new.go", "two").changed("added src/New.go").lacks("someone else")
	p.rollback().is(event.OK).lacks("someone else")
	p.isAs(before)
}

func TestADataFolderInsideTheWorkspaceIsHidden(t *testing.T) {
	root := realPath(t.TempDir())
	p := attach(t, coding, root, root+"/src/state", "t-1")
	p.put(files{"src/state/connection.json": "TOKEN", "src/a": "a"})
	p.start().read("src/state/connection.json").is(event.Denied, "Rein's own")
	p.write("src/state/x", "x").is(event.Denied)
	p.do("list_files").is(event.OK, `["src/a"]`)
	p.command("cat src/state/connection.json").is(event.Failed).lacks("TOKEN")
}

func TestOnlyFilesThatDifferFromTheCheckpointCount(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "a", "src/b": "b", "src/e": "e"}).start()
	p.write("src/a", "1").changed("modified src/a")
	p.write("src/a", "2").changed("modified src/a")
	p.do("delete_file", "path", "src/b").changed("deleted src/b")
	p.write("src/c", "c").changed("added src/c")
	p.write("src/d", "d").changed("added src/d")
	p.write("src/e", "e").is(event.OK, `"changed":false`).changed()
	p.write("src/e", "5").is(event.Denied, event.CodeMaxFiles)
	p.do("delete_file", "path", "src/e").is(event.Denied, event.CodeMaxFiles)
	p.write("src/a", "a").changed("restored src/a")
	p.do("delete_file", "path", "src/c").changed("restored src/c")
	p.write("src/e", "5").is(event.OK)
	for range 2 {
		p.outcome(p.Release(t.Context(), false)).changed("deleted src/b", "added src/d", "modified src/e")
	}
}

func TestAFileThatOthersChangedIsToldOfOnceAndMustBeReadAgain(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "one", "src/b": "one"}).start()
	p.read("src/a")
	p.write("src/b", "two")
	p.sh("printf two >src/a; rm src/b")
	p.do("list_files").is(event.OK, "someone else", "src/a, src/b")
	p.do("list_files").lacks("someone else")
	p.write("src/a", "x").is(event.Failed, "Read it again")
	p.do("edit_file", "path", "src/a", "old_text", "two", "new_text", "x").is(event.Failed, "Read it again")
	p.do("delete_file", "path", "src/a").is(event.Failed, "Read it again")
	p.write("src/b", "x").is(event.Failed, "Read it again")
	p.read("src/a").is(event.OK, "two")
	p.read("src/b").is(event.Failed, "does not exist")
	p.write("src/a", "x").is(event.OK)
	p.write("src/b", "x").is(event.OK).lacks("someone else")
}

func TestALongFileIsReadWholeByFollowingTheNotes(t *testing.T) {
	text := strings.Repeat("\x01\"é\t"+strings.Repeat("w", 50)+"\r\n", 3000) + "last"
	p := newProject(t, coding, files{"src/long": text}).start()
	var got string
	for next := 1; ; {
		e := decoded[excerpt](p.do("read_file", "path", "src/long", "start_line", next))
		if got, next = got+e.Content, e.EndLine+1; !strings.Contains(e.Note, fmt.Sprint("start_line ", next)) {
			break
		}
	}
	if got != text {
		t.Errorf("read %d bytes of %d", len(got), len(text))
	}
}

func TestReadFileSaysWhatItCannotShow(t *testing.T) {
	p := newProject(t, coding, files{
		"src/three": "a\nb\nc\n", "src/empty": "", "src/wide": strings.Repeat("\x02é", 100_000) + "\nb\n", "src/png": "\x89PNG\x00", "src/latin": "caf\xe9",
		"src/utf16": "\xff\xfeh\x00i\x00", "src/sub/x": "", "README.md": "", ".env": "", "go.mod": "", "infra/x": "",
	}).start()
	p.do("read_file", "path", "src/three", "start_line", event.JSON("2.0"), "end_line", 2).is(event.OK, `"content":"b\n"`, `"total_lines":3`)
	p.do("read_file", "path", "src/three", "start_line", 3, "end_line", event.JSON("1e30")).is(event.OK, `"content":"c\n"`)
	p.do("read_file", "path", "src/three", "start_line", 4).is(event.Failed, "has 3 lines")
	p.do("read_file", "path", "src/three", "start_line", 3, "end_line", 1).is(event.Failed, "before")
	p.read("src/empty").is(event.OK, `"content":""`)
	p.read("src/wide").is(event.OK, "Line 1 is too long", "start_line 2").lacks("UTF-8")
	p.read("src/png").is(event.Failed, "binary")
	p.read("src/latin").is(event.OK, "not UTF-8")
	p.read("src/utf16").is(event.OK, "hi")
	p.read("src/thre").is(event.Failed, "Did you mean src/three?")
	p.read(".").is(event.OK, `["go.mod","src/"]`)
	p.read("infra").is(event.Denied)
}

func TestListAndSearchSkipWhatGitIgnores(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "*.log\nbuild/\n", "src/a.go": "x\r\nneedle\r\n", "src/gone.go": "needle", "README.md": "needle"})
	p.put(files{"src/new/b.go": "NEEDLE", "src/new/c.log": "needle", "src/build/d.go": "needle", "src/kept.log": "a needle", "src/bin": "needle\x00"})
	p.sh("git add -f src/kept.log; rm src/gone.go")
	p.do("list_files").is(event.OK, `[".gitignore","src/a.go","src/bin","src/kept.log","src/new/b.go"]`)
	p.do("list_files", "path", "src/build").is(event.OK, `["src/build/d.go"]`)
	for _, glob := range []string{"*.go", "**/*.go", "src/**/*.go"} {
		p.do("list_files", "path", "src", "glob", glob).is(event.OK, `["src/a.go","src/new/b.go"]`)
	}
	got := decoded[found](p.do("search", "pattern", "needle$", "ignore_case", true)).Matches
	if want := []match{{"src/a.go", 2, "needle"}, {"src/kept.log", 1, "a needle"}, {"src/new/b.go", 1, "NEEDLE"}}; !slices.Equal(got, want) {
		t.Errorf("found %v", got)
	}
	p.do("search", "pattern", "f(").is(event.Failed, "missing closing )")
	p.do("list_files", "glob", "[").is(event.Failed, "not closed")
	p.do("list_files", "path", "src/nowhere").is(event.Failed, "does not exist")
}

func TestListsAndMatchesAreBoundedAndSaySo(t *testing.T) {
	content := files{"src/wide": strings.Repeat("é", 5000) + "rare" + strings.Repeat("é", 5000)}
	for i := range 1100 {
		content[fmt.Sprintf("src/many/%080d", i)] = "common" + strings.Repeat("\x01", 300)
	}
	p := newProject(t, coding, content).start()
	p.do("list_files", "path", "src").is(event.OK, `"total":1101`, "many/ (1100)")
	p.read("src/many").is(event.OK, "of 1100 entries")
	p.do("search", "pattern", "common").is(event.OK, "There are more")
	p.do("search", "pattern", "rare").is(event.OK, "érareé", `"text":"…é`).lacks("There are more")
}

func TestGitDiffShowsTrackedAndNewFilesThatMayBeRead(t *testing.T) {
	p := opened(t, coding, files{".gitignore": "*.log\n", "src/a": "one\n", "src/b": "one\n", "src/é \"q\"": "one\n", "README.md": "TOKEN\n", ".env": "TOKEN\n"})
	p.do("git_diff").is(event.OK, "Nothing has changed")
	p.put(files{"src/a": "diff --git a/README.md b/README.md\nafter\n", "src/é \"q\"": "quoted\n", "src/new": "fresh\n", "src/x.log": "TOKEN", "README.md": "TOKEN 2\n", ".env": "TOKEN 2\n", "other": "TOKEN"})
	p.sh("git rm -q src/b; ln .env src/hard")
	before := p.snapshot()
	p.do("git_diff").is(event.OK, "+after", "+quoted", "+fresh", "--- a/src/b").lacks("TOKEN")
	p.do("git_diff", "path", "src/new").is(event.OK, "+fresh").lacks("+after")
	p.do("git_diff", "path", ".env").is(event.Denied)
	p.isAs(before)
	p.put(files{"src/big": strings.Repeat("\"line\"\n", 50_000)})
	p.do("git_diff").is(event.OK, "cut", "+fresh")
}

func TestGitDiffWorksWithNoCommitAndWithNoRepository(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "one\n", "src/b": "untouched\n"}).start()
	p.write("src/a", "two\n")
	p.do("git_diff").is(event.OK, `-one\n+two`, "no git repository").lacks("untouched")
	p.sh("git init -q; git add src/a")
	p.do("git_diff").is(event.OK, "+two", "+untouched")
}
