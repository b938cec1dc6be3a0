package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// Placed is an event with the sequence of its pack.
type Placed struct {
	Seq uint64 `json:"seq"`
	*event.Event
}

// Cursor is a place in a task's events. Its zero value is their start.
type Cursor struct{ after uint64 }

// Events returns a task's events after the cursor, and moves the cursor past them.
// Those that have been trimmed from the log come from ClickHouse.
func (c *Conn) Events(ctx context.Context, it *Found, cursor *Cursor) ([]*event.Event, error) {
	key := event.Key{Tenant: it.Tenant, Task: it.ID}
	var events []*event.Event
	var ahead map[uint64][]Placed
	for i, seq := range it.packs {
		if seq <= cursor.after {
			continue
		}
		var err error
		if _, read := ahead[seq]; !read {
			ahead, err = c.loggedAtOnce(ctx, it.partition, it.packs[i:min(i+packsAtOnce, len(it.packs))], key)
		}
		placed := ahead[seq]
		if err == nil && placed == nil {
			placed, err = c.audited(ctx, key, seq-1, it.packs[len(it.packs)-1])
		}
		if err != nil {
			return nil, err
		}
		if len(placed) == 0 || placed[0].Seq != seq {
			return nil, api.NotFound.Errorf("part %d of the task's %d is in neither the log nor ClickHouse, where retention may have dropped it", i+1, len(it.packs))
		}
		for _, e := range placed {
			events, cursor.after = append(events, e.Event), e.Seq
		}
	}
	return events, nil
}

// packsAtOnce is how many packs are read together. Each costs a round trip and a signature, and a long task has thousands.
const packsAtOnce = 16

func (c *Conn) loggedAtOnce(ctx context.Context, partition int, packs []uint64, key event.Key) (map[uint64][]Placed, error) {
	read := make([][]Placed, len(packs))
	var group errgroup.Group
	for i, seq := range packs {
		group.Go(func() (err error) {
			read[i], err = c.logged(ctx, partition, seq, key)
			return err
		})
	}
	err := group.Wait()
	bySeq := make(map[uint64][]Placed, len(packs))
	for i, seq := range packs {
		bySeq[seq] = read[i]
	}
	return bySeq, err
}

// logged returns a task's events in the pack at seq, or nil if it has been trimmed.
func (c *Conn) logged(ctx context.Context, partition int, seq uint64, key event.Key) ([]Placed, error) {
	msg, err := c.next(ctx, logStream, partitionFilter(partition), seq)
	if err != nil || msg == nil || msg.Sequence != seq {
		return nil, err
	}
	commit, err := c.open(ctx, partition, logMessage{seq, msg.Subject, msg.Header, msg.Data})
	if errors.Is(err, ErrNoBlob) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var placed []Placed
	for _, e := range commit.Events {
		if e.Data != nil && e.Key() == key {
			placed = append(placed, Placed{seq, e})
		}
	}
	return placed, nil
}

// trailQuery asks for a task's events in packs after a sequence. They come as JSON, a slice of bytes at a time.
type trailQuery struct {
	event.Key
	After  uint64 `json:"after"`
	Offset int    `json:"offset"`
}

type trailPage struct {
	Bytes []byte `json:"bytes"`
	More  bool   `json:"more"`
}

// audited returns a task's events from ClickHouse, in packs after one sequence and through another. Zero is no bound.
func (c *Conn) audited(ctx context.Context, key event.Key, after, through uint64) ([]Placed, error) {
	var all []Placed
	for {
		var body []byte
		for page := (trailPage{More: true}); page.More; body = append(body, page.Bytes...) {
			var err error
			if page, err = askEvents.Ask(ctx, c, trailQuery{key, after, len(body)}); err != nil {
				return nil, fmt.Errorf("this task's events are only in ClickHouse: %w", err)
			}
		}
		var placed []Placed
		if json.Unmarshal(body, &placed) != nil {
			return nil, errors.New("the task's events changed in ClickHouse while they were read")
		}
		if len(placed) == 0 {
			return all, nil
		}
		for _, e := range placed {
			if through != 0 && e.Seq > through {
				return all, nil
			}
			e.Open(event.WriterOf(e.Source))
			all, after = append(all, e), e.Seq
		}
	}
}

// TrimmedEvents answers for events that the log no longer holds. read returns a task's events in some whole packs after a sequence.
func TrimmedEvents(read func(ctx context.Context, key event.Key, after uint64) ([]Placed, error)) Responder {
	const pageBytes = 512 << 10
	return askEvents.By(func(ctx context.Context, q trailQuery) (trailPage, error) {
		placed, err := read(ctx, q.Key, q.After)
		if err != nil {
			return trailPage{}, err
		}
		body, err := event.Marshal(placed)
		body = body[min(max(q.Offset, 0), len(body)):]
		return trailPage{Bytes: body[:min(len(body), pageBytes)], More: len(body) > pageBytes}, err
	})
}
