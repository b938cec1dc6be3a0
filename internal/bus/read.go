package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

const heartbeat = time.Second

// logMessage is whatever the log holds at one sequence, pack or not.
type logMessage struct {
	seq     uint64
	subject string
	header  nats.Header
	body    []byte
}

func (m logMessage) service() event.Service {
	return event.Service(m.subject[strings.LastIndexByte(m.subject, '.')+1:])
}

func partitionFilter(partition int) string { return "rein.log." + strconv.Itoa(partition) + ".*" }

// read passes a partition's messages after a sequence to each, in order and with none left out,
// until it or the link fails. The library's ordered consumer is not used, because it notices
// a lost last message only when another follows, and takes many seconds to recover.
func (c *Conn) read(ctx context.Context, partition int, after uint64, each func(logMessage) error) error {
	sub, err := c.nc.SubscribeSync(c.nc.NewInbox())
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	defer func() { stop(); _ = sub.Unsubscribe() }()
	// Flow control bounds what is pending.
	if err := sub.SetPendingLimits(-1, -1); err != nil {
		return err
	}
	create, cancel := context.WithTimeout(ctx, requestTimeout)
	_, err = c.js.CreatePushConsumer(create, logStream, jetstream.ConsumerConfig{
		Name: event.NewID(string(c.cred.Service) + "_"), DeliverSubject: sub.Subject, FilterSubject: partitionFilter(partition),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, AckPolicy: jetstream.AckNonePolicy,
		FlowControl: true, IdleHeartbeat: heartbeat, InactiveThreshold: 5 * time.Second, MemoryStorage: true, Replicas: 1,
	})
	cancel()
	if err != nil {
		return err
	}
	for delivered := uint64(0); ; {
		msg, err := sub.NextMsg(5 * heartbeat / 2)
		if err != nil {
			return err
		}
		if msg.Subject == sub.Subject {
			if err := c.control(msg, delivered); err != nil {
				return err
			}
			continue
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if delivered++; meta.Sequence.Consumer != delivered {
			return errors.New("a message was lost on the way")
		}
		if err := each(logMessage{meta.Sequence.Stream, msg.Subject, msg.Header, msg.Data}); err != nil {
			return err
		}
	}
}

// control answers flow control, and checks a heartbeat's count against ours.
func (c *Conn) control(msg *nats.Msg, delivered uint64) error {
	if status := msg.Header.Get("Status"); status != "100" {
		return fmt.Errorf("the consumer ended: %s %s", status, msg.Header.Get("Description"))
	}
	if sent := msg.Header.Get("Nats-Last-Consumer"); sent != "" && sent != strconv.FormatUint(delivered, 10) {
		return errors.New("a message was lost on the way")
	}
	for _, subject := range []string{msg.Reply, msg.Header.Get("Nats-Consumer-Stalled")} {
		if subject != "" {
			return c.nc.Publish(subject, nil)
		}
	}
	return nil
}

// invalidPack is why a message is no valid pack. Readers step over it.
type invalidPack struct{ error }

func (e invalidPack) Unwrap() error { return e.error }

// open verifies and decodes a message, once for all the readers of this process.
func (c *Conn) open(ctx context.Context, partition int, m logMessage) (pack.Commit, error) {
	if p := c.opened.get(m); p != nil {
		return pack.Commit{Pack: p, Seq: m.seq}, nil
	}
	body := m.body
	if sum := m.header.Get(headerBlob); sum != "" {
		var err error
		if body, err = c.getBlob(ctx, m.service(), partitionShelf(partition), sum); errors.Is(err, ErrNoBlob) {
			return pack.Commit{}, invalidPack{err}
		} else if err != nil {
			return pack.Commit{}, err
		}
	}
	p, err := pack.Open(c.verifier, partition, m.service(), m.header.Get, body)
	if err != nil {
		return pack.Commit{}, invalidPack{err}
	}
	c.opened.put(m, p, len(body))
	return pack.Commit{Pack: p, Seq: m.seq}, nil
}

// cacheBytes of pack bodies cover the distance between a process's writers and its slowest reader.
const cacheBytes = 8 << 20

// packCache holds the latest packs that this process wrote or opened.
type packCache struct {
	mu      sync.Mutex
	entries map[string]cached
	order   []string
	size    int
}

type cached struct {
	logMessage
	pack *pack.Pack
	size int
}

func (pc *packCache) put(m logMessage, p *pack.Pack, size int) {
	const overhead = 1024
	signature := m.header.Get(pack.HeaderSignature)
	pc.mu.Lock()
	defer pc.mu.Unlock()
	if pc.entries == nil {
		pc.entries = map[string]cached{}
	}
	if _, ok := pc.entries[signature]; ok {
		return
	}
	pc.entries[signature] = cached{m, p, size + overhead}
	pc.order, pc.size = append(pc.order, signature), pc.size+size+overhead
	for pc.size > cacheBytes && len(pc.order) > 1 {
		pc.size -= pc.entries[pc.order[0]].size
		delete(pc.entries, pc.order[0])
		pc.order = pc.order[1:]
	}
}

// get returns the pack for a message that is the same to the byte as a cached one, or nil.
func (pc *packCache) get(m logMessage) *pack.Pack {
	pc.mu.Lock()
	entry, ok := pc.entries[m.header.Get(pack.HeaderSignature)]
	pc.mu.Unlock()
	if !ok || entry.subject != m.subject || !bytes.Equal(entry.body, m.body) || entry.header.Get(headerBlob) != m.header.Get(headerBlob) {
		return nil
	}
	for name := range entry.header {
		if strings.HasPrefix(name, "Rein-") && entry.header.Get(name) != m.header.Get(name) {
			return nil
		}
	}
	return entry.pack
}
