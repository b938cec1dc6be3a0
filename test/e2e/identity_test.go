package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestAnAgentsTokenNeverConfirmsAndItsUsersOwnStillDoes(t *testing.T) {
	s := stageRefunds(t, "")
	for amount, human := range map[string]struct {
		user  string
		roles []string
	}{"600": {"alice", nil}, "6000": {"bob", []string{api.RoleApprover}}} {
		r := s.run(call("refund", `{"order":"A`+amount+`","amount":`+amount+`}`)).is(event.Held)
		hold := r.Approvals[0].ID
		for _, holder := range []string{human.user, ""} {
			agent := s.user(holder, api.RoleAgent, api.RoleApprover).Token
			equal(t, "over HTTP", s.http(agent, "POST", "/v1/approvals/"+hold, `{"decision":"approve"}`, api.HeaderUser, human.user).status, 403)
			equal(t, "as an event over HTTP", s.http(agent, "POST", "/v1/events", approved(hold), api.HeaderUser, human.user).status, 403)

			l := s.dial(agent, s.tenant+"."+human.user)
			caller := encode(t, api.Caller{Principal: event.Principal{Tenant: s.tenant, User: human.user, Roles: human.roles}})
			claimed := nats.Header{"Rein-Caller": {caller}, "rein-caller": {caller}, "Nats-Request-Info": {`{"tags":["none"]}`}}
			reintest.Must(t, failure(l.js.PublishMsg(t.Context(), &nats.Msg{Subject: l.in, Header: claimed, Data: []byte(approved(hold))})))
			equal(t, "over NATS", l.refusal().Code, "forbidden")
		}
		r.again().is(event.Held)
		s.dial(s.user(human.user, human.roles...).Token, s.tenant+"."+human.user).send(approved(hold))
		reintest.Eventually(t, "the person's own token lets it go on", func() bool { return r.again().Status == event.Completed })
	}
}

func TestATaskFromNATSHasTheRolesOfTheTokenThatSentIt(t *testing.T) {
	s := stage(t, "")
	for _, c := range []struct{ holder, role string }{{"alice", "clerk"}, {"alice", "manager"}, {"", "frontend"}} {
		l, ask := s.dial(s.user(c.holder, c.role).Token, s.tenant+".alice"), s.ask()
		l.send(submitted(t, ask))
		reintest.Eventually(t, "the task ends", func() bool { return l.task(event.TaskFinished).ID == ask.ID })
		equal(t, "the roles", fmt.Sprint(payloads[*event.Admitted](s.audit.Trail(ask.ID))[0].Roles), "["+c.role+"]")
	}
}

func TestAServiceActsForAnyUserOfItsTenantOverNATS(t *testing.T) {
	s := stageRefunds(t, "")
	l := s.dial(s.user("").Token, s.tenant)
	l.in = "rein.in." + s.tenant + ".alice"
	l.send(submitted(t, s.ask(refund("600"))))
	hold := l.task(event.TaskWaiting).Approvals[0].ID

	reintest.Must(t, failure(l.js.Publish(t.Context(), "rein.in."+s.tenant+".J%C3%BCrgen", []byte(approved(hold)))))
	subject, why := hear[event.Refused](l, l.out, event.InputRefused)
	contains(t, "confirming as another user", subject+why.Code, ".J%C3%BCrgen.", "not_found")
	l.send(approved(hold))
	equal(t, "the end", l.task(event.TaskFinished).Status, event.Completed)

	for _, user := range []string{"a@b", "%", "%0A", "%61lice"} {
		equal(t, "the user "+user, nack(l.js.Publish(t.Context(), "rein.in."+s.tenant+"."+user, []byte(submitted(t, s.ask())))), 400)
	}
	reintest.Must(t, l.nc.Publish("rein.in.other.alice", nil))
	contains(t, "another tenant", (<-l.refusals).Error(), "Permissions Violation")
}

// nack returns the code with which a publish was refused, or 0.
func nack(_ *jetstream.PubAck, err error) int {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code
	}
	return 0
}

func TestAClientCanHaveItsAcknowledgementsToItself(t *testing.T) {
	s := stage(t, "")
	prefix := "_ACK." + s.tenant + ".alice"
	nc := reintest.Access{URL: s.sys.NATS}.Connect(t, nats.Token(s.alice.Token), nats.CustomInboxPrefix(prefix))
	ack, err := nc.Request("rein.in."+s.tenant+".alice", []byte(submitted(t, s.ask())), reintest.Patience)
	reintest.Must(t, err)
	contains(t, "the acknowledgement", ack.Subject+string(ack.Data), prefix, "REIN_INBOX")
	bob := s.connect(s.user("bob").Token)
	reintest.Must(t, failure(bob.nc.SubscribeSync(prefix+".>")))
	contains(t, "another user's subscription", (<-bob.refusals).Error(), "Permissions Violation")
}

func TestAClientThatWasAwayFetchesItsTask(t *testing.T) {
	s := stageRefunds(t, "")
	about := func(kind event.Type, id string) string { return cloudEvent(kind, event.NewID(""), `{"task":"`+id+`"}`) }
	done, held := s.run(say("Here.")), s.run(refund("600"))
	l := s.dial(s.user("bob", api.RoleAuditor).Token, s.tenant+".bob")
	l.send(about(api.StateRequested, done.ID))
	equal(t, "the answer", l.task(event.TaskFinished).Answer, "Here.")
	l.send(about(api.StateRequested, held.ID))
	equal(t, "the holds", len(l.task(event.TaskWaiting).Approvals), 1)

	// A request about a task does not overtake its submission.
	l = s.dial(s.user("carol").Token, s.tenant+".carol")
	for range 10 {
		ask := s.chat(refund("600"))
		reintest.Must(t, l.nc.Publish(l.in, []byte(submitted(t, ask))))
		l.send(about(api.CancelRequested, ask.ID))
		reintest.Eventually(t, "the task ends", func() bool { return l.task(event.TaskFinished).ID == ask.ID })
	}
}

func TestARevokedTokenEndsItsOpenRequestsAndConnections(t *testing.T) {
	s := stage(t, plain+`rules: [{id: ask, tools: [pay], when: "true", then: confirm, reason: Ask.}]`)
	s.shop.on("look", hang)
	revoked := s.user("alice", api.RoleAgent)
	held := s.run(call("pay", `{}`)).is(event.Held)
	gone, kept := s.dial(revoked.Token, s.tenant+".alice"), s.dial(s.alice.Token, s.tenant+".alice")

	var open sync.WaitGroup
	ends := func(method, path, body string) {
		open.Go(func() {
			got := s.http(revoked.Token, method, path, body, "Content-Type", "application/json")
			equal(t, path, got.status, 401)
		})
	}
	streaming := make(chan struct{})
	open.Go(func() {
		begun := sync.OnceFunc(func() { close(streaming) })
		_ = revoked.Follow(t.Context(), held.ID, "", func(*event.Event) bool { begun(); return true }) // it ends, which is the point
	})
	ends("GET", "/v1/tasks/"+held.ID+"?wait=60s&until=end", "")
	ends("POST", "/v1/actions", `{"agent":"`+s.agent+`","tool":"look"}`)
	ends("POST", "/mcp/"+s.agent, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{"n":1}}}`)
	<-streaming
	s.shop.await("look", 2)

	s.revoke(revoked)
	open.Wait()
	reintest.Eventually(t, "the NATS connection is closed", gone.nc.IsClosed)
	equal(t, "a new connection is refused", failure(nats.Connect(s.sys.NATS, nats.Token(revoked.Token))) != nil, true)
	kept.send(approved(held.Approvals[0].ID))
	reintest.Eventually(t, "the user's other token still works", func() bool { return len(s.shop.got("pay")) == 1 })
}

func TestEachUserHasARateOnBothEdges(t *testing.T) {
	s := stageAlone(t, reintest.Options{Env: []string{"REIN_RATE_LIMIT=20"}}, "")
	var over reply
	reintest.Eventually(t, "alice is refused", func() bool {
		for i := 0; i < 50 && over.status != 429; i++ {
			over = s.http(s.alice.Token, "GET", "/v1/approvals", "")
		}
		return over.status == 429
	})
	equal(t, "the refusal", fmt.Sprint(over.header["Retry-After"], over.header["Content-Type"]), "[1] [application/problem+json]")
	contains(t, "the problem", over.body, "too_many_requests", "20 requests a second")

	// Each message is either acknowledged and run, or refused and not run.
	l, ids, acks := s.dial(s.user("carol").Token, s.tenant+".carol"), []string{}, []jetstream.PubAckFuture{}
	for range 200 {
		ask := s.ask()
		ack, err := l.js.PublishAsync(l.in, []byte(submitted(t, ask)))
		reintest.Must(t, err)
		ids, acks = append(ids, ask.ID), append(acks, ack)
	}
	stored := map[string]bool{}
	for i, ack := range acks {
		select {
		case <-ack.Ok():
			stored[ids[i]] = true
		case err := <-ack.Err():
			equal(t, "the refusal", nack(nil, err), 429)
		}
	}
	equal(t, "some are stored, and some refused", len(stored) >= 20 && len(stored) < 200, true)
	for len(stored) > 0 {
		id := l.task(event.TaskFinished).ID
		equal(t, "a task that ran was acknowledged", stored[id], true)
		delete(stored, id)
	}

	// A flood that asks for no acknowledgement is told so, and then loses its connection. Others go on.
	flood, other := s.dial(s.user("dave").Token, s.tenant+".dave"), s.dial(s.user("erin").Token, s.tenant+".erin")
	body := []byte(cloudEvent(api.StateRequested, "1", `{"task":"none"}`))
	for range 200 {
		reintest.Must(t, flood.nc.Publish(flood.in, body))
	}
	reintest.Eventually(t, "the flood is told", func() bool { return flood.refusal().Code == "too_many_requests" })
	reintest.Must(t, flood.out.Unsubscribe())
	reintest.Eventually(t, "the flood's connection is closed", func() bool {
		for range 2000 {
			_ = flood.nc.Publish(flood.in, body) // until it is closed
		}
		return flood.nc.IsClosed()
	})
	other.send(submitted(t, s.ask()))
	equal(t, "another user's task", other.task(event.TaskFinished).Status, event.Completed)
}

func TestBadAccessFlagsAreExplained(t *testing.T) {
	t.Parallel()
	const issuer = "--oidc-issuer https://127.0.0.1:1 "
	for flags, why := range map[string]string{
		issuer + "--oidc-tenant t":                                          "--oidc-audience",
		issuer + "--oidc-audience a":                                        "--oidc-tenant-claim",
		issuer + "--oidc-audience a --oidc-tenant local":                    "administrator",
		issuer + "--oidc-audience a --oidc-tenant t --oidc-role x":          "GROUP=ROLE",
		"--oidc-issuer ftp://127.0.0.1:1 --oidc-audience a --oidc-tenant t": "https",
		"--oidc-audience a":                                                 "--oidc-issuer",
		"--rate-limit 0":                                                    "at least 1",
	} {
		p := reintest.Start(t, nil, reintest.Binary, append([]string{"up", "--listen", "127.0.0.1:0", "--data", t.TempDir()}, strings.Fields(flags)...)...)
		reintest.Eventually(t, "rein exits", p.Exited)
		contains(t, flags, p.Output(), why)
	}
}
