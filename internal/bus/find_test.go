package bus_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/services/auditor"
)

func TestOldTasksComeBackFromClickHouse(t *testing.T) {
	bus.ShrinkIndex(t, 2)
	clickhouse, err := engine.Start(t.Context(), t.TempDir(), quiet)
	reintest.Must(t, err)
	t.Cleanup(func() { reintest.Must(t, clickhouse.Close()) })
	reintest.Must(t, clickhouse.Ready(t.Context()))
	p := newSite(t).process(eager)
	p.background(func(ctx context.Context) { _ = auditor.Run(ctx, p.As(event.Auditor), clickhouse.WriterDSN(), 0) })
	gatekeeper, _ := p.own(event.Gatekeeper)
	planner, _ := p.own(event.Planner)

	// The first task is over a page of the auditor's answer, and the third pushes it out of the index.
	ids, written := []string{"forgotten", "indexed", "latest"}, map[string][]*event.Event{}
	var lastPack uint64
	for i, id := range ids {
		events := []*event.Event{admit(id), turn(id), about(id, &event.Finished{Status: event.Completed, Answer: "answer of " + id})}
		if i == 0 {
			events[1].Data.(*event.Proposed).Turn.Text = noise(600 << 10)
		}
		for i, shard := range []*bus.Shard{gatekeeper, planner, gatekeeper} {
			reintest.Must(t, shard.Append(events[i]))
		}
		ended := gatekeeper.Current(scope(id).Key())
		reintest.Must(t, gatekeeper.Checkpoint(t.Context(), ended))
		written[id], lastPack = events, ended.Packs[2]
	}
	p.trimPast(gatekeeper, lastPack)

	reader := p.follow()
	for _, id := range ids {
		it, err := reader.Find(t.Context(), scope(id).Key())
		if err != nil || it.Status != event.Completed || it.Answer != "answer of "+id {
			t.Fatalf("%s: found %+v, %v", id, it, err)
		}
		got, err := reader.Events(t.Context(), it, &bus.Cursor{})
		reintest.Must(t, err)
		if !slices.EqualFunc(got, written[id], func(a, b *event.Event) bool {
			return a.Data != nil && a.Hash(a.PayloadHash()) == b.Hash(b.PayloadHash())
		}) {
			t.Errorf("%s: its %d events are not the %d that were appended", id, len(got), len(written[id]))
		}
	}
	if tenants, err := reader.Tenants(t.Context(), "forgotten"); len(tenants) != 0 || err != nil {
		t.Errorf("the index has not forgotten: %v, %v", tenants, err)
	}
	if _, err := reader.Find(t.Context(), event.Key{Tenant: "other", Task: "forgotten"}); !api.NotFound.Has(api.ProblemOf(err)) {
		t.Errorf("another tenant's look-up gave %v", err)
	}
}

func TestAStaleCheckpointBringsNoEndedTaskBack(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	behind := site.process(bus.Options{})
	stale, _ := behind.own(event.Gatekeeper)
	key := scope("held").Key()
	reintest.Must(t, stale.Append(admit("held"), about("held", &event.Waiting{})))
	waiting := stale.Current(key)

	gatekeeper, _ := site.process(bus.Options{}).own(event.Gatekeeper)
	reintest.Must(t, gatekeeper.Checkpoint(t.Context(), gatekeeper.Current(key)))
	restored, err := gatekeeper.Recall(t.Context(), key)
	if restored == nil || !gatekeeper.Current(key).Parked {
		t.Fatal("the task was not parked", err)
	}
	reintest.Must(t, gatekeeper.Append(event.New(scope("held"), "", time.Now(), restored), about("held", &event.Finished{Status: event.Completed})))
	reintest.Must(t, gatekeeper.Checkpoint(t.Context(), gatekeeper.Current(key)))

	// The old owner wakes in the middle of parking the task.
	if err := stale.Checkpoint(t.Context(), waiting); err == nil {
		t.Error("the old owner was not fenced")
	}
	if restored, err := gatekeeper.Recall(t.Context(), key); restored != nil || err != nil {
		t.Error("a completed task can be brought back as it was while it waited", err)
	}
}
