package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestATraceHoldsWhatItsUserMaySeeOnceThroughKills(t *testing.T) {
	s := stageAlone(t, reintest.Options{}, plain)
	root, err := filepath.EvalSymlinks(t.TempDir())
	reintest.Must(t, err)
	_, err = s.sys.Admin().Apply(t.Context(), manifest.Bundle{File: "harness.yaml", Place: api.Place{Workspace: root}, Text: fmt.Sprintf(`name: %s
model: {provider: openai, name: stand-in, base_url: %q, api_key: '${MODEL_KEY}'}
observability: {trace: logs/trace.jsonl}
tools:
  allow: [peek, pay]
  define:
    limit: {read_only: true, result: '"a private fact"'}
    peek: {read_only: true, result: '"a withheld result"', verify: [{expect: 'false', reason: Not yours.}]}
    pay: {requires_confirmation: true, facts: {limit: {tool: limit}}, result: '"paid"'}
`, s.agent, s.model.URL)}, true)
	reintest.Must(t, err)

	file := filepath.Join(root, "logs", "trace.jsonl")
	traced := func(r result) {
		t.Helper()
		var want, got string
		for _, e := range s.alice.Trail(r.ID) {
			want += encode(t, e) + "\n"
		}
		reintest.Eventually(t, "the trace has the task's events", func() bool {
			text, _ := os.ReadFile(file) // it may not be there yet
			got = ""
			for line := range strings.Lines(string(text)) {
				if strings.Contains(line, `"subject":"`+r.ID) {
					got += line
				}
			}
			return len(got) >= len(want)
		})
		equal(t, "the trace", got, want)
		lacks(t, "the trace", got, "a private fact", "a withheld result")
	}
	r := s.run(call("peek", `{}`), call("pay", `{}`)).is(event.Held)
	traced(r)
	s.sys.Kill()
	s.sys.Start()
	r = r.again().decide(s.alice, yes).is(event.Completed)
	traced(r)
	contains(t, "the auditor's events", encode(t, r.events), "a private fact", "a withheld result")

	// The file is left as by a process that died while it wrote the task's last line.
	s.sys.Stop()
	info, err := os.Stat(file)
	reintest.Must(t, err)
	equal(t, "the mode", info.Mode().Perm(), 0o600)
	reintest.Must(t, os.Truncate(file, info.Size()-20))
	s.sys.Start()
	traced(s.run())
	traced(r)
}
