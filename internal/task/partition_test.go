package task

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
)

var (
	noon   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	limits = event.Limits{MaxTurns: 20, MaxToolCalls: 20, MaxDurationMS: 60_000, MaxTaskTokens: 1000, MaxCostUSD: 1, MaxRetries: 1, MaxSameFailure: 3}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

// anyEvent draws an event of any kind. Most of the time it is the kind that an open action waits for,
// since chance alone would seldom get an action to its end.
func anyEvent(t *rapid.T, p *Partition, shelf map[event.Key]*event.Restored, now time.Time) *event.Event {
	scope := event.Scope{Task: pick(t, "a", "b"), Tenant: "acme", User: "ann", Conversation: pick(t, "", "chat")}
	live, action := cmp.Or(p.Tasks[scope.Key()], &Task{}), pick(t, "x", "y", "z", "")
	outcome := pick(t, event.OK, event.Failed, event.Unknown, event.Duplicate, event.Denied, "odd")
	kinds := map[Phase]event.Data{
		Proposed: &event.Decided{Decision: pick(t, event.Allow, event.Allow, event.Deny, event.NeedsApproval, "odd"), Approval: pick(t, "", "apr"), Read: pick(t, false, true)},
		Held:     &event.Approval{ID: pick(t, "", "apr"), Args: pick(t, nil, event.JSON(`{"n":2}`))},
		Allowed:  &event.Started{},
		Started:  &event.Executed{Status: outcome, InDoubt: pick(t, false, true), Result: pick(t, nil, event.JSON(`null`), event.JSON(`1.50`))},
		Executed: &event.Verified{Status: outcome, Verdict: pick(t, event.Pass, event.Fail)},
		InDoubt:  &event.Resolved{},
	}
	kinds[Resolved] = kinds[Started]
	turn := &event.Proposed{Origin: event.FromModel, Tool: "pay", Final: pick(t, false, true), Turn: &event.Turn{Number: live.Spend.Turns + 1}}
	data := pick[event.Data](t,
		kinds[Proposed], kinds[Held], kinds[Allowed], kinds[Started], kinds[Executed], kinds[InDoubt], turn,
		&event.Proposed{Origin: pick(t, event.FromModel, event.FromHarness, "odd"), Parent: pick(t, "x", "y"), Final: pick(t, false, true)},
		&event.Waiting{}, &event.Stop{Status: pick(t, event.Statuses...)}, &event.Finished{Status: pick(t, event.Statuses...)},
		&event.Resumed{Limits: limits}, &event.ModelFailure{Turn: live.Spend.Turns + 1}, &event.Admitted{Limits: limits},
		&event.Checkpoint{Key: scope.Key(), Events: live.Events}, cmp.Or(shelf[scope.Key()], &event.Restored{State: event.JSON(`7`)}),
	)
	switch {
	case pick(t, false, true):
	case live.Task == "":
		data = &event.Admitted{Limits: limits}
	case len(live.Open) == 0:
		data = turn
	default:
		a := pick(t, live.Open...)
		action, data = a.ID, kinds[a.Phase]
	}
	if data.Type() == event.Checkpointed && live.Task != "" && !live.Parked {
		shelf[scope.Key()] = &event.Restored{Fold: FoldVersion, State: encode(t, live)}
	}
	return event.New(scope, action, now, data)
}

func encode(t rapid.TB, v any) event.JSON {
	encoded, err := event.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func dump(t rapid.TB, s Snapshot) string {
	s.Tasks = slices.Clone(s.Tasks)
	slices.SortStableFunc(s.Tasks, func(a, b *Task) int {
		return cmp.Compare(cmp.Or(a.Conversation, a.Task), cmp.Or(b.Conversation, b.Task))
	})
	return string(encode(t, s))
}

// A panic in the fold would bring down every reader of the partition, again at each restart.
func TestAnyOrderOfEventsFoldsAndSurvivesASnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, recovered, shelf := NewPartition(), NewPartition(), map[event.Key]*event.Restored{}
		for seq := range uint64(60) {
			before := whole.Snapshot()
			was := dump(t, before)
			if pick(t, false, false, false, true) {
				var stored Snapshot
				err := json.Unmarshal(encode(t, before), &stored)
				if err == nil {
					recovered, err = stored.Partition()
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			e := anyEvent(t, whole, shelf, noon.Add(time.Duration(seq)*time.Second))
			whole.Apply(e, seq, nil)
			recovered.Apply(e, seq, nil)

			if got, want := dump(t, recovered.Snapshot()), dump(t, whole.Snapshot()); got != want {
				t.Fatalf("from a snapshot %s\nfrom the start %s", got, want)
			}
			if is := dump(t, before); is != was {
				t.Fatalf("the fold changed a snapshot from %s\nto %s", was, is)
			}
			running := 0
			for _, task := range whole.Tasks {
				if task.Status == event.Running {
					running++
				}
				if end := task.Ending(); task.Stop == nil && end.Status == event.Completed && (len(end.Report.NotDone) > 0 || task.Any(InDoubt)) {
					t.Fatalf("completed with work undone: %s", encode(t, task))
				}
			}
			if whole.Running("acme") != running || recovered.Running("acme") != running {
				t.Fatalf("%d tasks run, and the folds count %d and %d", running, whole.Running("acme"), recovered.Running("acme"))
			}
		}
	})
}

func TestAnotherFoldVersionIsRefused(t *testing.T) {
	if _, err := (Snapshot{Fold: FoldVersion + 1}).Partition(); err == nil {
		t.Error("the snapshot was read")
	}
	if _, err := Restore(&event.Restored{Fold: FoldVersion + 1, State: event.JSON(`{}`)}); err == nil {
		t.Error("the checkpoint was read")
	}
}
