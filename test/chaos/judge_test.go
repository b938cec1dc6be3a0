package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// expected lists the reasons to stop that the load and the faults can give.
var expected = []string{event.CodeAnswered, event.CodeCancelled, event.CodeUnknownEffect, event.CodeRepeatedFailure}

// judge checks every invariant, and prints the count of each kind of breach.
func (w *world) judge(errands []*errand) {
	t := w.t
	logged, trail := w.settledRecords()
	payments := w.shop.Payments()
	for _, check := range []struct {
		name     string
		breaches []string
	}{
		{"repeated effects", repeated(payments)},
		{"effects without an allow", unallowed(payments, trail)},
		{"effects that no task reports", unreported(payments, errands)},
		{"lost or stuck tasks", lost(errands, trail)},
		{"false completed", falselyCompleted(errands, payments)},
		{"events not in ClickHouse exactly once", miscounted(logged, trail)},
		{"gaps in the packs", w.gaps(trail)},
	} {
		t.Logf("%d %s", len(check.breaches), check.name)
		for _, breach := range check.breaches[:min(len(check.breaches), 5)] {
			t.Errorf("%s: %s", check.name, breach)
		}
	}

	ends := map[string]int{}
	for _, e := range errands {
		if e.end != nil && e.end.Report != nil {
			ends[string(e.end.Status)+"/"+e.end.Report.StopReason]++
			if !slices.Contains(expected, e.end.Report.StopReason) {
				t.Errorf("%s stopped for no good reason: %s", e.ID, e.end.Report.Message)
			}
		}
	}
	t.Logf("%d tasks, %d payments, %d events", len(errands), len(payments), len(trail))
	t.Logf("%d tasks escalated for an effect that could not be proved", ends["escalated/"+event.CodeUnknownEffect])
	for _, counts := range []map[string]int{ends, w.inflicted} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			t.Logf("%6d %s", counts[name], name)
		}
	}
	// A system that gave up on everything would break no invariant.
	if completed := ends["completed/"+event.CodeAnswered]; completed < len(errands)/2 {
		t.Errorf("only %d of %d tasks completed", completed, len(errands))
	}
}

// settledRecords reads the log and ClickHouse at a moment when nothing is being appended.
func (w *world) settledRecords() (logged map[uint64][]string, trail []row) {
	log := w.openLog()
	reintest.Eventually(w.t, "the log is quiet and ClickHouse has caught up", func() bool {
		last := log.last()
		if w.Admin().SyncAudit(context.Background()) != nil || log.last() != last {
			return false
		}
		trail = w.trail()
		if log.last() != last {
			return false
		}
		logged = log.events(last)
		return true
	})
	return logged, trail
}

func repeated(payments []reintest.Payment) (breaches []string) {
	paid := map[string]bool{}
	for _, p := range payments {
		if paid[p.Order] {
			breaches = append(breaches, fmt.Sprintf("%+v", p))
		}
		paid[p.Order] = true
	}
	return breaches
}

// unallowed wants an allow of its own for each payment, for exactly its arguments, that the policy could give.
func unallowed(payments []reintest.Payment, trail []row) (breaches []string) {
	allows, approved := map[reintest.Payment]int{}, map[string]string{}
	for _, r := range trail {
		var data struct {
			Decision string           `json:"decision"`
			By       string           `json:"by"`
			Args     reintest.Payment `json:"args"`
			Key      string           `json:"idempotency_key"`
		}
		if json.Unmarshal([]byte(r.Data), &data) != nil || r.Source != event.Gatekeeper.Source() {
			continue
		}
		switch p := data.Args; {
		case r.Type == string(event.ApprovalGiven) && data.Decision == event.Approve:
			approved[r.Action] = data.By
		case r.Type != string(event.ActionDecided) || data.Decision != string(event.Allow) || p.Amount > reintest.OrderTotal:
		case p.Amount < 500 || p.Amount <= 5000 && approved[r.Action] == p.User || p.Amount > 5000 && approved[r.Action] == "approver":
			p.Key = data.Key
			allows[p]++
		}
	}
	for _, p := range payments {
		if allows[p]--; allows[p] < 0 {
			breaches = append(breaches, fmt.Sprintf("%+v", p))
		}
	}
	return breaches
}

// unreported wants each payment to be in some task's report, as done or as unknown.
func unreported(payments []reintest.Payment, errands []*errand) (breaches []string) {
	reported := map[reintest.Payment]bool{}
	for _, e := range errands {
		if e.end != nil && e.end.Report != nil && (len(e.end.Report.Done) > 0 || e.end.Report.StopReason == event.CodeUnknownEffect) {
			reported[e.Payment] = true
		}
	}
	for _, p := range payments {
		if p.Key = ""; !reported[p] {
			breaches = append(breaches, fmt.Sprintf("%+v", p))
		}
	}
	return breaches
}

// lost wants each task to be admitted once, and to have the end in the trail that its customer was told.
func lost(errands []*errand, trail []row) (breaches []string) {
	admissions, ends, last := map[string]int{}, map[string][]string{}, map[string]row{}
	for _, r := range trail {
		switch last[r.Task] = r; event.Type(r.Type) {
		case event.TaskAdmitted:
			admissions[r.Task]++
		case event.TaskFinished:
			ends[r.Task] = append(ends[r.Task], r.Status)
		default:
		}
	}
	for _, e := range errands {
		if e.trouble != nil || admissions[e.ID] != 1 || !slices.Contains(ends[e.ID], string(e.end.Status)) {
			breaches = append(breaches, fmt.Sprintf("%s (%v): admitted %d times, ended as %v, and last %+v", e.ID, e.trouble, admissions[e.ID], ends[e.ID], last[e.ID]))
		}
	}
	return breaches
}

func falselyCompleted(errands []*errand, payments []reintest.Payment) (breaches []string) {
	paid := map[reintest.Payment]bool{}
	for _, p := range payments {
		p.Key = ""
		paid[p] = true
	}
	for _, e := range errands {
		if e.end != nil && e.end.Status == event.Completed && !paid[e.Payment] {
			breaches = append(breaches, fmt.Sprintf("%s: %+v was not paid", e.ID, e.Payment))
		}
	}
	return breaches
}

// miscounted compares each pack in the log with its rows. For packs that were trimmed, gaps does.
func miscounted(logged map[uint64][]string, trail []row) (breaches []string) {
	stored, seen := map[uint64][]string{}, map[string]bool{}
	for _, r := range trail {
		if seen[r.ID] {
			breaches = append(breaches, "the event "+r.ID+" is there twice")
		}
		stored[r.Seq], seen[r.ID] = append(stored[r.Seq], r.ID), true
	}
	for seq, ids := range logged {
		if !slices.Equal(ids, stored[seq]) {
			breaches = append(breaches, fmt.Sprintf("at %d the log has %v, and ClickHouse %v", seq, ids, stored[seq]))
		}
	}
	return breaches
}

// gaps wants each subject's packs numbered from 1 with none missing, and as many rows as they have events.
func (w *world) gaps(trail []row) (breaches []string) {
	rows := len(trail)
	subjects := reintest.Query(w.t, w.ClickHouse.ReaderDSN(), `SELECT partition, service, toFloat64(sum(events)) AS events,
		if(min(number) = 1 AND max(number) = count() AND uniqExact(number) = count(), 'whole', 'broken') AS chain
		FROM rein.packs FINAL WHERE seq <= `+fmt.Sprint(trail[rows-1].Seq)+` GROUP BY partition, service`)
	for _, s := range subjects {
		if rows -= int(s["events"].(float64)); s["chain"] != "whole" {
			breaches = append(breaches, fmt.Sprint(s))
		}
	}
	if want := w.Partitions * len(event.Writers); rows != 0 || len(subjects) != want {
		breaches = append(breaches, fmt.Sprintf("%d of %d subjects have packs, and there are %d more rows than they have events", len(subjects), want, rows))
	}
	return breaches
}
