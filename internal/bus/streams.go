package bus

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

// The streams that are not tables.
const (
	logStream    = "REIN_LOG"
	inboxStream  = "REIN_INBOX"
	outboxStream = "REIN_OUTBOX"
	asideStream  = "REIN_SET_ASIDE"
	blobStream   = "REIN_BLOBS"
)

// The log's metadata.
const (
	metaFormat     = "rein.format"
	metaID         = "rein.id"
	metaRoot       = "rein.root"
	metaPartitions = "rein.partitions"
	metaSole       = "rein.embedded"
)

// MaxPartitions bounds --partitions.
const MaxPartitions = 256

func streamConfigs() []jetstream.StreamConfig {
	const gib = 1 << 30
	configs := []jetstream.StreamConfig{
		{Name: blobStream, Subjects: []string{"rein.blob.>"}, MaxMsgsPerSubject: 1},
		{
			// A full inbox refuses the publisher, and one user's flood fills only their own share.
			Name: inboxStream, Subjects: []string{TopicInbox}, Retention: jetstream.WorkQueuePolicy, MaxMsgSize: 1 << 20,
			Discard: jetstream.DiscardNew, MaxBytes: gib, MaxMsgsPerSubject: maxUnread, DiscardNewPerSubject: true,
		},
		{Name: outboxStream, Subjects: []string{TopicNotices}, Retention: jetstream.WorkQueuePolicy, Duplicates: 10 * time.Minute},
		{Name: asideStream, Subjects: []string{TopicSetAside}, MaxAge: 30 * 24 * time.Hour, MaxBytes: gib / 4},
	}
	for _, t := range tables {
		configs = append(configs, jetstream.StreamConfig{
			Name: t.stream(), Subjects: []string{t.subject(">")}, MaxMsgsPerSubject: 1, MaxMsgs: t.maxKeys, MaxAge: t.maxAge, AllowAtomicPublish: true,
		})
	}
	return configs
}

// prepare opens the log, and checks that this process can read it.
func (c *Conn) prepare(ctx context.Context) error {
	var meta map[string]string
	var refusal error
	err := c.Persist(ctx, "open the log, which the gatekeeper makes when it first starts", func() error {
		stream, err := c.js.Stream(ctx, logStream)
		if errors.Is(err, jetstream.ErrStreamNotFound) && c.cred.Service == event.Gatekeeper {
			stream, err = c.create(ctx)
		}
		if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			refusal = err
			return nil
		}
		if err == nil {
			meta = stream.CachedInfo().Config.Metadata
		}
		return err
	})
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	c.id = meta[metaID]
	c.partitions, _ = strconv.Atoi(meta[metaPartitions])
	switch {
	case meta[metaFormat] != pack.Version || c.partitions < 1:
		return fmt.Errorf("the log has format %q, and this version of Rein reads %q", meta[metaFormat], pack.Version)
	case meta[metaRoot] != hex.EncodeToString(c.cred.Root):
		return errors.New("the log was made with other keys than these: give --keys the folder that it was made with")
	case meta[metaSole] == "true" && !c.opts.Sole:
		return errors.New("this is the embedded server of a `rein up`, which no other process may join: run the services on an external NATS")
	case c.opts.Partitions != 0 && c.opts.Partitions != c.partitions:
		return fmt.Errorf("the log has %d partitions, which is fixed when it is made, and --partitions says %d", c.partitions, c.opts.Partitions)
	}
	return nil
}

// create makes the log last, so that whoever finds it finds every stream.
func (c *Conn) create(ctx context.Context) (jetstream.Stream, error) {
	partitions, replicas := 1, 1
	if !c.opts.Sole {
		partitions = 16
		if c.nc.ConnectedClusterName() != "" {
			replicas = 3
		}
	}
	format := map[string]string{metaFormat: pack.Version}
	meta := map[string]string{
		metaID: event.NewID("log_"), metaRoot: hex.EncodeToString(c.cred.Root),
		metaPartitions: strconv.Itoa(cmp.Or(c.opts.Partitions, partitions)), metaSole: strconv.FormatBool(c.opts.Sole),
	}
	maps.Copy(meta, format)
	var stream jetstream.Stream
	for _, config := range append(streamConfigs(), jetstream.StreamConfig{Name: logStream, Subjects: []string{"rein.log.>"}, Metadata: meta}) {
		config.Storage, config.Replicas, config.DenyDelete = jetstream.FileStorage, cmp.Or(c.opts.Replicas, replicas), true
		if config.Metadata == nil {
			config.Metadata = format
		}
		var err error
		if stream, err = c.js.CreateStream(ctx, config); err != nil {
			return nil, fmt.Errorf("make the stream %s: %w", config.Name, err)
		}
	}
	return stream, nil
}

// stream returns a handle on a stream.
func (c *Conn) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if s, ok := c.handles.Load(name); ok {
		return s.(jetstream.Stream), nil
	}
	s, err := c.fresh(ctx, name)
	if err == nil {
		c.handles.Store(name, s)
	}
	return s, err
}

// fresh returns a new handle on a stream, with its state as it is now.
// A shared handle must not be asked for that, since asking changes it.
func (c *Conn) fresh(ctx context.Context, name string) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.js.Stream(ctx, name)
}

// last returns the last message on a subject, or nil. No stream allows direct gets, so the leader answers.
func (c *Conn) last(ctx context.Context, stream, subject string) (*jetstream.RawStreamMsg, error) {
	return c.get(ctx, stream, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetLastMsgForSubject(ctx, subject)
	})
}

// next returns the first message at or after seq that matches a filter, or nil.
func (c *Conn) next(ctx context.Context, stream, filter string, seq uint64) (*jetstream.RawStreamMsg, error) {
	return c.get(ctx, stream, func(ctx context.Context, s jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return s.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(filter))
	})
}

func (c *Conn) get(ctx context.Context, stream string, ask func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := c.stream(ctx, stream)
	if err := cmp.Or(c.halted(), err); err != nil {
		return nil, err
	}
	msg, err := ask(ctx, s)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

// purge removes a stream's messages that match a filter and lie below a sequence. Zero is no bound.
func (c *Conn) purge(ctx context.Context, stream, filter string, below uint64) error {
	ctx, cancel := context.WithTimeout(ctx, 10*requestTimeout)
	defer cancel()
	s, err := c.stream(ctx, stream)
	if err != nil {
		return err
	}
	return s.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(below))
}

// isConflict reports whether JetStream refused a message for its expected sequence.
func isConflict(err error) bool {
	const inFlight = 10164 // a cluster's answer while another write to the subject is being replicated
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == inFlight)
}
