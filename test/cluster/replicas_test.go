package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestADeadReplicasTasksMoveOn(t *testing.T) {
	shop := reintest.NewShop(t, nil)
	c := reintest.StartCluster(t, refunds(t, shop, 2))
	alice := c.Admin().Grant("acme", "alice")
	// Frozen first, so that they die with work that they have not touched.
	doomed := []*reintest.Replica{c.Services[event.Planner][0], c.Services[event.Executor][0], c.Services[event.Sensors][0]}
	for _, r := range doomed {
		r.Signal(syscall.SIGSTOP)
	}
	ids := begin(alice, "a", 40)
	for _, r := range append(doomed, c.Services[event.Gatekeeper][0]) {
		r.Kill()
	}
	complete(alice, ids...)
	paidOnce(t, shop, len(ids))
}

func TestPartitionsSpreadAsReplicasComeAndGo(t *testing.T) {
	shop := reintest.NewShop(t, nil)
	c := reintest.StartCluster(t, refunds(t, shop, 1))
	alice, tasks := c.Admin().Grant("acme", "alice"), 0
	executor := func(i int) *reintest.Replica { return c.Services[event.Executor][i] }
	for _, step := range []struct {
		change func()
		owned  []int
	}{
		{func() { c.Add(event.Executor) }, []int{3, 3}},
		{func() { c.Add(event.Executor) }, []int{2, 2, 2}},
		{func() { executor(0).Stop() }, []int{0, 3, 3}},
		{func() { executor(1).Kill() }, []int{0, 0, 6}},
	} {
		step.change()
		ids := begin(alice, fmt.Sprint(tasks, "-"), 12)
		for i, want := range step.owned {
			reintest.Eventually(t, fmt.Sprint("the executors own ", step.owned), func() bool { return executor(i).Owned() == want })
		}
		complete(alice, ids...)
		tasks += len(ids)
	}
	paidOnce(t, shop, tasks)
}

func TestSIGTERMDrainsAWriteInFlight(t *testing.T) {
	counter, shop := newCounter(t)
	c := reintest.StartCluster(t, refunds(t, shop, 1))
	alice, leaving := c.Admin().Grant("acme", "alice"), c.Services[event.Executor][0]
	id := begin(alice, "a", 1)[0]
	counter.await(t, 1)
	leaving.Signal(syscall.SIGTERM)
	heir := c.Add(event.Executor)
	reintest.Eventually(t, "all but the busy partition are handed over", func() bool { return heir.Owned() == c.Partitions-1 })
	if status, _ := leaving.Get("/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("while it drains, /readyz gives %d", status)
	}
	counter.open()
	if code := leaving.Wait(); code != 0 {
		t.Errorf("the executor exited with %d", code)
	}
	complete(alice, id)
	for _, e := range c.Admin().Trail(id) {
		if outcome, ok := e.Data.(*event.Executed); ok && outcome.Status != event.OK {
			t.Errorf("an outcome is %s: %s", outcome.Status, outcome.Reason)
		}
	}
	paidOnce(t, shop, 1)
}

func TestKeysRotateUnderLoad(t *testing.T) {
	shop := reintest.NewShop(t, nil)
	c := reintest.StartCluster(t, refunds(t, shop, 1))
	alice := c.Admin().Grant("acme", "alice")
	var ids []string
	work := func() { ids = append(ids, begin(alice, fmt.Sprint(len(ids), "-"), 1)...) }
	for _, service := range event.Writers {
		c.KeysCommand("rotate", string(service))
		c.Add(service)
	}
	for _, service := range event.Writers {
		old, renewed := c.Services[service][0], c.Services[service][1]
		reintest.Eventually(t, "the new key has every partition", func() bool { work(); return renewed.Owned() == c.Partitions && old.Owned() == 0 })
	}
	work()
	complete(alice, ids...)

	// The old key stays refused, even when nobody else is there.
	old, renewed := c.Services[event.Executor][0], c.Services[event.Executor][1]
	renewed.Stop()
	work()
	reintest.Eventually(t, "the old executor is refused", func() bool { return strings.Contains(old.Output(), "signing key has been replaced") })
	paidOnce(t, shop, len(ids)-1)
	renewed.Start()
	complete(alice, ids...)
	paidOnce(t, shop, len(ids))
}

func TestLimitsHoldAcrossReplicas(t *testing.T) {
	counter, shop := newCounter(t)
	opts := refunds(t, shop, 2)
	opts.Servers, opts.Manifests = 3, []string{reintest.RefundManifest(t, `limits:
  - {id: at-once, per: agent, tools: [submit_refund], concurrent: 3}
  - {id: refunds, per: user, tools: [submit_refund], max: 12, every: 1d}
  - {id: tasks, per: user, max: 30, every: 1d}
  - {id: spend, per: tenant, max_cost_usd: 0.1195}
`)}
	c := reintest.StartCluster(t, opts)
	alice := c.Admin().Grant("acme", "alice")

	ids := begin(alice, "a", 30)
	if _, err := alice.Submit(t.Context(), reintest.Refund("alice.more", 10)); !api.Busy.Has(err) {
		t.Errorf("a task over the rate gets: %v", err)
	}
	// Once the refunds over the rate have been denied, the rest have been allowed and want a slot.
	reintest.Eventually(t, "18 tasks are denied", func() bool {
		ended := 0
		for _, id := range ids {
			if view, err := alice.Task(t.Context(), id, 0); err == nil && view.Status == event.Incomplete {
				ended++
			}
		}
		return ended == 18
	})
	counter.await(t, 3)
	counter.open()
	for _, id := range ids {
		alice.Rest(id)
	}
	paidOnce(t, shop, 12)
	if most := counter.count(0); most != 3 {
		t.Errorf("%d refunds were in flight at once, and the limit is 3", most)
	}

	// A task has two turns at $0.0015, so the tenant has spent $0.09, and the answer of the 10th task from here reaches the cap.
	bob, completed := c.Admin().Grant("acme", "bob"), 0
	for i := range 12 {
		switch end := bob.Run(reintest.Refund(fmt.Sprint("bob.", i), 10)); {
		case end.Status == event.Completed:
			completed++
		case end.Report.StopReason != event.CodeSpendingCap:
			t.Errorf("a task ended as %s: %s", end.Status, end.Report.Message)
		}
	}
	if completed != 10 {
		t.Errorf("%d tasks completed under a cap that the 10th reaches", completed)
	}
}

func TestAServiceWaitsForNATSAndSaysSo(t *testing.T) {
	c := reintest.NewCluster(t, refunds(t, reintest.NewShop(t, nil), 0))
	c.NATS[0].Kill()
	for _, service := range []event.Service{event.Planner, event.Gateway} {
		r := c.Add(service)
		reintest.Eventually(t, "it is alive", func() bool { status, _ := r.Get("/healthz"); return status == http.StatusOK || r.Exited() })
		if status, _ := r.Get("/readyz"); status != http.StatusServiceUnavailable {
			t.Fatalf("without NATS, the %s's /readyz gives %d", service, status)
		}
	}
	c.NATS[0].Start()
	c.Add(event.Gatekeeper)
	c.AwaitReady()
}

func TestAServiceDoesNotWaitForAServerThatItCannotJoin(t *testing.T) {
	c := reintest.NewCluster(t, reintest.ClusterOptions{Servers: 1})
	other := reintest.NewCluster(t, reintest.ClusterOptions{Servers: 1})
	for complaint, access := range map[string]reintest.Access{"certificate": {CA: other.CA, Keys: c.Keys}, "login": {CA: c.CA, Keys: other.Keys}} {
		p := reintest.Start(t, nil, reintest.Binary, "serve", "planner", "--nats", c.URL, "--nats-ca", access.CA, "--keys", string(access.Keys))
		reintest.Eventually(t, "it gives up", p.Exited)
		if code := p.Wait(); code != 1 || !strings.Contains(p.Output(), complaint) {
			t.Errorf("it exited with %d, and should name the %s: %s", code, complaint, p.Output())
		}
	}
}
