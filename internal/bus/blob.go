package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/event"
)

// chunkBytes keeps a message well under NATS's default limit of 1 MiB.
const chunkBytes = 768 << 10

// ErrNoBlob means that a stored payload is not there, or not whole.
var ErrNoBlob = errors.New("the stored payload is missing")

// Blobs are chunks in a plain stream, named by their hash. NATS's own object store makes a
// consumer for each read and allows roll-ups, with which any writer could purge it.
func blobSubject(writer event.Service, shelf, sum, chunk string) string {
	return "rein.blob." + string(writer) + "." + shelf + "." + sum + "." + chunk
}

// partitionShelf holds the blobs that a partition's events refer to.
func partitionShelf(partition int) string { return strconv.Itoa(partition) }

const headerChunks = "Rein-Chunks"

func blobName(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

func (c *Conn) putBlob(ctx context.Context, shelf string, body []byte) (string, error) {
	sum := blobName(body)
	chunks := slices.Collect(slices.Chunk(s2.Encode(nil, body), chunkBytes))
	for i, chunk := range chunks {
		msg := &nats.Msg{Subject: blobSubject(c.cred.Service, shelf, sum, strconv.Itoa(i)), Data: chunk, Header: nats.Header{headerChunks: {strconv.Itoa(len(chunks))}}}
		if _, err := c.publish(ctx, msg); err != nil {
			return "", fmt.Errorf("store a large payload: %w", err)
		}
	}
	return sum, nil
}

func (c *Conn) getBlob(ctx context.Context, writer event.Service, shelf, sum string) ([]byte, error) {
	if raw, err := hex.DecodeString(sum); err != nil || len(raw) != sha256.Size {
		return nil, ErrNoBlob
	}
	var packed []byte
	for i, chunks := 0, 1; i < chunks; i++ {
		msg, err := c.last(ctx, blobStream, blobSubject(writer, shelf, sum, strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		if msg == nil {
			return nil, ErrNoBlob
		}
		chunks, _ = strconv.Atoi(msg.Header.Get(headerChunks))
		packed = append(packed, msg.Data...)
	}
	body, err := s2.Decode(nil, packed)
	if err != nil || blobName(body) != sum {
		return nil, ErrNoBlob
	}
	return body, nil
}

// publish stores one message and returns its sequence.
func (c *Conn) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := c.js.PublishMsg(ctx, msg)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// StoreResult stores a result that is too large for the log, and returns its hash.
func (s *Shard) StoreResult(ctx context.Context, result []byte) (sum string, err error) {
	err = s.conn.Persist(ctx, "store a large result", func() error {
		sum, err = s.conn.putBlob(ctx, partitionShelf(s.partition), result)
		return err
	})
	return sum, err
}

// LoadResult returns a result that StoreResult stored. It stays until its action is closed and audited.
func (c *Conn) LoadResult(ctx context.Context, partition int, sum string) ([]byte, error) {
	return c.getBlob(ctx, event.Executor, partitionShelf(partition), sum)
}
