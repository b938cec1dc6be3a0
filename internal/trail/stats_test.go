package trail

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// shop writes six tasks, with a millisecond between events. Of the five that end, task_1 alone needs nobody.
func shop(t testing.TB) *journal {
	j, number := newJournal(t), 0
	turn := func(tool, args string) *event.Proposed {
		number++
		return &event.Proposed{Origin: event.FromModel, Tool: tool, Args: event.JSON(args), Final: tool == event.AnswerTool, Turn: &event.Turn{
			Number: number, Provider: "openai", Asked: "gpt", Model: "gpt-0301", Params: event.JSON(`{"temperature":0.2}`), Text: "private words",
			Usage: event.Usage{InputTokens: 100, OutputTokens: 10, CostUSD: 0.25}, DurationMS: 800,
		}}
	}
	var (
		read, write = &event.Decided{Decision: event.Allow, Read: true}, &event.Decided{Decision: event.Allow, Effect: "refund:private"}
		done        = &event.Executed{Status: event.OK, Result: event.JSON(`{"note":"private"}`), Attempts: 1, DurationMS: 0.5}
		pass        = &event.Verified{Status: event.OK, Verdict: event.Pass, Checks: 1}
		of          event.Scope
	)
	open := func(task, tenant, user, input string) {
		of, number = scope(task), 0
		of.Tenant, of.User = tenant, user
		j.add(of, "", &event.Admitted{Input: input})
	}
	act := func(name string, data ...event.Data) { j.add(of, of.Task+name, data...) }
	end := func(status event.Status, reason string) {
		spend := event.Spend{Turns: number, Usage: event.Usage{InputTokens: 100 * int64(number), CostUSD: 0.25 * float64(number)}}
		j.add(of, "", &event.Finished{Status: status, Answer: "private answer", Report: event.Report{StopReason: reason}, Usage: spend})
	}
	refund := func(amount int) *event.Proposed {
		return turn("submit_refund", fmt.Sprintf(`{"order_id":"private","amount":%d}`, amount))
	}

	open("task_1", "acme", "ann", "Where is my private ORDER?")
	act("a", turn("get_order", "{}"), read, done, pass)
	act("b", turn(event.AnswerTool, "{}"), read, pass)
	end(event.Completed, event.CodeAnswered)

	open("task_2", "acme", "ann", "Refund my private order")
	act("a", refund(6000), &event.Decided{Decision: event.NeedsApproval, Rule: "large", Source: "h.yaml:9"})
	j.add(of, "", &event.Waiting{})
	act("a", &event.Approval{Decision: event.Approve, By: "bob"}, write, large(), pass)
	end(event.Completed, event.CodeAnswered)

	open("task_3", "acme", "cat", "Вернуть деньги")
	act("a", refund(9000), &event.Decided{Decision: event.Deny, Rule: "within-total"})
	act("b", refund(10), write, &event.Executed{Status: event.Unknown, Code: event.CodeOutcomeLost, InDoubt: true, Attempts: 1, DurationMS: 1},
		&event.Verified{Status: event.Unknown, Verdict: event.Unchecked})
	end(event.Escalated, event.CodeUnknownEffect)

	open("task_4", "acme", "cat", "Refund again")
	act("a", refund(20), write, &event.Executed{Status: event.Unknown, InDoubt: true, Attempts: 1, DurationMS: 1}, &event.Verified{Status: event.Unknown, Verdict: event.Unchecked})
	end(event.Escalated, event.CodeUnknownEffect)
	act("a", &event.Resolved{Happened: true, By: "bob"}, &event.Executed{Status: event.OK, Code: event.CodeResolved}, pass)
	end(event.Completed, event.CodeAnswered)

	open("task_5", "acme", "cat", "Hello")
	j.add(of, "", &event.ModelFailure{Turn: 1, Class: "unavailable", Reason: "503", Provider: "openai", Asked: "gpt", DurationMS: 50})
	end(event.Escalated, event.CodeModelFailed)

	open("task_6", "other", "ann", "An order, still open")
	return j
}

var march = api.Span{From: time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC), To: time.Date(2026, 3, 1, 13, 0, 0, 0, time.UTC)}

func same(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

func TestStatsCountEachThingOnceHoweverItWasDelivered(t *testing.T) {
	j := shop(t)
	for name, deliver := range map[string]func(s *Store){
		"at once": func(s *Store) { must(t, s.Insert(t.Context(), "log", j.commits)) },
		"by auditors that keep restarting": func(*Store) {
			for batch := range slices.Chunk(j.commits, 4) {
				must(t, open(t).Insert(t.Context(), "log", batch))
			}
		},
		"by two auditors in turn": func(s *Store) {
			auditors := []*Store{s, open(t)}
			for i, batch := range slices.Collect(slices.Chunk(j.commits, 6)) {
				auditors[i%2].writer(stream{"log", 0}).at = time.Time{}
				must(t, auditors[i%2].Insert(t.Context(), "log", batch))
			}
		},
		"twice": func(s *Store) {
			for range 2 {
				must(t, s.conn.Exec(t.Context(), "TRUNCATE TABLE rein.packs"))
				must(t, s.Insert(t.Context(), "log", j.commits[:20]))
				must(t, s.Insert(t.Context(), "log", j.commits[20:]))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := j.store()
			deliver(s)
			stats, err := s.Stats(t.Context(), march)
			must(t, err)
			same(t, "headline", []any{*stats.Headline.Share, stats.Headline.Unaided, stats.Headline.Ended, *stats.Totals.SuccessRate}, "[0.2 1 5 0.6]")
			same(t, "totals", stats.Totals.Counts, "{6 5 3 1 2 6 1 1 1 600 1.5}")
			same(t, "series", []any{len(stats.Series), stats.Series[60].Counts == stats.Totals.Counts, stats.Series[59].Tasks}, "[120 true 0]")
			var steps []any
			for _, step := range stats.Steps {
				steps = append(steps, step.Step, step.Count, step.TotalMS, step.CostUSD)
			}
			same(t, "steps", steps, "[model 7 4850 1.5 decide 6 7 0 wait 1 2 0 tool 4 2.5 0 verify 5 5 0]")
			same(t, "overhead", []any{stats.Overhead.Count, stats.Overhead.TotalMS}, "[4 8.5]")
			same(t, "failures", stats.Failures, "[{task escalated model_failed  1} {task escalated unknown_effect  1} {action unknown outcome_lost submit_refund 1} {model failed unavailable  1}]")
			same(t, "denials", stats.Denials, "[{within-total refunds submit_refund 1}]")
			same(t, "tools", stats.Tools, "[{submit_refund 4 1 1 1 1} {get_order 1 0 0 0.5 0.5}]")
			same(t, "models", stats.Models, "[{openai gpt-0301 6 0 {600 0 60 1.5 false} 800 800} {openai gpt 1 1 {0 0 0 0 false} 50 50}]")
			same(t, "agents", stats.Agents, "[{refunds 6 5 3 1 1.5}]")
		})
	}
}

func TestStatsAndSearchKeepToTheirSpan(t *testing.T) {
	j := shop(t)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	span := func(tenant, user, agent string) api.Span {
		return api.Span{Tenant: tenant, User: user, Agent: agent, From: march.From, To: march.To}
	}
	search := func(q api.Search) (hits []api.Hit, ids string) {
		hits, err := s.Search(t.Context(), q)
		must(t, err)
		for _, hit := range hits {
			ids += strings.TrimPrefix(hit.ID, "task_")
		}
		return hits, ids
	}
	for of, want := range map[api.Span]string{
		span("acme", "", ""): "54321", span("acme", "ann", "refunds"): "21", span("", "ann", ""): "621",
		span(hostile, hostile, hostile): "", {From: march.To, To: march.To.Add(time.Hour)}: "",
	} {
		_, ids := search(api.Search{Span: of, Limit: 10})
		same(t, fmt.Sprint(of), ids, want)
		stats, err := s.Stats(t.Context(), of)
		must(t, err)
		same(t, fmt.Sprint(of), []any{stats.Totals.Tasks, stats.Totals.Actions == 0, stats.Headline.Share == nil}, fmt.Sprint([]any{len(want), want == "", want == ""}))
	}
	for text, want := range map[string]string{"order": "621", "ORDER  where": "1", "вернуть": "3", "task_4": "4", "cat": "543", "%": "", hostile: ""} {
		_, ids := search(api.Search{Span: march, Text: text, Limit: 10})
		same(t, text, ids, want)
	}
	// A task is found by its last status alone.
	hits, ids := search(api.Search{Span: march, Status: event.Escalated, Limit: 1})
	_, rest := search(api.Search{Span: march, Status: event.Escalated, Limit: 5, After: &hits[0]})
	same(t, "pages", ids+" "+rest, "5 3")
}
