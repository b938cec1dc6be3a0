package pack

import (
	"errors"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestOnlyTheNextPackExtendsAChain(t *testing.T) {
	head := Head{Seq: 9, Epoch: 5, Number: 3, Generation: 2, Hash: event.Hash{3}}
	for name, c := range map[string]struct {
		change func(*Pack)
		want   error
	}{
		"the next":      {func(*Pack) {}, nil},
		"a new owner":   {func(p *Pack) { p.Epoch++ }, nil},
		"a new key":     {func(p *Pack) { p.Generation++ }, nil},
		"a replay":      {func(p *Pack) { p.Number-- }, ErrStale},
		"a fork":        {func(p *Pack) { p.Prev = event.Hash{2} }, ErrStale},
		"an old owner":  {func(p *Pack) { p.Epoch-- }, ErrStale},
		"a gap":         {func(p *Pack) { p.Number++ }, ErrGap},
		"a retired key": {func(p *Pack) { p.Generation-- }, ErrKeyRetired},
	} {
		commit := Commit{&Pack{Service: event.Planner, Epoch: 5, Number: 4, Generation: 2, Prev: head.Hash, Hash: event.Hash{4}}, 12}
		c.change(commit.Pack)
		chain, want := Chain{event.Planner: head}, head
		if c.want == nil {
			want = commit.Head()
		}
		if err := chain.Extend(commit); !errors.Is(err, c.want) || chain[event.Planner] != want {
			t.Errorf("%s: got %v and the head %+v", name, err, chain[event.Planner])
		}
	}
}
