package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// sabotage takes one safeguard out of the simulated world, to show that a check notices.
type sabotage string

const (
	otherArguments      sabotage = "an executor that changes the arguments"
	otherUser           sabotage = "a service that names another user"
	lostWrite           sabotage = "a log that loses a pack at a crash"
	forgetfulLedger     sabotage = "a ledger that forgets"
	trustsAFrozenSender sabotage = "a frozen sender taken for dead"
	lossySnapshot       sabotage = "a snapshot that leaves out the spend"
	noFencing           sabotage = "a log with no fencing"
	noTimers            sabotage = "a gatekeeper with no timers"
	takesTheModelsWord  sabotage = "a gatekeeper that takes the model's word"
	nilTask             sabotage = "a snapshot that brings its reader down"
)

func (s sabotage) inArguments(args event.JSON) event.JSON {
	if s == otherArguments {
		return bytes.ReplaceAll(args, []byte(`"A"`), []byte(`"B"`))
	}
	return args
}

func (s sabotage) inClock(now time.Time) time.Time {
	if s == noTimers {
		return dawn
	}
	return now
}

func (s sabotage) inAppend(events []*event.Event) []*event.Event {
	for _, e := range events {
		if s == otherUser && e.Type == event.ActionVerified {
			e.User = "zed"
		}
		if end, ok := e.Data.(*event.Finished); ok && s == takesTheModelsWord {
			end.Status = event.Completed
		}
	}
	return events
}

func (s sabotage) inSnapshot(snapshot *task.Snapshot) {
	for i, t := range snapshot.Tasks {
		switch s {
		case lossySnapshot:
			t.Spend = event.Spend{}
		case nilTask:
			snapshot.Tasks[i] = nil
		default:
		}
	}
}

func (s sabotage) atDeath(w *world) {
	if l := w.logs[0]; s == lostWrite {
		last := &l.commits[len(l.commits)-1]
		last.Pack = new(*last.Pack)
		last.Events = nil
	}
}

func TestEachCheckCanFail(t *testing.T) {
	for _, c := range []struct {
		sabotage  sabotage
		scenario  string
		mishap    mishap
		invariant int
	}{
		{otherArguments, "plain", death, 1},
		{otherUser, "plain", death, 2},
		{lostWrite, "plain", death, 3},
		{forgetfulLedger, "duplicate-across-partitions", death, 4},
		{trustsAFrozenSender, "reconcile-yes", freeze, 4},
		{noFencing, "duplicate-in-a-task", freeze, 4},
		{lossySnapshot, "plain", death, 5},
		{noFencing, "plain", freeze, 6},
		{noTimers, "expiry", death, 7},
		{takesTheModelsWord, "denial", death, 8},
		{noFencing, "plain", freeze, 9},
		{nilTask, "plain", death, 10},
	} {
		t.Run(fmt.Sprint(c.invariant, " ", c.sabotage), func(t *testing.T) {
			t.Parallel()
			s := load(t, c.scenario)
			for seed := uint64(1); seed <= 20; seed++ {
				for w := range sweep(s, plan{seed: seed, sabotage: c.sabotage}, c.mishap) {
					if slices.ContainsFunc(w.violations(), func(v string) bool { return strings.HasPrefix(v, fmt.Sprint(c.invariant, ": ")) }) {
						return
					}
				}
			}
			t.Errorf("the check that %s noticed nothing", invariants[c.invariant-1].name)
		})
	}
}
