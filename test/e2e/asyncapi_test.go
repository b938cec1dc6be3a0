package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/schemas"
)

// wire holds NATS messages to asyncapi.yaml.
type wire struct {
	*scene
	channels description
	// owed holds each documented message that has not been seen yet.
	owed map[string]bool
}

// saw checks that a message is one of a channel's, and returns its type.
func (w *wire) saw(channel, subject string, body []byte) event.Type {
	w.Helper()
	if address, ok := w.channels.at(channel, "address").value.(string); ok {
		pattern := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.ReplaceAll(address, ".", `\.`), `[^.]+`)
		equal(w, subject+" is an address of "+channel, regexp.MustCompile("^"+pattern+"$").MatchString(subject), true)
	}
	kind := decode[event.Event](w, string(body)).Type
	for id := range w.channels.at(channel, "messages").members() {
		message := w.channels.at(channel, "messages", id)
		if name, _ := message.at("name").value.(string); name == string(kind) {
			reintest.Must(w, schemas.Validate(message.at("payload").location, body))
			delete(w.owed, channel+" "+id)
			return kind
		}
	}
	w.Fatalf("the channel %s has no such message: %s", channel, body)
	return ""
}

func (w *wire) send(l *line, kind event.Type, data any) {
	w.Helper()
	body := []byte(cloudEvent(kind, event.NewID(""), encode(w, data)))
	w.saw("inbox", l.in, body)
	ack, err := l.nc.Request(l.in, body, reintest.Patience)
	reintest.Must(w, err)
	w.saw("acknowledgement", "", ack.Data)
}

// until checks each message on a channel, and returns the first of a type.
func (w *wire) until(channel string, sub *nats.Subscription, kind event.Type) *nats.Msg {
	w.Helper()
	for {
		msg, err := sub.NextMsg(reintest.Patience)
		reintest.Must(w, err)
		if got := w.saw(channel, msg.Subject, msg.Data); got == kind {
			return msg
		} else if got == event.InputRefused || got == event.TaskFinished && kind == event.TaskWaiting {
			w.Fatalf("heard %s, want %s", msg.Data, kind)
		}
	}
}

func TestEveryNATSMessageIsAsAsyncAPIDescribesIt(t *testing.T) {
	s := stage(t, `
turn_policy: {max_turns: 2}
tools:
  allow: [ask, ask_more, pay]
  define:
    ask: {requires_approval: true, result: "1"}
    ask_more: {requires_approval: true, result: "2"}
    pay: {risk: low, worker: billing}
`)
	w := &wire{s, describe(t, "asyncapi.yaml").at("channels"), map[string]bool{}}
	for channel := range w.channels.members() {
		for id := range w.channels.at(channel, "messages").members() {
			w.owed[channel+" "+id] = true
		}
	}
	equal(t, "the types that the inbox takes", len(w.channels.at("inbox", "messages").members()), len(edge.Accepted))

	alice, bob := s.dial(s.alice.Token, s.tenant+".alice"), s.dial(s.user("bob", api.RoleApprover).Token, s.tenant+".bob")
	desk, err := bob.nc.SubscribeSync("rein.desk." + s.tenant + ".>")
	reintest.Must(t, err)
	token := decode[object](t, s.http(s.sys.Token, "POST", "/v1/tokens", encode(t, object{"tenant": s.tenant, "workers": []string{"billing"}})).body)["token"].(string)
	worker := reintest.Access{URL: s.sys.NATS}.Connect(t, nats.Token(token))
	calls, err := worker.QueueSubscribeSync("rein.work."+s.tenant+".billing", "workers")
	reintest.Must(t, err)
	reintest.Must(t, worker.Flush())
	reintest.Must(t, bob.nc.Flush())
	hear := func(kind event.Type) task.View {
		t.Helper()
		return decode[task.View](t, string(decode[event.Event](t, string(w.until("outbox", alice.out, kind).Data)).Raw))
	}

	ask := s.ask(call("ask", `{}`), call("pay", `{}`), call("ask_more", `{}`))
	w.send(alice, api.TaskSubmitted, ask)
	w.until("desk", desk, api.ApprovalRequested)
	w.send(bob, event.ApprovalGiven, object{"id": hear(event.TaskWaiting).Approvals[0].ID, "decision": "approve"})
	called := w.until("work", calls, "rein.tool.called.v1")
	w.send(alice, api.StateRequested, object{"task": ask.ID})
	hear(api.TaskRunning)
	answer := []byte(cloudEvent("rein.tool.answered.v1", "a", `{"status":"unknown","reason":"The line broke."}`))
	w.saw("answer", called.Reply, answer)
	reintest.Must(t, called.Respond(answer))
	w.until("desk", desk, event.TaskEscalated)
	w.send(bob, api.ResolveRequested, object{"task": ask.ID, "action": hear(event.TaskFinished).Report.NotDone[0].Action, "happened": true})
	equal(t, "the next end", hear(event.TaskFinished).Report.StopReason, event.CodeMaxTurns)
	w.send(bob, api.ResumeRequested, object{"task": ask.ID, "max_turns": 5})
	hear(event.TaskWaiting)
	w.send(alice, api.CancelRequested, object{"task": ask.ID})
	equal(t, "the last end", hear(event.TaskFinished).Status, event.Cancelled)
	w.send(alice, event.FeedbackGiven, object{"task": ask.ID, "rating": 3})
	alice.send(cloudEvent(event.FeedbackGiven, "bad", encode(t, object{"task": ask.ID, "rating": 9})))
	contains(t, "the refusal", string(w.until("outbox", alice.out, event.InputRefused).Data), `"field":"data.rating"`)
	for message := range w.owed {
		t.Errorf("%s was never seen", message)
	}
}
