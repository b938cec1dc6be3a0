package bus

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTenantsTakeTurnsInAFullPool(t *testing.T) {
	p := newPool(1)
	var (
		order []string
		wg    sync.WaitGroup
	)
	gate := make(chan struct{})
	p.run("a", func() { <-gate })
	for _, job := range strings.Fields("a1 a2 a3 a4 b1 b2 c1") {
		wg.Add(1)
		p.run(job[:1], func() { order = append(order, job); wg.Done() })
	}
	close(gate)
	wg.Wait()
	if got, want := strings.Join(order, " "), "a1 b1 c1 a2 b2 a3 a4"; got != want {
		t.Errorf("ran %s, want %s", got, want)
	}
}

func TestAPoolRunsAsManyAsItsLimitAndNoMore(t *testing.T) {
	const limit = 3
	p := newPool(limit)
	// The second round runs on the goroutines that rest from the first.
	for range 2 {
		var running atomic.Int32
		var wg sync.WaitGroup
		full, fill := make(chan struct{}), sync.Once{}
		for i := range 200 {
			wg.Add(1)
			p.run(string(rune('a'+i%5)), func() {
				defer wg.Done()
				defer running.Add(-1)
				if n := running.Add(1); n > limit {
					t.Errorf("%d jobs run at once", n)
				} else if n == limit {
					fill.Do(func() { close(full) })
				}
				<-full
			})
		}
		wg.Wait()
	}
}
