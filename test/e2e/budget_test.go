package e2e

import (
	"fmt"
	"math"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// plain is a read and a write with no policy of their own.
const plain = `
tools:
  allow: [look, pay]
  define:
    look: {read_only: true, input: &any {type: object, additionalProperties: true}, http: {method: GET, url: "$SHOP/look"}}
    pay: {risk: low, input: *any, http: {method: POST, url: "$SHOP/pay"}}
`

func TestEachBudgetStopsATaskAndALargerOneResumesIt(t *testing.T) {
	for _, c := range []struct {
		limit, value string
		calls        int
		larger       api.Resume
	}{
		{"max_turns", "3", 3, api.Resume{MaxTurns: 20}},
		{"max_tool_calls", "2", 2, api.Resume{MaxToolCalls: 20}},
		{"max_task_tokens", "300", 2, api.Resume{MaxTaskTokens: 10_000}},
		{"max_cost_usd", "0.003", 2, api.Resume{MaxCostUSD: 1}},
	} {
		t.Run(c.limit, func(t *testing.T) {
			s := stage(t, fmt.Sprintf("%sturn_policy: {%s: %s}", plain, c.limit, c.value))
			r := s.run(numbered("look", 6)...).is(event.Escalated, c.limit)
			s.shop.had("look", c.calls)
			equal(t, "turns", r.Usage.Turns, 3)
			contains(t, "needs", r.Report.Needs[0], "rein resume "+r.ID+" --max-")

			bob := s.user("bob", api.RoleApprover)
			refused(t, "resuming one's own task", api.Forbidden, failure(s.alice.Steer(t.Context(), r.ID, "resume", c.larger)))
			// With no calls left, a model can still answer.
			if c.limit != event.CodeMaxToolCalls {
				refused(t, "resuming with nothing left to spend", api.Conflict, failure(bob.Steer(t.Context(), r.ID, "resume", api.Resume{})))
			}
			c.larger.Note = "Carry on to the end."
			r = r.steer(bob, "resume", c.larger).is(event.Completed)
			contains(t, "the prompt", r.prompt().text, c.larger.Note)
			equal(t, "turns", r.Usage.Turns, 7)
			equal(t, "cost in millionths", math.Round(r.Usage.CostUSD*1e6), 7*1200)
			refused(t, "resuming a completed task", api.Conflict, failure(bob.Steer(t.Context(), r.ID, "resume", c.larger)))
		})
	}
}

func TestMaxDurationCutsAReadShort(t *testing.T) {
	s := stage(t, plain+"turn_policy: {max_duration: 500ms}")
	s.shop.on("look", hang)
	r := s.run(numbered("look", 2)...).is(event.Escalated, event.CodeMaxDuration)
	s.shop.on("look", fine)
	refused(t, "resuming with no time left", api.Conflict, failure(s.sys.Admin().Steer(t.Context(), r.ID, "resume", api.Resume{})))
	r.steer(s.sys.Admin(), "resume", api.Resume{MaxDurationMS: 600_000}).is(event.Completed)
}

func TestMaxRetriesBoundsOneAction(t *testing.T) {
	s := stage(t, plain+"turn_policy: {max_retries: 1}")
	s.shop.on("look", answer(503, ""))
	r := s.run(call("look", `{}`)).is(event.Incomplete)
	equal(t, "retryable", r.told(event.Failed)[0].Retryable, true)
	s.shop.had("look", 2)
}

func TestMaxSameFailureStopsALoop(t *testing.T) {
	s := stage(t, plain+"turn_policy: {max_same_failure: 2}")
	s.shop.on("pay", answer(422, ""))
	s.run(numbered("pay", 5)...).is(event.Escalated, event.CodeMaxSameFailure)
	s.shop.had("pay", 2)

	// The failed siblings of one turn count once.
	s.run(together(numbered("pay", 3)...)).is(event.Incomplete).told(event.Failed, event.Failed, event.Failed)
}

func TestMaxParallelToolsBoundsCallsInFlight(t *testing.T) {
	s, g := stage(t, plain+"turn_policy: {max_parallel_tools: 2}"), make(gate)
	s.shop.on("look", g.answer)
	id := s.alice.Begin(s.ask(together(numbered("look", 5)...)))
	s.shop.await("look", 2)
	equal(t, "allows while two are in flight", len(payloads[*event.Decided](s.audit.Trail(id))), 2)
	close(g)
	s.rest(s.alice, id).is(event.Completed).told(event.OK, event.OK, event.OK, event.OK, event.OK)
}

func TestSiblingsCannotOverspendTogether(t *testing.T) {
	s := stage(t, plain+"turn_policy: {max_tool_calls: 3, max_parallel_tools: 8}")
	r := s.run(together(numbered("pay", 8)...)).is(event.Escalated, event.CodeMaxToolCalls)
	s.shop.had("pay", 3)
	equal(t, "done", len(r.Report.Done), 3)
	equal(t, "not done", len(r.Report.NotDone), 5)
}

const quotas = `
tools:
  allow: [look, pay]
  define:
    look: {read_only: true, rate_limit: 2/h, input: {properties: {n: {type: integer}}}, http: {method: GET, url: "$SHOP/look"}}
    pay: {risk: low, input: {properties: {amount: {type: number}}}, http: {method: POST, url: "$SHOP/pay"}}
limits:
  - {id: paid-a-task, per: task, tools: [pay], sum: args.amount, max: 100}
  - {id: paid-a-day, per: user, tools: [pay], sum: args.amount, max: 150, every: 1d}
`

func TestRatesHoldPerTaskUserAndTenant(t *testing.T) {
	s := stage(t, quotas)
	bob, stranger := s.user("bob"), s.sys.Client(s.tenant+"-other", "alice")
	sixty := call("pay", `{"amount":60}`)
	r := s.run(together(sixty, call("pay", `{"amount":61}`))).is(event.Incomplete).denied(event.CodeRateLimit)
	contains(t, "the reason", r.told(event.OK, event.Denied)[1].Reason, "paid-a-task")
	s.run(sixty).is(event.Completed)
	contains(t, "the reason", s.run(sixty).told(event.Denied)[0].Reason, "paid-a-day")
	s.runAs(bob, s.ask(sixty)).is(event.Completed)
	s.shop.had("pay", 3)

	s.run(numbered("look", 2)...).told(event.OK, event.OK)
	equal(t, "retryable", s.runAs(bob, s.ask(call("look", `{}`))).told(event.Denied)[0].Retryable, true)
	s.runAs(stranger, s.ask(call("look", `{}`))).told(event.OK)
}

func TestARateOfTasksRefusesNewOnesOnly(t *testing.T) {
	s := stage(t, "\nlimits: [{id: tasks, per: user, max: 1, every: 1h}]")
	first := s.ask()
	s.runAs(s.alice, first).is(event.Completed)
	got := s.http(s.alice.Token, "POST", "/v1/tasks", encode(t, s.ask()))
	equal(t, "status", got.status, 429)
	equal(t, "Retry-After is set", got.header.Get("Retry-After") != "", true)
	s.runAs(s.alice, first).is(event.Completed)
}

func TestASpendingCapStopsOneTaskAndRejectsTheNext(t *testing.T) {
	s := stage(t, plain+"limits: [{id: spend, per: user, max_cost_usd: 0.003}]")
	s.run(numbered("look", 6)...).is(event.Escalated, event.CodeSpendingCap)
	equal(t, "turns", s.run().is(event.Rejected, event.CodeSpendingCap).Usage.Turns, 0)
	s.runAs(s.user("bob"), s.ask()).is(event.Completed)
}

func TestConcurrencyHoldsAcrossTasks(t *testing.T) {
	s, g := stage(t, plain+"limits: [{id: in-flight, per: tenant, concurrent: 2}]"), make(gate)
	s.shop.on("look", g.answer)
	var ids []string
	for range 5 {
		id := s.alice.Begin(s.ask(call("look", `{}`)))
		reintest.Eventually(t, "the call is allowed", func() bool { return len(payloads[*event.Decided](s.audit.Trail(id))) > 0 })
		ids = append(ids, id)
	}
	s.runAs(s.sys.Client(s.tenant+"-other", "alice"), s.ask(call("pay", `{}`))).is(event.Completed)
	for n := 2; n <= 5; n++ {
		equal(t, "calls sent", len(s.shop.await("look", n)), n)
		g <- struct{}{}
	}
	close(g)
	for _, id := range ids {
		s.rest(s.alice, id).is(event.Completed)
	}
}

func TestOneTenantsFloodDoesNotStarveAnother(t *testing.T) {
	const flood = 120
	s, g := stageAlone(t, reintest.Options{Args: []string{"--concurrency", "4"}}, plain), make(gate)
	s.shop.on("look", g.answer)
	var last string
	for range flood {
		last = s.alice.Begin(s.ask(call("look", `{}`)))
	}
	reintest.Eventually(t, "the flood waits for the executor", func() bool { return len(payloads[*event.Decided](s.audit.Trail(last))) > 0 })
	quiet := s.sys.Client("quiet", "bob")
	id := quiet.Begin(s.ask(call("pay", `{}`)))
	reintest.Eventually(t, "the other tenant's call is allowed", func() bool { return len(payloads[*event.Decided](quiet.Trail(id))) > 0 })
	for range 8 {
		g <- struct{}{}
	}
	// Most of the flood is still held at the gate.
	s.rest(quiet, id).is(event.Completed)
	close(g)
	s.rest(s.alice, last).is(event.Completed)
}
