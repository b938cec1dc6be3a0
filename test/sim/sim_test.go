package sim

import (
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
)

var (
	update = flag.Bool("update", false, "rewrite the transcripts")
	seed   = flag.Uint64("seed", 1, "the seed of the interleavings, from 1")
	storms = flag.Int("storms", 20, "runs of each scenario with several mishaps")
)

func TestMain(m *testing.M) {
	// Runs make much garbage and keep almost nothing.
	debug.SetGCPercent(1600)
	m.Run()
}

func (w *world) verify(t *testing.T) {
	t.Helper()
	if violations := w.violations(); len(violations) > 0 {
		t.Fatalf("seed %d, %v:\n%s\n\n%s", w.seed, w.struck, strings.Join(violations, "\n"), w.transcript())
	}
}

// sweep runs a plan once for each of its I/O points, with the mishap there.
func sweep(s *scenario, p plan, m mishap) iter.Seq[*world] {
	return func(yield func(*world) bool) {
		for point := 1; ; point++ {
			p.mishaps = map[int]mishap{point: m}
			if w := run(s, p); !yield(w) || w.struck == nil {
				return
			}
		}
	}
}

func TestTranscripts(t *testing.T) {
	for _, s := range scenarios(t) {
		t.Run(s.name, func(t *testing.T) {
			w := run(s, plan{signed: true})
			w.verify(t)
			got, want := []byte(w.transcript()), s.section("transcript")
			for _, r := range s.Tasks {
				if end := w.latest(r).End; fmt.Sprint(end.Status, " ", end.Report.StopReason) != r.Ends {
					t.Errorf("%s ends as %s %s, not %s:\n%s", r.ID, end.Status, end.Report.StopReason, r.Ends, got)
				}
			}
			if *update {
				want.Data = got
				if err := os.WriteFile(s.path, txtar.Format(s.file), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if changes := diff.Diff(s.path, want.Data, "this run", got); changes != nil {
				t.Errorf("if this is meant, run with -update:\n%s", changes)
			}
		})
	}
}

func TestAMishapAtEveryStep(t *testing.T) {
	all := scenarios(t)
	for _, m := range []mishap{death, freeze, coma, cancel} {
		t.Run(string(m), func(t *testing.T) {
			var points atomic.Int64
			t.Cleanup(func() { t.Logf("%d points in %d scenarios", points.Load(), len(all)) })
			for _, s := range all {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					for w := range sweep(s, plan{seed: *seed}, m) {
						w.verify(t)
						points.Add(int64(len(w.struck)))
					}
				})
			}
		})
	}
}

// A storm also strikes during recovery, and leaves several stale owners awake at once.
func TestStorms(t *testing.T) {
	for _, s := range scenarios(t) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			points := run(s, plan{}).points
			for i := range uint64(*storms) {
				p := plan{seed: *seed<<32 + i, mishaps: map[int]mishap{}, signed: i < 2}
				dice := rand.New(rand.NewPCG(p.seed, 1))
				kinds := [][]mishap{{death}, {freeze}, {freeze, coma, death, cancel}}[dice.IntN(3)]
				for range 2 + dice.IntN(6) {
					p.mishaps[1+dice.IntN(points)] = kinds[dice.IntN(len(kinds))]
				}
				run(s, p).verify(t)
			}
		})
	}
}

func TestASeedRepeatsItsRun(t *testing.T) {
	s := load(t, "duplicate-across-partitions")
	story := func(seed uint64) string {
		return run(s, plan{seed: seed, mishaps: map[int]mishap{20: freeze, 40: death}}).transcript()
	}
	if first, again, other := story(5), story(5), story(6); first != again || first == other {
		t.Errorf("seed 5:\n%s\nagain:\n%s\nseed 6:\n%s", first, again, other)
	}
}
