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

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/client/worker"
	"github.com/rein-harness/rein/internal/api"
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
