package bus_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func TestEveryAcknowledgedAppendIsStoredOnceAndInOrder(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			site := newSite(t)
			p := site.process(bus.Options{})
			shard, _ := p.own(event.Gatekeeper)
			p.misbehave(seed, 12)

			var (
				acked   [4][]string
				count   atomic.Int64
				enough  atomic.Bool
				writers sync.WaitGroup
			)
			for writer := range acked {
				writers.Go(func() {
					for i := 0; !enough.Load(); i++ {
						id := fmt.Sprint(writer, "-", i)
						if err := shard.Append(admit(id)); err != nil {
							t.Errorf("the only owner could not append: %v", err)
							return
						}
						acked[writer] = append(acked[writer], id)
						count.Add(1)
					}
				})
			}
			for round := 1; round <= 2; round++ {
				reintest.Eventually(t, "each fault has struck", func() bool { return p.suffered()[ackLost] >= round || t.Failed() })
				site.restart()
				before := count.Load()
				reintest.Eventually(t, "appends go on", func() bool { return count.Load() > before+8 || t.Failed() })
			}
			enough.Store(true)
			writers.Wait()

			site.restart()
			commits, chain := site.process(bus.Options{}).stored(), pack.Chain{}
			for _, commit := range commits {
				if commit.Pack == nil || chain.Extend(commit) != nil {
					t.Fatalf("message %d does not continue the chain", commit.Seq)
				}
			}
			for writer, want := range acked {
				got := slices.DeleteFunc(admitted(commits), func(id string) bool { return !strings.HasPrefix(id, fmt.Sprint(writer, "-")) })
				if !slices.Equal(got, want) {
					t.Errorf("stored %v\nacknowledged %v", got, want)
				}
			}
		})
	}
}

func TestTwoOwnersCannotBothAppend(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	processes := []*process{site.process(bus.Options{}), site.process(bus.Options{})}
	var acked []string
	shard, _ := processes[0].own(event.Gatekeeper)
	for round := 1; round <= 4; round++ {
		id := fmt.Sprint("kept-", round)
		reintest.Must(t, shard.Append(admit(id)))
		acked = append(acked, id)

		// Cut off, the old owner cannot learn of the new one before it tries.
		old, next := processes[(round+1)%2], processes[round%2]
		old.cut()
		stale := shard
		shard, _ = next.own(event.Gatekeeper)
		refused := make(chan error)
		go func() { refused <- stale.Append(admit("stale")) }()
		old.mend()
		if err := <-refused; !errors.Is(err, bus.ErrFenced) {
			t.Fatalf("the old owner's append gave %v", err)
		}
		if shard.Current(scope(id).Key()) == nil {
			t.Errorf("the new owner acts without %s, which the old one had stored", id)
		}
	}
	if got := admitted(processes[0].stored()); !slices.Equal(got, acked) {
		t.Errorf("the log admits %v, want %v", got, acked)
	}
}

func TestBadPacksAreSteppedOverAndStallNothing(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	p := site.process(bus.Options{})
	early := site.process(bus.Options{}).follow()
	shard, leave := p.own(event.Gatekeeper)
	reintest.Must(t, shard.Append(admit("first")))
	opening, first := p.stored()[0], p.stored()[1]

	subject := pack.Subject(0, event.Gatekeeper)
	sealed := func(signer keys.Signer, partition int, head pack.Head) *nats.Msg {
		events := []*event.Event{admit("bad")}
		part, err := pack.Encode(event.Gatekeeper, events)
		reintest.Must(t, err)
		return &nats.Msg{Subject: subject, Header: pack.Seal(signer, partition, first.Epoch, head, events).Header(), Data: pack.Body([][]byte{part})}
	}
	_, otherRoot, err := ed25519.GenerateKey(nil)
	reintest.Must(t, err)
	own := site.signer(event.Gatekeeper)
	bad := map[string]func(pack.Head) *nats.Msg{
		"junk":  func(pack.Head) *nats.Msg { return &nats.Msg{Subject: subject, Data: []byte("\x00junk")} },
		"empty": func(pack.Head) *nats.Msg { return &nats.Msg{Subject: subject} },
		"replayed": func(pack.Head) *nats.Msg {
			msg, err := p.message(first.Seq)
			reintest.Must(t, err)
			return &nats.Msg{Subject: subject, Header: first.Header(), Data: msg.Data}
		},
		"forked": func(pack.Head) *nats.Msg { return sealed(own, 0, opening.Head()) },
		"after a gap": func(head pack.Head) *nats.Msg {
			head.Number += 50
			return sealed(own, 0, head)
		},
		"of another root":      func(head pack.Head) *nats.Msg { return sealed(keys.Certify(otherRoot, event.Gatekeeper, 9), 0, head) },
		"of another service":   func(head pack.Head) *nats.Msg { return sealed(site.signer(event.Planner), 0, head) },
		"of another partition": func(head pack.Head) *nats.Msg { return sealed(own, 1, head) },
		"with a missing body": func(head pack.Head) *nats.Msg {
			msg := sealed(own, 0, head)
			msg.Header.Set("Rein-Blob", strings.Repeat("0", 64))
			return msg
		},
	}
	want := []string{"first"}
	for name, message := range bad {
		commits := p.stored()
		_, err := p.As(event.Gatekeeper).JetStream().PublishMsg(t.Context(), message(commits[len(commits)-1].Head()))
		reintest.Must(t, err)
		if err := shard.Append(admit("after " + name)); err != nil {
			t.Fatalf("after a pack that is %s: %v", name, err)
		}
		want = append(want, "after "+name)
	}

	late := site.process(bus.Options{})
	if before, after := folded(t, early), folded(t, late.follow()); before != after || strings.Contains(after, `"bad"`) || strings.Count(after, "input of") != len(want) {
		t.Errorf("a reader from the start has %s\nand a new one %s", before, after)
	}
	var audited []pack.Commit
	stop := late.audit(func(_ context.Context, commits []pack.Commit) error {
		audited = append(audited, commits...)
		return nil
	})
	reintest.Must(t, late.As(event.Gateway).Audited(t.Context()))
	if stop(); !slices.Equal(admitted(audited), want) {
		t.Errorf("the auditor got %q, want %q", admitted(audited), want)
	}

	// A new owner starts even though junk is its subject's last message.
	leave()
	_, err = p.As(event.Gatekeeper).JetStream().PublishMsg(t.Context(), bad["junk"](pack.Head{}))
	reintest.Must(t, err)
	shard, _ = late.own(event.Gatekeeper)
	reintest.Must(t, shard.Append(admit("last")))
}

// noise is text that does not compress below half.
func noise(bytes int) string {
	var b strings.Builder
	for b.Len() < bytes {
		b.WriteString(rand.Text())
	}
	return b.String()
}

func TestAPackMayBeLargerThanAMessage(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	shard, _ := site.process(bus.Options{}).own(event.Gatekeeper)
	input := noise(3 << 20)
	reintest.Must(t, shard.Append(about("large", &event.Admitted{Input: input}), admit("beside")))
	site.process(bus.Options{}).follow().Each(func(p *task.Partition) {
		if large := p.Tasks[scope("large").Key()]; len(p.Tasks) != 2 || large.Input != input {
			t.Errorf("another process reads %d tasks, or another input", len(p.Tasks))
		}
	})
}
