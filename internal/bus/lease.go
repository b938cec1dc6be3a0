package bus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/wait"
)

// Leases only spread partitions over replicas. Safety rests on fencing.
//
// A replica measures time in its own beats as they come back from the server, so one that
// was frozen or cut off does not take the others for dead.
const (
	beatEvery   = 400 * time.Millisecond
	beatsToJoin = 3
	beatsToDie  = 8
)

// beat is what a replica tells the others of its service.
type beat struct {
	ID         string `json:"id"`
	Generation int    `json:"generation"`
	Holds      []int  `json:"holds"`
	Leaving    bool   `json:"leaving"`
	heardAt    int
}

type holder func(lease context.Context, partition int) error

// share runs hold for each partition that is this replica's to have, until ctx ends and all have returned.
func (c *Conn) share(ctx context.Context, hold holder) error {
	ownedPartitions.WithLabelValues(string(c.cred.Service)) // a replica that owns none says so
	keep := func(lease context.Context, partition int) {
		defer c.holding(partition)()
		if err := hold(lease, partition); err != nil && lease.Err() == nil {
			c.Logger().Warn("lost a partition", "partition", partition, "reason", err)
			if _ = wait.For(lease, beatEvery); errors.Is(err, pack.ErrKeyRetired) {
				_ = wait.For(lease, time.Minute) // only a restart with the new key helps
			}
		}
	}
	if !c.opts.Sole {
		return c.negotiate(ctx, keep)
	}
	var wg sync.WaitGroup
	for partition := range c.partitions {
		wg.Go(func() {
			for ctx.Err() == nil {
				keep(ctx, partition)
			}
		})
	}
	wg.Wait()
	return nil
}

func (c *Conn) negotiate(ctx context.Context, keep func(context.Context, int)) error {
	heard := make(chan *nats.Msg, 1024)
	sub, err := c.nc.ChanSubscribe("rein.lease."+string(c.cred.Service), heard)
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }()
	var (
		self     = beat{ID: event.NewID(""), Generation: c.cred.Generation}
		members  = map[string]beat{}
		held     = map[int]context.CancelFunc{}
		returned = make(chan int)
		beats    int
		ticker   = time.NewTicker(beatEvery)
	)
	defer ticker.Stop()
	announce := func() {
		self.Holds, self.Leaving = slices.Collect(maps.Keys(held)), ctx.Err() != nil
		raw, _ := json.Marshal(self)
		_ = c.nc.Publish(sub.Subject, raw) // a beat that is lost is a beat not heard
	}
	for announce(); ctx.Err() == nil || len(held) > 0; {
		var ended <-chan struct{}
		if !self.Leaving {
			ended = ctx.Done()
		}
		select {
		case <-ticker.C:
			announce()
		case <-ended:
			announce()
		case partition := <-returned:
			held[partition]()
			delete(held, partition)
		case msg := <-heard:
			var b beat
			if msg.Subject != sub.Subject || json.Unmarshal(msg.Data, &b) != nil {
				continue
			}
			if b.ID == self.ID {
				beats++
			}
			b.heardAt = beats
			members[b.ID] = b
			maps.DeleteFunc(members, func(_ string, m beat) bool { return beats-m.heardAt > beatsToDie })
			if b.ID != self.ID || beats < beatsToJoin || ctx.Err() != nil {
				continue
			}
			for partition, owner := range assign(members, c.partitions) {
				switch giveUp := held[partition]; {
				case owner != self.ID && giveUp != nil:
					giveUp()
				case owner == self.ID && giveUp == nil && !heldByAnother(members, self.ID, partition):
					lease, cancel := context.WithCancel(ctx)
					held[partition] = cancel
					go func() { keep(lease, partition); returned <- partition }()
				}
			}
		}
	}
	announce()
	_ = c.nc.FlushTimeout(time.Second) // unheard, the others wait until this replica counts as dead
	return nil
}

func heldByAnother(members map[string]beat, self string, partition int) bool {
	for id, m := range members {
		if id != self && slices.Contains(m.Holds, partition) {
			return true
		}
	}
	return false
}

// assign gives each partition to the replica that ranks highest for it and still has room, so that
// loads are even and few partitions move. Only replicas with the newest signing key take part.
func assign(members map[string]beat, partitions int) []string {
	var ids []string
	newest := 0
	for id, m := range members {
		if !m.Leaving && m.Generation > newest {
			ids, newest = nil, m.Generation
		}
		if !m.Leaving && m.Generation == newest {
			ids = append(ids, id)
		}
	}
	owners := make([]string, partitions)
	if len(ids) == 0 {
		return owners
	}
	load, even, extra := map[string]int{}, partitions/len(ids), partitions%len(ids)
	for partition := range owners {
		rank := func(id string) uint64 { return hash(id, strconv.Itoa(partition)) }
		slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
		owner := ids[slices.IndexFunc(ids, func(id string) bool { return load[id] < even || load[id] == even && extra > 0 })]
		if load[owner]++; load[owner] > even {
			extra--
		}
		owners[partition] = owner
	}
	return owners
}

// hash is the same in every process and version: it also places tasks.
func hash(ids ...string) uint64 {
	sum := sha256.Sum256([]byte(Key(ids...)))
	return binary.BigEndian.Uint64(sum[:])
}
