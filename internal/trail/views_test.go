package trail

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestActionsView(t *testing.T) {
	var (
		refund  = &event.Proposed{Origin: event.FromModel, Tool: "refund", Args: event.JSON(`{"amount":10.50}`)}
		allow   = &event.Decided{Decision: event.Allow, Effect: "refund:1", IdempotencyKey: "k1"}
		confirm = &event.Decided{Decision: event.NeedsConfirmation, Rule: event.CodeConfirmation, Reason: "ask"}
		hold    = &event.Decided{Decision: event.NeedsApproval, Rule: "big", Reason: "large", Source: "h.yaml:9", Args: event.JSON(`{"amount":10.50,"user":"ann"}`)}
		yes     = &event.Approval{Decision: event.Approve, By: "bob"}
		done    = &event.Executed{Status: event.OK, Result: event.JSON(`{"id":7}`), Attempts: 2, DurationMS: 1.5}
		pass    = &event.Verified{Status: event.OK, Verdict: event.Pass}
		lost    = &event.Executed{Status: event.Unknown, Code: event.CodeOutcomeLost, Attempts: 1}
	)
	deny := func(rule string) *event.Decided {
		return &event.Decided{Decision: event.Deny, Rule: rule, Reason: "no"}
	}
	const held = "decision, rule, reason, approval_status, approver, status"
	cases := []struct {
		name          string
		events        []event.Data
		columns, want string
	}{
		{"plain", []event.Data{refund, allow, &event.Started{}, done, pass},
			"time, tenant, user, task_id, conversation_id, agent, agent_version, origin, tool, args, effect, idempotency_key, result, verdict, attempts, duration_ms, elapsed_ms, " + held,
			`2026-03-01 12:00:00 +0000 UTC|acme|ann|t1|conv_t1|refunds|9f2c41d07be3|model|refund|{"amount":10.50}|refund:1|k1|{"id":7}|pass|2|1.5|4|allow|||||ok`},
		{"proposed", []event.Data{refund}, held, "|||||"},
		{"executed", []event.Data{refund, allow, done}, "status, verdict", "ok|"},
		{"denied", []event.Data{refund, deny("cap")}, held, "deny|cap|no|||denied"},
		{"pending", []event.Data{refund, hold}, held + ", source, args", `needs_approval|big|large|pending|||h.yaml:9|{"amount":10.50,"user":"ann"}`},
		{"confirmed, then held", []event.Data{refund, confirm, yes, hold}, held, "needs_approval|big|large|pending||"},
		{"approved", []event.Data{refund, confirm, &event.Approval{Decision: event.Approve, By: "ann"}, hold, yes, allow, done, pass},
			held + ", idempotency_key, args", `needs_approval|big|large|approved|bob|ok|k1|{"amount":10.50}`},
		{"edited", []event.Data{refund, hold, yes, &event.Decided{Decision: event.Allow, Args: event.JSON(`{"amount":5}`)}}, "args", `{"amount":5}`},
		{"approved, then denied", []event.Data{refund, hold, yes, deny("cap")}, held, "needs_approval|cap|no|approved|bob|denied"},
		{"rejected", []event.Data{refund, confirm, &event.Approval{Decision: event.Reject, By: "ann"}, deny(event.CodeRejected)},
			held, "needs_confirmation|approval_rejected|no|rejected|ann|denied"},
		{"expired", []event.Data{refund, hold, deny(event.CodeExpired)}, held, "needs_approval|approval_expired|no|expired||denied"},
		{"cancelled while held", []event.Data{refund, hold, deny(event.CodeCancelled)}, held, "needs_approval|cancelled|no|||denied"},
		{"withheld", []event.Data{refund, allow, done, &event.Verified{Status: event.Failed, Verdict: event.Fail, Reason: "not yours"}},
			"status, verdict, verdict_reason", "failed|fail|not yours"},
		{"unknown", []event.Data{refund, allow, lost, &event.Verified{Status: event.Unknown, Verdict: event.Unchecked}},
			"status, code, verdict", "unknown|outcome_lost|unchecked"},
		{"resolved", []event.Data{refund, allow, lost, &event.Verified{Status: event.Unknown, Verdict: event.Unchecked},
			&event.Resolved{Happened: true}, &event.Executed{Status: event.OK, Code: event.CodeResolved}, pass},
			"status, code, verdict, attempts", "ok|resolved|pass|1"},
		{"answer", []event.Data{&event.Proposed{Origin: event.FromModel, Tool: event.AnswerTool, Final: true}, &event.Decided{Decision: event.Allow}, pass},
			"tool, args, status, attempts", "answer||ok|0"},
		{"fact", []event.Data{&event.Proposed{Origin: event.FromHarness, Tool: "get", Parent: "plain", Purpose: event.ForFact}},
			"origin, purpose, parent", "harness|fact|plain"},
		{"stored", []event.Data{refund, allow, &event.Executed{Status: event.OK, Stored: &event.Stored{SHA256: "abc"}}}, "result, result_sha256", "|abc"},
		{"wild numbers", []event.Data{refund, allow, &event.Executed{Status: event.Failed, Reason: `"result":1`, Attempts: 3,
			Result: event.JSON(`[1e999,123456789012345678901234567890,{"attempts":9}]`)}},
			"result, attempts, error", `[1e999,123456789012345678901234567890,{"attempts":9}]|3|"result":1`},
		{"forged allow", []event.Data{refund}, "decision", ""},
	}
	s, j := fresh(t), newJournal(t)
	for _, c := range cases {
		j.add(scope("t1"), c.name, c.events...)
	}
	j.commit(event.Planner, event.New(scope("t1"), "forged allow", j.now, allow))
	must(t, s.Insert(t.Context(), "log", j.commits))
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expectRow(t, fmt.Sprintf("SELECT %s FROM actions WHERE action_id = '%s'", c.columns, c.name), c.want)
		})
	}
	expectRow(t, "SELECT count() FROM (SELECT * FROM actions) WHERE NOT ignore(*)", fmt.Sprint(len(cases)))
}

func TestTasksView(t *testing.T) {
	var (
		admitted  = &event.Admitted{Input: "refund it"}
		waiting   = &event.Waiting{Approvals: []string{"ap1"}}
		resumed   = &event.Resumed{By: "bob"}
		escalated = &event.Finished{Status: event.Escalated, Report: event.Report{StopReason: event.CodeMaxTurns}, Usage: event.Spend{Turns: 2}}
		completed = &event.Finished{Status: event.Completed, Answer: "done", Report: event.Report{StopReason: event.CodeAnswered},
			Usage: event.Spend{Turns: 3, Usage: event.Usage{InputTokens: 10, CostUSD: 0.25}}}
	)
	cases := []struct {
		name   string
		events []event.Data
		want   string
	}{
		{"running", []event.Data{admitted}, "running|refund it|||0|0|<nil>"},
		{"waiting", []event.Data{admitted, waiting, &event.Restored{State: event.JSON("{}")}}, "waiting|refund it|||0|0|<nil>"},
		{"answered", []event.Data{admitted, waiting, &event.Approval{Decision: event.Approve}}, "running|refund it|||0|0|<nil>"},
		{"completed", []event.Data{admitted, completed}, "completed|refund it|done|answered|3|0.25|1"},
		{"escalated", []event.Data{admitted, escalated, &event.Ticket{}}, "escalated|refund it||max_turns|2|0|1"},
		{"resolved", []event.Data{admitted, escalated, &event.Resolved{By: "bob"}}, "running|refund it|||2|0|<nil>"},
		{"stopped too late", []event.Data{admitted, completed, &event.Stop{Status: event.Cancelled}}, "completed|refund it|done|answered|3|0.25|1"},
		{"resumed", []event.Data{admitted, escalated, resumed}, "running|refund it|||2|0|<nil>"},
		{"finished again", []event.Data{admitted, escalated, resumed, completed}, "completed|refund it|done|answered|3|0.25|3"},
		{"rejected", []event.Data{&event.Finished{Status: event.Rejected}}, "rejected||||0|0|0"},
	}
	s, j := fresh(t), newJournal(t)
	for _, c := range cases {
		j.add(scope(c.name), "", c.events...)
	}
	j.add(scope("refused"), "", &event.Refused{Code: "malformed"})
	j.add(event.Scope{}, "", &event.Checkpoint{Key: scope("completed").Key()})
	must(t, s.Insert(t.Context(), "log", j.commits))
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expectRow(t, "SELECT status, input, answer, stop_reason, turns, cost_usd, duration_ms FROM tasks WHERE task_id = '"+c.name+"'", c.want)
		})
	}
	expectRow(t, "SELECT count() FROM (SELECT * FROM tasks) WHERE NOT ignore(*)", fmt.Sprint(len(cases)))
}

func TestReadsOfOneTaskUseThePrimaryKey(t *testing.T) {
	s, j := fresh(t), newJournal(t)
	for _, task := range []string{"t1", "t2", "t3"} {
		from := len(j.commits)
		j.add(scope(task), "a", echo(1)...)
		must(t, s.Insert(t.Context(), "log", j.commits[from:]))
	}
	const filter = " WHERE tenant = 'acme' AND task_id = 't2'"
	events := regexp.MustCompile(`\{\w+:UInt\d+\}`).ReplaceAllString(selectEvent+pageOfTask, "1")
	events = strings.NewReplacer("{tenant:String}", "'acme'", "{task:String}", "'t2'", "{log:String}", "'log'").Replace(events)
	for _, sql := range []string{"SELECT * FROM actions" + filter, "SELECT * FROM tasks" + filter, events} {
		if plan := ask(t, "EXPLAIN indexes = 1 "+sql); !regexp.MustCompile(`PrimaryKey.*task_id.*Parts: 1/3`).MatchString(plan) {
			t.Errorf("%s reads other tasks:\n%s", sql, plan)
		}
	}
}

// expectRow compares a result of one row with its cells, joined by bars.
func expectRow(t *testing.T, sql, want string) {
	t.Helper()
	table, err := Query(t.Context(), server.ReaderDSN(), sql)
	must(t, err)
	if len(table.Rows) != 1 {
		t.Fatalf("%s gave %d rows", sql, len(table.Rows))
	}
	var cells []string
	for _, cell := range table.Rows[0] {
		cells = append(cells, fmt.Sprint(cell))
	}
	if got := strings.Join(cells, "|"); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}
