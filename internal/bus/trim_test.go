package bus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

// archive is an auditor's store that can be made to fail.
type archive struct {
	mu      sync.Mutex
	commits map[uint64]pack.Commit
	last    uint64
	away    bool
}

func (a *archive) take(_ context.Context, commits []pack.Commit) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.away {
		return errors.New("away")
	}
	for _, commit := range commits {
		a.commits[commit.Seq], a.last = commit, commit.Seq
	}
	return nil
}

func (a *archive) setAway(away bool) (last uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.away = away
	return a.last
}

func (p *process) snapshotSeq() uint64 {
	seq, err := p.As(event.Gatekeeper).SnapshotSeq(p.t.Context())
	reintest.Must(p.t, err)
	return seq
}

func turn(id string) *event.Event {
	return event.New(scope(id), "act_"+id, time.Now(), &event.Proposed{Origin: event.FromModel, Tool: "pay", Args: event.JSON(`{"n":1.50}`), Turn: &event.Turn{Number: 1}})
}

func TestSnapshotPlusTailIsTheWholeFold(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	p := site.process(eager)
	kept := &archive{commits: map[uint64]pack.Commit{}}
	stop := p.audit(kept.take)
	gatekeeper, _ := p.own(event.Gatekeeper)
	planner, _ := p.own(event.Planner)
	work := func(batch string) {
		for i := range 3 {
			id := fmt.Sprint(batch, i)
			admission := admit(id)
			admission.Conversation = []string{"", "chat", "chat"}[i]
			reintest.Must(t, gatekeeper.Append(admission))
			reintest.Must(t, planner.Append(turn(id)))
		}
	}
	work("before")
	p.trimPast(gatekeeper, gatekeeper.Current(scope("before2").Key()).Packs[0])
	work("after")

	recovered := folded(t, site.process(bus.Options{}).follow())
	reintest.Must(t, p.As(event.Gateway).Audited(t.Context()))
	stop()
	whole := task.NewPartition()
	for seq := uint64(1); seq <= kept.last; seq++ {
		for _, e := range kept.commits[seq].Events {
			whole.Apply(e, seq, nil)
		}
	}
	if want := dump(t, whole); recovered != want || len(whole.Tasks) != 6 {
		t.Errorf("recovered %s\nwant %s", recovered, want)
	}
}

func TestTrimmingStaysBelowTheSnapshotAndTheAuditor(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	p := site.process(eager)
	kept := &archive{commits: map[uint64]pack.Commit{}}
	p.audit(kept.take)
	// These three write one pack each, at the very start of the log.
	for _, service := range []event.Service{event.Planner, event.Executor, event.Sensors} {
		p.own(service)
	}
	gatekeeper, _ := p.own(event.Gatekeeper)
	p.trimPast(gatekeeper, 5)
	holdsAllAfter := func(floor uint64) {
		t.Helper()
		commits := p.stored()
		for seq := floor + 1; seq <= commits[len(commits)-1].Seq; seq++ {
			if !slices.ContainsFunc(commits, func(c pack.Commit) bool { return c.Seq == seq }) {
				t.Fatalf("%d is gone, and the floor is %d", seq, floor)
			}
		}
	}

	// Once a second snapshot has passed the auditor, the first has had its chance to trim.
	audited := kept.setAway(true)
	for range 2 {
		past := max(audited+5, p.snapshotSeq())
		reintest.Eventually(t, "there is another snapshot", func() bool {
			reintest.Must(t, gatekeeper.Append(filler()))
			return p.snapshotSeq() > past
		})
	}
	holdsAllAfter(audited)

	// Now the auditor gets ahead of the snapshot.
	for range 3 {
		reintest.Must(t, gatekeeper.Append(event.New(event.Scope{}, "", time.Now(), &event.Refused{})))
	}
	kept.setAway(false)
	reintest.Must(t, p.As(event.Gateway).Audited(t.Context()))
	reintest.Eventually(t, "trimming goes on", func() bool { _, err := p.message(audited + 1); return err != nil })
	holdsAllAfter(p.snapshotSeq())

	for _, service := range event.Writers {
		_, err := p.As(service).JetStream().Publish(t.Context(), pack.Subject(0, service), nil, jetstream.WithExpectLastSequencePerSubject(0))
		if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
			t.Errorf("a %s that expects an empty subject got %v", service, err)
		}
	}
}

func TestWhoeverWasTrimmedPastIsFencedOrReloads(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	behind, reading := site.process(bus.Options{}), site.process(bus.Options{})
	reader := reading.follow()
	stale, _ := behind.own(event.Gatekeeper)
	reintest.Must(t, stale.Append(admit("first")))
	folded(t, reader)
	behind.cut()
	reading.cut()

	p := site.process(eager)
	p.audit(discard)
	gatekeeper, _ := p.own(event.Gatekeeper)
	reintest.Must(t, gatekeeper.Append(admit("missed")))
	p.trimPast(gatekeeper, gatekeeper.Current(scope("missed").Key()).Packs[0])
	reintest.Must(t, gatekeeper.Append(admit("last")))

	refused := make(chan error)
	go func() { refused <- stale.Append(admit("stale")) }()
	behind.mend()
	reading.mend()
	if err := <-refused; err == nil || slices.Contains(admitted(p.stored()), "stale") {
		t.Errorf("the stale writer appended, with the error %v", err)
	}
	got := folded(t, reader)
	gatekeeper.Read(func(p *task.Partition) {
		if want := dump(t, p); got != want || len(p.Tasks) != 3 {
			t.Errorf("the reader has %s\nwant %s", got, want)
		}
	})
}
