package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// The metadata that a gateway gives a message in the inbox.
const (
	// MetaCaller is the api.Caller who sent it, as JSON.
	MetaCaller = "Rein-Caller"
	// MetaOversize is set on what is left of a message that was too large.
	MetaOversize = "Rein-Oversize"
)

// The limits of the relay. JetStream stores messages one at a time as they come, so it is given only a
// few of each sender's, and the rest wait here, where they are in nobody else's way.
const (
	storedAtOnce, sendersAtOnce = 16, 8
	senderBytes, tenantBytes    = 32 << 20, 128 << 20
	// overhead is what any message counts for, beside its data.
	overhead = 2 << 10
	// MaxHeaderBytes bounds a message's ce- headers.
	MaxHeaderBytes = 32 << 10
	// maxRefusals is how many refused messages in quick succession cost a client its connection.
	maxRefusals = 10_000
)

// letter is a client's message on its way to the inbox.
type letter struct {
	received, stored *nats.Msg
	tenant, user     string
	// from is nil on an unguarded server.
	from *pass
}

func (l letter) size() int { return l.stored.Size() + overhead }

// queues holds a tenant's letters, by user.
type queues struct {
	bytes int
	users map[string]*queue
	turns chan struct{}
}

type queue struct {
	bytes   int
	letters []letter
}

// relay takes one message of a client's. The client is acknowledged only once the inbox has it.
func (d *Door) relay(msg *nats.Msg) {
	// Whoever reads the log can have it delivered to any subject, but its messages keep their own.
	if !strings.HasPrefix(msg.Subject, "rein.in.") {
		return
	}
	l := letter{received: msg}
	if !d.unguarded {
		if l.from = d.passOf(msg); l.from == nil {
			d.refuse(l, api.Unauthorized.Errorf("the server did not say whose message this is; connect again"))
		}
		if l.from == nil || l.from.evicted.Load() {
			return
		}
	}
	who, err := d.sender(&l)
	if err == nil {
		l.stored, err = forInbox(msg, who)
	}
	if err == nil {
		err = d.enqueue(l)
	}
	if err != nil {
		d.refuse(l, err)
	}
}

func (d *Door) sender(l *letter) (who api.Caller, err error) {
	if l.tenant, l.user, err = Sender(l.received.Subject); err != nil {
		return who, api.Invalid.Errorf("the subject is not rein.in.<tenant>.<user>, with other bytes than A-Za-z0-9_- encoded as in %%2E")
	}
	if l.from != nil {
		return d.keeper.Vouch(l.from.Token, l.user)
	}
	t, err := d.keeper.Guess(d.ctx, l.tenant, l.user)
	if err != nil {
		return who, err
	}
	return d.keeper.Vouch(t, l.user)
}

// forInbox keeps only a CloudEvent's headers. Those of JetStream would steer a stream that all tenants share.
func forInbox(msg *nats.Msg, who api.Caller) (*nats.Msg, error) {
	caller, err := event.Marshal(who)
	stored := &nats.Msg{Subject: "rein.inbox." + Key(who.Tenant, who.User), Header: nats.Header(eventHeader(msg))}
	if stored.Size() > MaxHeaderBytes || len(msg.Data) > chunkBytes {
		stored.Header = nats.Header{MetaOversize: {"true"}}
	} else {
		stored.Data = msg.Data
	}
	stored.Header.Set(MetaCaller, string(caller))
	return stored, err
}

func eventHeader(msg *nats.Msg) http.Header {
	header := http.Header{}
	for name, values := range msg.Header {
		if name = http.CanonicalHeaderKey(name); name == "Content-Type" || strings.HasPrefix(name, "Ce-") {
			header[name] = values
		}
	}
	return header
}

func (d *Door) enqueue(l letter) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tenants == nil {
		return api.Unavailable.Errorf("this gateway is stopping, and it is safe to send again")
	}
	tenant := d.tenants[l.tenant]
	if tenant == nil {
		tenant = &queues{users: map[string]*queue{}, turns: make(chan struct{}, sendersAtOnce)}
		d.tenants[l.tenant] = tenant
	}
	q := tenant.users[l.user]
	if tenant.bytes > tenantBytes || q != nil && q.bytes > senderBytes {
		return api.Busy.Errorf("too many messages are waiting to be stored; wait for their acknowledgements")
	}
	if q == nil {
		q = &queue{}
		tenant.users[l.user] = q
		d.storing.Go(func() { d.empty(tenant, q, l.tenant, l.user) })
	}
	q.letters, q.bytes, tenant.bytes = append(q.letters, l), q.bytes+l.size(), tenant.bytes+l.size()
	return nil
}

// empty stores a user's letters in order, taking turns with the tenant's other users.
func (d *Door) empty(all *queues, q *queue, tenant, user string) {
	for {
		d.mu.Lock()
		n := min(len(q.letters), storedAtOnce)
		letters := append([]letter{}, q.letters[:n]...)
		clear(q.letters[:n])
		q.letters = q.letters[n:]
		for _, l := range letters {
			q.bytes, all.bytes = q.bytes-l.size(), all.bytes-l.size()
		}
		if n == 0 {
			if delete(all.users, user); len(all.users) == 0 {
				delete(d.tenants, tenant)
			}
		}
		if d.mu.Unlock(); n == 0 {
			return
		}
		all.turns <- struct{}{}
		d.store(letters)
		<-all.turns
	}
}

func (d *Door) store(letters []letter) {
	futures, failures := make([]jetstream.PubAckFuture, len(letters)), make([]error, len(letters))
	for i, l := range letters {
		if failures[i] = d.ctx.Err(); failures[i] == nil {
			// A retry would put it behind later ones.
			futures[i], failures[i] = d.js.PublishMsgAsync(l.stored, jetstream.WithRetryAttempts(0))
		}
	}
	for i, l := range letters {
		err := failures[i]
		if err == nil {
			select {
			case ack := <-futures[i].Ok():
				d.respond(l, fmt.Appendf(nil, `{"stream":%q,"seq":%d}`, inboxStream, ack.Sequence))
				continue
			case err = <-futures[i].Err():
			case <-d.ctx.Done():
				err = context.Cause(d.ctx)
			}
		}
		if full, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(full.Description, "per subject") {
			d.refuse(l, api.Busy.Errorf("the inbox holds %d unread messages of this user's; send it again later", maxUnread))
		} else {
			d.refuse(l, api.Unavailable.Errorf("the inbox did not take the message, and it is safe to send again"))
		}
	}
}

// refuse tells the sender that a message is not stored. Any client can overhear an acknowledgement, so why must name nobody.
func (d *Door) refuse(l letter, why error) {
	problem := api.ProblemOf(why)
	if l.received.Reply != "" {
		d.respond(l, fmt.Appendf(nil, `{"error":{"code":%d,"description":%s}}`, problem.Status, event.Text(problem.Detail)))
	} else if l.user != "" {
		d.keeper.TurnAway(l.tenant, l.user, eventHeader(l.received), l.received.Data, problem)
	}
	// Past this, refusing one client would take the time of all the others.
	if l.from != nil && api.Lasting(why) && !l.from.refusals.Allow() && !l.from.evicted.Swap(true) {
		d.Logger().Warn("closing a NATS connection that goes on sending what is refused", "token", l.from.Token.ID, "tenant", l.tenant, "user", l.user)
		d.kick(l.from.Server, l.from.Client)
	}
}

// respond goes out with the gateway's rights, so it goes only to an inbox.
func (d *Door) respond(l letter, ack []byte) {
	if d.unguarded || strings.HasPrefix(l.received.Reply, "_") {
		_ = l.received.Respond(ack) // a client that asked, and hears nothing, sends again
	}
}
