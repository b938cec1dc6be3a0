package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func cloudEvent(kind event.Type, id, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/test","type":%q,"data":%s}`, id, kind, data)
}

// line is a NATS client that has nothing but a token.
type line struct {
	*testing.T
	nc       *nats.Conn
	js       jetstream.JetStream
	in       string
	out      *nats.Subscription
	refusals chan error
}

// connect makes a connection that is not made again once it is lost.
func (s *scene) connect(token string) *line {
	s.Helper()
	l := &line{T: s.T, refusals: make(chan error, 64)}
	var err error
	l.nc, err = nats.Connect(s.sys.NATS, nats.Token(token), nats.Timeout(reintest.Patience), nats.NoReconnect(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.refusals <- err }))
	reintest.Must(s, err)
	s.Cleanup(l.nc.Close)
	return l
}

// dial connects, and listens as who: a tenant and a user, spelt as in a subject.
func (s *scene) dial(token, who string) *line {
	s.Helper()
	l := s.connect(token)
	l.in = "rein.in." + who
	var err error
	l.js, err = jetstream.New(l.nc, jetstream.WithDefaultTimeout(reintest.Patience))
	reintest.Must(s, err)
	l.out, err = l.nc.SubscribeSync("rein.out." + who + ".>")
	reintest.Must(s, err)
	return l
}

// send returns once the message is acknowledged.
func (l *line) send(body string) {
	l.Helper()
	reintest.Must(l, failure(l.js.Publish(l.Context(), l.in, []byte(body))))
}

// hear checks the type of the next notice, and returns its subject and data.
func hear[T any](l *line, sub *nats.Subscription, kind event.Type) (string, T) {
	l.Helper()
	msg, err := sub.NextMsg(reintest.Patience)
	reintest.Must(l, err)
	notice := decode[event.Event](l, string(msg.Data))
	if notice.Type != kind || notice.SpecVersion != "1.0" || msg.Header.Get("Content-Type") != "application/cloudevents+json" {
		l.Fatalf("heard %v %s, want %s", msg.Header, msg.Data, kind)
	}
	return msg.Subject, decode[T](l, string(notice.Raw))
}

func (l *line) task(kind event.Type) task.View {
	l.Helper()
	_, view := hear[task.View](l, l.out, kind)
	return view
}

func (l *line) refusal() event.Refused {
	l.Helper()
	_, why := hear[event.Refused](l, l.out, event.InputRefused)
	return why
}

func submitted(t testing.TB, ask api.Submission) string {
	return cloudEvent(api.TaskSubmitted, event.NewID(""), encode(t, ask))
}

func approved(id string) string {
	return cloudEvent(event.ApprovalGiven, event.NewID(""), `{"id":"`+id+`","decision":"approve"}`)
}

func TestATaskRunsOverNATS(t *testing.T) {
	s := stage(t, plain)
	who := s.tenant + ".a%2Eb%40shop"
	l, ask := s.dial(s.user("a.b@shop").Token, who), s.ask(call("pay", `{}`), say("Paid."))
	ask.ID = ""
	for range 2 {
		l.send(cloudEvent(api.TaskSubmitted, "order 1.é", encode(t, ask)))
		subject, view := hear[task.View](l, l.out, event.TaskFinished)
		equal(t, "the subject", subject, "rein.out."+who+".order%201%2E%C3%A9")
		equal(t, "the task", fmt.Sprintf("%s|%s|%s|%s", view.ID, view.User, view.Status, view.Answer), "order 1.é|a.b@shop|completed|Paid.")
	}
	s.shop.had("pay", 1)

	binary := &nats.Msg{Subject: l.in, Data: []byte(encode(t, ask)), Header: nats.Header{"ce-specversion": {"1.0"}, "ce-id": {"binary"}, "ce-source": {"/test"}, "ce-type": {string(api.TaskSubmitted)}}}
	reintest.Must(t, failure(l.js.PublishMsg(t.Context(), binary)))
	reintest.Eventually(t, "the task in binary mode ends", func() bool { return l.task(event.TaskFinished).ID == "binary" })
}

func TestHoldsAreAnsweredOverNATS(t *testing.T) {
	s := stageRefunds(t, "")
	alice, bob := s.dial(s.alice.Token, s.tenant+".alice"), s.dial(s.user("bob", api.RoleApprover).Token, s.tenant+".bob")
	desk, err := bob.nc.SubscribeSync("rein.desk." + s.tenant + ".>")
	reintest.Must(t, err)
	reintest.Must(t, bob.nc.Flush())

	alice.send(submitted(t, s.ask(refund("6000"))))
	waiting := alice.task(event.TaskWaiting)
	equal(t, "the status", waiting.Status, event.Held)
	alice.send(approved(waiting.Approvals[0].ID))
	equal(t, "approving one's own", alice.refusal().Code, "forbidden")
	_, hold := hear[task.Approval](bob, desk, api.ApprovalRequested)
	bob.send(approved(hold.ID))
	equal(t, "the end", alice.task(event.TaskFinished).Status, event.Completed)
}

func TestAConversationKeepsItsOrderOverNATS(t *testing.T) {
	s := stage(t, "")
	l := s.dial(s.user("").Token, s.tenant+".anyone")
	var ids []string
	for range 20 {
		ask := s.chat()
		ids = append(ids, ask.ID)
		reintest.Must(t, l.nc.Publish(l.in, []byte(submitted(t, ask))))
	}
	for _, id := range ids {
		equal(t, "the next to end", l.task(event.TaskFinished).ID, id)
	}
}

func TestAMalformedEventIsSetAsideAndStallsNothing(t *testing.T) {
	s := stage(t, "")
	l := s.dial(s.alice.Token, s.tenant+".alice")
	bad := map[string]string{
		"":                         "not valid",
		"\xff\x00 private":         "not valid",
		`["private"]`:              "JSON object",
		`{"data":"private"}`:       "CloudEvent",
		strings.Repeat("[", 20000): "JSON object",
		strings.Repeat("x", 1<<20): "limit",
		`{"specversion":"1.0","id":"x","source":"/","type":"rein.task.submitted.v1"}`: "data",
		cloudEvent(event.ActionDecided, "a", `{"decision":"allow"}`):                  "type must be",
		cloudEvent(api.TaskSubmitted, "b", `{"agent":"x","input":["private"]}`):       "input must be a string",
		cloudEvent(api.TaskSubmitted, "c", `{"agent":"nobody","input":"private"}`):    "no agent",
		approved("none"): "no open approval",
	}
	for body, reason := range bad {
		l.send(body)
		contains(t, fmt.Sprintf("the reason for %.40q", body), l.refusal().Reason, reason)
	}
	l.send(submitted(t, s.ask()))
	equal(t, "the next task", l.task(event.TaskFinished).Status, event.Completed)
	trail := s.rows("SELECT data FROM rein.events WHERE $MINE AND type = 'rein.input.refused.v1'")
	equal(t, "refusals in the trail", strings.Count(trail, `"reason"`), len(bad))
	lacks(t, "the trail", trail, "private")
}

func TestATokenUsesOnlyItsOwnSubjects(t *testing.T) {
	s := stage(t, "")
	l := s.dial(s.alice.Token, s.tenant+".alice")
	for _, subject := range []string{"rein.in." + s.tenant + ".bob", "rein.in.other.alice", "rein.out." + s.tenant + ".alice.x", "rein.log.0.gatekeeper"} {
		reintest.Must(t, l.nc.Publish(subject, nil))
		contains(t, "publishing", (<-l.refusals).Error(), "Permissions Violation", subject)
	}
	for _, subject := range []string{"rein.out." + s.tenant + ".bob.>", "rein.desk." + s.tenant + ".>", ">"} {
		reintest.Must(t, failure(l.nc.SubscribeSync(subject)))
		contains(t, "subscribing", (<-l.refusals).Error(), "Permissions Violation", subject)
	}
	for _, token := range []string{"", "made-up", "made.up.too"} {
		equal(t, "a connection is refused", failure(nats.Connect(s.sys.NATS, nats.Token(token))) != nil, true)
	}
}

func TestTheTokenOfConnectionJSONWorksOverNATS(t *testing.T) {
	s := stage(t, "")
	l := s.dial(s.sys.Token, "local.someone")
	l.send(submitted(t, s.ask()))
	equal(t, "the end", l.task(event.TaskFinished).Status, event.Completed)
}
