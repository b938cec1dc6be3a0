package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

const billing = `
tools:
  allow: [charge, quick, balance]
  define:
    charge: {description: Charge., risk: low, input: {type: object, properties: {amount: {type: number}, say: {type: string}}}, timeout: 2m, inject: {payer: principal.user}, worker: billing.eu}
    quick: {description: Charge at once., risk: low, input: {type: object, properties: {amount: {type: number}, say: {type: string}}}, timeout: 200ms, worker: billing.eu}
    balance: {description: Look., read_only: true, input: {type: object, properties: {say: {type: string}}}, worker: billing.eu}
`

// work starts a worker for the scene's tenant, and returns its line and the count of its calls.
func (s *scene) work(handle func(reintest.Call)) (*line, *atomic.Int32) {
	s.Helper()
	l, calls := s.connect(s.sys.Admin().GrantWorker(s.tenant, "billing.eu")), new(atomic.Int32)
	reintest.Work(s, l.nc, "rein.work."+s.tenant+".billing%2Eeu", func(c reintest.Call) { calls.Add(1); handle(c) })
	return l, calls
}

func TestAWorkerGetsThePrincipalAndTheIdempotencyKey(t *testing.T) {
	s := stage(t, billing)
	got := make(chan reintest.Call, 2)
	for range 2 {
		s.work(func(c reintest.Call) { got <- c; c.Answer(`{"status":"ok","result":{"id":12345678901234567890}}`) })
	}
	r := s.runAs(s.user("ann", "clerk"), s.ask(call("charge", `{"amount":10.10}`))).is(event.Completed)
	equal(t, "the result", string(r.told(event.OK)[0].Result), `{"id":12345678901234567890}`)
	equal(t, "workers that got the call", len(got), 1)

	c := <-got
	e, err := edge.Read(nil, c.Data)
	reintest.Must(t, err)
	equal(t, "the type", e.Type(), string(api.ToolCalled))
	equal(t, "the call", fmt.Sprint(c.Tool, c.Principal, c.Task, c.ReadOnly), fmt.Sprintf("charge{%s ann [clerk]}%sfalse", s.tenant, r.ID))
	contains(t, "the arguments", string(c.Args), `"amount":10.1`, `"payer":"ann"`)
	key := payloads[*event.Decided](r.events)[0].IdempotencyKey
	equal(t, "it has the action's key and a deadline", key != "" && c.IdempotencyKey == key && c.Deadline.After(e.Time()), true)
}

func TestAWorkersAnswerSetsTheOutcome(t *testing.T) {
	s := stage(t, billing)
	_, calls := s.work(func(c reintest.Call) {
		var args struct {
			Say string `json:"say"`
		}
		_ = json.Unmarshal(c.Args, &args) // nothing to say is no valid answer either
		c.Answer(strings.ReplaceAll(args.Say, "BIG", strings.Repeat("x", 990_000)))
	})
	for _, c := range []struct {
		tool, say string
		want      event.Outcome
		calls     int32
		reason    string
	}{
		{"charge", `{"status":"ok"}`, event.OK, 1, ""},
		{"charge", `{"status":"ok","result":"\ud800"}`, event.OK, 1, ""},
		{"balance", `{"status":"ok","result":"BIG"}`, event.OK, 1, ""},
		{"charge", `{"status":"too_large"}`, event.OK, 1, "limit"},
		{"balance", `{"status":"too_large"}`, event.Failed, 1, "limit"},
		{"charge", `{"status":"failed","reason":"No funds."}`, event.Failed, 1, "No funds."},
		{"charge", `{"status":"failed","retryable":true}`, event.Failed, 1, "refused"},
		{"balance", `{"status":"failed","retryable":true}`, event.Failed, 4, "refused"},
		{"charge", `{"status":"unknown","reason":"KeyError"}`, event.Unknown, 1, "KeyError"},
		{"balance", `{"status":"unknown","reason":"KeyError"}`, event.Failed, 4, "KeyError"},
		{"charge", `{"status":"done"}`, event.Unknown, 1, "status"},
		{"charge", `NaN`, event.Unknown, 1, "CloudEvent"},
	} {
		calls.Store(0)
		got := payloads[*event.Executed](s.run(call(c.tool, encode(t, object{"say": c.say}))).events)[0]
		equal(t, c.tool+" "+c.say, fmt.Sprint(got.Status, " ", calls.Load()), fmt.Sprint(c.want, " ", c.calls))
		contains(t, "the reason", got.Reason, c.reason)
	}
}

func TestACallThatNoWorkerHearsIsNotSent(t *testing.T) {
	s := stage(t, billing)
	got := payloads[*event.Executed](s.run(call("charge", `{}`)).is(event.Incomplete).events)[0]
	equal(t, "the outcome", fmt.Sprint(got.Status, " ", got.Code, " ", got.Retryable, " ", got.Attempts), "failed "+event.CodeNotSent+" true 4")
	contains(t, "the reason", got.Reason, "billing.eu", "no worker")
}

func TestAWorkerThatDiesDuringAWriteGivesUnknown(t *testing.T) {
	s := stage(t, billing)
	got := make(chan reintest.Call, 1)
	dying, _ := s.work(func(c reintest.Call) { got <- c })
	id := s.alice.Begin(s.ask(call("charge", `{}`)))
	<-got
	_, others := s.work(func(c reintest.Call) { c.Answer(`{"status":"ok"}`) })
	dying.nc.Close()

	outcome := payloads[*event.Executed](s.rest(s.alice, id).events)[0]
	equal(t, "the outcome", outcome.Status, event.Unknown)
	contains(t, "the reason", outcome.Reason, "silent")
	equal(t, "calls to the other worker", others.Load(), 0)
}

func TestHeartbeatsKeepACallOpenUntilItsTimeout(t *testing.T) {
	s := stage(t, billing)
	s.work(func(c reintest.Call) {
		beat, slow := time.NewTicker(100*time.Millisecond), time.After(bus.WorkerSilence+time.Second)
		defer beat.Stop()
		for c.Respond(nil) == nil {
			select {
			case <-beat.C:
			case <-slow:
				c.Answer(`{"status":"ok"}`)
				return
			}
		}
	})
	late := payloads[*event.Executed](s.run(call("quick", `{}`)).events)[0]
	equal(t, "past the timeout", late.Status, event.Unknown)
	contains(t, "the reason", late.Reason, "within 200ms")
	s.run(call("charge", `{}`)).is(event.Completed).told(event.OK)
}

func TestAWorkersTokenIsCheckedWhenItIsMade(t *testing.T) {
	s := stage(t, "")
	for body, field := range map[string]string{
		`{"workers":["a"]}`:                                 "tenant",
		`{"workers":["a b"],"tenant":"t"}`:                  "workers",
		`{"workers":["a"],"tenant":"t","user":"u"}`:         "workers",
		`{"workers":["a"],"tenant":"t","all_tenants":true}`: "all_tenants",
		`{"service":true,"all_tenants":true}`:               "all_tenants",
		`{"tenant":"t","user":"u","admin":true}`:            "admin",
	} {
		equal(t, "the field at fault in "+body, decode[api.Problem](t, s.http(s.sys.Token, "POST", "/v1/tokens", body).body).Field, field)
	}
	equal(t, "a worker's token over HTTP", s.http(s.sys.Admin().GrantWorker(s.tenant, "a"), "GET", "/v1/tasks", "").status, 403)
}
