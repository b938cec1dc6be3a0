package bus_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestAGroupCommitGivesEachWriteItsOwnRevision(t *testing.T) {
	t.Parallel()
	const writes = 24
	for name, c := range map[string]struct {
		key     func(i int) string
		winners int
	}{
		"no conflict":           {func(i int) string { return fmt.Sprint("k", i) }, writes},
		"a key that was taken":  {func(i int) string { return []string{"taken", fmt.Sprint("k", i)}[min(i, 1)] }, writes - 1},
		"rivals in one group":   {func(i int) string { return fmt.Sprint("k", i/2) }, writes / 2},
		"all want the same key": {func(int) string { return "k" }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			conn := newSite(t).process(bus.Options{}).As(event.Executor)
			table := bus.NewTable[int](conn, bus.Ledger)
			_, err := table.Put(t.Context(), "taken", -1, 0)
			reintest.Must(t, err)
			gathered, release := conn.Hold(bus.Ledger, writes)
			var (
				revisions [writes]uint64
				errs      [writes]error
				wg        sync.WaitGroup
			)
			for i := range writes {
				wg.Go(func() { revisions[i], errs[i] = table.Put(t.Context(), c.key(i), i, 0) })
			}
			reintest.Eventually(t, "the writes have queued", gathered)
			release()
			wg.Wait()

			winners := 0
			for i := range writes {
				value, revision, err := table.Get(t.Context(), c.key(i))
				reintest.Must(t, err)
				if errs[i] == nil && value == i && revision == revisions[i] {
					winners++
				} else if !errors.Is(errs[i], bus.ErrConflict) || value == i {
					t.Errorf("write %d got revision %d and %v, and its key holds %d at %d", i, revisions[i], errs[i], value, revision)
				}
			}
			if winners != c.winners {
				t.Errorf("%d writes won, want %d", winners, c.winners)
			}
		})
	}
}

func TestNoChangeToAHotKeyIsLost(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	var table bus.Table[int]
	var wg sync.WaitGroup
	for range 2 {
		replica := bus.NewTable[int](site.process(bus.Options{}).As(event.Gatekeeper), bus.Counters)
		table = replica
		for range 20 {
			wg.Go(func() {
				for range 5 {
					if err := replica.Merge("hot", func(n *int) bool { *n++; return true }); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	wg.Wait()
	if n, _, err := table.Get(t.Context(), "hot"); n != 200 || err != nil {
		t.Errorf("200 increments gave %d, %v", n, err)
	}
}

func TestAValueMayBeLargerThanAMessage(t *testing.T) {
	t.Parallel()
	p := newSite(t).process(bus.Options{})
	writer, reader := bus.NewTable[string](p.As(event.Gatekeeper), bus.Conversations), bus.NewTable[string](p.As(event.Planner), bus.Conversations)
	for _, want := range []string{noise(3 << 20), noise(2 << 20), "small"} {
		_, err := writer.Update(t.Context(), "key", func(value *string, _ bool) bool { *value = want; return true })
		reintest.Must(t, err)
		if got, _, err := reader.Get(t.Context(), "key"); got != want || err != nil {
			t.Fatalf("stored %d bytes and read %d, %v", len(want), len(got), err)
		}
	}
	blobs, err := p.As(event.Gatekeeper).JetStream().Stream(t.Context(), "REIN_BLOBS")
	reintest.Must(t, err)
	if left := blobs.CachedInfo().State.Msgs; left != 0 {
		t.Errorf("%d chunks of the replaced values are left", left)
	}
}
