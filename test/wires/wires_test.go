package wires

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestRepeatedFailureStopsATask(t *testing.T) {
	s := stage(t, "")
	s.status.Store(http.StatusNotFound)
	s.ends(s.begin("look look look look look"), event.Escalated, event.CodeMaxSameFailure)
	equal(t, "calls", s.sent("look"), 3)
}

// stray returns arguments for network_request that lead to a server of the test's which the agent is not allowed.
func (s *scene) stray() (direct, redirected string) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.Error("a host that is not allowed was reached") }))
	s.Cleanup(elsewhere.Close)
	return fmt.Sprintf(`{"url":%q}`, elsewhere.URL), fmt.Sprintf(`{"url":%q}`, s.server.URL+"/away?to="+elsewhere.URL)
}

func TestAHostThatWasNeverAllowedAlertsOnce(t *testing.T) {
	s := stage(t, "")
	direct, redirected := s.stray()
	for trips, args := range []string{direct, redirected} {
		for range 10 {
			equal(t, "the rule", s.actAs(s.alice, "network_request", args).Rule, event.CodeHostNotAllowed)
		}
		w := s.tripped(event.WireHost)
		contains(t, string(w.Evidence), "127.0.0.1", "tsk_")
		s.had(trips + 1)
		s.reset(w)
	}
	s.acts(1, "look", event.OK)
}

func TestABreakerOpensProbesAndCloses(t *testing.T) {
	s := stage(t, "trip_wires: {tool_breaker: {probe_every: 500ms}}")
	s.status.Store(http.StatusServiceUnavailable)
	s.acts(10, "look", event.Failed)
	s.status.Store(0)
	s.acts(9, "look", event.Failed)
	s.had(0)
	s.acts(1, "look", event.Failed)
	w := s.tripped(event.WireBreaker)
	contains(t, string(w.Evidence), `"calls":20`, `"faults":20`)
	equal(t, "a denial is retryable", *s.denied("look", event.CodeBreakerOpen).Retryable, true)
	s.acts(1, "pay", event.OK)
	equal(t, "another tenant's call", s.actAs(s.foreigner(), "look", "{}").Rule, event.CodeNoAnswer)

	s.denied("look", event.CodeNoAnswer) // a probe, which fails
	equal(t, "the trip after a failed probe", s.tripped(event.WireBreaker).ID, w.ID)
	s.status.Store(http.StatusOK)
	reintest.Eventually(t, "a probe has closed the breaker", func() bool { s.act("look"); return !s.tripsOf(s.bob)[0].Active && s.act("look").Status == event.OK })
	s.alerted(event.WireReset, w)
	s.status.Store(http.StatusServiceUnavailable)
	s.act("look")
	s.had(1)
}

func TestRefusalsOpenNoBreakerAndNorDoesOneThatIsOff(t *testing.T) {
	s := stage(t, "")
	for _, status := range []int32{http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests} {
		s.status.Store(status)
		s.acts(20, "look", event.Failed)
	}
	s.status.Store(http.StatusInternalServerError)
	s.acts(1, "look", event.Failed)
	s.had(0)
	s.publish("trip_wires: {tool_breaker: off}")
	s.acts(70, "look", event.Failed)
	s.had(0)
}

const surge = "trip_wires: {write_surge: {window: 3s, min_history: 1, min_writes: 12}}"

// trickle makes one write, and returns once a window has passed with no other.
func (s *scene) trickle() {
	s.acts(1, "pay", event.OK)
	since := time.Now()
	reintest.Eventually(s, "a window has passed", func() bool { return time.Since(since) > 3100*time.Millisecond })
}

func (s *scene) burst(writes int) {
	var wg sync.WaitGroup
	for range writes {
		wg.Go(func() { _, _ = s.alice.Act(s.Context(), api.Act{Agent: s.agent, Tool: "pay"}) }) // the backend counts them
	}
	wg.Wait()
}

func TestASurgeFreezesWritesAndNotReads(t *testing.T) {
	s := stage(t, surge)
	s.trickle()
	s.burst(30)
	w := s.tripped(event.WireWriteSurge)
	contains(t, string(w.Evidence), `"usual":1`)
	s.denied("pay", event.CodeFrozen)
	s.acts(1, "look", event.OK)
	s.reset(w)
	s.acts(2, "pay", event.OK)
	s.had(1)
}

func TestRelativeWiresWaitForHistory(t *testing.T) {
	s := stage(t, "trip_wires: {write_surge: on, task_cost: on, task_time: {at_least: 0s}, pass_rate: on}")
	for range 5 {
		s.completes()
	}
	dear := s.begin("$hang")
	s.burst(60)
	s.wrong.Store(true)
	s.acts(25, "look", event.Failed)
	s.had(0)
	s.release()
	s.ends(dear, event.Completed, event.CodeAnswered)
}

func (s *scene) learn(tasks int) {
	s.Helper()
	for range tasks {
		s.completes()
	}
	reintest.Must(s, s.admin.SyncAudit(s.Context()))
}

func TestATaskFarFromTheUsualIsStoppedOnce(t *testing.T) {
	for _, c := range []struct{ wire, settings, plan, reason, evidence string }{
		{event.WireTaskCost, "{}", "$look hang hang", event.CodePaused, `"average_usd":0.002`},
		{event.WireTaskTime, "{at_least: 1s}", "hang hang", event.CodeTimedOut, `"tasks_of_history":20`},
	} {
		t.Run(c.wire, func(t *testing.T) {
			s := stage(t, "trip_wires: {"+c.wire+": "+c.settings+"}")
			s.learn(20)
			id := s.begin(c.plan)
			s.ends(id, event.Escalated, c.reason)
			w := s.tripped(c.wire)
			equal(t, "the task", w.Task, id)
			contains(t, string(w.Evidence), c.evidence)
			reintest.Must(t, s.resume(id))
			equal(t, "whose resume reset it", s.tripsOf(s.bob)[0].Reset.By, "bob")
			s.had(1)
			s.release()
			equal(t, "the resumed task's answer", s.alice.Rest(id).Answer, "Done.")
		})
	}
}

func TestAFallInThePassRateRollsBack(t *testing.T) {
	s := stage(t, "")
	good := s.completes().AgentVersion
	s.acts(19, "look", event.OK)
	bad := s.publish("trip_wires: [pass_rate]")
	s.wrong.Store(true)
	s.acts(20, "look", event.Failed)
	w := s.tripped(event.WirePassRate)
	contains(t, string(w.Evidence), `"passed":0`, `"previous_passed":20`)
	s.wrong.Store(false)
	reintest.Eventually(t, "new tasks run on the version before", func() bool { return s.completes().AgentVersion == good })
	equal(t, "another tenant's version", s.foreigner().Run(api.Submission{Agent: s.agent, Input: "look"}).AgentVersion, bad)
	s.reset(w)
	equal(t, "the version after the reset", s.completes().AgentVersion, bad)
	s.wrong.Store(true)
	s.acts(1, "look", event.Failed)
	s.had(1)
}

const queries = `
trip_wires:
  queries:
    - {id: misspelt, then: freeze, sql: SELECT tenant FROM rein.nothing}
    - {id: writes, then: freeze, sql: "DROP TABLE rein.packs"}
    - {id: unbounded, then: freeze, sql: "SELECT {tenant:String} AS tenant, sum(number) FROM numbers(200000000) SETTINGS max_rows_to_read = 0, readonly = 0"}
    - {id: toolless, then: freeze_tool, sql: "SELECT {tenant:String} AS tenant"}
    - id: three-payments
      then: freeze_tool
      reason: Three payments are too many.
      sql: SELECT tenant, tool, count() AS calls FROM rein.closed_actions WHERE agent = {agent:String} AND tool = 'pay' AND status = 'ok' GROUP BY tenant, tool HAVING calls >= 3;
    - id: after-a-look
      then: pause
      sql: SELECT tenant, task_id FROM rein.closed_actions WHERE agent = {agent:String} AND time > {since:DateTime64(6, 'UTC')} AND tool = 'look'
`

func TestTheUsersQueriesTripAndBrokenOnesHarmNone(t *testing.T) {
	s := stage(t, queries)
	stranger := s.admin.Grant(event.NewID("other-"), "zed", api.RoleApprover)
	s.acts(3, "pay", event.OK)
	w := s.tripped("three-payments")
	contains(t, string(w.Evidence), `"calls":3`)
	contains(t, s.denied("pay", event.CodeFrozen).Reason, "Three payments are too many.")
	equal(t, "another tenant's payment", s.actAs(s.foreigner(), "pay", "{}").Status, event.OK)
	for id, cause := range map[string]string{"misspelt": "rein.nothing", "writes": "Syntax error", "unbounded": "exceeded", "toolless": "column tool"} {
		contains(t, string(s.tripped(event.WireBroken+":"+id).Evidence), cause)
	}
	s.reset(w)
	s.ends(s.begin("look hang"), event.Escalated, event.CodePaused)
	s.had(2)
	for _, w := range s.tripsOf(stranger) {
		equal(t, "what another tenant sees", w.Wire, event.WireFreeze)
	}
}

func TestNoWireTripsOnSteadyHealthyLoad(t *testing.T) {
	const wires = "trip_wires: {write_surge: {window: 1s, min_history: 2}, task_cost: on, task_time: {at_least: 1m}, pass_rate: on}\n"
	s := stage(t, wires)
	for _, instructions := range []string{"One.", "Two."} {
		s.publish(wires + "instructions: " + instructions)
		for i, began := 0, time.Now(); i < 40 || time.Since(began) < 2*time.Second; i++ {
			// A healthy backend has its share of errors and wrong results.
			s.wrong.Store(i%7 == 3)
			s.status.Store(map[bool]int32{false: http.StatusOK, true: http.StatusBadGateway}[i%10 == 5])
			equal(t, "the answer", s.alice.Rest(s.begin("look pay")).Answer, "Done.")
		}
	}
	s.had(0)
}
