package bus

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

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

const (
	// MaxHeaderBytes bounds a message's ce- headers.
	MaxHeaderBytes = 32 << 10
	// maxRefusals is how many refused messages in quick succession cost a client its connection.
	maxRefusals = 10_000
)

// letter is a client's message on its way to the inbox.
type letter struct {
	received, stored *nats.Msg
	tenant, user     string
	came             time.Time
	// from is nil on an unguarded server.
	from *pass
}

func (l letter) size() int { return l.stored.Size() + overhead }

// relay takes one message of a client's. The client is acknowledged only once the inbox has it.
func (d *Door) relay(msg *nats.Msg) {
	// Whoever reads the log can have it delivered to any subject, but its messages keep their own.
	if !strings.HasPrefix(msg.Subject, "rein.in.") {
		return
	}
	l := letter{received: msg, came: time.Now()}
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
