package bus

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/api"
)

// JetStream stores messages one at a time as they come. So it is given only a few of each sender's,
// and the rest wait in the gateway, where they are in nobody else's way.
const (
	storedAtOnce, sendersAtOnce = 16, 8
	senderBytes, tenantBytes    = 32 << 20, 128 << 20
	// overhead is what any message counts for, beside its size.
	overhead = 2 << 10
	// maxWait leaves time to answer: the server lets the gateway do so for 30 s.
	maxWait = 20 * time.Second
)

var errBacklog = api.Busy.Errorf("too many messages are waiting to be stored; wait for their acknowledgements")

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
		return errBacklog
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
		if l.received.Reply != "" && time.Since(l.came) > maxWait {
			failures[i] = errBacklog
		} else if failures[i] = d.ctx.Err(); failures[i] == nil {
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
				err = d.ctx.Err()
			}
		}
		if full, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(full.Description, "per subject") {
			err = api.Busy.Errorf("the inbox holds %d unread messages of this user's; send it again later", maxUnread)
		} else if !api.Busy.Has(err) {
			err = api.Unavailable.Errorf("the inbox did not take the message, and it is safe to send again")
		}
		d.refuse(l, err)
	}
}
