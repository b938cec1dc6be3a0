package pack

import (
	"errors"

	"github.com/rein-harness/rein/internal/event"
)

// Head is the last valid pack of one subject.
type Head struct {
	Seq        uint64     `json:"seq"`
	Epoch      uint64     `json:"epoch"`
	Number     uint64     `json:"number"`
	Generation int        `json:"generation"`
	Hash       event.Hash `json:"hash"`
}

// Chain holds the head of each service's subject in one partition.
type Chain map[event.Service]Head

// The reasons why a signed pack does not continue its chain.
var (
	ErrGap        = errors.New("packs before this one are missing")
	ErrStale      = errors.New("the pack repeats or forks the chain")
	ErrKeyRetired = errors.New("the pack's signing key has been replaced")
)

// Head returns the head that c would become.
func (c Commit) Head() Head { return Head{c.Seq, c.Epoch, c.Number, c.Generation, c.Hash} }

// Extend adds c to the chain, or says why it does not belong there.
func (ch Chain) Extend(c Commit) error {
	head := ch[c.Service]
	switch {
	case c.Generation < head.Generation:
		return ErrKeyRetired
	case c.Number > head.Number+1:
		return ErrGap
	case c.Number <= head.Number || c.Prev != head.Hash || c.Epoch < head.Epoch:
		return ErrStale
	}
	ch[c.Service] = c.Head()
	return nil
}
