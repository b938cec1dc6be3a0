package sim

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
)

var verifier, signers = func() (*keys.Verifier, map[event.Service]keys.Signer) {
	root := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signers := map[event.Service]keys.Signer{}
	for _, service := range event.Writers {
		signers[service] = keys.Certify(root, service, 1)
	}
	return keys.NewVerifier(root.Public().(ed25519.PublicKey)), signers
}()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fold is a reader's state.
type fold struct {
	state *task.Partition
	chain pack.Chain
	seq   uint64
}

// log is one partition's stream, with a fold that has never been restored or behind.
type log struct {
	partition int
	commits   []pack.Commit
	last      map[event.Service]uint64
	fold
	// tasks also keeps those that have left memory.
	tasks map[event.Key]*task.Task

	snapshot      task.Snapshot
	snapshotChain pack.Chain
	snapshotSeq   uint64
}

func newLog(partition int) *log {
	l := &log{partition: partition, last: map[event.Service]uint64{}, tasks: map[event.Key]*task.Task{}, fold: fold{state: task.NewPartition(), chain: pack.Chain{}}}
	l.save()
	return l
}

func (l *log) save() {
	l.snapshot, l.snapshotChain, l.snapshotSeq = l.state.Snapshot(), maps.Clone(l.chain), l.seq
}

// recoverFold returns the stored form of the snapshot plus the tail.
func (w *world) recoverFold(l *log) fold {
	var snapshot task.Snapshot
	if err := json.Unmarshal(must(event.Marshal(l.snapshot)), &snapshot); err != nil {
		panic(err)
	}
	w.sabotage.inSnapshot(&snapshot)
	f := fold{must(snapshot.Partition()), maps.Clone(l.snapshotChain), l.snapshotSeq}
	for f.seq < uint64(len(l.commits)) {
		w.advance(&f, l, func(*event.Event) {})
	}
	if got, want := dump(f.state), dump(l.state); got != want {
		w.breach(5, "the snapshot at %d plus the tail gives\n%s\nand the whole log gives\n%s", l.snapshotSeq, got, want)
	}
	return f
}

func dump(p *task.Partition) string {
	s := p.Snapshot()
	slices.SortStableFunc(s.Tasks, func(a, b *task.Task) int {
		return cmp.Compare(cmp.Or(a.Conversation, a.Task), cmp.Or(b.Conversation, b.Task))
	})
	return string(must(event.Marshal(s)))
}

// advance folds the next pack, and shows each of its events to before first.
func (w *world) advance(f *fold, l *log, before func(*event.Event)) pack.Commit {
	commit := l.commits[f.seq]
	f.seq++
	if f.chain.Extend(commit) == nil || w.sabotage == noFencing {
		for _, e := range commit.Events {
			before(e)
			f.state.Apply(e, commit.Seq, nil)
		}
	}
	return commit
}

// store appends an owner's pack, if the subject's last sequence is the one that it expects.
func (w *world) store(o *owner, events []*event.Event) bool {
	l := o.log
	if l.last[o.service] != o.head.Seq && w.sabotage != noFencing {
		return false
	}
	commit := pack.Commit{Pack: w.seal(o, events), Seq: uint64(len(l.commits)) + 1}
	l.commits, l.last[o.service], o.head = append(l.commits, commit), commit.Seq, commit.Head()
	w.advance(&l.fold, l, func(e *event.Event) { w.witness(l, e) })
	maps.Copy(l.tasks, l.state.Tasks)
	if w.choose(4) == 0 {
		l.save()
	}
	return true
}

// seal returns a pack as another process would read it.
func (w *world) seal(o *owner, events []*event.Event) *pack.Pack {
	var parts [][]byte
	for i, e := range events {
		// An event that is not this service's to write is encoded in its rightful writer's name.
		by := o.service
		if !event.MayWrite(by, e.Data) {
			by = event.Gatekeeper
		}
		parts = append(parts, must(pack.Encode(by, events[i:i+1])))
	}
	if w.signed {
		header := pack.Seal(signers[o.service], o.log.partition, o.epoch, o.head, events).Header()
		return must(pack.Open(verifier, o.log.partition, o.service, func(name string) string { return strings.Join(header[name], "") }, pack.Body(parts)))
	}
	p := &pack.Pack{
		Partition: o.log.partition, Service: o.service, Epoch: o.epoch, Number: o.head.Number + 1, Generation: 1,
		Prev: o.head.Hash, Hash: sha256.Sum256([]byte(strconv.Itoa(len(o.log.commits)))),
	}
	for _, e := range events {
		read := *e
		read.Open(o.service)
		p.Events = append(p.Events, &read)
	}
	return p
}

// events returns the valid events of every partition, each in its order.
func (w *world) events() (all []*event.Event) {
	for _, l := range w.logs {
		for _, commit := range l.commits {
			for _, e := range commit.Events {
				if e.Data != nil {
					all = append(all, e)
				}
			}
		}
	}
	return all
}
