package bus

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The Watermill topics that are stored. Any other topic is a subject, published to whoever listens.
const (
	// TopicInbox holds what clients publish, from when a gateway has vouched for it until the log has it.
	TopicInbox = "rein.inbox.*.*"
	// TopicNotices holds webhook notices, until they are delivered.
	TopicNotices = "rein.notice"
	// TopicSetAside holds what could not be handled, with the reason, for 30 days.
	TopicSetAside = "rein.aside"
)

// The metadata that the subscriber adds to a message's own headers.
const (
	MetaSubject    = "Rein-Subject"
	MetaDeliveries = "Rein-Deliveries"
)

const (
	ackWait = 6 * time.Second
	// maxUnread bounds one user's messages in the inbox. Several such shares can be in hand, so that none holds up the rest.
	maxUnread   = 5000
	maxUnacked  = 4 * maxUnread
	edgeDurable = "rein"
)

// Edge is Watermill's Publisher and Subscriber over a service's connection.
type Edge struct {
	conn *Conn
	// Lanes names the sequences that a message belongs to. Those of one lane are handled one at a time,
	// in order. Nil, or no name, means any order.
	Lanes func(*message.Message) []string
}

// Edge returns the connection as a Watermill Publisher and Subscriber.
func (c *Conn) Edge() *Edge { return &Edge{conn: c} }

// Close does nothing: the connection outlives any handler, and a subscription ends with its context.
func (*Edge) Close() error { return nil }

// Publish implements message.Publisher.
func (e *Edge) Publish(topic string, messages ...*message.Message) error {
	for _, m := range messages {
		msg := &nats.Msg{Subject: topic, Data: m.Payload, Header: nats.Header{}}
		for name, value := range m.Metadata {
			msg.Header.Set(name, value)
		}
		var err error
		switch topic {
		case TopicSetAside:
			setAside.WithLabelValues(string(e.conn.cred.Service)).Inc()
			// The reason must fit beside a message that was as large as a message can be.
			msg.Data = msg.Data[:min(len(msg.Data), chunkBytes)]
			fallthrough
		case TopicNotices:
			msg.Header.Set(jetstream.MsgIDHeader, m.UUID)
			_, err = e.conn.publish(context.WithoutCancel(m.Context()), msg)
		default:
			err = e.conn.nc.PublishMsg(msg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Subscribe implements message.Subscriber for TopicInbox and TopicNotices.
// A message that is refused comes again, after a pause that grows to five minutes.
func (e *Edge) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	stream := map[string]string{TopicInbox: inboxStream, TopicNotices: outboxStream}[topic]
	if stream == "" {
		return nil, errors.New("no stream holds the topic " + topic)
	}
	sub := &subscription{Edge: e, stream: stream, out: make(chan *message.Message), lanes: map[string]chan struct{}{}}
	go func() {
		defer close(sub.out)
		defer sub.handling.Wait()
		// What a killed process had in hand would come again only after ackWait, behind later messages of its lane.
		if e.conn.opts.Sole && stream == inboxStream {
			_ = e.conn.js.DeleteConsumer(ctx, stream, edgeDurable) // there is none at the first start
		}
		_ = e.conn.Persist(ctx, "read "+stream, func() error { return sub.pull(ctx) })
	}()
	return sub.out, nil
}

type subscription struct {
	*Edge
	stream   string
	out      chan *message.Message
	handling sync.WaitGroup

	mu sync.Mutex
	// lanes holds, for each lane, a channel that is closed when its latest message is done with.
	lanes map[string]chan struct{}
}

func (s *subscription) pull(ctx context.Context) error {
	create, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := s.conn.js.CreateOrUpdateConsumer(create, s.stream, jetstream.ConsumerConfig{
		Durable: edgeDurable, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: maxUnacked,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(2*time.Second), jetstream.PullMaxMessages(256))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		// A reader of the log can have it delivered into a stream, where its messages keep their subject.
		if strings.HasPrefix(msg.Subject(), "rein.log.") {
			_ = msg.Term() // or it comes again, to the same end
			continue
		}
		m := message.NewMessage(s.stream+"-"+strconv.FormatUint(meta.Sequence.Stream, 10), msg.Data())
		for name := range msg.Headers() {
			// JetStream's own headers would steer the stream that a message is set aside in.
			if len(name) < 5 || !strings.EqualFold(name[:5], "Nats-") {
				m.Metadata.Set(name, msg.Headers().Get(name))
			}
		}
		m.Metadata.Set(MetaSubject, msg.Subject())
		m.Metadata.Set(MetaDeliveries, strconv.FormatUint(meta.NumDelivered, 10))
		m.SetContext(ctx)
		before, done := s.enter(m)
		s.handling.Go(func() {
			defer done()
			s.hand(ctx, msg, m, before, min(time.Second<<min(meta.NumDelivered-1, 9), 5*time.Minute))
		})
	}
}

// enter puts a message in its lanes. It may go once all of before are closed, and must call done after.
func (s *subscription) enter(m *message.Message) (before []chan struct{}, done func()) {
	if s.Lanes == nil {
		return nil, func() {}
	}
	lanes, mine := s.Lanes(m), make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lane := range lanes {
		if last := s.lanes[lane]; last != nil {
			before = append(before, last)
		}
		s.lanes[lane] = mine
	}
	return before, func() {
		close(mine)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, lane := range lanes {
			if s.lanes[lane] == mine {
				delete(s.lanes, lane)
			}
		}
	}
}

// hand gives a message to the router, and tells JetStream how it went. An answer that is lost means a redelivery.
func (s *subscription) hand(ctx context.Context, msg jetstream.Msg, m *message.Message, before []chan struct{}, pause time.Duration) {
	alive := time.NewTicker(ackWait / 3)
	defer alive.Stop()
	for handed := false; ; {
		var ahead chan struct{}
		var out chan *message.Message
		if len(before) > 0 {
			ahead = before[0]
		} else if !handed {
			out = s.out
		}
		select {
		case <-ahead:
			before = before[1:]
		case out <- m:
			handed = true
		case <-alive.C:
			_ = msg.InProgress()
		case <-m.Acked():
			_ = msg.Ack()
			return
		case <-m.Nacked():
			_ = msg.NakWithDelay(pause)
			return
		case <-ctx.Done():
			_ = msg.Nak()
			return
		}
	}
}
