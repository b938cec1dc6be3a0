package trail

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
)

// storedPack is a row of rein.packs as it is read.
type storedPack struct {
	packRow
	count uint32
	ids   []string
}

// walk checks packs and events that come in the order of their places, each pack before its events.
// It does no I/O, and holds one pack at a time.
type walk struct {
	Proof
	verifier *keys.Verifier
	removals
	chains map[stream]pack.Chain
	// firsts holds the log in which each chain began.
	firsts map[event.Hash]string
	z      summarizer

	// at is the place in hand, and pack its pack, if it has one. found marks the positions whose events are there.
	at     spot
	pack   *storedPack
	signed bool
	found  []bool
	// strays are events that the pack does not list. Whether one was added or changed shows only at the pack's end.
	strays map[uint32][]Fault
}

func newWalk(v *keys.Verifier, recorded removals) *walk {
	return &walk{verifier: v, removals: recorded, chains: map[stream]pack.Chain{}, firsts: map[event.Hash]string{}, strays: map[uint32][]Fault{}}
}

// chain returns a stream's chain so far. It starts where retention has cut it.
func (w *walk) chain(of stream) pack.Chain {
	if w.chains[of] == nil {
		w.chains[of] = pack.Chain{}
		maps.Copy(w.chains[of], w.cuts[of].Chain)
	}
	return w.chains[of]
}

func (w *walk) reach(at spot) {
	if at != w.at {
		w.leave()
		w.at = at
	}
}

// takePack checks a row of rein.packs. Of several at one place, one that is signed counts.
func (w *walk) takePack(p *storedPack) {
	w.reach(p.spot())
	err := w.checkSignature(p)
	switch {
	case err != nil:
		w.note(w.at.fault(Changed, "pack", "", fmt.Sprintf("%v; it lists the events %.300s", err, strings.Join(p.ids, " "))))
	case w.signed && p.Hash != w.pack.Hash:
		w.note(w.at.fault(Added, "pack", "", "another pack has its place"))
	}
	if w.pack == nil || err == nil && !w.signed {
		w.pack, w.signed = p, err == nil
		w.found = make([]bool, min(len(p.ids), len(p.Hashes)/sha256.Size))
	}
}

func (w *walk) checkSignature(p *storedPack) (err error) {
	if len(p.ids) != int(p.count) || len(p.Hashes) != len(p.ids)*sha256.Size || p.Sum() != p.Hash {
		return errors.New("its columns do not give its hash")
	}
	p.Generation, err = w.verifier.Verify(p.Service, p.Certificate, p.Hash, p.Signature)
	return err
}

// takeEvent checks a row of rein.events.
func (w *walk) takeEvent(r *eventRow) {
	w.reach(r.spot)
	i := int(r.position)
	switch {
	case w.pack == nil:
		w.note(r.fault(Added, "no signed pack is at its place"))
		return
	case i >= len(w.found):
		w.note(r.fault(Added, "its pack has no event at its position"))
		return
	case r.Hash(r.payloadHash) != event.Hash(w.pack.Hashes[i*sha256.Size:]):
		if len(w.strays[r.position]) < maxFaults {
			w.strays[r.position] = append(w.strays[r.position], r.fault(Added, "another event was signed at its place"))
		}
		return
	}
	if r.ID != w.pack.ids[i] {
		w.note(w.at.fault(Changed, "pack", "", "it lists the event "+r.ID+" under another id"))
	}
	if err := w.checkContent(r); err != nil {
		w.note(r.fault(Changed, err.Error()))
	}
	if !w.found[i] {
		w.found[i] = true
		w.Events++
		switch r.redaction {
		case erased:
			w.Erased++
		case cutByLevel:
			w.CutByLevel++
		}
	}
}

// checkContent checks the columns that the event's hash does not cover itself.
func (w *walk) checkContent(r *eventRow) error {
	if err := r.checkPayload(w.verifier, w.erasures); err != nil {
		return err
	}
	// A seal covers the problem, which an outline may no longer show.
	if problem := r.Problem; r.redaction == whole || problem == "" {
		if r.Open(w.pack.Service); r.Problem != problem {
			return errors.New("its problem column is not what its data gives")
		}
	}
	if w.z.summarize(r.Event) != r.summary {
		return errors.New("a column that is copied from its data differs from it")
	}
	return nil
}

// leave closes the place in hand.
func (w *walk) leave() {
	if w.pack == nil {
		return
	}
	for i, found := range w.found {
		strays := w.strays[uint32(i)]
		switch {
		case !found && len(strays) > 0:
			strays[0].Kind, strays[0].Detail = Changed, "its envelope or payload_hash is not what was signed"
			if id := w.pack.ids[i]; id != strays[0].ID {
				strays[0].ID, strays[0].Detail = id, fmt.Sprintf("the row at its place has the id %.60q", strays[0].ID)
			}
		case !found && !w.expired(w.at):
			w.note(w.at.fault(Removed, "event", w.pack.ids[i], fmt.Sprintf("the %s signed it, and it has no row", w.pack.Service)))
		}
		for _, f := range strays {
			w.note(f)
		}
	}
	if w.Packs++; !w.expired(w.at) {
		w.link(w.pack)
	} else if w.pack.Number > w.cuts[w.at.stream].Chain[w.pack.Service].Number {
		w.note(w.at.fault(Added, "pack", "", "it was not at this place when retention passed it"))
	}
	clear(w.strays)
	w.pack, w.signed = nil, false
}

// link adds a pack to its chain. After a gap the chain goes on, so that one fault hides no other.
func (w *walk) link(p *storedPack) {
	chain := w.chain(w.at.stream)
	head := chain[p.Service]
	if !w.signed {
		p.Generation = head.Generation
		_ = chain.Extend(p.Commit) // its fault has been noted
		return
	}
	if first, seen := w.firsts[p.Hash]; seen && first != p.log {
		w.note(w.at.fault(Added, "pack", "", fmt.Sprintf("the logs %.60q and %.60q begin with the same pack, so one is a copy", first, p.log)))
	} else if p.Number == 1 {
		w.firsts[p.Hash] = p.log
	}
	switch err := chain.Extend(p.Commit); {
	case errors.Is(err, pack.ErrGap):
		w.note(w.at.fault(Removed, "pack", "", missing(p.Service, head, p.Number-1)+", before this one"))
		chain[p.Service] = p.Head()
	case err != nil:
		w.note(w.at.fault(Added, "pack", "", err.Error()))
	}
}

func missing(service event.Service, after pack.Head, last uint64) string {
	return fmt.Sprintf("the %s's packs number %d to %d are missing, after seq %d", service, after.Number+1, last, after.Seq)
}

// anchor compares the chains' ends with those that NATS has.
func (w *walk) anchor(a *pack.Anchor) {
	for partition, reach := range a.Partitions {
		of := stream{a.Log, partition}
		if reach.Last > reach.Audited {
			w.Behind = append(w.Behind, partition)
		}
		if w.expired(spot{of, reach.Audited + 1}) {
			continue
		}
		for _, service := range event.Services {
			have, want := w.chain(of)[service], reach.Chain[service]
			if at := (spot{of, want.Seq}); have.Number < want.Number {
				w.note(at.fault(Removed, "pack", "", missing(service, have, want.Number)+", and NATS has the chain end here"))
			} else if have != want {
				w.note(at.fault(Changed, "pack", "", fmt.Sprintf("the %s's chain ends at seq %d, in another pack than NATS has", service, have.Seq)))
			}
		}
	}
}
