package workspace

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

var (
	victimPoint = flag.Int64("victim.point", 0, "the point of a commit at which this process is killed")
	victimRoot  = flag.String("victim.root", "", "its workspace")
	victimData  = flag.String("victim.data", "", "its data folder")
)

// upheaval takes every kind of step, and appends, so that doing it twice would show.
const upheaval = "echo more >>src/a; rm -r src/b src/dir; mkdir src/b; echo in >src/b/in; ln -s a src/dir; echo said"

// killedAt runs the calling test again in a process that is killed at one point of a commit. It
// reports false if the commit has fewer points.
func killedAt(t *testing.T, p *project, point int) bool {
	t.Helper()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-victim.point", strconv.Itoa(point), "-victim.root", p.root, "-victim.data", p.data)
	out, err := child.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return true
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// victim returns the task if this is the process to be killed, and the function that dooms it.
func victim(t *testing.T) (p *project, arm func()) {
	if *victimPoint == 0 {
		return nil, nil
	}
	p = attach(t, roomy, *victimRoot, *victimData, "t-1").start()
	var passed atomic.Int64
	return p, func() {
		p.store.between = func() {
			if passed.Add(1) >= *victimPoint {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
		}
	}
}

func beforeUpheaval(t *testing.T) *project {
	return newProject(t, roomy, files{"src/a": "a\n", "src/b": "b", "src/dir/c": "c"})
}

func TestAfterAKillAtAnyPointAnActionTakesEffectOnce(t *testing.T) {
	if p, arm := victim(t); p != nil {
		arm()
		p.approved(upheaval).is(event.OK)
		return
	}
	whole := beforeUpheaval(t).start()
	want := whole.approved(upheaval).is(event.OK, "said")
	point := 1
	for ; ; point++ {
		p := beforeUpheaval(t)
		before := p.snapshot()
		if !killedAt(t, p, point) {
			break
		}
		recalled, err := p.Recall("a-1")
		if must(t, err); (recalled == nil) != (point == 1) {
			t.Fatalf("after point %d the outcome is %v", point, recalled)
		} else if recalled == nil {
			p.isAs(before)
		} else {
			p.isAs(whole.snapshot())
		}
		if again := p.start().approved(upheaval); fmt.Sprint(again.Outcome) != fmt.Sprint(want.Outcome) {
			t.Errorf("after point %d the outcome is %v, and should be %v", point, again.Outcome, want.Outcome)
		}
		p.isAs(whole.snapshot())
		p.rollback().is(event.OK)
		p.isAs(before)
		p.command("true").is(event.OK) // which clears away what the killed process left of its sandbox
	}
	if point < 12 {
		t.Errorf("the commit had only %d points", point-1)
	}
}

func TestAfterAKillAtAnyPointARollbackFinishes(t *testing.T) {
	if p, arm := victim(t); p != nil {
		p.approved(upheaval).is(event.OK)
		arm()
		p.rollback().is(event.OK)
		return
	}
	point := 1
	for ; ; point++ {
		p := beforeUpheaval(t)
		before := p.snapshot()
		if !killedAt(t, p, point) {
			break
		}
		p.start().rollback().is(event.OK).changed()
		p.isAs(before)
	}
	if point < 12 {
		t.Errorf("the rollback had only %d points", point-1)
	}
}

func TestFinishingACommitSparesAnEditMadeSinceTheKill(t *testing.T) {
	if p, arm := victim(t); p != nil {
		arm()
		p.write("src/a", "task")
		return
	}
	p := beforeUpheaval(t)
	killedAt(t, p, 2)
	p.put(files{"src/a": "user"})
	p.outcome(p.Recall("a-1")).is(event.OK)
	p.start().rollback().is(event.OK, "src/a (its original is")
	p.has(files{"src/a": "user"})
}

func TestATornLastLineIsDroppedAndAnotherFormatRefused(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "a"}).start()
	p.write("src/a", "one")
	log := filepath.Join(p.own(journalsFolder), logFile)
	p.sh(`printf '{"intent":{"action":"a-2","ste' >>` + log)
	p.store.folded.Purge()
	p.write("src/a", "two").is(event.OK)
	p.store.folded.Purge()
	p.rollback().is(event.OK)
	p.has(files{"src/a": "a"})
	p.sh(`echo '{"format":2}' >` + log)
	if _, err := p.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestAStepThatCannotBeTakenFailsTheActionAndDeletesNothing(t *testing.T) {
	p := newProject(t, coding, files{"src/a": "a"}).start()
	p.store.between = func() { p.put(files{"src/moved": "user"}) }
	p.command("mv src/a src/moved").is(event.Failed, "Could not change src/moved", "exit_code").changed()
	p.store.between = func() { p.put(files{"src/new": "user"}) }
	p.write("src/new", "task").is(event.Failed, "Could not change src/new").changed().lacks(`"changed"`)
	p.store.between = func() {}
	p.rollback().is(event.OK)
	p.has(files{"src/a": "a", "src/moved": "user", "src/new": "user"})
}
