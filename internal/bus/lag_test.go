package bus_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func TestAStuckFoldIsBehindByItsOldestUnreadPack(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	shard, _ := site.process(bus.Options{}).own(event.Gatekeeper)
	reader := site.process(bus.Options{}).follow()
	unread := func() bus.Backlog {
		left, err := reader.Unread(t.Context())
		reintest.Must(t, err)
		return left
	}
	stuck, freed := make(chan struct{}), make(chan struct{})
	free := sync.OnceFunc(func() { close(freed) })
	defer free()
	go reader.Folds(func(int, *task.Partition, []event.Service) { close(stuck); <-freed })
	if <-stuck; !unread().Oldest.IsZero() {
		t.Fatal("a fold with nothing to read is behind")
	}
	reintest.Must(t, shard.Append(admit("a")))
	first := unread().Oldest
	reintest.Must(t, shard.Append(admit("b")))
	if first.IsZero() || !unread().Oldest.Equal(first) {
		t.Fatalf("it is behind since %v, and after another pack since %v", first, unread().Oldest)
	}
	free()
	reintest.Eventually(t, "it is no longer behind", func() bool { return unread().Oldest.IsZero() })
}

func TestOnlyAnEventsWriterWitnessesIt(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	seen := make(chan string, 8)
	witness := func(name string) *process {
		return site.process(bus.Options{Witness: func(e *event.Event, before, after *task.Task) {
			if before.Stop == nil && after.Stop != nil {
				seen <- name + " " + e.Task
			}
		}})
	}
	stop := &event.Stop{Status: event.Cancelled}
	first, second := witness("first"), witness("second")
	readers := []*bus.Conn{first.follow(), second.follow()}
	shard, _ := first.own(event.Gatekeeper)
	reintest.Must(t, shard.Append(admit("a"), admit("b"), about("a", stop)))
	shard, _ = second.own(event.Gatekeeper)
	reintest.Must(t, shard.Append(about("b", stop)))
	for _, reader := range readers {
		folded(t, reader)
	}
	if n := len(seen); n != 2 || !slices.Equal([]string{<-seen, <-seen}, []string{"first a", "second b"}) {
		t.Fatalf("%d events were witnessed, want each by its writer", n)
	}
}
