package trail

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// traces counts the rows of each table that hold a word.
func traces(word string) string {
	return strings.ReplaceAll(`SELECT (SELECT countIf(position(data, '@') > 0) FROM events), (SELECT count() FROM payloads),
(SELECT countIf(position(input, '@') > 0) FROM task_states)`, "@", word)
}

func TestErasureLeavesAnOutlineThatVerifies(t *testing.T) {
	j := shop(t)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	const outcomes = "SELECT task_id, tool, decision, rule, approver, status, duration_ms FROM actions ORDER BY time"
	const spend = "SELECT task_id, status, cost_usd, (SELECT sum(input_tokens) FROM model_calls) FROM tasks ORDER BY started"
	before := ask(t, outcomes) + ask(t, spend)
	erase := func(user string) api.Erased {
		done, err := s.Erase(t.Context(), j.verifier, api.Erasure{Tenant: "acme", User: user, By: "dpo"})
		must(t, err)
		return done
	}
	first := erase("ann")
	same(t, "erased", []any{first.Events, first.Payloads, erase("ann").Events, erase(hostile).Events}, "[18 1 0 0]")
	expectRow(t, "SELECT countIf(position(data, 'private') > 0) FROM events WHERE user = 'ann'", "0")
	expectRow(t, traces("private"), "9|0|0")
	expectRow(t, "SELECT input, redacted FROM tasks WHERE task_id = 'task_6'", "An order, still open|")
	expectRow(t, "SELECT args, result, redacted FROM actions WHERE action_id = 'task_1a'", "||erased")
	same(t, "the views", ask(t, outcomes)+ask(t, spend), before)
	rows, err := s.Events(t.Context(), scope("task_2").Key(), Position{}, 100)
	must(t, err)
	same(t, "its events", []any{len(rows), rows[0].Event.Whole()}, "[9 false]")

	// The auditor's next key signs the next erasure, and a redelivery brings nothing back.
	s.Signer = keys.Certify(j.root, event.Auditor, 2)
	erase("cat")
	must(t, s.Insert(t.Context(), "log", j.commits))
	expectRow(t, traces("private"), "0|0|0")
	same(t, "erased events", whollyVerifies(t, j).Erased, fmt.Sprint(len(j.commits)-1))

	tamper(t, s, "ALTER TABLE rein.events UPDATE data = replaceAll(data, 'bob', 'eve') WHERE task_id = 'task_4'", "ALTER TABLE rein.removals DELETE WHERE id = '"+first.ID+"'")
	if p := j.verify(); !p.names("does not vouch") || !p.names("record of that erasure") {
		t.Errorf("got %v", p.Faults)
	}
}

func TestNeitherErasureNorRetentionCoversForTampering(t *testing.T) {
	j := shop(t)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	tamper(t, s, "ALTER TABLE rein.events UPDATE data = replaceAll(data, 'bob', 'eve') WHERE task_id = 'task_2'")
	_, err := s.Erase(t.Context(), j.verifier, api.Erasure{Tenant: "acme", User: "ann"})
	must(t, err)
	if err := s.Expire(t.Context(), j.verifier, j.now); err == nil || !strings.Contains(err.Error(), "does not verify") {
		t.Errorf("retention gave %v", err)
	}
	p := j.verify()
	same(t, "the proof", []any{p.FaultCount, p.Events, p.names("of task task_2")}, fmt.Sprint([]any{1, len(j.commits), true}))
}

func TestRetentionDropsOnlyTheOldAndStillVerifies(t *testing.T) {
	j := shop(t)
	old, cutoff := len(j.commits), j.now
	j.now = j.now.Add(time.Hour)
	j.add(scope("new"), "", &event.Admitted{})
	j.add(scope("new"), "a", echo(1)...)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	tamper(t, s, "CREATE TABLE rein.old AS rein.packs", "INSERT INTO rein.old SELECT * FROM rein.packs")
	const left = `SELECT (SELECT count() FROM events), (SELECT count() FROM packs), (SELECT count() FROM payloads),
(SELECT count() FROM steps), (SELECT count() FROM task_states), (SELECT count() FROM removals)`
	for range 2 {
		must(t, s.Expire(t.Context(), j.verifier, cutoff))
		expectRow(t, left, "5|5|0|1|1|1")
		same(t, "expired packs", whollyVerifies(t, j).ExpiredPacks, fmt.Sprint(old))
		// As if the auditor had died before its last deletion.
		tamper(t, s, fmt.Sprint("INSERT INTO rein.packs SELECT * FROM rein.old WHERE seq <= ", old))
		whollyVerifies(t, j)
	}
	must(t, s.Expire(t.Context(), j.verifier, j.now))
	expectRow(t, left, "0|0|0|0|0|2")
	whollyVerifies(t, j)

	j.add(scope("new"), "b", echo(2)...)
	must(t, s.Insert(t.Context(), "log", j.commits[len(j.commits)-4:]))
	whollyVerifies(t, j)
	tamper(t, s, "TRUNCATE TABLE rein.removals")
	if p := j.verify(); !p.names("removed pack") {
		t.Errorf("without the records: %v", p.Faults)
	}
}

func TestAuditLevelsKeepLessAndStillVerify(t *testing.T) {
	j, of := newJournal(t), scope("t1")
	j.add(of, "", &event.Admitted{})
	var steps []event.Step
	for _, tool := range []string{"full", "arguments", "metadata"} {
		args, result := event.Text("ask-"+tool), event.Text("got-"+tool)
		j.add(of, tool, &event.Proposed{Origin: event.FromModel, Tool: tool, Args: args, Turn: &event.Turn{Echo: event.Text("ask-metadata")}})
		j.add(of, "fact "+tool, &event.Proposed{Origin: event.FromHarness, Tool: "fact", Parent: tool, Args: args}, &event.Decided{Decision: event.Allow},
			&event.Executed{Status: event.OK, Result: result}, &event.Verified{Status: event.OK})
		j.add(of, tool, &event.Decided{Decision: event.NeedsApproval, Args: args, Preview: result}, &event.Approval{Decision: event.Approve, By: "bob", Args: args},
			&event.Decided{Decision: event.Allow, Args: args}, &event.Executed{Status: event.Failed, Result: result, Reason: string(result), Attempts: 1},
			&event.Verified{Status: event.Failed, Detail: string(result)})
		steps = append(steps, event.Step{Tool: tool, Args: args, Outcome: result})
	}
	j.add(of, "big", &event.Proposed{Origin: event.FromModel, Tool: "arguments"}, large())
	j.add(of, "", &event.Ticket{Steps: steps}, &event.Finished{Status: event.Escalated}, &event.Restored{State: event.Text("got-arguments")})
	sources := j.store().Sources
	sources.Levels = func(context.Context, string) (Levels, error) {
		return Levels{"arguments": event.AuditArguments, "metadata": event.AuditMetadata}, nil
	}
	for batch := range slices.Chunk(j.commits, 4) {
		restarted := open(t)
		restarted.Sources = sources
		must(t, restarted.Insert(t.Context(), "log", batch))
	}
	for _, word := range []string{"got-arguments", "ask-metadata", "got-metadata", "a large"} {
		expectRow(t, traces(word), "0|0|0")
	}
	for tool, want := range map[string]string{"full": `"ask-full"|"got-full"`, "arguments": `"ask-arguments"|`, "metadata": "|"} {
		expectRow(t, "SELECT args, result, approver, status FROM actions WHERE action_id = '"+tool+"'", want+"|bob|failed")
	}
	if p := whollyVerifies(t, j); p.CutByLevel == 0 {
		t.Error("the proof counts nothing as cut")
	}
}

// fill sets every text and every JSON value below v.
func fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[event.JSON]():
		v.SetBytes([]byte(`"private"`))
	case kind == reflect.String:
		v.SetString("private")
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("json"), ","); v.Field(i).CanSet() && !slices.Contains(plainWords, name) {
				fill(v.Field(i))
			}
		}
	}
}

func TestTheOutlineOfEveryTypeOfEventHasNoText(t *testing.T) {
	for _, data := range event.Payloads() {
		fill(reflect.ValueOf(data).Elem())
		outline(data, "secret")
		if raw, err := event.Marshal(data); err != nil || strings.Contains(string(raw), "private") {
			t.Errorf("%s: %s, %v", data.Type(), raw, err)
		}
	}
}
