package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

// overhear subscribes to whichever of the subjects the server allows, and returns what has been heard when asked.
func (l *line) overhear(subjects ...string) (heard func() []*nats.Msg) {
	l.Helper()
	messages := make(chan *nats.Msg, 10_000)
	for _, subject := range subjects {
		reintest.Must(l, failure(l.nc.ChanSubscribe(subject, messages)))
		reintest.Must(l, failure(l.nc.ChanQueueSubscribe(subject, "workers", messages)))
	}
	reintest.Must(l, l.nc.Flush())
	return func() (all []*nats.Msg) {
		reintest.Must(l, l.nc.Flush())
		for len(messages) > 0 {
			all = append(all, <-messages)
		}
		return all
	}
}

func TestNoTenantSeesAnothers(t *testing.T) {
	s := stage(t, `
tools:
  allow: [note, pay]
  define:
    note: {read_only: true, worker: books}
    pay: {requires_approval: true, effect: '"once"', worker: books}
`)
	// The other tenant has the same names, and every role.
	other := s.tenant + "-other"
	snoop := s.sys.Client(other, "alice", api.RoleApprover, api.RoleAuditor)
	robot := s.sys.Client(other, "alice", api.RoleAgent, api.RoleAuditor)
	service := s.sys.Client(other, "", api.RoleApprover, api.RoleAuditor)
	var ears []func() []*nats.Msg
	for _, token := range []string{snoop.Token, service.Token, s.sys.Admin().GrantWorker(other, "books")} {
		ears = append(ears, s.connect(token).overhear(">", "*.>", "rein.>", "_INBOX.>", "_R_.>", "_REIN.>", "$SYS.>", "rein.in.*.*", "rein.inbox.>", "_ACK.>",
			"rein.out.*.alice.>", "rein.out."+s.tenant+".alice.>", "rein.out."+other+".>", "rein.desk.*.>", "rein.desk."+s.tenant+".>", "rein.desk."+other+".>",
			"rein.work.*.books", "rein.work."+s.tenant+".books", "rein.work."+other+".books", "rein.done.>", "rein.done.*.books.*.*"))
	}
	reintest.Work(t, s.connect(s.sys.Admin().GrantWorker(s.tenant, "books")).nc, "rein.work."+s.tenant+".books", func(c reintest.Call) {
		c.Answer(`{"status":"ok","result":"private result"}`)
	})

	alice, ask := s.dial(s.alice.Token, s.tenant+".alice"), s.chat(call("note", `{}`), say("A private answer."))
	alice.send(submitted(t, ask))
	done := alice.task(event.TaskFinished)
	equal(t, "a service's bad subject", nack(s.dial(s.user("").Token, s.tenant).js.Publish(t.Context(), "rein.in."+s.tenant+".alice@private", nil)), 400)
	alice.send("private nonsense")
	alice.refusal()
	alice.send(submitted(t, s.ask(call("pay", `{}`))))
	held := alice.task(event.TaskWaiting)
	hold := held.Approvals[0].ID
	act := `{"agent":"` + s.agent + `","tool":"note","id":"1","conversation":"outside"}`
	action := decode[task.Outcome](t, s.http(s.user("alice", api.RoleAgent).Token, "POST", "/v1/actions", act).body)
	equal(t, "alice's action", string(action.Result), `"private result"`)

	acks := 0
	for _, heard := range ears {
		for _, msg := range heard() {
			lacks(t, "what another tenant heard", string(msg.Data), s.tenant, "alice", "private")
			// Tests run side by side, so the acknowledgements of all of them come here.
			if acks++; !strings.HasPrefix(msg.Subject, "_INBOX.") || len(msg.Header) > 0 || !acknowledgement.Match(msg.Data) {
				t.Errorf("another tenant heard on %s: %v %s", msg.Subject, msg.Header, msg.Data)
			}
		}
	}
	equal(t, "the ears work", acks >= 3, true)

	for _, token := range []string{snoop.Token, robot.Token, service.Token} {
		send := func(method, path, body string) reply {
			return s.http(token, method, path, body, api.HeaderUser, "alice")
		}
		for _, query := range []string{"", "?tenant=" + s.tenant} {
			for _, path := range []string{"/v1/tasks/" + done.ID, "/v1/tasks/" + held.ID + "/events", "/v1/actions/" + action.ID} {
				equal(t, path, send("GET", path+query, "").status, 404)
			}
			for path, body := range map[string]string{
				"/v1/approvals/" + hold: `{"decision":"approve"}`, "/v1/tasks/" + held.ID + "/cancel": "", "/v1/tasks/" + done.ID + "/resume": "",
			} {
				equal(t, path, send("POST", path+query, body).status, 404)
			}
			lacks(t, "the lists", send("GET", "/v1/tasks"+query, "").body+send("GET", "/v1/approvals"+query, "").body, done.ID, held.ID, hold)
		}
		equal(t, "naming the tenant", s.http(token, "GET", "/v1/tasks", "", api.HeaderTenant, s.tenant).status, 403)
	}
	l := s.dial(snoop.Token, other+".alice")
	for _, body := range []string{
		approved(hold), cloudEvent(api.StateRequested, "1", `{"task":"`+done.ID+`"}`), cloudEvent(api.CancelRequested, "2", `{"task":"`+held.ID+`"}`),
	} {
		l.send(body)
		equal(t, "over NATS", l.refusal().Code, "not_found")
	}
	equal(t, "the held task", s.alice.Rest(held.ID).Status, event.Held)

	// The same task id, conversation and action id are new in the other tenant.
	same := s.chat(say("Another answer."))
	same.ID = ask.ID
	equal(t, "the task of the same id", snoop.Rest(snoop.Begin(same)).Answer, "Another answer.")
	lacks(t, "its prompt", s.model.last(same.Input).text, "private", ask.Input)
	lacks(t, "the action of the same id", s.http(robot.Token, "POST", "/v1/actions?wait=1s", act).body, "private", action.ID)
}

var acknowledgement = regexp.MustCompile(`^\{("stream":"REIN_INBOX","seq":\d+|"error":\{"code":\d+,"description":"[^"]*"\})\}$`)
