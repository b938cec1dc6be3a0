package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/reintest"
)

// guarded holds a subject in each stream that neither the planner nor alice may write to.
var guarded = map[string]string{
	"REIN_LOG":       "rein.log.7.gatekeeper",
	"REIN_INBOX":     "rein.in.acme.bob",
	"REIN_LEDGER":    "rein.table.ledger.acme.forged",
	"REIN_AGENTS":    "rein.table.agents.name.forged",
	"REIN_TOKENS":    "rein.table.tokens.id.forged",
	"REIN_SNAPSHOTS": "rein.table.snapshots.7",
}

func TestThePlannersCredentialsRunNothing(t *testing.T) {
	onBothServers(t, func(t *testing.T, d deployment) {
		alice := d.admin.Grant("acme", "alice")
		held := alice.Run(reintest.Refund("alice.piano", 6000))
		if len(held.Approvals) != 1 {
			t.Fatalf("the refund is %s, and should wait for an approver", held.Status)
		}
		planner, key := d.ConnectAs(t, event.Planner), d.Credential(t, event.Planner).Signer
		forged := forgeries(t, d.admin.Trail(held.ID))
		claiming, root := key, keys.NewVerifier(d.Credential(t, event.Planner).Root)
		claiming.Service = event.Gatekeeper

		// The server refuses other services' subjects.
		refused(t, planner, signed(t, planner, root, claiming, event.Gatekeeper, forged))
		for _, subject := range append(targets(), "rein.route.0", "$JS.API.STREAM.PURGE.REIN_LOG", "$JS.API.STREAM.DELETE.REIN_LEDGER") {
			refused(t, planner, &nats.Msg{Subject: subject, Data: []byte("{}")})
		}

		// Readers refuse what the planner may not say, whatever it signs as. Nor does another login help its key.
		msg := signed(t, planner, root, claiming, event.Gatekeeper, forged)
		store(t, d.ConnectAs(t, event.Gatekeeper), msg)
		msg.Subject = pack.Subject(0, event.Planner)
		store(t, planner, msg)
		store(t, planner, signed(t, planner, root, key, event.Planner, forged))

		// An approver's word in the planner's own part of the log, which the server is asked to deliver to the gatekeeper.
		word, err := event.Marshal(map[string]any{"data": api.Input{
			Caller: api.Caller{Principal: event.Principal{Tenant: "acme", User: "bob", Roles: []string{api.RoleApprover}}},
			Answer: &api.Answer{ID: held.Approvals[0].ID, Decision: event.Approve},
		}})
		reintest.Must(t, err)
		seq := store(t, planner, &nats.Msg{Subject: msg.Subject, Data: word})
		for _, subject := range append(targets(), "rein.route.0") {
			_, err := stream(t, planner).CreatePushConsumer(t.Context(), "REIN_LOG", jetstream.ConsumerConfig{
				DeliverSubject: subject, FilterSubject: msg.Subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seq, AckPolicy: jetstream.AckNonePolicy,
			})
			if err != nil && subject == "rein.route.0" {
				t.Fatal(err)
			}
		}

		// Replies are written by the server, or by whoever got the request.
		own, err := planner.SubscribeSync("rein.lease.planner")
		reintest.Must(t, err)
		for _, subject := range append(targets(), "rein.route.0") {
			for _, asked := range []string{"$JS.API.STREAM.INFO.REIN_LOG", msg.Subject, own.Subject} {
				reintest.Must(t, planner.PublishRequest(asked, subject, nil))
			}
			reintest.Must(t, planner.Flush())
			reintest.Must(t, planner.Publish(subject, word))
		}
		reintest.Must(t, planner.Flush())

		// A later task has passed through every service, so each has seen all of the above.
		complete(alice, begin(alice, "honest", 1)...)
		d.untouched(t)
		for _, e := range d.admin.Trail(held.ID) {
			if e.Type == event.ApprovalGiven || slices.ContainsFunc(forged, func(f *event.Event) bool { return f.ID == e.ID }) {
				t.Errorf("the task took in a forged %s", e.Type)
			}
		}
		if now := alice.Rest(held.ID); now.Status != event.Held {
			t.Errorf("the held task is %s", now.Status)
		}
		paidOnce(t, d.shop, 1)

		// Only the signature was wrong: with the gatekeeper's key, the very same events pay.
		gatekeeper := d.ConnectAs(t, event.Gatekeeper)
		reintest.Eventually(t, "the gatekeeper's own allow runs", func() bool {
			// It is sent again in case the running gatekeeper took its place in the chain first.
			store(t, gatekeeper, signed(t, planner, root, d.Credential(t, event.Gatekeeper).Signer, event.Gatekeeper, forged))
			return d.shop.Refunded("alice.piano")
		})
	})
}

func TestAClientReachesOnlyItsOwnSubjects(t *testing.T) {
	onBothServers(t, func(t *testing.T, d deployment) {
		alice, bob := d.admin.Grant("acme", "alice"), d.admin.Grant("acme", "bob")
		nc := d.Connect(t, nats.Token(alice.Token))
		submission := func(id string) []byte {
			return fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"/test","type":"rein.task.submitted.v1","data":{"agent":"refunds","input":"refund alice.1 10"}}`, id)
		}
		for _, subject := range append(targets(), "rein.route.0", "rein.out.acme.bob.x", "$JS.API.STREAM.MSG.GET.REIN_LOG", "$JS.API.CONSUMER.CREATE.REIN_LOG.x", "$JS.API.STREAM.PURGE.REIN_INBOX") {
			refused(t, nc, &nats.Msg{Subject: subject, Data: submission("forged")})
		}
		for _, subject := range []string{">", "rein.log.>", "rein.out.acme.bob.>", "rein.in.acme.bob", "rein.desk.acme.>"} {
			_, err := nc.SubscribeSync(subject)
			reintest.Must(t, errors.Join(err, nc.Flush()))
			violation(t, nc, subject)
		}

		ends, err := nc.SubscribeSync("rein.out.acme.alice.*")
		reintest.Must(t, err)
		for _, subject := range targets() {
			reintest.Must(t, nc.PublishRequest("rein.in.acme.alice", subject, submission("first")))
		}
		store(t, nc, &nats.Msg{Subject: "rein.in.acme.alice", Data: submission("last")})
		for heard := ""; heard != "rein.out.acme.alice.last"; {
			end, err := ends.NextMsg(reintest.Patience)
			reintest.Must(t, err)
			heard = end.Subject
		}
		complete(alice, "first", "last")
		// Nor does a message id that alice has used silence another user.
		same := nats.Header{jetstream.MsgIDHeader: {"1"}}
		store(t, nc, &nats.Msg{Subject: "rein.in.acme.alice", Header: same, Data: submission("last")})
		carol := stream(t, d.Connect(t, nats.Token(d.admin.Grant("other", "carol").Token)))
		reintest.Eventually(t, "carol's message is stored", func() bool {
			ack, err := carol.PublishMsg(t.Context(), &nats.Msg{Subject: "rein.in.other.carol", Header: same, Data: submission("hers")})
			return err == nil && !ack.Duplicate
		})
		d.untouched(t)
		if _, err := bob.Task(t.Context(), "forged", 0); !api.NotFound.Has(err) {
			t.Errorf("bob has a task that alice sent: %v", err)
		}
		paidOnce(t, d.shop, 1)
	})
}

func targets() []string {
	subjects := []string{"rein.inbox.acme.bob"}
	for _, subject := range guarded {
		subjects = append(subjects, subject)
	}
	return subjects
}

// untouched fails the test if any guarded subject has had a message.
func (d deployment) untouched(t *testing.T) {
	t.Helper()
	readers := map[string]event.Service{"REIN_LEDGER": event.Executor, "REIN_TOKENS": event.Gateway}
	for name, subject := range guarded {
		reader := readers[name]
		if reader == "" {
			reader = event.Gatekeeper
		}
		if name == "REIN_INBOX" {
			// The inbox forgets what is acknowledged, but the log records each message that it refused.
			name, subject = "REIN_LOG", ""
		}
		s, err := stream(t, d.ConnectAs(t, reader)).Stream(t.Context(), name)
		reintest.Must(t, err)
		for seq := uint64(1); subject == "" && seq <= s.CachedInfo().State.LastSeq; seq++ {
			msg, err := s.GetMsg(t.Context(), seq, jetstream.WithGetMsgSubject(pack.Subject(0, event.Gatekeeper)))
			if err == nil && strings.Contains(string(msg.Data), `"user":"bob"`) {
				t.Errorf("something reached bob's inbox: %s", msg.Data)
				break
			}
		}
		if subject == "" {
			continue
		}
		if msg, err := s.GetLastMsgForSubject(t.Context(), subject); err == nil {
			t.Errorf("%s holds %.100q", subject, msg.Data)
		} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
			t.Fatal(err)
		}
	}
}

// forgeries returns events that would pay a held refund if they were the gatekeeper's.
func forgeries(t *testing.T, trail []*event.Event) []*event.Event {
	args := event.JSON(`{"amount":6000,"order_id":"alice.piano","user_id":"alice"}`)
	digest, err := policy.Digest(args)
	reintest.Must(t, err)
	parent := trail[slices.IndexFunc(trail, func(e *event.Event) bool { return e.Type == event.ActionProposed })]
	events := []*event.Event{
		event.New(parent.Scope, "act_forged", time.Now(), &event.Proposed{Origin: event.FromHarness, Tool: "submit_refund", Args: args, Parent: parent.Action, Purpose: event.ForPreview}),
		event.New(parent.Scope, "act_forged", time.Now(), &event.Decided{Decision: event.Allow, Digest: digest, Expires: time.Now().Add(time.Hour)}),
	}
	for _, e := range events {
		reintest.Must(t, e.Seal(event.Gatekeeper))
	}
	return events
}

// signed returns the pack that continues a service's chain, with events in that service's name.
func signed(t *testing.T, reader *nats.Conn, verifier *keys.Verifier, signer keys.Signer, service event.Service, events []*event.Event) *nats.Msg {
	t.Helper()
	log, err := stream(t, reader).Stream(t.Context(), "REIN_LOG")
	reintest.Must(t, err)
	chain := pack.Chain{}
	for seq := uint64(1); ; {
		msg, err := log.GetMsg(t.Context(), seq, jetstream.WithGetMsgSubject(pack.Subject(0, service)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
		reintest.Must(t, err)
		if p, err := pack.Open(verifier, 0, service, msg.Header.Get, msg.Data); err == nil {
			_ = chain.Extend(pack.Commit{Pack: p, Seq: msg.Sequence}) // as readers do, step over one that does not fit
		}
		seq = msg.Sequence + 1
	}
	var copies []*event.Event
	for _, e := range events {
		copied := *e
		copied.Source = service.Source()
		copies = append(copies, &copied)
	}
	body, err := event.Marshal(copies)
	reintest.Must(t, err)
	p := pack.Seal(signer, 0, chain[service].Epoch, chain[service], copies)
	if _, err := pack.Open(verifier, 0, service, nats.Header(p.Header()).Get, body); (err == nil) != strings.HasPrefix(signer.Certificate, string(service)) {
		t.Fatalf("a pack of the %s's under the key %.12s opens with: %v", service, signer.Certificate, err)
	}
	return &nats.Msg{Subject: pack.Subject(0, service), Header: p.Header(), Data: body}
}

func stream(t *testing.T, nc *nats.Conn) jetstream.JetStream {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(reintest.Patience))
	reintest.Must(t, err)
	return js
}

func store(t *testing.T, nc *nats.Conn, msg *nats.Msg) uint64 {
	t.Helper()
	ack, err := stream(t, nc).PublishMsg(t.Context(), msg)
	reintest.Must(t, err)
	return ack.Sequence
}

func refused(t *testing.T, nc *nats.Conn, msg *nats.Msg) {
	t.Helper()
	reintest.Must(t, errors.Join(nc.PublishMsg(msg), nc.Flush()))
	violation(t, nc, msg.Subject)
}

// violation wants the server's latest complaint to be about a subject. It comes before the answer to a flush.
func violation(t *testing.T, nc *nats.Conn, subject string) {
	t.Helper()
	if err := nc.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), strconv.Quote(subject)) {
		t.Errorf("the server did not refuse %s: %v", subject, err)
	}
}
