package bus

import (
	"context"
	"fmt"

	"github.com/rein-harness/rein/internal/event"
)

// Logged returns a task's events in some of its packs, without those that have been trimmed.
// Unlike Events it needs no fold and no auditor.
func (c *Conn) Logged(ctx context.Context, key event.Key, packs []uint64) ([]*event.Event, error) {
	if len(packs) == 0 {
		return nil, nil
	}
	last := packs[len(packs)-1]
	msg, err := c.next(ctx, logStream, "rein.log.*.*", last)
	if err != nil || msg == nil || msg.Sequence != last {
		return nil, err
	}
	var partition int
	if _, err := fmt.Sscanf(msg.Subject, "rein.log.%d.", &partition); err != nil {
		return nil, err
	}
	var events []*event.Event
	for _, seq := range packs {
		placed, err := c.logged(ctx, partition, seq, key)
		if err != nil {
			return nil, err
		}
		for _, e := range placed {
			events = append(events, e.Event)
		}
	}
	return events, nil
}

// EndedPacks returns where the log holds a task that has ended and left memory, or nil for any other.
func (c *Conn) EndedPacks(ctx context.Context, key event.Key) ([]uint64, error) {
	line, _, err := NewTable[entry](c, taskIndex).Get(ctx, indexKey(key))
	return line.Packs, err
}
