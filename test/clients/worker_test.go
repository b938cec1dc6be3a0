package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/client/worker"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/reintest"
)

// asWorker makes the test binary the Go worker of billing.yaml. The other languages' behave alike.
const asWorker = "TEST_AS_WORKER"

type object = map[string]any

func billingWorker() int {
	type payment struct {
		How    string `json:"how"`
		Amount any    `json:"amount"`
	}
	pay := func(_ context.Context, call worker.Call, p payment) (any, error) {
		switch p.How {
		case "refuse":
			return nil, fmt.Errorf("pay: %w", worker.Refuse("The account is closed."))
		case "raise":
			panic(errors.New("password hunter2"))
		case "large":
			return strings.Repeat("x", 1_000_000), nil
		case "unencodable":
			return math.NaN(), nil
		case "bank":
			resp, err := http.Get(os.Getenv("BANK"))
			if err != nil {
				return nil, err
			}
			_ = resp.Body.Close()
		}
		who := object{"tenant": call.Principal.Tenant, "user": call.Principal.User, "roles": call.Principal.Roles}
		return object{"amount": p.Amount, "principal": who, "key": call.IdempotencyKey, "task": call.Task}, nil
	}
	look := func(_ context.Context, _ worker.Call, args object) (object, error) { return args, nil }
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := worker.Serve(ctx, worker.Config{Name: "billing.eu", Tenant: os.Getenv("TENANT")}, worker.Tools{"pay": worker.Func(pay), "look": worker.Func(look)}); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

var workers = map[string]func(t *testing.T, env []string) *reintest.Process{
	"go": func(t *testing.T, env []string) *reintest.Process {
		return reintest.Start(t, append(env, asWorker+"=1"), os.Args[0])
	},
	"python": func(t *testing.T, env []string) *reintest.Process {
		return reintest.Start(t, env, filepath.Join(withPip(t), "env/bin/python"), "testdata/billing_worker.py")
	},
	"typescript": func(t *testing.T, env []string) *reintest.Process {
		return reintest.Start(t, env, "node", filepath.Join(withNpm(t), "app/billing-worker.mjs"))
	},
}

// billing is a tenant with one language's worker, whose bank holds each request until it is opened.
type billing struct {
	*reintest.Process
	t                       *testing.T
	sys                     *reintest.System
	language, tenant, token string
	agent                   *client.Client
	bank                    string
	requests                atomic.Int32
	open                    chan struct{}
}

func newBilling(t *testing.T, s *reintest.System, language string) *billing {
	b := &billing{t: t, sys: s, language: language, tenant: "é." + t.Name() + language, open: make(chan struct{})}
	bank := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		select {
		case <-b.open:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(bank.Close)
	b.bank = bank.URL
	b.token = must(s.Admin().CreateToken(t.Context(), api.TokenRequest{Tenant: b.tenant, Workers: []string{"billing.eu"}})).Secret
	b.agent = must(client.New(client.Config{URL: s.HTTP, Token: s.Client(b.tenant, "alice", api.RoleAgent).Token}))
	return b
}

func (b *billing) launch(tenant, token string) {
	b.Process = workers[b.language](b.t, []string{"TENANT=" + tenant, "REIN_TOKEN=" + token, "REIN_DATA=" + b.sys.Dir, "BANK=" + b.bank})
}

func (b *billing) start() *billing {
	b.launch(b.tenant, b.token)
	return b.await()
}

func (b *billing) await() *billing {
	reintest.Eventually(b.t, "the worker answers", func() bool { return b.Exited() || b.propose("look", `{}`).Status == client.ActionOK })
	return b
}

func (b *billing) propose(tool, args string) *client.Outcome {
	return must(b.agent.Propose(b.t.Context(), client.Action{Agent: "billing", Tool: tool, Args: json.RawMessage(args)}))
}

// atTheBank returns once a payment is under way.
func (b *billing) atTheBank() <-chan *client.Outcome {
	outcome := make(chan *client.Outcome, 1)
	go func() {
		got, _ := b.agent.Propose(b.t.Context(), client.Action{Agent: "billing", Tool: "pay", Args: object{"how": "bank"}})
		outcome <- got
	}()
	reintest.Eventually(b.t, "the bank has the payment", func() bool { return b.requests.Load() > 0 })
	return outcome
}

func inEachLanguage(t *testing.T, test func(t *testing.T, b *billing)) {
	t.Parallel()
	for language := range workers {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			defer caught(t)
			test(t, newBilling(t, up(t), language))
		})
	}
}

func TestAFunctionGetsItsCallAndDecidesTheOutcome(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, b *billing) {
		paid := b.start().propose("pay", `{"how":"well","amount":19.99}`)
		var decided struct {
			Key string `json:"idempotency_key"`
		}
		for _, e := range must(b.agent.Events(t.Context(), paid.Task)) {
			reintest.Must(t, json.Unmarshal(e.Data, &decided))
		}
		equal(t, "there is a key", decided.Key != "", true)
		want := object{"amount": 19.99, "key": decided.Key, "task": paid.Task, "principal": object{"tenant": b.tenant, "user": "alice", "roles": []string{"agent"}}}
		equal(t, "the result", canonical(paid.Result), canonical(must(json.Marshal(want))))

		exact := `{"__proto__":{"id":9007199254740993},"memo":"é\u2028😀","sums":[-12345678901234567890.123456789,0.1,null]}`
		equal(t, "exact values", canonical(b.propose("look", exact).Result), canonical([]byte(exact)))

		refused := b.propose("pay", `{"how":"refuse"}`)
		equal(t, "a refusal", fmt.Sprint(refused.Status, ": ", refused.Reason), "failed: The account is closed.")
		equal(t, "a tool with no function", b.propose("missing", `{}`).Status, client.ActionFailed)
		equal(t, "a result that is too large", b.propose("pay", `{"how":"large"}`).Status, client.ActionOK)
		equal(t, "a result that is no JSON", b.propose("pay", `{"how":"unencodable"}`).Status, client.ActionUnknown)

		raised := b.propose("pay", `{"how":"raise"}`)
		equal(t, "an exception", raised.Status, client.ActionUnknown)
		equal(t, "its text is in the trail", strings.Contains(string(must(json.Marshal(must(b.agent.Events(t.Context(), raised.Task))))), "hunter2"), false)
		reintest.Eventually(t, "its text is in the worker's log", func() bool { return strings.Contains(b.Output(), "hunter2") })

		// Neither may pass for what the rules judged, or for the principal. JavaScript gets both as plain keys.
		if b.language != "typescript" {
			equal(t, "a name in other case", b.propose("pay", `{"how":"well","amount":1,"AMOUNT":9000}`).Status, client.ActionFailed)
			equal(t, "a forged call", b.propose("pay", `{"how":"well","call":{"principal":{"user":"bob"}}}`).Status, client.ActionFailed)
		}
	})
}

func TestAWorkerKilledDuringAWriteLeavesItUnknown(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, b *billing) {
		outcome := b.start().atTheBank()
		b.Kill()
		b.start()
		equal(t, "the outcome", (<-outcome).Status, client.ActionUnknown)
		equal(t, "requests at the bank, with another worker ready", b.requests.Load(), 1)
	})
}

func TestASlowCallHoldsUpNoOtherAndIsAnsweredBeforeAStop(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, b *billing) {
		outcome := b.start().atTheBank()
		equal(t, "another call", b.propose("pay", `{"how":"well"}`).Status, client.ActionOK)
		b.Signal(syscall.SIGTERM)
		time.AfterFunc(bus.WorkerSilence+time.Second, func() { close(b.open) }) // only heartbeats keep the call alive so long
		equal(t, "the slow call", (<-outcome).Status, client.ActionOK)
		reintest.Eventually(t, "the worker has ended", b.Exited)
		equal(t, "its exit code", b.Wait(), 0)
	})
}

func TestAWorkerWithTheWrongTokenSaysSoAndEnds(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, b *billing) {
		for _, c := range []struct{ tenant, token, want string }{
			{"another", b.token, "tenant another"},
			{worker.AllTenants, b.token, "tenant *"},
			{b.tenant, "made-up", "uthoriz"},
			{b.tenant, "", "rein token create --worker"},
		} {
			b.launch(c.tenant, c.token)
			reintest.Eventually(t, "the worker has ended", b.Exited)
			if b.Wait() == 0 || !strings.Contains(b.Output(), c.want) {
				t.Errorf("exit code %d, and no %q in:\n%s", b.Wait(), c.want, b.Output())
			}
		}
	})
}

func TestWorkersAndStreamsOutliveARestart(t *testing.T) {
	defer caught(t)
	t.Parallel()
	s := reintest.Up(t, options())
	everyone := must(s.Admin().CreateToken(t.Context(), api.TokenRequest{Workers: []string{"billing.eu"}, AllTenants: true})).Secret
	var all []*billing
	for language := range workers {
		all = append(all, newBilling(t, s, language).start())
	}

	alice := must(client.New(client.Config{URL: s.HTTP, Token: s.Client("acme", "alice").Token, Retries: 30}))
	task := must(alice.Run(t.Context(), client.Submission{Agent: "desk", Input: "Refund it."}))
	var live []*client.Event
	for e, err := range alice.Stream(t.Context(), task.ID, "") {
		if live = append(live, must(e, err)); e.Type == "rein.task.waiting.v1" {
			s.Stop()
			s.Start()
			must(alice.Approve(t.Context(), task.Approvals[0].ID, ""))
		}
	}
	equal(t, "the live events", ids(live), ids(must(alice.Events(t.Context(), task.ID))))

	for _, b := range all {
		equal(t, b.language+" has ended", b.await().Exited(), false)
		equal(t, b.language+" stops", b.Stop(), 0)
		b.launch(worker.AllTenants, everyone)
		equal(t, b.language+", for all tenants, has ended", b.await().Exited(), false)
		b.Kill()
	}
}
