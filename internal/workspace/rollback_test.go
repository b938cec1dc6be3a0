package workspace

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
)

var roomy = strings.Replace(coding, "max_files_changed: 4", "max_files_changed: 100", 1)

func TestRollbackRestoresEverythingAndLeavesGitAlone(t *testing.T) {
	p := newProject(t, roomy, files{".gitignore": "out/\n", "src/a": "a", "src/b": "b", "src/run": "#!", "src/dir/c": "c", "src/file": "f", "src/stashed": "s"}).committed()
	p.sh(`echo 1 >src/stashed; git stash -q; echo staged >src/a; git add src/a; echo dirty >>src/a; echo new >src/untracked; mkdir -p out src/empty; echo o >out/old
		chmod 755 src/run; chmod 710 src/dir; ln -s a src/link; echo odd >"src/$(printf 'caf\351')"`)
	before := p.snapshot()
	p.start().write("src/a", "task").is(event.OK)
	p.write("src/deep/er/new", "task").is(event.OK)
	p.do("delete_file", "path", "src/untracked").is(event.OK)
	p.approved(`chmod 600 src/run; ln -sf b src/link; rm -r src/dir src/file src/empty out/old src/caf*; echo x >src/dir; mkdir -p src/file/in out/sub src/made
		echo x >src/file/in/x; echo x >out/sub/new; mv src/b src/moved`).is(event.OK)
	p.has(files{"src/dir": "x\n", "src/file/in/x": "x\n", "out/sub/new": "x\n", "out/old": none, "src/empty": none, "src/moved": "b"})
	for range 2 {
		p.rollback().is(event.OK).changed().lacks("someone")
		p.isAs(before)
	}
}

func TestRollbackLeavesWhatTheUserChangedAndKeepsItsBackup(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "uncommitted", "src/b": "b", "src/c": "c"}).start()
	p.write("src/a", "task")
	p.write("src/b", "task")
	p.write("src/new/x", "task")
	p.do("delete_file", "path", "src/c")
	p.put(files{"src/a": "user", "src/new/mine": "user", "src/c": "user"})
	p.rollback()
	o := p.rollback().is(event.OK, "someone else").changed("modified src/a", "modified src/c")
	p.has(files{"src/a": "user", "src/b": "b", "src/c": "user", "src/new/x": none, "src/new/mine": "user"})
	p.outcome(p.Release(t.Context(), false))
	backup, err := os.ReadFile(regexp.MustCompile(`src/a \(its original is (.*?)\)`).FindStringSubmatch(o.Notice)[1])
	if err != nil || string(backup) != "uncommitted" {
		t.Errorf("the backup holds %q (%v)", backup, err)
	}
}

func TestRollbackWritesThroughNoLinkThatReplacedAFolder(t *testing.T) {
	p := newProject(t, coding, files{"src/dir/a": "a", "other/b": "b"}).start()
	p.do("delete_file", "path", "src/dir/a").is(event.OK)
	p.sh("rmdir src/dir; ln -s ../other src/dir")
	p.rollback().is(event.Failed, "src/dir/a (its original is")
	p.has(files{"other/a": none})
	p.sh("rm src/dir")
	p.rollback().is(event.OK)
	p.has(files{"src/dir/a": "a"})
}

func TestRollbackGivesEachFileTheUsersLatestVersion(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		users := files{"src/a": "0", "src/d/b": "0", "src/d/c": none, "src/e/f/g": none}
		p := newProject(t, roomy, files{"src/a": "0", "src/d/b": "0"}).start()
		for i := range rapid.IntRange(1, 12).Draw(r, "steps") {
			name := rapid.SampledFrom([]string{"src/a", "src/d/b", "src/d/c", "src/e/f/g"}).Draw(r, "file")
			switch rapid.SampledFrom([]string{"user", "write", "delete", "restart", "rollback"}).Draw(r, "what") {
			case "user":
				users[name] = strings.Repeat("u", i+1)
				p.put(files{name: users[name]})
			case "write":
				p.read(name)
				p.write(name, rapid.SampledFrom([]string{"0", "1", "2"}).Draw(r, "text")).is(event.OK)
			case "delete":
				p.read(name)
				p.do("delete_file", "path", name)
			case "restart":
				p.store.folded.Purge()
			case "rollback":
				p.rollback().is(event.OK)
			}
		}
		p.rollback().is(event.OK)
		p.has(users)
	})
}

func TestAResumedTaskLearnsWhatChangedMeanwhile(t *testing.T) {
	p := opened(t, coding, files{"src/a": "a", "src/b": "b", "src/c": "c"})
	resume := func(meanwhile string) checked {
		t.Helper()
		p.outcome(p.Release(t.Context(), true))
		p.sh(meanwhile)
		must(t, p.Hold(t.Context()))
		return p.outcome(p.Resume(t.Context()))
	}
	p.write("src/a", "task")
	p.read("src/b")
	resume("echo user >src/b; echo user >src/c").is(event.OK, "src/b").lacks("src/c", "stale").changed("modified src/a")
	resume("git commit -qam second").is(event.OK, "stale", "HEAD has moved", "src/b").changed()
	p.write("src/b", "x").is(event.Failed, "Read it again")
	p.write("src/a", "later")
	p.rollback().is(event.OK)
	p.has(files{"src/a": "task"})
	resume("rm -r "+p.own(journalsFolder)).is(event.OK, "checkpoint is gone")
	must(t, os.RemoveAll(p.own(journalsFolder)))
	p.rollback().is(event.Failed, "nothing was rolled back")
	p.read("src/a").is(event.OK, "checkpoint is gone")
}

func TestOnlyAJournalThatNoTaskHoldsExpires(t *testing.T) {
	held := newProject(t, coding, nil).start()
	parked := attach(t, coding, realPath(t.TempDir()), held.data, "parked").start()
	parked.outcome(parked.Release(t.Context(), true))
	for _, c := range []struct {
		after time.Duration
		left  int
	}{{retention - time.Hour, 2}, {retention + time.Hour, 1}} {
		NewStore(held.data).sweep(time.Now().Add(c.after))
		if left, _ := os.ReadDir(filepath.Join(held.store.dir, journalsFolder)); len(left) != c.left {
			t.Errorf("%d journals are left after %v", len(left), c.after)
		}
	}
	held.rollback().is(event.OK)
}
