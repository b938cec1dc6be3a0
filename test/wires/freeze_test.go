package wires

import (
	"context"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

// everywhere is enough tasks to meet each partition.
const everywhere = 15

func (s *scene) rejectsAll() {
	s.Helper()
	for range everywhere {
		s.ends(s.begin("look"), event.Rejected, event.CodeFrozen)
	}
}

func TestAFreezeStopsTasksInFlightUntilAPersonResetsIt(t *testing.T) {
	for _, what := range []string{"agent", "tenant"} {
		t.Run(what, func(t *testing.T) {
			s := stage(t, "")
			held := s.begin("ask")
			equal(t, "the task that asks", s.alice.Rest(held).Status, event.Held)
			var running []string
			for range everywhere {
				running = append(running, s.begin("hang pay"))
			}
			s.await("hang", everywhere)
			ask := map[string]api.Freeze{"agent": {Agent: s.agent, Reason: "A drill."}, "tenant": {Tenant: s.tenant, Reason: "A drill."}}[what]
			w := s.freeze(ask)
			equal(t, "who froze", w.By, "bob")
			equal(t, "the same freeze again", s.freeze(ask).ID, w.ID)
			for _, id := range append(running, held) {
				contains(t, s.ends(id, event.Escalated, event.CodeFrozen).Report.Message, "A drill.", "rein reset "+w.ID)
			}
			s.rejectsAll()
			equal(t, "an outside action", s.acts(1, "pay", event.Denied).Rule, event.CodeFrozen)
			equal(t, "a resume is refused", api.Conflict.Has(s.resume(running[0])), true)
			equal(t, "payments", s.sent("pay"), 0)
			equal(t, "another tenant's action", s.actAs(s.foreigner(), "look", "{}").Status, event.OK)
			s.alerted(event.WireTripped, w)

			s.reset(w)
			s.alerted(event.WireReset, w)
			for _, id := range running {
				reintest.Must(t, s.resume(id))
				s.alice.Rest(id)
			}
			equal(t, "payments after the reset", s.sent("pay"), everywhere)
			equal(t, "a new freeze is active", s.freeze(ask).Active, true)
		})
	}
}

func TestWhatWasAllowedBeforeAFreezeIsNotSent(t *testing.T) {
	s := stage(t, "")
	first := s.begin("queue")
	s.await("queue", 1)
	second := s.begin("queue")
	reintest.Eventually(t, "the second call is allowed, and waits for the first", func() bool {
		return slices.ContainsFunc(s.admin.Trail(second), func(e *event.Event) bool { return e.Type == event.ActionDecided })
	})
	w := s.freeze(api.Freeze{Tool: "queue"})
	s.release()
	s.ends(first, event.Completed, event.CodeAnswered)
	contains(t, s.ends(second, event.Incomplete, event.CodeAnswered).Report.NotDone[0].Reason, "not sent", w.ID)
	equal(t, "a new call", s.acts(1, "queue", event.Denied).Rule, event.CodeFrozen)
	equal(t, "calls sent", s.sent("queue"), 1)
	s.acts(1, "pay", event.OK)
}

func TestATripIsItsTenantsAlone(t *testing.T) {
	s := stage(t, "")
	w := s.freeze(api.Freeze{Tool: "pay"})
	stranger, auditor := s.admin.Grant(event.NewID("other-"), "zed", api.RoleApprover), s.admin.Grant(s.tenant, "ann", api.RoleAuditor)
	robot := s.admin.Grant(s.tenant, "robot", api.RoleApprover, api.RoleAgent)
	all, err := s.post(s.admin, "/v1/freezes", api.Freeze{Agent: s.agent, Tool: "queue"})
	reintest.Must(t, err)
	sees := func(who *reintest.Client, w *task.Trip) bool {
		return slices.ContainsFunc(s.tripsOf(who), func(seen *task.Trip) bool { return seen.ID == w.ID })
	}
	equal(t, "who sees what", [...]bool{sees(stranger, w), sees(auditor, w), sees(stranger, all)}, [...]bool{false, true, true})
	equal(t, "a freeze of all tenants", s.actAs(s.foreigner(), "queue", "{}").Rule, event.CodeFrozen)
	reset := "/v1/tripwires/" + w.ID + "/reset"
	for i, c := range []struct {
		who  *reintest.Client
		path string
		body any
		want api.Kind
	}{
		{stranger, reset, nil, api.NotFound},
		{auditor, reset, nil, api.Forbidden},
		{robot, reset, nil, api.Forbidden},
		{s.alice, reset, nil, api.Forbidden},
		{s.bob, "/v1/tripwires/" + all.ID + "/reset", nil, api.Forbidden},
		{stranger, "/v1/freezes", api.Freeze{Tenant: s.tenant}, api.Forbidden},
		{s.alice, "/v1/freezes", api.Freeze{Agent: s.agent}, api.Forbidden},
		{s.bob, "/v1/freezes", api.Freeze{}, api.Invalid},
		{s.bob, "/v1/freezes", api.Freeze{Agent: "misspelt"}, api.NotFound},
		{s.bob, "/v1/freezes", api.Freeze{Tool: "misspelt"}, api.NotFound},
	} {
		if _, err := s.post(c.who, c.path, c.body); !c.want.Has(err) {
			t.Errorf("request %d: got %v, want %v", i, err, c.want)
		}
	}
	s.acts(1, "pay", event.Denied)
}

func TestTripsSurviveAKillAndASnapshot(t *testing.T) {
	t.Parallel()
	sys := reintest.Up(t, options)
	rein := func(args ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), reintest.Binary, append(args, "--data", sys.Dir)...).CombinedOutput()
		if err != nil {
			t.Fatalf("rein %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	s, flaky := stageOn(t, sys.Admin(), ""), stageOn(t, sys.Admin(), "trip_wires: {tool_breaker: {probe_every: 1h}}")
	flaky.status.Store(http.StatusInternalServerError)
	flaky.acts(20, "look", event.Failed)
	flaky.tripped(event.WireBreaker)
	flaky.status.Store(http.StatusOK)
	id, _, _ := strings.Cut(rein("freeze", "--agent", s.agent, "--reason", "A drill.", "--user", "dana"), " ")

	sys.Kill()
	sys.Start()
	s.rejectsAll()
	equal(t, "a clean stop, which makes a snapshot", sys.Stop(), 0)
	contains(t, rein("tripwires"), id, "dana", "A drill.", `"faults":20`)
	sys.Start()
	s.rejectsAll()
	equal(t, "the breaker", flaky.acts(everywhere, "look", event.Denied).Rule, event.CodeBreakerOpen)

	contains(t, rein("reset", id, "--user", "erin", "--note", "Over."), "erin", "Over.")
	sys.Kill()
	sys.Start()
	s.acts(everywhere, "look", event.OK)
}

func TestAFreezeThatACrashCutShortIsFinished(t *testing.T) {
	t.Parallel()
	c := reintest.StartCluster(t, reintest.ClusterOptions{Servers: 1, Replicas: 1, Partitions: 4, Env: options.Env})
	one, other := c.Services[event.Gatekeeper][0], c.Add(event.Gatekeeper)
	other.AwaitReady()
	reintest.Eventually(t, "both gatekeepers have partitions", func() bool { return one.Owned() == 2 && other.Owned() == 2 })
	s := stageOn(t, c.Admin(), "")
	other.Signal(syscall.SIGSTOP)
	asking, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() {
		_, _ = client.Call[*task.Trip](asking, s.bob.Client, http.MethodPost, "/v1/freezes", api.Freeze{Agent: s.agent}) // it is cut short
	}()
	reintest.Eventually(t, "the first partition has the freeze", func() bool { return len(s.tripsOf(s.bob)) == 1 })
	giveUp()
	one.Kill()
	other.Kill()
	one.Start()
	reintest.Eventually(t, "one gatekeeper has every partition", func() bool { return !one.Exited() && one.Owned() == 4 })
	reintest.Eventually(t, "every partition has the freeze", func() bool {
		for range 2 * everywhere {
			if s.act("look").Rule != event.CodeFrozen {
				return false
			}
		}
		return true
	})
}
