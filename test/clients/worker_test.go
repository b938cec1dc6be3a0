package clients

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/client/worker"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/reintest"
)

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

func TestACallThatIsLateOrUnreadableIsRefusedAndNotRun(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, b *billing) {
		close(b.start().open)
		executor := reintest.Access{URL: b.sys.NATS, Keys: keys.Folder(filepath.Join(b.sys.Dir, "keys"))}.ConnectAs(t, event.Executor)
		reply := "rein.done." + bus.Key(b.tenant, "billing.eu", "test", "call")
		answers := must(executor.SubscribeSync(reply))
		late := must(event.Marshal(object{"id": "1", "data": api.ToolCall{Tool: "pay", Args: event.JSON(`{"how":"bank"}`), Deadline: time.Now().UTC()}}))
		for call, want := range map[string]string{string(late): "past its deadline", "{": "cannot read"} {
			reintest.Must(t, executor.PublishRequest("rein.work."+bus.Key(b.tenant, "billing.eu"), reply, []byte(call)))
			answer := ""
			for answer == "" { // a heartbeat
				answer = string(must(answers.NextMsg(reintest.Patience)).Data)
			}
			equal(t, answer, strings.Contains(answer, `"status":"failed"`) && strings.Contains(answer, want), true)
		}
		equal(t, "requests at the bank", b.requests.Load(), 0)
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
