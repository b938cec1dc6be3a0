package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/token"
)

const echo = `
name: echo
model: {provider: script, turns: [{calls: [{tool: echo, args: {}}]}, {answer: Done.}]}
tools: {allow: [echo], define: {echo: {description: Echo., risk: low, worker: echo}}}
`

func TestWorkersAndRevocationAcrossServersAndGateways(t *testing.T) {
	opts := refunds(t, reintest.NewShop(t, nil), 1)
	opts.Servers, opts.Partitions = 3, 1
	c := reintest.StartCluster(t, opts)
	second := c.Add(event.Gateway)
	second.AwaitReady()
	admin := c.Admin()
	_, err := admin.Apply(t.Context(), manifest.Bundle{File: "harness.yaml", Text: echo}, true)
	reintest.Must(t, err)
	// everywhere connects a token to each server, once.
	everywhere := func(secret string) (all []*nats.Conn) {
		for _, server := range c.NATS {
			access := c.Access
			access.URL = "tls://" + server.Addr
			all = append(all, access.Connect(t, nats.Token(secret), nats.NoReconnect()))
		}
		return all
	}
	alice, carol := admin.Grant("acme", "alice"), admin.Grant("other", "carol")
	own, shared := admin.GrantWorker("acme", "echo"), admin.GrantWorker("", "echo")
	owns, shareds, alices := everywhere(own), everywhere(shared), everywhere(alice.Token)

	t.Run("only a worker's token hears calls, and only in the queue group", func(t *testing.T) {
		for nc, subjects := range map[*nats.Conn][]string{
			alices[0]:                             {"rein.work.acme.echo"},
			c.Connect(t, nats.Token(admin.Token)): {"rein.work.local.echo", "rein.work.*.echo"},
			owns[0]:                               {"rein.work.other.echo", "rein.work.*.echo", "rein.work.acme.*", "rein.done.acme.echo.*.*", "_INBOX.>"},
			shareds[0]:                            {"rein.work.acme.other", "rein.work.>", "rein.out.>"},
		} {
			for _, subject := range subjects {
				_, err := nc.QueueSubscribeSync(subject, bus.WorkerQueue)
				reintest.Must(t, errors.Join(err, nc.Flush()))
				violation(t, nc, subject)
			}
		}
		for _, queue := range []string{"", "mine", "*", ">"} {
			nc := c.Connect(t, nats.Token(own))
			_, err := nc.QueueSubscribeSync("rein.work.acme.echo", queue)
			reintest.Must(t, errors.Join(err, nc.Flush()))
			violation(t, nc, "rein.work.acme.echo")
		}
		refused(t, alices[0], &nats.Msg{Subject: "rein.done.acme.echo.x.y"})
		for _, subject := range append(targets(), "rein.done.other.echo.x.y", "rein.work.acme.echo", "rein.in.acme.alice") {
			refused(t, owns[0], &nats.Msg{Subject: subject})
		}
	})

	var calls atomic.Int32
	owns, shareds = append(owns, everywhere(own)...), append(shareds, everywhere(shared)...)
	for i := range c.NATS {
		reintest.Work(t, owns[3+i], "rein.work.acme.echo", func(call reintest.Call) {
			if calls.Add(1); call.Principal.Tenant != "acme" {
				t.Errorf("acme's worker got a call of %s", call.Principal.Tenant)
			}
			call.Answer(`{"status":"ok"}`)
		})
		reintest.Work(t, shareds[3+i], "rein.work.*.echo", func(call reintest.Call) { calls.Add(1); call.Answer(`{"status":"ok"}`) })
	}
	ask := reintest.Submission{Agent: "echo", Input: "Go."}
	for range 15 {
		complete(alice, alice.Begin(ask))
		complete(carol, carol.Begin(ask))
	}
	if calls.Load() != 30 {
		t.Errorf("the workers got %d calls for 30 actions", calls.Load())
	}

	// The stream is open at the second gateway, and the first is told to revoke.
	held := alice.Run(reintest.Refund("alice.piano", 6000))
	elsewhere, streaming, ended := *alice, make(chan struct{}), make(chan struct{})
	elsewhere.URL = second.HTTP
	go func() {
		defer close(ended)
		begun := sync.OnceFunc(func() { close(streaming) })
		_ = elsewhere.Follow(t.Context(), held.ID, "", func(*event.Event) bool { begun(); return true }) // it ends, which is the point
	}()
	<-streaming
	for _, secret := range []string{alice.Token, own} {
		_, err := client.Call[map[string]string](t.Context(), admin.Client, http.MethodDelete, "/v1/tokens/"+token.ID(secret), nil)
		reintest.Must(t, err)
	}
	<-ended
	if _, err := elsewhere.Task(t.Context(), held.ID, 0); !api.Unauthorized.Has(err) {
		t.Errorf("the second gateway answers a revoked token with %v", err)
	}
	for i, nc := range append(alices, owns...) {
		reintest.Eventually(t, fmt.Sprint("connection ", i, " is closed"), nc.IsClosed)
	}
	for _, nc := range shareds {
		reintest.Must(t, nc.Flush())
	}
}

func TestAPlainServerCarriesTasksApprovalsAndWorkers(t *testing.T) {
	shop, plain := reintest.NewShop(t, nil), reintest.Access{URL: "nats://" + reintest.PlainServer(t).Addr}
	s := up(t, shop, "", "--nats", plain.URL, "--partitions", "1")
	_, err := s.Admin().Apply(t.Context(), manifest.Bundle{File: "harness.yaml", Text: echo}, true)
	reintest.Must(t, err)
	alice, nc := s.Client("acme", "alice"), plain.Connect(t)
	reintest.Work(t, nc, "rein.work.acme.echo", func(call reintest.Call) { call.Answer(`{"status":"ok"}`) })
	complete(alice, alice.Begin(reintest.Submission{Agent: "echo", Input: "Go."}))

	s.Client("acme", "bob", api.RoleApprover)
	held := alice.Run(reintest.Refund("alice.piano", 6000))
	store(t, nc, &nats.Msg{Subject: "rein.in.acme.bob", Data: fmt.Appendf(nil,
		`{"specversion":"1.0","id":"1","source":"/test","type":"rein.approval.given.v1","data":{"id":%q,"decision":"approve"}}`, held.Approvals[0].ID)})
	reintest.Eventually(t, "the refund is paid", func() bool { return shop.Refunded("alice.piano") })
}

// BenchmarkWorker times a governed write through a worker, one at a time: from POST /v1/actions to its verified outcome.
// call-µs is the part that the executor spends on the round trip to the worker.
func BenchmarkWorker(b *testing.B) {
	s := reintest.Up(b, reintest.Options{Manifests: []string{reintest.File(b, "harness.yaml", echo)}})
	nc := reintest.Access{URL: s.NATS}.Connect(b, nats.Token(s.Admin().GrantWorker("acme", "echo")))
	reintest.Work(b, nc, "rein.work.acme.echo", func(call reintest.Call) { call.Answer(`{"status":"ok"}`) })
	agent := s.Client("acme", "alice", api.RoleAgent)
	for b.Loop() {
		outcome, err := agent.Act(b.Context(), api.Act{Agent: "echo", Tool: "echo"})
		if reintest.Must(b, err); outcome.Status != event.OK {
			b.Fatalf("the action is %+v", outcome)
		}
	}
	s.AwaitAudit()
	b.ReportMetric(s.Query("SELECT toFloat64(avg(duration_ms)) * 1000 AS us FROM rein.actions WHERE tool = 'echo'")[0]["us"].(float64), "call-µs")
}
