package chaos

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/reintest"
)

// edit replaces text in a source file, for one build only.
type edit struct{ file, old, changed string }

var mutants = map[string][]edit{
	// A stale owner is stopped by the server, by the readers, and by seeing its heir's pack.
	"fencing": {
		{"internal/bus/write.go", "header[jetstream.ExpectedLastSubjSeqHeader] =", "_, _ = jetstream.ExpectedLastSubjSeqHeader,"},
		{"internal/pack/chain.go", "case c.Number > head.Number+1:", "case false:"},
		{"internal/pack/chain.go", "case c.Number <= head.Number || c.Prev != head.Hash || c.Epoch < head.Epoch:", "case false:"},
		{"internal/bus/write.go", "if b == nil {\n\t\ts.fence(ErrFenced)", "if b == nil {"},
	},
	"the ledger": {
		{"services/executor/ledger.go", `if x.Action.Decision.Effect == "" {`, "if true {"},
	},
}

// The same load and faults that TestChaos survives must pay an order twice once a safeguard is gone.
func TestChaosFailsWithout(t *testing.T) {
	if !full {
		t.Skip("skipped: `make chaos` builds and runs the mutants")
	}
	for name, edits := range mutants {
		t.Run(name, func(t *testing.T) {
			binary := filepath.Join(t.TempDir(), "rein")
			reintest.Must(t, reintest.Build(binary, "-overlay", overlay(t, edits)))
			w := newWorld(t, binary, 4)
			ctx, cancel := context.WithCancel(t.Context())
			load := w.startLoad(ctx, 0)
			defer func() { cancel(); load.finish() }()
			for round := range 20 {
				w.inflict([]fault{muteExecutor, freezeExecutor}[round%2], load)
				if breaches := repeated(w.shop.Payments()); len(breaches) > 0 {
					t.Logf("without %s: %d repeated effects after %d faults and %d tasks, such as %s", name, len(breaches), round+1, load.ended.Load(), breaches[0])
					return
				}
			}
			t.Errorf("no effect was repeated without %s, so the chaos test does not prove it", name)
		})
	}
}

func TestMutantsApply(t *testing.T) {
	for _, edits := range mutants {
		overlay(t, edits)
	}
}

// overlay returns the file for `go build -overlay` that makes the edits.
func overlay(t *testing.T, edits []edit) string {
	replace := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(reintest.Root(), e.file)
		if replace[path] == "" {
			replace[path] = path
		}
		source, err := os.ReadFile(replace[path])
		reintest.Must(t, err)
		if !strings.Contains(string(source), e.old) {
			t.Fatalf("the patch no longer applies: %s lacks %q", e.file, e.old)
		}
		replace[path] = reintest.File(t, filepath.Base(path), strings.ReplaceAll(string(source), e.old, e.changed))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	reintest.Must(t, err)
	return reintest.File(t, "overlay.json", string(text))
}
